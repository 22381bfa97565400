package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

const (
	// replayLimit bounds a watch that only reads what has already happened.
	replayLimit = 3 * time.Second
	// A watch is renewed after between one and two watchTerms, in case something on the way has dropped it in silence.
	watchTerm = 15 * time.Minute
	// shortestWatch keeps a proxy that cuts every stream from causing a flood.
	shortestWatch = time.Second
	longestPause  = 30 * time.Second
)

// errStop ends a watch from within.
var errStop = errors.New("stop watching")

// events watches from a resourceVersion, and calls each until it fails. A stream that just ends is no error.
func (c *Client) events(ctx context.Context, q Query, version string, each func(watch.EventType, *Live) error) error {
	request := c.selecting(q).Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", version).MaxRetries(0)
	stream, err := q.View.accept(request, asEvents).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); err == nil; {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if decoder.Decode(&event) != nil {
			break
		}
		live := &Live{}
		switch event.Type {
		case watch.Error:
			return errors.New("the server ended the watch")
		case watch.Bookmark:
			err = json.Unmarshal(event.Object, live)
		default:
			live, err = decode(event.Object, q.Resource, q.View)
		}
		if err == nil {
			err = each(event.Type, live)
		}
	}
	return err
}

// Follower is told what a query selects.
type Follower interface {
	// Listed gives all of it, as of a resourceVersion.
	Listed(all []*Live, version string)
	// Changed gives an object that has changed since, or has gone from the selection.
	Changed(live *Live, gone bool)
	// Resumed says that the watch has ended, and goes on where it was. That may be with another server.
	Resumed()
}

// Follow lists and then watches, until ctx ends or events may have been missed. It always returns an error.
func (c *Client) Follow(ctx context.Context, q Query, f Follower) error {
	all, version, err := c.list(ctx, q)
	// Only the cache can be watched, so it is waited for.
	for pause := shortestWatch; isUncached(err); pause = min(2*pause, longestPause) {
		parallel.Sleep(ctx, pause)
		all, version, err = c.list(ctx, q)
	}
	if err != nil {
		return err
	}
	f.Listed(all, version)
	for err == nil {
		pause := time.After(shortestWatch)
		term, cancel := context.WithTimeout(ctx, watchTerm+rand.N(watchTerm))
		err = c.events(term, q, version, func(event watch.EventType, live *Live) error {
			version = live.ResourceVersion
			if event != watch.Bookmark {
				f.Changed(live, event == watch.Deleted)
			}
			return nil
		})
		cancel()
		if err == nil {
			select {
			case <-pause:
				f.Resumed()
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	return err
}

// AwaitChange blocks until an object differs from what its Look saw. It
// reports false when it cannot tell: a watch failed, or ctx ended.
func (c *Client) AwaitChange(ctx context.Context, looks []*Look) bool {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var first sync.Once
	var changed bool
	type key struct {
		resource  object.Resource
		namespace string
	}
	eachGroup(looks, func(l *Look) key { return key{l.Resource, l.ID.Namespace} }, func(looks []*Look) {
		seen := map[string]string{}
		for _, l := range looks {
			seen[l.ID.Name] = l.Live.ResourceVersion
		}
		// With no resourceVersion a watch starts by listing, which covers the time since the Look.
		q := Query{Resource: looks[0].Resource, Namespace: looks[0].ID.Namespace, Labels: ManagedLabel}
		err := c.events(ctx, q, "", func(_ watch.EventType, live *Live) error {
			if version, wanted := seen[live.Name]; wanted && version != live.ResourceVersion {
				return errStop
			}
			return nil
		})
		first.Do(func() { changed = errors.Is(err, errStop) })
		stop()
	})
	return changed
}

// FinalState returns an object as it was when it was deleted, some time after
// it was seen as last. It returns nil if the server no longer remembers.
func (c *Client) FinalState(ctx context.Context, resource object.Resource, last *Live) *Live {
	ctx, cancel := context.WithTimeout(ctx, replayLimit)
	defer cancel()
	var final *Live
	q := Query{Resource: resource, Namespace: last.Namespace, Name: last.Name, View: Full}
	_ = c.events(ctx, q, last.ResourceVersion, func(event watch.EventType, live *Live) error {
		if event == watch.Deleted && live.UID == last.UID {
			final = live
			return errStop
		}
		return nil
	})
	return final
}
