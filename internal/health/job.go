package health

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/object"
)

// Finished reports whether a Job has completed or failed for good. One that is
// bound to fail, but whose pods are still stopping, has not.
func Finished(job *unstructured.Unstructured) bool {
	return conditionOf(job, "Complete").isTrue() || conditionOf(job, "Failed").isTrue()
}

func job(live *unstructured.Unstructured, s Surroundings) Verdict {
	// FailureTarget is final, and comes a grace period before Failed.
	for _, name := range []string{"Failed", "FailureTarget"} {
		if c := conditionOf(live, name); c.isTrue() {
			return Verdict{Failed, cmp.Or(c.why(), "the Job has failed")}
		}
	}
	if conditionOf(live, "Complete").isTrue() {
		return Verdict{State: Ready}
	}
	want := max(object.Int(live.Object, "spec", "completions"), 1)
	tally := fmt.Sprintf("%d of %d pods completed", count(live, "succeeded"), want)
	if object.Bool(live.Object, "spec", "suspend") {
		return Verdict{Progressing, because(tally, "suspended until spec.suspend is false")}
	}
	if count(live, "ready") > 0 {
		return Verdict{Progressing, because(tally, cmp.Or(worst(podsOf(live, s.Pods)).text, "still running"))}
	}
	return Verdict{Progressing, because(tally, blocker(live, s))}
}
