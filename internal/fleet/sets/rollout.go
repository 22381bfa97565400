package sets

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
)

func (s *scope) rollBack(ctx context.Context, to int64) error {
	return s.patch(ctx, func(set *addonset.Set) error { return revision.RollBack(ctx, s.hub.Client, set, s.latest(), to) })
}

// patch writes to the set's metadata, and keeps the status that this reconcile has.
func (s *scope) patch(ctx context.Context, write func(*addonset.Set) error) error {
	set := s.set.DeepCopy()
	if err := s.writes.expect(set.Object, write(set)); err != nil {
		return err
	}
	*s.set.ObjectMeta = *set.ObjectMeta
	return ctx.Err()
}

// target returns the revision that the clusters should have, and keeps the rollback's annotations true.
func (s *scope) target(ctx context.Context) (int64, error) {
	to, hasTo := revision.Marked(s.set, v1alpha1.AnnotationRollbackTo)
	from, hasFrom := revision.Marked(s.set, v1alpha1.AnnotationRollbackFrom)
	switch {
	case !hasTo && !hasFrom:
		return s.latest(), nil
	case hasFrom && (!hasTo || from < s.latest()):
		return s.latest(), s.rollBack(ctx, s.latest()) // A newer revision has ended the rollback.
	case !hasFrom:
		if err := s.rollBack(ctx, to); err != nil {
			return 0, err
		}
	}
	return to, s.examine(ctx, to)
}

// examine makes a revision to stand in for the one that a rollback names, if that would also undo what it must not.
func (s *scope) examine(ctx context.Context, to int64) error {
	marks := fmt.Sprint(to, " ", s.latest())
	if s.examined == marks || s.find(to).Number == 0 || to == s.latest() {
		return nil
	}
	earlier, err := revision.Load(ctx, s.hub.Live, s.owner, to)
	if err != nil {
		return err
	}
	back, changed := earlier, s.find(s.latest()).Changed
	// A rollback is also the way out from a revision that cannot be read.
	if latest, err := revision.Load(ctx, s.hub.Live, s.owner, s.latest()); err == nil {
		back = latest.Back(earlier)
		changed = back.Changed(latest)
	} else if !revision.Unreadable(err) {
		return err
	}
	if len(back.Changed(earlier)) == 0 {
		s.examined, s.rolledBack = marks, changed
		return nil
	}
	back.Restores = true
	info := revision.Info{Number: nextNumber(s.set, s.latest()), Changed: changed, Purpose: revision.Restoration}
	return cmp.Or(save(ctx, s.hub, s.set, back, info), hub.ErrBehind)
}

func (s *scope) rollOut(ctx context.Context) error {
	target, err := s.target(ctx)
	if err != nil {
		return err
	}
	if info := s.find(target); info.Number == 0 || info.Purpose == revision.Arrival {
		return s.refuse(ctx, v1alpha1.ReasonInvalidSpec, fmt.Sprintf("the annotation %s names no revision that is kept", v1alpha1.AnnotationRollbackTo), "")
	}
	in := s.input(ctx, target)
	decision := rollout.Decide(in)
	if s.set.Spec.Suspend {
		decision = suspended(in, decision)
	}
	s.requeueAt(decision.Wake)
	changed := s.assign(decision.Assign)
	if err := s.updateStatus(ctx, target, decision); err != nil {
		return err
	}
	// One namespace that refuses a binding must not keep the others from a rollback.
	err = cmp.Or(s.bind(ctx, changed), s.unbind(ctx, decision.Unbind))
	if decision.State == v1alpha1.RolloutHalted && s.set.Spec.Rollout.AutoRollback && decision.LastGood != 0 && decision.LastGood != target {
		return cmp.Or(s.rollBack(ctx, decision.LastGood), err)
	} else if err != nil {
		return err
	}
	return s.deleteOldRevisions(ctx)
}

// suspended keeps of a decision only which bindings go. A halt outlasts the suspension.
func suspended(in rollout.Input, d rollout.Decision) rollout.Decision {
	kept := rollout.Decision{State: v1alpha1.RolloutSuspended, Stage: -1, LastGood: in.LastGood, Unbind: d.Unbind, Emptying: d.Emptying}
	if in.Halt != nil && in.Halt.Revision == in.Target {
		kept.Halt = in.Halt
	}
	return kept
}

func (s *scope) input(ctx context.Context, target int64) rollout.Input {
	spec, status := s.set.Spec, s.set.Status
	in := rollout.Input{
		Terms: rollout.TermsOf(spec.Rollout, status), Now: s.now, Restores: s.find(target).Purpose == revision.Restoration,
		MaxUnavailable: rollout.Limit(spec.Rollout, len(s.matching)), Stages: rollout.StagesOf(spec.Rollout, s.controls, target, s.now),
		Halt: cmp.Or(status.Halt, s.earlierHalt()), Halts: max(status.Halts, s.controls.Lift), Lift: s.controls.Lift, Held: s.controls.Held,
		Clears: Prunes(s.set), MayEmpty: spec.AllowMassPrune, Reselected: status.Selector != "" && status.Selector != s.set.SelectorText(),
	}
	in.Target = target
	in.LastGood = s.find(status.LastGoodRevision).Number
	for _, entry := range status.History {
		if entry.Rollout == v1alpha1.RolloutComplete && s.find(entry.Revision).Number != 0 {
			in.Good = append(in.Good, entry.Revision)
		}
	}
	selectors, _ := rollout.SelectorsOf(spec.Rollout)
	selector, _ := s.set.Selector()
	gone := maps.Clone(s.bindings)
	for _, m := range s.members {
		name := s.nameOf(m)
		b, left := s.bindings[name], !selector.Matches(m)
		delete(gone, name)
		deleted := b != nil && b.DeletionTimestamp != nil
		if left && (b == nil || deleted) {
			continue
		}
		c := rollout.Cluster{Name: name, Stage: selectors.Of(m.Labels), Paused: m.Paused || deleted, Stale: !s.pulse.Serves(m.Namespace, m.Name), Left: left, Binding: b}
		if left {
			c.Gone = s.isTwin(ctx, b)
		} else {
			c.Pin = s.pinOf(name)
		}
		in.Clusters = append(in.Clusters, c)
	}
	for _, name := range slices.Sorted(maps.Keys(gone)) {
		in.Clusters = append(in.Clusters, rollout.Cluster{Name: name, Stage: len(selectors), Left: true, Gone: true, Binding: gone[name]})
	}
	return in
}

// isTwin reports whether a binding is that of a second entry for some cluster, which has nothing there to clear.
func (s *scope) isTwin(ctx context.Context, b *v1alpha1.AddonBinding) bool {
	if cause := b.Status.Cause; cause == nil || cause.Code != string(diag.Refused) || b.Status.ClusterUID == "" {
		return false
	}
	same := s.hub.BindingsOn(ctx, b.Status.ClusterUID)
	return slices.ContainsFunc(same, func(other v1alpha1.AddonBinding) bool {
		return other.Namespace != b.Namespace || other.Spec.Cluster != b.Spec.Cluster
	})
}

// pinOf keeps a cluster where it is if its pin names no revision that is kept.
func (s *scope) pinOf(cluster string) int64 {
	pin := s.controls.Pins[cluster]
	if pin == 0 || (s.find(pin).Number != 0 && s.find(pin).Purpose != revision.Arrival) {
		return pin
	}
	if b := s.bindings[cluster]; b != nil {
		return b.Spec.Revision
	}
	return 0
}

// earlierHalt is for a status that a release wrote which did not store its halts.
func (s *scope) earlierHalt() *v1alpha1.Halt {
	status := s.set.Status
	if status.Rollout != v1alpha1.RolloutHalted {
		return nil
	}
	halt := &v1alpha1.Halt{Number: status.Halts + 1, Revision: status.Revision}
	for _, name := range slices.Sorted(maps.Keys(s.bindings)) {
		if b := s.bindings[name]; b.Status.Revision == status.Revision && (!b.Status.Sound || b.Status.State == v1alpha1.StateUnreachable) {
			halt.Clusters = append(halt.Clusters, name)
			halt.Message = cmp.Or(halt.Message, "cluster "+name+" is less healthy than before")
		}
	}
	return halt
}
