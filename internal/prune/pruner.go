package prune

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// Pruner serves one pass.
type Pruner struct {
	state   *work.State
	read    *cluster.Reader
	write   cluster.Writer
	explain *explain.Explainer
	// wanted finds an item by its object's UID.
	wanted map[types.UID]*work.Item
}

func New(state *work.State, explainer *explain.Explainer, writer cluster.Writer) *Pruner {
	return &Pruner{state: state, read: explainer.Cluster, write: writer, explain: explainer}
}

// Looks says what must be read for Judge.
func (p *Pruner) Looks() map[*work.Removal]*cluster.Look {
	looks := map[*work.Removal]*cluster.Look{}
	for _, rm := range p.state.Removals {
		look := rm.Entry.Look(p.read.Kinds, cluster.Metadata)
		if look != nil && rm.Open() && p.state.Mode != work.Orphan {
			looks[rm] = look
		}
	}
	return looks
}

// Judge gives each open removal its fate. The items must have been observed.
func (p *Pruner) Judge(ctx context.Context, looks map[*work.Removal]*cluster.Look) {
	p.wanted = map[types.UID]*work.Item{}
	for _, it := range p.state.Items {
		if it.Live != nil {
			p.wanted[it.Live.UID] = it
		}
	}
	cluster.Each(p.state.Removals, func(rm *work.Removal) {
		switch look := looks[rm]; {
		case !rm.Open():
		case p.state.Mode == work.Orphan:
			rm.Verdict = work.Verdict{Fate: work.Forget}
		case look == nil:
			rm.Fate = work.Undecided
			rm.Unknown = p.explain.Unaddressable(ctx, rm.Entry)
			if rm.Unknown == nil {
				rm.Fate = work.Gone
			}
		case look.Err != nil:
			rm.Fate = work.Undecided
			rm.Unknown = p.explain.Error(ctx, rm.ID, look.Err)
		default:
			p.decide(rm, look.Live)
		}
	})
}

func (p *Pruner) decide(rm *work.Removal, live *cluster.Live) {
	var claims Claims
	if live != nil {
		claims = p.claimsOn(rm, live)
	}
	policy := p.state.Policies[rm.Addon]
	rm.Live = live
	rm.Verdict = Decide(Recorded{Entry: rm.Entry, Addon: rm.Addon, Tombstone: rm.Tombstone}, live, claims,
		Policy{NoPrune: policy.NoPrune, Adopt: policy.Adopt, Uninstalling: p.state.Ending(rm.Addon), RollbackTo: p.state.Input.Sources[rm.Addon].RollbackTo})
}

func (p *Pruner) claimsOn(rm *work.Removal, live *cluster.Live) Claims {
	wanted := p.wanted[live.UID]
	claims := Claims{Renamed: wanted != nil && wanted.Addon == rm.Addon, LookedUp: slices.Contains(p.state.Input.Sources[rm.Addon].Settings.Consulted, rm.ID)}
	for _, addon := range live.Managed().Addons() {
		leaves := p.state.Leaves(addon, rm.ID)
		claims.Managed = claims.Managed || leaves
		if addon != rm.Addon && (!leaves || (p.state.Policies[addon].NoPrune && !p.state.Ending(addon))) {
			claims.Heirs = append(claims.Heirs, addon)
		}
	}
	if heir := cmp.Or(p.state.Find(rm.ID), wanted); heir != nil {
		claims.Heirs = []string{heir.Addon}
	}
	return claims
}

// Prune carries out the removals of each add-on that is fully applied, and returns those that it has looked at.
// Unsaved holds why inventories could not be written, and held what else each add-on's removals wait for.
func (p *Pruner) Prune(ctx context.Context, unsaved, held map[string]*outcome.Blocker) []*work.Removal {
	worst, inTheWay := p.hindrances(unsaved)
	unloaded := map[string]*outcome.Blocker{}
	for _, addon := range p.state.Input.Addons {
		unloaded[addon] = p.unloadedHeir(addon)
	}
	open := slices.DeleteFunc(slices.Clone(p.state.Removals), func(rm *work.Removal) bool { return !rm.Open() })
	var due []*work.Removal
	for _, rm := range open {
		b := cmp.Or(worst[rm.Addon], unloaded[rm.Addon], held[rm.Addon])
		if heir := p.state.Find(rm.ID); heir != nil && heir.Blocker != nil {
			b = heir.Blocker
		}
		// What replaces an object may be the very thing that is missing. But an
		// old webhook or Service that is in the way must go, or neither would move.
		mustGo := rm.Progress == work.Deleting || (rm.Fate == work.Destroy && inTheWay[rm.ID])
		switch {
		case rm.Fate == work.Undecided:
			rm.Settle(ctx, rm.Unknown)
		case rm.Fate == work.Gone || rm.Fate == work.Keep || (rm.Fate == work.Forget && !rm.Silent):
			p.conclude(rm)
		case b == nil || mustGo:
			due = append(due, rm)
		case b == unloaded[rm.Addon]:
			postpone(ctx, rm, b, "it is pruned only once every add-on of the run is loaded")
		case b == held[rm.Addon] && p.state.Ending(rm.Addon):
			postpone(ctx, rm, b, "it is deleted only after the add-on's hooks")
		default:
			postpone(ctx, rm, b, "it is pruned only once the rest of the add-on is applied")
		}
	}
	p.tearDown(ctx, due)
	return open
}

// hindrances returns the worst blocker of each add-on, and the objects that stand in the way of others.
func (p *Pruner) hindrances(unsaved map[string]*outcome.Blocker) (worst map[string]*outcome.Blocker, inTheWay map[object.ID]bool) {
	worst = map[string]*outcome.Blocker{}
	inTheWay = map[object.ID]bool{}
	for _, it := range p.state.Items {
		if it.Blocker == nil {
			continue
		}
		inTheWay[it.Blocker.InTheWay] = true
		if worst[it.Addon] == nil || it.Blocker.In(diag.Failed) {
			worst[it.Addon] = it.Blocker
		}
	}
	for _, b := range unsaved {
		if b != nil {
			inTheWay[b.InTheWay] = true
		}
	}
	return worst, inTheWay
}

// unloadedHeir is why an add-on is not loaded that objects of this one may have moved to: one of
// the same owner, or any if this one is ending.
func (p *Pruner) unloadedHeir(addon string) *outcome.Blocker {
	for _, other := range p.state.Input.Addons {
		b := p.state.Unloaded(other)
		if b != nil && (p.state.Ending(addon) || p.state.Writer(other).Owner == p.state.Writer(addon).Owner) {
			return b
		}
	}
	return nil
}

func postpone(ctx context.Context, rm *work.Removal, b *outcome.Blocker, why string) {
	rm.Outcome.Action = outcome.Kept
	rm.Outcome.Reason = outcome.Because(why)
	if b.In(diag.Failed) {
		rm.Blocker = nil
		rm.Progress = work.Postponed
		return
	}
	rm.Settle(ctx, b.Inherited())
}

// conclude ends a removal whose object needs no further request.
func (p *Pruner) conclude(rm *work.Removal) {
	o := &rm.Outcome
	o.Reason = rm.Why
	rm.Blocker = nil
	switch {
	case rm.Fate == work.Keep || rm.Fate == work.KeepForPods:
		o.Action = outcome.Kept
		entry := rm.Entry
		entry.UID = rm.Live.UID
		entry.Kept = true
		entry.Behind = false
		p.state.Store.Put(rm.Addon, entry)
		return
	case rm.Fate == work.HandOver:
		o.Action = outcome.Kept
	case rm.Fate == work.Forget && !rm.Tombstone:
		o.Action = outcome.Orphaned
	case rm.Fate != work.Forget && (rm.Progress >= work.Requested || p.beingDeleted(rm.ID)):
		o.Action = outcome.Pruned
	case rm.Tombstone:
		o.Action = outcome.Skipped
		o.Omitted = true
		o.Reason.Text = cmp.Or(o.Reason.Text, "it is marked for deletion, and does not exist")
	default:
		o.Action = outcome.None
		o.Reason = outcome.Because("it was already gone")
		rm.Silent = rm.Entry.UID == "" || rm.Entry.Hook
	}
	p.state.Store.Drop(rm.Addon, rm.ID)
}

// beingDeleted reports whether any of the add-ons that have dropped an object has deleted it.
func (p *Pruner) beingDeleted(id object.ID) bool {
	return slices.ContainsFunc(p.state.Leaving(id), func(rm *work.Removal) bool { return rm.Progress == work.Deleting })
}

// tearDown removes objects in reverse dependency order.
func (p *Pruner) tearDown(ctx context.Context, due []*work.Removal) {
	cluster.Each(due, func(rm *work.Removal) { rm.Unknown = p.decideAgain(ctx, rm) })
	if i := slices.IndexFunc(due, func(rm *work.Removal) bool { return rm.Unknown != nil }); i >= 0 {
		// Without that one the order is unknown.
		for _, rm := range due {
			rm.Settle(ctx, due[i].Unknown.Inherited())
		}
		return
	}
	var objects []*object.Object
	byID := map[object.ID][]*work.Removal{}
	for _, rm := range due {
		if rm.Fate != work.Destroy && rm.Fate != work.HandOver {
			p.conclude(rm)
			continue
		}
		if byID[rm.ID] == nil {
			objects = append(objects, &object.Object{Unstructured: *rm.Live.Unstructured()})
		}
		byID[rm.ID] = append(byID[rm.ID], rm)
	}
	p.removeWaves(ctx, plan.Teardown(objects, p.read.Kinds.Find), byID)
}

// removeWaves keeps what an object needs for as long as that object stays.
func (p *Pruner) removeWaves(ctx context.Context, waves [][]*plan.Step, byID map[object.ID][]*work.Removal) {
	needed := map[object.ID]*outcome.Blocker{}
	for _, wave := range waves {
		cluster.Each(wave, func(s *plan.Step) {
			for _, rm := range byID[s.ID] {
				b := needed[s.ID]
				if b == nil {
					b = p.remove(ctx, rm)
				}
				rm.Settle(ctx, b)
			}
		})
		for _, s := range wave {
			rm := byID[s.ID][0]
			if rm.Blocker == nil {
				p.state.Pruned[rm.Live.UID] = rm.Outcome.Action == outcome.Pruned
				continue
			}
			b := rm.Blocker.Inherited()
			if b.In(diag.Failed) {
				b = explain.DependencyFailed(rm.ID.String() + " to go first")
			}
			for _, edge := range s.Needs {
				needed[edge.On.ID] = b
			}
		}
	}
}

func (p *Pruner) resourceOf(rm *work.Removal) object.Resource {
	return rm.Entry.Look(p.read.Kinds, cluster.Full).Resource
}

// decideAgain reads an object whole first: applying has taken time, and may have moved it.
func (p *Pruner) decideAgain(ctx context.Context, rm *work.Removal) *outcome.Blocker {
	live, err := p.read.Client.Get(ctx, p.resourceOf(rm), rm.ID, cluster.Full)
	if err != nil {
		return p.explain.Error(ctx, rm.ID, err)
	}
	p.decide(rm, live)
	return nil
}

func (p *Pruner) remove(ctx context.Context, rm *work.Removal) *outcome.Blocker {
	if rm.Fate == work.HandOver {
		return p.withdraw(ctx, rm)
	}
	if !rm.Live.Terminating() && !p.beingDeleted(rm.ID) {
		if b := p.destroy(ctx, rm); b != nil || rm.Fate != work.Destroy {
			return b
		}
	}
	rm.Progress = work.Deleting
	left, err := p.write.Remaining(ctx, p.resourceOf(rm), rm.ID)
	if err != nil {
		return p.explain.Error(ctx, rm.ID, err)
	}
	if left != nil && left.UID == rm.Live.UID {
		// The entry stays until the object is known to be gone.
		rm.Outcome.Action = outcome.Pruned
		return p.explain.Terminating(ctx, rm.ID, left)
	}
	p.conclude(rm)
	return nil
}

// destroy deletes an object, unless a closer look shows that it must be kept.
func (p *Pruner) destroy(ctx context.Context, rm *work.Removal) *outcome.Blocker {
	fate := work.Keep
	why, b := Contents(ctx, p.state, p.explain, rm.ID, rm.Live)
	if b == nil && why == "" {
		fate = work.KeepForPods
		why, b = p.inUse(ctx, rm)
	}
	if b != nil {
		return b
	}
	if why != "" {
		rm.Verdict = verdict(fate, why)
		p.conclude(rm)
		return nil
	}
	rm.Progress = work.Requested
	// The resourceVersion makes sure that no one has claimed or annotated it since it was judged.
	// Without a policy, a Job would leave its pods behind.
	err := p.write.Delete(ctx, p.resourceOf(rm), rm.Live, metav1.DeletePropagationBackground)
	if apierror.Is(err, apierror.Stale) {
		// A controller may write status so often that a whole pass is too long to go without.
		if p.decideAgain(ctx, rm) != nil || rm.Fate != work.Destroy {
			rm.Fate = work.Undecided
			return explain.Changed()
		}
		err = p.write.Delete(ctx, p.resourceOf(rm), rm.Live, metav1.DeletePropagationBackground)
	}
	if err != nil {
		return p.explain.Error(ctx, rm.ID, err)
	}
	return nil
}

func (p *Pruner) withdraw(ctx context.Context, rm *work.Removal) *outcome.Blocker {
	if manager := object.Manager(rm.Addon); rm.Live.Managed().Has(manager) {
		if err := p.write.Withdraw(ctx, p.resourceOf(rm), rm.Live, manager); err != nil {
			return p.explain.Error(ctx, rm.ID, err)
		}
	}
	p.conclude(rm)
	return nil
}

// ForgetKept empties the inventory of a deleted add-on once only kept objects are left in it.
func (p *Pruner) ForgetKept() {
	unfinished := map[string]bool{}
	for _, rm := range p.state.Removals {
		unfinished[rm.Addon] = unfinished[rm.Addon] || rm.Blocker != nil || rm.Progress == work.Postponed
	}
	for _, rm := range p.state.Removals {
		if p.state.Ending(rm.Addon) && !unfinished[rm.Addon] {
			p.state.Store.Drop(rm.Addon, rm.ID)
		}
	}
}
