package life

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/phrase"
)

const (
	removalInterval  = time.Second
	cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"
)

// removal deletes one cluster's LoadBalancer Services in the background.
type removal struct {
	stop context.CancelFunc
	done chan struct{}
	// event says how it has ended, once done is closed.
	event hub.Event
	told  bool
}

func (r *removal) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (h *Hooks) startRemoval(m member.Member, deadline time.Time) *removal {
	r := &removal{done: make(chan struct{})}
	r.stop = h.hub.Tasks.Go(func(ctx context.Context) {
		limited, cancel := context.WithDeadline(hub.Quiet(ctx, func() bool { return true }), deadline)
		defer cancel()
		r.event = h.removeUntilGone(limited, m)
		// A controller that stops leaves the rest to the next.
		if ctx.Err() == nil {
			close(r.done)
			h.wake(m.NamespacedName)
		}
	})
	return r
}

// removeUntilGone waits for the Services themselves to go. Their controller's finalizer keeps each until its load balancer has.
func (h *Hooks) removeUntilGone(ctx context.Context, m member.Member) hub.Event {
	trouble := "the cluster has not answered"
	// A second look catches a Service that an operator has put back.
	for emptyLooks := 0; ctx.Err() == nil; parallel.Sleep(ctx, removalInterval) {
		left, err := h.removeOnce(ctx, m)
		switch {
		case errors.Is(err, errNotItsOwn):
			return hub.Event{Reason: "LoadBalancersLeft", Warning: true, Note: "no Service is deleted, because " + err.Error()}
		case len(left) > 0:
			trouble = "these Services have not gone: " + phrase.Some(left, conditions.MaxListed)
			if err != nil && ctx.Err() == nil {
				trouble += ": " + err.Error()
			}
		case err != nil && ctx.Err() == nil:
			trouble = "its Services cannot be listed: " + err.Error()
		case err == nil:
			trouble = ""
			emptyLooks++
		}
		if trouble != "" {
			emptyLooks = 0
		} else if emptyLooks == 2 {
			break
		}
	}
	if trouble == "" {
		return hub.Event{Reason: "LoadBalancersDeleted", Note: "it has no LoadBalancer Service left"}
	}
	return hub.Event{Reason: "LoadBalancersLeft", Warning: true, Note: "the time is up, and " + trouble + ". Look for its load balancers in the cloud"}
}

// removeOnce names the LoadBalancer Services that it has found.
func (h *Hooks) removeOnce(ctx context.Context, m member.Member) (found []string, failures error) {
	target, err := h.pool.Connect(ctx, m)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	if err := h.checkIdentity(ctx, m, target); err != nil {
		return nil, err
	}
	resource := object.Resource{GroupVersionKind: object.Service.GroupKind().WithVersion("v1"), Plural: "services", Namespaced: true}
	services, err := target.List(ctx, cluster.Query{Resource: resource, View: cluster.Full})
	if err != nil {
		return nil, err
	}
	for _, service := range services {
		// One whose type has just been changed may still have its load balancer.
		if object.String(service.Content, "spec", "type") != "LoadBalancer" && !slices.Contains(service.Finalizers, cleanupFinalizer) {
			continue
		}
		found = append(found, service.Namespace+"/"+service.Name)
		if !service.Terminating() {
			failures = errors.Join(failures, target.Delete(ctx, resource, service, metav1.DeletePropagationBackground))
		}
	}
	return found, failures
}
