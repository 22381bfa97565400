// Package engine takes a plan through the stages of a pass: preflight, apply, health, prune.
//
// A pass does what can be done now, and returns what is still pending and why.
// It never sleeps; the caller decides when to make the next one.
package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/lifecycle"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/preflight"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// Run is one attempt to bring a cluster to its input, over as many passes as it takes.
type Run struct {
	client   *cluster.Client
	state    *work.State
	releases *lifecycle.Tracker
	// executor makes the one for a pass.
	executor func(*explain.Explainer) executor
	// kinds is from the last pass, and nil before the first.
	kinds *cluster.Kinds

	// editions holds, by add-on, the rendering that has passed preflight, and refused why one has not.
	editions map[string]int
	refused  map[string]diag.Problems
	// unrendered lists the add-ons that the last pass could not take as recalled.
	unrendered []string
	pace       Pace
	// patience is for the next pass's patientReader.
	patience time.Duration
}

// Cluster is what a pass is told of a server that has answered.
type Cluster struct {
	Kinds *cluster.Kinds
	// Tolerated holds the objects whose drift is not repaired.
	Tolerated map[object.ID]bool
	// Watched holds the resourceVersions that the caller's watches have last seen. What is ready at its version is not read again.
	Watched map[object.ID]string
}

// New starts a run with what is known of its input. Other modes than Apply read only the names.
func New(client *cluster.Client, known *plan.Input, opts work.Options) *Run {
	r := &Run{client: client, state: work.NewState(known, opts), editions: map[string]int{}, refused: map[string]diag.Problems{}}
	r.releases = lifecycle.New(r.state)
	r.executor = forCluster(r.state)
	if opts.DryRun {
		r.executor = forDryRun(r.state, client)
	} else {
		r.patience = leastPatience
	}
	return r
}

// Begin gives the run the cluster's records, before its first pass.
func (r *Run) Begin(store *inventory.Store, histories *history.Store) {
	r.state.Store = store
	r.state.History = histories
	if r.state.DryRun {
		store.KeepInMemory()
	}
}

// Past is what an add-on must be rendered for. A pass may learn more.
func (r *Run) Past(addon string) release.Past { return r.releases.Of(addon).Past() }

// Rival returns an add-on that another process is changing, and its lock. The name is empty if there is none.
func (r *Run) Rival(expired func(addon string, lock inventory.Lock) bool) (addon string, lock inventory.Lock) {
	s := r.state
	for _, name := range s.Input.Addons {
		// One that is someone else's is refused anyway. Each lock is looked at, so that all run out together.
		held := s.Store.LockOn(name)
		if !s.DryRun && !s.CheckOnly && held.Live() && s.Store.Check(name, s.Writer(name)) == nil && !expired(name, held) {
			addon, lock = name, held
		}
	}
	return addon, lock
}

// Pass makes one pass. An add-on that an earlier input had loaded must stay as it is, unless it has a new edition.
// Progress, which may be nil, is sent each object whose outcome may have changed.
func (r *Run) Pass(ctx context.Context, c Cluster, input *plan.Input, progress chan<- outcome.Object) *outcome.Result {
	began := time.Now()
	r.kinds = c.Kinds
	r.unrendered = nil
	if r.state.Mode == work.Test {
		return r.test(ctx, c, progress)
	}
	r.state.Input = input.Without(r.refused).AfterHooks(r.releases.HooksOver(input))
	r.addRetired()

	p, stopped := r.preflight(ctx, c)
	if stopped != nil {
		return stopped
	}
	if r.state.CheckOnly {
		return r.result(p.explain.Hider, nil, began)
	}
	p.progress = progress
	p.executor.begin(ctx)
	p.rehearse(ctx)
	p.writeAhead(ctx)
	if r.state.Store.Overtaken() {
		return r.Stopped(outcome.Block(inventory.OvertakenProblem()), inputDelay)
	}
	p.schedule(ctx)
	// Health comes first, so that a rollout which ends the run has also freed what its earlier pods used.
	for _, it := range p.executor.checkHealth(ctx, &healthCheck{state: r.state, explain: p.explain, reader: p.reader, watched: c.Watched, releases: r.releases}) {
		p.Announce(it.Result(r.state.WaitReady))
	}
	if !r.state.Store.Overtaken() {
		p.prune(ctx)
		p.eachRelease(func(a *lifecycle.Addon) { a.After(ctx, p.hooks) })
	}
	p.record(ctx)
	if r.state.Store.Overtaken() {
		return r.Stopped(outcome.Block(inventory.OvertakenProblem()), inputDelay)
	}
	result := r.result(p.explain.Hider, p.unsaved, began)
	if r.patience > 0 {
		r.patience = nextPatience(r.patience, p.reader.gaveUp.Load(), r.pace.Delay == 0)
	}
	return result
}

func (r *Run) test(ctx context.Context, c Cluster, progress chan<- outcome.Object) *outcome.Result {
	p := r.newPass(&cluster.Reader{Client: r.client, Kinds: c.Kinds})
	p.progress = progress
	for _, addon := range r.state.Input.Addons {
		if b := r.releases.Of(addon).Test(ctx, p.hooks); b != nil {
			return r.Stopped(b, maxTransientDelay)
		}
	}
	ctx, cancel := work.Briefly(ctx)
	defer cancel()
	p.save(ctx, r.state.Store.Flush)
	return r.result(p.explain.Hider, p.unsaved, time.Now())
}

// Unlock gives up the locks that the run still has.
func (r *Run) Unlock(ctx context.Context) {
	store := r.state.Store
	if store == nil {
		return
	}
	ctx, cancel := work.Briefly(ctx)
	defer cancel()
	cluster.Each(store.Addons(), func(addon string) {
		store.SetLocked(addon, false)
		if store.LockOn(addon).Holder == inventory.Self() {
			_ = store.Flush(ctx, addon) // It then runs out.
		}
	})
}

// addRetired puts the add-ons that Options.Retire picks into the input, with no objects.
func (r *Run) addRetired() {
	s := r.state
	if s.Retired == nil {
		s.Retired = map[string]inventory.Writer{}
		pickRetired(s)
	}
	lacking := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Retired)), func(addon string) bool { return slices.Contains(s.Input.Addons, addon) })
	if len(lacking) > 0 {
		s.Input = plan.Join(s.Input, &plan.Input{Addons: lacking})
	}
}

// order plans the input. Its errors are in the plan's Faults, and the loader has told its warnings.
func (r *Run) order() {
	served := plan.Offline
	if r.kinds != nil {
		served = r.kinds.Find
	}
	ordered, _ := r.state.Input.Order(served)
	// Of two add-ons that clash over an object, the later fails. That must not be the one that has it.
	if len(ordered.Faults) > 0 && r.state.Isolate && r.state.Store != nil {
		ordered, _ = r.state.Input.HeldFirst(r.state.Store.Claims).Order(served)
	}
	r.state.SetPlan(ordered)
}

// preflight reads all that a pass needs, and checks each add-on before its first write. It returns a result if nothing may be written.
func (r *Run) preflight(ctx context.Context, c Cluster) (*pass, *outcome.Result) {
	// Once something is written, stopping protects nothing.
	together := !r.state.Isolate && len(r.editions) == 0
	if together {
		if result := r.awaitInput(); result != nil {
			return nil, result
		}
	}
	read := &cluster.Reader{Client: r.client, Kinds: c.Kinds}
	for {
		r.order()
		p := r.newPass(read)
		faults, unanswered, undecided := p.survey(ctx, r.unchecked(), c.Tolerated)
		if undecided == nil {
			r.findUnrendered(faults)
		}
		switch {
		case len(r.unrendered) > 0:
			return nil, r.Stopped(outcome.Block(plan.NotReached()), inputDelay)
		case undecided != nil:
			return nil, r.Stopped(undecided, min(2*r.pace.Delay+firstDelay, maxTransientDelay))
		case together && len(faults) > 0:
			return nil, r.refusal(faults)
		case together && unanswered != nil:
			return nil, r.Stopped(unanswered, maxTransientDelay)
		case len(faults) == 0:
			r.admit()
			return p, nil
		}
		for addon, problems := range faults {
			if problems[0].Phase == diag.Failed && problems[0].Code != diag.Superseded {
				problems[0].Code = diag.Refused
			}
			r.refused[addon] = problems
		}
		r.state.Input = r.state.Input.Without(r.refused)
	}
}

// findUnrendered picks the recalled add-ons for which there is something to do or to refuse.
func (r *Run) findUnrendered(faults preflight.Faults) {
	for _, addon := range r.state.Loaded() {
		if !r.state.Input.Sources[addon].Recalled {
			continue
		}
		// After any fault, objects may not have been looked at.
		if len(faults[addon]) > 0 || (len(faults) == 0 && !r.releases.Of(addon).Idle()) {
			r.unrendered = append(r.unrendered, addon)
			delete(r.editions, addon)
		}
	}
}

// Unrendered lists the recalled add-ons that must be rendered before a pass can write anything.
func (r *Run) Unrendered() []string { return r.unrendered }

// awaitInput keeps the first write back until every add-on is checked that can be.
func (r *Run) awaitInput() *outcome.Result {
	faults := preflight.Faults{}
	var soon *outcome.Blocker
	for _, addon := range r.state.Input.Addons {
		switch b := r.state.Unloaded(addon); {
		case b.In(diag.Failed):
			faults[addon] = r.state.Input.Errors(addon)
		case b.In(diag.Transient):
			soon = b
		}
	}
	switch {
	case len(faults) > 0:
		return r.refusal(faults)
	case soon != nil:
		return r.Stopped(soon, inputDelay)
	}
	return nil
}

// unchecked lists the add-ons whose present rendering has not passed preflight.
func (r *Run) unchecked() []string {
	return slices.DeleteFunc(r.state.Loaded(), func(addon string) bool {
		edition, checked := r.editions[addon]
		return checked && edition == r.state.Input.Editions[addon]
	})
}

// admit notes that the add-ons have passed preflight.
func (r *Run) admit() {
	if len(r.editions) == 0 {
		preflight.WarnOfDropped(r.state)
	}
	for _, addon := range r.unchecked() {
		r.editions[addon] = r.state.Input.Editions[addon]
	}
}
