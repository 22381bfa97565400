package preflight

import (
	"context"
	"fmt"
	"slices"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// checkProtected refuses an add-on that states an object of one that it must leave alone.
// It goes by the objects' field managers, since the other add-on's inventory may lie elsewhere.
func (c Checker) checkProtected(ctx context.Context, addon string) (problems diag.Problems) {
	s := c.state
	protected := s.Policies[addon].Protected
	if len(protected) == 0 {
		return nil
	}
	check := func(step *plan.Step, live *cluster.Live) {
		if holder := c.holderAmong(protected, step, live); holder != "" {
			problems.Note(diag.Problem{
				Pos: step.Source.Pos, Message: fmt.Sprintf("%s belongs to add-on %s of a ClusterAddonSet", step.ID, holder),
				Hint: "Leave the object out with `exclude`, or ask that set's authors for the change.",
			})
		}
	}
	for _, it := range s.ItemsOf(addon) {
		// An entry can only be from before the other add-on came.
		hadFirst := it.Live != nil && s.Store.Claims(addon, it.ID) && it.SameContent()
		if !hadFirst && !mayShare(it) {
			check(it.Step, it.Live)
		}
	}
	for _, hook := range s.Plan.Hooks {
		if _, served := c.read.Kinds.Find(hook.ID.GroupKind()); hook.Addon != addon || !served {
			continue
		}
		live, err := c.read.Get(ctx, hook.ID, cluster.Metadata)
		if err != nil {
			return diag.Problems{diag.Needs(diag.Waiting, diag.Owned, fmt.Sprintf("to know whose %s is: %s", hook.ID, c.explain.Message(hook.ID, err)))}
		}
		check(hook, live)
	}
	return problems
}

// mayShare holds for what is never written over, and for a Namespace or a CRD that is stated as it is.
func mayShare(it *work.Item) bool {
	container := it.ID.Is(object.Namespace) || it.ID.Is(object.CRD)
	return it.LeftToOthers != nil || (container && (it.CreateOnly || it.Live == nil || it.SameContent()))
}

// holderAmong names the one of some add-ons that has a step's object, which is nil if it is absent.
func (c Checker) holderAmong(addons []string, step *plan.Step, live *cluster.Live) string {
	for _, other := range addons {
		first := c.state.Plan.Find(step.ID)
		switch {
		case other == step.Addon:
		case first != nil && first.Addon == other,
			live != nil && slices.Contains(live.Managed().Addons(), other),
			step.ID.Is(object.ConfigMap) && step.ID.Name == inventory.Name(other):
			return other
		}
	}
	return ""
}
