package engine

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// presentable returns an object without what changes by itself, and without
// Secret values. A value that differs from the one in earlier is marked.
func presentable(id object.ID, content, earlier map[string]any) map[string]any {
	shown := runtime.DeepCopyJSON(content)
	delete(shown, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(shown, "metadata", field)
	}
	annotations := object.Map(shown, "metadata", "annotations")
	delete(annotations, object.AnnotationDigest)
	delete(annotations, "deprecated.daemonset.template.generation")
	if id.Is(object.Secret) {
		shown = object.HideValues(shown)
		markChanged(object.Map(shown, "data"), object.Map(content, "data"), object.Map(earlier, "data"))
		// Other tools keep whole manifests in annotations.
		markChanged(annotations, object.Map(content, "metadata", "annotations"), object.Map(earlier, "metadata", "annotations"))
	}
	dropEmpty(shown)
	return shown
}

// masked hides what may have come from a variable that a Secret gave, now or in an earlier run. Step is nil for a deletion.
func (c *Change) masked(id object.ID, s *plan.Step) *Change {
	if c == nil || (!isMasked(c.Before) && (s == nil || s.Public == nil)) {
		return c
	}
	public := object.Words{object.Hidden: true, hiddenChanged: true, id.Kind: true, id.Namespace: true, id.Name: true, "true": true}
	if s != nil && s.Public != nil {
		maps.Copy(public, s.Public)
	} else if s != nil {
		maps.Copy(public, object.WordsOf(s.Content()))
	}
	earlier := object.WordsOf(c.Before)
	hide := func(content map[string]any) map[string]any {
		if content == nil {
			return nil
		}
		return object.Reword(content, func(word string) string {
			switch {
			case public[word] || word == content["apiVersion"]:
				return word
			case earlier[word] || c.Before == nil:
				return object.Hidden
			default:
				return hiddenChanged
			}
		})
	}
	return &Change{Before: hide(c.Before), After: hide(c.After), Unchecked: c.Unchecked}
}

const hiddenChanged = "(hidden, changed)"

func markChanged(shown, now, earlier map[string]any) {
	for key := range shown {
		if shown[key] = object.Hidden; object.Has(earlier, key) && object.String(earlier, key) != object.String(now, key) {
			shown[key] = hiddenChanged
		}
	}
}

// dropEmpty removes nulls and empty metadata, which a merge made here and one made by the server spell differently.
func dropEmpty(m map[string]any) {
	for key, value := range m {
		switch value := value.(type) {
		case nil:
			delete(m, key)
		case map[string]any:
			if dropEmpty(value); len(value) == 0 && (key == "annotations" || key == "labels" || key == "metadata") {
				delete(m, key)
			}
		case []any:
			for _, item := range object.Maps(m, key) {
				dropEmpty(item)
			}
		}
	}
}
