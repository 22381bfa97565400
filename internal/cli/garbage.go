package cli

import (
	"os"
	"runtime"
	"runtime/debug"

	"garboard.dev/garboard/internal/headroom"
)

// keepHeapSmall spends CPU on memory: a controller's peak decides what must be set aside for it at all times.
// It leaves a user's GOGC alone.
func keepHeapSmall() (restore func()) {
	const growthPercent = 50
	headroom.Release()
	runtime.GC() // Until a collection, the reserve still sets the heap's goal.
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	earlier := debug.SetGCPercent(growthPercent)
	return func() { debug.SetGCPercent(earlier) }
}
