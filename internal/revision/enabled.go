package revision

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/work"
)

// Entry is what a cluster's entry says that decides its add-ons and their sources. Bindings store it.
type Entry = map[string]string

const (
	// labelKey leads a label's key in an Entry. The facts would not do: they lack a label whose value is empty.
	labelKey   = "label:"
	desiredKey = "topology:version"
)

func EntryOf(m member.Member) Entry {
	entry := Entry{}
	maps.Copy(entry, m.Facts)
	for key, value := range m.Labels {
		entry[labelKey+key] = value
	}
	if m.DesiredVersion != "" {
		entry[desiredKey] = m.DesiredVersion
	}
	return entry
}

// Varies reports whether a cluster's entry may decide that some add-on is left out, or which source it has.
func (o *Opened) Varies() bool {
	return slices.ContainsFunc(o.Sources, func(s addon.Source) bool { return len(s.Enabled) > 0 || len(s.Alternatives) > 0 })
}

// Choices has the addon.Source.Choice of each add-on that is enabled on a cluster.
func (o *Opened) Choices(entry Entry) map[string]string {
	choices := map[string]string{}
	for _, source := range o.sourcesOn(entry) {
		choices[source.Name] = source.Choice()
	}
	return choices
}

func (o *Opened) sourcesOn(entry Entry) []addon.Source {
	stated := labels.Set{}
	for key, value := range entry {
		if label, is := strings.CutPrefix(key, labelKey); is {
			stated[label] = value
		}
	}
	sources := addon.EnabledOn(o.Sources, entry)
	for i, source := range sources {
		sources[i] = source.Narrowed(stated, entry[desiredKey])
	}
	return sources
}

// On returns what a cluster gets of the revision: the add-ons that are enabled there, with the alternatives that fit it.
func (o *Opened) On(entry Entry) Opened {
	on := *o
	on.Sources = o.sourcesOn(entry)
	on.Policies = map[string]work.Policy{}
	for _, source := range on.Sources {
		policy := o.Policies[source.Name]
		policy.Writer.List, policy.Writer.Disabled, policy.Writer.DependsOn = source.List, source.Disabled, source.DependsOn
		on.Policies[source.Name] = policy
	}
	return on
}
