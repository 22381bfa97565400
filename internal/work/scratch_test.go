package work_test

import (
	"testing"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/work"
	"garboard.dev/garboard/test/fixture"
)

func TestAScratchCopyChangesNothingOfTheRun(t *testing.T) {
	state := newState(t, work.Options{}, fixture.Addon(t, "app", fixture.YAML(object.ConfigMap, "a")+fixture.YAML(object.ConfigMap, "b")))
	state.Items[0].Live = fixture.Live(t, fixture.YAML(object.ConfigMap, "a"))
	scratch := state.Scratch(func(it *work.Item) bool { return it.ID.Name == "a" })
	if !scratch.DryRun || !scratch.Items[0].Open() || scratch.Items[1].Open() {
		t.Fatal("only a should be open, in a dry run")
	}
	scratch.Items[0].Live.Content = nil
	scratch.Items[0].Outcome.Action = outcome.Updated
	scratch.Store.Put("app", inventory.Entry{ID: configMap("a")})
	if it := state.Items[0]; it.Live.Content == nil || it.Outcome.Action != outcome.None || !state.Items[1].Open() || state.Recorded("app", configMap("a")) {
		t.Error("the run has changed")
	}
}

func TestHooksAreNotPrunedWhileTheyMayRun(t *testing.T) {
	state := newState(t, work.Options{}, fixture.Addon(t, "app", fixture.YAML(object.ConfigMap, "stated, annotations: {helm.sh/hook: test}")))
	for name, isHook := range map[string]bool{"stated": true, "reserved": true, "dropped": true, "ordinary": false} {
		state.Store.Put("app", inventory.Entry{ID: configMap(name), Hook: isHook})
	}
	state.Reserve("app", configMap("reserved"))
	state.Reserve("app", configMap("ordinary"))
	state.FindRemovals()
	if len(state.Removals) != 2 || !state.Leaves("app", configMap("dropped")) || !state.Leaves("app", configMap("ordinary")) {
		t.Errorf("got %d removals, want dropped and ordinary", len(state.Removals))
	}
}

func TestAWitnessRemembersOnlyIfThereIsOne(t *testing.T) {
	for witness, want := range map[*work.Witness]int{nil: 0, work.NewWitness(): 3} {
		witness.See("app", inventory.Release{Number: 3})
		if got := witness.Seen("app").Number; got != want {
			t.Errorf("got release %d, want %d", got, want)
		}
	}
}
