package clusters

import (
	"context"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/rollout"
)

// assign decides what runs on the cluster.
func (v *visit) assign(ctx context.Context) {
	var assignments []*worker.Assignment
	var inUse []string
	opening := false
	for _, b := range v.bindings {
		switch {
		case b.info.Suspended:
			b.stop(v1alpha1.StateSuspended, diag.Problem{Code: "suspended", Message: "the set is suspended"})
		case v.member.Paused:
			b.stop(v1alpha1.StateSuspended, diag.Problem{Code: v1alpha1.CodePaused, Message: "the cluster is paused"})
		case b.info.OutOfReach && !b.clearing():
			b.stop(v1alpha1.StateWaiting, diag.Problem{Code: "out-of-reach", Message: "namespaceSelector does not pick the cluster's namespace, so it is leaving the set"})
		case !b.clearing():
			loaded := v.revisions.get(v.member.NamespacedName, b.info.CacheKey, b.Set)
			inUse = append(inUse, b.info.CacheKey)
			if rollout.Begun(b.Spec) {
				inUse = append(inUse, v.assignOne(ctx, b, loaded)...)
				opening = opening || loaded.Attempt == 0
			}
			// Until the new revision is at hand, and its turn has begun, what the cluster has is kept right.
			if current := v.Current(b.info.Place); current != nil && (loaded.Content == nil || !rollout.Begun(b.Spec)) {
				assignments = append(assignments, current)
				inUse = append(inUse, current.CacheKey)
			}
		}
	}
	assignments = append(assignments, v.settled(ctx, opening)...)
	if v.Unusable != nil || (opening && v.Idle()) {
		assignments = nil
	}
	v.Neighbours = v.neighbours()
	v.pool.Assign(ctx, &v.Cluster, v.member, assignments)
	if !opening {
		v.revisions.keepOnly(v.member.NamespacedName, inUse)
	}
}

// settled assigns the bindings that are being cleared, and returns the assignments of all.
func (v *visit) settled(ctx context.Context, opening bool) (assignments []*worker.Assignment) {
	for _, b := range v.bindings {
		// A set leaves only in a run with the sets that arrive, so that what they share is handed over.
		if b.clearing() && b.state == "" && !opening && !v.awaitsBinding(ctx, v.member, v.bindings) {
			b.Assignment = b.Set.Assign(ctx, Loaded{})
		}
		if b.Assignment != nil && v.Unusable != nil {
			b.stop(v1alpha1.StateUnreachable, *v.Unusable)
		} else if b.Assignment != nil {
			assignments = append(assignments, b.Assignment)
		}
	}
	return assignments
}

// assignOne gives a binding an assignment or a state, unless its revision is still being opened. It returns the keys of other revisions that it uses.
func (v *visit) assignOne(ctx context.Context, b *Binding, loaded Loaded) (inUse []string) {
	if loaded.problem != nil {
		b.stop(v1alpha1.StateFailed, *loaded.problem)
	}
	if loaded.Content == nil {
		return nil
	}
	loaded.Inputs = b.inputs
	b.Assignment = b.Set.Assign(ctx, loaded)
	if b.Assignment == nil {
		b.state = v1alpha1.StateReady
		return nil
	}
	b.Assignment.CacheKey = b.info.CacheKey
	b.Assignment.OnlyAdds = b.unchecked()
	b.Assignment.Deferred = b.Spec.Deferred

	staged, isStaged := b.Set.(Staged)
	baseline := b.Spec.Baseline
	if !isStaged || baseline == nil || baseline.From == 0 || baseline.From == b.Spec.Revision || !v.turnOf(b).refused {
		return nil
	}
	before := staged.At(baseline.From)
	key := before.Info().CacheKey
	if earlier := v.revisions.get(v.member.NamespacedName, key, before); earlier.Content != nil {
		b.Assignment.Earlier = before.Assign(ctx, earlier)
		b.Assignment.Key += " else " + key
	}
	return []string{key}
}

// identities lists those of the cluster's sets.
func (v *visit) identities() (all []worker.Identity) {
	for _, b := range v.bindings {
		if !slices.Contains(all, b.info.Identity) {
			all = append(all, b.info.Identity)
		}
	}
	return all
}

// neighbours goes by the bindings' status, which stands while a set is suspended or its worker replaced.
func (v *visit) neighbours() worker.Neighbours {
	n := worker.Neighbours{Protected: map[string]string{}, Ready: map[string]bool{}, ReadyWide: map[string]bool{}}
	for _, b := range v.bindings {
		for _, name := range b.info.Listed {
			n.Protected[name] = b.info.Place
		}
		for _, a := range b.Status.Addons {
			ready := a.State == v1alpha1.StateReady && !b.clearing()
			n.Ready[a.Name] = n.Ready[a.Name] || ready
			if b.info.Wide {
				n.ReadyWide[a.Name] = n.ReadyWide[a.Name] || ready
				n.Protected[a.Name] = b.info.Place
			}
		}
	}
	return n
}
