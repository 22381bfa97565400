package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Lifecycle is what a set asks of Cluster API's upgrade and deletion of its clusters.
type Lifecycle struct {
	// HoldForRemovedAPIs holds an upgrade of Kubernetes that would remove an API which one of the set's add-ons uses.
	HoldForRemovedAPIs bool `json:"holdForRemovedAPIs,omitempty"`
	// DeleteLoadBalancers deletes all LoadBalancer Services of a Cluster that is being deleted, before its Machines go.
	DeleteLoadBalancers *DeleteLoadBalancers `json:"deleteLoadBalancers,omitempty"`
}

// DeleteLoadBalancers says how a Cluster's LoadBalancer Services are deleted.
type DeleteLoadBalancers struct {
	// Timeout is how long the Machines wait for the Services to go. The default is 10m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="timeout must be at least 1s"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// AnnotationAllowUpgrade, on a Cluster, lets the upgrade to the version that it names go ahead, whatever the sets would wait for.
const AnnotationAllowUpgrade = "garboard.dev/allow-upgrade"

// The codes of the causes in a status's Lifecycle.
const (
	// CodeUpgradeHeld says that an upgrade of Kubernetes waits for the set.
	CodeUpgradeHeld = "upgrade-held"
	// CodeNoEffect says that the set asks for something that cannot be done on a cluster.
	CodeNoEffect = "no-effect"
)
