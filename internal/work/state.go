// Package work holds what one run knows: its options, its plan, and where each object stands. It does no I/O.
// Packages preflight, apply and prune read and change that, and package engine says when.
package work

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
)

// State lasts for all the passes of a run.
type State struct {
	Options
	Input *plan.Input
	Plan  *plan.Plan
	// Store and History are nil until the server has answered.
	Store   *inventory.Store
	History *history.Store
	// Items is in the order of the plan.
	Items    []*Item
	Removals []*Removal
	// Retired holds the add-ons that Options.Retire has picked, and who wrote their inventories.
	Retired map[string]inventory.Writer
	// Creating holds the objects that were New when the pass began. Unlike an item, it may be read by any worker.
	Creating map[object.ID]bool
	// Pruned holds the objects that the run has deleted, or in a dry run would have.
	Pruned map[types.UID]bool

	byStep   map[*plan.Step]*Item
	leaving  map[object.ID][]*Removal
	reserved map[owned]bool

	mu       sync.Mutex
	warnings diag.Problems
}

// NewState has an empty plan, until SetPlan.
func NewState(input *plan.Input, opts Options) *State {
	return &State{Options: opts, Input: input, Plan: &plan.Plan{}, Pruned: map[types.UID]bool{}, reserved: map[owned]bool{}}
}

// owned is an object as one add-on's.
type owned struct {
	addon string
	id    object.ID
}

// SetPlan gives each step an item, which is the earlier one if its manifest is the same. Barriers are judged anew.
func (s *State) SetPlan(p *plan.Plan) {
	earlier := map[*plan.Manifest]*Item{}
	acted := map[owned]outcome.Action{}
	for _, it := range s.Items {
		earlier[it.Manifest] = it
		acted[owned{it.Addon, it.ID}] = it.Action()
	}
	s.Plan = p
	s.Items = make([]*Item, len(p.Steps))
	s.byStep = make(map[*plan.Step]*Item, len(p.Steps))
	for i, step := range p.Steps {
		it := earlier[step.Manifest]
		if it == nil {
			it = &Item{Task: NewTask(step.Addon), Earlier: acted[owned{step.Addon, step.ID}], WroteAt: s.Written[step.ID]}
		}
		it.Step = step
		it.Rule = s.RuleFor(step)
		it.Outcome.ID = step.ID
		it.Outcome.Version = step.Resource.Version
		it.Outcome.Pos = step.Source.Pos
		s.Items[i] = it
		s.byStep[step] = it
	}
	for _, step := range p.Barriers {
		s.byStep[step] = &Item{Task: NewTask(step.Addon), Step: step}
	}
}

// Scratch returns a copy for a dry run, in which only the items that open picks have anything left to do.
func (s *State) Scratch(open func(*Item) bool) *State {
	c := NewState(s.Input, s.Options)
	c.DryRun = true
	c.Store = s.Store.Scratch()
	c.Removals = s.Removals
	c.leaving = s.leaving
	c.Creating = s.Creating
	c.SetPlan(s.Plan)
	for i, it := range s.Items {
		copied := c.Items[i]
		*copied = *it
		copied.Outcome.Notes = nil
		if it.Live != nil {
			copied.Live = new(*it.Live)
			copied.Excuse(it.Fingerprint())
		}
		if !open(it) {
			copied.Blocker = nil
		}
	}
	return c
}

// Unrecorded is the error about an add-on that has no inventory.
func (s *State) Unrecorded(addon string) diag.Problem {
	if len(s.History.Records(addon)) == 0 {
		return s.Store.NoSuchAddon(addon)
	}
	return diag.Problem{
		Code: diag.Inventory, Message: "add-on " + addon + " has a history, but its inventory is lost, so nothing proves which objects are its own",
		Hint: "Restore ConfigMap " + s.InventoryNamespace + "/" + inventory.Name(addon) + ", or apply the add-on with --adopt first.",
	}
}

// Reserve keeps a hook of an add-on that is ending from being pruned, since it has yet to run.
func (s *State) Reserve(addon string, id object.ID) { s.reserved[owned{addon, id}] = true }

// RuleFor returns the user's health check for a step, or nil.
func (s *State) RuleFor(step *plan.Step) *health.Rule {
	for _, rule := range s.Policies[step.Addon].Checks {
		if rule.Matches(step.ID) {
			return rule
		}
	}
	return nil
}

// FindRemovals compares the inventories with the plan. It is repeated in each pass,
// because an object's identity can change when its kind becomes known.
func (s *State) FindRemovals() {
	accounted := map[owned]bool{}
	for _, it := range s.Items {
		accounted[owned{it.Addon, it.ID}] = true
	}
	for _, hook := range s.Plan.Hooks {
		accounted[owned{hook.Addon, hook.ID}] = true
	}
	s.Removals = slices.DeleteFunc(s.Removals, func(rm *Removal) bool {
		return !s.InRun(rm.Addon) || rm.Fate == KeepForPods || (rm.Open() && accounted[owned{rm.Addon, rm.ID}])
	})
	for _, rm := range s.Removals {
		accounted[owned{rm.Addon, rm.ID}] = true
	}
	add := func(addon string, entry inventory.Entry, tombstone *plan.Step) {
		if accounted[owned{addon, entry.ID}] || (entry.Hook && s.reserved[owned{addon, entry.ID}]) {
			return
		}
		accounted[owned{addon, entry.ID}] = true
		rm := &Removal{Task: NewTask(addon), Addon: addon, ID: entry.ID, Entry: entry, Tombstone: tombstone != nil}
		rm.Outcome.ID = entry.ID
		rm.Outcome.Version = entry.Version
		if rm.Tombstone {
			rm.Outcome.Pos = tombstone.Source.Pos
		}
		s.Removals = append(s.Removals, rm)
	}
	for _, step := range s.Plan.Tombstones {
		entry, recorded := s.Store.Get(step.Addon, step.ID)
		if !recorded {
			entry = inventory.Entry{ID: step.ID, Version: step.Resource.Version, Plural: step.Resource.Plural, Foreign: true}
		}
		add(step.Addon, entry, step)
	}
	for _, addon := range s.Loaded() {
		for _, entry := range s.Store.Entries(addon) {
			add(addon, entry, nil)
		}
	}
	s.leaving = map[object.ID][]*Removal{}
	for _, rm := range s.Removals {
		s.leaving[rm.ID] = append(s.leaving[rm.ID], rm)
	}
}

// Item returns the item of a step or a barrier.
func (s *State) Item(step *plan.Step) *Item { return s.byStep[step] }

// Find returns the first item that applies an object, or nil.
func (s *State) Find(id object.ID) *Item { return s.byStep[s.Plan.Find(id)] }

// ItemsOf lists an add-on's items.
func (s *State) ItemsOf(addon string) []*Item {
	return slices.DeleteFunc(slices.Clone(s.Items), func(it *Item) bool { return it.Addon != addon })
}

// RemovalsOf lists an add-on's removals.
func (s *State) RemovalsOf(addon string) []*Removal {
	return slices.DeleteFunc(slices.Clone(s.Removals), func(rm *Removal) bool { return rm.Addon != addon })
}

// Entry returns what the inventory says of an item, or the zero value.
func (s *State) Entry(it *Item) inventory.Entry {
	entry, _ := s.Store.Get(it.Addon, it.ID)
	return entry
}

// Recorded reports whether an add-on's inventory lists an object.
func (s *State) Recorded(addon string, id object.ID) bool {
	_, recorded := s.Store.Get(addon, id)
	return recorded
}

// Leaving lists the removals of an object, one for each add-on that has dropped it.
func (s *State) Leaving(id object.ID) []*Removal { return s.leaving[id] }

// Leaves reports whether an add-on of this run has dropped an object.
func (s *State) Leaves(addon string, id object.ID) bool {
	return slices.ContainsFunc(s.leaving[id], func(rm *Removal) bool { return rm.Addon == addon })
}

// Doomed reports whether this run is to prune an object.
func (s *State) Doomed(id object.ID) bool {
	return slices.ContainsFunc(s.leaving[id], func(rm *Removal) bool { return rm.Fate == Destroy })
}

// Adopts also holds for an object of ours on which Flux or Argo CD has fields, from before its adoption or since.
func (s *State) Adopts(it *Item) bool {
	if !s.Policies[it.Addon].Adopt || it.Role == plan.Implied {
		return false
	}
	return it.Foreign || (it.Live != nil && it.Live.Managed().HasGitOpsFields())
}

// StaysForeign reports whether an object was there before us, and is not being adopted.
func (s *State) StaysForeign(it *Item) bool { return it.Foreign && !s.Adopts(it) }

// InRun reports whether the run knows all that an add-on wants.
func (s *State) InRun(addon string) bool {
	return slices.Contains(s.Input.Addons, addon) && s.Input.Loaded(addon)
}

// Loaded lists the add-ons that are InRun.
func (s *State) Loaded() []string {
	return slices.DeleteFunc(slices.Clone(s.Input.Addons), func(addon string) bool { return !s.Input.Loaded(addon) })
}

// Unloaded is why an add-on is not loaded, or nil.
func (s *State) Unloaded(addon string) *outcome.Blocker {
	if s.Input.Loaded(addon) {
		return nil
	}
	problem := s.Input.Unloaded[addon].Summary()
	if problem.Phase == diag.Failed && problem.Code != diag.Refused && problem.Code != diag.Superseded {
		problem.Code = diag.Source
	}
	return outcome.Block(problem)
}

// Ending reports whether the run removes an add-on altogether.
func (s *State) Ending(addon string) bool {
	_, retired := s.Retired[addon]
	return retired || s.Mode == Delete || s.Mode == Orphan
}

// RollsBack reports whether an add-on's objects come from its history.
func (s *State) RollsBack(addon string) bool { return s.Input.Sources[addon].RollbackTo > 0 }

// Writer is who this run writes an add-on's inventory as.
func (s *State) Writer(addon string) inventory.Writer {
	w, retired := s.Retired[addon]
	if !retired {
		w = s.Policies[addon].Writer
		w.Owner = cmp.Or(w.Owner, inventory.CLI)
	}
	w.Sourceless = w.Sourceless || s.Ending(addon)
	return w
}

// Warn adds a warning, once. It is safe for concurrent use.
func (s *State) Warn(warning diag.Problem) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings.Note(warning)
}

// Warnings must not be called during a pass.
func (s *State) Warnings() diag.Problems { return slices.Clone(s.warnings) }
