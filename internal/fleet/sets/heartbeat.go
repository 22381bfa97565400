package sets

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
)

// SetupHeartbeat has this shard say on each set that it runs. A Lease would not do: who may read a set may not read the controller's namespace.
func SetupHeartbeat(h *hub.Hub) error {
	beat := func(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
		set, err := addonset.Get(ctx, h.Client, key)
		if err != nil {
			return 0, client.IgnoreNotFound(err)
		}
		renewed, wait := conditions.Beat(set.Status.Heartbeats, h.Shard, h.Shards, time.Now())
		if renewed == nil {
			return wait, nil
		}
		set.Status.Heartbeats = renewed
		return wait, h.Beat(ctx, func(ctx context.Context) error { return h.Client.Status().Update(ctx, set.Object) })
	}
	return h.Controller("heartbeat", hub.SetWorkers).For(&v1alpha1.AddonSet{}).WatchesRawSource(h.WideSource(hub.Itself)).Complete(hub.Reconciler(beat))
}
