package cli

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/keeper"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/pipeline"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/source"
)

// watcher is one run of apply --watch.
type watcher struct {
	*target
	sources *sourceFlags
	policy  *policyFlags
	// files is what the last load read, whether or not it succeeded.
	files     *source.Files
	keeper    keeper.Keeper
	journal   report.Journal
	login     *login
	transport *cluster.Renewing

	last atomic.Pointer[outcome.Result]
	// These belong to the keeper while it runs.
	outputErr error
	// authErr is set once the credentials are refused and cannot be renewed.
	authErr error
}

func (t *target) watch(ctx context.Context, sources *sourceFlags, policy *policyFlags) error {
	if policy.given("timeout") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.timeout)
		defer cancel()
	}
	w := &watcher{
		target: t, sources: sources, policy: policy, keeper: keeper.Keeper{Audience: diag.Watch},
		journal: report.Journal{Out: printer(t.Out), Err: printer(t.Err), JSON: t.output.value == "json"},
	}
	w.last.Store(&outcome.Result{})
	sources.settings.Adopt = policy.adopt
	l := w.load(ctx)
	if len(l.Errors) == 0 {
		l.Errors = w.open()
	}
	if len(l.Errors) > 0 {
		return t.finish(l.refusal())
	}
	defer w.keeper.Client.Close()
	w.keeper.EagerUntil = time.Now().Add(keeper.Eagerness)
	w.keeper.Backstop = keeper.DefaultBackstop
	for l != nil {
		l = w.keep(ctx, l)
	}
	if w.authErr != nil {
		printer(t.Err).Errors(diag.Problems{{
			Message: "the watch ends, since it has no access to " + w.keeper.Client.Host() + ", and " + w.authErr.Error(),
			Hint:    "Check the context and the credentials, and start it again.",
		}})
	}
	return cmp.Or(t.written(w.outputErr, exitFailed), exitFor(w.last.Load(), exitFailed))
}

func (w *watcher) open() diag.Problems {
	var err error
	w.login, err = w.connection.login()
	if err == nil {
		w.keeper.Client, w.transport, err = cluster.NewLasting(w.login.first, w.login.reread)
	}
	if err != nil {
		return unconnected(err)
	}
	return nil
}

func (w *watcher) load(ctx context.Context) *loading {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	w.files = &source.Files{}
	w.sources.reading = w.files.Note
	l := w.target.load(ctx, w.sources)
	l.loader.Outdated = w.files.Changed
	printer(w.Err).Warnings(l.newWarnings())
	return l
}

// keep runs the keeper on one version of the files. It returns the next version that is sound, or nil when the watch ends.
func (w *watcher) keep(ctx context.Context, l *loading) *loading {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	defer func() {
		cancel()
		<-ended
	}()
	w.journal.Restart(l.printed.For(diag.Watch))
	job := l.spareMoved(ctx, w.keeper.Client, w.job(l, w.policy), func(*outcome.Result) {})
	onReport := func(r keeper.Report) {
		r.Result = new(*r.Result)
		r.Warnings = slices.Concat(l.Warnings, r.Warnings)
		w.last.Store(r.Result)
		w.outputErr = w.journal.Report(r)
		// A booting cluster may refuse good credentials at first, so this waits until the gate has given up.
		if r.Gated && r.Done && w.transport.Refused() {
			w.authErr = w.login.whyNotRenewable()
		}
		if w.outputErr != nil || w.authErr != nil || superseded(r.Result) {
			cancel()
		}
	}
	w.policy.reapply = false
	go func() {
		defer close(ended)
		w.keeper.Keep(ctx, job, onReport)
	}()
	return w.awaitSoundEdit(ctx, l)
}

// recheckEvery is how often a refused edit is checked again, since a change in the cluster may clear it.
const recheckEvery = 30 * time.Second

func (w *watcher) awaitSoundEdit(ctx context.Context, kept *loading) *loading {
	var refused *loading
	for {
		waiting, cancel := ctx, func() {}
		if refused != nil {
			waiting, cancel = context.WithTimeout(ctx, recheckEvery)
		}
		next := refused
		if w.files.AwaitChange(waiting) {
			next = w.load(ctx)
		}
		cancel()
		if ctx.Err() != nil {
			return nil
		}
		problems := next.Errors
		if len(problems) == 0 {
			problems = w.refusals(ctx, kept, next)
		}
		if len(problems) == 0 {
			return next
		}
		if next != refused {
			printer(w.Err).Errors(problems.For(diag.Watch))
			printer(w.Err).Line("The change is not applied. The last sound version is still kept.")
		}
		refused = nil
		if len(next.Errors) == 0 {
			refused = next
		}
	}
}

// refusals is what the cluster has against an edit, of the add-ons that it has nothing against now. Were the edit taken, their drift would no longer be repaired.
func (w *watcher) refusals(ctx context.Context, kept, next *loading) diag.Problems {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	job := w.job(next, w.policy)
	job.Linter = nil
	job.Options.Isolate = true
	job.Options.CheckOnly = true
	next.loader.Forget()
	var problems diag.Problems
	for _, held := range pipeline.New(w.keeper.Client, job).Pass(ctx).Held {
		now := w.last.Load().Of(held.Addon)
		if held.State == outcome.Failed && slices.Contains(kept.input.Addons, held.Addon) && len(now.Objects) > 0 && len(now.Held) == 0 {
			problems = append(problems, held.Cause)
		}
	}
	return problems
}

// superseded reports whether someone else has changed one of the watch's add-ons.
func superseded(result *outcome.Result) bool {
	return slices.ContainsFunc(result.Errors, func(p diag.Problem) bool { return p.Code == diag.Superseded }) ||
		slices.ContainsFunc(result.Held, func(o outcome.Object) bool { return o.Cause.Code == diag.Superseded })
}
