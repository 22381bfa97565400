package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AddonBinding is one set on one cluster. The controller writes all of it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=garboard
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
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
	// SetKind is ClusterAddonSet, or ClusterResourceSet for one that has been taken over, whose Revision is always 1. It is absent for an AddonSet.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="setKind cannot change"
	SetKind string `json:"setKind,omitempty"`
	// Cluster is the name of the Cluster, or of the Secret that stands for one.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cluster cannot change"
	Cluster string `json:"cluster"`
	// Revision is the one that the cluster should have.
	// +kubebuilder:validation:Minimum=1
	Revision int64 `json:"revision"`
	// Turn rises each time that the rollout lets the cluster change. Before its first turn, a cluster only gets what it lacks.
	Turn int64 `json:"turn,omitempty"`
	// Leave says that this turn deletes the set's add-ons from the cluster.
	Leave bool `json:"leave,omitempty"`
	// Excused says that a person has lifted the halt that this turn caused.
	Excused bool `json:"excused,omitempty"`
	// Deferred names the add-ons that could not be applied when this turn passed. Once they can, that takes another turn.
	Deferred []string `json:"deferred,omitempty"`
	// Baseline is the cluster's health before the change. A turn writes nothing to the cluster until it has one.
	Baseline *Baseline `json:"baseline,omitempty"`
	// Inputs are what the add-ons are rendered with until the next turn.
	Inputs *Inputs `json:"inputs,omitempty"`
}

// Inputs are the answers that a cluster has given to the questions of its add-ons.
type Inputs struct {
	// Turn is the one that they belong to.
	Turn int64 `json:"turn,omitempty"`
	// ClusterUID is the UID that the cluster had.
	ClusterUID string `json:"clusterUID,omitempty"`
	// Facts has each fact that is used, by name. One that the cluster lacks is empty.
	Facts map[string]string `json:"facts,omitempty"`
	// Variables has a keyed digest of each value that is read from an object of the cluster.
	Variables map[string]string `json:"variables,omitempty"`
	// Entry has the facts of the cluster's entry, if they decide whether some add-on is enabled, or which source it has.
	Entry map[string]string `json:"entry,omitempty"`
}

// Baseline is a cluster's health at some time.
type Baseline struct {
	// ClusterUID is the UID that the cluster had. The baseline says nothing of a cluster that has been made anew since.
	ClusterUID string `json:"clusterUID,omitempty"`
	// Addons are the add-ons that the cluster had.
	Addons []AddonBaseline `json:"addons,omitempty"`
	// Census is the pods and nodes that it had.
	Census *Census `json:"census,omitempty"`
	// From is the revision that it had, or 0.
	From int64 `json:"from,omitempty"`
	// Turn is the last that has begun, and is measured against this baseline.
	Turn int64 `json:"turn,omitempty"`
	// Revision is the one that this turn gives.
	Revision int64 `json:"revision,omitempty"`
	// Over says that the change is no longer watched. The counts are dropped then.
	Over bool `json:"over,omitempty"`
}

// Census counts the pods of all of a cluster's add-ons, whoever owns them, and its nodes.
type Census struct {
	// Workloads has each Deployment, DaemonSet and StatefulSet.
	Workloads []Workload `json:"workloads,omitempty"`
	// ReadyNodes counts the nodes that are Ready.
	ReadyNodes int32 `json:"readyNodes,omitempty"`
	// UnreadyNodes counts the others.
	UnreadyNodes int32 `json:"unreadyNodes,omitempty"`
}

// Workload counts the pods of one object.
type Workload struct {
	// Name is its kind, namespace and name.
	Name string `json:"name"`
	// Addon is the add-on that has it.
	Addon string `json:"addon"`
	// Generation is that of its spec.
	Generation int64 `json:"generation,omitempty"`
	// Wanted counts the pods that it should have.
	Wanted int32 `json:"wanted,omitempty"`
	// Ready counts its ready pods. Those of an earlier template count only if they are replaced by hand.
	Ready int32 `json:"ready,omitempty"`
	// Manual says that all its pods are of an earlier template, and are replaced only by hand.
	Manual bool `json:"manual,omitempty"`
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
	// Turn is the last that reached the cluster.
	Turn int64 `json:"turn,omitempty"`
	// Sound says that the cluster is no worse at Revision than in the baseline.
	Sound bool `json:"sound,omitempty"`
	// Broken says that an add-on has failed that had not, or that the cluster was still worse after the timeout. It lasts until the cluster is Sound.
	Broken bool `json:"broken,omitempty"`
	// Harm says what is worse than in the baseline.
	Harm string `json:"harm,omitempty"`
	// SoundChangedAt is when Sound or Turn last changed, or a suspension ended. The soak and the timeout count from it.
	SoundChangedAt *metav1.MicroTime `json:"soundChangedAt,omitempty"`
	// Passed says that the cluster was seen to be Sound at the end of its soak, and has been since.
	Passed bool `json:"passed,omitempty"`
	// Unproven says why the cluster tells nothing about Revision, if it does not really run it.
	Unproven string `json:"unproven,omitempty"`
	// Unchecked says that the cluster is new to the set, and that some add-on has yet to be compared with what runs there.
	Unchecked bool `json:"unchecked,omitempty"`
	// AwaitsTurn lists the changes that wait for the cluster's next turn, other than a new revision.
	AwaitsTurn []string `json:"awaitsTurn,omitempty"`
	// Rotated says that all of those are new values of Secrets.
	Rotated bool `json:"rotated,omitempty"`
	// AwaitsTurnSince is when that list last changed.
	AwaitsTurnSince *metav1.MicroTime `json:"awaitsTurnSince,omitempty"`
	// Addons has each add-on as it was last seen.
	Addons []AddonStatus `json:"addons,omitempty"`
	// Fights lists objects that another writer keeps changing.
	Fights []Cause `json:"fights,omitempty"`
	// Lifecycle says why the set holds the cluster's upgrade, and which of its requests have no effect there.
	Lifecycle []Cause `json:"lifecycle,omitempty"`
	// Warnings has the first few warnings of the last pass.
	Warnings []string `json:"warnings,omitempty"`
}

// AddonStatus is one add-on on one cluster.
type AddonStatus struct {
	// Name is the add-on's name.
	Name string `json:"name"`
	// State is where the add-on stands: Ready, Applied, Waiting or Failed.
	State State `json:"state"`
	// Version is its chart's version, the tag or commit of its remote source, or the ConfigMap or Secret that it has among its alternatives.
	Version string `json:"version,omitempty"`
	// Release is the number of its newest release on the cluster.
	Release int32 `json:"release,omitempty"`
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
