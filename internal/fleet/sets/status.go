package sets

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
)

// refuse says why the set is not served as usual.
func (s *scope) refuse(ctx context.Context, reason, message, next string) error {
	status := s.stored.DeepCopy()
	status.ObservedGeneration = s.set.Generation
	status.NextStep = next
	conditions.SetReady(&status.Conditions, s.set.Generation, reason, message)
	return s.saveStatus(ctx, status)
}

// byReason lists the matching clusters by how they stand.
func (s *scope) byReason() map[string][]string {
	all := map[string][]string{}
	for _, m := range s.matching {
		reason := conditions.ReasonOf(s.bindings[s.nameOf(m)])
		if !s.pulse.Serves(m.Namespace, m.Name) {
			reason = v1alpha1.ReasonStale
		}
		all[reason] = append(all[reason], s.nameOf(m))
	}
	return all
}

func (s *scope) updateStatus(ctx context.Context, target int64, d rollout.Decision) error {
	status := s.set.Status.DeepCopy()
	status.Revision, status.LastGoodRevision = target, d.LastGood
	status.Rollout, status.Halt, status.Waiting = d.State, d.Halt, d.Waiting
	if d.Halt != nil {
		status.Halts = max(status.Halts, d.Halt.Number)
	}
	if !d.Emptying {
		status.Selector = s.set.SelectorText()
	}
	status.Stage = ""
	if stages := s.set.Spec.Rollout.Stages; d.Stage >= 0 && d.Stage < len(stages) {
		status.Stage = stages[d.Stage].Name
	}
	status.RolledBack = s.find(target).RolledBack
	if target != 0 && target != s.latest() {
		status.RolledBack = s.rolledBack
	}
	status.Lifecycle = s.lifecycle()
	status.UpdatedClusters = 0
	for _, m := range s.matching {
		if b := s.bindings[s.nameOf(m)]; b != nil && b.Status.Revision == target && !b.Status.Unchecked {
			status.UpdatedClusters++
		}
	}
	v := verdict{scope: s, status: status, clusters: s.byReason()}
	status.Clusters = int32(len(s.matching))
	status.ReadyClusters = int32(len(v.clusters[v1alpha1.ReasonReady]))
	status.History = s.history(status, v.halt())

	// Until the sources of this generation have been read, a verdict would be about the last.
	if s.resolver.last.generation == s.set.Generation || d.State == v1alpha1.RolloutHalted {
		status.ObservedGeneration = s.set.Generation
		reason, message := v.worst()
		conditions.SetReady(&status.Conditions, s.set.Generation, reason, message)
		status.NextStep = v.nextStep(reason)
		status.Unloaded = s.resolver.last.unloaded
	} else if status.ObservedGeneration != s.set.Generation {
		conditions.SetReady(&status.Conditions, s.set.Generation, v1alpha1.ReasonProgressing, "its sources are being read")
	}
	if err := s.remember(ctx, status); err != nil {
		return err
	}
	return s.saveStatus(ctx, status)
}

func (s *scope) history(status *v1alpha1.AddonSetStatus, halt string) []v1alpha1.RevisionStatus {
	var all []v1alpha1.RevisionStatus
	before, target := s.set.Status, status.Revision
	for _, info := range s.revisions {
		if info.Purpose == revision.Arrival {
			continue
		}
		entry := v1alpha1.RevisionStatus{Revision: info.Number, Created: info.Created, Changed: info.Changed}
		if i := slices.IndexFunc(before.History, func(e v1alpha1.RevisionStatus) bool { return e.Revision == info.Number }); i >= 0 {
			entry = before.History[i]
		}
		ended := entry.Rollout == v1alpha1.RolloutComplete || entry.Rollout == v1alpha1.RolloutHalted
		switch {
		case info.Number == target && status.Rollout == v1alpha1.RolloutSuspended && ended:
			// A suspension does not undo an outcome, by which a later rollback picks.
		case info.Number == target && target == status.LastGoodRevision:
			entry.Rollout, entry.Message = v1alpha1.RolloutComplete, ""
		case info.Number == target:
			entry.Rollout, entry.Message = status.Rollout, conditions.Clip(halt, conditions.MaxNote)
		case info.Number == before.Revision && s.rollsBack(status):
			entry.Rollout = v1alpha1.RolloutRolledBack
		case !ended && entry.Rollout != v1alpha1.RolloutRolledBack:
			entry.Rollout = v1alpha1.RolloutSuperseded
		}
		all = append(all, entry)
	}
	return all
}

// rollsBack reports whether a status is the first to tell of a rollback.
func (s *scope) rollsBack(status *v1alpha1.AddonSetStatus) bool {
	before := s.set.Status.Revision
	return status.Revision != 0 && before != 0 && status.Revision != before && (status.Revision < before || s.find(status.Revision).Purpose == revision.Restoration)
}

func (s *scope) saveStatus(ctx context.Context, status *v1alpha1.AddonSetStatus) error {
	before, rollsBack := s.stored, s.rollsBack(status)
	s.measure(status)
	if equality.Semantic.DeepEqual(before, *status) {
		return nil
	}
	*s.set.Status = *status
	if err := s.writes.expect(s.set.Object, s.hub.Client.Status().Update(ctx, s.set.Object)); err != nil {
		return err
	}
	tell := func(warning bool, reason, note string) {
		log.FromContext(ctx).Info(note, "reason", reason)
		s.hub.Emit(s.set.Object, hub.Event{Reason: reason, Note: note, Warning: warning})
	}
	if rollsBack {
		s.metrics.update(s.set.Key(), func(m *sample) { m.rollbacks++ })
		tell(true, v1alpha1.ReasonRolledBack, fmt.Sprintf("going back from revision %d to %d", before.Revision, status.Revision))
	}
	if status.LastGoodRevision != before.LastGoodRevision && status.LastGoodRevision == status.Revision {
		tell(false, "RolloutComplete", fmt.Sprintf("revision %d is rolled out", status.LastGoodRevision))
	}
	ready := conditions.Ready(status.Conditions)
	if ready.Reason != conditions.Ready(before.Conditions).Reason && (conditions.Troubled(ready.Reason) || status.Waiting != nil) {
		tell(conditions.Troubled(ready.Reason), ready.Reason, ready.Message)
	}
	return nil
}

func (s *scope) measure(status *v1alpha1.AddonSetStatus) {
	clusters := map[string]int{}
	for reason, names := range s.byReason() {
		clusters[reason] = len(names)
	}
	s.metrics.update(s.set.Key(), func(m *sample) {
		m.reason, m.clusters = conditions.Ready(status.Conditions).Reason, clusters
		m.halted, m.halts = status.Halt != nil || s.past.held, status.Halts
		m.rolledBack = len(status.RolledBack) > 0
		for _, beat := range status.Heartbeats {
			if beat.Shard == 0 && beat.Time.After(m.heard) {
				m.heard = beat.Time.Time
			}
		}
	})
}
