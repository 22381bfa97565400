package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
)

const defaultHistoryLimit = 10

// maxUnavailable checks what the CRD does too, but not on Kubernetes 1.24.
func maxUnavailable(set *v1alpha1.AddonSet, clusters int) (int, error) {
	stated := cmp.Or(set.Spec.Rollout.MaxUnavailable, new(intstr.FromString("25%")))
	if ofHundred, err := intstr.GetScaledValueFromIntOrPercent(stated, 100, false); err != nil || ofHundred < 1 {
		return 0, errors.New("rollout.maxUnavailable: give a number from 1, or a percentage from 1% to 100%")
	}
	most, err := intstr.GetScaledValueFromIntOrPercent(stated, clusters, false)
	return max(most, 1), err
}

func (t *turn) find(number int64) (revision.Info, bool) {
	i := slices.IndexFunc(t.revisions, func(info revision.Info) bool { return info.Number == number })
	if i < 0 {
		return revision.Info{}, false
	}
	return t.revisions[i], true
}

func (t *turn) latest() int64 { return t.revisions[len(t.revisions)-1].Number }

func (t *turn) rollOut(ctx context.Context, stages rollout.Stages, sources resolution) error {
	if err := t.unbind(ctx); err != nil {
		return err
	}
	if len(t.revisions) == 0 {
		return t.report(ctx, sources, 0, rollout.Decision{Stage: -1})
	}
	number, err := t.target(ctx)
	if err != nil {
		return err
	}
	target, exists := t.find(number)
	if !exists {
		return t.refuse(ctx, v1alpha1.ReasonInvalidSpec, fmt.Sprintf("the annotation %s names no revision that is kept", v1alpha1.AnnotationRollbackTo))
	}
	in := t.input(stages, target)
	decision := rollout.Decision{State: v1alpha1.RolloutSuspended, Stage: -1}
	if !t.set.Spec.Suspend {
		decision = rollout.Decide(in)
	}
	t.wakeAt(decision.Wake)
	if err := cmp.Or(t.bind(ctx, decision.Assign), t.report(ctx, sources, number, decision)); err != nil {
		return err
	}
	if decision.State == v1alpha1.RolloutHalted && t.set.Spec.Rollout.AutoRollback && in.LastGood != 0 {
		RollBack(t.set, t.latest(), in.LastGood)
		return t.written.note(t.set, t.client.Update(ctx, t.set))
	}
	return t.forgetOld(ctx)
}

func (t *turn) input(stages rollout.Stages, target revision.Info) rollout.Input {
	most, _ := maxUnavailable(t.set, len(t.matching)) // A set with that error does not get here.
	in := rollout.Input{Target: target.Number, Began: target.Created.Time, Now: t.now, MaxUnavailable: most}
	in.Soak, in.Timeout = rollout.Patience(t.set)
	if good, kept := t.find(t.set.Status.LastGoodRevision); kept {
		in.LastGood = good.Number
	}
	for _, m := range t.matching {
		b := t.bindings[m.Name]
		in.Clusters = append(in.Clusters, rollout.Cluster{Name: m.Name, Stage: stages.Of(m.Labels), Paused: m.Paused || (b != nil && b.DeletionTimestamp != nil), Binding: b})
	}
	return in
}

func (t *turn) forgetOld(ctx context.Context) error {
	inUse := map[int64]bool{t.set.Status.Revision: true, t.set.Status.LastGoodRevision: true}
	for _, b := range t.bindings {
		inUse[b.Spec.Revision], inUse[b.Status.Revision] = true, true
	}
	limit := int(cmp.Or(t.set.Spec.RevisionHistoryLimit, defaultHistoryLimit))
	for _, info := range t.revisions[:max(len(t.revisions)-limit, 0)] {
		if !inUse[info.Number] {
			if err := info.Delete(ctx, t.client); err != nil {
				return err
			}
		}
	}
	return nil
}
