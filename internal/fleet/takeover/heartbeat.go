package takeover

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
)

// SetupHeartbeat has this shard say that it runs, on each set for as long as that is taken over.
func SetupHeartbeat(k *Kind) error {
	beat := func(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
		found, err := k.sets.Get(key.Namespace, key.Name)
		if found == nil {
			return 0, err
		}
		set := crs.SetOf(found.DeepCopy())
		renewed, wait := conditions.Beat(set.Heartbeats(), k.hub.Shard, k.hub.Shards, time.Now())
		switch {
		case !set.TakenOver() && len(set.Heartbeats()) > 0:
			set.SetHeartbeats(nil)
			return 0, k.hub.Client.Update(ctx, set.Unstructured)
		case !set.TakenOver():
			return 0, nil
		case renewed == nil:
			return wait, nil
		}
		set.SetHeartbeats(renewed)
		return wait, k.hub.Beat(ctx, func(ctx context.Context) error { return k.hub.Client.Update(ctx, set.Unstructured) })
	}
	return k.hub.Controller("clusterresourceset-heartbeat", hub.SetWorkers).WatchesRawSource(k.sets.Source(hub.Itself)).Complete(hub.Reconciler(beat))
}
