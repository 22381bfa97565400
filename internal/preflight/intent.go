package preflight

import (
	"context"
	"fmt"
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/origin"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// massPruneFloor is how many objects an add-on may lose at once, whatever its size.
const massPruneFloor = 5

// checkMassPrune stops an add-on that looks like a wrong or cut-off source.
func (c Checker) checkMassPrune(_ context.Context, addon string) diag.Problems {
	if c.state.Policies[addon].AllowMassPrune || c.state.Ending(addon) || c.state.RollsBack(addon) {
		return nil
	}
	if rm := c.moving(addon); rm != nil {
		return diag.Problems{{
			Message: fmt.Sprintf("add-on %s: this run would delete %s, and make it anew in namespace %s", addon, rm.ID, c.state.DefaultNamespace),
			Remedy:  diag.Remedy{Kind: diag.AllowMove, Subject: rm.ID.Namespace},
		}}
	}
	why, stranger := c.massPrune(addon), c.anotherApplication(addon)
	switch {
	case why == "" && stranger == "":
		return c.checkEmptied(addon)
	case why == "":
		return diag.Problems{{
			Message: "add-on " + addon + " " + stranger,
			Hint:    "Give it a name of its own, with --name or in garboard.yaml. If it is to replace the installed one, pass --take-ownership.",
		}}
	case stranger != "":
		why += ". It " + stranger
	}
	return diag.Problems{{
		Message: fmt.Sprintf("add-on %s: %s", addon, why),
		Remedy:  diag.Remedy{Kind: diag.AllowMassPrune},
	}}
}

func (c Checker) massPrune(addon string) string {
	var doomed, common int
	for _, rm := range c.state.Removals {
		// What could not be read counts as deleted: it may be readable by the next pass.
		mayGo := rm.Fate == work.Undecided && !rm.Entry.Foreign && !c.state.Policies[addon].NoPrune
		switch {
		// What has only waited for a rollout left the source in an earlier run.
		case rm.Addon != addon || rm.Entry.Hook || (rm.Entry.Kept && rm.Entry.UsedBy != ""):
		case rm.Silent || (rm.Tombstone && !rm.Entry.Foreign):
			common++
		case !rm.Tombstone && (rm.Fate == work.Destroy || mayGo):
			doomed++
		}
	}
	for _, it := range c.state.ItemsOf(addon) {
		if c.state.Recorded(addon, it.ID) && it.Role == plan.Stated && !it.ID.Is(object.Namespace) {
			common++
		}
	}
	recorded := len(slices.DeleteFunc(c.state.Store.Entries(addon), func(e inventory.Entry) bool { return e.Hook }))
	loss := fmt.Sprintf("would prune %d of its %d objects", doomed, recorded)
	switch {
	case doomed == 0:
		return ""
	case c.state.Input.Empty(addon):
		return "its source is empty, which " + loss
	case common == 0:
		return "its source has nothing but Namespaces in common with what is installed, and " + loss
	case doomed > massPruneFloor && 2*doomed > recorded:
		return "this run " + loss
	}
	return ""
}

// moving returns an object that would be pruned while its namesake is made in the default namespace, or nil.
func (c Checker) moving(addon string) *work.Removal {
	for _, rm := range c.state.RemovalsOf(addon) {
		namesake := rm.ID
		namesake.Namespace = c.state.DefaultNamespace
		_, recorded := c.state.Store.Get(addon, namesake)
		it := c.state.Find(namesake)
		if rm.Fate == work.Destroy && !rm.Tombstone && it != nil && it.Addon == addon && it.Roving && !recorded {
			return rm
		}
	}
	return nil
}

// anotherApplication says why a source looks like a stranger that has an installed add-on's name, or is empty.
func (c Checker) anotherApplication(addon string) string {
	w, recorded := c.state.Writer(addon), c.state.Store.Writer(addon)
	if w.Owner != inventory.CLI || w.Take || w.Origin.Place() == (origin.Location{}) {
		return ""
	}
	var overlap origin.Overlap
	for _, rm := range c.state.Removals {
		leaves := rm.Fate == work.Destroy || rm.Fate == work.Keep || rm.Fate == work.Undecided
		if rm.Addon == addon && leaves && !rm.Tombstone && !rm.Entry.Kept && !rm.Entry.Hook && !rm.ID.Is(object.Namespace) {
			overlap.Leaving = append(overlap.Leaving, rm.ID)
		}
	}
	for _, s := range c.state.Plan.Steps {
		_, common := c.state.Store.Get(addon, s.ID)
		switch {
		case s.Addon != addon || s.Role != plan.Stated || s.ID.Is(object.Namespace):
		case common:
			overlap.Common = append(overlap.Common, s.ID)
		default:
			overlap.Arriving = append(overlap.Arriving, s.ID)
		}
	}
	relation := w.Origin.From(recorded.Origin)
	if !overlap.AnotherApplication(relation) {
		return ""
	}
	then, now := recorded.Origin.Place().String(), w.Origin.Place().String()
	if relation == origin.OtherRepository {
		then = "another git repository"
	}
	if then == now {
		now = "this source"
	}
	return fmt.Sprintf("was applied from %s, and %s looks like another application of that name: it lacks %s", then, now, object.SomeOf(overlap.Leaving))
}

// checkEmptied refuses a run in which a file has lost its content, as after a failed "sops -d > file", and that would act on it.
func (c Checker) checkEmptied(addon string) (problems diag.Problems) {
	if c.state.Policies[addon].MayBeEmpty {
		return nil
	}
	had := c.state.Store.Writer(addon).Files
	for _, file := range c.state.Input.Sources[addon].Files {
		// Without a list of the files that had content, any may have.
		if !file.Blank || (had != nil && !slices.Contains(had, file.Key)) {
			continue
		}
		if harm := c.firstLoss(addon); harm != "" {
			if had == nil {
				harm += "; the inventory is from an earlier Garboard, and does not say whether the file ever had content"
			}
			problems = append(problems, diag.Problem{
				Pos:     diag.Position{File: file.Name},
				Message: "the file is empty, and this run would " + harm,
				Hint:    "Restore it. If it is meant to be empty, put a comment in it, or remove it.",
			})
		}
	}
	return problems
}

// firstLoss names an installed object that the run would prune or change, or is empty.
func (c Checker) firstLoss(addon string) string {
	for _, rm := range c.state.Removals {
		if rm.Addon == addon && (rm.Fate == work.Destroy || rm.Fate == work.Undecided) {
			return "prune " + rm.ID.String()
		}
		// Were its deletion to clear the refusal, nothing would ever bring it back.
		if rm.Addon == addon && rm.Fate == work.Gone && !rm.Silent && !rm.Tombstone && !rm.Entry.Kept && !rm.Entry.Hook {
			return "forget " + rm.ID.String() + ", which has been deleted"
		}
	}
	for _, it := range c.state.ItemsOf(addon) {
		entry := c.state.Entry(it)
		applied := it.Role == plan.Stated && entry.Digest != "" && !it.CreateOnly
		if applied && it.Live != nil && (entry.Digest != it.Digest || it.Restated(entry)) {
			return "change " + it.ID.String()
		}
	}
	return ""
}

// WithFiles returns an add-on's writer with the files that have content.
// One that has lost it stays listed, or a later run would prune unwarned.
func WithFiles(s *work.State, addon string) inventory.Writer {
	w := s.Writer(addon)
	had := s.Store.Writer(addon).Files
	for _, file := range s.Input.Sources[addon].Files {
		w.HasBlankFile = w.HasBlankFile || file.Blank
		if !file.Blank || (slices.Contains(had, file.Key) && !s.Policies[addon].AllowMassPrune) {
			w.Files = append(w.Files, file.Key)
		}
	}
	return w
}
