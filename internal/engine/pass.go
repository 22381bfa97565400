package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/hook"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/lifecycle"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/preflight"
	"garboard.dev/garboard/internal/prune"
	"garboard.dev/garboard/internal/work"
)

// pass holds the stages of one pass.
type pass struct {
	state    *work.State
	explain  *explain.Explainer
	reader   *patientReader
	executor executor
	pruner   *prune.Pruner
	// releases and hooks are nil in a rehearsal.
	releases *lifecycle.Tracker
	hooks    *hook.Runner
	outside  prerequisites
	progress chan<- outcome.Object
	// unsaved holds, by add-on, why its inventory could not be written.
	unsaved map[string]*outcome.Blocker
}

func (r *Run) newPass(read *cluster.Reader) *pass {
	p := &pass{state: r.state, explain: explain.New(read, r.state.Input, r.state.Plan), unsaved: map[string]*outcome.Blocker{}}
	p.explain.Logs = r.state.Logs
	p.reader = &patientReader{explain: p.explain, patience: r.patience}
	p.executor = r.executor(p.explain)
	p.pruner = prune.New(p.state, p.explain, p.executor.writer())
	p.releases = r.releases
	p.hooks = &hook.Runner{Host: p, State: p.state, Explain: p.explain}
	p.outside = prerequisites{state: p.state, explain: p.explain}
	for _, addon := range p.state.Input.Addons {
		p.releases.Of(addon)
	}
	return p
}

func (p *pass) eachRelease(do func(*lifecycle.Addon)) {
	cluster.Each(p.state.Loaded(), func(addon string) { do(p.releases.Of(addon)) })
}

// Save implements hook.Host.
func (p *pass) Save(ctx context.Context, addon string) *outcome.Blocker {
	return p.explainUnsaved(ctx, addon, p.state.Store.Flush(ctx, addon))
}

// Unmet implements hook.Host.
func (p *pass) Unmet(ctx context.Context, h *plan.Step) *outcome.Blocker {
	return p.outside.unmet(ctx, &work.Item{Step: h})
}

// survey reads every object that the pass may have to act on, and checks these add-ons. Unanswered is a check that
// has no answer yet, and has barred its add-on. Undecided says that no release can be decided on in this pass.
func (p *pass) survey(ctx context.Context, addons []string, tolerated map[object.ID]bool) (faults preflight.Faults, unanswered, undecided *outcome.Blocker) {
	if len(p.state.Plan.Faults) > 0 {
		return p.state.Plan.Faults, nil, nil
	}
	checker := preflight.New(p.state, p.explain)
	faults = checker.Inventories(addons)
	if len(faults) == 0 {
		faults, undecided = p.ask(addons, func(a *lifecycle.Addon) *outcome.Blocker { return a.ReadDeleteHooks(ctx, p.hooks) })
	}
	if len(faults) > 0 || undecided != nil {
		return faults, nil, undecided
	}
	p.observe(ctx, tolerated)
	faults, undecided = p.ask(addons, func(a *lifecycle.Addon) *outcome.Blocker { return a.Look(ctx, p.explain) })
	if len(faults) > 0 || undecided != nil {
		return faults, nil, undecided
	}
	faults, unanswered = checker.Objects(ctx, addons)
	return faults, unanswered, nil
}

// ask puts a question to each add-on's release.
func (p *pass) ask(addons []string, question func(*lifecycle.Addon) *outcome.Blocker) (faults preflight.Faults, undecided *outcome.Blocker) {
	faults = preflight.Faults{}
	for _, addon := range addons {
		switch b := question(p.releases.Of(addon)); {
		case b.In(diag.Failed):
			faults[addon] = diag.Problems{b.Problem}
		case b != nil:
			undecided = b
		}
	}
	if len(faults) > 0 {
		return faults, nil
	}
	return nil, undecided
}

func (p *pass) observe(ctx context.Context, tolerated map[object.ID]bool) {
	p.state.FindRemovals()
	observer := apply.Observer{State: p.state, Explain: p.explain, Writer: p.executor.writer(), Tolerated: tolerated}
	items, removals := observer.Looks(), p.pruner.Looks()
	p.reader.observe(ctx, slices.Collect(maps.Values(items)), slices.Collect(maps.Values(removals)))
	observer.Take(ctx, items)
	p.pruner.Judge(ctx, removals)
	observer.ExcuseCeded(ctx, items)
}

// Announce implements hook.Host.
func (p *pass) Announce(o outcome.Object) {
	if p.progress != nil {
		p.progress <- p.explain.Hider.Outcome(o)
	}
}

// writeAhead records before applying: after a crash, an object that exists but is not recorded could never be pruned.
func (p *pass) writeAhead(ctx context.Context) {
	s := p.state
	for _, addon := range s.Loaded() {
		s.Store.Sign(addon, preflight.WithFiles(s, addon))
	}
	p.pruner.NoteUsers(ctx)
	p.eachRelease(func(a *lifecycle.Addon) { a.Open(ctx, p.hooks) })
	for _, it := range s.Items {
		apply.Announce(s, it)
	}
	p.save(ctx, func(ctx context.Context, addon string) error {
		a := p.releases.Of(addon)
		err := s.Store.Flush(ctx, addon)
		if err == nil && a.Writes() {
			err = s.Store.Confirm(ctx, addon)
		}
		if err == nil {
			a.Keep(ctx, p.hooks)
		}
		return err
	})
	for _, it := range s.Items {
		apply.BarUnannounced(s, it, p.unsaved[it.Addon])
	}
}

func (p *pass) prune(ctx context.Context) {
	held := map[string]*outcome.Blocker{}
	p.eachRelease(func(a *lifecycle.Addon) { a.BeforeDeletion(ctx, p.hooks) })
	for _, addon := range p.state.Loaded() {
		held[addon] = p.releases.Of(addon).HoldsPruning()
	}
	for _, rm := range p.pruner.Prune(ctx, p.unsaved, held) {
		p.executor.removed(rm)
		if !rm.Silent {
			p.Announce(rm.Report())
		}
	}
}

// record saves the outcome of the pass, even if the run has just been told to stop.
func (p *pass) record(ctx context.Context) {
	stopping := ctx.Err() != nil
	ctx, cancel := work.Briefly(ctx)
	defer cancel()
	p.pruner.ForgetKept()
	p.save(ctx, func(ctx context.Context, addon string) error {
		a := p.releases.Of(addon)
		a.Conclude(ctx, stopping)
		if p.state.Ending(addon) && a.Ended(ctx, p.hooks) {
			return p.state.Store.Remove(ctx, addon)
		}
		return p.state.Store.Flush(ctx, addon)
	})
}

func (p *pass) save(ctx context.Context, save func(context.Context, string) error) {
	var mu sync.Mutex
	cluster.Each(p.state.Loaded(), func(addon string) {
		b := p.explainUnsaved(ctx, addon, save(ctx, addon))
		mu.Lock()
		defer mu.Unlock()
		p.unsaved[addon] = b
	})
}

func (p *pass) explainUnsaved(ctx context.Context, addon string, err error) *outcome.Blocker {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*diag.Problem](err); ok {
		return outcome.Block(*refusal)
	}
	b := p.explain.Other(ctx, err)
	b.Detail = strings.TrimSpace(fmt.Sprintf("This holds up the inventory in ConfigMap %s/%s, which is written first. %s",
		p.state.InventoryNamespace, inventory.Name(addon), b.Detail))
	if b.Code == apierror.NamespaceMissing.Code() {
		b.Phase = diag.Transient // kube-system is moments away.
	}
	return b
}
