// Package sets reconciles AddonSets and ClusterAddonSets: it makes their revisions, and assigns those to clusters.
package sets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	registry "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
)

const (
	defaultHistoryLimit = 10
	// cacheLag is the longest that the cache is given to show a write. After that, the object is taken to have gone.
	cacheLag = 5 * time.Second
)

type reconciler struct {
	hub     *hub.Hub
	waker   hub.Waker
	states  hub.States[setState]
	metrics *metrics
}

// setState is what is kept between the reconciles of one set.
type setState struct {
	uid      types.UID
	resolver resolver
	writes   expectations
	// examined is the rollback marks of which it is known that their revision can be used as it is, and rolledBack what they concern.
	examined   string
	rolledBack []string
}

func Setup(h *hub.Hub) error {
	r := &reconciler{hub: h, metrics: newMetrics()}
	if err := registry.Registry.Register(r.metrics); err != nil {
		return err
	}
	b := h.Controller("addonset", hub.SetWorkers).For(&v1alpha1.AddonSet{}).WatchesRawSource(h.WideSource(hub.Itself)).WatchesRawSource(&r.waker)
	b.Watches(&v1alpha1.AddonBinding{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		key := addonset.KeyOf(o.(*v1alpha1.AddonBinding))
		if key.Namespace == "" && !h.ServesWide() {
			return nil
		}
		return hub.Request(key.Namespace, key.Name)
	}))
	respecified := predicate.GenerationChangedPredicate{}
	b.Watches(&v1alpha1.AddonSet{}, handler.EnqueueRequestsFromMapFunc(r.dependants), builder.WithPredicates(respecified))
	b.WatchesRawSource(h.WideSource(r.dependants, respecified))
	reaching := func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
		for _, set := range h.Sets(ctx, o.GetNamespace()) {
			requests = append(requests, hub.Itself(ctx, set.Object)...)
		}
		return requests
	}
	b.WatchesRawSource(h.Clusters.Source(reaching)).WatchesRawSource(h.NamespaceSource(reaching))
	hub.WatchSources(b, func(ctx context.Context, ref revision.Reference, o client.Object) (requests []reconcile.Request) {
		for _, set := range h.Sets(ctx, o.GetNamespace()) {
			own := o.GetLabels()[v1alpha1.LabelSet] == set.Name || slices.Contains(revision.References(set), ref)
			if o.GetLabels()[v1alpha1.LabelCluster] != "" || (own && o.GetNamespace() == set.SourceNamespace()) {
				requests = append(requests, hub.Itself(ctx, set.Object)...)
			}
		}
		return requests
	})
	return b.Complete(hub.Reconciler(r.reconcile))
}

func (r *reconciler) reconcile(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	set, err := addonset.Get(ctx, r.hub.Client, key)
	if client.IgnoreNotFound(err) != nil {
		return 0, err
	}
	if state := r.states.Get(key); state.uid != set.UID || err != nil {
		state.resolver.abandon()
		r.states.Drop(key)
		r.metrics.forget(key)
		r.hub.Repairs.DeleteLabelValues(key.Namespace, key.Name)
	}
	if err != nil {
		return 0, nil
	}
	s := &scope{reconciler: r, setState: r.states.Get(key), set: set, owner: revision.OwnerOf(set), now: time.Now()}
	s.uid = set.UID
	set.Status.DeepCopyInto(&s.stored)
	err = s.run(ctx)
	return s.requeueAfter, err
}

// scope is one reconcile of one set.
type scope struct {
	*reconciler
	*setState
	set          *addonset.Set
	owner        revision.Owner
	now          time.Time
	requeueAfter time.Duration

	// bindings is the set's own, by its name for the cluster. They belong to the cache.
	bindings map[string]*v1alpha1.AddonBinding
	// strays are from an earlier set of this name, or from a backup.
	strays []*v1alpha1.AddonBinding
	// members is all of the namespace, or of every one, and matching those that the set picks.
	members, matching []member.Member
	revisions         []revision.Info
	controls          rollout.Controls
	pulse             conditions.Pulse
	// stored is the status as it was read. The set's own may have been filled in from its annotation since.
	stored v1alpha1.AddonSetStatus
	past   past
}

func (s *scope) nameOf(m member.Member) string { return s.set.ClusterName(m.NamespacedName) }

func (s *scope) requeueAt(at time.Time) {
	if after := max(at.Sub(s.now), time.Millisecond); !at.IsZero() && (s.requeueAfter == 0 || after < s.requeueAfter) {
		s.requeueAfter = after
	}
}

func (s *scope) run(ctx context.Context) (err error) {
	if err := s.readBindings(ctx); err != nil {
		return err
	}
	if s.set.DeletionTimestamp != nil {
		return s.finalize(ctx)
	}
	if err := s.patchFinalizer(ctx, s.set.Spec.DeletionPolicy == v1alpha1.DeletionDelete); err != nil {
		return err
	}
	s.revisions, err = revision.List(ctx, s.hub.Client, s.owner)
	if err != nil {
		return err
	}
	s.members, err = s.hub.Members(ctx, s.set.Namespace)
	if err != nil {
		return err
	}
	selector, badSelector := s.set.Selector()
	s.matching = slices.DeleteFunc(slices.Clone(s.members), func(m member.Member) bool { return !selector.Matches(m) })
	s.takePulse()
	if err := s.recall(ctx); err != nil {
		return err
	}
	var badControls error
	s.controls, badControls = rollout.ControlsOf(s.set.Annotations)
	if invalid := errors.Join(badSelector, badControls, rollout.Check(s.set.Spec.Rollout, s.now), s.checkInventoryNamespace()); invalid != nil {
		return s.refuse(ctx, v1alpha1.ReasonInvalidSpec, invalid.Error(), "")
	}
	if s.past.awaited {
		return s.refuse(ctx, v1alpha1.ReasonProgressing, "it was moved or restored, and waits for its revisions to follow", "")
	}
	if err := s.resolve(ctx); err != nil {
		return err
	}
	switch {
	case s.past.held:
		return s.holdForPast(ctx)
	case len(s.revisions) == 0:
		return cmp.Or(s.updateStatus(ctx, 0, rollout.Decision{Stage: -1}), s.unbind(ctx, nil))
	}
	return s.rollOut(ctx)
}

// takePulse finds out which shards run. This one does, whatever it has been able to write.
func (s *scope) takePulse() {
	s.pulse = conditions.PulseOf(s.set.Status.Heartbeats, s.now)
	for _, beat := range s.pulse {
		s.requeueAt(beat.Time.Add(conditions.BeatLifetime))
	}
	s.pulse = slices.DeleteFunc(s.pulse, func(beat v1alpha1.Heartbeat) bool { return int(beat.Shards) != s.hub.Shards })
	s.pulse = append(s.pulse, v1alpha1.Heartbeat{Shards: int32(s.hub.Shards)})
}

func (s *scope) checkInventoryNamespace() error {
	for _, cluster := range slices.Sorted(maps.Keys(s.bindings)) {
		if pinned := inventoryNamespaceOf(s.bindings[cluster], s.set); pinned != s.set.Spec.InventoryNamespace {
			return fmt.Errorf("inventoryNamespace cannot change: the inventories would be lost. Set it back to %s", pinned)
		}
	}
	return nil
}

func (s *scope) patchFinalizer(ctx context.Context, wanted bool) error {
	before := s.set.DeepCopy()
	changed := setFinalizer(s.set.Object, wanted)
	if !changed {
		return nil
	}
	return s.writes.expect(s.set.Object, s.set.Patch(ctx, s.hub.Client, before))
}

// setFinalizer reports whether it changed o.
func setFinalizer(o client.Object, wanted bool) bool {
	if wanted {
		return controllerutil.AddFinalizer(o, v1alpha1.FinalizerPrune)
	}
	return controllerutil.RemoveFinalizer(o, v1alpha1.FinalizerPrune)
}

// finalize is for a deleted set. Its revisions and any other bindings go by garbage collection.
func (s *scope) finalize(ctx context.Context) error {
	s.resolver.abandon()
	if err := spareIfUninstalled(ctx, s.hub.Live, s.set); err != nil {
		return err
	}
	if !Prunes(s.set) || len(s.bindings) == 0 {
		return s.patchFinalizer(ctx, false)
	}
	clusters := slices.Sorted(maps.Keys(s.bindings))
	if err := s.unbind(ctx, clusters); err != nil {
		return err
	}
	where := clusters[0]
	if len(s.bindings) > 1 {
		where += fmt.Sprintf(" and %d more", len(s.bindings)-1)
	}
	return s.refuse(ctx, v1alpha1.ReasonDeleting, "its add-ons are being deleted from cluster "+where+". To leave them, set deletionPolicy: Orphan", "")
}

// find returns a zero Info for a revision that is not kept.
func (s *scope) find(number int64) revision.Info {
	if i := slices.IndexFunc(s.revisions, func(info revision.Info) bool { return info.Number == number }); i >= 0 {
		return s.revisions[i]
	}
	return revision.Info{}
}

func (s *scope) latest() int64 { return s.revisions[len(s.revisions)-1].Number }

func (s *scope) deleteOldRevisions(ctx context.Context) error {
	inUse := map[int64]bool{s.set.Status.Revision: true, s.set.Status.LastGoodRevision: true}
	for _, b := range s.bindings {
		inUse[b.Spec.Revision], inUse[b.Status.Revision] = true, true
		if baseline := b.Spec.Baseline; baseline != nil && !baseline.Over {
			inUse[baseline.From] = true
		}
	}
	for _, pinned := range s.controls.Pins {
		inUse[pinned] = true
	}
	limit := int(cmp.Or(s.set.Spec.RevisionHistoryLimit, defaultHistoryLimit))
	for _, info := range s.revisions[:max(len(s.revisions)-limit, 0)] {
		if !inUse[info.Number] {
			if err := info.Delete(ctx, s.hub.Client); err != nil {
				return err
			}
		}
	}
	return nil
}
