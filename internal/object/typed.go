package object

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Typed returns an empty value of a kind that client-go knows, or nil.
func Typed(gvk schema.GroupVersionKind) runtime.Object {
	// Helm adds CRDs to the scheme as it starts, but client-go has no merge schema for them.
	if gvk.GroupKind() == CRD.GroupKind() {
		return nil
	}
	typed, _ := scheme.Scheme.New(gvk)
	return typed
}
