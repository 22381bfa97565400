// Package crs reads and writes Cluster API's ClusterResourceSets as its own controller
// does, so that a set can change hands in either direction and nothing is applied again.
package crs

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/fleet/conditions"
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
type Resource = revision.Reference

func SetKind() schema.GroupKind { return schema.GroupKind{Group: Group, Kind: Kind} }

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

// TakenOver picks the sets that are Garboard's to serve.
func TakenOver(all []*unstructured.Unstructured) (sets []Set) {
	for _, u := range all {
		if set := SetOf(u); set.TakenOver() {
			sets = append(sets, set)
		}
	}
	return sets
}

// Paused reports whether Cluster API leaves the set alone.
func (s Set) Paused() bool {
	_, paused := s.GetAnnotations()[member.AnnotationPaused]
	return paused
}

// TakenOver reports whether the set is Garboard's to serve.
func (s Set) TakenOver() bool { return s.Paused() && s.GetAnnotations()[AnnotationTakeover] == "true" }

func (s Set) Repairs() bool { return s.GetAnnotations()[annotationRepair] == "true" }

// Once reports whether a source only creates, and only until it has succeeded. Cluster API's webhook makes that the default.
func (s Set) Once() bool { return s.Spec.Strategy != "Reconcile" && !s.Repairs() }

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

// Place names the set in messages, and in the clusters' inventories.
func (s Set) Place() string { return Kind + " " + s.GetNamespace() + "/" + s.GetName() }

// Owner is the set as Garboard's own objects know it.
func (s Set) Owner() revision.Owner {
	// Cluster API puts this plain reference on sources and bindings too.
	ref := metav1.OwnerReference{APIVersion: s.GetAPIVersion(), Kind: Kind, Name: s.GetName(), UID: s.GetUID()}
	return revision.Owner{Namespace: s.GetNamespace(), Label: Label(s.GetName()), Ref: ref}
}

// Label stands for a set's name, which may be too long for a label, or be an AddonSet's too.
func Label(name string) string { return shorten("crs-"+name, 0, 40) }

// AddonName is stored in inventories and field managers, so it must never change.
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
	o.SetOwnerReferences(append(o.GetOwnerReferences(), s.Owner().Ref))
	return true
}

func (s Set) disown(o metav1.Object) {
	o.SetOwnerReferences(slices.DeleteFunc(slices.Clone(o.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return ref.Kind == Kind && ref.Name == s.GetName()
	}))
}

const (
	conditionApplied = "ResourcesApplied"
	// repairing is its message when it is true, and drift is repaired on every cluster. Otherwise a true one has none.
	repairing = "drift is repaired"
)

// Reason is why a set is not applied, as the standard conditions and Cluster API's older ones spell it.
type Reason struct{ standard, older, severity string }

// The reasons that Cluster API gives.
var (
	NotApplied      = Reason{"NotApplied", "ApplyFailed", "Warning"}
	WrongSecretType = Reason{"WrongSecretType", "WrongSecretType", "Warning"}
	Unreadable      = Reason{"InternalError", "RetrievingResourceFailed", "Warning"}
	Unreachable     = Reason{"InternalError", "RemoteClusterClientFailed", "Error"}
	BadSelector     = Reason{"InternalError", "ClusterMatchFailed", "Warning"}
)

// UnderWay is NotApplied while nothing is wrong, which the older conditions tell by their severity.
var UnderWay = Reason{NotApplied.standard, NotApplied.older, "Info"}

// Fault is a Reason, with the particulars that Cluster API leaves to its log.
type Fault struct {
	Reason
	Message string
}

// conditionPaths returns where the set's version keeps the standard conditions, and the older ones.
func (s Set) conditionPaths() (standard, older []string) {
	if s.GroupVersionKind().Version == "v1beta1" {
		return []string{"status", "v1beta2", "conditions"}, []string{"status", "conditions"}
	}
	return []string{"status", "conditions"}, []string{"status", "deprecated", "v1beta1", "conditions"}
}

func (s Set) applied(path []string) map[string]any {
	for _, condition := range object.Maps(s.Object, path...) {
		if condition["type"] == conditionApplied {
			return condition
		}
	}
	return nil
}

// Applied returns the status and message of ResourcesApplied. They are empty if it is not set.
func (s Set) Applied() (status, message string) {
	_, older := s.conditionPaths() // Every release has these.
	return object.String(s.applied(older), "status"), object.String(s.applied(older), "message")
}

// AsAddonSet returns what `fleet status` and the dashboard show of the set.
func (s Set) AsAddonSet() *addonset.Set {
	shown := addonset.Of(s.Convert())
	shown.Kind = Kind
	shown.Name = s.GetName()
	shown.UID = s.GetUID()
	shown.Status.Heartbeats = s.Heartbeats()
	reason, message := s.readiness()
	conditions.SetReady(&shown.Status.Conditions, 0, reason, message)
	return shown
}

func (s Set) readiness() (reason, message string) {
	_, older := s.conditionPaths()
	status, message := s.Applied()
	switch {
	case status == "":
		return v1alpha1.ReasonPending, "the ClusterResourceSet matches no cluster, or no controller has seen it"
	case status == "True" && s.Repairs() && message == "":
		return v1alpha1.ReasonPending, "no controller has seen that drift is to be repaired"
	case status == "True":
		return v1alpha1.ReasonReady, "the ClusterResourceSet is applied everywhere"
	case object.String(s.applied(older), "severity") == UnderWay.severity:
		return v1alpha1.ReasonProgressing, message
	}
	return v1alpha1.ReasonFailed, message
}

// SetApplied sets ResourcesApplied in both forms, to True if fault is nil. It reports whether that changed anything.
func (s Set) SetApplied(fault *Fault) bool {
	before := s.DeepCopy().Object["status"]
	standard := map[string]any{"status": "True", "reason": "Applied", "message": "", "observedGeneration": s.GetGeneration()}
	older := map[string]any{"status": "True"}
	if s.Repairs() {
		standard["message"], older["message"] = repairing, repairing
	}
	if fault != nil {
		standard = map[string]any{"status": "False", "reason": fault.standard, "message": fault.Message, "observedGeneration": s.GetGeneration()}
		older = map[string]any{"status": "False", "reason": fault.older, "severity": fault.severity, "message": fault.Message}
	} else {
		_ = unstructured.SetNestedField(s.Object, s.GetGeneration(), "status", "observedGeneration") // Status is a mapping.
	}
	standardPath, olderPath := s.conditionPaths()
	s.setCondition(standardPath, standard)
	s.setCondition(olderPath, older)
	return !reflect.DeepEqual(before, s.Object["status"])
}

func (s Set) setCondition(path []string, condition map[string]any) {
	since := ""
	all := object.List(s.Object, path...)
	if last := s.applied(path); last["status"] == condition["status"] {
		since = object.String(last, "lastTransitionTime")
	}
	condition["type"] = conditionApplied
	condition["lastTransitionTime"] = cmp.Or(since, time.Now().UTC().Format(time.RFC3339))
	if i := slices.IndexFunc(object.Maps(s.Object, path...), func(c map[string]any) bool { return c["type"] == conditionApplied }); i >= 0 {
		all[i] = condition
	} else {
		_ = unstructured.SetNestedSlice(s.Object, append(all, condition), path...)
	}
}
