package generated_test

import (
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/test/fixture"
)

func (r *release) store() *generated.Store {
	store, err := generated.Open(r.stored)
	r.must(err)
	return store
}

const rolling = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec: {template: {metadata: {annotations: {roll: "{{ randAlphaNum 12 }}"}}}}
`

func TestOnlyValuesThatRestartPodsBelongToOneRelease(t *testing.T) {
	r := newRelease(t)
	r.templates("a.yaml", secret("login", `p: {{ randAlphaNum 16 | quote }}`)+rolling)
	roll := func() string {
		return object.String(r.objects[object.Deployment.ID("default", "app")], "spec", "template", "metadata", "annotations", "roll")
	}
	r.mustApply(nil)
	first, password, firstRoll := r.store(), r.secret("login", "p"), roll()

	store := r.store()
	store.Renew(store.Passing())
	r.stored = store.Data()
	r.mustApply(nil)
	if roll() == firstRoll || r.secret("login", "p") != password {
		t.Errorf("the next release has the annotation %q after %q, and the same password: %t", roll(), firstRoll, r.secret("login", "p") == password)
	}

	store = r.store()
	store.ReturnTo(first)
	r.stored = store.Data()
	r.mustApply(nil)
	if roll() != firstRoll {
		t.Errorf("after a rollback, the annotation is %q, want %q", roll(), firstRoll)
	}
}

func TestRotationsAreFoundByTheirPlaces(t *testing.T) {
	r := newRelease(t)
	r.templates("a.yaml", secret("login", `p: {{ randAlphaNum 16 | quote }}`))
	r.mustApply(nil)
	first, old := r.store(), r.secret("login", "p")
	if got := r.store().Since(first); !slices.Equal(got, []generated.Rotation{{Old: old, New: old}}) {
		t.Errorf("with no rotation: got %v", got)
	}
	r.stored = nil
	clear(r.objects)
	r.templates("renamed.yaml", secret("login", `p: {{ randAlphaNum 16 | quote }}`))
	r.mustApply(nil)
	if got := r.store().Since(first); !slices.Equal(got, []generated.Rotation{{Old: old, New: r.secret("login", "p")}}) {
		t.Errorf("after a rotation: got %v", got)
	}
}

func TestValuesOfAnotherInstallAreTakenOver(t *testing.T) {
	r := newRelease(t)
	r.templates("a.yaml", secret("login", `conf: "user={{ randAlpha 12 }} password={{ randAlphaNum 16 }}"`, `short: {{ randAlphaNum 5 | quote }}`, `encoded: {{ randAlphaNum 16 | b64enc | quote }}`))
	r.mustApply(nil)
	want := r.secret("login", "conf") + r.secret("login", "short") + r.secret("login", "encoded")

	spec := render.Spec{Path: r.dir}
	spec.Name = "app"
	run := func(recall generated.Recall) (generated.Rendering, bool) {
		rendered, findings := render.Render(t.Context(), spec, render.Env{Generated: recall})
		return generated.Rendering{Objects: rendered.Objects, Values: rendered.Generated}, len(findings.Errors) == 0
	}
	r.stored = nil
	store := r.store()
	guess, _ := run(store.Recall)
	found, err := store.Seed(guess, generated.Chart{Namespace: "default", Render: run, Live: func(id object.ID) (map[string]any, error) { return r.objects[id], nil }})
	r.must(err)
	r.stored = store.Data()
	r.mustApply(nil)
	if got := r.secret("login", "conf") + r.secret("login", "short") + r.secret("login", "encoded"); !found || got != want || store.ExpireKeyless() {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatMayDifferOnceAChartFindsItsSecret(t *testing.T) {
	objects := func(fields ...string) []*object.Object {
		return fixture.Objects(t, "a.yaml", fixture.YAML(object.ConfigMap, "a", "data: {"+strings.Join(fields, ", ")+"}"))
	}
	first, decoys := objects("sum: one", "mode: new"), objects("sum: decoy", "mode: new")
	for name, c := range map[string]struct {
		second []*object.Object
		want   bool
	}{
		"a checksum":     {objects("sum: two", "mode: new"), true},
		"a mode":         {objects("sum: two", "mode: existing"), false},
		"a new field":    {objects("sum: one", "mode: new", "join: a"), false},
		"it is left out": {nil, true},
	} {
		if got := generated.Settles(first, c.second, decoys, "default"); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
