package engine

import (
	"context"
	"maps"
	"slices"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/lifecycle"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/prune"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

const (
	// trustFor is how long an object that no one watches is taken to stay ready.
	trustFor = 15 * time.Second
	// fewLooks is how many objects are cheaper to get than their kinds are to list.
	fewLooks = 2
)

// healthCheck reads, for one pass, the health of the applied objects that someone waits for.
type healthCheck struct {
	state   *work.State
	explain *explain.Explainer
	reader  *patientReader
	// watched is Cluster.Watched.
	watched  map[object.ID]string
	releases *lifecycle.Tracker
}

// freshness is how well the last judgement of an item still holds.
type freshness int

const (
	current freshness = iota
	// presumed was ready a moment ago, and must be read again before anything rests on that.
	presumed
	due
)

func freshnessOf(it *work.Item, watched map[object.ID]string, now time.Time) freshness {
	version, isWatched := watched[it.ID]
	switch kind := it.ID.Type(); {
	case !it.Passes():
		return due // Its cause lies in pods and Events, which can change without it.
	case it.Rule == nil && (kind == object.CRD || kind == object.Job):
		return current // These stay ready.
	case isWatched && it.Live != nil && version == it.Live.ResourceVersion:
		return current
	case isWatched || now.Sub(it.JudgedAt) > trustFor:
		return due
	default:
		return presumed
	}
}

// run returns the items whose health is known.
func (h *healthCheck) run(ctx context.Context) []*work.Item {
	awaited := awaited(h.state)
	for _, addon := range h.state.Loaded() {
		if h.releases.Of(addon).AwaitsHealth() {
			for _, it := range h.state.ItemsOf(addon) {
				awaited[it] = true
			}
		}
	}
	by := map[freshness][]*work.Item{}
	lagged := map[string]bool{}
	for _, it := range h.state.Items {
		switch {
		case it.Blocker != nil || (!h.state.WaitReady && !awaited[it]):
		case it.Outcome.Omitted || it.Drift == work.Tolerated || (health.Inert(it.ID.Type()) && it.Rule == nil):
			it.Judged = true
		default:
			f := freshnessOf(it, h.watched, time.Now())
			by[f] = append(by[f], it)
			lagged[it.Addon] = lagged[it.Addon] || !it.Passes()
		}
	}
	h.judge(ctx, by[due])

	// An add-on that has just become ready lets others go, and the last one ends the run.
	lags := map[string]bool{}
	for _, it := range h.state.Items {
		if it.Open() || (it.Judged && !it.Passes()) {
			lags[it.Addon] = true
		}
	}
	h.judge(ctx, slices.DeleteFunc(by[presumed], func(it *work.Item) bool { return len(lags) > 0 && (lags[it.Addon] || !lagged[it.Addon]) }))
	return slices.DeleteFunc(slices.Clone(h.state.Items), func(it *work.Item) bool { return !it.Judged || it.Borrowed() })
}

func (h *healthCheck) judge(ctx context.Context, items []*work.Item) {
	ofKind := map[object.Resource]int{}
	for _, it := range items {
		ofKind[it.Resource]++
	}
	looks := map[*work.Item]*cluster.Look{}
	var workloads, others []*work.Item
	for _, it := range items {
		looks[it] = &cluster.Look{Resource: it.Resource, ID: it.ID, View: cluster.Full, Labelled: ofKind[it.Resource] > fewLooks}
		if prune.RollsOut(it.ID) {
			workloads = append(workloads, it)
		} else {
			others = append(others, it)
		}
	}
	h.reader.observe(ctx, slices.Collect(maps.Values(looks)), nil)
	cluster.Each(workloads, func(it *work.Item) { h.judgeOne(ctx, it, looks[it], time.Time{}) })
	running := runningSince(h.state.Items, time.Now())
	cluster.Each(others, func(it *work.Item) { h.judgeOne(ctx, it, looks[it], h.firstChance(it, looks[it].Live, running)) })
}

// runningSince holds, by add-on, when the run saw the last of its workloads become ready. That is now while one is awaited.
func runningSince(items []*work.Item, now time.Time) map[string]time.Time {
	since := map[string]time.Time{}
	for _, it := range items {
		switch {
		case !prune.RollsOut(it.ID):
		case it.Unready.In(diag.Waiting):
			since[it.Addon] = now
		default:
			since[it.Addon] = later(since[it.Addon], it.RecoveredAt)
		}
	}
	return since
}

// firstChance is when a controller could first have reported on an object. It is most likely part of the object's add-on, or of its CRD's.
func (h *healthCheck) firstChance(it *work.Item, live *cluster.Live, running map[string]time.Time) time.Time {
	if live == nil || it.Unready.HasCode(diag.Unreported) {
		return time.Time{}
	}
	made := live.CreationTimestamp.Time
	if it.New() && !it.WroteAt.IsZero() {
		made = it.WroteAt // Unlike the server's, this is by our clock.
	}
	if crd := h.state.Find(it.Resource.CRD()); crd != nil {
		made = later(made, running[crd.Addon])
	}
	return later(made, running[it.Addon])
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// awaited finds the items whose health keeps another back.
func awaited(state *work.State) map[*work.Item]bool {
	found := map[*work.Item]bool{}
	seen := map[*work.Item]bool{}
	var follow func(*work.Item)
	follow = func(it *work.Item) {
		if !it.Open() || seen[it] {
			return
		}
		seen[it] = true
		for _, edge := range needs(state, it) {
			if on := state.Item(edge.On); edge.On.Barrier != "" {
				follow(on)
			} else if edge.Need == plan.Ready {
				found[on] = true
			}
		}
	}
	for _, it := range state.Items {
		follow(it)
	}
	for _, barrier := range state.Plan.Barriers {
		if barrier.RunsHooks {
			follow(state.Item(barrier))
		}
	}
	return found
}

func (h *healthCheck) judgeOne(ctx context.Context, it *work.Item, look *cluster.Look, since time.Time) {
	var unready *outcome.Blocker
	var job inventory.JobState
	if look.Err == nil {
		job = h.followJob(ctx, it, look.Live)
	}
	switch {
	case look.Err != nil:
		unready = h.explain.Error(ctx, it.ID, look.Err)
		if unready.In(diag.Waiting) {
			unready.Phase = diag.Transient // There is nothing to watch, so it is polled.
		}
	case job != "" && (look.Live == nil || look.Live.Terminating()):
		it.Outcome.Reason, unready = explain.GoneJob(job)
	case look.Live == nil:
		it.Blocker = explain.Retry(diag.Deleted, "someone deleted it after it was applied")
		it.Judged = false
		return
	default:
		unready = h.explain.Health(ctx, look.Live, it.Rule, since)
	}
	if ctx.Err() != nil {
		return // Half an explanation would replace a whole one.
	}
	it.Judge(unready, time.Now())
	if look.Err == nil {
		it.Live = look.Live
	}
}

// followJob keeps the entry of a self-deleting Job up to date. One with a TTL
// of 0 is gone a moment after it ends, so its end is read from the server's history.
func (h *healthCheck) followJob(ctx context.Context, it *work.Item, now *cluster.Live) inventory.JobState {
	entry := h.state.Entry(it)
	if now == nil && it.Live != nil && entry.Job == inventory.JobStarted {
		now = h.explain.Cluster.Client.FinalState(ctx, it.Resource, it.Live)
	}
	if now != nil && now.UID == entry.UID {
		entry.Job = release.JobState(now.Unstructured())
		h.state.Store.Put(it.Addon, entry)
	}
	return entry.Job
}
