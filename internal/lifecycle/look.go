package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// Look finds out what the add-on's objects say of its past, and decides about its release. They must have been observed.
// The Blocker forbids that release, or says that there is no answer yet.
func (a *Addon) Look(ctx context.Context, e *explain.Explainer) *outcome.Blocker {
	if a.state.Ending(a.name) {
		return a.lookAtRemovals()
	}
	items := a.state.ItemsOf(a.name)
	past := a.Past()
	// What could not be read is not absent.
	unread := slices.IndexFunc(items, func(it *work.Item) bool { return it.Barred.In(diag.Transient) && plan.BuiltIn(it.ID.Group) })
	if unread >= 0 && (past.Newest.Number == 0 || past.Lost) {
		return items[unread].Barred
	}
	a.evidence = a.weigh(items)
	if past.SecretDigest == "" {
		a.evidence.Restated = slices.ContainsFunc(items, func(it *work.Item) bool { return a.restates(ctx, e, it) })
	}
	decision := a.Past().Decide(a.state.Input, a.name)
	a.decision = &decision
	a.refusal = nil
	a.refusedHooks = nil
	a.doubted = decision.Verb != release.Open && decision.Release.Upgrading() && !a.state.DryRun
	if problem := a.fault(); problem != nil {
		return outcome.Block(*problem)
	}
	if !a.Past().Fits(a.state.Input, a.name) {
		return outcome.Block(diag.Needs(diag.Transient, diag.NotReached, "add-on "+a.name+" to be rendered for what the cluster has"))
	}
	if decision.Verb != release.Open {
		return nil
	}
	return a.lookAtHook(ctx, e, decision.Release)
}

func (a *Addon) weigh(items []*work.Item) (e release.Evidence) {
	hasMain, anyThere := false, false
	for _, it := range items {
		if it.Role != plan.Stated {
			continue
		}
		entry := a.state.Entry(it)
		e.Differs = e.Differs || it.Live == nil || !it.SameContent()
		e.Reverted = e.Reverted || (it.Live != nil && entry.Restored(a.name, it.Live) && !it.CreateOnly && it.Live.Annotations[object.AnnotationDigest] != entry.Digest)
		if !it.Main() || outlivesAddon(it) {
			continue
		}
		hasMain = true
		anyThere = anyThere || it.Live != nil
		// An object that we only set fields on may be older than the add-on.
		e.Present = e.Present || (it.Live != nil && (!a.state.StaysForeign(it) || inventory.MadeBy(a.name, it.Live) || onlyLooksOurs(it.Live)))
	}
	leaving := slices.ContainsFunc(a.state.RemovalsOf(a.name), func(rm *work.Removal) bool { return rm.Fate == work.Destroy && !rm.Entry.Hook })
	e.Absent = hasMain && !leaving && (!anyThere || (!e.Present && a.state.Input.Sources[a.name].Helm.Revision == 0))
	return e
}

// outlivesAddon reports whether an object may have been left by an earlier install.
func outlivesAddon(it *work.Item) bool {
	annotations := object.Map(it.Content(), "metadata", "annotations")
	keep := strings.EqualFold(strings.TrimSpace(object.String(annotations, object.AnnotationHelmPolicy)), "keep")
	return it.ID.HoldsData() || keep || annotations[object.AnnotationPrune] == "false"
}

// restates reports whether applying a Secret would change its values. They may differ from the manifest's only because a webhook rewrites them.
func (a *Addon) restates(ctx context.Context, e *explain.Explainer, it *work.Item) bool {
	entry := a.state.Entry(it)
	if entry.Digest != it.Digest || !it.Restated(entry) {
		return false
	}
	w, _ := apply.New(a.state, e, e.Cluster.Client, nil).Request(ctx, it.Step) // It reads nothing for a built-in kind.
	w.Force = true
	w.DryRun = true
	written, err := e.Cluster.Client.Apply(ctx, w)
	return err != nil || !reflect.DeepEqual(written.Content["data"], it.Live.Content["data"])
}

// lookAtHook finds out what has become of the hook that the newest release was left waiting for.
func (a *Addon) lookAtHook(ctx context.Context, e *explain.Explainer, next inventory.Release) *outcome.Blocker {
	r := a.newest()
	a.lastHookEnded = false
	isLast := r.Stage == inventory.PostHooks && r.Hooks.Last
	undoes := next.Action == inventory.Rollback && !a.state.DryRun
	if (!isLast && !undoes) || r.Hooks.Failed || r.Hooks.UID == "" {
		return nil
	}
	live, err := e.Cluster.Get(ctx, r.Hooks.Job, cluster.Full)
	if err != nil {
		return e.Error(ctx, r.Hooks.Job, err)
	}
	if undoes && live != nil && release.Running(live.Unstructured()) {
		return explain.Waits(diag.HookRunning, fmt.Sprintf("%s, a hook of release %d, to end", r.Hooks.Job, r.Number), "Wait for it, or delete it.")
	}
	a.lastHookEnded = isLast && (live == nil || release.JobState(live.Unstructured()) == inventory.JobCompleted)
	return nil
}

// fault is what forbids that release, or nil.
func (a *Addon) fault() *diag.Problem {
	s := a.state
	if problem := cmp.Or(s.History.Check(a.name), a.superseded()); problem != nil {
		return problem
	}
	if s.NeedsHistory && s.History.Forbidden {
		return new(NoHistory(a.name, true))
	}
	past := a.Past()
	if s.Policies[a.name].Adopt {
		return nil
	}
	if past.Lost && !past.Absent {
		return &diag.Problem{
			Code: diag.Inventory, Remedy: diag.Remedy{Kind: diag.Readopt},
			Message: fmt.Sprintf("add-on %s is at release %d, but its inventory is lost, so nothing proves which objects are its own", a.name, past.Newest.Number),
			Hint:    fmt.Sprintf("Restore ConfigMap %s/%s.", s.InventoryNamespace, inventory.Name(a.name)),
		}
	}
	var all []recorded
	for _, it := range s.ItemsOf(a.name) {
		if it.Role == plan.Stated {
			all = append(all, recorded{s.Entry(it), it.Live, !it.Foreign})
		}
	}
	return a.restoredWithoutManagers(all, diag.Remedy{Kind: diag.Adopt, Or: "restore them with their managedFields"})
}

// superseded keeps a watch, or a run that was paused, from undoing what someone has done since its last pass.
func (a *Addon) superseded() *diag.Problem {
	seen, r := a.state.Witness.Seen(a.name), a.newest()
	same := r.Number == seen.Number && r.Digest == seen.Digest && r.Action != inventory.Delete
	if seen.Number == 0 || same || r.By == inventory.Self() || (a.decision.Verb == release.Keep && r.Number > 0) {
		return nil
	}
	what := fmt.Sprintf("%s has made release %d of add-on %s", r.By, r.Number, a.name)
	if r.Number == 0 || r.Action == inventory.Delete {
		what = "someone has deleted add-on " + a.name + ", or its inventory"
	}
	return &diag.Problem{Code: diag.Superseded, Message: what + ", which this run would undo", Hint: "Bring its files up to date, and start it again."}
}

// Upgrade returns the release that is about to move an installed add-on to other objects, and the hooks that it will run.
func (a *Addon) Upgrade() (hooks []*plan.Step, is bool) {
	if a.decision == nil || a.decision.Verb != release.Open {
		return nil, false
	}
	r := a.decision.Release
	all := a.state.Plan.HooksOf(a.name)
	return slices.Concat(release.Due(r, inventory.PreHooks, all), release.Due(r, inventory.PostHooks, all)), r.Action == inventory.Upgrade || r.Action == inventory.Rollback
}

// Doubt asks for another dry run after the pre hooks.
func (a *Addon) Doubt() { a.doubted = true }

// TakeDoubt reports, once, that the time for that dry run has come.
func (a *Addon) TakeDoubt() bool {
	due := a.doubted && a.newest().Stage == inventory.Objects
	a.doubted = a.doubted && !due
	return due
}

// Refuse drops that release. Hooks are those that the server would refuse.
func (a *Addon) Refuse(b *outcome.Blocker, hooks []outcome.Object) {
	a.decision = nil
	a.refusal = b
	a.refusedHooks = hooks
}
