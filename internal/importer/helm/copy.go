package helm

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// copyChart gives an add-on the chart that the release holds. Helm stores no subcharts, so a chart that has some is frozen.
func (r *release) copyChart(im *importer.Import, a *importer.Addon) {
	const unfound = "chart %.100s %.100s is in none of the places that were searched"
	name, version := r.Chart.Name(), r.Chart.Metadata.Version
	files := r.chartFiles()
	if len(r.Chart.Metadata.Dependencies) > 0 || strings.Contains(r.Manifest, "# Source: "+name+"/charts/") {
		files = r.frozenFiles()
		im.Hand(r.pos(), unfound+", and Helm keeps no subcharts. Its objects are frozen as they were rendered, without hooks, and its values have no effect. "+
			"Give the add-on its real source, or import again with --from.", name, version)
	} else {
		im.Drop(r.pos(), unfound+", so it is copied out of the release. To upgrade it, give the add-on a helm source", name, version)
	}
	a.Generate = func(string) map[string][]byte { return files }
}

func (r *release) chartFiles() map[string][]byte {
	files := map[string][]byte{}
	for _, file := range slices.Concat(r.Chart.Templates, r.Chart.Files) {
		// What .helmignore hides is not in the release, and what is there must not be hidden now.
		if filepath.IsLocal(file.Name) && file.Name != ".helmignore" && !strings.HasPrefix(file.Name, "requirements.") {
			files[path.Clean(file.Name)] = file.Data
		}
	}
	files[source.ChartFile] = []byte(importer.YAML(r.Chart.Metadata))
	files["values.yaml"] = []byte(importer.YAML(r.Chart.Values))
	if len(r.Chart.Schema) > 0 {
		files["values.schema.json"] = r.Chart.Schema
	}
	return files
}

// frozenTemplate takes the Secrets' values from the cluster, so that none is written to a file.
const frozenTemplate = `{{ .Files.Get "objects` + importer.FrozenSuffix + `" }}
{{- range $secret := .Files.Get "secrets` + importer.FrozenSuffix + `" | fromYamlArray }}
{{- $live := lookup "v1" "Secret" ($secret.metadata.namespace | default $.Release.Namespace) $secret.metadata.name }}
{{- if not $live }}{{ fail "a frozen chart needs its Secrets in the cluster" }}{{ end }}
{{- range $key, $_ := $secret.data }}{{ $_ := set $secret.data $key (get ($live.data | default dict) $key) }}{{ end }}
---
{{ toYaml $secret }}
{{- end }}
`

func (r *release) frozenFiles() map[string][]byte {
	secrets, rest := r.documents()
	blanks := []map[string]any{}
	for _, secret := range secrets {
		keys := map[string]any{}
		for _, field := range []string{"data", "stringData"} {
			for key := range object.Map(secret.Object, field) {
				keys[key] = ""
			}
			delete(secret.Object, field)
		}
		secret.Object["data"] = keys
		blanks = append(blanks, secret.Object)
	}
	return map[string][]byte{
		source.ChartFile:                  []byte(importer.YAML(map[string]string{"apiVersion": "v2", "name": r.Chart.Name(), "version": r.Chart.Metadata.Version})),
		"templates/objects.yaml":          []byte(frozenTemplate),
		"objects" + importer.FrozenSuffix: []byte(strings.Join(rest, "\n---")),
		"secrets" + importer.FrozenSuffix: []byte(importer.YAML(blanks)),
	}
}
