// Package addon turns sources into the engine's input: it fetches and renders them, asks the
// cluster what they need, and masks what comes from Secrets. The engine orders and applies that input.
package addon

import (
	"context"

	"garboard.dev/garboard/internal/engine"
)

// Converge repeats passes until nothing is left to do or ctx ends.
func Converge(ctx context.Context, run *engine.Run, afterPass func(*engine.Result)) *engine.Result {
	for {
		result := run.Pass(ctx)
		if result.Done || ctx.Err() != nil {
			return result
		}
		afterPass(result)
		if run.Wait(ctx); ctx.Err() != nil {
			return result
		}
	}
}
