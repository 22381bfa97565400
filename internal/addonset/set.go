// Package addonset lets AddonSets and ClusterAddonSets be read and written alike.
package addonset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/member"
)

// Set is a view of either kind. Its pointers lead into Object, which is what a client takes.
// A ClusterAddonSet has no Namespace.
type Set struct {
	*metav1.ObjectMeta
	Spec   *v1alpha1.AddonSetSpec
	Status *v1alpha1.AddonSetStatus
	Kind   string
	Object client.Object
}

func Of(set *v1alpha1.AddonSet) *Set {
	return &Set{ObjectMeta: &set.ObjectMeta, Spec: &set.Spec, Status: &set.Status, Kind: v1alpha1.KindAddonSet, Object: set}
}

// From takes an AddonSet or a ClusterAddonSet.
func From(o client.Object) *Set {
	if set, wide := o.(*v1alpha1.ClusterAddonSet); wide {
		return &Set{ObjectMeta: &set.ObjectMeta, Spec: &set.Spec.AddonSetSpec, Status: &set.Status, Kind: v1alpha1.KindClusterAddonSet, Object: set}
	}
	return Of(o.(*v1alpha1.AddonSet))
}

// Get reads a ClusterAddonSet if the key has no namespace. With an error, the set is empty.
func Get(ctx context.Context, reader client.Reader, key types.NamespacedName) (*Set, error) {
	var into client.Object = &v1alpha1.AddonSet{}
	if key.Namespace == "" {
		into = &v1alpha1.ClusterAddonSet{}
	}
	err := reader.Get(ctx, key, into)
	return From(into), err
}

// List returns the AddonSets that the options pick.
func List(ctx context.Context, reader client.Reader, opts ...client.ListOption) (all []*Set, _ error) {
	var list v1alpha1.AddonSetList
	err := reader.List(ctx, &list, opts...)
	for i := range list.Items {
		all = append(all, From(&list.Items[i]))
	}
	return all, err
}

// ListWide returns the ClusterAddonSets.
func ListWide(ctx context.Context, reader client.Reader, opts ...client.ListOption) (all []*Set, _ error) {
	var list v1alpha1.ClusterAddonSetList
	err := reader.List(ctx, &list, opts...)
	for i := range list.Items {
		all = append(all, From(&list.Items[i]))
	}
	return all, err
}

func (s *Set) DeepCopy() *Set {
	copied := From(s.Object.DeepCopyObject().(client.Object))
	copied.Kind = s.Kind
	return copied
}

// Wide reports whether it is a ClusterAddonSet.
func (s *Set) Wide() bool { return s.Kind == v1alpha1.KindClusterAddonSet }

func (s *Set) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: s.Name}
}

// Place names the set in positions, and in the clusters' inventories. It has no UID, so that those outlast clusterctl move.
func (s *Set) Place() string {
	if s.Wide() {
		return v1alpha1.KindClusterAddonSet + " " + s.Name
	}
	return v1alpha1.KindAddonSet + " " + s.Key().String()
}

// Title heads the set in output.
func (s *Set) Title() string {
	if s.Wide() {
		return s.Place()
	}
	return s.Key().String()
}

// WidePrefix marks a ClusterAddonSet's name on the command line.
const WidePrefix = "clusteraddonset/"

// Argument names the set to a `garboard fleet` command, along with any further arguments.
func (s *Set) Argument(more ...string) string {
	if s.Wide() {
		return strings.Join(slices.Concat([]string{WidePrefix + s.Name}, more), " ")
	}
	return strings.Join(slices.Concat([]string{s.Name}, more, []string{"-n", s.Namespace}), " ")
}

// SourceNamespace holds the set's ConfigMaps, Secrets and revisions.
func (s *Set) SourceNamespace() string {
	if set, wide := s.Object.(*v1alpha1.ClusterAddonSet); wide {
		return set.Spec.SourceNamespace
	}
	return s.Namespace
}

// ClusterName is what the set's status, pins and output call a cluster.
func (s *Set) ClusterName(cluster types.NamespacedName) string {
	if s.Wide() {
		return cluster.String()
	}
	return cluster.Name
}

// ClusterOf is the ClusterName of a binding's cluster.
func (s *Set) ClusterOf(b *v1alpha1.AddonBinding) string {
	return s.ClusterName(types.NamespacedName{Namespace: b.Namespace, Name: b.Spec.Cluster})
}

// KeyOf names the set that a binding is for.
func KeyOf(b *v1alpha1.AddonBinding) types.NamespacedName {
	if b.Spec.SetKind == v1alpha1.KindClusterAddonSet {
		return types.NamespacedName{Name: b.Spec.Set}
	}
	return types.NamespacedName{Namespace: b.Namespace, Name: b.Spec.Set}
}

// Selector picks a set's clusters.
type Selector struct {
	// namespace is empty for a ClusterAddonSet, and namespaces nil for an AddonSet.
	namespace            string
	namespaces, clusters labels.Selector
}

// Selector returns one that matches nothing if it is not valid.
func (s *Set) Selector() (Selector, error) {
	clusters, err := member.Selector(s.Spec.ClusterSelector)
	set, wide := s.Object.(*v1alpha1.ClusterAddonSet)
	if !wide {
		return Selector{namespace: s.Namespace, clusters: clusters}, err
	}
	namespaces, invalid := metav1.LabelSelectorAsSelector(set.Spec.NamespaceSelector)
	switch {
	case set.Spec.NamespaceSelector == nil:
		err = errors.New("namespaceSelector is missing; {} picks every namespace")
	case invalid != nil:
		namespaces = labels.Nothing()
		err = fmt.Errorf("namespaceSelector is not valid: %w", invalid)
	}
	return Selector{namespaces: namespaces, clusters: clusters}, err
}

// Reaches reports whether a cluster lies in one of the set's namespaces.
func (s Selector) Reaches(m member.Member) bool {
	if s.namespaces == nil {
		return m.Namespace == s.namespace
	}
	return s.namespaces.Matches(m.NamespaceLabels)
}

func (s Selector) Matches(m member.Member) bool { return s.Reaches(m) && s.clusters.Matches(m.Labels) }

// Covers reports whether the set picks a cluster, and is not being deleted.
func (s *Set) Covers(m member.Member) bool {
	selector, _ := s.Selector()
	return selector.Matches(m) && s.DeletionTimestamp == nil
}

// SelectorText changes whenever a selector does.
func (s *Set) SelectorText() string {
	text := metav1.FormatLabelSelector(&s.Spec.ClusterSelector)
	if set, wide := s.Object.(*v1alpha1.ClusterAddonSet); wide {
		text += " in namespaces " + metav1.FormatLabelSelector(set.Spec.NamespaceSelector)
	}
	return text
}

// Patch writes what has changed since before, unless someone else has written in between.
func (s *Set) Patch(ctx context.Context, writer client.Writer, before *Set) error {
	return writer.Patch(ctx, s.Object, client.MergeFromWithOptions(before.Object, client.MergeFromWithOptimisticLock{}))
}

// Unavailable reports whether an error says that a kind is not installed, or not for this identity to read.
func Unavailable(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsForbidden(err) }
