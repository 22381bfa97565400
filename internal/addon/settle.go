package addon

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"

	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/render/helm"
)

// loadSettled loads a chart that looks up its own Secrets as the next run will find it, so that that run has nothing to change.
func (a *attempt) loadSettled() load {
	first := a.produce()
	imagined := a.aboutToExist(first.Rendered)
	if len(imagined) == 0 || len(first.findings.Errors) > 0 {
		return a.finish(first)
	}
	next := a.again()
	next.imagined, next.unsaved, next.spent = imagined, a.generatedData(), nil
	second := next.produce()
	if len(second.findings.Errors) > 0 || next.pending != nil {
		return a.finish(first)
	}
	// A chart that finds its Secret may also take itself for installed, which it is not yet.
	decoys, _ := a.renderDecoys(a.env(false))
	a.otherNotes = nil
	if !generated.Settles(first.Objects, second.Objects, decoys, a.namespace()) {
		return a.finish(first)
	}
	second.guards = first.guards
	l := next.finish(second)
	leftOut := len(second.Objects) < len(first.Objects)
	if leftOut && l.input.Loaded(a.Name) {
		earlier := a.finish(first)
		if !earlier.input.Loaded(a.Name) {
			return earlier
		}
		l.input = l.input.WithLeftOut(earlier.input)
	}
	a.store = next.store
	return l
}

func (a *attempt) namespace() string { return cmp.Or(a.Namespace, a.settings.Namespace, "default") }

// aboutToExist returns the Secrets and ConfigMaps that a chart has looked for in vain and makes itself, as the server will hold them.
func (a *attempt) aboutToExist(rendered render.Rendered) map[object.ID]map[string]any {
	imagined := map[object.ID]map[string]any{}
	for _, o := range rendered.Objects {
		id := o.ID()
		id.Namespace = cmp.Or(id.Namespace, a.namespace())
		if !a.live || !slices.Contains(a.missed, id) || (!id.Is(object.Secret) && !id.Is(object.ConfigMap)) {
			continue
		}
		live := o.Copy()
		live.SetNamespace(id.Namespace)
		live.SetUID(helm.ImaginedUID)
		if id.Is(object.Secret) {
			data := map[string]any{}
			maps.Copy(data, object.Map(live.Object, "data"))
			for key := range object.Map(live.Object, "stringData") {
				data[key] = base64.StdEncoding.EncodeToString([]byte(object.String(live.Object, "stringData", key)))
			}
			live.Object["data"] = data
			delete(live.Object, "stringData")
		}
		imagined[id] = live.Object
	}
	return imagined
}
