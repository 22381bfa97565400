package engine

import (
	"maps"
	"slices"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// pickRetired fills in the add-ons that Options.Retire covers, and their policies.
func pickRetired(s *work.State) {
	policies := map[string]work.Policy{}
	maps.Copy(policies, s.Policies) // Other runs share them.
	for _, addon := range s.Store.Addons() {
		w := s.Store.Writer(addon)
		i := slices.IndexFunc(s.Retire, func(retirement work.Retirement) bool { return retirement.Covers(addon, w.Owner) })
		if i < 0 || slices.Contains(s.Input.Addons, addon) || (s.Retire[i].Orphan && !hasSuccessor(s, addon, w.Owner)) {
			continue
		}
		s.Retired[addon] = w
		policies[addon] = work.Policy{NoPrune: s.Retire[i].Orphan, IgnoreDependents: s.Retire[i].IgnoreDependents || s.Retire[i].Orphan}
	}
	s.Policies = policies
}

// hasSuccessor reports whether an add-on of the input, and of the same owner, has one of this one's objects.
func hasSuccessor(s *work.State, addon, owner string) bool {
	return slices.ContainsFunc(s.Store.Entries(addon), func(entry inventory.Entry) bool {
		states := func(m *plan.Manifest) bool {
			return (m.NamespacedID() == entry.ID || m.Source.ID() == entry.ID) && s.Policies[m.Addon].Writer.Owner == owner
		}
		had := func(other string) bool {
			return s.Store.Writer(other).Owner == owner && s.Store.Claims(other, entry.ID)
		}
		return !entry.Is(object.Namespace) && (slices.ContainsFunc(s.Input.Manifests, states) || slices.ContainsFunc(s.Input.Addons, had))
	})
}
