package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Alternative is an add-on's source for some of a set's clusters. It has KubernetesVersion, ClusterSelector or both, and all that it has must match.
// +kubebuilder:validation:XValidation:rule="has(self.kubernetesVersion) || has(self.clusterSelector)",message="give kubernetesVersion, clusterSelector or both; the add-on's own source is the default"
type Alternative struct {
	// KubernetesVersion is a minor version, as in "1.31", or a range, as in ">=1.31 <1.34". A provider's suffix to a cluster's version is ignored.
	// +kubebuilder:validation:MaxLength=200
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// ClusterSelector picks clusters by their labels.
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// Source is what those clusters get.
	Source Source `json:"source"`
}

// Sources returns those of the add-on's alternatives, and then its own if it has one.
func (a Addon) Sources() []Source {
	var all []Source
	for _, alternative := range a.Alternatives {
		all = append(all, alternative.Source)
	}
	if a.Source != (Source{}) {
		all = append(all, a.Source)
	}
	return all
}
