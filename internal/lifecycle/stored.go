package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/hook"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/work"
)

// stored is the newest release as the history has it. Its delete and test hooks run with no source at hand.
type stored struct {
	input *plan.Input
	plan  *plan.Plan
	hider *redact.Hider
}

// readStored leaves stored nil if the history lacks the release.
func (a *Addon) readStored(ctx context.Context, r *hook.Runner) *outcome.Blocker {
	record := a.state.History.Find(a.name, a.newest().Number)
	if problem := a.state.History.Check(a.name); problem != nil {
		return outcome.Block(*problem)
	}
	if a.stored != nil || record.Parts == 0 {
		return nil
	}
	content, err := a.state.History.Content(ctx, a.name, record)
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		return outcome.Block(*problem)
	} else if err != nil {
		return a.explainHistory(ctx, r, err)
	}
	// They passed these checks when they were applied.
	input, _ := plan.Prepare(content.Addon(a.name))
	ordered, _ := input.Order(r.Explain.Cluster.Kinds.Find)
	a.stored = &stored{input: input, plan: ordered, hider: explain.New(nil, input, ordered).Hider}
	return nil
}

// runner returns one that knows the secrets of the hooks that it runs.
func (a *Addon) runner(r *hook.Runner) *hook.Runner {
	if a.stored == nil {
		return r
	}
	own := &hook.Runner{Host: r.Host, State: r.State, Explain: explain.New(r.Explain.Cluster, a.stored.input, a.stored.plan)}
	own.Explain.Logs = r.Explain.Logs
	return own
}

// ReadDeleteHooks comes before the removals of an add-on that is ending are listed.
func (a *Addon) ReadDeleteHooks(ctx context.Context, r *hook.Runner) *outcome.Blocker {
	s := a.state
	if !s.Ending(a.name) || s.Mode == work.Orphan || s.NoHooks || !a.newest().HasDeleteHooks {
		return nil
	}
	if b := a.readStored(ctx, r); b != nil {
		b.Remedy = diag.Remedy{Kind: diag.SkipDeleteHooks, Subject: a.name}
		return b
	}
	if a.stored == nil {
		s.Warn(diag.Problem{Addon: a.name, Message: "the delete hooks of add-on " + a.name + " do not run, because its release is not in a history that this identity may read"})
		return nil
	}
	for _, h := range a.stored.plan.Hooks {
		if h.Hook.During(object.HelmDelete) {
			s.Reserve(a.name, h.ID)
		}
	}
	return nil
}

func (a *Addon) openDeletion() {
	s, r := a.state, a.newest()
	if s.Mode == work.Orphan {
		return
	}
	s.Store.SetLocked(a.name, s.HoldLocks || r.Action != inventory.Delete)
	if r.Number == 0 || r.Action == inventory.Delete {
		return
	}
	if a.stored != nil {
		if a.pending = a.unknownHeirs(); a.pending != nil {
			return
		}
		r.HasDeleteHooks = !a.livesOn()
	}
	r.Action = inventory.Delete
	r.By = inventory.Self()
	r.Stage = inventory.PreHooks
	r.Hooks = inventory.Progress{}
	r.OwesInstall = false
	r.Mending = false
	s.Store.SetRelease(a.name, r)
}

// BeforeDeletion runs the pre-delete hooks of an add-on that is ending.
func (a *Addon) BeforeDeletion(ctx context.Context, r *hook.Runner) {
	if a.state.Ending(a.name) && a.state.Mode != work.Orphan && a.pending == nil {
		// A failure to save shows at the end of the pass.
		_ = a.Before(ctx, r)
	}
}

// unknownHeirs is why it cannot be told yet whether the add-on's objects go or stay.
func (a *Addon) unknownHeirs() *outcome.Blocker {
	for _, other := range a.state.Input.Addons {
		if b := a.state.Unloaded(other); b != nil {
			return b
		}
	}
	for _, rm := range a.state.RemovalsOf(a.name) {
		if rm.Fate == work.Undecided && rm.Unknown.In(diag.Transient) {
			return rm.Unknown
		}
	}
	return nil
}

// livesOn reports whether the application stays in the cluster, as when its add-on is renamed. Its delete hooks would destroy it.
func (a *Addon) livesOn() bool {
	destroys := false
	var staying []object.ID
	for _, rm := range a.state.RemovalsOf(a.name) {
		destroys = destroys || (rm.Fate == work.Destroy && !rm.Entry.Hook)
		if rm.ID.Is(object.Namespace) || rm.Entry.Hook {
			continue
		}
		if rm.Fate == work.HandOver || (rm.Fate == work.Forget && !rm.Silent) || (rm.Fate == work.Keep && a.state.Policies[a.name].NoPrune) {
			staying = append(staying, rm.ID)
		}
	}
	if destroys {
		staying = slices.DeleteFunc(staying, func(id object.ID) bool { return object.PodSpecPath(id.Type()) == nil })
	}
	if len(staying) > 0 {
		a.state.Warn(diag.Problem{Addon: a.name, Message: fmt.Sprintf("the delete hooks of add-on %s do not run, because %s stays in the cluster", a.name, staying[0])})
	}
	return len(staying) > 0
}

// Ended reports whether an add-on that is ending has nothing left but its inventory. It removes the history first.
func (a *Addon) Ended(ctx context.Context, r *hook.Runner) bool {
	s, newest := a.state, a.newest()
	if a.pending != nil || (newest.Unfinished() && s.Mode != work.Orphan) || len(s.Store.Entries(a.name)) > 0 {
		return false
	}
	if s.DryRun || (newest.Number == 0 && len(s.History.Records(a.name)) == 0) {
		return true
	}
	// Were the run killed from here on, the next would look for its hooks in vain.
	if newest.HasDeleteHooks {
		a.change(func(r *inventory.Release) { r.HasDeleteHooks = false })
		if r.Save(ctx, a.name).In(diag.Transient) {
			a.pending = outcome.Block(plan.NotReached())
			return false
		}
	}
	err := s.History.Remove(ctx, a.name)
	if err == nil {
		return true
	}
	b := a.explainHistory(ctx, r, err)
	if b.In(diag.Transient) {
		a.pending = b
		return false
	}
	s.Warn(diag.Problem{Addon: a.name, Message: "the history of add-on " + a.name + " stays in namespace " + s.InventoryNamespace + ": " + b.Message, Hint: b.Hint})
	return true
}

// Test runs the test hooks of the newest release. The Blocker is why it cannot.
func (a *Addon) Test(ctx context.Context, r *hook.Runner) *outcome.Blocker {
	s := a.state
	if !s.Store.Knows(a.name) {
		return outcome.Block(s.Unrecorded(a.name))
	}
	if b := a.readStored(ctx, r); b != nil {
		return b
	}
	if a.stored == nil {
		return outcome.Block(NoHistory(a.name, s.History.Forbidden))
	}
	if a.post == nil {
		event := object.HelmTest.Post()
		a.post = hook.New(a.name, event, slices.DeleteFunc(slices.Clone(a.hooks()), func(h *plan.Step) bool { return !h.Hook.On(event) }), inventory.Progress{})
		a.sequences = []*hook.Sequence{a.post}
	}
	s.Store.Sign(a.name, inventory.Writer{Owner: s.Store.Writer(a.name).Owner, Sourceless: true})
	_ = a.post.Advance(ctx, a.runner(r)) // Report tells of it.
	return nil
}

// NoHistory is the error about an add-on whose releases are not kept.
func NoHistory(addon string, forbidden bool) diag.Problem {
	if forbidden {
		return diag.Problem{Message: "this identity may not read the history of add-on " + addon, Hint: "Allow it to list Secrets beside the inventories."}
	}
	return diag.Problem{Message: "the release of add-on " + addon + " is not in its history", Hint: "Restore its history, or apply it to start one. That takes rights to Secrets beside the inventories."}
}
