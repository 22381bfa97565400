package addon

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/render/helm"
)

// savings is what all the renderings of one load share, so that none repeats the work of another.
type savings struct {
	memo    *helm.Memo
	lookups *parallel.Memo[object.Lookup, lookedUp]
	// history, if set, may have the runs of the last release.
	history *history.Store
}

type lookedUp struct {
	content map[string]any
	err     error
}

func newSavings() savings {
	return savings{memo: &helm.Memo{}, lookups: &parallel.Memo[object.Lookup, lookedUp]{}}
}

// lookUpOnce returns what is the caller's to change.
func (a *attempt) lookUpOnce(l object.Lookup) (map[string]any, error) {
	found := a.lookups.Get(l, func() lookedUp {
		content, err := a.reader.Lookup(a.ctx, l.APIVersion, l.Kind, l.Namespace, l.Name)
		return lookedUp{content, err}
	})
	return runtime.DeepCopyJSON(found.content), found.err
}

func (a *attempt) lookUpAhead(lookups []object.Lookup) {
	cluster.Each(lookups, func(l object.Lookup) { _, _ = a.lookUpOnce(l) }) // Each is asked again in its turn.
}

func (a *attempt) storeLookup() object.Lookup {
	id := a.storeID()
	return object.Lookup{APIVersion: "v1", Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
}

// load lets the last release stand in for a chart's templates, but only to find that it is still the right one.
func (a *attempt) load() load {
	if a.stored != nil {
		return a.loadStored()
	}
	if a.choice != nil {
		return a.loadAlternative()
	}
	var early parallel.Group
	defer early.Wait()
	recall := a.startRecall(&early)
	l := a.loadWith(recall)
	if a.memo.Recalled() && !a.staysAsItIs(l.input) {
		again := newAttempt(a.ctx, a.asGiven, a.settings, a.target)
		again.unsaved, again.lookups = a.unsaved, a.lookups
		return again.loadWith(nil)
	}
	return l
}

func (a *attempt) loadWith(recall func() []*helm.Run) load {
	memo := a.memo
	memo.Recall = recall
	memo.Expect = a.lookUpAhead
	l := a.loadRelease()
	runs := l.runs
	l.runs = nil
	if !l.input.Loaded(a.Name) || len(runs) == 0 {
		return l
	}
	memo.Share(a.Charts)
	if l.volatile {
		l.runs = runs
	}
	source := l.input.Sources[a.Name]
	source.Recalled = memo.Recalled()
	kept := a.past.SecretDigest != "" && a.past.Decide(l.input, a.Name).Verb == release.Keep
	if a.live && !kept && !hasLastingHooks(l.input) {
		var objects []map[string]any
		for _, m := range l.input.Stated(a.Name) {
			objects = append(objects, m.Placed())
		}
		source.Runs = helm.Pack(runs, objects)
		source.Lookups = helm.Lookups(runs)
	}
	l.input.Sources[a.Name] = source
	return l
}

// startRecall returns nil unless the last release has runs. It asks at once for all that they will need.
func (a *attempt) startRecall(early *parallel.Group) func() []*helm.Run {
	if a.history == nil || !a.live {
		return nil
	}
	newest := a.past.Newest
	record := a.history.Find(a.Name, newest.Number)
	if !record.HasRuns || record.Digest != newest.Digest || newest.Stage != inventory.Done {
		return nil
	}
	recall := sync.OnceValue(func() []*helm.Run {
		content, _ := a.history.Content(a.ctx, a.Name, record) // Without it, the chart is rendered.
		objects := make([]map[string]any, len(content.Objects))
		for i, o := range content.Objects {
			objects[i] = o.Content
		}
		return helm.Unpack(content.Runs, objects)
	})
	early.Go(func() { recall() })
	early.Go(func() { a.lookUpAhead(append(slices.Clip(record.Lookups), a.storeLookup())) })
	return recall
}

func (a *attempt) staysAsItIs(in *plan.Input) bool {
	return in.Loaded(a.Name) && a.past.Decide(in, a.Name).Verb == release.Keep && !hasLastingHooks(in)
}

// hasLastingHooks reports whether a run may write although the add-on's objects are as they should be.
func hasLastingHooks(in *plan.Input) bool {
	return slices.ContainsFunc(in.Hooks, (*plan.Manifest).Lasting)
}
