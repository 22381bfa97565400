package helm

import (
	"bytes"
	"regexp"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"garboard.dev/garboard/internal/object"
)

var releaseField = regexp.MustCompile(`\.(IsInstall|IsUpgrade|Revision)\b`)

// namesRelease reports whether a text names a field of .Release that changes with each release. It is quick on megabytes of CRDs and dashboards.
func namesRelease(text []byte) bool {
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	return (has(".IsInstall") || has(".IsUpgrade") || has(".Revision")) && releaseField.Match(text)
}

// readsRelease looks at the values too, since they may be templates.
func (r *renderer) readsRelease(c *chart.Chart, values map[string]any) bool {
	encoded, _ := object.JSON(values) // They were read from YAML.
	reads := namesRelease(encoded)
	eachChart(c, func(c *chart.Chart) {
		for _, file := range slices.Concat(c.Templates, c.Files) {
			reads = reads || r.Cache.namingRelease.Get(file, func() bool { return namesRelease(file.Data) })
		}
	})
	return reads
}
