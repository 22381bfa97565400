package pipeline

import (
	"context"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/lifecycle"
	"garboard.dev/garboard/internal/release"
)

// Pasts is for a Loader outside a run. What cannot be read is taken for a first install.
func Pasts(ctx context.Context, client *cluster.Client, namespace string) func(addon string) release.Past {
	store, err := inventory.Load(ctx, client, namespace)
	if err != nil {
		return nil
	}
	histories, err := history.Load(ctx, client, namespace)
	if err != nil {
		return nil
	}
	return func(addon string) release.Past { return lifecycle.PastIn(store, histories, addon) }
}
