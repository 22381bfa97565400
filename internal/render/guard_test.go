package render_test

import (
	"bytes"
	"fmt"
	"log"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/render/helm"
	"garboard.dev/garboard/test/remote"
)

// logged is what the standard logger would have shown to the user.
var logged bytes.Buffer

func TestMain(m *testing.M) {
	log.SetOutput(&logged)
	m.Run()
}

func TestConcurrentRendersGetTheirOwnWarningsAndLogNothing(t *testing.T) {
	logged.Reset()
	var wg sync.WaitGroup
	for i := range 16 {
		key := fmt.Sprintf("key%02d", i)
		spec := render.Spec{Path: t.TempDir()}
		spec.Name = "app"
		files := remote.Tree{"Chart.yaml": chart, "values.yaml": "a: {" + key + ": CANARY}"}
		if i%2 == 0 {
			spec.Values = []byte(`{"a": {"` + key + `": {"b": 1}}}`)
		} else {
			files = remote.Tree{"a.yaml": configMap, "kustomization.yaml": "{resources: [a.yaml], vars: [{name: " + key + ", objref: {apiVersion: v1, kind: ConfigMap, name: a}}]}"}
		}
		files.Write(t, spec.Path)
		wg.Go(func() {
			_, findings := render.Render(t.Context(), spec, render.Env{})
			got := slices.Concat(findings.Errors, findings.Warnings)
			if len(got) != 1 || !strings.Contains(got[0].Message, key) || strings.Contains(got.Error(), "CANARY") {
				t.Errorf("%s: got %v", key, got)
			}
		})
	}
	wg.Wait()
	log.Print("someone else's line")
	if text := logged.String(); strings.Count(text, "\n") != 1 || !strings.Contains(text, "someone else's") {
		t.Errorf("the log has %q", text)
	}
}

func TestLookupErrorsReachTheFindingsWhole(t *testing.T) {
	waiting := diag.Needs(diag.Waiting, diag.VariableMissing, "an answer").WithRemedy(diag.Remedy{Kind: diag.StateVariable, Subject: "x"})
	ask := func(string) (string, error) { return "", new(waiting) }
	env := render.Env{
		Values:    facts.Values{Fact: ask, Var: func(name string) (any, error) { return ask(name) }},
		Lookup:    func(_, _, _, _ string) (map[string]any, error) { return nil, new(waiting) },
		Generated: func(generated.Call) (string, error) { return "", new(waiting) },
	}
	plain := func(text string) remote.Tree { return remote.Tree{"app/a.yaml": text} }
	for name, c := range map[string]struct {
		options string
		files   remote.Tree
	}{
		"substitution":   {"", plain(configMap + "data: {a: '${vars.x}'}")},
		"kustomization":  {"", kustomized("resources: [a.yaml]", "a.yaml", configMap+"data: {a: '${vars.x}'}")},
		"template":       {"template: true", plain("{{ .vars.x }}")},
		"replace":        {"replace: {__X__: '${vars.x}'}", plain(configMap + "data: {a: __X__}")},
		"patch":          {`patches: [{target: {name: a}, patch: "[{op: add, path: /a, value: '${vars.x}'}]"}]`, plain(configMap)},
		"patch's target": {`patches: [{target: {name: '${vars.x}'}, patch: "data: {}"}]`, plain(configMap)},
		"major version": {"", plain("{apiVersion: config.openshift.io/v1, kind: FeatureGate, " +
			"metadata: {name: a, annotations: {release.openshift.io/major-version: '4'}}}")},
		"values":       {"values: {a: '${vars.x}'}", charted("", "")},
		"capabilities": {"", charted("", "")},
		"lookup":       {"", charted("", `{{ lookup "v1" "Secret" "a" "b" }}`)},
		"tpl":          {"", charted(`a: '{{ lookup "v1" "Secret" "a" "b" }}'`, "{{ tpl .Values.a . }}")},
		"generator":    {"", charted("", "{{ randAlpha 8 }}")},
	} {
		t.Chdir(t.TempDir())
		c.files.Write(t, ".")
		spec := render.Spec{Path: "app"}
		must(t, yaml.UnmarshalStrict([]byte(c.options), &spec.Addon))
		env.Cluster = nil
		if name == "capabilities" {
			env.Cluster = func() (helm.Capabilities, error) { return helm.Capabilities{}, new(waiting) }
		}
		_, findings := render.Render(t.Context(), spec, env)
		got := findings.Errors
		if len(got) != 1 || got[0].Phase != waiting.Phase || got[0].Code != waiting.Code || got[0].Remedy != waiting.Remedy || got[0].Pos.File == "" {
			t.Errorf("%s: got %#v", name, got)
		}
	}
}
