package helm

import (
	"bytes"
	"regexp"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"

	"garboard.dev/garboard/internal/object"
)

// releaseUse is what a text may want of .Release, besides names.
type releaseUse struct {
	// reads is for one that names a field which changes with each release, and passes for one that takes the whole.
	reads, passes bool
}

var releaseField = regexp.MustCompile(`\.(IsInstall|IsUpgrade|Revision)\b`)

// releaseUseOf is quick on megabytes of CRDs and dashboards.
func releaseUseOf(text []byte) releaseUse {
	count := func(word string) int { return bytes.Count(text, []byte(word)) }
	return releaseUse{
		reads:  count(".IsInstall")+count(".IsUpgrade")+count(".Revision") > 0 && releaseField.Match(text),
		passes: count(".Release") > count(".Release.") || count(`"Release"`) > 0,
	}
}

// releaseUse looks at the values too, since they may be templates.
func (r *renderer) releaseUse(c *chart.Chart, values map[string]any) releaseUse {
	encoded, _ := object.JSON(values) // They were read from YAML.
	use := releaseUseOf(encoded)
	eachChart(c, func(c *chart.Chart) {
		for _, file := range slices.Concat(c.Templates, c.Files) {
			own := r.Cache.uses.Get(file, func() releaseUse { return releaseUseOf(file.Data) })
			use = releaseUse{use.reads || own.reads, use.passes || own.passes}
		}
	})
	return use
}
