package management

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/parallel"
)

// retryAfter is the pause after the management cluster has failed to answer.
const retryAfter = 5 * time.Second

// Watcher tells Readers when their objects change. It watches a kind only once one of them has been allowed
// to read it, so a controller whose sets use none of this needs no right for it.
type Watcher struct {
	API      client.Reader
	Metadata metadata.Interface
	// Namespace, if set, is the only one that is watched.
	Namespace string
	// Go runs a watch until the controller stops.
	Go func(func(context.Context)) context.CancelFunc

	// mu guards the subscriptions too.
	mu        sync.Mutex
	watched   map[schema.GroupVersionResource]bool
	followers map[place]map[*subscription]bool
}

// subscription is a Reader's share of a Watcher. A nil one never has news.
type subscription struct {
	watcher *Watcher
	notify  func()
	// changed has every place that is followed, and says whether it has changed since it was read. It is nil once the Reader is closed.
	changed map[place]bool
	news    bool
}

// NewReader makes one that follows changes. Wake is called when its Edition may have risen. It must be closed.
func (w *Watcher) NewReader(m member.Member, wake func()) *Reader {
	r := NewReader(w.API, m)
	r.following = &subscription{watcher: w, notify: wake, changed: map[place]bool{}}
	return r
}

// Close ends the following of changes.
func (r *Reader) Close() {
	s := r.following
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	for at := range s.changed {
		delete(s.watcher.followers[at], s)
		if len(s.watcher.followers[at]) == 0 {
			delete(s.watcher.followers, at)
		}
	}
	s.changed = nil
}

// follow reports whether a place has changed since the last call.
func (s *subscription) follow(at place) (changed bool) {
	if s == nil {
		return false
	}
	w := s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.changed == nil {
		return true
	}
	if w.followers == nil {
		w.followers = map[place]map[*subscription]bool{}
	}
	if w.followers[at] == nil {
		w.followers[at] = map[*subscription]bool{}
	}
	w.followers[at][s] = true
	changed = s.changed[at]
	s.changed[at] = false
	return changed
}

func (s *subscription) takeNews() bool {
	s.watcher.mu.Lock()
	defer s.watcher.mu.Unlock()
	news := s.news
	s.news = false
	return news
}

func (s *subscription) wake() {
	if s != nil {
		s.notify()
	}
}

// retry keeps news that could not be acted on.
func (s *subscription) retry() {
	time.AfterFunc(retryAfter, func() {
		s.watcher.mu.Lock()
		s.news = true
		s.watcher.mu.Unlock()
		s.notify()
	})
}

// watch makes sure that a kind is watched.
func (s *subscription) watch(resource schema.GroupVersionResource) {
	if s == nil {
		return
	}
	w := s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watched == nil {
		w.watched = map[schema.GroupVersionResource]bool{}
	}
	if !w.watched[resource] {
		w.watched[resource] = true
		w.Go(func(ctx context.Context) { w.run(ctx, resource) })
	}
}

// run ends early if the version is no longer served. Its followers then read again, which starts a watch of the new one.
func (w *Watcher) run(parent context.Context, resource schema.GroupVersionResource) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	informer := metadatainformer.NewFilteredMetadataInformer(w.Metadata, resource, w.Namespace, 0, nil, nil).Informer()
	changed := func(o any) {
		if name, err := cache.DeletionHandlingObjectToName(o); err == nil {
			w.tell(place{resource.GroupResource(), name.AsNamespacedName()})
		}
	}
	// These fail only on an informer that has started.
	_ = informer.SetTransform(onlyName)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if apierrors.IsNotFound(err) {
			stop()
			return
		}
		cache.DefaultWatchErrorHandler(ctx, r, err)
	})
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, now any) { changed(now) }, DeleteFunc: changed})
	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	// An object that went between its reading and the first list is in no event.
	if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		w.tell(w.placesOf(resource.GroupResource())...)
	}
	running.Wait()
	// The CRD may go on naming that version, which must not make a hot loop.
	parallel.Sleep(parent, retryAfter)
	w.mu.Lock()
	delete(w.watched, resource)
	w.mu.Unlock()
	w.tell(w.placesOf(resource.GroupResource())...)
}

// onlyName matters for a Secret, whose annotations can hold its values.
func onlyName(cached any) (any, error) {
	if o, ok := cached.(*metav1.PartialObjectMetadata); ok {
		o.ObjectMeta = metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, ResourceVersion: o.ResourceVersion}
	}
	return cached, nil
}

func (w *Watcher) placesOf(resource schema.GroupResource) (places []place) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for at := range w.followers {
		if at.resource == resource {
			places = append(places, at)
		}
	}
	return places
}

func (w *Watcher) tell(places ...place) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, at := range places {
		for s := range w.followers[at] {
			s.changed[at] = true
			s.news = true
			s.notify()
		}
	}
}
