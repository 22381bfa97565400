package cli

import (
	"context"
	"errors"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/life"
	"garboard.dev/garboard/internal/fleet/sets"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
)

// releaseClusters lifts Cluster API's hooks and the sets' finalizers after a run that has deleted the controller, since nothing else would.
// Its ClusterRoleBinding tells: that goes with the last shard, and without it a pod that is still stopping can set no hook again.
func (t *target) releaseClusters(ctx context.Context, result *outcome.Result) {
	binding := object.ClusterRoleBinding.ID("", "garboard")
	if !slices.ContainsFunc(result.Objects, func(o outcome.Object) bool { return o.ID == binding && o.Action == outcome.Pruned }) {
		return
	}
	// An interrupt must not leave clusters blocked.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.timeout)
	defer cancel()
	released, err := t.liftHooks(ctx)
	if released > 0 {
		printer(t.Err).Line("Took Garboard's hooks off %d of Cluster API's Clusters and Machines.", released)
	}
	if err != nil {
		result.Warnings.Note(diag.Problem{
			Message: "the controller is deleted, but its hooks may still hold Clusters, Machines and sets: " + err.Error(),
			Hint:    "Lift them with `" + life.ReleaseCommand + "`, and take the finalizer " + v1alpha1.FinalizerPrune + " off the sets and their bindings.",
		})
	}
}

func (t *target) liftHooks(ctx context.Context) (int, error) {
	api, _, err := t.typedClient()
	if err != nil {
		return 0, err
	}
	released, err := life.Release(ctx, api)
	return released, errors.Join(err, sets.Release(ctx, api))
}
