package object

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/phrase"
)

// ID names an object. It has no version, because every served version of a
// kind shows the same object.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (id ID) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

func (id ID) Is(kind Kind) bool {
	return id.GroupKind() == kind.GroupKind()
}

// Ref reads "namespace/name", or "name" at cluster scope.
func (id ID) Ref() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

// String reads "Deployment kube-system/coredns".
func (id ID) String() string {
	return id.Kind + " " + id.Ref()
}

func (id ID) Compare(other ID) int {
	return cmp.Or(
		cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Kind, other.Kind),
		cmp.Compare(id.Namespace, other.Namespace),
		cmp.Compare(id.Name, other.Name),
	)
}

// SomeOf names the first few of some objects.
func SomeOf(ids []ID) string {
	return phrase.Some(phrase.Strings(slices.SortedFunc(slices.Values(ids), ID.Compare)), 3)
}

// IsSystemNamespace reports whether the API server makes a namespace itself.
func IsSystemNamespace(name string) bool {
	return name == "default" || name == "kube-system" || name == "kube-public" || name == "kube-node-lease"
}

// APIServerService names the Service that holds the API server's address.
func APIServerService() ID { return Service.ID("default", "kubernetes") }

// HoldsData reports whether deleting an object of this kind loses more than its manifest has.
func (id ID) HoldsData() bool {
	return slices.Contains([]Kind{Namespace, CRD, Volume, Claim}, id.Type())
}
