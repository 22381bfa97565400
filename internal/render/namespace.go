package render

import (
	"slices"

	"garboard.dev/garboard/internal/object"
)

// labelNamespace puts namespaceLabels on the source's own manifest for the namespace, or adds one.
// A source that is empty stays so, because that is refused.
func (r *renderer) labelNamespace() {
	if len(r.spec.NamespaceLabels) == 0 || len(r.out.Objects) == 0 {
		return
	}
	i := slices.IndexFunc(r.out.Objects, func(o *object.Object) bool { return o.ID().Is(object.Namespace) && o.GetName() == r.spec.Namespace })
	if i < 0 {
		i = len(r.out.Objects)
		namespace := &object.Object{Pos: r.at("namespaceLabels")}
		namespace.Object = map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": r.spec.Namespace}}
		r.out.Objects = append(r.out.Objects, namespace)
	}
	metadata := object.Map(r.out.Objects[i].Object, "metadata")
	if metadata["labels"] == nil {
		metadata["labels"] = map[string]any{}
	}
	// Labels that are no mapping are reported by a later check.
	if labels := object.Map(metadata, "labels"); labels != nil {
		for key, value := range r.spec.NamespaceLabels {
			labels[key] = value
		}
	}
}
