package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"garboard.dev/garboard/internal/object"
)

// replayLimit bounds a watch that only reads what has already happened.
const replayLimit = 3 * time.Second

// events calls each for every event until it returns false or the stream ends.
// It reports whether each ended it.
func events(ctx context.Context, request *rest.Request, resource object.Resource, view View, each func(watch.EventType, *Live) bool) bool {
	stream, err := view.accept(request.Param("watch", "true"), "PartialObjectMetadata").Stream(ctx)
	if err != nil {
		return false
	}
	defer func() { _ = stream.Close() }()
	for decoder := json.NewDecoder(stream); ; {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		if decoder.Decode(&event) != nil || event.Type == watch.Error {
			return false
		}
		if live, err := decode(event.Object, resource, view); err == nil && !each(event.Type, live) {
			return true
		}
	}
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
		request := c.request(http.MethodGet, looks[0].Resource, looks[0].ID.Namespace, "").Param("labelSelector", managed)
		sawChange := events(ctx, request, looks[0].Resource, Metadata, func(_ watch.EventType, live *Live) bool {
			version, wanted := seen[live.Name]
			return !wanted || version == live.ResourceVersion
		})
		first.Do(func() { changed = sawChange })
		stop()
	})
	return changed
}

// FinalState returns an object as it was when it was deleted, some time after
// it was seen as last. It returns nil if the server no longer remembers.
func (c *Client) FinalState(ctx context.Context, resource object.Resource, last *Live) *Live {
	ctx, cancel := context.WithTimeout(ctx, replayLimit)
	defer cancel()
	request := c.request(http.MethodGet, resource, last.Namespace, "").
		Param("fieldSelector", "metadata.name="+last.Name).Param("resourceVersion", last.ResourceVersion)
	var final *Live
	events(ctx, request, resource, Full, func(event watch.EventType, live *Live) bool {
		if event == watch.Deleted && live.UID == last.UID {
			final = live
		}
		return final == nil
	})
	return final
}
