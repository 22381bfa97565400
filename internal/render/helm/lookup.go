package helm

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
)

// ImaginedUID marks an answer of Env.Lookup that stands in for an object which is about to be made.
const ImaginedUID = "imagined"

func (r *renderer) lookUp(l object.Lookup) (map[string]any, error) {
	if r.Env.Lookup == nil {
		return nil, nil
	}
	return r.Env.Lookup(l.APIVersion, l.Kind, l.Namespace, l.Name)
}

func lookupAnswer(found map[string]any) string {
	if len(found) == 0 {
		return ""
	}
	return digestOf(found)
}

func isImagined(found map[string]any) bool {
	return object.String(found, "metadata", "uid") == ImaginedUID
}

// asStated takes out of a ConfigMap or a Secret all that asApplied puts in.
func asStated(found map[string]any) map[string]any {
	if len(found) == 0 {
		return nil
	}
	found = runtime.DeepCopyJSON(found)
	metadata := object.Map(found, "metadata")
	for _, field := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		delete(metadata, field)
	}
	delete(object.Map(metadata, "labels"), object.LabelManaged)
	delete(object.Map(metadata, "annotations"), object.AnnotationDigest)
	delete(object.Map(metadata, "annotations"), object.AnnotationMasked)
	dropEmpty(metadata, "labels", "annotations")
	dropEmpty(found, "data")
	if found["type"] == "Opaque" {
		delete(found, "type")
	}
	return found
}

func dropEmpty(content map[string]any, fields ...string) {
	for _, field := range fields {
		if len(object.Map(content, field)) == 0 {
			delete(content, field)
		}
	}
}

// asApplied adds to an imagined object what Garboard and the server will.
func asApplied(imagined map[string]any) map[string]any {
	found := asStated(imagined)
	metadata := object.Map(found, "metadata")
	maps.Copy(metadata, map[string]any{
		"uid": "0b6f3c1e-7a52-4d0c-9e55-2f8d1a64c7b9", "resourceVersion": "4711", "creationTimestamp": "2001-02-03T04:05:06Z",
		"managedFields": []any{map[string]any{"manager": "garboard", "operation": "Apply"}},
	})
	marks := map[string]map[string]any{
		"labels":      {object.LabelManaged: "true"},
		"annotations": {object.AnnotationDigest: "5d41402abc4b2a76b9719d911017c592", object.AnnotationMasked: "true"},
	}
	for field, added := range marks {
		maps.Copy(added, object.Map(metadata, field))
		metadata[field] = added
	}
	if found["kind"] == string(object.Secret) && found["type"] == nil {
		found["type"] = "Opaque"
	}
	return found
}

// ignoresBookkeeping reports whether templates that have found imagined objects give the same texts once those are applied.
// If so, the run still stands after the install.
func (r *renderer) ignoresBookkeeping(ctx context.Context, run *Run, texts map[string]string) bool {
	trial := &renderer{Findings: &diag.Findings{}, Release: r.Release, values: r.values, brought: r.brought}
	trial.Env.Lookup = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := r.Env.Lookup(apiVersion, kind, namespace, name)
		if isImagined(found) {
			found = asApplied(found)
		}
		return found, err
	}
	values := run.values()
	trial.Env.Generated = func(call generated.Call) (string, error) {
		if i := slices.IndexFunc(values, func(v generated.Value) bool { return v.Key == call.Key }); i >= 0 {
			return values[i].JSON, nil
		}
		return "", nil
	}
	c, top := trial.prepare(ctx)
	if trial.failed() {
		return false
	}
	again, _ := trial.execute(ctx, c, top, &Run{Served: run.Served})
	return !trial.failed() && maps.Equal(texts, again)
}
