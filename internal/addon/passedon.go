package addon

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

func addonSetKind() schema.GroupKind {
	return v1alpha1.GroupVersion().WithKind(v1alpha1.KindAddonSet).GroupKind()
}

// refusePassedOn fails each add-on that would hand this cluster's facts on to a fleet: in an AddonSet, or in a source of one.
// It finds them by rendering again with other facts, so the way that they take does not matter.
func (l *Loader) refusePassedOn(ctx context.Context, t target, loads []load) {
	var sources map[object.ID]string
	for i, s := range l.sources {
		if !loads[i].usedFacts || !loads[i].input.Loaded(s.Name) || (s.Substitute != nil && *s.Substitute) {
			continue
		}
		if sources == nil {
			sources = setsAndSources(ctx, t, loads)
		}
		if len(sources) == 0 && !t.servesSets() {
			return
		}
		a := newAttempt(ctx, s, l.settings, t)
		if err := a.choose(); err != nil {
			continue
		}
		a.unsaved = maps.Clone(loads[i].generated)
		if problems := a.passedOn(sources); len(problems) > 0 {
			loads[i].input = plan.Unloaded(s.Name, problems...)
		}
		// The cluster may have sets that the run has not.
		loads[i].usedFacts = !t.live
	}
}

func (t target) servesSets() bool {
	if t.kinds == nil {
		return false
	}
	_, served := t.kinds.Find(addonSetKind())
	return served
}

// setsAndSources names the AddonSet that each object is, or is a source of, in the run or in the cluster.
func setsAndSources(ctx context.Context, t target, loads []load) map[object.ID]string {
	found := map[object.ID]string{}
	add := func(set object.ID, content map[string]any) {
		for _, id := range object.SetAndSources(set, content) {
			found[id] = set.Name
		}
	}
	for _, load := range loads {
		for _, m := range load.input.Manifests {
			add(m.NamespacedID(), m.Content())
		}
	}
	if !t.servesSets() {
		return found
	}
	for _, kind := range []string{v1alpha1.KindAddonSet, v1alpha1.KindClusterAddonSet} {
		resource, served := t.kinds.Find(v1alpha1.GroupVersion().WithKind(kind).GroupKind())
		if !served {
			continue
		}
		live, _ := t.client.List(ctx, cluster.Query{Resource: resource, View: cluster.Full}) // Without the right, a source is still known by what it holds.
		for _, set := range live {
			add(object.ID{Group: addonSetKind().Group, Kind: kind, Namespace: set.Namespace, Name: set.Name}, set.Content)
		}
	}
	return found
}

func (a *attempt) passedOn(sources map[object.ID]string) (problems diag.Problems) {
	rendered, _ := a.render(a.env(false))
	mayPassOn := func(o *object.Object) bool { return sources[a.idOf(o)] != "" || holdsManifests(o) }
	candidates := slices.DeleteFunc(slices.Clone(rendered.Objects), func(o *object.Object) bool { return !mayPassOn(o) })
	if len(candidates) == 0 {
		return nil
	}
	a.otherFacts = true
	other, _ := a.render(a.env(false))
	for _, o := range candidates {
		part := passedOnPart(o)
		same := func(twin *object.Object) bool {
			return twin.GetKind() == o.GetKind() && reflect.DeepEqual(passedOnPart(twin), part)
		}
		if slices.ContainsFunc(other.Objects, same) {
			continue
		}
		whom := "a set that uses it"
		if set := sources[a.idOf(o)]; set != "" {
			whom = "AddonSet " + set
		}
		problems = append(problems, diag.Problem{
			Pos: o.Pos, Message: "this " + o.GetKind() + " depends on this cluster's facts, which all clusters of " + whom + " would get",
			Hint: "To give each its own, leave the reference for the controller: write $${cluster.NAME}, or apply the file with kubectl. `substitute: true` fills it in here.",
		})
	}
	return problems
}

func (a *attempt) idOf(o *object.Object) object.ID {
	id := o.ID()
	id.Namespace = cmp.Or(id.Namespace, a.Namespace, a.settings.Namespace)
	return id
}

// passedOnPart is what the controller renders for each cluster.
func passedOnPart(o *object.Object) []any {
	part := []any{o.Object["data"], o.Object["binaryData"], o.Object["stringData"]}
	for _, key := range []string{"addons", "vars", "environments", "environment"} {
		part = append(part, object.Map(o.Object, "spec")[key])
	}
	return part
}

// holdsManifests is for a source whose set may be applied later.
func holdsManifests(o *object.Object) bool {
	if !o.ID().Is(object.ConfigMap) && !o.ID().Is(object.Secret) {
		return false
	}
	for _, field := range []string{"data", "stringData"} {
		for key := range object.Map(o.Object, field) {
			data := []byte(object.String(o.Object, field, key))
			if field == "data" && o.ID().Is(object.Secret) {
				data, _ = base64.StdEncoding.DecodeString(string(data)) // What is not base64 holds no manifest.
			}
			// A program's own configuration has a kind too, but no name.
			objects, _ := manifest.Parse(key, data)
			if slices.ContainsFunc(objects, func(inner *object.Object) bool { return inner.GetName() != "" }) {
				return true
			}
		}
	}
	return false
}

// otherValue changes a fact and keeps its form, so that an address or a number still reads as one.
func otherValue(value string) string {
	changed := []byte(value)
	for i, c := range slices.Backward(changed) {
		switch {
		case c == '0' || c == 'a' || c == 'A':
			changed[i]++
		case (c > '0' && c <= '9') || (c > 'a' && c <= 'z') || (c > 'A' && c <= 'Z'):
			changed[i]--
		default:
			continue
		}
		return string(changed)
	}
	return value + "x"
}
