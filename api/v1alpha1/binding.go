package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AddonBinding is one set on one cluster. The controller writes all of it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=garboard
// +kubebuilder:printcolumn:name=Set,type=string,JSONPath=`.spec.set`
// +kubebuilder:printcolumn:name=Cluster,type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type AddonBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AddonBindingSpec `json:"spec"`
	// +optional
	Status AddonBindingStatus `json:"status,omitzero"`
}

// AddonBindingSpec is what the rollout has decided for the cluster.
// +kubebuilder:validation:XValidation:rule="has(self.setKind) == has(oldSelf.setKind)",message="setKind cannot change"
type AddonBindingSpec struct {
	// Set is the set's name.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="set cannot change"
	Set string `json:"set"`
	// SetKind is ClusterResourceSet for one that has been taken over, whose Revision is always 1. It is absent for an AddonSet.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="setKind cannot change"
	SetKind string `json:"setKind,omitempty"`
	// Cluster is the name of the Cluster, or of the Secret that stands for one.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cluster cannot change"
	Cluster string `json:"cluster"`
	// Revision is the one that the cluster should have.
	// +kubebuilder:validation:Minimum=1
	Revision int64 `json:"revision"`
	// Baseline is the cluster's health before the change.
	Baseline *Baseline `json:"baseline,omitempty"`
}

// Baseline is a cluster's health at some time.
type Baseline struct {
	// ClusterUID is the UID that the cluster had. The baseline says nothing of a cluster that has been made anew since.
	ClusterUID string `json:"clusterUID,omitempty"`
	// Addons are the add-ons that the cluster had.
	Addons []AddonBaseline `json:"addons,omitempty"`
}

// AddonBaseline is what a rollout compares of one add-on.
type AddonBaseline struct {
	// Name is the add-on's name.
	Name string `json:"name"`
	// Ready counts the objects that were healthy.
	Ready int32 `json:"ready"`
	// Unready counts the objects that waited or had failed.
	Unready int32 `json:"unready"`
	// Failure is the code and the object of the first cause, if the add-on had failed.
	Failure string `json:"failure,omitempty"`
}

// State is where add-ons stand on a cluster.
type State string

// The states. Readers must accept new ones.
const (
	// StateReady is applied and healthy, and StateApplied is applied but not yet healthy.
	StateReady   State = "Ready"
	StateApplied State = "Applied"
	// StateWaiting has something that cannot be applied yet.
	StateWaiting State = "Waiting"
	StateFailed  State = "Failed"
	// StateUnreachable has no usable kubeconfig, no answer, or is another entry's cluster.
	StateUnreachable State = "Unreachable"
	StateSuspended   State = "Suspended"
	// StatePending has no result yet for its revision.
	StatePending State = "Pending"
)

// AddonBindingStatus is what was last seen of the cluster.
type AddonBindingStatus struct {
	// ObservedGeneration is the generation of the spec that the status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, whose reason is State, or Fight.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Revision is the last that reached the cluster.
	Revision int64 `json:"revision,omitempty"`
	// State is where the cluster stands: Ready, Applied, Waiting, Failed, Unreachable, Suspended or Pending.
	State State `json:"state,omitempty"`
	// Since is when State began.
	Since *metav1.MicroTime `json:"since,omitempty"`
	// Cause is why the cluster is Unreachable or Suspended, or the revision cannot be read.
	Cause *Cause `json:"cause,omitempty"`
	// ClusterUID is the UID of the cluster's kube-system Namespace.
	ClusterUID string `json:"clusterUID,omitempty"`
	// Sound says that the add-ons are no worse at Revision than in the baseline.
	Sound bool `json:"sound,omitempty"`
	// Broken says that an add-on has failed at Revision that had not, and that the cluster has not been Sound since.
	Broken bool `json:"broken,omitempty"`
	// SoundChangedAt is when Sound or Revision last changed, or a suspension ended. The soak and the timeout count from it.
	SoundChangedAt *metav1.MicroTime `json:"soundChangedAt,omitempty"`
	// Addons has each add-on as it was last seen.
	Addons []AddonStatus `json:"addons,omitempty"`
	// Fights lists objects that another writer keeps changing.
	Fights []Cause `json:"fights,omitempty"`
	// Warnings has the first few warnings of the last pass.
	Warnings []string `json:"warnings,omitempty"`
}

// AddonStatus is one add-on on one cluster.
type AddonStatus struct {
	// Name is the add-on's name.
	Name string `json:"name"`
	// State is where the add-on stands: Ready, Applied, Waiting or Failed.
	State State `json:"state"`
	// Ready counts the healthy objects, of the kinds that can be unhealthy.
	Ready int32 `json:"ready"`
	// Unready counts the objects that wait or have failed.
	Unready int32 `json:"unready"`
	// Causes has the first few reasons why it is not Ready, failures first.
	Causes []Cause `json:"causes,omitempty"`
}

// Cause is why something is not as it should be.
type Cause struct {
	// Code is for programs.
	Code string `json:"code"`
	// Message says what is wrong.
	Message string `json:"message"`
	// Detail is what lies behind it.
	Detail string `json:"detail,omitempty"`
	// Hint is what to do next.
	Hint string `json:"hint,omitempty"`
	// Object is the first object that it holds up.
	Object string `json:"object,omitempty"`
	// Source is the file and line of that object's manifest.
	Source string `json:"source,omitempty"`
	// Others counts the other objects that it holds up.
	Others int32 `json:"others,omitempty"`
	// BlockedBy is the add-on in the way, if there is one. It is named as in the status of its own binding, which may be another set's.
	BlockedBy string `json:"blockedBy,omitempty"`
	// Addon is the add-on that has the object. Only a fight states it.
	Addon string `json:"addon,omitempty"`
}

// CodePaused is the Code of a binding's Cause while its cluster is paused.
const CodePaused = "paused"

// AddonBindingList is a list of bindings.
// +kubebuilder:object:root=true
type AddonBindingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AddonBinding `json:"items"`
}
