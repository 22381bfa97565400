package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterAddonSet keeps add-ons on the matching clusters of many namespaces, in one rollout.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=garboard
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.status.revision`
// +kubebuilder:printcolumn:name=Rollout,type=string,JSONPath=`.status.rollout`
// +kubebuilder:printcolumn:name=Clusters,type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="a set's name has at most 63 characters"
type ClusterAddonSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterAddonSetSpec `json:"spec"`
	// +optional
	Status AddonSetStatus `json:"status,omitzero"`
}

// ClusterAddonSetSpec has every field of an AddonSet's spec, and two more.
type ClusterAddonSetSpec struct {
	// NamespaceSelector picks the namespaces in which clusterSelector looks. An empty one picks all.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	// SourceNamespace holds the set's ConfigMaps, Secrets and revisions. Whoever may write those there controls the set's clusters.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="sourceNamespace cannot change: the revisions would be lost"
	SourceNamespace string `json:"sourceNamespace"`

	AddonSetSpec `json:",inline"`
}

// ClusterAddonSetList is a list of sets.
// +kubebuilder:object:root=true
type ClusterAddonSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ClusterAddonSet `json:"items"`
}
