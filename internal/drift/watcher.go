// Package drift turns watch events into "look at this again", and tells a fight from a single change. It never writes.
package drift

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/engine"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

// News is how a cluster differs from what a run saw.
type News int

const (
	None News = iota
	// Status is a change that leaves our fields alone, but may change an object's health.
	Status
	// Doubt is a Secret that has changed in a way that metadata cannot judge.
	Doubt
	// Drift is a change to our fields, or a deletion.
	Drift
	// Stale says that what the add-ons were rendered from has changed, or that events were missed.
	Stale
)

// Watcher compares a cluster with what was last seen of it. It holds a few words for each object, and no content.
type Watcher struct {
	ctx     context.Context
	client  *cluster.Client
	running sync.WaitGroup
	wakeups chan struct{}

	mu      sync.Mutex
	streams map[cluster.Query]*stream
	// refused holds the queries that this identity may not watch, or the server cannot.
	refused map[cluster.Query]bool
	lost    bool
	resumed bool
	crash   *parallel.Panic
}

// NewWatcher watches nothing yet. Its watches end with ctx.
func NewWatcher(ctx context.Context, client *cluster.Client) *Watcher {
	return &Watcher{ctx: ctx, client: client, wakeups: make(chan struct{}, 1), streams: map[cluster.Query]*stream{}, refused: map[cluster.Query]bool{}}
}

func (w *Watcher) Wait() { w.running.Wait() }

// Repanic passes a watch's panic on to the caller, if there has been one.
func (w *Watcher) Repanic() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.crash != nil {
		panic(w.crash)
	}
}

// Poked delivers when there may be News.
func (w *Watcher) Poked() <-chan struct{} { return w.wakeups }

func (w *Watcher) wake() {
	select {
	case w.wakeups <- struct{}{}:
	default:
	}
}

// Has reports whether there is news of a kind. It compares states, so the echo of our own write is no news, however late it comes.
func (w *Watcher) Has(news News) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.streams {
		if len(s.news[news]) > 0 {
			return true
		}
	}
	return news == Stale && w.lost
}

// Acknowledge says that a new run will make up for the events that were missed.
func (w *Watcher) Acknowledge() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lost = false
}

// TakeResumed reports whether a watch has reconnected since the last call.
func (w *Watcher) TakeResumed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	resumed := w.resumed
	w.resumed = false
	return resumed
}

// Blind names the kinds that cannot be watched.
func (w *Watcher) Blind() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var kinds []string
	for q := range w.streams {
		if w.refused[q] {
			kinds = append(kinds, q.Resource.Kind)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Versions returns the latest resourceVersion of each watched object whose status matters.
func (w *Watcher) Versions() map[object.ID]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	versions := map[object.ID]string{}
	for _, s := range w.streams {
		for id, now := range s.actual {
			if s.expected[id].hasHealth {
				versions[id] = now.version
			}
		}
	}
	return versions
}

// Judged notes the versions at which health has been read since Expect.
func (w *Watcher) Judged(versions map[object.ID]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.streams {
		for id, want := range s.expected {
			if version, read := versions[id]; read && want.hasHealth && s.actual != nil {
				want.healthVersion = version
				s.expected[id] = want
				s.judge(id)
			}
		}
	}
}

// Expect sets what the cluster should hold, and watches just that.
func (w *Watcher) Expect(seen []engine.Seen, reads discover.Reads) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wanted := w.group(seen)
	for q, versions := range reads {
		wanted[q] = map[object.ID]expectation{}
		for id, version := range versions {
			wanted[q][id] = expectation{snapshot: snapshot{version: version}}
		}
	}
	for q, s := range w.streams {
		if wanted[q] == nil {
			s.stop()
			delete(w.streams, q)
		}
	}
	for q, expected := range wanted {
		if w.streams[q] == nil {
			w.streams[q] = w.start(q)
		}
		w.streams[q].expect(expected)
	}
}

// group gives each kind one watch, or one for each namespace if the identity may not have more.
func (w *Watcher) group(seen []engine.Seen) map[cluster.Query]map[object.ID]expectation {
	// What was there before us and is create-only has no label.
	seen = slices.DeleteFunc(slices.Clone(seen), func(s engine.Seen) bool { return s.Live.Labels[object.LabelManaged] != "true" })
	// namespace is the one that all objects of a kind are in, or else empty.
	namespace := map[object.Resource]string{}
	for _, s := range seen {
		if earlier, known := namespace[s.Resource]; !known {
			namespace[s.Resource] = s.ID.Namespace
		} else if earlier != s.ID.Namespace {
			namespace[s.Resource] = ""
		}
	}
	wanted := map[cluster.Query]map[object.ID]expectation{}
	for _, s := range seen {
		q := cluster.Query{Resource: s.Resource, Namespace: namespace[s.Resource], Labels: cluster.ManagedLabel}
		if w.refused[q] {
			q.Namespace = s.ID.Namespace
		}
		if wanted[q] == nil {
			wanted[q] = map[object.ID]expectation{}
		}
		if other, shared := wanted[q][s.ID]; !shared || older(other.version, s.Live.ResourceVersion) {
			wanted[q][s.ID] = expectation{snapshot: snapshotOf(s.Live), healthVersion: s.Version, hasHealth: s.HasHealth}
		}
	}
	return wanted
}

func (w *Watcher) start(q cluster.Query) *stream {
	ctx, stop := context.WithCancel(w.ctx)
	s := &stream{watcher: w, query: q, stop: stop}
	if w.refused[q] {
		return s
	}
	w.running.Go(func() {
		defer stop()
		var err error
		crash := parallel.Catch(func() { err = w.client.Follow(ctx, q, s) })
		w.mu.Lock()
		defer w.mu.Unlock()
		w.crash = cmp.Or(w.crash, crash)
		if ctx.Err() == nil {
			// A server that is restarting refuses everyone: see Retry.
			w.refused[q] = apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
			delete(w.streams, q)
			w.lost = true
			w.wake()
		}
	})
	return s
}

// Retry forgets which watches were refused.
func (w *Watcher) Retry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for q, s := range w.streams {
		if w.refused[q] {
			s.stop()
			delete(w.streams, q)
		}
	}
	clear(w.refused)
}

// snapshot is all that is kept of an object.
type snapshot struct {
	version string
	// ours changes if and only if a run would find the object changed.
	ours [sha256.Size]byte
}

func snapshotOf(live *cluster.Live) snapshot {
	ours := fmt.Append(nil, live.UID, live.Terminating(), live.Annotations[object.AnnotationDigest])
	for _, addon := range slices.Sorted(slices.Values(live.Managed().Addons())) {
		ours = append(ours, live.Managed().Fingerprint(object.Manager(addon))...)
	}
	return snapshot{version: live.ResourceVersion, ours: sha256.Sum256(ours)}
}

type expectation struct {
	snapshot
	// healthVersion is the version whose health was last read.
	healthVersion string
	hasHealth     bool
}

// older is false for the versions of an aggregated API that cannot be compared.
func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// stream is one watch. Its fields are guarded by the watcher's lock.
type stream struct {
	watcher *Watcher
	query   cluster.Query
	stop    context.CancelFunc

	expected map[object.ID]expectation
	// actual is nil until the list has come, and then holds every change up to progress.
	actual   map[object.ID]snapshot
	progress string
	// news holds the objects that differ from what is expected, by how.
	news [Stale + 1]map[object.ID]bool
}

func (s *stream) id(live *cluster.Live) object.ID {
	return s.query.Resource.ID(live.Namespace, live.Name)
}

// Listed implements cluster.Follower.
func (s *stream) Listed(all []*cluster.Live, version string) {
	actual := make(map[object.ID]snapshot, len(all))
	for _, live := range all {
		actual[s.id(live)] = snapshotOf(live)
	}
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	s.actual = actual
	s.progress = version
	s.expect(s.expected)
}

// Changed implements cluster.Follower.
func (s *stream) Changed(live *cluster.Live, gone bool) {
	id := s.id(live)
	now := snapshotOf(live)
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	s.actual[id] = now
	s.progress = now.version
	if gone {
		delete(s.actual, id)
	}
	s.judge(id)
}

// Resumed implements cluster.Follower.
func (s *stream) Resumed() {
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	s.watcher.resumed = true
	s.watcher.wake()
}

func (s *stream) expect(expected map[object.ID]expectation) {
	s.expected = expected
	s.news = [Stale + 1]map[object.ID]bool{Status: {}, Doubt: {}, Drift: {}, Stale: {}}
	if s.actual == nil {
		return
	}
	for id := range s.expected {
		s.judge(id)
	}
	for id := range s.actual {
		s.judge(id)
	}
}

func (s *stream) judge(id object.ID) {
	for _, objects := range s.news {
		delete(objects, id)
	}
	if news := s.compare(id); news != None {
		s.news[news][id] = true
		s.watcher.wake()
	}
}

func (s *stream) compare(id object.ID) News {
	want, wanted := s.expected[id]
	have, exists := s.actual[id]
	switch {
	// What carries a label of ours and is not expected is another run's.
	case have.version == want.version || (s.query.Labels != "" && !wanted) || older(s.progress, want.version):
		return None
	case s.query.Labels != cluster.ManagedLabel:
		return Stale
	case !exists || have.ours != want.ours:
		return Drift
	case id.Is(object.Secret):
		return Doubt
	case want.hasHealth && have.version != want.healthVersion && !older(have.version, want.healthVersion):
		return Status
	default:
		return None
	}
}
