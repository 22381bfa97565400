// Package v1alpha1 holds the types of garboard.yaml, and of the AddonSet, ClusterAddonSet and AddonBinding resources.
//
// +groupName=garboard.dev
// +kubebuilder:object:generate=true
package v1alpha1

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd paths=. output:crd:dir=../../deploy/crds
//go:generate go run ../../hack/schema

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The marks on the management cluster's objects.
const (
	// LabelCluster, if "true", makes a Secret with a kubeconfig a cluster.
	LabelCluster = "garboard.dev/cluster"
	// AnnotationFact, followed by a fact's name, states that fact on a Cluster or on such a Secret.
	AnnotationFact = "facts.garboard.dev/"
	// AnnotationRollbackTo holds a set at an earlier revision, until there is one after AnnotationRollbackFrom.
	AnnotationRollbackTo   = "garboard.dev/rollback-to"
	AnnotationRollbackFrom = "garboard.dev/rollback-from"
	// AnnotationHold stops a set's rollout. Its value is the reason, in any words.
	AnnotationHold = "garboard.dev/hold"
	// AnnotationApprove lists, as REVISION/STAGE, the stages with Approval that a revision may enter.
	AnnotationApprove = "garboard.dev/approve"
	// AnnotationWaive lists, as REVISION/STAGE, the stages that a revision may pass without proof.
	AnnotationWaive = "garboard.dev/waive"
	// AnnotationPin lists, as CLUSTER=REVISION, the clusters that stay at a revision.
	AnnotationPin = "garboard.dev/pin"
	// AnnotationLiftHalt ends the halt that has this Number.
	AnnotationLiftHalt = "garboard.dev/lift-halt"
	// AnnotationProgress is the controller's copy of what in a set's status must outlast a move or a restore.
	AnnotationProgress = "garboard.dev/progress"
	// LabelSet is the name of the set that a binding or a revision belongs to.
	LabelSet = "garboard.dev/set"
	// FinalizerPrune holds a set and its bindings until their add-ons are deleted.
	FinalizerPrune = "garboard.dev/prune"
	// AnnotationAddon, on an Event with the reason EventRepaired, names the add-on that has the object.
	AnnotationAddon = "garboard.dev/addon"
	// AnnotationDrift, on such an Event, says what had changed, without the cluster's name.
	AnnotationDrift = "garboard.dev/drift"
)

// The kinds of sets.
const (
	KindAddonSet        = "AddonSet"
	KindClusterAddonSet = "ClusterAddonSet"
)

// EventRepaired is the reason of a binding's Event for repaired drift.
const EventRepaired = "Repaired"

// EventPruned is the reason of a binding's Event for an object that was deleted.
const EventPruned = "Pruned"

// GroupVersion returns the resources' group and version.
func GroupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: "garboard.dev", Version: "v1alpha1"}
}

// AddToScheme registers the resources.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion(), &AddonSet{}, &AddonSetList{}, &ClusterAddonSet{}, &ClusterAddonSetList{}, &AddonBinding{}, &AddonBindingList{})
	metav1.AddToGroupVersion(scheme, GroupVersion())
	return nil
}
