package health

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/object"
)

// RunsOnce reports whether an object is meant to end: a Job, or a Pod that is a Helm hook.
func RunsOnce(live *unstructured.Unstructured) bool {
	kind := kindOf(live)
	return kind == object.Job || (kind == object.Pod && len(object.HelmEvents(live.Object)) > 0)
}

// Finished reports whether such an object has completed or failed for good. A
// Job that is bound to fail, but whose pods are still stopping, has not.
func Finished(job *unstructured.Unstructured) bool {
	if phase := object.String(job.Object, "status", "phase"); phase == "Succeeded" || phase == "Failed" {
		return true
	}
	return conditionOf(job, "Complete").isTrue() || conditionOf(job, "Failed").isTrue()
}

func job(live *unstructured.Unstructured, s Surroundings) Verdict {
	pods := podsOf(live, s.Pods)
	hasFailed := func(p *corev1.Pod) bool { return p.Status.Phase == corev1.PodFailed }
	var lastFailure Cause
	if i := slices.IndexFunc(pods, hasFailed); i >= 0 {
		lastFailure = podFailure(pods[i])
	}
	pods = slices.DeleteFunc(pods, hasFailed)

	// FailureTarget is final, and comes a grace period before Failed.
	for _, name := range []string{"Failed", "FailureTarget"} {
		if c := conditionOf(live, name); c.isTrue() {
			cause := cmp.Or(lastFailure, worst(pods, s.Events).Cause, refusal(live, s), podsGone(live, c))
			cause.Detail = because(cmp.Or(c.why(), "the Job has failed"), cause.Detail)
			if len(object.HelmEvents(live.Object)) == 0 {
				cause.Next += " A change to the Job runs it again."
			}
			return Verdict{State: Failed, Cause: cause}
		}
	}
	if conditionOf(live, "Complete").isTrue() {
		return Verdict{State: Ready}
	}
	want := max(object.Int(live.Object, "spec", "completions"), 1)
	podCount := fmt.Sprintf("%d of %d pods completed", count(live, "succeeded"), want)
	if object.Bool(live.Object, "spec", "suspend") {
		return Verdict{Progressing, podCount, said("suspended until spec.suspend is false")}
	}
	// Each new try looks well for a moment, which must not hide how the last one ended.
	symptom := worst(pods, s.Events)
	if symptom.rank < unscheduled && lastFailure.Pod != nil {
		return Verdict{Progressing, podCount, lastFailure}
	}
	if count(live, "ready") > 0 {
		return Verdict{Progressing, podCount, cmp.Or(symptom.Cause, said("still running"))}
	}
	return Verdict{Progressing, podCount, rootCause(live, pods, s)}
}

// podsGone is for a failed Job that has no pod to show.
func podsGone(live *unstructured.Unstructured, failure condition) Cause {
	switch {
	case failure.reason() == "DeadlineExceeded":
		return Cause{Next: "Raise activeDeadlineSeconds, or find what holds it up."}
	case object.String(live.Object, "spec", "template", "spec", "restartPolicy") == "OnFailure":
		return Cause{Next: "Its pod is deleted when it fails. Set restartPolicy: Never to keep the pod and its log."}
	default:
		return Cause{Next: "See its pods and Events with kubectl describe."}
	}
}
