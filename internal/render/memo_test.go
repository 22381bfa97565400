package render_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/render/helm"
	"garboard.dev/garboard/test/remote"
)

// world is all that a chart can be given.
type world struct {
	files                                  remote.Tree
	name, namespace, values, version, fact string
	variable, password                     string
	apis                                   []string
	revision                               int
	found                                  map[string]any
	cache                                  *helm.Cache
}

func worldOf(expression string) world {
	return world{
		files: remote.Tree{
			"app/Chart.yaml": chart, "app/values.yaml": "own: 1", "app/file.txt": "a",
			"app/charts/sub/Chart.yaml": strings.Replace(chart, "app", "sub", 1), "app/charts/sub/templates/_a.tpl": `{{ define "sub" }}a{{ end }}`,
			"app/templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: {{ " + expression + " | toString | quote }}",
		},
		name: "app", namespace: "a", values: `{"n": 1, "fact": "${cluster.name}", "var": "${vars.v}"}`, version: "v1.34.1", fact: "a", variable: "a",
		password: "a", apis: []string{"v1", "a.example/v1"}, revision: 1,
	}
}

func (w world) render(t *testing.T, memo *helm.Memo) render.Rendered {
	t.Helper()
	w.files.Write(t, ".")
	spec := render.Spec{Path: "app", Charts: w.cache}
	spec.Name, spec.Namespace, spec.Values = w.name, w.namespace, json.RawMessage(w.values)
	out, findings := render.Render(t.Context(), spec, render.Env{
		Memo:   memo,
		Values: facts.Values{Fact: facts.Map(map[string]string{"name": w.fact}), Var: facts.Map(map[string]any{"v": w.variable, "one": "1"})},
		Cluster: func() (helm.Capabilities, error) {
			return helm.Capabilities{Version: w.version, APIVersions: w.apis}, nil
		},
		Revision:  func() (int, bool) { return w.revision, w.revision > 1 },
		Lookup:    func(_, _, _, _ string) (map[string]any, error) { return w.found, nil },
		Generated: func(generated.Call) (string, error) { return fmt.Sprintf("%q", w.password), nil },
	})
	wantProblems(t, findings.Errors)
	return out
}

func contents(out render.Rendered) (all []map[string]any) {
	for _, o := range out.Objects {
		all = append(all, o.Object)
	}
	return all
}

// after returns the Memo of a later process, whose last release has this rendering.
func after(out render.Rendered) *helm.Memo {
	packed := helm.Pack(out.Chart.Runs, contents(out))
	return &helm.Memo{Recall: func() []*helm.Run { return helm.Unpack(packed, contents(out)) }}
}

func liveSecret(uid, value string) map[string]any {
	return map[string]any{"kind": "Secret", "metadata": map[string]any{"name": "s", "uid": uid}, "data": map[string]any{"k": value}}
}

func TestEachInputOfAChartIsNoticed(t *testing.T) {
	const lookup = `lookup "v1" "Secret" "a" "s"`
	file := func(name, text string) func(*world) { return func(w *world) { w.files["app/"+name] = text } }
	newAPI := func(w *world) { w.apis = append(w.apis, "b.example/v1") }
	upgrade := func(w *world) { w.revision = 2 }
	for expression, change := range map[string]func(*world){
		`.Values.own`:                    file("values.yaml", "own: 2"),
		`.Files.Get "file.txt"`:          file("file.txt", "b"),
		`.Chart.Version`:                 file("Chart.yaml", strings.Replace(chart, "1.0.0", "1.0.1", 1)),
		`include "sub" .`:                file("charts/sub/templates/_a.tpl", `{{ define "sub" }}b{{ end }}`),
		`.Values.n`:                      func(w *world) { w.values = `{"n": 2}` },
		`kindOf .Values.n`:               func(w *world) { w.values = strings.Replace(w.values, "1", `"${vars.one:int}"`, 1) },
		`.Values.fact`:                   func(w *world) { w.fact = "b" },
		`.Values.var`:                    func(w *world) { w.variable = "b" },
		`.Release.Name`:                  func(w *world) { w.name = "other" },
		`.Release.Namespace`:             func(w *world) { w.namespace = "b" },
		`.Release.Revision`:              upgrade,
		`toJson .Release`:                upgrade,
		`toJson (index . "Release")`:     upgrade,
		`toJson .`:                       upgrade,
		`toJson (omit . "Capabilities")`: upgrade,
		`tpl (print "{{ .Rel" "ease.Rev" "ision }}") .`: upgrade,
		`.Capabilities.KubeVersion.GitVersion`:          func(w *world) { w.version = "v1.34.2" },
		`randAlpha 9`:                                   func(w *world) { w.password = "b" },
		lookup:                                          func(w *world) { w.found = liveSecret("1", "a") },

		`.Capabilities.APIVersions.Has "b.example/v1"`:                 newAPI,
		`"b.example/v1" | $.Capabilities.APIVersions.Has`:              newAPI,
		`(deepCopy .).Capabilities.APIVersions.Has "b.example/v1"`:     newAPI,
		`has "b.example/v1" .Capabilities.APIVersions`:                 newAPI,
		`tpl "{{ .Capabilities.APIVersions.Has \"b.example/v1\" }}" .`: newAPI,
		`toYaml .Capabilities`:                                         newAPI,
		`toYamlPretty .Capabilities`:                                   newAPI,
		`print .Capabilities`:                                          newAPI,
		`$c := dict "Capabilities" (dict "APIVersions" .Capabilities.APIVersions) }}{{ $c.Capabilities.APIVersions.Has "b.example/v1"`: newAPI,
	} {
		t.Run(expression, func(t *testing.T) {
			t.Chdir(t.TempDir())
			w := worldOf(expression)
			first := w.render(t, &helm.Memo{})
			memo := after(first)
			if same := w.render(t, memo); !memo.Recalled() || !reflect.DeepEqual(contents(same), contents(first)) {
				t.Errorf("with nothing changed: recalled is %t, and the objects are %v", memo.Recalled(), contents(same))
			}
			change(&w)
			got, want := contents(w.render(t, after(first))), contents(w.render(t, nil))
			if !reflect.DeepEqual(got, want) || reflect.DeepEqual(got, contents(first)) {
				t.Errorf("got %v, want %v, which was %v", got, want, contents(first))
			}
		})
	}
}

// Whatever an add-on or its source has, templates see it only through these.
func TestEveryWayIntoAChartIsAccountedFor(t *testing.T) {
	const key, asked, none = "in the key", "asked again", "no input"
	accounted := map[string]string{
		"Release.Tree": key, "Release.Name": key, "Release.Namespace": key, "Release.Layers": key, "Release.Revision": key, "Release.IsUpgrade": key,
		"Release.Mask": "rules a Memo out", "Release.Cache": none, "Release.ValuesAt": none, "Release.Env": "below",
		"Env.Values": key, "Env.Decrypt": key, "Env.LiveValues": key, "Env.Cluster": "below", "Env.Revision": key, "Env.Lookup": asked, "Env.Generated": asked,
		"Env.Decoys": none, "Env.Memo": none, "Env.TemplatesLater": none, "Capabilities.Version": key, "Capabilities.APIVersions": asked,
	}
	for _, input := range []reflect.Type{reflect.TypeFor[helm.Release](), reflect.TypeFor[helm.Env](), reflect.TypeFor[helm.Capabilities]()} {
		for field := range input.Fields() {
			if name := input.Name() + "." + field.Name; accounted[name] == "" {
				t.Errorf("helm.%s is new: put it into a Run's key or its questions, and into TestEachInputOfAChartIsNoticed", name)
			}
		}
	}
}

func TestWhatAChartNeverAsksIsNoInput(t *testing.T) {
	t.Chdir(t.TempDir())
	w := worldOf(`.Capabilities.APIVersions.Has "a.example/v1"`)
	memo := after(w.render(t, &helm.Memo{}))
	w.apis, w.password, w.found = append(w.apis, "b.example/v1"), "b", liveSecret("1", "a")
	w.render(t, memo)
	if !memo.Recalled() {
		t.Error("the templates ran again")
	}
}

func TestImaginedSecretStandsForTheRealOneUnlessTheChartCanTell(t *testing.T) {
	for field, stands := range map[string]bool{"data.k": true, "metadata.uid": false, "metadata.labels": false, "metadata.resourceVersion": false, "type": false} {
		t.Chdir(t.TempDir())
		w := worldOf(`(lookup "v1" "Secret" "a" "s").` + field)
		w.found = liveSecret(helm.ImaginedUID, "a")
		first := w.render(t, &helm.Memo{})
		for value, want := range map[string]bool{"a": stands, "changed": false} {
			w.found = liveSecret("7", value)
			memo := after(first)
			w.render(t, memo)
			if memo.Recalled() != want {
				t.Errorf("%s, with the value %s: recalled is %t", field, value, !want)
			}
		}
	}
}

func TestOnlyPublicRunsReachOtherClusters(t *testing.T) {
	const lookup = `lookup "v1" "Secret" "a" "s"`
	for name, c := range map[string]struct {
		expression                string
		found                     map[string]any
		private, recalled, shared bool
	}{
		"plain":          {shared: true},
		"nothing found":  {expression: lookup, shared: true},
		"found":          {expression: lookup, found: liveSecret("1", "a")},
		"generated":      {expression: "randAlpha 9"},
		"secret value":   {private: true},
		"from a cluster": {recalled: true},
	} {
		t.Chdir(t.TempDir())
		w, memo := worldOf(cmp.Or(c.expression, ".Values.n")), &helm.Memo{}
		if c.recalled {
			memo = after(w.render(t, memo))
		}
		w.found, w.cache = c.found, &helm.Cache{}
		first := w.render(t, memo)
		if c.private {
			memo.KeepPrivate()
		}
		memo.Share(w.cache)
		want := first.Objects[0].Copy().Object
		clear(first.Objects[0].Object)
		second := w.render(t, &helm.Memo{})
		if shared := slices.Equal(first.Chart.Runs, second.Chart.Runs); shared != c.shared || !reflect.DeepEqual(second.Objects[0].Object, want) {
			t.Errorf("%s: shared is %t, and the second cluster has %v", name, shared, contents(second))
		}
	}
}

func TestDamagedRunsAreNotUsed(t *testing.T) {
	t.Chdir(t.TempDir())
	w := worldOf("randAlpha 9")
	first := w.render(t, &helm.Memo{})
	packed := string(helm.Pack(first.Chart.Runs, contents(first)))
	damage := map[string]string{
		`"program":"`: `"program":"0`, `"documents":[0]`: `"documents":[1]`, `"runs":[`: `"runs":[{},`, `"name":"a"`: `"name":"b"`,
		`"topic":"generated"`: `"topic":"newer"`, `"call":`: `"other":`, `"content":`: `"other":`, `{`: `[`,
	}
	for _, old := range slices.Sorted(maps.Keys(damage)) {
		damaged := json.RawMessage(strings.Replace(packed, old, damage[old], 1))
		memo := &helm.Memo{Recall: func() []*helm.Run { return helm.Unpack(damaged, contents(first)) }}
		if got := contents(w.render(t, memo)); memo.Recalled() || !reflect.DeepEqual(got, contents(first)) {
			t.Errorf("with %s: recalled is %t, and the objects are %v", damage[old], memo.Recalled(), got)
		}
	}
}

func TestPatchOfACRDStaysInItsRendering(t *testing.T) {
	t.Chdir(t.TempDir())
	remote.Tree{"app/Chart.yaml": chart, "app/crds/a.yaml": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}, spec: {versions: [{name: v1}]}}"}.Write(t, ".")
	spec := render.Spec{Path: "app", Charts: &helm.Cache{}}
	must(t, yaml.Unmarshal([]byte(`{name: app, patches: [{target: {name: a}, patch: "[{op: add, path: /spec/versions/0/served, value: true}]"}]}`), &spec.Addon))
	for _, want := range []string{"[map[name:v1 served:true]]", "[map[name:v1]]"} {
		out, findings := render.Render(t.Context(), spec, render.Env{Memo: &helm.Memo{}})
		wantProblems(t, findings.Errors)
		if got := fmt.Sprint(object.List(out.Objects[0].Object, "spec", "versions")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		spec.Patches = nil
	}
}
