package fields

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"

	"garboard.dev/garboard/internal/object"
)

// Merge does here what a server-side apply does on the server, for
// previews that the server cannot give. It has no defaults and no admission,
// and takes a custom resource's lists as atomic.
func Merge(live, desired map[string]any, manager string, force bool) (map[string]any, error) {
	patch := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(desired)}
	gvk := patch.GroupVersionKind()
	types := managedfields.NewDeducedTypeConverter()
	typed := object.Typed(gvk)
	if typed != nil {
		types = applyconfigurations.NewTypeConverter(scheme.Scheme)
	}
	merger, err := managedfields.NewDefaultCRDFieldManager(types, sameVersion{}, unstructuredscheme.NewUnstructuredDefaulter(),
		unstructuredscheme.NewUnstructuredCreator(), gvk, gvk.GroupVersion(), "", nil)
	if err != nil {
		return nil, fmt.Errorf("preparing a merge: %w", err)
	}
	merged, err := merger.Apply(&unstructured.Unstructured{Object: runtime.DeepCopyJSON(live)}, patch, manager, force)
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(merged)
	if err != nil || typed == nil {
		return content, err
	}
	// A trip through the Go type gives quantities their canonical form.
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed); err != nil {
		return nil, err
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
}

// sameVersion treats every version of a kind as one shape, as a CRD without conversion does.
type sameVersion struct{}

func (sameVersion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (sameVersion) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (sameVersion) ConvertFieldLabel(_ schema.GroupVersionKind, _, _ string) (label, value string, err error) {
	return "", "", errors.ErrUnsupported
}
