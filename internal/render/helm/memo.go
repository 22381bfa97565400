package helm

import (
	"slices"
	"sync"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

// Memo holds the runs of one add-on on one cluster, so that no templates run twice for the same result.
// They may hold secrets. It is safe for concurrent use, and a nil one holds nothing.
//
// With a Memo, the CRDs of all renderings share their spec.versions, which must not be changed in place.
type Memo struct {
	// Recall, if set, returns the runs of the last release. It is called only if no other will do.
	Recall func() []*Run
	// Expect, if set, is told what is about to be looked up, so that it can ask for all at once.
	Expect func([]object.Lookup)

	// ignoring says, by key, whether a chart ignoresBookkeeping.
	ignoring parallel.Memo[string, bool]

	mu sync.Mutex
	// runs are those that have been used.
	runs, inherited []*Run
	private         bool
}

// find returns a run that the templates would repeat, or nil.
func (m *Memo) find(cache *Cache, key string, repeats func(*Run) bool) *Run {
	if m == nil {
		return nil
	}
	among := func(runs []*Run) *Run {
		runs = slices.DeleteFunc(slices.Clone(runs), func(run *Run) bool { return run.Key != key })
		m.expect(runs)
		if i := slices.IndexFunc(runs, repeats); i >= 0 {
			return runs[i]
		}
		return nil
	}
	run := among(m.known(cache))
	if run == nil && m.Recall != nil {
		run = among(m.Recall())
	}
	if run != nil {
		m.add(run)
	}
	return run
}

func (m *Memo) expect(runs []*Run) {
	if lookups := Lookups(runs); m.Expect != nil && len(lookups) > 1 {
		m.Expect(lookups)
	}
}

func (m *Memo) known(cache *Cache) []*Run {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Concat(m.runs, m.inherited, cache.sharedRuns())
}

// Add takes the runs of an earlier Memo of the same add-on and cluster.
func (m *Memo) Add(runs ...*Run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inherited = append(m.inherited, runs...)
}

func (m *Memo) add(run *Run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.runs, run) {
		m.runs = append(m.runs, run)
	}
}

// Recalled reports whether a run of the last release has stood in for the templates.
func (m *Memo) Recalled() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.runs, func(run *Run) bool { return run.recalled })
}

// KeepPrivate says that a secret may be among the values.
func (m *Memo) KeepPrivate() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.private = true
}

// Share offers other clusters the runs that hold nothing secret, nothing generated, and nothing that was found in this one.
func (m *Memo) Share(cache *Cache) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, run := range m.runs {
		if !m.private && run.public() {
			cache.share(run)
		}
	}
}
