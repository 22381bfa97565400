package sets

import (
	"cmp"
	"maps"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
)

// lifecycle sums up what the bindings say of Cluster API's hooks. Each cause names its first cluster, and counts the others.
func (s *scope) lifecycle() (all []v1alpha1.Cause) {
	for _, cluster := range slices.Sorted(maps.Keys(s.bindings)) {
		for _, cause := range s.bindings[cluster].Status.Lifecycle {
			if i := slices.IndexFunc(all, func(c v1alpha1.Cause) bool { return c.Message == cause.Message }); i >= 0 {
				all[i].Others++
				continue
			}
			cause.Object = "cluster " + cluster
			all = append(all, cause)
		}
	}
	// A held upgrade comes first.
	slices.SortStableFunc(all, func(a, b v1alpha1.Cause) int { return cmp.Compare(b.Code, a.Code) })
	return all[:min(len(all), 2*conditions.MaxListed)]
}
