package preflight

import (
	"context"
	"fmt"
	"slices"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/prune"
	"garboard.dev/garboard/internal/work"
)

// checkDependents refuses to delete an add-on from under what needs it.
func (c Checker) checkDependents(ctx context.Context, addon string) diag.Problems {
	_, retired := c.state.Retired[addon]
	if (c.state.Mode != work.Delete && !retired) || c.state.Policies[addon].IgnoreDependents {
		return nil
	}
	anyway := "To delete it anyway, pass --ignore-dependents."
	if retired {
		anyway = "To delete it anyway, set allowMassPrune."
	}
	var dependents []string
	for _, other := range c.state.Store.Addons() {
		if !slices.Contains(c.state.Input.Addons, other) && slices.Contains(c.state.Store.Writer(other).DependsOn, addon) {
			if owner := c.state.Store.Writer(other).Owner; owner != c.state.Store.Writer(addon).Owner && owner != inventory.CLI {
				other += " of " + owner
			}
			dependents = append(dependents, other)
		}
	}
	if len(dependents) > 0 {
		return diag.Problems{{
			Message: fmt.Sprintf("add-on %s is needed by add-on %s", addon, phrase.Some(dependents, 5)),
			Hint:    "Delete them together, or take it out of dependsOn and apply. " + anyway,
		}}
	}
	stranded, err := c.stranded(ctx, addon)
	if err != nil {
		return diag.Problems{{
			Message: fmt.Sprintf("cannot tell whether add-on %s is still needed: %s", addon, c.explain.Message(object.ID{}, err)),
			Hint:    "Run the same command again. " + anyway,
		}}
	}
	if len(stranded) == 0 {
		return nil
	}
	return diag.Problems{{
		Message: fmt.Sprintf("add-on %s defines the kind of %s, whose finalizers no one would remove once it is gone", addon, object.SomeOf(stranded)),
		Hint:    "Delete those objects first, or their add-on in the same run. " + anyway,
	}}
}

// stranded lists the objects with finalizers that are of an operator's kinds, and would outlive it.
func (c Checker) stranded(ctx context.Context, addon string) ([]object.ID, error) {
	var queries []cluster.Query
	stopsPods := false
	for _, rm := range c.state.RemovalsOf(addon) {
		stopsPods = stopsPods || (rm.Fate == work.Destroy && prune.RollsOut(rm.ID))
		if !rm.ID.Is(object.CRD) {
			continue
		}
		crd, err := c.read.Get(ctx, rm.ID, cluster.Full)
		if err != nil {
			return nil, err
		}
		if crd == nil {
			continue
		}
		if resource, served := c.read.Kinds.Find(object.DefinedBy(crd.Content).GroupKind()); served {
			queries = append(queries, cluster.Query{Resource: resource})
		}
	}
	if !stopsPods {
		return nil, nil
	}
	found, err := c.read.ListAll(ctx, queries)
	if err != nil && !apierror.Is(err, apierror.Forbidden) {
		return nil, err
	}
	var ids []object.ID
	for id, live := range found {
		// One that has an owner is that owner's business.
		if len(live.Finalizers) > 0 && len(live.OwnerReferences) == 0 && !c.state.Doomed(id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
