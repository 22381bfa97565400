package worker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"
)

// The clock is synctest's, so the waits are exact and take no time.
func TestFullLimiterAdmitsTheNextWorker(t *testing.T) {
	for name, c := range map[string]struct {
		first   func(*slot)
		wait    time.Duration
		busyFor time.Duration
	}{
		"when one leaves":                     {func(p *slot) { time.AfterFunc(time.Millisecond, p.release) }, time.Millisecond, time.Hour},
		"when one does not connect":           {func(*slot) {}, slotUnconnected, 0},
		"when one finds no server":            {func(s *slot) { s.passed(true) }, 0, 0},
		"when that may be for lack of a core": {func(s *slot) { s.passed(true) }, 10 * time.Second, 10 * time.Second},
		"when one connects, but is slow":      {(*slot).connected, slotConnected, 0},
		"when the cores have time again":      {(*slot).connected, 10 * time.Second, 10 * time.Second},
		"when they never have":                {(*slot).connected, slotBusy, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				begin := time.Now()
				starts := startLimiter{semaphore.NewWeighted(chartWeight), func() bool { return time.Since(begin) < c.busyFor }}
				first := starts.acquire(t.Context(), 1)
				c.first(first)
				defer starts.acquire(t.Context(), chartWeight).release()
				if waited := time.Since(begin); waited != c.wait {
					t.Errorf("the second waited %v, want %v", waited, c.wait)
				}

				first.release()
				ctx, cancel := context.WithTimeout(t.Context(), slotUnconnected/2)
				defer cancel()
				if starts.acquire(ctx, 1) != nil {
					t.Error("a third got in: leaving twice gave up the second's slot")
				}
			})
		})
	}
}
