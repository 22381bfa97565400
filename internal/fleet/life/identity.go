package life

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
)

// errNotItsOwn says that a Cluster's kubeconfig leads to a cluster that outlives it, as that of a copy does.
var errNotItsOwn = errors.New("its kubeconfig leads to another cluster")

// checkIdentity goes by the Cluster that Cluster API has noted on the nodes. If it has on none, any other entry for the cluster counts.
func (h *Hooks) checkIdentity(ctx context.Context, m member.Member, target *cluster.Client) error {
	core := func(kind, plural string) object.Resource {
		return object.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: kind}, Plural: plural}
	}
	nodes, err := target.List(ctx, cluster.Query{Resource: core("Node", "nodes"), View: cluster.Metadata})
	if err != nil {
		return err
	}
	var other error
	for _, node := range nodes {
		owner := types.NamespacedName{Namespace: node.Annotations["cluster.x-k8s.io/cluster-namespace"], Name: node.Annotations["cluster.x-k8s.io/cluster-name"]}
		if owner == m.NamespacedName {
			return nil
		} else if owner.Name != "" {
			other = fmt.Errorf("%w, whose nodes are those of %s", errNotItsOwn, owner)
		}
	}
	if other != nil {
		return other
	}
	system, err := target.Get(ctx, core("Namespace", "namespaces"), object.Namespace.ID("", "kube-system"), cluster.Metadata)
	if system == nil {
		return err
	}
	return h.checkEntries(ctx, m, string(system.UID))
}

// checkEntries looks for another entry for the cluster with a UID. It waits for those that are just being asked for theirs.
func (h *Hooks) checkEntries(ctx context.Context, m member.Member, uid string) error {
	for _, b := range h.hub.BindingsOn(ctx, "") {
		unanswered := b.Status.State == "" || b.Status.State == v1alpha1.StatePending
		if unanswered && time.Since(b.CreationTimestamp.Time) < unboundGrace && (b.Namespace != m.Namespace || b.Spec.Cluster != m.Name) {
			return errors.New("it is not known yet whether a new entry leads to the same cluster")
		}
	}
	for _, b := range h.hub.BindingsOn(ctx, uid) {
		key := types.NamespacedName{Namespace: b.Namespace, Name: b.Spec.Cluster}
		twin, err := h.hub.Member(ctx, key)
		if err != nil {
			return err
		} else if twin != nil && key != m.NamespacedName {
			return fmt.Errorf("%w, which is also the entry %s", errNotItsOwn, key)
		}
	}
	return nil
}
