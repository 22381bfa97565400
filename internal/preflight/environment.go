package preflight

import (
	"fmt"
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/origin"
	"garboard.dev/garboard/internal/phrase"
)

// checkEnvironment refuses a list on a cluster that had another environment. Run names the add-ons of the run.
func checkEnvironment(addon string, w inventory.Writer, store *inventory.Store, run []string) diag.Problems {
	if w.Sourceless || len(w.List) == 0 || w.Owner != inventory.CLI {
		return nil
	}
	if w.SwitchEnvironment {
		return checkWholeSwitch(w, store, run)
	}
	for _, witness := range witnesses(addon, w, store) {
		had := store.Writer(witness).Environment
		if had == "" || had == w.Environment {
			continue
		}
		now := "environment " + w.Environment
		if w.Environment == "" {
			now = "a list without environments"
		}
		return diag.Problems{{
			Message: fmt.Sprintf("this cluster has environment %s, and this run is for %s", had, now),
			Hint:    fmt.Sprintf("Check the context, or pass --env %s. If the cluster is to change, pass --switch-env.", had),
		}}
	}
	return nil
}

// checkWholeSwitch refuses a switch that would leave a list in two environments, after which neither could be applied.
func checkWholeSwitch(w inventory.Writer, store *inventory.Store, run []string) diag.Problems {
	behind := slices.DeleteFunc(slices.Clone(w.List), func(other string) bool {
		had := store.Writer(other).Environment
		return had == "" || had == w.Environment || slices.Contains(run, other)
	})
	if len(behind) == 0 {
		return nil
	}
	return diag.Problems{{
		Message: fmt.Sprintf("--switch-env with --only would leave %s in environment %s", phrase.Some(behind, 20), store.Writer(behind[0]).Environment),
		Hint:    "Leave --only out, so that the whole list changes its environment.",
	}}
}

// witnesses returns the add-ons whose inventories say what a cluster had: the add-on itself, or else
// those that it is listed with, or else those that its list has left there, or else those of other lists.
func witnesses(addon string, w inventory.Writer, store *inventory.Store) []string {
	for _, tells := range []func(string) bool{
		func(other string) bool { return other == addon },
		func(other string) bool { return slices.Contains(w.List, other) },
		func(other string) bool {
			return slices.Contains(w.Disabled, other) || w.Origin.List.From(store.Writer(other).Origin.List) == origin.Same
		},
	} {
		found := slices.DeleteFunc(store.Addons(), func(other string) bool { return !tells(other) || store.Writer(other).Environment == "" })
		if len(found) > 0 {
			return found
		}
	}
	others := slices.DeleteFunc(store.Addons(), func(other string) bool { return store.Writer(other).Environment == "" })
	// A list without environments suits any cluster, and lists may name theirs differently once --switch-env has allowed it.
	if w.Environment == "" || slices.ContainsFunc(others, func(other string) bool { return store.Writer(other).Environment == w.Environment }) {
		return nil
	}
	return others
}

// checkLeftOut refuses an add-on that needs one which is neither in the run nor in the cluster.
func (c Checker) checkLeftOut(addon string) (problems diag.Problems) {
	w := c.state.Writer(addon)
	if w.Sourceless || w.Owner != inventory.CLI {
		return nil
	}
	for _, needed := range w.DependsOn {
		if !slices.Contains(c.state.Input.Addons, needed) && !c.state.Store.Knows(needed) {
			problems.Note(diag.Problem{Message: fmt.Sprintf("add-on %s depends on add-on %s, which this cluster does not have", addon, needed), Hint: "Add `--only " + needed + "`."})
		}
	}
	return problems
}
