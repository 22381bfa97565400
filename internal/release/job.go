package release

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
)

// JobFinished reports whether an object is a Job, or a Pod that runs once, and has ended.
func JobFinished(live *unstructured.Unstructured) bool {
	return health.RunsOnce(live) && health.Finished(live)
}

// JobState is what to remember of a Job that will delete itself, or of a hook
// that anyone may clear away. It is empty for any other object.
func JobState(live *unstructured.Unstructured) inventory.JobState {
	passing := object.Has(live.Object, "spec", "ttlSecondsAfterFinished") || len(object.HelmEvents(live.Object)) > 0
	if !passing || !health.RunsOnce(live) {
		return ""
	}
	job := live.DeepCopy()
	job.SetDeletionTimestamp(nil)
	switch health.Of(job, health.Surroundings{}).State {
	case health.Ready:
		return inventory.JobCompleted
	case health.Failed:
		return inventory.JobFailed
	default:
		return inventory.JobStarted
	}
}

// Expiring reports whether an object is a Job that is deleting itself.
func Expiring(live *unstructured.Unstructured) bool {
	return live.GetDeletionTimestamp() != nil && JobState(live) != "" && JobFinished(live)
}

// Running reports whether a Job or Pod is at work. One that never got to start is not.
func Running(live *unstructured.Unstructured) bool {
	started := object.Int(live.Object, "status", "ready") > 0 || object.String(live.Object, "status", "phase") == "Running"
	return started && health.RunsOnce(live) && !health.Finished(live)
}
