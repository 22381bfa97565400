package cli

import (
	"os"
	"runtime/debug"
)

// How far the heap may grow between collections, in percent.
const (
	// commandGrowth is for a command that ends. Parsing makes much garbage on a small heap, which Go would otherwise collect a dozen times.
	commandGrowth = 200
	// controllerGrowth spends CPU on memory: a controller's peak decides what must be set aside for it at all times.
	controllerGrowth = 50
)

// collectAt leaves a user's GOGC alone.
func collectAt(growth int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	earlier := debug.SetGCPercent(growth)
	return func() { debug.SetGCPercent(earlier) }
}
