package pipeline

import (
	"context"
	"fmt"
	"time"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
)

// lockInterval is how often a run that waits for its turn looks again.
const lockInterval = 500 * time.Millisecond

// rivals holds, by add-on, the lock that a run has last seen, and since when.
type rivals map[string]sighting

type sighting struct {
	lock  inventory.Lock
	since time.Time
}

// expired reports whether a lock has gone without renewal for as long as its lease.
func (r rivals) expired(addon string, lock inventory.Lock) bool {
	if r[addon].lock != lock {
		r[addon] = sighting{lock, time.Now()}
	}
	return time.Since(r[addon].since) > inventory.Lease
}

// begin gives the engine the cluster's records, once no other run is changing one of its add-ons. It returns what that waits for.
func (r *Run) begin(ctx context.Context) *outcome.Blocker {
	if r.begun {
		return nil
	}
	r.engine.Begin(r.gate.store, r.gate.histories)
	addon, lock := r.engine.Rival(r.rivals.expired)
	if addon != "" {
		r.void = true
		problem := diag.Needs(diag.Transient, diag.Locked, fmt.Sprintf("its turn: %s is changing add-on %s", lock.Holder, addon))
		problem.Hint = fmt.Sprintf("If that run has been killed, its lock runs out within %s.", inventory.Lease)
		return outcome.Block(problem.WithRemedy(diag.Remedy{Kind: diag.RunAgainForLonger}))
	}
	r.begun = true
	if r.job.Options.HoldLocks {
		r.stopRenewing = r.renewLocks(ctx)
	}
	return nil
}

func (r *Run) renewLocks(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing parallel.Group
	store := r.gate.store
	renewing.Go(func() { store.KeepLocks(ctx) })
	return func() {
		cancel()
		renewing.Wait()
	}
}

func (r *Run) unlock(ctx context.Context) {
	if r.stopRenewing != nil {
		r.stopRenewing()
		r.stopRenewing = nil
	}
	if r.begun {
		r.engine.Unlock(ctx)
	}
}

// startOver forgets all that was read before another run changed an add-on, generated passwords above all.
func (r *Run) startOver(ctx context.Context) {
	r.unlock(ctx)
	r.begun = false
	r.void = false
	r.gate.store = nil
	if r.job.Loader != nil {
		r.job.Loader.Forget()
	}
	r.newEngine()
}
