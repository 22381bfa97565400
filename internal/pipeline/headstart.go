package pipeline

import (
	"cmp"
	"context"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/parallel"
)

// staleAfter is how long what a HeadStart has read may wait for its run.
const staleAfter = time.Second

// HeadStart is the first try of a run's gate, made while the sources are still being read. It only reads.
type HeadStart struct {
	trying parallel.Group
	cancel context.CancelFunc
	gate   gate

	kinds *cluster.Kinds
	err   error
	at    time.Time
}

// StartEarly returns nil for a client that may prompt, since a mistake in the sources should show before any login.
func StartEarly(ctx context.Context, client *cluster.Client, inventoryNamespace string) *HeadStart {
	if client.MayPrompt() {
		return nil
	}
	h := &HeadStart{gate: gate{client: client, namespace: cmp.Or(inventoryNamespace, inventory.DefaultNamespace), withHistory: true}}
	ctx, h.cancel = context.WithCancel(ctx)
	h.trying.Go(func() {
		h.kinds, h.err = h.gate.try(ctx)
		h.at = time.Now()
	})
	return h
}

// Stop ends one that no run has needed. It may be nil.
func (h *HeadStart) Stop() {
	if h != nil {
		h.cancel()
		h.trying.Wait()
	}
}

// standsFor waits for the try, and reports whether it will do for that gate.
func (h *HeadStart) standsFor(g *gate) bool {
	if h == nil || g.admit != nil || g.namespace != h.gate.namespace {
		return false
	}
	h.trying.Wait()
	return time.Since(h.at) < staleAfter
}
