package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// AddonSet keeps add-ons on every matching cluster of its namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=garboard
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io=";"clusterctl.cluster.x-k8s.io/move=";"clusterctl.cluster.x-k8s.io/move-hierarchy="
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name=Rollout,type=string,JSONPath=`.status.rollout`
// +kubebuilder:printcolumn:name=Clusters,type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="a set's name has at most 63 characters"
type AddonSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AddonSetSpec `json:"spec"`
	// +optional
	Status AddonSetStatus `json:"status,omitzero"`
}

// AddonSetSpec says what goes where. A change to addons, the variables, the environments or
// reserveIPs makes a revision, which is rolled out. The rest takes effect at once.
type AddonSetSpec struct {
	// ClusterSelector picks Cluster API Clusters, and Secrets labelled garboard.dev/cluster.
	// +kubebuilder:validation:XValidation:rule="(has(self.matchLabels) && size(self.matchLabels) > 0) || (has(self.matchExpressions) && size(self.matchExpressions) > 0)",message="clusterSelector must not be empty: it would pick every cluster"
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	// Addons are as in garboard.yaml.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=200
	Addons []Addon `json:"addons"`
	// Vars are variables for every add-on.
	Vars map[string]Value `json:"vars,omitempty"`
	// VarsFrom reads variables from objects of each target cluster.
	VarsFrom []VarFrom `json:"varsFrom,omitempty"`
	// Environments override the variables. In a set they have vars and varsFrom only.
	Environments map[string]Environment `json:"environments,omitempty"`
	// Environment picks one of them: a name, or a reference to a label, which picks one for each cluster.
	Environment string `json:"environment,omitempty"`
	// ReserveIPs are Service addresses that someone else will claim later.
	ReserveIPs []string `json:"reserveIPs,omitempty"`

	// Rollout says how a change spreads.
	// +optional
	Rollout Rollout `json:"rollout,omitzero"`
	// Lifecycle takes part in Cluster API's upgrade and deletion of the clusters.
	// +optional
	Lifecycle Lifecycle `json:"lifecycle,omitzero"`
	// Suspend stops all writes to the clusters, repairs and deletions included.
	Suspend bool `json:"suspend,omitempty"`
	// DeletionPolicy decides the objects of an add-on that leaves the set, of a
	// cluster that stops matching, and of a set that is deleted. The default is Orphan.
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// TakeOwnership takes over add-ons that the command line or another set applied.
	TakeOwnership bool `json:"takeOwnership,omitempty"`
	// AllowMassPrune prunes even if a source looks empty, wrong or cut off, if most clusters leave a set
	// that deletes, or if an add-on that is to be deleted is still needed.
	AllowMassPrune bool `json:"allowMassPrune,omitempty"`
	// Decryption has the keys for files that SOPS has encrypted.
	Decryption *Decryption `json:"decryption,omitempty"`
	// Impersonate is whom to act as in the clusters.
	Impersonate *Identity `json:"impersonate,omitempty"`
	// InventoryNamespace is where the add-ons' inventories are kept in each cluster.
	// +kubebuilder:default=kube-system
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="inventoryNamespace cannot change: the inventories would be lost"
	InventoryNamespace string `json:"inventoryNamespace,omitempty"`
	// Interval is how often a remote source that is not pinned is checked. The default is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="interval must be at least 1s"
	Interval *metav1.Duration `json:"interval,omitempty"`
	// RevisionHistoryLimit is how many revisions are kept, beside those in use. The default is 10.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	RevisionHistoryLimit int32 `json:"revisionHistoryLimit,omitempty"`
}

// DeletionPolicy is what happens to objects that a set no longer covers.
// +kubebuilder:validation:Enum=Orphan;Delete
type DeletionPolicy string

// The deletion policies.
const (
	DeletionOrphan DeletionPolicy = "Orphan"
	DeletionDelete DeletionPolicy = "Delete"
)

// Decryption has the keys for files that SOPS has encrypted.
type Decryption struct {
	// SecretRef holds age keys under any key, and logins under sops.aws-kms, sops.gcp-kms, sops.azure-kv and sops.vault-token.
	SecretRef Reference `json:"secretRef"`
}

// Identity is a user of a target cluster.
type Identity struct {
	// User is a name such as system:serviceaccount:kube-system:addons.
	// +kubebuilder:validation:MinLength=1
	User string `json:"user"`
	// Groups are the groups to act as a member of.
	Groups []string `json:"groups,omitempty"`
}

// Rollout says how a change spreads.
type Rollout struct {
	// MaxUnavailable is how many clusters change at a time: a number, or a share of all of them. The default is 25%.
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')",message="give a number from 1, or a percentage from 1% to 100%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// Stages go in order. A cluster is in the first that matches it, and the rest come last.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=20
	Stages []Stage `json:"stages,omitempty"`
	// Soak is how long a cluster must stay sound before the next takes its place.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="soak must be a duration such as 5m"
	Soak *metav1.Duration `json:"soak,omitempty"`
	// Timeout is how long a changed cluster may be less healthy than before, or not answer. The default is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="timeout must be at least 1s"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// AutoRollback returns to the last good revision when a newer one halts.
	AutoRollback bool `json:"autoRollback,omitempty"`
	// Windows are when a cluster may begin a change, unless its stage has windows of its own. The default is always.
	// +kubebuilder:validation:MaxItems=20
	Windows []Window `json:"windows,omitempty"`
}

// Stage is some clusters that change before the later ones.
type Stage struct {
	// Name identifies the stage in the status.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// ClusterSelector picks the stage's clusters from among the set's. It must not be empty.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	// Optional lets a rollout pass the stage although none of its clusters has proved the revision.
	Optional bool `json:"optional,omitempty"`
	// Approval makes each revision wait for `garboard fleet approve` before it enters the stage.
	Approval bool `json:"approval,omitempty"`
	// Windows are when the stage's clusters may begin a change.
	// +kubebuilder:validation:MaxItems=20
	Windows []Window `json:"windows,omitempty"`
}

// Window is a span of time that recurs.
type Window struct {
	// Schedule is when it opens, in the five fields of cron: "0 22 * * MON-THU".
	// +kubebuilder:validation:MaxLength=200
	Schedule string `json:"schedule"`
	// Duration is how long it stays open.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$`
	Duration metav1.Duration `json:"duration"`
	// TimeZone is a name such as Europe/Berlin. The default is UTC.
	// +kubebuilder:validation:MaxLength=63
	TimeZone string `json:"timeZone,omitempty"`
}

// RolloutState is how far a revision has come.
type RolloutState string

// The states of a rollout. The last two are only in the history.
const (
	RolloutProgressing RolloutState = "Progressing"
	RolloutHalted      RolloutState = "Halted"
	RolloutComplete    RolloutState = "Complete"
	RolloutSuspended   RolloutState = "Suspended"
	RolloutRolledBack  RolloutState = "RolledBack"
	RolloutSuperseded  RolloutState = "Superseded"
)

// AddonSetStatus sums up the set's bindings.
type AddonSetStatus struct {
	// ObservedGeneration is the generation of the spec that the status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, which is true only if every binding is Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Revision is the one that the clusters should have.
	Revision int64 `json:"revision,omitempty"`
	// LastGoodRevision is the last whose rollout completed. A new cluster gets it.
	LastGoodRevision int64 `json:"lastGoodRevision,omitempty"`
	// Rollout is how far Revision has come: Progressing, Halted, Complete or Suspended.
	Rollout RolloutState `json:"rollout,omitempty"`
	// Stage is the one that is under way, if it has a name.
	Stage string `json:"stage,omitempty"`
	// Halt is set while the rollout is halted.
	Halt *Halt `json:"halt,omitempty"`
	// Halts counts the halts so far.
	Halts int64 `json:"halts,omitempty"`
	// Waiting is set while the rollout waits for a person or a window.
	Waiting *Wait `json:"waiting,omitempty"`
	// NextStep says what a person can do, if the set needs one.
	NextStep string `json:"nextStep,omitempty"`
	// Lifecycle has the first few upgrades that the set holds, and requests that have no effect. The object of each is its first cluster.
	Lifecycle []Cause `json:"lifecycle,omitempty"`
	// RolledBack names the add-ons that stay behind their sources, until those change.
	RolledBack []string `json:"rolledBack,omitempty"`
	// Unloaded names the add-ons whose sources do not load.
	Unloaded []string `json:"unloaded,omitempty"`
	// Selector is the clusterSelector that is in force.
	Selector string `json:"selector,omitempty"`
	// Heartbeats has one entry for each shard of the controller. A status is current only while they are renewed.
	Heartbeats []Heartbeat `json:"heartbeats,omitempty"`
	// Clusters counts the clusters that match.
	// +optional
	Clusters int32 `json:"clusters"`
	// UpdatedClusters counts the clusters that Revision has reached.
	// +optional
	UpdatedClusters int32 `json:"updatedClusters"`
	// ReadyClusters counts the clusters whose binding is Ready.
	// +optional
	ReadyClusters int32 `json:"readyClusters"`
	// History has the revisions that are kept, oldest first.
	History []RevisionStatus `json:"history,omitempty"`
}

// Halt is a rollout that has stopped because it did harm.
type Halt struct {
	// Number tells this halt from the set's others. The annotation garboard.dev/lift-halt names it.
	Number int64 `json:"number"`
	// Revision is the one that was being rolled out.
	Revision int64 `json:"revision"`
	// Clusters are those that were harmed, and have not been seen to recover.
	Clusters []string `json:"clusters"`
	// Message says what happened to the first.
	Message string `json:"message"`
}

// Wait is what a rollout waits for.
type Wait struct {
	// Reason is Held, AwaitingApproval, OutsideWindow, Unproven or MassPrune.
	Reason string `json:"reason"`
	// Stage is the one that it concerns. The clusters of no named stage are in the stage "rest".
	Stage string `json:"stage,omitempty"`
	// Message says it in words.
	Message string `json:"message"`
}

// Heartbeat says that one shard of the controller serves a set.
type Heartbeat struct {
	// Shard is its --shard.
	Shard int32 `json:"shard"`
	// Shards is its --shards.
	Shards int32 `json:"shards"`
	// Time is renewed every 15 s, and counts for 45 s.
	Time metav1.Time `json:"time"`
}

// RevisionStatus is what became of a revision.
type RevisionStatus struct {
	// Revision is the revision's number, from 1.
	Revision int64 `json:"revision"`
	// Created is when the revision was made.
	Created metav1.Time `json:"created"`
	// Changed names the add-ons that differ from the revision that was in force before it.
	Changed []string `json:"changed,omitempty"`
	// Rollout is what became of the revision: Progressing, Halted, Complete, Suspended, RolledBack or Superseded.
	Rollout RolloutState `json:"rollout,omitempty"`
	// Message says why it halted, if it did.
	Message string `json:"message,omitempty"`
}

// AddonSetList is a list of sets.
// +kubebuilder:object:root=true
type AddonSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AddonSet `json:"items"`
}
