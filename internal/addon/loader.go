// Package addon turns sources into the engine's input: it fetches and renders them, asks the
// cluster what they need, and masks what comes from Secrets. The engine orders and applies that input.
package addon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/render/helm"
)

// Settings is what all the add-ons of a run share.
type Settings struct {
	// Namespace is for add-ons that name none.
	Namespace string
	// Vars override every add-on's own.
	Vars      map[string]string
	Overrides discover.Overrides
	// InventoryNamespace is also where generated passwords are kept.
	InventoryNamespace string
	// Adopt says that the run adopts, whatever each add-on says.
	Adopt bool
	// RenderLimit, if set, is how long one add-on may take to render.
	RenderLimit time.Duration
	// TemplatesLater keeps Early from parsing the templates of charts, which an unchanged add-on never needs. See CheckTemplates.
	TemplatesLater bool
}

// Loader turns sources into the input of one run. An add-on is loaded as soon
// as all that it asks of the cluster can be answered. It then stays as it is,
// unless another add-on of the run may change the answers.
type Loader struct {
	// Outdated, if set, reports whether the files have changed since they were first read.
	// What is rendered from them then is dropped: no one has checked that edit.
	Outdated func() bool
	// History, if set, spares Live the templates of a chart whose last release had the same inputs.
	History *history.Store

	settings Settings
	sources  []Source
	loads    []load
	warnings diag.Problems
	reads    discover.Reads
	frozen   bool
	// rendered holds the add-ons for which the history is not asked.
	rendered map[string]bool
}

// load is the outcome of one attempt to load an add-on.
type load struct {
	input    *plan.Input
	warnings diag.Problems
	// asked says that the input depends on the cluster.
	asked bool
	// volatile says that it reads a variable from an object, or is a chart that depends on other add-ons.
	volatile bool
	// generated is what a chart has generated, which may not be stored yet.
	generated map[string]string
	// edition counts the renderings that gave other objects.
	edition int
	// stale says that it stands only until it has been loaded again.
	stale bool
	// usedFacts says that it has facts in it, and has yet to be checked by refusePassedOn.
	usedFacts bool
	// spoiled says that no attempt is to be made, although the add-on may only wait.
	spoiled bool
	// restUntil is how long it is not loaded again.
	restUntil time.Time
	// runs is attempt.runs. It is kept only for as long as the run may load the add-on again.
	runs []*helm.Run
}

// settled reports whether another attempt would change nothing.
func (l load) settled(addon string) bool {
	return l.input != nil && !l.stale && (l.spoiled || l.input.Loaded(addon) || len(l.input.Errors(addon)) > 0)
}

// mostEditions ends a run whose add-on feeds on its own output.
const mostEditions = 5

// mayChange reports whether the run itself may change what the add-on renders to.
func (l load) mayChange(addon string) bool {
	return l.volatile && l.input.Loaded(addon) && l.edition < mostEditions
}

// refresh renders again, and returns l unless that gives other objects.
func (l load) refresh(a *attempt) load {
	a.unsaved = maps.Clone(l.generated)
	next := a.load()
	if !next.input.Loaded(a.Name) || next.input.Same(l.input) {
		return l
	}
	next.edition = l.edition + 1
	return next
}

// reload renders for another release than l was for.
func (l load) reload(a *attempt) load {
	next := a.load()
	next.edition = l.edition + 1
	return next
}

// NewLoader takes sources that have been fetched.
func NewLoader(sources []Source, settings Settings) *Loader {
	l := &Loader{settings: settings, sources: slices.Clone(sources), loads: make([]load, len(sources)), reads: discover.Reads{}, rendered: map[string]bool{}}
	for i, s := range sources {
		l.sources[i].makeCaches()
		if s.loaded != nil {
			l.loads[i] = *s.loaded
		}
	}
	return l
}

// Reads returns what has been read from the cluster. If that changes, so may the add-ons.
func (l *Loader) Reads() discover.Reads { return l.reads }

// Rest keeps every loaded add-on as it is, until Forget.
func (l *Loader) Rest() {
	l.frozen = true
	for i := range l.loads {
		l.loads[i].runs = nil
	}
}

// Render makes the next attempt run the templates of recalled add-ons. It reports false if it has been told so before.
func (l *Loader) Render(addons []string) (news bool) {
	for i, s := range l.sources {
		if slices.Contains(addons, s.Name) {
			news = news || !l.loads[i].stale
			l.rendered[s.Name] = true
			l.loads[i].stale, l.loads[i].runs = true, nil
		}
	}
	return news
}

// CheckTemplates makes up for Settings.TemplatesLater, and returns the errors so far. After Live it has nothing to do.
func (l *Loader) CheckTemplates(ctx context.Context) diag.Problems {
	if !l.settings.TemplatesLater {
		return nil
	}
	l.settings.TemplatesLater = false
	_, problems := l.Order(l.Early(ctx), plan.Offline)
	return problems
}

// Forget makes the next attempt ask the cluster again.
func (l *Loader) Forget() {
	l.reads = discover.Reads{}
	l.frozen = false
	for i := range l.loads {
		l.loads[i].stale = l.loads[i].asked && time.Now().After(l.loads[i].restUntil)
	}
}

// Early loads what needs no cluster, so that a mistake shows while the server is still down.
func (l *Loader) Early(ctx context.Context) *plan.Input {
	return l.attempt(ctx, target{reader: discover.Early(l.settings.Overrides), early: true}, nil)
}

// Offline loads the rest without a cluster.
func (l *Loader) Offline(ctx context.Context) *plan.Input {
	return l.attempt(ctx, target{reader: discover.New(nil, nil, l.settings.Overrides)}, nil)
}

// Live loads the rest from a cluster. Past says what each add-on is there.
func (l *Loader) Live(ctx context.Context, client *cluster.Client, kinds *cluster.Kinds, past func(addon string) release.Past) *plan.Input {
	l.settings.TemplatesLater = false
	return l.attempt(ctx, target{reader: discover.New(client, kinds, l.settings.Overrides), live: true, client: client, kinds: kinds}, past)
}

func (l *Loader) attempt(ctx context.Context, t target, past func(addon string) release.Past) *plan.Input {
	var wg parallel.Group
	loads := slices.Clone(l.loads)
	busy := false
	render := func(i int, do func(*attempt) load) {
		busy = true
		a := newAttempt(ctx, l.sources[i], l.settings, t)
		a.memo.Add(l.loads[i].runs...)
		if !l.rendered[a.Name] {
			a.history = l.History
		}
		wg.Go(func() { loads[i] = do(a) })
	}
	for i, s := range l.sources {
		if past != nil {
			t.past = past(s.Name)
		}
		switch last := l.loads[i]; {
		case !last.settled(s.Name):
			render(i, (*attempt).load)
		case t.live && last.input.Loaded(s.Name) && !t.past.Fits(last.input, s.Name):
			render(i, last.reload)
		case last.mayChange(s.Name) && t.live && !l.frozen:
			render(i, last.refresh)
		}
	}
	wg.Wait()
	l.refusePassedOn(ctx, t, loads)
	if !busy || l.Outdated == nil || !l.Outdated() {
		l.loads = loads
	}
	for i, s := range l.sources {
		if in := l.loads[i].input; in != nil && in.Loaded(s.Name) && !in.Sources[s.Name].Recalled {
			l.rendered[s.Name] = true
		}
	}
	l.reads.Add(t.reader.Reads())
	l.warnings.Note(t.reader.Warnings()...)
	return l.Known()
}

func (l *Loader) Known() *plan.Input {
	inputs := make([]*plan.Input, len(l.loads))
	for i, load := range l.loads {
		inputs[i] = cmp.Or(load.input, plan.Unloaded(l.sources[i].Name, needsServer()))
		l.warnings.Note(load.warnings...)
	}
	all := plan.Join(inputs...)
	for i, s := range l.sources {
		if l.loads[i].volatile && all.Loaded(s.Name) {
			all.Editions[s.Name] = l.loads[i].edition
		}
	}
	return all
}

// Warnings returns those of every attempt so far. Later calls only add to the end.
func (l *Loader) Warnings() diag.Problems { return l.warnings }

// Order plans an input, and returns all its errors together.
func (l *Loader) Order(in *plan.Input, served plan.Served) (*plan.Plan, diag.Problems) {
	var problems diag.Problems
	for _, addon := range in.Addons {
		problems = append(problems, in.Errors(addon)...)
	}
	ordered, findings := in.Order(served)
	problems = append(problems, findings.Errors...)
	if len(problems)+len(findings.Warnings) > 0 {
		secrets := in.Secrets()
		secrets.Problems(problems)
		secrets.Problems(findings.Warnings)
	}
	l.warnings.Note(findings.Warnings...)
	return ordered, problems
}
