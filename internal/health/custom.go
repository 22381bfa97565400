package health

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/object"
)

const changeUnseen = "its controller has not seen the latest change"

// custom judges a kind that has no rule of its own. One without a status is
// ready, because many kinds never get one.
//
// It does not call kstatus, which refuses a status of an unusual shape and
// trusts a condition about an earlier generation.
func custom(live *unstructured.Unstructured) Verdict {
	status := object.Map(live.Object, "status")
	if outdated(status, live.GetGeneration()) {
		return Verdict{Progressing, changeUnseen}
	}
	// The Gateway API's routes and policies report once per parent.
	reports := slices.Concat([]map[string]any{status}, object.Maps(status, "parents"), object.Maps(status, "ancestors"))
	for _, report := range reports {
		if v := byConditions(report, live.GetGeneration()); v.State != Ready {
			return v
		}
	}
	return Verdict{State: Ready}
}

func byConditions(status map[string]any, generation int64) Verdict {
	// The order puts the most telling condition first.
	rules := []struct {
		name    string
		good    bool
		verdict Verdict
	}{
		{"Stalled", false, Verdict{Failed, "stalled"}},
		{"Ready", true, Verdict{Progressing, "not ready"}},
		{"Reconciling", false, Verdict{Progressing, "reconciling"}},
		{"Accepted", true, Verdict{Progressing, "not accepted"}},
		{"ResolvedRefs", true, Verdict{Progressing, "references not resolved"}},
		{"Programmed", true, Verdict{Progressing, "not programmed"}},
		{"Reconciled", true, Verdict{Progressing, "not reconciled"}},
		{"Synced", true, Verdict{Progressing, "not synced"}},
		{"Established", true, Verdict{Progressing, "not established"}},
		{"Available", true, Verdict{Progressing, "not available"}},
		{"Healthy", true, Verdict{Progressing, "not healthy"}},
		{"Degraded", false, Verdict{Progressing, "degraded"}},
	}
	for _, rule := range rules {
		c := conditionIn(status, rule.name)
		// Controllers need not renew the denial of a fault, so its age says nothing.
		if c == nil || !rule.good && !c.isTrue() {
			continue
		}
		if outdated(c, generation) {
			return Verdict{Progressing, changeUnseen}
		}
		if c.isTrue() != rule.good {
			return Verdict{rule.verdict.State, because(rule.verdict.Reason, c.why())}
		}
	}
	return Verdict{State: Ready}
}

// outdated reports whether a status or a condition says that it is about
// another generation.
func outdated(report map[string]any, generation int64) bool {
	switch observed := report["observedGeneration"].(type) {
	case int64:
		return observed != generation
	case string: // as Argo Rollouts writes it
		n, err := strconv.ParseInt(observed, 10, 64)
		return err == nil && n != generation
	default:
		return false
	}
}
