// Package crs reads and writes Cluster API's ClusterResourceSets as its own controller
// does, so that a set can change hands in either direction and nothing is applied again.
package crs

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/revision"
)

// Cluster API's names.
const (
	Group     = "addons.cluster.x-k8s.io"
	Kind      = "ClusterResourceSet"
	Finalizer = "addons.cluster.x-k8s.io"
)

// Our annotations on a set. They are public contract.
const (
	// AnnotationTakeover, if "true" on a set that is also paused, hands it to Garboard.
	AnnotationTakeover = "garboard.dev/takeover"
	// annotationRepair, if "true", keeps the objects as the sources state them, whatever the strategy.
	annotationRepair = "garboard.dev/repair-drift"
	// annotationWasPaused keeps a release from resuming a set that someone had paused before.
	annotationWasPaused = "garboard.dev/was-paused"
)

// Set is a ClusterResourceSet of either version.
type Set struct {
	*unstructured.Unstructured
	Spec Spec
}

// Spec is the same in both versions.
type Spec struct {
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	Resources       []Resource           `json:"resources"`
	Strategy        string               `json:"strategy"`
}

// Resource is a ConfigMap or a Secret in the set's namespace.
type Resource struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// SetOf shares u's content.
func SetOf(u *unstructured.Unstructured) Set {
	s := Set{Unstructured: u}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Map(u.Object, "spec"), &s.Spec) // The CRD sees to the types.
	// A source that is named twice is applied once.
	all := s.Spec.Resources
	s.Spec.Resources = nil
	for _, r := range all {
		if !slices.Contains(s.Spec.Resources, r) {
			s.Spec.Resources = append(s.Spec.Resources, r)
		}
	}
	return s
}

// Copy returns a Set that may be changed.
func (s Set) Copy() Set { return Set{s.DeepCopy(), s.Spec} }

// Paused reports whether Cluster API leaves the set alone.
func (s Set) Paused() bool {
	_, paused := s.GetAnnotations()[member.AnnotationPaused]
	return paused
}

// TakenOver reports whether the set is Garboard's to serve.
func (s Set) TakenOver() bool { return s.Paused() && s.GetAnnotations()[AnnotationTakeover] == "true" }

// Repairs reports whether drift is repaired.
func (s Set) Repairs() bool { return s.GetAnnotations()[annotationRepair] == "true" }

// Once reports whether a source only creates, and only until it has succeeded. Cluster API's webhook makes that the default.
func (s Set) Once() bool { return s.Spec.Strategy != "Reconcile" && !s.Repairs() }

// TakeOver marks the set.
func (s Set) TakeOver() {
	meta := metav1.ObjectMeta{Annotations: s.GetAnnotations()}
	if !s.Paused() {
		metav1.SetMetaDataAnnotation(&meta, member.AnnotationPaused, "true")
	} else if !s.TakenOver() {
		metav1.SetMetaDataAnnotation(&meta, annotationWasPaused, "true")
	}
	metav1.SetMetaDataAnnotation(&meta, AnnotationTakeover, "true")
	s.SetAnnotations(meta.Annotations)
}

// Release undoes TakeOver.
func (s Set) Release() {
	annotations := s.GetAnnotations()
	if annotations[annotationWasPaused] == "" {
		delete(annotations, member.AnnotationPaused)
	}
	delete(annotations, AnnotationTakeover)
	delete(annotations, annotationWasPaused)
	s.SetAnnotations(annotations)
}

// Place names the set in messages, and in the clusters' records.
func (s Set) Place() string { return Kind + " " + s.GetNamespace() + "/" + s.GetName() }

// Ref is the plain reference that Cluster API puts on sources and bindings.
func (s Set) Ref() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: s.GetAPIVersion(), Kind: Kind, Name: s.GetName(), UID: s.GetUID()}
}

// Owner is the set as Garboard's own objects know it. Its name may be too long for a label, or be an AddonSet's too.
func (s Set) Owner() revision.Owner {
	return revision.Owner{Namespace: s.GetNamespace(), Label: shorten("crs-"+s.GetName(), 0, 40), Ref: s.Ref()}
}

// AddonName is stored in records and field managers, so it must never change.
func (s Set) AddonName(r Resource) string {
	name := s.GetName() + "/" + r.Name
	if r.Kind == "Secret" {
		name = s.GetName() + "/secret/" + r.Name
	}
	return shorten(name, config.MaxName, config.MaxName-10)
}

// shorten gives a name that is longer than limit its first bytes and a hash.
func shorten(name string, limit, keep int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:min(len(name), keep)], ".-"), sum[:4])
}

// Own makes the set an owner of o, and reports whether that changed o. The reference of an earlier set of its name is replaced.
func (s Set) Own(o metav1.Object) bool {
	if slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == s.GetUID() }) {
		return false
	}
	s.disown(o)
	o.SetOwnerReferences(append(o.GetOwnerReferences(), s.Ref()))
	return true
}

func (s Set) disown(o metav1.Object) {
	o.SetOwnerReferences(slices.DeleteFunc(slices.Clone(o.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return ref.Kind == Kind && ref.Name == s.GetName()
	}))
}
