// Package member says what the clusters of a fleet are: their names, labels and facts, and how to reach them.
package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/object"
)

// Cluster API's marks.
const (
	AnnotationPaused = "cluster.x-k8s.io/paused"
	// AnnotationMoved is put on an object just before clusterctl deletes it, having copied it elsewhere.
	AnnotationMoved = "clusterctl.cluster.x-k8s.io/delete-for-move"
	// AnnotationUpgradeHook is Garboard's among those that hold a Cluster's upgrade.
	AnnotationUpgradeHook = "before-upgrade.hook.cluster.cluster.x-k8s.io/garboard"
	// KubeconfigSuffix follows a Cluster's name in that of its Secret.
	KubeconfigSuffix = "-kubeconfig"
)

func ClusterKind() schema.GroupKind {
	return schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Cluster"}
}

// Versions lists the versions of Cluster API that can be read, the best first.
func Versions() []string { return []string{"v1beta2", "v1beta1"} }

// Member is one entry for a cluster.
type Member struct {
	types.NamespacedName
	UID     types.UID
	Created time.Time
	Labels  labels.Set
	// NamespaceLabels is set only where ClusterAddonSets are served.
	NamespaceLabels labels.Set
	// Managed says that it is a Cluster API Cluster.
	Managed bool
	// DesiredVersion is the Kubernetes version in its topology, if it has one.
	DesiredVersion string
	// Secret holds the kubeconfig.
	Secret string
	Paused bool
	// Facts are those that the management cluster knows.
	Facts map[string]string
}

// ShardOf is stable across releases, so that shards of two releases agree during an upgrade.
func ShardOf(cluster types.NamespacedName, shards int) int {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(cluster.String()))
	sum := hash.Sum64()
	return int((sum>>32 ^ sum) % uint64(shards)) // FNV's low bits mix poorly.
}

// Scheme holds the kinds that are read and written on the management cluster.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	_ = errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)) // They only register types.
	return scheme
}

// Of returns the member that a Cluster or else a Secret stands for, or nil. One that is being deleted is no member.
func Of(cluster *unstructured.Unstructured, secret *metav1.PartialObjectMetadata) *Member {
	switch {
	case cluster != nil && cluster.GetDeletionTimestamp() == nil:
		return OfCluster(cluster)
	case cluster == nil && secret.Labels[v1alpha1.LabelCluster] == "true" && secret.DeletionTimestamp == nil:
		return describe(secret, map[string]string{})
	}
	return nil
}

// OfCluster describes a Cluster, even one that is being deleted.
func OfCluster(cluster *unstructured.Unstructured) *Member {
	m := describe(cluster, networkFacts(object.Map(cluster.Object, "spec")))
	m.Managed = true
	m.Secret += KubeconfigSuffix
	m.Paused = m.Paused || object.Bool(cluster.Object, "spec", "paused")
	m.DesiredVersion = object.String(cluster.Object, "spec", "topology", "version")
	return m
}

// All returns the members among Clusters and Secrets. A Cluster hides a Secret of its name.
func All(clusters []*unstructured.Unstructured, secrets []metav1.PartialObjectMetadata) map[types.NamespacedName]*Member {
	all := map[types.NamespacedName]*Member{}
	for _, secret := range secrets {
		all[client.ObjectKeyFromObject(&secret)] = Of(nil, &secret)
	}
	for _, cluster := range clusters {
		all[client.ObjectKeyFromObject(cluster)] = Of(cluster, nil)
	}
	maps.DeleteFunc(all, func(_ types.NamespacedName, m *Member) bool { return m == nil })
	return all
}

// In lists a namespace's members by name, given its Clusters. The empty namespace stands for all.
func In(ctx context.Context, reader client.Reader, namespace string, clusters []*unstructured.Unstructured) (members []Member, _ error) {
	secrets := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}}
	if err := reader.List(ctx, secrets, client.InNamespace(namespace), client.MatchingLabels{v1alpha1.LabelCluster: "true"}); err != nil {
		return nil, fmt.Errorf("listing the clusters' Secrets: %w", err)
	}
	for _, m := range All(clusters, secrets.Items) {
		members = append(members, *m)
	}
	slices.SortFunc(members, func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return members, nil
}

func describe(o metav1.Object, facts map[string]string) *Member {
	facts["name"] = o.GetName()
	for key, value := range o.GetLabels() {
		facts["labels."+key] = value
	}
	m := &Member{UID: o.GetUID(), Created: o.GetCreationTimestamp().Time, Labels: o.GetLabels(), Secret: o.GetName(), Facts: facts}
	m.NamespacedName = types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
	for key, value := range o.GetAnnotations() {
		if name, stated := strings.CutPrefix(key, v1alpha1.AnnotationFact); stated {
			facts[name] = value
		}
		m.Paused = m.Paused || key == AnnotationPaused || key == AnnotationMoved
	}
	maps.DeleteFunc(facts, func(_, value string) bool { return value == "" })
	maps.Copy(facts, fixedFacts(m.NamespacedName))
	return m
}

func networkFacts(spec map[string]any) map[string]string {
	blocks := func(of string) string {
		return strings.Join(object.Strings(spec, "clusterNetwork", of, "cidrBlocks"), ",")
	}
	facts := map[string]string{"serviceCIDR": blocks("services"), "podCIDR": blocks("pods")}
	if host, port := object.String(spec, "controlPlaneEndpoint", "host"), object.Int(spec, "controlPlaneEndpoint", "port"); host != "" && port > 0 {
		facts["apiHost"], facts["apiPort"] = host, strconv.FormatInt(port, 10)
	}
	return facts
}

// ReadSecret returns the one with the kubeconfig. It is empty if there is none.
func (m Member) ReadSecret(ctx context.Context, reader client.Reader) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	return secret, client.IgnoreNotFound(reader.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: m.Secret}, secret))
}

// CoveredBy reports whether a set that is not being deleted picks m.
func (m Member) CoveredBy(set metav1.Object, stated metav1.LabelSelector) bool {
	selector, _ := Selector(stated) // One that is not valid matches nothing.
	return selector.Matches(m.Labels) && set.GetDeletionTimestamp() == nil
}

// Selector parses a set's clusterSelector. Unlike most, an empty one is an error.
func Selector(s metav1.LabelSelector) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(&s)
	if err != nil {
		return labels.Nothing(), fmt.Errorf("clusterSelector is not valid: %w", err)
	} else if selector.Empty() {
		return labels.Nothing(), errors.New("clusterSelector is empty, and would pick every cluster")
	}
	return selector, nil
}

// Trim drops what no member is made of, for a cache. A Secret's annotations can hold its values.
func Trim(o metav1.Object) {
	annotations := o.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key != AnnotationPaused && key != AnnotationMoved && key != AnnotationUpgradeHook && !strings.Contains(key, "garboard.dev/")
	})
	o.SetAnnotations(annotations)
	o.SetManagedFields(nil)
	if cluster, ok := o.(*unstructured.Unstructured); ok {
		delete(cluster.Object, "status")
		maps.DeleteFunc(object.Map(cluster.Object, "spec", "topology"), func(field string, _ any) bool { return field != "version" })
	}
}

// List returns a namespace's objects of one of Cluster API's kinds, at the best version that is served.
func List(ctx context.Context, reader client.Reader, kind schema.GroupKind, namespace string, which ...client.ListOption) (all []*unstructured.Unstructured, served bool, _ error) {
	for _, version := range Versions() {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.WithVersion(version))
		if err := reader.List(ctx, list, append(which, client.InNamespace(namespace))...); meta.IsNoMatchError(err) {
			continue
		} else if err != nil {
			return nil, true, fmt.Errorf("listing %ss: %w", kind.Kind, err)
		}
		for i := range list.Items {
			all = append(all, &list.Items[i])
		}
		return all, true, nil
	}
	return nil, false, nil
}
