package addon

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/render"
)

// loadRelease renders a chart as its newest release was rendered. If that gives other objects, it renders it again, for the next release.
func (a *attempt) loadRelease() load {
	l := a.loadSettled()
	if !a.live || !a.chart || a.pending != nil || !a.restUntil.IsZero() {
		return l
	}
	next := a.again()
	switch installed := a.past.Newest.Number > 0 || len(a.past.Entries) > 0 || a.helm.Revision > 0; {
	case l.input.Loaded(a.Name) && !a.past.Fits(l.input, a.Name):
		next.rendering = a.past.Decide(l.input, a.Name).Release.Rendering
		next.spent = a.spentValues()
		return next.loadSettled()
	case !l.input.Loaded(a.Name) && installed && !a.rendering.IsUpgrade:
		// Its values may be such that only an upgrade takes them.
		next.rendering = plan.Rendering{Revision: max(a.rendering.Revision, a.past.Newest.Number, a.past.Highest) + 1, IsUpgrade: true}
		if upgrade := next.loadSettled(); upgrade.input.Loaded(a.Name) && a.past.Fits(upgrade.input, a.Name) {
			return upgrade
		}
	}
	return l
}

// again returns an attempt that knows what this one has found out about the release, and nothing that it has rendered.
func (a *attempt) again() *attempt {
	next := newAttempt(a.ctx, a.asGiven, a.settings, a.target)
	next.savings = a.savings
	next.unsaved, next.rendering, next.helm, next.spent = a.unsaved, a.rendering, a.helm, a.spent
	return next
}

// revision is helm.Env.Revision.
func (a *attempt) revision() (revision int, isUpgrade bool) {
	if a.rendering == (plan.Rendering{}) {
		a.findHelmRelease()
		a.rendering = a.past.Rendering(plan.HelmRelease{Revision: a.helm.Revision})
	}
	return a.rendering.Revision, a.rendering.IsUpgrade
}

// spentValues lists the generated values that belong to one release alone.
func (a *attempt) spentValues() []string {
	if a.store == nil {
		return nil
	}
	spent := a.store.Passing()
	stored := a.store.Data()
	maps.DeleteFunc(stored, func(key, _ string) bool { return !generated.IsTime(key) })
	if len(stored) > 0 && !a.timeLasts() {
		spent = slices.AppendSeq(spent, maps.Values(stored))
	}
	return spent
}

// timeLasts reports whether the time went into a Secret or a name. It may be what a password was made of.
func (a *attempt) timeLasts() bool {
	then, _ := a.render(a.env(false))
	env := a.env(false)
	env.Generated = func(call generated.Call) (string, error) {
		if generated.IsTime(call.Key) {
			return "", nil
		}
		return a.recall(call)
	}
	now, _ := a.render(env)
	renamed := func(o *object.Object) bool {
		id := o.ID()
		return !id.Is(object.Job) && !id.Is(object.Pod) && !slices.ContainsFunc(now.Objects, func(other *object.Object) bool { return other.ID() == id })
	}
	return redact.SecretsDiffer(then.Objects, now.Objects) || slices.ContainsFunc(then.Objects, renamed)
}

// provenance says what a rendering was made from.
func (a *attempt) provenance(rendered render.Rendered) plan.Provenance {
	p := plan.Provenance{Label: a.label(), Version: a.version, Credentials: a.credentialsIn(rendered.Objects), Helm: plan.HelmRelease{Revision: a.helm.Revision}}
	if a.isAlternative && p.Version == "" {
		p.Version = a.Label
	}
	chart := rendered.Chart
	if chart.Version != "" {
		p.Version = chart.Version
		p.IsChart = true
		p.Told = a.rendering
	}
	readsClock := slices.ContainsFunc(rendered.Generated, func(v generated.Value) bool { return generated.IsTime(v.Key) })
	if chart.ReadsRelease || readsClock || (a.store != nil && len(a.store.Passing()) > 0) {
		p.Rendering = a.rendering
	}
	if chart.ReadsRelease {
		p.Values = chart.Merged // A value may matter only to an upgrade.
	}
	if a.Secret == "" {
		p.Notes = hideNotes(chart.Notes, a.otherNotes)
	}
	return p
}

func (a *attempt) label() string {
	if a.Label == "" {
		return a.Path
	}
	return a.Label + strings.TrimPrefix(a.Path, a.Root)
}

var word = regexp.MustCompile(`\S+`)

// hideNotes shows only the words that renderings with other secrets have too.
func hideNotes(notes string, others []string) string {
	for _, other := range others {
		public := strings.Fields(other)
		notes = word.ReplaceAllStringFunc(notes, func(w string) string {
			if slices.Contains(public, w) {
				return w
			}
			return object.Hidden
		})
	}
	return strings.Trim(notes, "\n")
}

// sentOnce finds what a chart states only while it installs, by rendering it as an upgrade. Once it is installed, the inventory knows.
func (a *attempt) sentOnce(rendered render.Rendered) map[object.ID]plan.Once {
	newest := a.past.Newest
	known := newest.Stage == inventory.Done && newest.Action != inventory.Delete && newest.Rendering == a.rendering && !a.past.Lost
	if !a.live || !rendered.Chart.ReadsRelease || a.rendering.IsUpgrade || known {
		return nil
	}
	env := a.env(false)
	env.Revision = func() (int, bool) { return a.rendering.Revision, true }
	// Such a rendering may well fail, for lack of what the install brings. What it looks up is no part of this one.
	pending, consulted, credentials, runs := a.pending, a.consulted, a.credentials, a.runs
	upgrade, findings := a.render(env)
	a.pending, a.consulted, a.credentials, a.runs = pending, consulted, credentials, runs
	if len(findings.Errors) > 0 {
		return nil
	}
	later := map[object.ID]*object.Object{}
	for _, o := range slices.DeleteFunc(upgrade.Objects, isHook) {
		later[o.ID()] = o
	}
	once := map[object.ID]plan.Once{}
	for _, o := range rendered.Objects {
		switch id := o.ID(); {
		case isHook(o):
		case later[id] == nil:
			once[id] = plan.Once{Whole: true}
		default:
			once[id] = plan.Once{Fields: storedAs(id, object.Differences(o.Object, later[id].Object))}
		}
	}
	return once
}

func isHook(o *object.Object) bool { return len(object.HelmEvents(o.Object)) > 0 }

func storedAs(id object.ID, paths []object.Path) []object.Path {
	for _, path := range paths {
		if id.Is(object.Secret) && path[0].Field == "stringData" {
			path[0].Field = "data"
		}
	}
	return slices.DeleteFunc(paths, func(path object.Path) bool { return path[0].Field == "apiVersion" })
}
