// Package life ties add-ons to the life of a Cluster API Cluster. It holds the Cluster's upgrade until they are fit
// for it, and deletes its LoadBalancer Services while its Machines can still remove the load balancers.
//
// Cluster API acts at once on a new version or a deletion, so both hooks stand from the moment that a set asks for them.
package life

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/member"
)

const (
	// unboundGrace is how long hooks stay for a set that is about to be bound. A set that never is must not block a cluster.
	unboundGrace = time.Minute
	// recheck is for what no watch shows, such as the controller's rights.
	recheck = time.Minute
)

// Hooks keeps the hooks of all clusters.
type Hooks struct {
	hub      *hub.Hub
	pool     *worker.Pool
	wake     func(types.NamespacedName)
	machines machines
	gate     gate
	states   hub.States[state]
}

// state is what is kept between the reconciles of one cluster.
type state struct {
	unboundSince time.Time
	removal      *removal
}

// New takes what asks for a reconcile of a cluster.
func New(h *hub.Hub, pool *worker.Pool, wake func(types.NamespacedName)) *Hooks {
	return &Hooks{hub: h, pool: pool, wake: wake, machines: machines{hub: h, wake: wake}, gate: gate{reader: h.Live}}
}

// Cluster is one cluster, as its reconciler has found it.
type Cluster struct {
	types.NamespacedName
	// Member is nil if there is none. Then nothing is applied to the cluster any more.
	Member   *member.Member
	Bindings []*Binding
	// Unbound reports whether some set may be for the Member, and is not among Bindings yet.
	Unbound func() bool
}

// visit is one reconcile of a Cluster.
type visit struct {
	*Hooks
	*state
	Cluster
	// object is nil if there is no Cluster. It comes from the cache unless live is set.
	object       *unstructured.Unstructured
	live         bool
	requeueAfter time.Duration
}

// errCached starts a visit again with the live Cluster. No hook is set or lifted on the word of a cache.
var errCached = errors.New("the Cluster is from the cache")

// Reconcile sets and lifts a cluster's hooks, and gives its bindings their Notes. It returns when to come again, or 0.
func (h *Hooks) Reconcile(ctx context.Context, c Cluster) (time.Duration, error) {
	v := &visit{Hooks: h, state: h.states.Get(c.NamespacedName), Cluster: c}
	defer func() {
		if *v.state == (state{}) {
			h.states.Drop(c.NamespacedName)
		}
	}()
	cached, err := h.hub.Clusters.Get(c.Namespace, c.Name)
	if err != nil {
		return 0, nil // Each Cluster is reconciled once the cache has them.
	}
	v.object = cached
	err = v.run(ctx)
	if errors.Is(err, errCached) {
		err = v.readLive(ctx)
		if err == nil {
			err = v.run(ctx)
		}
	}
	if apierrors.IsForbidden(err) {
		v.requeueIn(recheck)
		v.note(Request.Asks, v1alpha1.Cause{
			Code: v1alpha1.CodeNoEffect, Message: "the controller lacks a right that Cluster API's hooks need",
			Detail: conditions.Clip(err.Error(), conditions.MaxText), Hint: "Apply the ClusterRole of this release: `garboard install --dry-run` prints it.",
		})
		return v.requeueAfter, nil
	}
	return v.requeueAfter, err
}

func (v *visit) readLive(ctx context.Context) error {
	v.live = true
	if v.object == nil {
		all, _, err := member.List(ctx, v.hub.Live, member.ClusterKind(), v.Namespace)
		for _, one := range all {
			if one.GetName() == v.Name {
				v.object = one
			}
		}
		return err
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(v.object.GroupVersionKind())
	err := v.hub.Live.Get(ctx, v.NamespacedName, live)
	v.object = live
	if apierrors.IsNotFound(err) {
		v.object = nil
	}
	return client.IgnoreNotFound(err)
}

func (v *visit) run(ctx context.Context) error {
	for _, b := range v.Bindings {
		b.Notes = nil
	}
	switch {
	case v.object == nil:
		v.stopRemoval()
		v.note(Request.Asks, v1alpha1.Cause{
			Code: v1alpha1.CodeNoEffect, Message: "neither an upgrade nor a deletion can be held, because the cluster's entry is a Secret and no Cluster of Cluster API",
			Hint: "Its add-ons follow the version that it runs. Delete its LoadBalancer Services before you delete it.",
		})
		return v.hookMachines(ctx, nil)
	case v.entry().Paused:
		// clusterctl move pauses a Cluster before it deletes it, and takes the hooks along.
		v.stopRemoval()
		return nil
	case v.object.GetDeletionTimestamp() != nil && v.Member != nil, v.object.GetDeletionTimestamp() == nil && v.Member == nil:
		return nil // The cache is about to catch up.
	case v.object.GetDeletionTimestamp() != nil:
		return v.accompanyDeletion(ctx)
	}
	v.stopRemoval()
	err := v.prepareDeletion(ctx)
	if errors.Is(err, errCached) {
		return err
	}
	return errors.Join(err, v.holdUpgrade(ctx))
}

// entry describes the Cluster even while it is being deleted.
func (v *visit) entry() member.Member { return *member.OfCluster(v.object) }

// mayLift is false while a set that may want a hook is about to be bound, as after a restore.
func (v *visit) mayLift() bool {
	if !v.Unbound() {
		v.unboundSince = time.Time{}
		return true
	}
	if v.unboundSince.IsZero() {
		v.unboundSince = time.Now()
	}
	left := unboundGrace - time.Since(v.unboundSince)
	if left > 0 {
		v.requeueIn(left)
	}
	return left <= 0
}

func (v *visit) requeueIn(after time.Duration) {
	if v.requeueAfter == 0 || after < v.requeueAfter {
		v.requeueAfter = after
	}
}

// note tells the bindings that are concerned.
func (v *visit) note(concerned func(Request) bool, cause v1alpha1.Cause) {
	for _, b := range v.Bindings {
		if concerned(b.Request) {
			b.Notes = append(b.Notes, cause)
		}
	}
}

// mark reads an annotation of the Cluster, if there is one.
func (v *visit) mark(key string) (value string, has bool) {
	if v.object != nil {
		value, has = v.object.GetAnnotations()[key]
	}
	return value, has
}

// annotate changes the Cluster's annotations, unless someone has changed it since it was read. A nil value removes one.
func (v *visit) annotate(ctx context.Context, changes map[string]*string) error {
	changed, differs := withAnnotations(v.object, changes)
	switch {
	case !differs:
		return nil
	case !v.live:
		return errCached
	}
	if err := v.hub.Client.Patch(ctx, changed, client.MergeFromWithOptions(v.object, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	v.object = changed
	return nil
}
