package lifecycle

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/hook"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// startGrace is how long a run waits for a last post hook that no node seems fit to start. One may be on its way.
const startGrace = 3 * time.Second

func (a *Addon) hooks() []*plan.Step {
	if a.stored != nil {
		return a.stored.plan.Hooks
	}
	return a.state.Plan.HooksOf(a.name)
}

func (a *Addon) sequence(stage inventory.Stage) *hook.Sequence {
	r := a.newest()
	s := hook.New(a.name, release.Event(r, stage), release.Due(r, stage, a.hooks()), r.Hooks)
	a.sequences = append(a.sequences, s)
	return s
}

func (a *Addon) run(ctx context.Context, r *hook.Runner, s *hook.Sequence) *outcome.Blocker {
	if a.state.DryRun {
		s.Preview()
		return nil
	}
	return s.Advance(ctx, a.runner(r))
}

// Before runs the pre hooks, and returns what the add-on's objects must wait for.
func (a *Addon) Before(ctx context.Context, r *hook.Runner) *outcome.Blocker {
	if a.refusal != nil || a.newest().Stage != inventory.PreHooks {
		return nil
	}
	if a.pre == nil {
		a.pre = a.sequence(inventory.PreHooks)
	}
	if a.run(ctx, r, a.pre) != nil {
		return a.pre.Inherited()
	}
	a.moveTo(inventory.Objects)
	var next *outcome.Blocker
	if a.doubted {
		next = outcome.Block(plan.NotReached())
	}
	if len(a.pre.Outcomes()) == 0 {
		return next
	}
	// Once an object is written, a later change is an upgrade.
	return cmp.Or(r.Save(ctx, a.name), next)
}

// Await notes what the pre hooks wait for before they can begin, or nil. It may be all that the add-on has.
func (a *Addon) Await(b *outcome.Blocker) {
	if b == nil || a.refusal != nil || a.newest().Stage != inventory.PreHooks {
		return
	}
	if a.pre == nil {
		a.pre = a.sequence(inventory.PreHooks)
	}
	if a.pre.Untouched() {
		a.pre.Hold(b)
	}
	if len(a.pre.Outcomes()) == 0 {
		a.pending = b
	}
}

// HoldsPruning is why nothing of the add-on may be deleted yet, or nil.
func (a *Addon) HoldsPruning() *outcome.Blocker {
	switch {
	case a.refusal != nil:
		return a.refusal
	case a.state.Ending(a.name) && a.pending != nil:
		return a.pending
	case a.newest().Stage != inventory.PreHooks || a.state.Mode == work.Orphan:
		return nil
	case a.pre != nil:
		return a.pre.Inherited()
	default:
		return outcome.Block(diag.Needs(diag.Waiting, diag.NotReady, "the pre hooks of add-on "+a.name))
	}
}

// HoldsDependants is what those that depend on the add-on must wait for besides its objects, or nil.
func (a *Addon) HoldsDependants() *outcome.Blocker {
	r := a.newest()
	switch {
	case a.refusal != nil:
		return a.refusal
	case r.HooksOver() || r.Mending || a.state.DryRun || len(release.Due(r, inventory.PostHooks, a.hooks())) == 0:
		return nil
	case a.post != nil:
		return a.post.Inherited()
	default:
		return outcome.Block(diag.Needs(diag.Transient, diag.NotReady, "the post hooks of add-on "+a.name))
	}
}

// AwaitsHealth reports whether post hooks wait for the add-on's objects to be ready.
func (a *Addon) AwaitsHealth() bool {
	r, wait := a.newest(), a.state.PostHooksWait
	if stated := a.state.Policies[a.name].PostHooksWait; stated != nil {
		wait = *stated
	}
	unstarted := r.Stage == inventory.Objects || (r.Stage == inventory.PostHooks && r.Hooks.Failed && (a.post == nil || a.post.Failed() == ""))
	return wait && unstarted && !a.state.DryRun && len(release.Due(r, inventory.PostHooks, a.hooks())) > 0
}

// After takes the release on from its objects to its end.
func (a *Addon) After(ctx context.Context, r *hook.Runner) {
	switch newest := a.newest(); {
	case a.refusal != nil || a.state.Mode == work.Orphan || (a.state.Ending(a.name) && newest.Action != inventory.Delete):
	case !newest.Unfinished() && !a.state.Ending(a.name):
		a.restoreLasting(ctx, r)
	case newest.Stage == inventory.PostHooks || (newest.Stage == inventory.Objects && a.objectsDone()):
		a.runPostHooks(ctx, r)
	}
	waits := a.state.WaitReady && a.state.HoldLocks && slices.ContainsFunc(a.state.ItemsOf(a.name), func(it *work.Item) bool { return !passes(it) })
	if newest := a.newest(); newest.Stage == inventory.Settling && (newest.Mending || !waits) && a.refusal == nil {
		a.change(func(r *inventory.Release) {
			r.Stage = inventory.Done
			r.Mending = false
		})
	}
}

func passes(it *work.Item) bool { return it.Passes() || it.Unready.HasCode(diag.OutcomeUnknown) }

func (a *Addon) objectsDone() bool {
	if a.state.Ending(a.name) {
		return !slices.ContainsFunc(a.state.RemovalsOf(a.name), func(rm *work.Removal) bool { return rm.Blocker != nil || rm.Progress == work.Postponed })
	}
	return !slices.ContainsFunc(a.state.ItemsOf(a.name), func(it *work.Item) bool { return it.Blocker != nil })
}

func (a *Addon) runPostHooks(ctx context.Context, r *hook.Runner) {
	if a.post == nil {
		a.post = a.sequence(inventory.PostHooks)
	}
	if b := a.unready(); b != nil {
		a.post.Hold(b)
		return
	}
	a.change(func(r *inventory.Release) { r.Stage = inventory.PostHooks })
	if a.run(ctx, r, a.post) != nil {
		job, since := a.post.AwaitedLast()
		mayLeave := job != nil && a.state.HoldLocks && !a.state.WaitReady && !a.state.Ending(a.name)
		a.deferred = mayLeave && time.Since(since) > startGrace && ctx.Err() == nil && !r.Explain.CanStart(ctx, job)
		return
	}
	a.deferred = false
	if a.pending = a.clearAway(ctx, r); a.pending != nil {
		return
	}
	a.moveTo(inventory.Settling)
	a.change(func(r *inventory.Release) { r.OwesInstall = false })
	// An object that has a post hook's name now takes that hook's manifest.
	if !a.state.DryRun && slices.ContainsFunc(a.hooks(), func(h *plan.Step) bool { return a.state.Find(h.ID) != nil }) {
		a.pending = outcome.Block(plan.NotReached())
	}
}

// unready is the first object that post hooks wait for, if they wait. As under Helm, that is no Job.
func (a *Addon) unready() *outcome.Blocker {
	if !a.AwaitsHealth() {
		return nil
	}
	for _, it := range a.state.ItemsOf(a.name) {
		switch {
		case it.Passes() || it.ID.Is(object.Job):
		case it.Blocker != nil:
			return it.Blocker.Inherited()
		case it.Judged:
			return explain.NeedsReady(it.ID, it.Unready)
		default:
			return outcome.Block(diag.Needs(diag.Transient, diag.NotReady, it.ID.String()+" to be ready"))
		}
	}
	return nil
}

// clearAway deletes the hooks that should not outlast the release. A run that was cut short, or an earlier Garboard, may have left some.
func (a *Addon) clearAway(ctx context.Context, r *hook.Runner) *outcome.Blocker {
	if a.state.DryRun || a.newest().Action == inventory.Adopt {
		return nil
	}
	ending := a.state.Ending(a.name)
	hooks := slices.DeleteFunc(slices.Clone(a.hooks()), func(h *plan.Step) bool { return ending && !h.Hook.During(object.HelmDelete) })
	// A Job that is still there has failed, and its log is wanted. But it would stand in the way of the next install.
	spent := slices.DeleteFunc(slices.Clone(hooks), func(h *plan.Step) bool {
		return (h.RunsOnce() && !ending) || (!h.RunsOnce() && !h.Hook.DeleteOnSuccess)
	})
	// Once a Job is gone, only the inventory knows that it has run.
	if ending && len(spent) > 0 {
		if b := r.Save(ctx, a.name); b.In(diag.Transient) {
			return b
		}
	}
	b := a.runner(r).Remove(ctx, a.name, spent)
	if b.In(diag.Failed) {
		a.state.Warn(diag.Problem{Addon: a.name, Message: "a hook of add-on " + a.name + " could not be deleted: " + b.Message, Hint: b.Hint})
		b = nil
	}
	for _, h := range hooks {
		if ending && b == nil {
			a.state.Store.Drop(a.name, h.ID)
		}
	}
	return b
}

// restoreLasting makes those hooks anew that the add-on may rely on, such as a Secret, and that someone has deleted.
func (a *Addon) restoreLasting(ctx context.Context, r *hook.Runner) {
	if a.lasting != nil || a.state.DryRun {
		return
	}
	looks := map[*plan.Step]*cluster.Look{}
	for _, h := range a.hooks() {
		if entry, _ := a.state.Store.Get(a.name, h.ID); entry.Hook && entry.CreateOnly && entry.UID != "" && h.Lasting() {
			looks[h] = &cluster.Look{Resource: h.Resource, ID: h.ID}
		}
	}
	r.Explain.Cluster.Client.Observe(ctx, slices.Collect(maps.Values(looks)))
	a.lasting = map[*plan.Step]*cluster.Live{}
	for h, look := range looks {
		if look.Live == nil && look.Err == nil {
			o := outcome.Object{Addon: a.name, ID: h.ID, Version: h.Resource.Version, Pos: h.Source.Pos, Action: outcome.Created, State: outcome.Applied}
			var b *outcome.Blocker
			look.Live, b = r.Create(ctx, a.name, h, nil)
			o.Omitted = b == nil
			a.restored = append(a.restored, o.Blocked(b))
		}
		if look.Live != nil {
			a.lasting[h] = look.Live
		}
	}
}

// Conclude notes how the release stands at the end of a pass, and gives the lock up unless the run goes on with it. The caller writes the inventory.
func (a *Addon) Conclude(ctx context.Context, stopping bool) {
	s, r := a.state, a.newest()
	if r.Number > 0 && a.refusal == nil && s.Mode != work.Orphan {
		failure := a.failure(r)
		// A run that is told to stop may not have come as far as the last one's failure.
		if failure != "" || !stopping || !r.Unfinished() {
			r.Failure = failure
		}
		s.Store.SetRelease(a.name, r)
	}
	if !s.HoldLocks || stopping || !r.Unfinished() || r.Failure != "" || a.deferred {
		s.Store.SetLocked(a.name, false)
	}
	if !s.DryRun && a.worked && !s.Ending(a.name) && !s.Store.Overtaken() {
		_ = s.History.Note(ctx, a.name, r) // The inventory has it too, and the next release copies it from there.
	}
}

func (a *Addon) failure(r inventory.Release) string {
	if !r.Unfinished() {
		return ""
	}
	for _, s := range []*hook.Sequence{a.pre, a.post} {
		if s != nil && s.Failed() != "" {
			return s.Failed()
		}
	}
	for _, it := range a.state.ItemsOf(a.name) {
		refused := it.Blocker.In(diag.Failed) && it.Outcome.Action != outcome.Skipped
		if refused || (a.state.WaitReady && it.Unready.HasCode(diag.Unhealthy)) {
			return it.ID.String()
		}
	}
	return ""
}
