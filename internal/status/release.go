package status

import (
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/lifecycle"
	"garboard.dev/garboard/internal/outcome"
)

func releasesOf(store *inventory.Store, addons []string) map[string]outcome.Release {
	releases := map[string]outcome.Release{}
	for _, addon := range addons {
		if r := store.Release(addon); r.Number > 0 {
			releases[addon] = lifecycle.Describe(r)
		}
	}
	return releases
}

// entriesOf lists what should be in the cluster. Of hooks, that is those that must stay, and the one that the release has come to.
func entriesOf(store *inventory.Store, addon string) []inventory.Entry {
	current := store.Release(addon).Hooks.Job
	entries := slices.DeleteFunc(store.Entries(addon), func(e inventory.Entry) bool {
		return e.Dormant || (e.Hook && e.ID != current && (!e.CreateOnly || e.UID == ""))
	})
	// One that has failed may have been deleted for it.
	if _, recorded := store.Get(addon, current); current.Name != "" && !recorded {
		entries = append(entries, inventory.Entry{ID: current, Hook: true})
	}
	return entries
}

// hookState is nil unless an entry is the hook that a release has come to. It is then all that is known without its object.
func hookState(r inventory.Release, entry inventory.Entry) *outcome.Blocker {
	switch {
	case !entry.Hook || entry.ID != r.Hooks.Job:
		return nil
	case r.Hooks.Failed:
		return outcome.Fail(diag.HookFailed, "it is a hook, and has failed", "Run garboard "+commandFor(r)+", which tries it again.")
	case r.Hooks.UID == "":
		return awaitsApply(diag.NotApplied, "it is a hook, and has not run", "Run garboard "+commandFor(r)+".")
	default:
		return outcome.Block(diag.Problem{Code: diag.OutcomeUnknown})
	}
}

func commandFor(r inventory.Release) string {
	if r.Action == inventory.Delete || r.Action == inventory.Rollback {
		return string(r.Action)
	}
	return "apply"
}
