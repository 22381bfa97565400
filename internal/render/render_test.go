package render_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/test/remote"
)

const chart = "apiVersion: v2\nname: app\nversion: 1.0.0\n"

// rendered takes the folder app as a fetched source. It returns the objects as JSON, what was skipped, and all findings.
func rendered(t *testing.T, options string, files remote.Tree) string {
	t.Helper()
	files.Write(t, ".")
	spec := render.Spec{Path: "app", Root: "app"}
	must(t, yaml.UnmarshalStrict([]byte(options), &spec.Addon))
	out, findings := render.Render(t.Context(), spec, render.Env{Values: facts.Values{
		Fact: facts.Map(map[string]string{"dnsIP": "10.96.0.10", "openShiftVersion": "4.19.2"}),
		Var:  facts.Map(map[string]any{"n": "3", "odd": "a: [b", "m": map[string]any{"v": json.Number("1.10"), "l": []any{"x", json.Number("2")}}}),
	}})
	var lines []string
	for _, o := range out.Objects {
		text, err := json.Marshal(o.Object)
		must(t, err)
		lines = append(lines, string(text))
	}
	for _, s := range out.Skipped {
		lines = append(lines, "skipped "+s.GetName()+": "+s.Reason)
	}
	return strings.Join(append(lines, findings.Errors.Error(), findings.Warnings.Error()), "\n")
}

func TestOptions(t *testing.T) {
	plain := func(text string) remote.Tree { return remote.Tree{"app/a.yaml": configMap + text} }
	marked := func(annotations string) remote.Tree {
		return remote.Tree{"app/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {" + annotations + "}}}"}
	}
	// saved is text as Windows tools write it: UTF-16 with a byte order mark, and CRLF.
	saved := func(text string) string {
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		return string(wide)
	}
	// set is an AddonSet with one source and one variable.
	set := func(source, value string) string {
		return "\n---\n{apiVersion: garboard.dev/v1alpha1, kind: AddonSet, metadata: {name: base, namespace: default}, spec: {vars: {v: '" + value + "'}, addons: [{source: " + source + "}]}}"
	}
	const dns, refused = "data: {a: '${cluster.dnsIP}'}", "all clusters of AddonSet base would get this one's value for ${cluster.dnsIP} in "
	const profile = `include.release.openshift.io/self-managed-high-availability: "true", `
	for name, c := range map[string]struct {
		options string
		files   remote.Tree
		want    string
	}{
		"replace":                      {`replace: {__DNS__: "${cluster.dnsIP}"}`, plain("data: {a: forward __DNS__}"), `"a":"forward 10.96.0.10"`},
		"replace keeps shape":          {`replace: {__X__: "${vars.odd}"}`, plain("data:\n  a: __X__\n"), `"a":"a: [b"`},
		"replace a number":             {`replace: {"{{N}}": "3"}`, plain("spec:\n  replicas: {{N}}\ndata:\n  a: {{N}}\n"), `"a":"3"},"kind":"ConfigMap","metadata":{"name":"a"},"spec":{"replicas":3}`},
		"replace unused":               {`replace: {__X__: x}`, plain(""), "the placeholder __X__ occurs in no value"},
		"template":                     {"template: true", plain(`data: {a: "{{ .cluster.dnsIP }} {{ add .n 1 }} {{ "{{ $value }}" }}"}`), `"a":"10.96.0.10 4 {{ $value }}"`},
		"template, undefined":          {"template: true", plain("data: {a: '{{ .missing }}'}"), "app/a.yaml:4: ${vars.missing} is not defined"},
		"template, no env":             {"template: true", plain(`data: {a: '{{ env "HOME" }}'}`), "app/a.yaml:4:"},
		"no substitution":              {"substitute: false", plain("data: {a: '${vars.none}'}"), `"a":"${vars.none}"`},
		"fact in a set":                {"", plain(set("{}", "${cluster.dnsIP}")), "app/a.yaml:6: " + refused + "spec.vars.v"},
		"fact in a set's ConfigMap":    {"", plain(dns + set("{configMap: {name: a}}", "")), "app/a.yaml:4: " + refused + "data.a"},
		"fact in a set's Secret":       {"", remote.Tree{"app/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: a}, " + dns + "}" + set("{secret: {name: a}}", "")}, refused + "data"},
		"fact beside a set":            {"", plain(dns + set("{secret: {name: a}}", "")), `"a":"10.96.0.10"`},
		"fact in another namespace":    {"namespace: team", plain(dns + set("{configMap: {name: a}}", "")), `"a":"10.96.0.10"`},
		"fact in a set's selector":     {"", plain(strings.Replace(set("{}", ""), "spec: {", "spec: {clusterSelector: {matchLabels: {k: '${cluster.dnsIP}'}}, ", 1)), `"k":"10.96.0.10"`},
		"fact in a set's label":        {"", plain(strings.Replace(set("{}", ""), "metadata: {", "metadata: {labels: {k: '${cluster.dnsIP}'}, ", 1)), `"k":"10.96.0.10"`},
		"fact left to a set":           {"", plain(set("{}", "$${cluster.dnsIP} ${vars.n}")), `"v":"${cluster.dnsIP} 3"`},
		"fact meant for all of a set":  {"substitute: true", plain(set("{}", "${cluster.dnsIP}")), `"v":"10.96.0.10"`},
		"merge patch":                  {`patches: [{patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {b: '${vars.n}'}}"}]`, plain("data: {a: x}"), `"data":{"a":"x","b":"3"}`},
		"JSON patch":                   {`patches: [{target: {kind: ConfigMap}, patch: "[{op: remove, path: /data/a}]"}]`, plain("data: {a: x, b: z}"), `"data":{"b":"z"}`},
		"patch without a match":        {`patches: [{target: {kind: Secret}, patch: "[{op: remove, path: /data}]"}]`, plain(""), "matches no"},
		"exclude an object":            {`exclude: [{kind: Config*}]`, plain("data: {a: '${vars.none}'}"), "skipped a: it is excluded"},
		"exclude by default namespace": {"{namespace: team, exclude: [{namespace: team, name: a}]}", plain(""), "skipped a: it is excluded"},
		"exclude a file":               {`exclude: [{file: b.yaml}]`, remote.Tree{"app/a.yaml": configMap, "app/b.yaml": "[not YAML"}, `"name":"a"`},
		"values without chart":         {"values: {a: 1}", plain(""), "values is for a Helm chart"},
		"profile":                      {"openshift: {profile: hypershift}", marked(profile), "skipped a: it is not in the profile hypershift"},
		"capability":                   {"openshift: {capabilities: [Build]}", marked(profile + "capability.openshift.io/name: Build+Console"), "it needs the capability Console"},
		"feature gate":                 {"openshift: {featureGates: [A, B]}", marked(profile + `release.openshift.io/feature-gate: "A,-B"`), "the feature gate B to be off"},
		"remote base":                  {"", remote.Tree{"app/kustomization.yaml": "resources:\n- https://127.0.0.1:1/base\n"}, "kustomization.yaml:2: the kustomization names a remote base"},
		"base outside": {"", remote.Tree{"app/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap},
			"it leads outside the source"},
		"template in UTF-16":  {"template: true", remote.Tree{"app/a.yaml": saved(configMap + "data: {a: 'é{{ .n }}'}")}, `"a":"é3"`},
		"template in Latin-1": {"template: true", plain("data: {a: {{ toJson \"\xe9\" }}}"), "the text is not valid UTF-8"},
		"values in UTF-16 with no mark": {"valuesFiles: [v.yaml]", remote.Tree{"app/Chart.yaml": chart, "v.yaml": saved("a: 1\n")[2:]},
			"v.yaml:1: the text holds the control character NUL"},
		"JSON patch in Latin-1": {"", remote.Tree{
			"app/kustomization.yaml": "resources: [a.yaml]\npatches: [{path: p.json, target: {kind: ConfigMap}}]", "app/a.yaml": configMap,
			"app/p.json": "[\n{\"op\": \"add\", \"path\": \"/data\", \"value\": {\"a\": \"\xe9\"}}]",
		}, "p.json:2: the text is not valid UTF-8"},
		"line in values in UTF-16": {"valuesFiles: [v.yaml]", remote.Tree{"app/Chart.yaml": chart, "v.yaml": saved("a:\n  b: 1\n  c: ${vars.none}\n")},
			"v.yaml:3: ${vars.none} is not defined"},
		"chart lacks a subchart": {"", remote.Tree{"app/Chart.yaml": chart + "dependencies: [{name: db}]"}, "the dependency db is missing"},
		"chart refuses":          {"", remote.Tree{"app/Chart.yaml": chart, "app/templates/a.yaml": "\n{{ required \"set size\" .Values.size }}"}, "a.yaml:2: the chart refuses its values: set size"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			if got := rendered(t, c.options, c.files); !strings.Contains(got, c.want) {
				t.Errorf("got\n%s\nwant %s", got, c.want)
			}
		})
	}
}

func TestOnlyAChartDropsHooksThatHelmDoesNotKnow(t *testing.T) {
	const applied = `"kind":"ConfigMap"`
	for events, want := range map[string]struct{ inChart, elsewhere string }{
		"pre-delete":              {applied, applied},
		"Test, post-rollback":     {applied, applied},
		"pre-delete,post-install": {applied, applied},
		"crd-install":             {"skipped a: Helm does not know its hook crd-install", applied},
	} {
		hook := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {helm.sh/hook: '" + events + "'}}}"
		for format, c := range map[string]struct {
			files remote.Tree
			want  string
		}{
			"chart":     {remote.Tree{"app/Chart.yaml": chart, "app/templates/a.yaml": hook}, want.inChart},
			"plain":     {remote.Tree{"app/a.yaml": hook}, want.elsewhere},
			"kustomize": {remote.Tree{"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": hook}, want.elsewhere},
		} {
			t.Chdir(t.TempDir())
			if got := rendered(t, "", c.files); !strings.Contains(got, c.want) || strings.Contains(got, applied) != (c.want == applied) {
				t.Errorf("%s, %s: got\n%s\nwant %s", events, format, got, c.want)
			}
		}
	}
}

func TestFetchedSourceReadsNothingThroughALink(t *testing.T) {
	for link, files := range map[string]remote.Tree{
		"app/b.yaml":   {"app/a.yaml": configMap},
		"app/data.txt": {"app/Chart.yaml": chart, "app/templates/a.yaml": configMap + `data: {a: {{ .Files.Get "data.txt" | quote }}}`},
		"app/env":      {"app/kustomization.yaml": "configMapGenerator: [{name: a, files: [env]}]"},
	} {
		t.Chdir(t.TempDir())
		files["private"] = configMap + "data: {a: hunter2}"
		must(t, os.Mkdir("app", 0o700))
		must(t, os.Symlink("../private", link))
		if got := rendered(t, "", files); !strings.Contains(got, "outside the source") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s", link, got)
		}
	}
}

func TestSlipsInOtherYAMLAreNamedAsInManifests(t *testing.T) {
	const slip, chart = "a: 1\nb:\u00a02\nc: 3\n", "apiVersion: v2\nname: c\nversion: 1.0.0\n"
	for name, c := range map[string]struct {
		options string
		files   remote.Tree
	}{
		"values.yaml":        {"", remote.Tree{"app/Chart.yaml": chart, "app/values.yaml": slip}},
		"mine.yaml":          {"valuesFiles: [mine.yaml]", remote.Tree{"app/Chart.yaml": chart, "mine.yaml": slip}},
		"kustomization.yaml": {"", remote.Tree{"app/kustomization.yaml": slip}},
		"patch.txt":          {"patches: [{path: patch.txt}]", remote.Tree{"app/a.yaml": configMap, "patch.txt": slip}},
	} {
		t.Chdir(t.TempDir())
		if got := rendered(t, c.options, c.files); !strings.Contains(got, name+":2: invalid YAML: a no-break space") {
			t.Errorf("%s gives %q", name, got)
		}
	}
}

func TestOpenShiftMajorVersion(t *testing.T) {
	const applied, other = `"kind":`, "skipped a: it is not for OpenShift 4"
	const crd, gate = "apiextensions.k8s.io/v1, kind: CustomResourceDefinition", "config.openshift.io/v1, kind: FeatureGate"
	for _, c := range []struct{ kind, versions, want string }{
		{crd, "4", applied},
		{gate, "4, 5", applied},
		{crd, "-5", applied},
		{crd, "5,6", other},
		{gate, "-4", other},
		{crd, "5,-6", other},
		{crd, "4,-4", "skipped a: its list of major versions is malformed"},
		{crd, "v4", "skipped a: its list of major versions is malformed"},
		{"v1, kind: ConfigMap", "4", "skipped a: only a CRD or a FeatureGate"},
	} {
		t.Chdir(t.TempDir())
		text := "{apiVersion: " + c.kind + ", metadata: {name: a, annotations: {release.openshift.io/major-version: '" + c.versions + "'}}}"
		if got := rendered(t, "", remote.Tree{"app/a.yaml": text}); !strings.Contains(got, c.want) {
			t.Errorf("%s for %s: got\n%s\nwant %s", c.kind, c.versions, got, c.want)
		}
	}
}
