// Package prune decides about the objects that have left their add-ons' sources, and removes them.
package prune

import (
	"slices"
	"strings"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/work"
)

// Recorded is an object that an add-on no longer holds.
type Recorded struct {
	inventory.Entry
	Addon string
	// Tombstone says that the source asks for the deletion.
	Tombstone bool
}

// Claims is who else wants the object.
type Claims struct {
	// Renamed says that the same add-on wants this very object under another identity, such as another API group.
	Renamed bool
	// Heirs names the other add-ons that want it.
	Heirs []string
	// Managed says that an add-on which has dropped it still owns some of its fields.
	Managed bool
	// LookedUp says that the add-on's chart found it with lookup.
	LookedUp bool
}

type Policy struct {
	NoPrune, Adopt bool
	// Uninstalling says that the whole add-on goes.
	Uninstalling bool
	// RollbackTo is the release that the add-on returns to, or 0.
	RollbackTo int
}

// Decide says what becomes of an object, which is nil if it is absent. It does no I/O.
// A deletion needs the inventory, the UID and our ownership of its fields to agree.
func Decide(recorded Recorded, live *cluster.Live, claims Claims, policy Policy) work.Verdict {
	if live == nil {
		return work.Verdict{Fate: work.Gone}
	}
	proven := recorded.Proves(recorded.Addon, live)
	switch {
	case recorded.Dormant:
		return work.Verdict{Fate: work.Forget, Silent: true}
	case recorded.Tombstone && (recorded.Foreign || !proven):
		return decideForeignTombstone(recorded, live, claims, policy)
	case !proven:
		return verdict(work.Forget, "it is not the object that Garboard applied")
	case claims.Renamed:
		return work.Verdict{Fate: work.Forget, Silent: true}
	case len(claims.Heirs) > 0:
		return verdict(work.HandOver, "it belongs to add-on "+strings.Join(claims.Heirs, ", "))
	case recorded.Foreign:
		return verdict(work.Forget, "it was there before Garboard")
	case !claims.Managed && !recorded.Hook: // A hook that Helm has left is adopted without a write.
		return verdict(work.Forget, "another manager has taken all of its fields")
	}
	if why := whySpared(recorded, live.Annotations, claims, policy); why != "" {
		return verdict(work.Keep, why)
	}
	return work.Verdict{Fate: work.Destroy}
}

func verdict(fate work.Fate, why string) work.Verdict {
	return work.Verdict{Fate: fate, Why: outcome.Because(why)}
}

// decideForeignTombstone deletes what was not ours only if the add-on adopts.
func decideForeignTombstone(recorded Recorded, live *cluster.Live, claims Claims, policy Policy) work.Verdict {
	others := slices.DeleteFunc(live.Managed().Addons(), func(addon string) bool { return addon == recorded.Addon })
	if len(others) > 0 {
		return verdict(work.Forget, "it is marked for deletion, but belongs to add-on "+strings.Join(others, ", "))
	}
	if !policy.Adopt {
		return work.Verdict{Fate: work.Forget, Why: outcome.Reason{Text: "it is marked for deletion, but is not Garboard's", Aside: diag.AdoptToDelete}}
	}
	if why := whySpared(recorded, live.Annotations, claims, policy); why != "" {
		return verdict(work.Forget, why)
	}
	return work.Verdict{Fate: work.Destroy}
}

// whySpared applies the rules that keep an object of ours. It is empty if none does.
func whySpared(recorded Recorded, annotations map[string]string, claims Claims, policy Policy) string {
	annotation := annotations[object.AnnotationPrune]
	isHook := annotations[object.AnnotationHelmHook] != ""
	deletedAfterUse := strings.Contains(strings.ToLower(annotations[object.AnnotationHelmDeletePolicy]), "hook-succeeded")
	// A finished Job would stand in for the hook of the next install, and holds no data.
	runsOnce := recorded.Is(object.Job) || recorded.Is(object.Pod)
	switch {
	case policy.NoPrune:
		return "pruning is off"
	case policy.RollbackTo > 0 && recorded.TakenAt > policy.RollbackTo:
		return "it was there before the release that is undone"
	case annotation == "true":
		return ""
	case annotation != "":
		return `it is annotated garboard.dev/prune: "` + annotation + `"`
	case strings.EqualFold(strings.TrimSpace(annotations[object.AnnotationHelmPolicy]), "keep"):
		return "it is annotated " + object.AnnotationHelmPolicy + ": keep"
	case isHook && !deletedAfterUse && !runsOnce && (policy.Uninstalling || recorded.Is(object.Secret)):
		return "it is a Helm hook, which outlives its release"
	case recorded.Bundled && policy.Uninstalling:
		return "it comes from the chart's crds/ folder"
	case claims.LookedUp:
		return "the chart looks it up, and may leave it out only because it exists"
	case recorded.HoldsData() && !recorded.Tombstone:
		return `this kind is deleted only if annotated garboard.dev/prune: "true"`
	}
	return ""
}
