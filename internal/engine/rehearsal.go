package engine

import (
	"context"
	"slices"
	"sync"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/dryrun"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/prune"
	"garboard.dev/garboard/internal/work"
)

// rehearsal is a dry run of the upgrades that are about to begin, so that none stops halfway for a reason that could be known.
type rehearsal struct {
	pass   *pass
	writer *dryrun.Writer
	// scratch is the copy of the state that the dry run changes.
	scratch *work.State
	// changing holds the items of all add-ons whose manifests are to be written.
	changing []*work.Item
}

func (p *pass) rehearse(ctx context.Context) {
	hooks := map[string][]*plan.Step{}
	for _, addon := range p.state.Loaded() {
		a := p.releases.Of(addon)
		if due, upgrades := a.Upgrade(); upgrades && !p.state.DryRun {
			hooks[addon] = due
		} else if a.TakeDoubt() {
			hooks[addon] = nil
		}
	}
	if len(hooks) == 0 {
		return
	}
	r := &rehearsal{pass: p, writer: &dryrun.Writer{Client: p.explain.Cluster.Client, VerdictOnly: true}}
	r.changing = slices.DeleteFunc(slices.Clone(p.state.Items), func(it *work.Item) bool {
		return !it.Open() || it.Drift != work.NoDrift || (it.Barred == nil && !apply.DecideItem(p.state, it).Writes())
	})
	for addon, due := range hooks {
		// One change alone cannot stop halfway.
		if len(due)+len(r.changingIn(addon)) < 2 {
			delete(hooks, addon)
		}
	}
	r.scratch = p.state.Scratch(func(it *work.Item) bool {
		_, rehearsed := hooks[it.Addon]
		return rehearsed || (len(hooks) > 0 && it.ID.Is(object.CRD))
	})
	dry := &pass{state: r.scratch, explain: p.explain, executor: newDryRunExecutor(r.scratch, p.explain, r.writer, nil)}
	dry.schedule(ctx)
	for addon, due := range hooks {
		r.judge(ctx, addon, due)
	}
}

func (r *rehearsal) changingIn(addon string) []*work.Item {
	return slices.DeleteFunc(slices.Clone(r.changing), func(it *work.Item) bool { return it.Addon != addon })
}

// judge keeps all of an add-on's changes back if one of them is refused for good.
func (r *rehearsal) judge(ctx context.Context, addon string, hooks []*plan.Step) {
	// A hook may be there to clear the way, by deleting a StatefulSet or updating a CRD.
	prepared := slices.ContainsFunc(hooks, func(h *plan.Step) bool {
		return h.RunsOnce() && h.Hook.On(object.HelmUpgrade.Pre(), object.HelmRollback.Pre())
	})
	a := r.pass.releases.Of(addon)
	refusedHooks := r.checkHooks(ctx, hooks)
	var refused []object.ID
	for _, o := range refusedHooks {
		refused = append(refused, o.ID)
	}
	items := r.changingIn(addon)
	for _, it := range items {
		if b := r.refusalOf(ctx, it, prepared); b != nil {
			it.Blocker = b
			refused = append(refused, it.ID)
			r.pass.Announce(it.Report())
		} else if prepared && r.refusalOf(ctx, it, false) != nil {
			a.Doubt()
		}
	}
	if len(refused) == 0 {
		return
	}
	problem := diag.Needs(diag.Failed, diag.DependencyFailed, refused[0].String()+", which the server would refuse")
	held := outcome.Block(problem.WithHint("So that the upgrade does not stop halfway, it goes no further."))
	if _, unopened := a.Upgrade(); unopened {
		held.Code = diag.NotBegun
		held.Hint = "So that the upgrade does not stop halfway, it has not begun."
		a.Refuse(held, refusedHooks)
	}
	for _, it := range items {
		if it.Open() {
			it.Blocker = held
			it.Outcome.Action = outcome.Skipped
		}
	}
}

func (r *rehearsal) checkHooks(ctx context.Context, hooks []*plan.Step) (refused []outcome.Object) {
	var mu sync.Mutex
	cluster.Each(hooks, func(h *plan.Step) {
		if b := r.pass.hooks.Check(ctx, h); b != nil {
			mu.Lock()
			defer mu.Unlock()
			refused = append(refused, outcome.Object{Addon: h.Addon, ID: h.ID, Version: h.Resource.Version, Pos: h.Source.Pos, Action: outcome.None}.Blocked(b))
		}
	})
	slices.SortFunc(refused, func(a, b outcome.Object) int { return a.ID.Compare(b.ID) })
	return slices.CompactFunc(refused, func(a, b outcome.Object) bool { return a.ID == b.ID })
}

// refusalOf is nil unless the server has refused an item, and nothing that the run does first could change its mind.
func (r *rehearsal) refusalOf(ctx context.Context, it *work.Item, prepared bool) *outcome.Blocker {
	b, imagined := r.scratch.Item(it.Step).Blocker, r.writer.Object(it.ID)
	if imagined.Unchecked != nil && apierror.Classify(imagined.Unchecked).Unauthorised() {
		b = r.pass.explain.Error(ctx, it.ID, imagined.Unchecked)
	} else if imagined.Local || imagined.Unchecked != nil {
		return nil
	}
	final := false
	switch {
	case !b.In(diag.Failed):
	case b.Code == apierror.Denied.Code() || b.Code == apierror.Forbidden.Code():
		final = !prepared && !r.changesRules(b.Code)
	case b.Code == diag.Immutable || b.Code == apierror.FieldConflict.Code():
		final = !prepared
	case b.Code != apierror.AddressTaken.Code():
		final = plan.BuiltIn(it.ID.Group) || (!prepared && !r.mayChangeSchema(it))
	}
	if !final {
		return nil
	}
	return b
}

// changesRules reports whether the run may change what admission allows.
func (r *rehearsal) changesRules(code diag.Code) bool {
	rules := []object.Kind{object.Namespace, object.ResourceQuota, object.LimitRange, object.Role, object.ClusterRole, object.RoleBinding, object.ClusterRoleBinding}
	state := r.pass.state
	hasAdmission := slices.ContainsFunc(state.Items, func(it *work.Item) bool { return plan.IsAdmission(it.ID.Type()) })
	prunes := slices.ContainsFunc(state.Removals, func(rm *work.Removal) bool { return rm.Fate == work.Destroy && plan.IsAdmission(rm.ID.Type()) })
	denied := code == apierror.Denied.Code()
	return (denied && (hasAdmission || prunes)) || slices.ContainsFunc(r.changing, func(it *work.Item) bool {
		return slices.Contains(rules, it.ID.Type()) || (denied && !plan.BuiltIn(it.ID.Group))
	})
}

// mayChangeSchema reports whether an operator that the run upgrades may bring another CRD for a custom resource.
func (r *rehearsal) mayChangeSchema(it *work.Item) bool {
	crd := r.pass.state.Find(it.Resource.CRD())
	return (crd == nil || crd.LeftToOthers != nil) && slices.ContainsFunc(r.changing, func(other *work.Item) bool { return prune.RollsOut(other.ID) })
}
