package revision

import (
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/work"
)

// On returns what a cluster gets of the revision: the add-ons that are enabled there.
func (o *Opened) On(m member.Member) Opened {
	on := *o
	on.Sources = addon.EnabledOn(o.Sources, m.Facts)
	on.Policies = map[string]work.Policy{}
	for _, source := range on.Sources {
		policy := o.Policies[source.Name]
		policy.Writer.List, policy.Writer.Disabled, policy.Writer.DependsOn = source.List, source.Disabled, source.DependsOn
		on.Policies[source.Name] = policy
	}
	return on
}
