package preflight

import (
	"context"
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// checkOnlyAdds makes an add-on wait that may be installed, but would change what is there.
func (c Checker) checkOnlyAdds(_ context.Context, addon string) diag.Problems {
	s := c.state
	if !s.Policies[addon].OnlyAdds {
		return nil
	}
	changes := func(it *work.Item) bool {
		if it.Role != plan.Stated || it.ID.Is(object.Namespace) || it.Hook.Is() {
			return false
		}
		if it.Live != nil {
			return !it.CreateOnly && it.Live.Annotations[object.AnnotationDigest] != it.Digest
		}
		// More objects for an add-on that is installed are a change to it.
		return s.Store.Knows(addon) && !s.Store.Claims(addon, it.ID)
	}
	if slices.ContainsFunc(s.ItemsOf(addon), changes) || slices.ContainsFunc(s.RemovalsOf(addon), func(rm *work.Removal) bool { return rm.Fate == work.Destroy }) {
		return diag.Problems{diag.Needs(diag.Waiting, diag.Turn, "the cluster's turn, since it would change objects that are there")}
	}
	return nil
}
