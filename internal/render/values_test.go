package render_test

import (
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
)

func TestValuesAndReferences(t *testing.T) {
	withValues := func(more remote.Tree) remote.Tree {
		more["app/Chart.yaml"] = chart
		more["app/templates/a.yaml"] = "{apiVersion: v1, kind: K, metadata: {name: {{ .Release.Name }}}, spec: {{ toJson .Values }}}"
		return more
	}
	spec := func(text string) remote.Tree {
		return remote.Tree{"app/a.yaml": "apiVersion: v1\nkind: K\nmetadata: {name: a}\nspec:\n" + text}
	}
	for name, c := range map[string]struct {
		options string
		files   remote.Tree
		want    string
	}{
		"a file's name":       {`{name: a, valuesFiles: ["v${vars.n}.yaml", {path: gone.yaml, optional: true}]}`, withValues(remote.Tree{"v3.yaml": "a: b"}), `"spec":{"a":"b"}}` + "\n\n"},
		"a file is missing":   {`{name: a, valuesFiles: [gone.yaml]}`, withValues(remote.Tree{}), "gone.yaml: no such file"},
		"a release name":      {`{name: a, releaseName: other}`, withValues(remote.Tree{}), `"name":"other"`},
		"a map":               {`{name: a, values: {a: "${vars.m}"}}`, withValues(remote.Tree{}), `"a":{"l":["x",2],"v":1.1}`},
		"a template":          {`{name: a, template: true, valuesFiles: [v.yaml], values: {b: "{{ .vars.m.v }}"}}`, withValues(remote.Tree{"v.yaml": "a: {{ toYaml .vars.m.l | nindent 2 }}"}), `{"a":["x",2],"b":"1.10"}`},
		"one template":        {`{name: a, valuesFiles: [v.gotmpl, w.yaml]}`, withValues(remote.Tree{"v.gotmpl": "a: {{ .n }}", "w.yaml": "b: '{{ .x }}'"}), `{"a":3,"b":"{{ .x }}"}`},
		"a template's line":   {`{name: a, valuesFiles: [v.gotmpl]}`, withValues(remote.Tree{"v.gotmpl": "\na: {{ .gone }}"}), "v.gotmpl:2: ${vars.gone} is not defined"},
		"defaults":            {``, spec("  a: ${vars.x:int:-${vars.n}}\n  b: ${vars.n:-0} ${vars.x:-{a}} ${vars.x:-}."), `{"a":3,"b":"3 {a} ."}`},
		"a misplaced type":    {``, spec("  a: ${vars.x:-3:int}"), "malformed"},
		"envsubst":            {`envsubst: true`, spec("  a: ${n}\n  b: ${x:=d}-${n/3/4} $${n} $n ${vars.n}\n  c: ${x:=[1]}\n  k${n}: v"), `{"a":3,"b":"d-4 ${n} $n 3","c":[1],"k3":"v"}`},
		"envsubst, as text":   {`envsubst: true`, spec("  env: [{value: '${n}'}]\n  a: ${odd}\n  b: |\n    ${n}\n"), `{"a":"a: [b","b":"3\n","env":[{"value":"3"}]}`},
		"envsubst, in values": {`{name: a, envsubst: true, values: {a: "${n}"}}`, withValues(remote.Tree{}), `{"a":3}`},
		"envsubst, undefined": {`envsubst: true`, spec("  a: ${gone}"), "app/a.yaml:5: ${gone} is not defined in spec.a"},
		"envsubst, disabled": {
			`envsubst: true`, remote.Tree{"app/a.yaml": "{apiVersion: v1, kind: K, metadata: {name: a, labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}}, a: '${gone}'}"}, `"a":"${gone}"`,
		},
		"labels on a stated namespace": {
			`{namespace: ns, namespaceLabels: {a: b}}`, remote.Tree{"app/a.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: ns, labels: {c: d}}}"}, `{"labels":{"a":"b","c":"d"},"name":"ns"}}` + "\n\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			if got := rendered(t, c.options, c.files); !strings.Contains(got, c.want) {
				t.Errorf("got\n%s\nwant %s", got, c.want)
			}
		})
	}
}
