// Package release decides, without I/O, whether a run makes a new release of an add-on, of what kind, and which of its Helm hooks are due.
package release

import (
	"cmp"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// Past is what is known of an add-on before it is rendered.
type Past struct {
	// Newest is the zero value if there is no release.
	Newest inventory.Release
	// SecretDigest is that of Newest, or empty without a history. Highest is the highest number in the history.
	SecretDigest string
	Highest      int
	// Opened says that this very run has made Newest.
	Opened bool
	// Lost says that Newest comes from the history, because there is no inventory.
	Lost bool
	// Entries is set for an inventory that has no release.
	Entries []inventory.Entry
	Evidence
}

// Evidence is what a look at the add-on's objects has shown. The zero value is no look.
type Evidence struct {
	// Present says that some of its main objects are there, and ours or about to be. Absent says that it has some, and none is there.
	Present, Absent bool
	// Differs says that objects without an inventory are not known to be as the source states them.
	Differs bool
	// Restated says that a Secret is to get other values. It is looked for only without a SecretDigest.
	Restated bool
	// Reverted says that a restore has brought back objects of an earlier release.
	Reverted bool
}

// Verb is what a run does about an add-on's newest release.
type Verb int

const (
	// Keep goes on with it, if it has anything left to do.
	Keep Verb = iota
	// Amend gives the release that this run has made the objects of a later rendering.
	Amend
	// Open makes a new one.
	Open
)

// Decision is a Verb, and the release that it leads to. A new one has no time, writer or stage yet.
type Decision struct {
	Verb    Verb
	Release inventory.Release
}

// Rendering is the first one to try for a chart. If that gives the newest release, nothing has changed.
func (p Past) Rendering(helm plan.HelmRelease) plan.Rendering {
	if newest := p.newest(); newest.Number > 0 {
		return newest.Rendering
	}
	if helm.Revision > 0 {
		return plan.Rendering{Revision: helm.Revision, IsUpgrade: helm.Revision > 1}
	}
	if len(p.Entries) > 0 {
		return plan.Rendering{Revision: 1}
	}
	return plan.Rendering{Revision: p.Highest + 1}
}

// Fits reports whether an add-on has been rendered for the release that it makes.
func (p Past) Fits(in *plan.Input, addon string) bool {
	source, decision := in.Sources[addon], p.Decide(in, addon)
	// Objects that are those of the newest release are right, whatever the chart was told.
	return decision.Verb == Keep || isRenderedFor(source, decision.Release.Rendering)
}

func isRenderedFor(source plan.Source, rendering plan.Rendering) bool {
	used := cmp.Or(source.Rendering, source.Told)
	return used == plan.Rendering{} || used == rendering
}

// newest forgets a history that has outlived its add-on.
func (p Past) newest() inventory.Release {
	if p.Lost && p.Absent {
		return inventory.Release{}
	}
	return p.Newest
}

// Decide says what applying an add-on of the input means.
func (p Past) Decide(in *plan.Input, addon string) Decision {
	source, newest := in.Sources[addon], p.newest()
	next := inventory.Release{Number: max(newest.Number, p.Highest) + 1, Action: inventory.Upgrade}
	switch {
	case source.RollbackTo > 0 && newest.Unfinished() && newest.Action == inventory.Rollback && newest.Target == source.RollbackTo:
		return Decision{Amend, describe(newest, in, addon)}
	case source.RollbackTo > 0:
		next.Action = inventory.Rollback
		next.Target = source.RollbackTo
		next.Rendering = source.Rendering
	case newest.Number == 0:
		next = p.first(in, addon)
	case p.holds(source):
		return Decision{Keep, newest}
	case p.Opened && newest.Hooks == inventory.Progress{} && (newest.Stage == inventory.PreHooks || newest.Stage == inventory.Objects) && !newest.Mending:
		return Decision{Amend, describe(newest, in, addon)}
	case !p.installed():
		next.Action = inventory.Install
	}
	next.OwesInstall = next.Action == inventory.Install || (newest.OwesInstall && newest.Action != inventory.Delete)
	next.Rendering = cmp.Or(next.Rendering, plan.Rendering{Revision: next.Number, IsUpgrade: next.Action != inventory.Install})
	return Decision{Open, describe(next, in, addon)}
}

func describe(r inventory.Release, in *plan.Input, addon string) inventory.Release {
	r.Digest = in.Sources[addon].Digest
	r.Version = in.Sources[addon].Version
	r.HasDeleteHooks = false
	for _, m := range in.Hooks {
		r.HasDeleteHooks = r.HasDeleteHooks || (m.Addon == addon && m.Hook.During(object.HelmDelete))
	}
	return r
}

// holds reports whether the newest release is this very source.
func (p Past) holds(source plan.Source) bool {
	sameSecrets := p.SecretDigest == source.SecretDigest || (p.SecretDigest == "" && !p.Restated)
	// An inventory that is behind the history has been restored from a backup, and the objects may not have been.
	current := p.Newest.Action != inventory.Delete && p.Newest.Number >= p.Highest && !p.Reverted
	return current && p.Newest.Digest == source.Digest && sameSecrets
}

// installed reports whether a change is an upgrade.
func (p Past) installed() bool {
	switch newest := p.Newest; {
	case newest.Action == inventory.Install && newest.Stage == inventory.PreHooks:
		return false
	case newest.Action == inventory.Delete || (newest.Action == inventory.Install && newest.Stage == inventory.Objects):
		return !p.Absent
	default:
		return true
	}
}

// first is the release of an add-on that has none, but may be running.
func (p Past) first(in *plan.Input, addon string) inventory.Release {
	source := in.Sources[addon]
	found := p.Rendering(source.Helm)
	asFound := isRenderedFor(source, found)
	r := inventory.Release{Number: max(found.Revision, p.Highest+1), Action: inventory.Install}
	var installed, same bool
	switch {
	case len(p.Entries) > 0:
		var whole bool
		installed, same, whole = compare(p.Entries, in, addon)
		same = same && !p.Restated
		if installed && same && asFound && !whole {
			r.Stage = inventory.Objects // Its install was cut short after the pre hooks.
			r.Rendering = found
			return r
		}
	case source.Helm.Revision > 0:
		installed, same = !p.Absent, source.Helm.Same
	default:
		installed, same = p.Present, !p.Differs
	}
	switch {
	case !installed:
	case same && asFound:
		r.Action = inventory.Adopt
		r.Rendering = found
	default:
		r.Action = inventory.Upgrade
		// A chart may tell an upgrade by its revision.
		if source.IsChart || len(p.Entries) > 0 {
			r.Number = max(r.Number, found.Revision+1)
		}
	}
	return r
}
