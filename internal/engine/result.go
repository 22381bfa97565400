package engine

import (
	"fmt"
	"slices"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/preflight"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/work"
)

const (
	firstDelay = 50 * time.Millisecond
	inputDelay = 200 * time.Millisecond
	// Transient faults are retried more eagerly than what waits for others.
	maxTransientDelay = time.Second
	maxWaitingDelay   = 3 * time.Second
)

// Pace is when the next pass is worth making.
type Pace struct {
	Delay time.Duration
	// Polling says that something is pending which no watch would tell of. Otherwise only a broken watch needs the Delay.
	Polling bool
	// Transient says that some of that should pass by itself.
	Transient bool
	// Watch lists the objects whose health is awaited.
	Watch []*cluster.Look
	// AwaitsPods says that something is to be pruned once no pod uses it, which a change of status may bring about.
	AwaitsPods bool

	// settled counts what is done or has failed.
	settled int
}

// Pace is that of the last pass.
func (r *Run) Pace() Pace { return r.pace }

func (p *Pace) add(b *outcome.Blocker) {
	if b == nil || b.In(diag.Failed) {
		p.settled++
		return
	}
	p.Polling = true
	p.Transient = p.Transient || b.In(diag.Transient)
}

func (p *Pace) addHealth(it *work.Item, waitReady bool) {
	switch {
	case it.Blocker != nil:
	case it.Passes():
		p.settled++
	case !waitReady:
	case !it.Judged || it.Unready.In(diag.Transient):
		p.hurry()
	case it.Unready.In(diag.Waiting) && it.Live != nil:
		p.Watch = append(p.Watch, &cluster.Look{Resource: it.Resource, ID: it.ID, Live: it.Live})
	}
}

func (p *Pace) hurry() {
	p.Polling = true
	p.Transient = true
}

// follow sets the Delay, which grows for as long as nothing moves.
func (p *Pace) follow(last Pace) {
	limit := maxWaitingDelay
	if p.Transient {
		limit = maxTransientDelay
	}
	if p.settled <= last.settled {
		p.Delay = min(max(2*last.Delay, firstDelay), limit)
	}
}

func (r *Run) refusal(faults preflight.Faults) *outcome.Result {
	result := outcome.Refusal(r.state.Input.Addons)
	result.Warnings = r.state.Warnings()
	for _, addon := range result.Addons {
		result.Errors = append(result.Errors, faults[addon]...)
	}
	return result
}

// Stopped is the result of a pass that could not begin, and may be tried again after a delay.
func (r *Run) Stopped(b *outcome.Blocker, delay time.Duration) *outcome.Result {
	r.order()
	result := r.result(explain.New(nil, r.state.Input, r.state.Plan).Hider, nil, time.Now())
	waiting := func(o outcome.Object) bool { return o.State == outcome.Waiting }
	result.Held = slices.DeleteFunc(result.Held, waiting)
	result.Done = b.In(diag.Failed)
	if result.Done {
		result.Errors = diag.Problems{b.Problem}
		result.Objects = slices.DeleteFunc(result.Objects, waiting)
	} else {
		result.Blocked = b.Cause()
	}
	for i, o := range result.Objects {
		if waiting(o) {
			result.Objects[i] = o.Blocked(b)
		}
	}
	r.pace = Pace{Delay: delay, Polling: true, Transient: true}
	return result
}

// result also sets the pace.
func (r *Run) result(hider *redact.Hider, unsaved map[string]*outcome.Blocker, began time.Time) *outcome.Result {
	s := r.state
	result := &outcome.Result{Addons: s.Input.Addons, Warnings: s.Warnings(), Owners: owners(s.Store)}
	var pace Pace
	for _, it := range s.Items {
		if !it.Borrowed() {
			result.Objects = append(result.Objects, hider.Outcome(it.Result(s.WaitReady)))
		}
		pace.add(it.Blocker)
		pace.addHealth(it, s.WaitReady)
		// What was written may be what another add-on is rendered from.
		if len(s.Input.Editions) > 0 && it.WroteAt.After(began) {
			pace.hurry()
		}
	}
	for _, rm := range s.Removals {
		pace.add(rm.Blocker)
		pace.AwaitsPods = pace.AwaitsPods || rm.Fate == work.KeepForPods
		if !rm.Silent {
			result.Objects = append(result.Objects, hider.Outcome(rm.Report()))
		}
	}
	r.addReleases(result, hider, &pace)
	for _, skipped := range s.Input.Skipped {
		result.Objects = append(result.Objects, outcome.Object{
			Addon: skipped.Addon, ID: skipped.ID, Version: skipped.Version, Pos: skipped.Pos,
			Action: outcome.Skipped, State: outcome.Applied, Reason: outcome.Because(skipped.Reason), Omitted: true,
		})
	}
	for _, addon := range s.Input.Addons {
		switch unloaded, unsaved := s.Unloaded(addon), unsaved[addon]; {
		case unloaded != nil:
			pace.add(unloaded)
			result.Held = append(result.Held, outcome.Object{Addon: addon, Action: outcome.None}.Blocked(unloaded))
		case unsaved.In(diag.Transient):
			pace.hurry()
			result.Blocked = unsaved.Cause()
		case unsaved != nil:
			reportUnsaved(result, addon, unsaved, s.Mode)
		}
	}
	// After a failure the run still applies what it can, but waiting for health would only delay the news.
	result.Done = !pace.Polling && (len(pace.Watch) == 0 || result.State() == outcome.Failed)
	pace.follow(r.pace)
	r.pace = pace
	return result
}

func (r *Run) addReleases(result *outcome.Result, hider *redact.Hider, pace *Pace) {
	if r.state.Store == nil {
		return
	}
	result.Releases = map[string]outcome.Release{}
	for _, addon := range r.state.Input.Addons {
		report := r.releases.Of(addon).Report()
		if report.Release.Number > 0 {
			report.Release.Notes = hider.Text(report.Release.Notes)
			result.Releases[addon] = report.Release
		}
		if !r.state.Input.Loaded(addon) {
			continue
		}
		for _, o := range report.Hooks {
			result.Objects = append(result.Objects, hider.Outcome(o))
		}
		if report.Unkept != nil {
			result.Blocked = report.Unkept.Cause()
		}
		for _, b := range report.Blockers {
			pace.add(b)
		}
	}
}

// reportUnsaved tells of an inventory that lacks the outcome of the run. It already
// names every object, so the next run loses nothing but time.
func reportUnsaved(result *outcome.Result, addon string, b *outcome.Blocker, mode work.Mode) {
	problem := diag.Problem{Addon: addon, Code: diag.Inventory, Hint: b.Hint, Remedy: b.Remedy}
	problem.Message = fmt.Sprintf("the record of add-on %s is not up to date: %s", addon, b.Message)
	if b.In(diag.Failed) || mode != work.Apply {
		result.Errors = append(result.Errors, problem)
	} else {
		result.Warnings = append(result.Warnings, problem)
	}
}

func owners(store *inventory.Store) map[string]string {
	if store == nil {
		return nil
	}
	owners := map[string]string{}
	for _, addon := range store.Addons() {
		if owner := store.Writer(addon).Owner; owner != "" {
			owners[addon] = owner
		}
	}
	return owners
}

// Seen is what a run knows of an object that exists.
type Seen struct {
	Addon    string
	Resource object.Resource
	ID       object.ID
	// Live is the object as the run left it.
	Live *cluster.Live
	// Version is its resourceVersion at the last look, which may be later.
	Version string
	// HasHealth says that its status matters.
	HasHealth bool
	// Rule is the user's health check, or nil.
	Rule *health.Rule
	// WroteAt is for Options.Written.
	WroteAt time.Time
}

// Seen lists the objects of the last pass. One that add-ons share comes once for each.
func (r *Run) Seen() []Seen {
	var all []Seen
	for _, it := range r.state.Items {
		s := Seen{Addon: it.Addon, Resource: it.Resource, ID: it.ID, Live: it.Settled, Rule: it.Rule, WroteAt: it.WroteAt}
		s.HasHealth = it.Rule != nil || !health.Inert(it.ID.Type())
		if it.Blocker != nil {
			s.Live = it.Live
		}
		if s.Live != nil && it.Live != nil {
			s.Version = it.Live.ResourceVersion
			all = append(all, s)
		}
	}
	for _, addon := range r.state.Loaded() {
		for h, live := range r.releases.Of(addon).Lasting() {
			all = append(all, Seen{Addon: addon, Resource: h.Resource, ID: h.ID, Live: live, Version: live.ResourceVersion})
		}
	}
	return all
}
