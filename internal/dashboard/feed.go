package dashboard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/internal/parallel"
)

const (
	firstRetry, slowestRetry = time.Second, 30 * time.Second
	slowestRead              = time.Minute
	// The server is asked to end each watch after watchSpan. One that has not by watchDeadline hangs.
	watchSpan, watchDeadline = 30 * time.Second, 40 * time.Second
)

// feed holds the objects of one kind: one list, and then a watch.
// An informer would hide that it has lost its server, and the page must say so.
type feed[T client.Object] struct {
	// lists has an empty list for each version of the kind, the best first.
	lists   []client.ObjectList
	options client.ListOptions
	// trim, if set, drops what is not needed of each object.
	trim func(metav1.Object)

	mu      sync.Mutex
	objects map[types.UID]T
	// tried says that there has been an answer, or err.
	tried bool
	err   error
	// absent says that the server's last answer was that it has no such kind.
	absent bool
}

// served is false for a kind that the server was last known to lack. An outage since then has lost nothing.
func (f *feed[T]) served() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.absent
}

// read returns objects that must not be changed. After an error, they are the last that were seen.
func (f *feed[T]) read() (objects []T, tried bool, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.objects)), f.tried, f.err
}

func (f *feed[T]) follow(ctx context.Context, api client.WithWatch, changed signal) {
	change := func(do func()) {
		f.mu.Lock()
		defer f.mu.Unlock()
		do()
		changed.raise()
	}
	for pause := firstRetry; ctx.Err() == nil; pause = min(pause*3/2, slowestRetry) {
		began := time.Now()
		list, err := f.list(ctx, api)
		if err == nil {
			change(func() { f.replace(list) })
			err = f.watch(ctx, api, list, change)
		}
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			change(func() {
				f.tried, f.err = true, err
				f.absent = f.absent || unserved(err)
			})
		}
		if time.Since(began) > slowestRetry {
			pause = firstRetry
		}
		parallel.Sleep(ctx, pause)
	}
}

func (f *feed[T]) list(ctx context.Context, api client.Reader) (list client.ObjectList, err error) {
	ctx, cancel := context.WithTimeout(ctx, slowestRead)
	defer cancel()
	for _, empty := range f.lists {
		list = empty.DeepCopyObject().(client.ObjectList)
		err = api.List(ctx, list, &f.options)
		if !unserved(err) {
			break
		}
	}
	return list, err
}

// unserved covers a kind that has gone since it was discovered.
func unserved(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

func (f *feed[T]) replace(list client.ObjectList) {
	f.objects = map[types.UID]T{}
	f.tried, f.absent = true, false
	_ = meta.EachListItemWithAlloc(list, func(o runtime.Object) error { // It is a list.
		f.keep(o.(T))
		return nil
	})
}

func (f *feed[T]) keep(o T) {
	o.SetManagedFields(nil)
	if f.trim != nil {
		f.trim(o)
	}
	f.objects[o.GetUID()] = o
}

// watch goes on from a list until there is an error.
func (f *feed[T]) watch(ctx context.Context, api client.WithWatch, list client.ObjectList, change func(func())) error {
	for {
		began := time.Now()
		limited, cancel := context.WithTimeout(ctx, watchDeadline)
		err := f.watchOnce(limited, api, list, change)
		cancel()
		// client-go reports a timeout, and a connection that is dropped at once, as a watch that has ended well.
		switch took := time.Since(began); {
		case took >= watchDeadline:
			return fmt.Errorf("no answer within %s", watchDeadline)
		case err != nil:
			return err
		case ctx.Err() != nil || took < firstRetry:
			return errors.New("the watch was cut off")
		}
	}
}

// watchOnce moves the list's version on, so that the next watch starts where this one ends.
func (f *feed[T]) watchOnce(ctx context.Context, api client.WithWatch, list client.ObjectList, change func(func())) error {
	options := f.options
	options.Raw = &metav1.ListOptions{ResourceVersion: list.GetResourceVersion(), AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSpan.Seconds()))}
	w, err := api.Watch(ctx, list, &options)
	if err != nil {
		return err
	}
	defer w.Stop()
	if ctx.Err() == nil {
		change(func() { f.err = nil })
	}
	for event := range w.ResultChan() {
		o, ok := event.Object.(T)
		if !ok || event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		list.SetResourceVersion(o.GetResourceVersion())
		if event.Type == watch.Deleted {
			change(func() { delete(f.objects, o.GetUID()) })
		} else if event.Type != watch.Bookmark {
			change(func() { f.keep(o) })
		}
	}
	return nil
}
