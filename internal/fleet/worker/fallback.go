package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/keeper"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/pipeline"
)

// A refused revision is tried again after so long. In between, its add-on is kept as it was.
const firstFallback, longestFallback = 10 * time.Second, 5 * time.Minute

// keep is Keeper.Keep, but an add-on that is refused before its first write goes on being kept at its earlier revision.
func (w *worker) keep(ctx context.Context, report func(keeper.Report)) {
	for span := firstFallback; ctx.Err() == nil; span = min(2*span, longestFallback) {
		var refused []outcome.Object
		trying, stop := context.WithCancel(ctx)
		w.keeper.Keep(trying, w.job, func(r keeper.Report) {
			report(r)
			if !r.Transient {
				refused = slices.DeleteFunc(Refused(r.Result), func(o outcome.Object) bool { return w.earlier(o.Addon) == nil })
			}
			if len(refused) > 0 {
				stop()
			}
		})
		stop()
		job, behind := w.fallbackJob(refused)
		meanwhile, stop := context.WithTimeout(ctx, span)
		w.keeper.Keep(meanwhile, job, func(r keeper.Report) {
			r.Result = new(*r.Result)
			isBehind := func(o outcome.Object) bool { return slices.Contains(behind, o.Addon) }
			r.Held = slices.DeleteFunc(slices.Clone(r.Held), isBehind)
			r.Objects = slices.Clone(r.Objects)
			for _, o := range refused {
				if o.ID.Kind == "" {
					r.Held = append(r.Held, o)
				} else {
					r.Objects = append(r.Objects, o)
				}
			}
			report(r)
		})
		stop()
		w.job.Loader.Forget()
	}
}

// Refused returns the failures that have kept add-ons from their first write.
func Refused(r *outcome.Result) (refused []outcome.Object) {
	notBegun := map[string]bool{}
	for _, o := range r.Objects {
		notBegun[o.Addon] = notBegun[o.Addon] || o.Cause.Code == diag.NotBegun
	}
	// A worker keeps the result, which must not hold on to a copy of every object.
	for _, o := range slices.Concat(r.Held, r.Objects) {
		if o.State == outcome.Failed && (o.ID.Kind == "" || notBegun[o.Addon]) {
			refused = append(refused, o)
		}
	}
	return refused
}

// earlier returns an add-on as the cluster had it before its turn, or nil.
func (w *worker) earlier(name string) *addon.Source {
	if a := w.winners[name]; a != nil && a.Earlier != nil {
		if i := slices.IndexFunc(a.Earlier.Sources, func(s addon.Source) bool { return s.Name == name }); i >= 0 {
			return &a.Earlier.Sources[i]
		}
	}
	return nil
}

// fallbackJob has the refused add-ons as they were, and those that depend on them too. It names them all.
func (w *worker) fallbackJob(refused []outcome.Object) (job pipeline.Job, behind []string) {
	for _, o := range refused {
		behind = append(behind, o.Addon)
	}
	isBehind := func(name string) bool { return slices.Contains(behind, name) }
	for range w.sources {
		for _, s := range w.sources {
			if !isBehind(s.Name) && slices.ContainsFunc(s.DependsOn, isBehind) {
				behind = append(behind, s.Name)
			}
		}
	}
	job = w.job
	job.Options.Retire = nil
	job.Options.Policies = maps.Clone(job.Options.Policies)
	var sources []addon.Source
	for _, s := range w.sources {
		a, policy := w.winners[s.Name], job.Options.Policies[s.Name]
		switch earlier := w.earlier(s.Name); {
		case !isBehind(s.Name):
			sources = append(sources, s)
		case earlier != nil:
			s = *earlier
			s.Screen = a.screen()
			sources = append(sources, s)
			policy = a.Earlier.Policies[s.Name]
		}
		// An object may have moved between the two revisions.
		policy.NoPrune = policy.NoPrune || slices.ContainsFunc(behind, func(name string) bool { return w.winners[name] == a })
		job.Options.Policies[s.Name] = policy
	}
	job.Loader = addon.NewLoader(sources, w.settings)
	return job, behind
}
