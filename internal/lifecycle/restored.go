package lifecycle

import (
	"fmt"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/work"
)

// recorded is an entry of the inventory, and the object of that name.
type recorded struct {
	entry  inventory.Entry
	live   *cluster.Live
	proven bool
}

// onlyLooksOurs reports whether an object has our mark, but no add-on's field manager.
func onlyLooksOurs(live *cluster.Live) bool {
	return live.Annotations[object.AnnotationDigest] != "" && len(live.Managed().Addons()) == 0
}

// lookAtRemovals keeps a deletion from forgetting a restored add-on, which would stay in the cluster.
func (a *Addon) lookAtRemovals() *outcome.Blocker {
	if a.state.Mode != work.Delete {
		return nil
	}
	var all []recorded
	for _, rm := range a.state.RemovalsOf(a.name) {
		if rm.Live != nil && !rm.Entry.Hook {
			all = append(all, recorded{rm.Entry, rm.Live, rm.Entry.Proves(a.name, rm.Live)})
		}
	}
	problem := a.restoredWithoutManagers(all, diag.Remedy{})
	if problem == nil {
		return nil
	}
	return outcome.Block(problem.WithHint("To delete them, first apply the add-on with --adopt. To leave them in the cluster, pass --orphan."))
}

// restoredWithoutManagers finds the objects that were ours, and now only look it. One such among others is someone's copy.
func (a *Addon) restoredWithoutManagers(all []recorded, remedy diag.Remedy) *diag.Problem {
	var ids []object.ID
	byVelero, anyProven := false, false
	for _, r := range all {
		if r.live == nil || r.entry.UID == "" || r.entry.Foreign {
			continue
		}
		anyProven = anyProven || r.proven
		if !r.proven && r.live.Annotations[object.AnnotationDigest] != "" {
			ids = append(ids, r.entry.ID)
			byVelero = byVelero || r.live.Labels["velero.io/restore-name"] != ""
		}
	}
	if !byVelero && (anyProven || len(ids) < 2) {
		return nil
	}
	return &diag.Problem{
		Code: diag.Inventory, Remedy: remedy,
		Message: fmt.Sprintf("add-on %s looks restored from a backup: %s came back with another UID and without Garboard's field manager", a.name, object.SomeOf(ids)),
	}
}
