package fleet

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// The clock is synctest's, so the waits are exact and take no time.
func TestFullTurnstileAdmitsTheNextCrew(t *testing.T) {
	for name, c := range map[string]struct {
		first func(*place)
		wait  time.Duration
	}{
		"when one leaves":                {func(p *place) { time.AfterFunc(time.Millisecond, p.leave) }, time.Millisecond},
		"when one does not connect":      {func(*place) {}, placeUnconnected},
		"when one connects, but is slow": {(*place).connected, placeConnected},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				starts, begin := make(turnstile, 1), time.Now()
				first := starts.enter(t.Context())
				c.first(first)
				defer starts.enter(t.Context()).leave()
				if waited := time.Since(begin); waited != c.wait {
					t.Errorf("the second waited %v, want %v", waited, c.wait)
				}

				first.leave()
				ctx, cancel := context.WithTimeout(t.Context(), placeUnconnected/2)
				defer cancel()
				if starts.enter(ctx) != nil {
					t.Error("a third got in: leaving twice gave up the second's place")
				}
			})
		})
	}
}
