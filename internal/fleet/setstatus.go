package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/rollout"
)

// Troubled reports whether the reason of a Ready condition calls for a person.
func Troubled(reason string) bool {
	return slices.Contains([]string{
		v1alpha1.ReasonHalted, v1alpha1.ReasonSourceError, v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonFight, v1alpha1.ReasonFailed, v1alpha1.ReasonUnreachable,
	}, reason)
}

// ReasonOf is the reason of a binding's Ready condition as it counts now, and Pending for no binding.
// Good news lapses with a new assignment. Bad news stands until there is other.
func ReasonOf(b *v1alpha1.AddonBinding) string {
	if b != nil {
		if reason := reasonIn(&b.Status); reason != "" && (b.Status.ObservedGeneration == b.Generation || Troubled(reason)) {
			return reason
		}
	}
	return v1alpha1.ReasonPending
}

func reasonIn(status *v1alpha1.AddonBindingStatus) string {
	if len(status.Fights) > 0 && status.Cause == nil && status.State != v1alpha1.StatePending && status.State != v1alpha1.StateFailed {
		return v1alpha1.ReasonFight
	}
	return string(status.State)
}

func setReady(conditions *[]metav1.Condition, generation int64, reason, message string) {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: generation, Reason: reason, Message: clip(message, longestText),
	}
	if reason == v1alpha1.ReasonReady {
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(conditions, ready)
}

// Readiness returns the Ready condition, which is empty if there is none yet.
func Readiness(conditions []metav1.Condition) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(conditions, v1alpha1.ConditionReady), &metav1.Condition{})
}

// refuse says why the set is not served as usual.
func (t *turn) refuse(ctx context.Context, reason, message string) error {
	status := t.set.Status.DeepCopy()
	status.ObservedGeneration = t.set.Generation
	setReady(&status.Conditions, t.set.Generation, reason, message)
	return t.saveStatus(ctx, status)
}

func (t *turn) report(ctx context.Context, sources resolution, target int64, d rollout.Decision) error {
	status := t.set.Status.DeepCopy()
	status.Revision, status.Rollout, status.Stage = target, d.State, ""
	if stages := t.set.Spec.Rollout.Stages; d.Stage >= 0 && d.Stage < len(stages) {
		status.Stage = stages[d.Stage].Name
	}
	if d.State == v1alpha1.RolloutComplete {
		status.LastGoodRevision = target
	}
	tally := t.tally(target)
	status.Clusters, status.UpdatedClusters, status.ReadyClusters = int32(len(t.matching)), tally.updated, int32(len(tally.by[v1alpha1.ReasonReady]))
	if d.State == v1alpha1.RolloutHalted {
		d.Halt += t.because(d.Culprit)
	}
	status.History = t.history(target, d)
	t.metrics.set(t.set, d.State, tally)

	// Until the sources of this generation have been looked at, a verdict would be about the last.
	if sources.generation == t.set.Generation {
		status.ObservedGeneration = t.set.Generation
		reason, message := t.verdict(sources, target, d, tally)
		setReady(&status.Conditions, t.set.Generation, reason, message)
	} else if status.ObservedGeneration != t.set.Generation {
		setReady(&status.Conditions, t.set.Generation, v1alpha1.ReasonProgressing, "its sources are being read")
	}
	return t.saveStatus(ctx, status)
}

// tally is the matching clusters by the reason of their bindings' Ready condition.
type tally struct {
	by      map[string][]string
	updated int32
}

func (t *turn) tally(target int64) tally {
	all := tally{by: map[string][]string{}}
	for _, m := range t.matching {
		b := t.bindings[m.Name]
		if b != nil && b.Status.Revision == target {
			all.updated++
		}
		reason := ReasonOf(b)
		all.by[reason] = append(all.by[reason], m.Name)
	}
	return all
}

// because is a cluster's own explanation, to end a sentence with.
func (t *turn) because(cluster string) string {
	if b := t.bindings[cluster]; b != nil && Readiness(b.Status.Conditions).Message != "" {
		return ": " + Readiness(b.Status.Conditions).Message
	}
	return ""
}

// verdict gives the worst news, so that no healthy cluster hides a failing one.
func (t *turn) verdict(sources resolution, target int64, d rollout.Decision, all tally) (reason, message string) {
	some := func(reasons ...string) bool {
		for _, reason = range reasons {
			if names := all.by[reason]; len(names) > 0 {
				message = fmt.Sprintf("%s on %d of %d clusters; %s%s", reason, len(names), len(t.matching), names[0], t.because(names[0]))
				return true
			}
		}
		return false
	}
	switch {
	case d.State == v1alpha1.RolloutHalted:
		return v1alpha1.ReasonHalted, fmt.Sprintf("revision %d has halted: %s", target, d.Halt)
	case len(sources.problems) > 0:
		return v1alpha1.ReasonSourceError, summary(sources.problems)
	case d.State == v1alpha1.RolloutSuspended:
		return v1alpha1.ReasonSuspended, "spec.suspend is set"
	case some(v1alpha1.ReasonFailed, v1alpha1.ReasonFight, v1alpha1.ReasonUnreachable):
		return reason, message
	case len(t.matching) == 0:
		return v1alpha1.ReasonNoClusters, "no cluster in this namespace matches clusterSelector"
	case d.State == v1alpha1.RolloutProgressing && int(all.updated) == len(t.matching):
		return v1alpha1.ReasonProgressing, fmt.Sprintf("every cluster has revision %d, and has yet to prove sound with it", target)
	case d.State == v1alpha1.RolloutProgressing:
		return v1alpha1.ReasonProgressing, fmt.Sprintf("%d of %d clusters have revision %d", all.updated, len(t.matching), target)
	case some(v1alpha1.ReasonWaiting, v1alpha1.ReasonApplied, v1alpha1.ReasonSuspended, v1alpha1.ReasonPending):
		return reason, message
	case len(all.by[v1alpha1.ReasonReady]) < len(t.matching):
		return v1alpha1.ReasonProgressing, "a cluster is in a state that this release does not know"
	case target != t.latest():
		return v1alpha1.ReasonRolledBack, fmt.Sprintf("all %d clusters are ready, but at revision %d in place of %d", len(t.matching), target, t.latest())
	}
	return v1alpha1.ReasonReady, fmt.Sprintf("all %d clusters are ready at revision %d", len(t.matching), target)
}

func (t *turn) history(target int64, d rollout.Decision) []v1alpha1.RevisionStatus {
	var all []v1alpha1.RevisionStatus
	for _, info := range t.revisions {
		entry := v1alpha1.RevisionStatus{Revision: info.Number, Created: info.Created, Changed: info.Changed}
		if i := slices.IndexFunc(t.set.Status.History, func(e v1alpha1.RevisionStatus) bool { return e.Revision == info.Number }); i >= 0 {
			entry = t.set.Status.History[i]
		}
		switch {
		case info.Number == target:
			entry.Rollout, entry.Message = d.State, clip(d.Halt, longestNote)
		case info.Number > target && info.Number == t.set.Status.Revision:
			entry.Rollout = v1alpha1.RolloutRolledBack
		case entry.Rollout != v1alpha1.RolloutComplete && entry.Rollout != v1alpha1.RolloutRolledBack && entry.Rollout != v1alpha1.RolloutHalted:
			entry.Rollout = v1alpha1.RolloutSuperseded
		}
		all = append(all, entry)
	}
	return all
}

func (t *turn) saveStatus(ctx context.Context, status *v1alpha1.AddonSetStatus) error {
	before := t.set.Status
	if equality.Semantic.DeepEqual(before, *status) {
		return nil
	}
	t.set.Status = *status
	if err := t.written.note(t.set, t.client.Status().Update(ctx, t.set)); err != nil {
		return err
	}
	tell := func(warning bool, reason, note string) {
		log.FromContext(ctx).Info(note, "reason", reason)
		t.emit(t.set, event{reason: reason, note: note, warning: warning})
	}
	if status.Revision != 0 && status.Revision < before.Revision {
		tell(true, v1alpha1.ReasonRolledBack, fmt.Sprintf("going back from revision %d to %d", before.Revision, status.Revision))
	}
	if status.LastGoodRevision != before.LastGoodRevision {
		tell(false, "RolloutComplete", fmt.Sprintf("revision %d is rolled out", status.LastGoodRevision))
	}
	ready := Readiness(status.Conditions)
	if ready.Reason != Readiness(before.Conditions).Reason && Troubled(ready.Reason) {
		tell(true, ready.Reason, ready.Message)
	}
	return nil
}
