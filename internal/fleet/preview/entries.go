package preview

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
)

func isEntry(o *object.Object) bool {
	return o.ID().GroupKind() == member.ClusterKind() || (o.ID().Is(object.Secret) && o.GetLabels()[v1alpha1.LabelCluster] == "true")
}

// coversEntry reports whether a set picks one of the clusters in the files, or has it now.
func (d *Draft) coversEntry(ctx context.Context, set *addonset.Set) (bool, error) {
	if len(d.entries) == 0 {
		return false, nil
	}
	var bound v1alpha1.AddonBindingList
	if err := d.Reader.List(ctx, &bound, client.InNamespace(set.Namespace), hub.OfSet(set.Name)); err != nil && !meta.IsNoMatchError(err) {
		return false, err
	}
	selector, _ := set.Selector() // One that is not valid matches nothing.
	namespaces, err := namespaceLabels(ctx, d, set.Wide())
	return slices.ContainsFunc(d.entries, func(entry *object.Object) bool {
		m := member.Member{NamespacedName: client.ObjectKeyFromObject(entry), Labels: entry.GetLabels(), NamespaceLabels: namespaces[entry.GetNamespace()]}
		return selector.Matches(m) || isBound(set, bound.Items, m)
	}), err
}

// reachesNamespace reports whether a ClusterAddonSet picks a Namespace in the files, as it is or as it would be.
func (d *Draft) reachesNamespace(ctx context.Context, set *addonset.Set) (bool, error) {
	if !set.Wide() || len(d.namespaces) == 0 {
		return false, nil
	}
	live, err := namespaceLabels(ctx, d.Reader, true)
	selector, _ := set.Selector() // One that is not valid matches nothing.
	for name, stated := range d.namespaces {
		if selector.Reaches(member.Member{NamespaceLabels: stated}) || selector.Reaches(member.Member{NamespaceLabels: live[name]}) {
			return true, err
		}
	}
	return false, err
}

func isBound(set *addonset.Set, bindings []v1alpha1.AddonBinding, m member.Member) bool {
	return slices.ContainsFunc(bindings, func(b v1alpha1.AddonBinding) bool {
		return addonset.KeyOf(&b) == set.Key() && b.Namespace == m.Namespace && b.Spec.Cluster == m.Name
	})
}

// namespaceLabels asks only if they are needed, since a tenant may not list Namespaces.
func namespaceLabels(ctx context.Context, reader client.Reader, needed bool) (map[string]labels.Set, error) {
	if !needed {
		return nil, nil
	}
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NamespaceList"}}
	err := reader.List(ctx, list)
	all := map[string]labels.Set{}
	for _, namespace := range list.Items {
		all[namespace.Name] = namespace.Labels
	}
	if draft, is := reader.(*Draft); is {
		maps.Copy(all, draft.namespaces)
	}
	return all, err
}

// putEntries puts the clusters in the files into a list of a namespace's Clusters, or of its Secrets.
func (d *Draft) putEntries(into client.ObjectList, namespace string) {
	for _, entry := range d.entries {
		if entry.GetNamespace() != cmp.Or(namespace, entry.GetNamespace()) {
			continue
		}
		switch list := into.(type) {
		case *unstructured.UnstructuredList:
			if entry.GetKind()+"List" == list.GetKind() || entry.GetKind() == list.GetKind() {
				others := slices.DeleteFunc(list.Items, func(live unstructured.Unstructured) bool {
					return client.ObjectKeyFromObject(&live) == client.ObjectKeyFromObject(entry)
				})
				list.Items = slices.Concat(others, []unstructured.Unstructured{{Object: entry.Copy().Object}})
			}
		case *metav1.PartialObjectMetadataList:
			if entry.ID().Is(object.Secret) && list.Kind != "NamespaceList" {
				stated := metav1.ObjectMeta{Namespace: entry.GetNamespace(), Name: entry.GetName(), Labels: entry.GetLabels(), Annotations: entry.GetAnnotations()}
				others := slices.DeleteFunc(list.Items, func(live metav1.PartialObjectMetadata) bool {
					return client.ObjectKeyFromObject(&live) == client.ObjectKeyFromObject(entry)
				})
				list.Items = slices.Concat(others, []metav1.PartialObjectMetadata{{ObjectMeta: stated}})
			}
		}
	}
}
