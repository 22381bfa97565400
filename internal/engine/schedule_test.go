package engine

import (
	"slices"
	"strings"
	"testing"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
	"garboard.dev/garboard/test/fixture"
)

func blocker(phase diag.Phase, code diag.Code) *outcome.Blocker {
	return outcome.Block(diag.Problem{Phase: phase, Code: code})
}

func crd(plural, kind string) string {
	return fixture.YAML(object.CRD, plural+".x.io", "spec: {group: x.io, names: {plural: "+plural+", kind: "+kind+"}}")
}

func TestNoOtherCRDGetsInWhileAChartsPasswordsAreStored(t *testing.T) {
	chart := fixture.Addon(t, "chart", crd("widgets", "Widget")+fixture.YAML("Widget.x.io", "widget"))
	chart.Memory = fixture.Objects(t, "", fixture.YAML(object.Secret, "memory"))[0]
	state := work.NewState(nil, work.Options{})
	state.SetPlan(fixture.Plan(t, fixture.Addon(t, "other", crd("gadgets", "Gadget")+fixture.YAML(object.ConfigMap, "config")), chart))
	open, unvisited, dependants := graph(state)
	var q queue
	for _, it := range open {
		if unvisited[it] == 0 {
			q.add(it, rankOf(it, dependants))
		}
	}
	var started []string
	for it, _ := q.take(); it != nil; it, _ = q.take() {
		started = append(started, it.ID.Name)
	}
	if got := strings.Join(started, " "); got != "memory config" {
		t.Errorf("it starts %q", got)
	}
}

func TestCRDsWithCustomResourcesGoFirstAndWorkloadsLast(t *testing.T) {
	state := work.NewState(nil, work.Options{})
	state.SetPlan(fixture.Plan(t, fixture.Addon(t, "app", fixture.YAML(object.Deployment, "operator")+crd("gadgets", "Gadget")+
		fixture.YAML(object.ConfigMap, "config")+crd("widgets", "Widget")+fixture.YAML("Widget.x.io", "widget"))))
	open, unvisited, dependants := graph(state)
	var q queue
	for _, it := range open {
		if unvisited[it] == 0 {
			q.add(it, rankOf(it, dependants))
		}
	}
	for _, c := range []struct {
		starts       string
		thenFinishes rank
	}{
		{"widgets.x.io config", awaitedCRD},
		{"gadgets.x.io", otherCRD},
		{"operator", workload},
		{"", ordinary},
	} {
		var started []string
		for it, _ := q.take(); it != nil; it, _ = q.take() {
			started = append(started, it.ID.Name)
		}
		if got := strings.Join(started, " "); got != c.starts {
			t.Fatalf("it starts %q, want %q", got, c.starts)
		}
		q.finished(c.thenFinishes)
	}
}

func TestHowFarAPrerequisiteMustHaveCome(t *testing.T) {
	const cause diag.Code = "its-own-cause"
	step := fixture.Step(t, fixture.YAML(object.Job, "a"))
	blocked := func(phase diag.Phase) work.Item { return work.Item{Task: work.Task{Blocker: blocker(phase, cause)}} }
	outdated := blocked(diag.Failed)
	outdated.Live = &cluster.Live{}
	skipped := blocked(diag.Failed)
	skipped.Outcome.Action = outcome.Skipped
	unready := func(phase diag.Phase, code diag.Code) work.Item {
		return work.Item{Judged: true, Unready: blocker(phase, code)}
	}
	for _, c := range []struct {
		name string
		need plan.Need
		on   work.Item
		want *outcome.Blocker
	}{
		{"applied", plan.Settled, work.Item{}, nil},
		{"failed for good", plan.Settled, blocked(diag.Failed), nil},
		{"waiting for something outside", plan.Settled, blocked(diag.Waiting), nil},
		{"about to be tried again", plan.Settled, blocked(diag.Transient), blocker(diag.Transient, cause)},
		{"there, although its update failed", plan.Present, outdated, nil},
		{"never made", plan.Present, blocked(diag.Failed), blocker(diag.Failed, diag.DependencyFailed)},
		{"applied", plan.Applied, unready(diag.Failed, diag.Unhealthy), nil},
		{"its update failed", plan.Applied, outdated, blocker(diag.Failed, diag.DependencyFailed)},
		{"skipped, so that the root cause is named", plan.Applied, skipped, blocker(diag.Failed, cause)},
		{"waiting", plan.Applied, blocked(diag.Waiting), blocker(diag.Waiting, cause)},
		{"just registered", plan.Serving, work.Item{WroteAt: time.Now().Add(time.Hour)}, blocker(diag.Transient, diag.HookStarting)},
		{"registered 3 s ago", plan.Serving, work.Item{WroteAt: time.Now().Add(-3 * time.Second)}, nil},
		{"healthy", plan.Ready, work.Item{Judged: true}, nil},
		{"no evidence is not good news", plan.Ready, work.Item{}, blocker(diag.Transient, diag.NotReady)},
		{"starting", plan.Ready, unready(diag.Waiting, diag.NotReady), blocker(diag.Waiting, diag.NotReady)},
		{"broken", plan.Ready, unready(diag.Failed, diag.Unhealthy), blocker(diag.Failed, diag.NotReady)},
	} {
		c.on.Step = step
		got := lacking(&work.Item{Step: step}, plan.Edge{Need: c.need}, &c.on)
		if (got == nil) != (c.want == nil) || (got != nil && (got.Phase != c.want.Phase || got.Code != c.want.Code)) {
			t.Errorf("must be %s, is %s: got %#v, want %#v", c.need, c.name, got, c.want)
		}
	}
}

func TestAnInstalledWebhookIsUpdatedAlthoughItsBackendFails(t *testing.T) {
	backend := &work.Item{Step: fixture.Step(t, fixture.YAML(object.Service, "a")), Task: work.Task{Blocker: blocker(diag.Failed, "")}}
	edge := plan.Edge{Need: plan.Applied, OnCreate: true}
	if lacking(&work.Item{}, edge, backend) == nil || lacking(&work.Item{Task: work.Task{Live: &cluster.Live{}}}, edge, backend) != nil {
		t.Error("only a new one should wait")
	}
}

func TestAJobWhoseEndWasNotSeenHoldsUpOnlyWhatNamesIt(t *testing.T) {
	for _, c := range []struct {
		name, job, barrier string
		holds              bool
	}{
		{"depends-on", "a", "", true},
		{"a whole add-on", "a", "add-on app", false},
	} {
		job := &work.Item{Step: fixture.Step(t, fixture.YAML(object.Job, c.job)), Judged: true, Unready: blocker(diag.Failed, diag.OutcomeUnknown)}
		if got := lacking(&work.Item{Step: &plan.Step{Barrier: c.barrier}}, plan.Edge{Need: plan.Ready}, job); (got != nil) != c.holds {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestWhichEdgesHold(t *testing.T) {
	step := fixture.Step(t, fixture.YAML(object.ConfigMap, "a"))
	group := &plan.Step{Members: plan.Ready}
	step.Needs = []plan.Edge{
		{Reason: "namespace", On: &plan.Step{}, Need: plan.Present},
		{Reason: "depends-on", On: &plan.Step{}, Need: plan.Ready},
		{Reason: "dependsOn", On: group, Need: plan.Applied},
		{Reason: "level", On: group, Need: plan.Applied, OnUpgrade: true},
		{Reason: "hooks", On: &plan.Step{}, Need: plan.Applied, OnHooks: true},
	}
	upgrade := inventory.Release{Action: inventory.Upgrade, Stage: inventory.PreHooks}
	for _, c := range []struct {
		name    string
		release inventory.Release
		drift   work.Drift
		want    []string
	}{
		{"a first install", inventory.Release{Action: inventory.Install, Stage: inventory.PreHooks}, work.NoDrift, []string{"namespace", "depends-on", "dependsOn", "hooks"}},
		{"a release that is done", inventory.Release{Action: inventory.Upgrade, Stage: inventory.Done}, work.NoDrift, []string{"namespace", "depends-on", "dependsOn"}},
		{"an upgrade", upgrade, work.NoDrift, []string{"namespace", "depends-on", "dependsOn", "level", "hooks"}},
		{"a repair waits for no one's health, and for no hook", upgrade, work.Drifted, []string{"namespace"}},
	} {
		state := &work.State{Store: (&inventory.Store{}).Scratch()}
		state.Store.SetRelease("app", c.release)
		var got []string
		for _, edge := range needs(state, &work.Item{Step: step, Drift: c.drift}) {
			got = append(got, edge.Reason)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestWhatIsPolledAndWhatIsWatched(t *testing.T) {
	unready := func(phase diag.Phase) work.Item {
		return work.Item{Task: work.Task{Live: &cluster.Live{}}, Judged: true, Unready: blocker(phase, diag.NotReady)}
	}
	blocked := func(phase diag.Phase) work.Item { return work.Item{Task: work.Task{Blocker: blocker(phase, "")}} }
	type pending struct{ polled, transient, watched bool }
	for _, c := range []struct {
		name      string
		item      work.Item
		waitReady bool
		want      pending
	}{
		{"applied", unready(diag.Waiting), false, pending{}},
		{"failed", blocked(diag.Failed), true, pending{}},
		{"waiting", blocked(diag.Waiting), true, pending{polled: true}},
		{"about to pass", blocked(diag.Transient), false, pending{polled: true, transient: true}},
		{"ready", work.Item{Judged: true}, true, pending{}},
		{"health not read yet", work.Item{}, true, pending{polled: true, transient: true}},
		{"starting", unready(diag.Waiting), true, pending{watched: true}},
		{"broken", unready(diag.Failed), true, pending{}},
	} {
		c.item.Step = &plan.Step{}
		var pace Pace
		pace.add(c.item.Blocker)
		pace.addHealth(&c.item, c.waitReady)
		if got := (pending{pace.Polling, pace.Transient, len(pace.Watch) > 0}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestPassesSlowDownUntilSomethingMoves(t *testing.T) {
	for transient, want := range map[bool][]int64{
		false: {50, 100, 200, 400, 800, 1600, 3000, 3000},
		true:  {50, 100, 200, 400, 800, 1000, 1000},
	} {
		var last Pace
		for i, milliseconds := range want {
			pace := Pace{Transient: transient}
			pace.follow(last)
			if pace.Delay.Milliseconds() != milliseconds {
				t.Errorf("transient: %t, pass %d: got %s, want %d ms", transient, i, pace.Delay, milliseconds)
			}
			last = pace
		}
		var moved Pace
		moved.add(nil)
		moved.follow(last)
		if moved.Delay != 0 {
			t.Errorf("after progress, the next pass waits %s", moved.Delay)
		}
	}
}
