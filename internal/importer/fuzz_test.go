package importer_test

import (
	"encoding/base64"
	"path/filepath"
	"testing"

	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/importer/argocd"
	"garboard.dev/garboard/internal/importer/caaph"
	"garboard.dev/garboard/internal/importer/flux"
	"garboard.dev/garboard/internal/importer/helm"
	"garboard.dev/garboard/internal/importer/helmfile"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/test/remote"
)

// FuzzImport gives one input to every importer. What comes of it must be a valid list, whose files stay in their folder.
func FuzzImport(f *testing.F) {
	f.Add([]byte(docs(sync("a", ".", "postBuild: {substitute: {A: b}, substituteFrom: [{kind: ConfigMap, name: c}]}"), configMap("c", "values.yaml: 'a: ${A}'"),
		fluxObject("HelmRepository", "ns/r", "url: https://example.com"), fluxObject("OCIRepository", "ns/o", "url: oci://example.com/a\nref: {tag: v1}"),
		fluxObject("HelmRelease", "ns/a", "chart: {spec: {chart: a, sourceRef: {kind: HelmRepository, name: r}}}\nvaluesFrom: [{kind: Secret, name: s, targetPath: 'a[1]'}]"),
		fluxObject("HelmRelease", "x/a", "chartRef: {kind: OCIRepository, name: o, namespace: ns}\ndependsOn: [{name: a, namespace: ns}]\nvalues: {a: b}"))))
	f.Add([]byte(docs(app("a", 1, "sources: [{repoURL: example.com, chart: a, helm: {values: 'a: b', parameters: [{name: a.b, value: c}]}}]"),
		"{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: s}, spec: {generators: [{matrix: {generators: [{list: {elements: [{n: a}]}}, {clusters: {}}]}}], "+
			"template: {metadata: {name: '{{n}}'}, spec: {source: {repoURL: example.com, chart: '{{name}}'}}}}}")))
	f.Add([]byte(built("- {name: a, chart: 'oci://example.com/a', version: v1, needs: [b], values: [{a: b}], set: [{name: a, value: b}]}\n- {name: b, chart: 'git::https://example.com/a@b'}")))
	f.Add([]byte(`{"name": "a", "info": {"status": "deployed"}, "config": {"a": 1}, "manifest": "kind: Secret", "chart": {"metadata": {"name": "a"}, "templates": [{"name": "templates/a"}]}}`))
	f.Add([]byte(proxy("${N}-a", "version: ${V:=1}\nvaluesTemplate: 'a: {{ index . \"Cluster\" }} {{ $.InfraCluster.spec }}'")))
	f.Fuzz(func(t *testing.T, data []byte) {
		root := t.TempDir()
		remote.Tree{"input.yaml": string(data)}.Write(t, root)
		file := filepath.Join(root, "input.yaml")
		fromFlux, _ := flux.Import(t.Context(), &importer.Checkout{Root: root}, file)
		fromArgo, _ := argocd.Import(t.Context(), &importer.Checkout{Root: root}, file)
		fromHelmfile, _ := helmfile.Import(t.Context(), &importer.Checkout{}, helmfile.Input{Name: file, Data: data, Dir: root})
		fromHelm := helm.Import(t.Context(), &importer.Checkout{}, []helm.Stored{{Data: base64.StdEncoding.AppendEncode(nil, data)}}, helm.Places{})
		proxies, _ := caaph.Read(manifest.File{Name: file, Data: data})
		for _, written := range caaph.Import(proxies, root).Files {
			if _, findings := manifest.Parse(written.Name, written.Data); len(findings.Errors) > 0 {
				t.Fatalf("%v\n%s", findings.Errors, written.Data)
			}
		}
		for _, found := range []*importer.Import{fromFlux, fromArgo, fromHelmfile, fromHelm} {
			if found == nil {
				continue
			}
			for _, written := range found.Output(root, "").Files {
				if !filepath.IsLocal(written.Name) {
					t.Fatalf("%q is outside the folder", written.Name)
				}
				if _, findings := config.Parse(written.Name, written.Data); written.Name == config.FileName && len(findings.Errors) > 0 {
					t.Fatalf("%v\n%s", findings.Errors, written.Data)
				}
			}
		}
	})
}
