package release

import (
	"testing"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/test/fixture"
)

func TestReadingAJob(t *testing.T) {
	const (
		ttl      = "spec: {ttlSecondsAfterFinished: 0}, "
		complete = "status: {conditions: [{type: Complete, status: 'True'}]}"
		hook     = "a, annotations: {helm.sh/hook: pre-install}"
		deleted  = "a, deletionTimestamp: '2026-01-01T00:00:00Z'"
	)
	type reading struct {
		remembered                  inventory.JobState
		running, finished, expiring bool
	}
	for _, c := range []struct {
		kind         object.Kind
		name, fields string
		want         reading
	}{
		{object.Job, "a", complete, reading{finished: true}},
		{object.Job, deleted, complete, reading{finished: true}},
		{object.Job, "a", ttl + "status: {active: 1}", reading{remembered: inventory.JobStarted}},
		{object.Job, deleted, ttl + "status: {ready: 1}", reading{remembered: inventory.JobStarted, running: true}},
		{object.Job, deleted, ttl + complete, reading{remembered: inventory.JobCompleted, finished: true, expiring: true}},
		{object.Pod, hook, "status: {phase: Running}", reading{remembered: inventory.JobStarted, running: true}},
		{object.Pod, hook, "status: {phase: Failed}", reading{remembered: inventory.JobFailed, finished: true}},
		{object.Pod, "a", "status: {phase: Succeeded}", reading{}},
		{object.ConfigMap, hook, "", reading{}},
	} {
		live := fixture.Live(t, fixture.YAML(c.kind, c.name, c.fields)).Unstructured()
		if got := (reading{JobState(live), Running(live), JobFinished(live), Expiring(live)}); got != c.want {
			t.Errorf("%s %s, %s: got %+v, want %+v", c.kind, c.name, c.fields, got, c.want)
		}
	}
}
