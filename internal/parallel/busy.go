package parallel

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"
)

// Busy reports whether every core has a goroutine waiting for it.
func Busy() bool {
	waiting := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(waiting)
	return waiting[0].Value.Uint64() >= uint64(runtime.GOMAXPROCS(0))
}

// WithFairTimeout is context.WithTimeout for work that shares the cores. Time in which they are busy counts a tenth.
func WithFairTimeout(ctx context.Context, limit time.Duration, busy func() bool) (context.Context, context.CancelFunc) {
	const samples, discount = 30, 10
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for left := samples * discount; left > 0 && ctx.Err() == nil; {
			Sleep(ctx, limit/samples)
			if busy() {
				left--
			} else {
				left -= discount
			}
		}
	}()
	return ctx, cancel
}
