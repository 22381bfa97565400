// Package preflight has every check that must pass before an add-on's first write.
package preflight

import (
	"context"
	"fmt"
	"slices"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/origin"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/work"
)

// Faults holds, by add-on, what forbids its first write.
type Faults map[string]diag.Problems

func (f Faults) add(addon string, problems ...diag.Problem) {
	if len(problems) > 0 {
		f[addon] = append(f[addon], problems...)
	}
}

// Checker serves one pass.
type Checker struct {
	state   *work.State
	read    *cluster.Reader
	explain *explain.Explainer
}

func New(state *work.State, explainer *explain.Explainer) Checker {
	return Checker{state: state, read: explainer.Cluster, explain: explainer}
}

// Inventories has the checks that need no look at the add-ons' objects.
func (c Checker) Inventories(addons []string) Faults {
	faults := Faults{}
	var environment diag.Problems // Each is about the cluster, and so is said once.
	for _, addon := range addons {
		faults.add(addon, c.checkInventory(addon)...)
		said := len(environment)
		environment.Note(checkEnvironment(addon, c.state.Writer(addon), c.state.Store, c.state.Input.Addons)...)
		faults.add(addon, environment[said:]...)
		faults.add(addon, c.checkLeftOut(addon)...)
	}
	return faults
}

// Objects has the checks that need every item observed and every removal judged. A new check goes into its list.
// What those return is final. The Blocker says that checkCRDs has no answer yet.
func (c Checker) Objects(ctx context.Context, addons []string) (Faults, *outcome.Blocker) {
	checks := []func(ctx context.Context, addon string) diag.Problems{
		c.checkProtected,
		c.checkMassPrune,
		c.checkGenerated,
		c.checkDependents,
		c.checkOnlyAdds,
	}
	faults := Faults{}
	for _, addon := range addons {
		for _, check := range checks {
			faults.add(addon, check(ctx, addon)...)
		}
	}
	// This one is for all add-ons in every pass, because objects can appear while a run waits.
	return faults, c.checkCRDs(ctx, faults)
}

// checkInventory refuses an add-on whose inventory cannot be used, or that has neither one nor objects.
func (c Checker) checkInventory(addon string) diag.Problems {
	s := c.state
	switch err := s.Store.Check(addon, s.Writer(addon)); {
	case err != nil:
		return diag.Problems{diag.From(err)}
	case s.Store.Knows(addon) || !s.Input.Empty(addon) || s.Policies[addon].MayBeEmpty:
		return checkListed(addon, s.Writer(addon), s.Store)
	case s.Mode == work.Apply:
		return diag.Problems{NoObjects(addon)}
	default:
		return diag.Problems{s.Unrecorded(addon)}
	}
}

// NoObjects is the error about an add-on whose source is empty.
func NoObjects(addon string) diag.Problem {
	return diag.Problem{
		Message: "add-on " + addon + " holds no objects",
		Hint:    "Check its path. In a folder, Garboard reads the files that end in .yaml, .yml or .json.",
	}
}

// WarnOfDropped tells of the add-ons that have left the list which this run applies.
func WarnOfDropped(s *work.State) {
	var listed, disabled []string
	for _, addon := range s.Input.Addons {
		listed = append(listed, s.Writer(addon).List...)
		disabled = append(disabled, s.Writer(addon).Disabled...)
	}
	listedWith := func(other string) bool { return slices.Contains(s.Writer(other).List, other) }
	for _, addon := range s.Store.Addons() {
		problem := diag.Problem{Message: "add-on " + addon + " is no longer listed, and stays in the cluster", Remedy: diag.Remedy{Kind: diag.DeleteAddon, Subject: addon}}
		switch {
		case slices.Contains(s.Input.Addons, addon) || slices.Contains(listed, addon):
		case slices.Contains(disabled, addon):
			problem.Message = "add-on " + addon + " is not enabled, and stays in the cluster"
			s.Warn(problem)
		case slices.ContainsFunc(s.Store.Writer(addon).List, listedWith):
			s.Warn(problem)
		}
	}
}

// checkListed refuses a bare PATH that is an entry of a list, and so lacks that entry's values and options.
func checkListed(addon string, w inventory.Writer, store *inventory.Store) diag.Problems {
	if w.Owner != inventory.CLI || w.Sourceless || w.Take || len(w.List) > 0 {
		return nil
	}
	for _, other := range store.Addons() {
		recorded := store.Writer(other)
		sameFolder := !store.Knows(addon) && !w.Origin.Named && w.Origin.Source.From(recorded.Origin.Source) == origin.Same
		if len(recorded.List) == 0 || (other != addon && !sameFolder) {
			continue
		}
		list := "a garboard.yaml"
		if recorded.Origin.List != (origin.Location{}) {
			list = "the garboard.yaml in " + recorded.Origin.List.String()
		}
		hint := "Apply that list. If the add-on is to leave it, pass --take-ownership."
		if other != addon {
			hint = "Apply that list. For a second copy, pass --name."
		}
		return diag.Problems{{
			Message: fmt.Sprintf("add-on %s is an entry of %s, and its PATH alone would lose that entry's values and options", other, list),
			Hint:    hint,
		}}
	}
	return nil
}
