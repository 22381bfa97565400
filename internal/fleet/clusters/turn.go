package clusters

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/keeper"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/rollout"
)

// A cluster on trial is counted again after a pause that grows with the time since it last changed.
const shortestPause, longestPause = time.Second, 30 * time.Second

// turnState is what is known of one binding's turn, and stored nowhere.
type turnState struct {
	turn   int64
	inputs *worker.Inputs
	// offeredAt is when the next turn was first seen, if it has not begun.
	offeredAt time.Time
	// wanted is the earliest time that the awaited census may speak for, and countAt when the next is due.
	wanted, countAt time.Time
	// refused says that an add-on was refused in this turn before its first write.
	refused bool
}

// turnOf is about the last turn that has begun.
func (v *visit) turnOf(b *Binding) *turnState {
	if v.turns == nil {
		v.turns = map[types.UID]*turnState{}
	}
	state := v.turns[b.UID]
	if state == nil || (state.turn != b.Spec.Turn && rollout.Begun(b.Spec)) {
		state = &turnState{turn: b.Spec.Turn, inputs: worker.NewInputs(&v.Cluster, b.Spec)}
		v.turns[b.UID] = state
	}
	return state
}

// begin stores the baseline of a turn that has none. That write decides a race with the rollout, which may be taking the turn back.
func (v *visit) begin(ctx context.Context, b *Binding) error {
	if _, staged := b.Set.(Staged); !staged || b.leaving() {
		return nil
	}
	state := v.turnOf(b)
	if rollout.Begun(b.Spec) || b.info.Suspended || v.member.Paused {
		state.offeredAt = time.Time{}
	} else if err := v.takeBaseline(ctx, b, state); err != nil {
		return err
	}
	if rollout.Begun(b.Spec) {
		b.inputs = v.turnOf(b).inputs
		b.inputs.SetOpen(b.unchecked())
	}
	return nil
}

func (v *visit) takeBaseline(ctx context.Context, b *Binding, state *turnState) error {
	if v.Unusable != nil {
		b.stop(v1alpha1.StateUnreachable, *v.Unusable)
		return nil
	}
	if state.offeredAt.IsZero() {
		state.offeredAt = v.now
	}
	count, fresh := v.pool.Count(&v.Cluster, v.member, v.identities(), state.offeredAt)
	switch {
	case !fresh:
		return nil
	case count.Err != nil:
		b.stop(v1alpha1.StateUnreachable, uncounted(count.Err))
		state.offeredAt = time.Time{}
		v.requeueAt(v.now.Add(shortestPause))
		return nil
	}
	rollout.Begin(b.AddonBinding, count.Census)
	return v.Client.Update(ctx, b.AddonBinding)
}

func uncounted(err error) diag.Problem {
	return diag.Problem{Code: diag.APIServer, Message: "its pods cannot be counted: " + apierror.Classify(err).Message}
}

// noteWaits puts into a status what waits for the cluster's next turn.
func (v *visit) noteWaits(b *Binding, status *v1alpha1.AddonBindingStatus, report *keeper.Report) {
	changed := b.inputs.Changed()
	status.AwaitsTurn = changed
	status.Rotated = b.inputs.Rotated()
	own := slices.DeleteFunc(slices.Clone(report.Held), func(o outcome.Object) bool { return v.Winners[o.Addon] != b.Assignment })
	status.Unchecked = b.unchecked() && (len(own) > 0 || len(report.Errors) > 0)
	for _, o := range own {
		if o.Cause.Code == diag.Turn && len(changed) == 0 {
			status.AwaitsTurn = append(status.AwaitsTurn, "a change to the objects of add-on "+o.Addon)
		}
	}
	isOwn := func(o outcome.Object) bool { return v.Winners[o.Addon] == b.Assignment }
	if state := v.turnOf(b); !state.refused && slices.ContainsFunc(worker.Refused(report.Result), isOwn) {
		state.refused = true
		v.requeueAt(v.now)
	}
	b.inputs.SetOpen(status.Unchecked)
	if !report.Transient {
		b.held = new([]string)
		for _, o := range own {
			*b.held = append(*b.held, o.Addon)
		}
	}
}

// judge compares a cluster on trial with its baseline, once there is a census that is no older than the report.
func (v *visit) judge(b *Binding, status *v1alpha1.AddonBindingStatus, report *keeper.Report) (judged bool) {
	staged, isStaged := b.Set.(Staged)
	if !isStaged || b.leaving() || !staged.Terms().OnTrial(b.Spec) {
		rollout.Acquit(status)
		return true
	}
	terms, state := staged.Terms(), v.turnOf(b)
	// The time is kept until its census has come, or a cluster that reports often would never be judged.
	if state.wanted.IsZero() {
		state.wanted = v.ReportedAt(b.Assignment)
		if !state.countAt.After(v.now) && state.countAt.After(state.wanted) {
			state.wanted = state.countAt
		}
	}
	count, fresh := v.pool.Count(&v.Cluster, v.member, v.identities(), state.wanted)
	if !fresh {
		return false
	}
	state.wanted = time.Time{}
	if count.Err != nil {
		b.stop(v1alpha1.StateUnreachable, uncounted(count.Err))
		status.State, status.Cause = b.state, b.cause
		state.countAt = count.Began.Add(count.Took + shortestPause)
		v.requeueAt(state.countAt)
		return true
	}
	// Such a census may be from before the last write, so it can show harm but not its absence.
	overtaken := count.Began.Before(v.ReportedAt(b.Assignment))
	settling := (status.State != v1alpha1.StateReady && report.Transient) || (overtaken && !status.Sound)
	terms.Judge(b.Spec, status, rollout.Observation{Census: count.Census, At: count.Began, Settling: settling})

	pause := min(max(count.Began.Sub(status.SoundChangedAt.Time)/10, shortestPause), longestPause)
	state.countAt = count.Began.Add(max(pause, 10*count.Took))
	if next := terms.NextLook(status); next.After(count.Began) && next.Before(state.countAt) {
		state.countAt = next
	}
	if overtaken {
		state.countAt = v.now
	}
	v.requeueAt(state.countAt)
	return true
}

// saveSpec stores what must outlast the status: the inputs in use, what is deferred, and the end of a trial.
func (v *visit) saveSpec(ctx context.Context, b *Binding, status *v1alpha1.AddonBindingStatus) error {
	staged, isStaged := b.Set.(Staged)
	if !isStaged || b.inputs == nil {
		return nil
	}
	spec := b.Spec
	if stored := b.inputs.Stored(); stored != nil {
		spec.Inputs = stored
	}
	if b.held != nil {
		spec.Deferred = rollout.Defer(spec, status, *b.held)
	}
	if closed := staged.Terms().Close(&v1alpha1.AddonBinding{Spec: spec, Status: *status}); closed != nil {
		spec.Baseline = closed
	}
	if equality.Semantic.DeepEqual(spec, b.Spec) {
		return nil
	}
	b.Spec = spec
	return v.Client.Update(ctx, b.AddonBinding)
}
