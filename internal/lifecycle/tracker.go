// Package lifecycle takes each add-on of a run through its release: it opens one, runs its hooks, keeps it in the history, and notes how it has ended.
package lifecycle

import (
	"slices"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/hook"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// Tracker lasts for all the passes of a run. Once Of has been called for an add-on, several goroutines may call it.
type Tracker struct {
	state  *work.State
	addons map[string]*Addon
}

func New(state *work.State) *Tracker { return &Tracker{state: state, addons: map[string]*Addon{}} }

// Addon is one add-on's release in a run. Only one goroutine at a time may use it.
type Addon struct {
	name  string
	state *work.State

	evidence release.Evidence
	// lastHookEnded says that the post hook which the newest release was left waiting for has since succeeded.
	lastHookEnded bool
	// decision is set from the checks before a rendering's first write, until Open.
	decision *release.Decision
	// opened says that this run has made the newest release, and worked that it has had something of it to do.
	opened, worked bool
	secretDigest   string
	// previous is the release before that one, as it ended.
	previous inventory.Release

	// pre and post are those of the newest release, and sequences all of this run.
	pre, post *hook.Sequence
	sequences []*hook.Sequence
	// refusal keeps the whole release back, and refusedHooks are those of its hooks that it is for.
	refusal      *outcome.Blocker
	refusedHooks []outcome.Object
	// doubted says that the upgrade needs a dry run once its pre hooks are over.
	doubted bool
	// deferred says that the run need not wait for the last post hook, since no node could start it.
	deferred bool
	// pending is what is left to do besides objects and hooks, and unkept why the history has yet to get the release.
	pending, unkept *outcome.Blocker
	// lasting holds the hooks that must stay, once they have been looked at. Restored tells of those that were gone.
	lasting  map[*plan.Step]*cluster.Live
	restored []outcome.Object

	// kept is the digest of what this run has put into the history, or has given up on.
	kept string
	// stored is the newest release's objects, for its delete or test hooks.
	stored *stored
}

// Of returns one add-on.
func (t *Tracker) Of(name string) *Addon {
	if t.addons[name] == nil {
		t.addons[name] = &Addon{name: name, state: t.state}
	}
	return t.addons[name]
}

// PastIn returns what a cluster's records say of an add-on.
func PastIn(store *inventory.Store, histories *history.Store, addon string) release.Past {
	past := release.Past{Newest: store.Release(addon)}
	records := histories.Records(addon)
	if len(records) > 0 {
		past.Highest = records[len(records)-1].Number
	}
	switch {
	case past.Newest.Number > 0:
	case store.Knows(addon):
		past.Entries = store.Entries(addon)
	case len(records) > 0:
		past.Lost = true
		past.Newest = records[len(records)-1].Release
		past.Newest.Hooks = inventory.Progress{}
		// The history does not say how far it came. An upgrade's hooks run again, and an install's never do.
		if past.Newest.Outcome() == inventory.Deployed || past.Newest.Action == inventory.Install {
			past.Newest.Stage = inventory.Done
			past.Newest.Failure = ""
			past.Newest.OwesInstall = false
		}
	}
	if record := histories.Find(addon, past.Newest.Number); record.Digest == past.Newest.Digest {
		past.SecretDigest = record.SecretDigest
	}
	return past
}

// Past is PastIn, with what this run has seen and done.
func (a *Addon) Past() release.Past {
	past := PastIn(a.state.Store, a.state.History, a.name)
	past.Evidence = a.evidence
	past.Opened = a.opened
	if a.opened {
		past.SecretDigest = a.secretDigest
	}
	return past
}

func (a *Addon) newest() inventory.Release { return a.state.Store.Release(a.name) }

func (a *Addon) change(edit func(*inventory.Release)) {
	r := a.newest()
	edit(&r)
	a.state.Store.SetRelease(a.name, r)
}

func (a *Addon) moveTo(stage inventory.Stage) {
	a.change(func(r *inventory.Release) {
		r.Stage = stage
		r.Hooks = inventory.Progress{}
	})
}

// HooksOver returns, by add-on, the event whose post hooks have run for what the input holds.
func (t *Tracker) HooksOver(in *plan.Input) map[string]object.HelmEvent {
	events := map[string]object.HelmEvent{}
	for _, m := range in.Hooks {
		r := t.state.Store.Release(m.Addon)
		if (r.HooksOver() || r.Mending) && r.Digest == in.Sources[m.Addon].Digest {
			r.Mending = false
			events[m.Addon] = release.Event(r, inventory.PostHooks)
		}
	}
	return events
}

// Report is where an add-on's release stands after a pass.
type Report struct {
	Release outcome.Release
	Hooks   []outcome.Object
	// Blockers has one for each thing that is left to do or has failed, and nil for each that is done.
	Blockers []*outcome.Blocker
	// Unkept is why the history has yet to get the release, or nil.
	Unkept *outcome.Blocker
}

// Report must not be called during a pass.
func (a *Addon) Report() Report {
	r := a.newest()
	report := Report{Release: Describe(r), Hooks: slices.Concat(a.refusedHooks, a.restored), Blockers: []*outcome.Blocker{a.pending, a.unkept}, Unkept: a.unkept}
	report.Release.Current = a.worked
	report.Release.New = a.opened && (a.previous.Number > 0 || r.Action == inventory.Install)
	report.Release.Fallback = history.LastDeployed(a.state.History.Records(a.name), r.Number).Number
	if a.worked && (r.HooksOver() || a.deferred) && !a.state.DryRun {
		report.Release.Notes = a.state.Input.Sources[a.name].Notes
	}
	for _, s := range a.sequences {
		for _, o := range s.Outcomes() {
			if a.stored != nil {
				o = a.stored.hider.Outcome(o)
			}
			var b *outcome.Blocker
			switch {
			case o.Omitted && o.Action == outcome.None && len(o.Notes) == 0:
				continue // An earlier run has told of it.
			case o.State == outcome.Waiting && a.deferred:
				o.Note("has not run yet. " + o.Cause.Detail + " The next run says how it has ended.")
				o.State = outcome.Applied
				o.Cause = diag.Problem{}
			case !o.Omitted:
				b = s.Blocker()
			}
			report.Hooks = append(report.Hooks, o)
			report.Blockers = append(report.Blockers, b)
		}
	}
	return report
}

// Describe is a release as a result tells of it.
func Describe(r inventory.Release) outcome.Release {
	return outcome.Release{Number: r.Number, Version: r.Version, Action: string(r.Action), Outcome: string(r.Outcome())}
}

// Lasting returns the hooks that must stay, as they were last seen.
func (a *Addon) Lasting() map[*plan.Step]*cluster.Live { return a.lasting }
