// Package fleet puts together the controller that keeps sets of add-ons on many clusters.
//
// It has two halves, which meet only in AddonBindings. One has a reconciler for each kind of set,
// which binds it to clusters. The other, which can be sharded, keeps each cluster at what is
// bound to it. No reconciler ever waits for a cluster or a source.
package fleet

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"garboard.dev/garboard/internal/fleet/clusters"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/sets"
	"garboard.dev/garboard/internal/fleet/takeover"
)

func Setup(ctx context.Context, m manager.Manager, opts hub.Options) error {
	h, err := hub.New(ctx, m, opts)
	if err != nil {
		return err
	}
	takenOver, err := takeover.NewKind(h)
	if err != nil {
		return err
	}
	if err := errors.Join(sets.SetupHeartbeat(h), takeover.SetupHeartbeat(takenOver)); err != nil {
		return err
	}
	if err := clusters.Setup(ctx, h, sets.Kind{Hub: h}, sets.Kind{Hub: h, Wide: true}, takenOver); err != nil || opts.Shard > 0 {
		return err
	}
	return errors.Join(sets.Setup(h), takeover.Setup(takenOver))
}
