package parallel_test

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"garboard.dev/garboard/internal/parallel"
)

func TestFairTimeoutDiscountsBusyTime(t *testing.T) {
	for busyFor, want := range map[time.Duration]time.Duration{0: 30 * time.Second, 100 * time.Second: 120 * time.Second, time.Hour: 5 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			begin := time.Now()
			ctx, cancel := parallel.WithFairTimeout(t.Context(), 30*time.Second, func() bool { return time.Since(begin) <= busyFor })
			defer cancel()
			<-ctx.Done()
			if got := time.Since(begin); got != want {
				t.Errorf("busy for %s: it ended after %s, want %s", busyFor, got, want)
			}
		})
	}
}

func TestBusySeesGoroutinesThatWaitForACore(t *testing.T) {
	var stop atomic.Bool
	var spinning parallel.Group
	for range 4 * runtime.GOMAXPROCS(0) {
		spinning.Go(func() {
			for !stop.Load() {
				runtime.Gosched()
			}
		})
	}
	busy := parallel.Busy()
	stop.Store(true)
	spinning.Wait()
	if !busy {
		t.Error("it is not busy")
	}
}
