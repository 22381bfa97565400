package apply

import (
	"testing"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
	"garboard.dev/garboard/test/fixture"
)

var verbs = map[Verb]string{Leave: "leave", Tolerate: "tolerate", Skip: "skip", Create: "create", Update: "update", Replace: "replace"}

func describe(d Decision) string {
	if d.Reason.Text == "" {
		return verbs[d.Verb]
	}
	return verbs[d.Verb] + ": " + d.Reason.Text
}

func TestDecide(t *testing.T) {
	same, changed := Desired{Digest: "1"}, Desired{Digest: "2"}
	createOnly := Desired{Digest: "2", CreateOnly: true}
	applied := inventory.Entry{Digest: "1"}
	yielded := inventory.Entry{Digest: "1", Yielded: true}
	completed := inventory.Entry{Digest: "1", Job: inventory.JobCompleted}
	unseen := inventory.Entry{Digest: "1", Job: inventory.JobStarted}
	intact := Live{Presence: Present, Digest: "1", Intact: true}
	other := Live{Presence: Present, Digest: "1"}
	finished := Live{Presence: Finished, Digest: "1", Intact: true}

	for _, c := range []struct {
		name    string
		desired Desired
		entry   inventory.Entry
		live    Live
		policy  Policy
		want    string
	}{
		{name: "new", desired: same, want: "create"},
		{name: "deleted by someone", desired: same, entry: applied, live: Live{Drift: work.Drifted}, want: "create"},
		{name: "unchanged", desired: same, entry: applied, live: intact, want: "leave"},
		{name: "its manifest has changed", desired: changed, entry: applied, live: other, want: "update"},
		{name: "there before us", desired: same, live: Live{Presence: Present, Foreign: true}, want: "update"},
		{name: "drift", desired: same, entry: applied, live: Live{Presence: Present, Digest: "1", Drift: work.Drifted}, want: "update"},
		{name: "drift in a fight", desired: same, entry: applied, live: Live{Presence: Present, Drift: work.Tolerated}, policy: Policy{Resend: true}, want: "tolerate"},
		{name: "deletion in a fight", desired: same, entry: applied, live: Live{Drift: work.Tolerated}, want: "tolerate"},
		{name: "being deleted is not unchanged", desired: same, entry: applied, live: Live{Presence: Terminating, Intact: true}, want: "update"},
		{name: "a new Service may hold a reserved address", desired: createOnly, live: Live{Presence: Unchecked, Intact: true}, want: "update"},
		{name: "someone else's, in crds/", desired: changed, live: Live{Presence: Present, LeftToOthers: &outcome.Reason{Text: "theirs"}}, policy: Policy{Reapply: true}, want: "skip: theirs"},

		{name: "reapply", desired: same, entry: applied, live: intact, policy: Policy{Reapply: true}, want: "update"},
		{name: "the backstop", desired: same, entry: applied, live: intact, policy: Policy{Resend: true}, want: "update"},
		{name: "adopt", desired: same, entry: applied, live: intact, policy: Policy{Adopt: true}, want: "update"},
		{name: "a yielded field may be free again", desired: same, entry: yielded, live: intact, want: "update"},
		{name: "unless that is not asked", desired: same, entry: yielded, live: intact, policy: Policy{LeaveYielded: true}, want: "leave"},

		{name: "create-only, absent", desired: createOnly, entry: applied, want: "create"},
		{name: "create-only, whatever is asked", desired: createOnly, entry: applied, live: other, policy: Policy{Reapply: true, Adopt: true}, want: "leave: it exists and is create-only"},
		{name: "create-only, unchanged", desired: Desired{Digest: "1", CreateOnly: true}, entry: applied, live: intact, want: "leave"},
		{name: "an add-on's namespace that exists", desired: Desired{CreateOnly: true, Role: plan.Implied}, live: other, want: "leave"},

		{name: "a finished Job, unchanged", desired: same, entry: applied, live: finished, want: "leave"},
		{name: "a finished Job, changed", desired: changed, entry: applied, live: Live{Presence: Finished, Digest: "1"}, want: "replace"},
		{name: "a finished Job, reapplied", desired: same, entry: applied, live: finished, policy: Policy{Reapply: true}, want: "update"},
		{name: "a finished Job, drifted", desired: same, entry: applied, live: Live{Presence: Finished, Digest: "1", Drift: work.Drifted}, want: "update"},
		{name: "a finished Job that is not ours", desired: changed, live: Live{Presence: Finished, Digest: "1", Foreign: true}, want: "update"},
		{name: "a finished Job that we never applied", desired: changed, live: Live{Presence: Finished}, want: "update"},
		{name: "a Job that deleted itself", desired: same, entry: completed, policy: Policy{Resend: true}, want: "leave: it completed and deleted itself"},
		{name: "a Job that deleted itself unseen", desired: same, entry: unseen, want: "leave: outcome unknown: it deleted itself before its end was seen"},
		{name: "a Job that deleted itself, reapplied", desired: same, entry: unseen, policy: Policy{Reapply: true}, want: "create"},
		{name: "a Job that deleted itself, changed", desired: changed, entry: completed, want: "create"},
		{name: "a Job that is deleting itself", desired: same, entry: completed, live: Live{Presence: Expiring, Digest: "1"}, want: "leave"},
		{name: "a Job that is deleting itself, changed", desired: changed, entry: completed, live: Live{Presence: Expiring, Digest: "1"}, want: "update"},

		{name: "stated only at install, and deleted since", desired: same, entry: inventory.Entry{Digest: "1", Spent: true}, policy: Policy{Reapply: true}, want: "leave: its chart states it only at install"},
		{name: "stated only at install, and now anew", desired: changed, entry: inventory.Entry{Digest: "1", Spent: true}, want: "create"},
		{name: "a CRD that a rollback spares", desired: changed, live: Live{Presence: Present, Spared: &outcome.Reason{Text: "in use"}}, want: "leave: in use"},
	} {
		decision := Decide(c.desired, c.entry, c.live, c.policy)
		if got := describe(decision); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		if writes := c.want == "create" || c.want == "update" || c.want == "replace"; decision.Writes() != writes {
			t.Errorf("%s: it writes: %t", c.name, decision.Writes())
		}
	}
}

func TestDecideItemReadsTheLiveObject(t *testing.T) {
	const (
		old      = "a, annotations: {garboard.dev/digest: old}"
		deleted  = ", deletionTimestamp: '2026-01-01T00:00:00Z'"
		complete = "status: {conditions: [{type: Complete, status: 'True'}]}"
	)
	job := func(name string, fields ...string) string { return fixture.YAML(object.Job, name, fields...) }
	for _, c := range []struct {
		name, manifest, live string
		presence             Presence
		want                 string
	}{
		{"absent", job("a"), "", Absent, "create"},
		{"running", job("a"), job(old), Present, "update"},
		{"finished", job("a"), job(old, complete), Finished, "replace"},
		{"deleted by someone", job("a"), job(old+deleted, complete), Terminating, "update"},
		{"deleting itself", job("a"), job(old+deleted, "spec: {ttlSecondsAfterFinished: 0}", complete), Expiring, "update"},
	} {
		state := work.NewState(nil, work.Options{})
		state.Store = &inventory.Store{}
		it := &work.Item{Step: fixture.Step(t, c.manifest)}
		if c.live != "" {
			it.Live = fixture.Live(t, c.live)
		}
		if got := describe(DecideItem(state, it)); got != c.want || presenceOf(it) != c.presence {
			t.Errorf("%s: got %q and presence %d, want %q and %d", c.name, got, presenceOf(it), c.want, c.presence)
		}
	}
}
