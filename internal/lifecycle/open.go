package lifecycle

import (
	"cmp"
	"context"
	"slices"
	"time"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/hook"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// Open puts the release that was decided on into the inventory, and asks for the lock if the pass needs it. The caller writes the inventory.
func (a *Addon) Open(ctx context.Context, r *hook.Runner) {
	s := a.state
	a.pending = nil
	if s.Ending(a.name) {
		a.openDeletion()
		return
	}
	decision := a.decision
	a.decision = nil
	if a.refusal != nil || (s.Input.Empty(a.name) && !s.Store.Knows(a.name)) {
		return
	}
	items := s.ItemsOf(a.name)
	// An add-on whose every object is another's leaves no trace.
	if !s.Store.Knows(a.name) && len(items) > 0 && !slices.ContainsFunc(items, func(it *work.Item) bool { return !it.Barred.HasCode(diag.Owned) }) {
		return
	}
	adopts := slices.ContainsFunc(items, func(it *work.Item) bool { return it.Foreign && s.Adopts(it) })
	switch {
	case decision == nil:
	case decision.Verb == release.Keep:
		s.Store.SetRelease(a.name, decision.Release) // It may come from the history.
		a.mend()
		if adopts {
			r.Claim(ctx, a.name, s.Plan.HooksOf(a.name), true)
		}
	default:
		a.begin(*decision)
		r.Claim(ctx, a.name, s.Plan.HooksOf(a.name), adopts || s.Input.Sources[a.name].Helm.Revision > 0)
	}
	newest := a.newest()
	a.worked = a.worked || (newest.Unfinished() && !newest.Mending)
	if s.HoldLocks && newest.Unfinished() && a.Writes() {
		s.Store.SetLocked(a.name, true)
	}
}

// Writes reports whether the pass is about to change any of the add-on's objects.
func (a *Addon) Writes() bool {
	writes := func(it *work.Item) bool {
		return it.Addon == a.name && it.Open() && it.Barred == nil && apply.DecideItem(a.state, it).Writes()
	}
	deletes := func(rm *work.Removal) bool { return rm.Addon == a.name && rm.Open() && rm.Fate == work.Destroy }
	return slices.ContainsFunc(a.state.Items, writes) || slices.ContainsFunc(a.state.Removals, deletes)
}

// Idle reports whether the add-on has been found just as its last release left it.
func (a *Addon) Idle() bool {
	busy := func(it *work.Item) bool {
		return it.Open() && (it.Barred != nil || apply.DecideItem(a.state, it).Writes())
	}
	leaving := func(rm *work.Removal) bool { return rm.Open() && (rm.Fate == work.Destroy || rm.Fate == work.HandOver) }
	keeps := (a.decision == nil || a.decision.Verb == release.Keep) && a.newest().Stage == inventory.Done
	return keeps && !slices.ContainsFunc(a.state.ItemsOf(a.name), busy) && !slices.ContainsFunc(a.state.RemovalsOf(a.name), leaving)
}

func (a *Addon) begin(decision release.Decision) {
	s, r := a.state, decision.Release
	if decision.Verb == release.Open {
		a.previous = a.newest()
		if a.lastHookEnded {
			a.previous.Stage = inventory.Done
			r.OwesInstall = r.Action == inventory.Install
		}
		r.Time = time.Now().Unix()
		r.Stage = cmp.Or(r.Stage, a.firstStage(r))
		// What has not ended is void, and what has stays in the result.
		a.sequences = slices.DeleteFunc(a.sequences, func(s *hook.Sequence) bool { return s.Blocker() != nil })
		a.pre, a.post = nil, nil
		a.deferred = false
	} else if r.Stage == inventory.PreHooks {
		a.sequences = slices.DeleteFunc(a.sequences, func(s *hook.Sequence) bool { return s == a.pre })
		a.pre = nil
	}
	r.By = inventory.Self()
	a.opened = true
	a.secretDigest = s.Input.Sources[a.name].SecretDigest
	a.evidence = release.Evidence{Present: a.evidence.Present}
	s.Store.SetRelease(a.name, r)
	s.Store.SetLocked(a.name, true)
}

// firstStage is PreHooks also where there are only post hooks, and no object that would wait for the add-on's dependencies.
func (a *Addon) firstStage(r inventory.Release) inventory.Stage {
	hooks := a.state.Plan.HooksOf(a.name)
	onlyHooks := len(release.Due(r, inventory.PostHooks, hooks)) > 0 && !slices.ContainsFunc(a.state.ItemsOf(a.name), func(it *work.Item) bool { return it.Main() })
	if onlyHooks || len(release.Due(r, inventory.PreHooks, hooks)) > 0 {
		return inventory.PreHooks
	}
	return inventory.Objects
}

// mend has the post-upgrade hooks run again if an object is about to be made anew without their work.
func (a *Addon) mend() {
	r := a.newest()
	r.Mending = true
	lacking := func(it *work.Item) bool {
		return it.Open() && it.Drift == work.Drifted && it.Live == nil && release.NeedsHooksAgain(it.Manifest)
	}
	due := release.Due(r, inventory.PostHooks, a.state.Plan.HooksOf(a.name))
	if r.Stage == inventory.Done && slices.ContainsFunc(due, func(h *plan.Step) bool { return h.RunsOnce() }) && slices.ContainsFunc(a.state.ItemsOf(a.name), lacking) {
		r.Stage = inventory.Objects
		a.state.Store.SetRelease(a.name, r)
		a.state.Store.SetLocked(a.name, true)
	}
}

// Keep puts the newest release into the history, unless it is there. Without a history, the run goes on.
func (a *Addon) Keep(ctx context.Context, r *hook.Runner) {
	s, newest := a.state, a.newest()
	a.unkept = nil
	if !s.DryRun && !s.Ending(a.name) {
		s.Witness.See(a.name, newest)
	}
	source := s.Input.Sources[a.name]
	stored := s.History.Find(a.name, newest.Number)
	isStored := stored.Digest == source.Digest && stored.SecretDigest == source.SecretDigest
	if s.DryRun || s.Ending(a.name) || s.History.Forbidden || newest.Unkept || newest.Digest != source.Digest || a.refusal != nil || isStored || a.kept == source.Digest {
		return
	}
	record := history.Record{Release: newest, Source: source.Label, SecretDigest: source.SecretDigest, Lookups: source.Lookups}
	err := s.History.Keep(ctx, a.name, record, history.ContentOf(s.Input, a.name), a.previous)
	if err == nil {
		return
	}
	b := a.explainHistory(ctx, r, err)
	if b.In(diag.Transient) {
		a.unkept = b
		return
	}
	a.kept = source.Digest
	fault := apierror.Classify(err)
	if b.In(diag.Failed) {
		a.change(func(r *inventory.Release) { r.Unkept = true })
	}
	if !fault.Unauthorised() {
		s.Warn(diag.Problem{Addon: a.name, Message: "the release of add-on " + a.name + " is not in its history, so it cannot be returned to: " + b.Message})
	}
}

// explainHistory withholds what a webhook may quote of those Secrets.
func (a *Addon) explainHistory(ctx context.Context, r *hook.Runner, err error) *outcome.Blocker {
	return r.Explain.Error(ctx, inventory.MemoryID(a.state.InventoryNamespace, a.name), err)
}
