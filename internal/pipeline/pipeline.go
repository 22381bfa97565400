// Package pipeline joins the gate, the loader and the engine. Every command, watch, preview and controller runs add-ons through it.
package pipeline

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/engine"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/status"
	"garboard.dev/garboard/internal/work"
)

const (
	// A watch of a workload does not see a pod crash, or a node join. So its cause is read again, less often the longer nothing moves.
	shortestWatch, longestWatch = 2 * time.Second, 15 * time.Second
	// watchDebounce keeps a busy rollout from causing a pass for each event.
	watchDebounce = 200 * time.Millisecond
)

// Job is what to run.
type Job struct {
	// Loader has the add-ons to apply. Other modes have Names in its place.
	Loader  *addon.Loader
	Names   []string
	Options work.Options
	// Linter, if set, adds the findings of `garboard check` to the warnings.
	Linter *Linter

	// Admit, if set, is part of the gate. A *diag.Problem from it fails the run.
	Admit func(context.Context) error
	// Connected is called when the server has answered, and Progress when an
	// object's outcome may have changed. Both may be nil, and calls never overlap.
	Connected func()
	Progress  func(outcome.Object)
}

// Run is a Job on one cluster, over as many passes as it takes.
type Run struct {
	// Tolerated holds the objects whose drift the next pass does not repair.
	Tolerated map[object.ID]bool
	// Watched is engine.Cluster.Watched, for the next pass.
	Watched map[object.ID]string

	job    Job
	client *cluster.Client
	gate   gate
	engine *engine.Run
	last   *outcome.Result
	// movedAt is when something was last done or became ready.
	movedAt time.Time

	// begun says that the engine has the gate's records, and void that they are out of date.
	begun, void bool
	rivals      rivals
	// stopRenewing ends the renewal of locks.
	stopRenewing func()
}

// New sends nothing yet.
func New(client *cluster.Client, job Job) *Run {
	job.Options.InventoryNamespace = cmp.Or(job.Options.InventoryNamespace, inventory.DefaultNamespace)
	r := &Run{job: job, client: client, rivals: rivals{}}
	r.gate = gate{client: client, namespace: job.Options.InventoryNamespace, admit: job.Admit, withHistory: job.Options.Mode != work.Status}
	r.newEngine()
	return r
}

func (r *Run) newEngine() {
	known := &plan.Input{Addons: r.job.Names}
	if r.job.Loader != nil {
		known = r.job.Loader.Known()
	}
	r.engine = engine.New(r.client, known, r.job.Options)
}

// Pass does what can be done now, and returns where the run stands.
func (r *Run) Pass(ctx context.Context) *outcome.Result {
	if r.void {
		r.startOver(ctx)
	}
	kinds, blocker := r.gate.open(ctx)
	switch {
	case blocker != nil && ctx.Err() != nil && r.last != nil:
		return r.last // The deadline cut the probe short, which says nothing new.
	case blocker != nil:
		return r.finish(r.gated(ctx, blocker))
	case r.job.Connected != nil:
		r.job.Connected()
	}
	if r.job.Options.Mode == work.Status {
		return status.Read(ctx, &cluster.Reader{Client: r.client, Kinds: kinds}, r.gate.store, r.job.Names, r.job.Options.Logs)
	}
	if b := r.begin(ctx); b != nil {
		return r.finish(r.engine.Stopped(b, lockInterval))
	}
	if !r.job.Options.HoldLocks {
		defer r.renewLocks(ctx)()
	}
	progress, endProgress := forward(r.job.Progress)
	defer endProgress()
	for {
		result := r.engine.Pass(ctx, engine.Cluster{Kinds: kinds, Tolerated: r.Tolerated, Watched: r.Watched}, r.load(ctx, kinds), progress)
		if len(r.engine.Unrendered()) == 0 || !r.job.Loader.Render(r.engine.Unrendered()) {
			r.void = r.gate.store.Overtaken()
			return r.finish(result)
		}
	}
}

func (r *Run) load(ctx context.Context, kinds *cluster.Kinds) *plan.Input {
	if r.job.Loader == nil {
		return &plan.Input{Addons: r.job.Names}
	}
	r.job.Loader.History = r.gate.histories
	input := r.job.Loader.Live(ctx, r.client, kinds, r.engine.Past)
	r.job.Linter.start(ctx, input, r.client, kinds)
	return input
}

// gated is the result of a pass without a server. A mistake in a chart need not wait for one.
func (r *Run) gated(ctx context.Context, blocker *outcome.Blocker) *outcome.Result {
	if r.job.Loader != nil && ctx.Err() == nil {
		if problems := r.job.Loader.CheckTemplates(ctx); len(problems) > 0 {
			return outcome.Refusal(r.job.Names, problems...)
		}
	}
	return r.engine.Stopped(blocker, r.gate.interval)
}

// finish adds the warnings that come from loading.
func (r *Run) finish(result *outcome.Result) *outcome.Result {
	if r.job.Loader != nil {
		result.Warnings = slices.Concat(r.job.Loader.Warnings(), r.job.Linter.findings(), result.Warnings)
	}
	r.last = result
	return result
}

// forward passes what is sent on a channel to tell, until end is called. Without tell, the channel is nil.
func forward(tell func(outcome.Object)) (progress chan outcome.Object, end func()) {
	if tell == nil {
		return nil, func() {}
	}
	progress = make(chan outcome.Object, cluster.InFlight)
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for o := range progress {
			tell(o)
		}
	})
	return progress, func() {
		close(progress)
		forwarding.Wait()
	}
}

// Converge repeats passes until nothing is left to do or ctx ends.
func (r *Run) Converge(ctx context.Context, afterPass func(*outcome.Result)) *outcome.Result {
	r.job.Options.HoldLocks = true
	r.newEngine()
	defer r.unlock(ctx)
	for {
		result := r.Pass(ctx)
		if result.Done || ctx.Err() != nil {
			return result
		}
		afterPass(result)
		r.Wait(ctx)
		if ctx.Err() != nil {
			return result
		}
	}
}

// Wait blocks until another pass is worth making, or ctx ends.
func (r *Run) Wait(ctx context.Context) {
	pace := r.engine.Pace()
	if pace.Delay == 0 || r.movedAt.IsZero() {
		r.movedAt = time.Now()
	}
	if len(pace.Watch) > 0 && !pace.Polling {
		watching, cancel := context.WithTimeout(ctx, min(max(time.Since(r.movedAt)/4, shortestWatch), longestWatch))
		defer cancel()
		if r.client.AwaitChange(watching, pace.Watch) || watching.Err() != nil {
			pace.Delay = watchDebounce
		}
	}
	parallel.Sleep(ctx, pace.Delay)
}

// Gated reports whether the last pass found no server that would let it in.
func (r *Run) Gated() bool { return r.gate.closed }

// Forbidden reports whether it was Gated for lack of a right.
func (r *Run) Forbidden() bool { return r.gate.forbidden }

// Pace is for a caller that has watches of its own, and so does not Wait.
func (r *Run) Pace() engine.Pace { return r.engine.Pace() }

// Seen lists the objects of the last pass.
func (r *Run) Seen() []engine.Seen { return r.engine.Seen() }

// Monitor takes over from a run that is done. It is nil if a change of status could call for more than a new verdict.
func (r *Run) Monitor(result *outcome.Result) *status.Monitor {
	if !r.job.Options.WaitReady || r.Pace().AwaitsPods {
		return nil
	}
	type key struct {
		addon string
		id    object.ID
	}
	withHealth := map[key]engine.Seen{}
	for _, seen := range r.Seen() {
		if seen.HasHealth {
			withHealth[key{seen.Addon, seen.ID}] = seen
		}
	}
	monitor := status.NewMonitor(r.client, result, r.job.Options.Logs)
	for i, o := range result.Objects {
		if seen, has := withHealth[key{o.Addon, o.ID}]; has && !o.Omitted && (o.Drift == nil || !o.Drift.Tolerated) {
			monitor.Follow(i, seen.Resource, seen.Rule, seen.Version)
		}
	}
	return monitor
}

// Reads returns what the run rests on besides its objects. It must have a Loader, and not be Gated.
func (r *Run) Reads() discover.Reads {
	reads := maps.Clone(r.job.Loader.Reads())
	// Someone who takes an add-on over changes its inventory, and perhaps nothing else.
	query, versions := r.gate.store.Versions(r.last.Addons)
	reads[query] = versions
	return reads
}
