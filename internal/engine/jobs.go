package engine

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
)

func whole(live *cluster.Live) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: live.Content}
}

func jobFinished(live *cluster.Live) bool {
	return health.RunsOnce(whole(live)) && health.Finished(whole(live))
}

// jobOutdated reports whether a finished Job of ours must run again because its manifest has changed.
func (p *pass) jobOutdated(it *item) bool {
	digest := it.live.Annotations[object.AnnotationDigest]
	return !it.foreign && digest != "" && (digest != it.step.Digest || p.owed(it)) && jobFinished(it.live)
}

// jobState is what to remember of a Job that will delete itself, or of a hook
// that anyone may clear away. It is empty for any other object.
func jobState(live *cluster.Live) inventory.JobState {
	passing := object.Has(live.Content, "spec", "ttlSecondsAfterFinished") || len(object.HelmEvents(live.Content)) > 0
	if !passing || !health.RunsOnce(whole(live)) {
		return ""
	}
	job := whole(live).DeepCopy()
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

// expiring reports whether live is a Job that is deleting itself.
func expiring(live *cluster.Live) bool {
	return live.Terminating() && jobState(live) != "" && jobFinished(live)
}

func goneJobReason(state inventory.JobState) string {
	switch state {
	case inventory.JobCompleted:
		return "it completed and deleted itself"
	case inventory.JobFailed:
		return "it failed and deleted itself (--reapply runs it again)"
	default:
		return "outcome unknown: it deleted itself before its end was seen (--reapply runs it again)"
	}
}

// goneJobHealth is nil for a Job that was seen to complete.
func goneJobHealth(state inventory.JobState) *hold {
	switch state {
	case inventory.JobCompleted:
		return nil
	case inventory.JobFailed:
		return newHold(failed, codeUnhealthy, goneJobReason(state), "")
	default:
		return newHold(done, codeOutcomeUnknown, goneJobReason(state), "")
	}
}

// followJob keeps the record of a self-deleting Job up to date. One with a TTL
// of 0 is gone a moment after it ends, so its end is read from the server's history.
func (p *pass) followJob(ctx context.Context, it *item, now *cluster.Live) inventory.JobState {
	entry, _ := p.store.Get(it.Addon, it.ID)
	if now == nil && it.live != nil && entry.Job == inventory.JobStarted {
		now = p.client.FinalState(ctx, it.step.Resource, it.live)
	}
	if now != nil && now.UID == entry.UID {
		entry.Job = jobState(now)
		p.store.Put(it.Addon, entry)
	}
	return entry.Job
}
