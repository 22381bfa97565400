// Package clusters reconciles one cluster at a time, with the sets of every Kind that are bound to it.
package clusters

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/life"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/revision"
)

// byCluster is an index of bindings.
const byCluster = "cluster"

// BindingGrace is how long a new cluster waits for the bindings of all its sets. Only in one
// run can a Service of one set be kept from the address that another states.
const BindingGrace = 5 * time.Second

type reconciler struct {
	*hub.Hub
	kinds     []Kind
	states    hub.States[clusterState]
	revisions *revisionCache
	pool      *worker.Pool
	hooks     *life.Hooks
}

// clusterState is what is kept between the reconciles of one cluster.
type clusterState struct {
	worker.Cluster
	// turns is by binding.
	turns map[types.UID]*turnState
}

// Setup adds the reconciler to the hub's manager. A request names a member.
func Setup(ctx context.Context, h *hub.Hub, kinds ...Kind) error {
	waker := &hub.Waker{}
	r := &reconciler{Hub: h, kinds: kinds, revisions: &revisionCache{tasks: h.Tasks, wake: waker.Wake, entries: map[string]*entry{}}}
	r.pool = worker.NewPool(h, waker.Wake, r.senior)
	r.hooks = life.New(h, r.pool, waker.Wake)
	for name, index := range map[string]client.IndexerFunc{
		byCluster:        func(o client.Object) []string { return []string{o.(*v1alpha1.AddonBinding).Spec.Cluster} },
		hub.ByClusterUID: func(o client.Object) []string { return []string{o.(*v1alpha1.AddonBinding).Status.ClusterUID} },
	} {
		if err := h.Manager.GetFieldIndexer().IndexField(ctx, &v1alpha1.AddonBinding{}, name, index); err != nil {
			return err
		}
	}
	b := h.Controller("cluster", hub.ClusterWorkers).WatchesRawSource(waker).WatchesRawSource(h.Clusters.Source(hub.Itself))
	b.Watches(&v1alpha1.AddonBinding{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
		changed := o.(*v1alpha1.AddonBinding)
		requests := hub.Request(changed.Namespace, changed.Spec.Cluster)
		if uid := changed.Status.ClusterUID; uid != "" {
			requests = append(requests, h.ClustersOf(ctx, "", client.MatchingFields{hub.ByClusterUID: uid})...)
		}
		return requests
	}))
	hub.WatchSources(b, func(ctx context.Context, ref revision.Reference, o client.Object) (requests []reconcile.Request) {
		if name, ok := strings.CutSuffix(ref.Name, member.KubeconfigSuffix); ok && ref.Kind == "Secret" {
			requests = hub.Request(o.GetNamespace(), name)
		}
		if o.GetLabels()[v1alpha1.LabelCluster] != "" {
			requests = append(requests, hub.Itself(ctx, o)...)
		}
		return requests
	})
	for _, kind := range kinds {
		kind.Watch(b)
	}
	return b.Complete(hub.Reconciler(r.reconcile))
}

// senior names the oldest member that stands for the cluster with this UID, and so keeps it, if that is not m.
// An entry in another namespace counts only if one ClusterAddonSet has both.
func (r *reconciler) senior(ctx context.Context, m member.Member, uid string) string {
	if uid == "" {
		return ""
	}
	first := m
	own := r.Bindings(ctx, m.Namespace, client.MatchingFields{byCluster: m.Name})
	for _, b := range r.BindingsOn(ctx, uid) {
		sameSet := func(ours v1alpha1.AddonBinding) bool { return addonset.KeyOf(&ours) == addonset.KeyOf(&b) }
		if b.Namespace != m.Namespace && !slices.ContainsFunc(own, sameSet) {
			continue
		}
		other, _ := r.Member(ctx, types.NamespacedName{Namespace: b.Namespace, Name: b.Spec.Cluster})
		if other != nil && cmp.Or(other.Created.Compare(first.Created), cmp.Compare(other.String(), first.String())) < 0 {
			first = *other
		}
	}
	if first.NamespacedName == m.NamespacedName {
		return ""
	}
	return strings.TrimPrefix(first.String(), m.Namespace+"/")
}

func (r *reconciler) reconcile(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	if member.ShardOf(key, r.Shards) != r.Shard {
		return 0, nil
	}
	m, err := r.Member(ctx, key)
	if err != nil {
		return 0, err
	}
	state := r.states.Get(key)
	cluster := &state.Cluster
	bindings, err := r.bindingsOf(ctx, key, m, cluster.UID())
	if err != nil {
		return 0, err
	}
	if len(bindings) == 0 {
		r.pool.Assign(ctx, cluster, member.Member{}, nil)
		r.revisions.keepOnly(key, nil)
		r.states.Drop(key)
		// Only now, or a worker would put back the Services that go with a Cluster.
		return r.hooks.Reconcile(ctx, r.lifeOf(ctx, key, m, nil))
	}
	cluster.FirstBound = cmp.Or(cluster.FirstBound, time.Now())
	if wait := BindingGrace - time.Since(cluster.FirstBound); wait > 0 && cluster.Idle() && r.awaitsBinding(ctx, *m, bindings) {
		return wait, nil
	}
	if err := r.pool.ReadKubeconfig(ctx, cluster, *m); err != nil {
		return 0, err
	}
	v := &visit{reconciler: r, clusterState: state, member: *m, bindings: bindings, now: time.Now()}
	err = v.run(ctx)
	return v.requeueAfter, err
}

// visit is one reconcile of a cluster that has bindings.
type visit struct {
	*reconciler
	*clusterState
	member       member.Member
	bindings     []*Binding
	now          time.Time
	requeueAfter time.Duration
}

func (v *visit) requeueAt(at time.Time) {
	if after := max(at.Sub(v.now), time.Millisecond); !at.IsZero() && (v.requeueAfter == 0 || after < v.requeueAfter) {
		v.requeueAfter = after
	}
}

func (v *visit) run(ctx context.Context) (err error) {
	maps.DeleteFunc(v.turns, func(uid types.UID, _ *turnState) bool {
		return !slices.ContainsFunc(v.bindings, func(b *Binding) bool { return b.UID == uid })
	})
	for _, b := range v.bindings {
		if err := v.begin(ctx, b); err != nil {
			return err
		}
	}
	// Before a worker is replaced, since that forgets whose each add-on was.
	v.tellNews(ctx)
	v.assign(ctx)
	err = v.keepHooks(ctx)
	for _, kind := range v.kinds {
		err = errors.Join(err, kind.UpdateStatus(ctx, v.member, &v.Cluster, v.bindings))
	}
	for _, b := range v.bindings {
		err = errors.Join(err, v.updateStatus(ctx, b))
		if b.clearing() && b.Assignment == nil && b.state == "" {
			v.requeueAt(v.now.Add(BindingGrace)) // It waits for a set that may never arrive.
		}
	}
	return err
}

// bindingsOf returns the cluster's bindings that need work, the oldest set's first. It lets the others go.
func (r *reconciler) bindingsOf(ctx context.Context, key types.NamespacedName, m *member.Member, uid string) (bindings []*Binding, err error) {
	for _, cached := range r.Bindings(ctx, key.Namespace, client.MatchingFields{byCluster: key.Name}) {
		b := &Binding{AddonBinding: cached.DeepCopy()}
		kind := slices.IndexFunc(r.kinds, func(k Kind) bool { return k.Name() == b.Spec.SetKind })
		if m != nil && kind >= 0 {
			b.Set, err = r.kinds[kind].Find(ctx, b.AddonBinding, *m)
			if err != nil {
				return nil, err
			}
		}
		if b.Set != nil {
			b.info = b.Set.Info()
		}
		served := b.Set != nil && b.info.Owner.Owns(b) && b.Name == b.info.Owner.BindingName(key.Name)
		switch {
		case b.leaving() && (!served || !b.info.Clears || r.senior(ctx, *m, uid) != ""):
			if err := r.release(ctx, b); err != nil {
				return nil, err
			}
		case served && (b.leaving() || b.info.Object.GetDeletionTimestamp() == nil):
			bindings = append(bindings, b)
		}
	}
	slices.SortFunc(bindings, func(a, b *Binding) int {
		return cmp.Or(a.info.Object.GetCreationTimestamp().Compare(b.info.Object.GetCreationTimestamp().Time), cmp.Compare(a.Name, b.Name))
	})
	return bindings, nil
}

func (r *reconciler) release(ctx context.Context, b *Binding) error {
	removed := controllerutil.RemoveFinalizer(b.AddonBinding, v1alpha1.FinalizerPrune)
	if !removed {
		return nil
	}
	return client.IgnoreNotFound(r.Client.Update(ctx, b.AddonBinding))
}

// awaitsBinding reports whether some set covers the cluster, but is not bound to it yet.
func (r *reconciler) awaitsBinding(ctx context.Context, m member.Member, bindings []*Binding) bool {
	unbound := func(set types.UID) bool {
		return !slices.ContainsFunc(bindings, func(b *Binding) bool { return b.info.Object.GetUID() == set })
	}
	return slices.ContainsFunc(r.kinds, func(k Kind) bool { return slices.ContainsFunc(k.Expected(ctx, m), unbound) })
}
