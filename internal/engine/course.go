package engine

import (
	"slices"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
)

// course is what a run means for an add-on. It is decided before the first
// write, which would make any add-on look installed.
type course struct {
	// installed says that some of its main objects were there, whoever applied them.
	installed bool
	// upgrading says that its source has changed since. Drift and an interrupted install are no upgrade.
	upgrading bool
}

func (p *pass) courseOf(addon string) course {
	var c course
	changed := slices.ContainsFunc(p.removals, func(rm *removal) bool { return rm.Addon == addon && rm.fate == destroy })
	for _, it := range p.all() {
		if it.Addon != addon || it.borrowed() {
			continue
		}
		entry, recorded := p.store.Get(addon, it.ID)
		// An object that we only set fields on may be older than the add-on.
		c.installed = c.installed || (it.step.Main() && it.live != nil && (!it.foreign || p.adopts(it)))
		changed = changed || !recorded || entry.Upgrade || (entry.Digest != "" && entry.Digest != it.step.Digest && !entry.CreateOnly)
	}
	c.upgrading = c.installed && changed
	return c
}

// dormant reports whether an item is a Helm hook whose moment this run is not.
func (p *pass) dormant(it *item) bool {
	hook := it.step.Hook
	if hook.Install == hook.Upgrade || it.step.CreateOnly || it.live != nil {
		return false
	}
	entry, recorded := p.store.Get(it.Addon, it.ID)
	installed := p.guarded[it.Addon].installed
	switch {
	case !recorded:
		return installed == hook.Install
	case hook.Install:
		return entry.Dormant
	default:
		return entry.Dormant && (!installed || entry.Digest == it.step.Digest)
	}
}

// spent reports whether an item is a Job or Pod for the first install that has had its turn. One that failed gets another.
func (p *pass) spent(it *item) bool {
	if hook := it.step.Hook; !hook.Install || hook.Upgrade || (!it.ID.Is(object.Job) && !it.ID.Is(object.Pod)) {
		return false
	}
	entry, _ := p.store.Get(it.Addon, it.ID)
	if it.live != nil {
		entry.Job = jobState(it.live)
	}
	return entry.Job == inventory.JobCompleted && !p.adopts(it)
}
