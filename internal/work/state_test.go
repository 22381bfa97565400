package work_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
	"garboard.dev/garboard/test/fixture"
)

func configMap(name string) object.ID { return object.ConfigMap.ID("team", name) }

// newState is that of a cluster without inventories.
func newState(t *testing.T, opts work.Options, addons ...plan.Addon) *work.State {
	state := work.NewState(fixture.Input(t, addons...), opts)
	state.Store = (&inventory.Store{}).Scratch()
	order(state)
	return state
}

func order(state *work.State) {
	p, _ := state.Input.Order(plan.Offline)
	state.SetPlan(p)
}

func TestAnItemLastsUntilItsAddonIsRenderedAgain(t *testing.T) {
	text := fixture.YAML(object.ConfigMap, "a")
	wrote := time.Unix(1_800_000_000, 0)
	state := newState(t, work.Options{Written: map[object.ID]time.Time{configMap("a"): wrote}}, fixture.Addon(t, "app", text))
	first := state.Find(configMap("a"))
	if !first.Open() || first.Report().State != outcome.Waiting || !first.WroteAt.Equal(wrote) {
		t.Fatalf("a new item: %+v", first.Report())
	}
	first.Blocker = nil
	first.Outcome.Action = outcome.Created

	order(state)
	if state.Find(configMap("a")) != first || state.Item(state.Plan.Steps[0]) != first {
		t.Error("another pass has lost the item")
	}
	state.Input = fixture.Input(t, fixture.Addon(t, "app", text))
	order(state)
	if again := state.Find(configMap("a")); !again.Open() || again.Action() != outcome.Created {
		t.Errorf("a new rendering is applied again, and still counts as created: %+v", again.Result(false))
	}
}

func TestTheFirstHealthCheckThatMatchesWins(t *testing.T) {
	var rules []*health.Rule
	for _, name := range []string{"a", ""} {
		rule, err := health.Compile(v1alpha1.HealthCheck{Kind: "ConfigMap", Name: name, Ready: "true"})
		if err != nil {
			t.Fatal(err)
		}
		rules = append(rules, rule)
	}
	state := newState(t, work.Options{Policies: map[string]work.Policy{"app": {Checks: rules}}},
		fixture.Addon(t, "other", fixture.YAML(object.ConfigMap, "c")),
		fixture.Addon(t, "app", fixture.YAML(object.ConfigMap, "a")+fixture.YAML(object.ConfigMap, "b")+fixture.YAML(object.Secret, "a")))
	var got []int
	for _, it := range slices.Concat(state.ItemsOf("app"), state.ItemsOf("other")) {
		got = append(got, slices.Index(rules, it.Rule))
	}
	if want := []int{0, 1, -1, -1}; !slices.Equal(got, want) {
		t.Errorf("got rules %v, want %v", got, want)
	}
}

func TestRemovalsFromPassToPass(t *testing.T) {
	state := newState(t, work.Options{}, fixture.Addon(t, "app",
		fixture.YAML(object.ConfigMap, "wanted")+fixture.YAML(object.ConfigMap, "marked, annotations: {release.openshift.io/delete: 'true'}")))
	removal := func(addon, name string, fate work.Fate) *work.Removal {
		return &work.Removal{Task: work.NewTask(addon), Verdict: work.Verdict{Fate: fate}, Addon: addon, ID: configMap(name)}
	}
	state.Removals = []*work.Removal{
		removal("app", "dropped", work.Destroy), removal("app", "protected", work.Keep),
		// These are forgotten: one is judged anew, one has turned out to be wanted, and nothing is known of the third's add-on.
		removal("app", "in-use", work.KeepForPods), removal("app", "wanted", work.Destroy), removal("unloaded", "theirs", work.Destroy),
	}
	state.FindRemovals()
	state.FindRemovals()
	var got []string
	for _, rm := range state.Removals {
		got = append(got, fmt.Sprintf("%s doomed=%t foreign=%t", rm.ID.Name, state.Doomed(rm.ID), rm.Entry.Foreign))
	}
	want := []string{"dropped doomed=true foreign=false", "protected doomed=false foreign=false", "marked doomed=false foreign=true"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !state.Leaves("app", configMap("dropped")) || state.Leaves("other", configMap("dropped")) || len(state.RemovalsOf("other")) > 0 {
		t.Error("only add-on app has dropped anything")
	}
	if marked := state.Leaving(configMap("marked")); len(marked) != 1 || !marked[0].Tombstone || state.Recorded("app", configMap("marked")) {
		t.Errorf("the source asks for a deletion that no inventory backs: %v", marked)
	}
}

func TestWhatIsAdopted(t *testing.T) {
	for _, c := range []struct {
		name, manager        string
		role                 plan.Role
		adopt, foreign       bool
		adopts, staysForeign bool
	}{
		{"someone's object", "helm", plan.Stated, false, true, false, true},
		{"with --adopt", "helm", plan.Stated, true, true, true, false},
		{"never the add-on's namespace", "helm", plan.Implied, true, true, false, true},
		{"ours already", "kubectl-edit", plan.Stated, true, false, false, false},
		{"ours, but Flux has written since", fields.FluxKustomize, plan.Stated, true, false, true, false},
	} {
		state := work.NewState(nil, work.Options{Policies: map[string]work.Policy{"app": {Adopt: c.adopt}}})
		it := &work.Item{Step: &plan.Step{Manifest: &plan.Manifest{Addon: "app", Role: c.role}}, Foreign: c.foreign}
		it.Live = fixture.Live(t, "{}", fixture.Applied(t, c.manager, "data.a"))
		if state.Adopts(it) != c.adopts || state.StaysForeign(it) != c.staysForeign || it.Borrowed() != (c.role == plan.Implied) {
			t.Errorf("%s: adopted: %t, stays foreign: %t", c.name, state.Adopts(it), state.StaysForeign(it))
		}
	}
}

func TestWhyAnAddonIsNotLoaded(t *testing.T) {
	typo := diag.Problem{Pos: diag.Position{File: "a.yaml", Line: 3}, Code: diag.InvalidYAML, Message: "a typo"}
	state := work.NewState(plan.Join(
		&plan.Input{Addons: []string{"good"}},
		plan.Unloaded("bad", typo, typo),
		plan.Unloaded("refused", diag.Problem{Code: diag.Refused, Message: "too much would go"}),
		plan.Unloaded("early", diag.Needs(diag.Waiting, diag.FactMissing, "a fact")),
	), work.Options{})
	for addon, want := range map[string]string{
		"bad": "source: a.yaml:3: a typo (and 1 more)", "refused": "refused: too much would go", "early": "fact-missing: needs a fact",
	} {
		if b := state.Unloaded(addon); string(b.Code)+": "+b.Message != want || state.InRun(addon) {
			t.Errorf("%s: got %s: %s, want %s", addon, b.Code, b.Message, want)
		}
	}
	if state.Unloaded("good") != nil || !slices.Equal(state.Loaded(), []string{"good"}) {
		t.Errorf("loaded: %v", state.Loaded())
	}
}

func TestWhoSignsAnInventory(t *testing.T) {
	for _, c := range []struct {
		addon    string
		mode     work.Mode
		owner    string
		removing bool
	}{
		{"plain", work.Apply, "cli", false},
		{"plain", work.Delete, "cli", true},
		{"of-a-set", work.Apply, "set", false},
		{"retired", work.Apply, "earlier set", true},
	} {
		state := work.NewState(nil, work.Options{Mode: c.mode, Policies: map[string]work.Policy{"of-a-set": {Writer: inventory.Writer{Owner: "set"}}}})
		state.Retired = map[string]inventory.Writer{"retired": {Owner: "earlier set"}}
		if got := state.Writer(c.addon); got.Owner != c.owner || got.Sourceless != c.removing {
			t.Errorf("%s in mode %d: got %+v", c.addon, c.mode, got)
		}
	}
}

func TestRetirementTakesOnlyItsOwnersAddons(t *testing.T) {
	r := work.Retirement{Owner: "set", Spared: []string{"spared"}}
	if !r.Covers("a", "set") || r.Covers("a", "cli") || r.Covers("spared", "set") {
		t.Error("it should cover add-on a of the set, and no other")
	}
}

func TestAWarningIsGivenOnce(t *testing.T) {
	state := work.NewState(nil, work.Options{})
	for _, message := range []string{"a", "b", "a"} {
		state.Warn(diag.Problem{Message: message})
	}
	if got := state.Warnings().Error(); got != "a\nb" {
		t.Errorf("got %q", got)
	}
}
