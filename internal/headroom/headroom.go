// Package headroom spares a short run most of its garbage collections. Starting and parsing make much
// garbage on a small heap, which Go would otherwise collect a dozen times.
//
// It imports next to nothing, so that it is initialised before the packages that make that garbage.
package headroom

import (
	"os"
	"sync/atomic"
	"time"
)

const (
	size = 64 << 20
	// shortRun is how long speed matters more than a small heap.
	shortRun = 5 * time.Second
)

// reserve counts as live heap, which puts collections off. Nothing touches its pages.
var reserve atomic.Pointer[[size]byte]

func init() { hold(shortRun) }

// hold leaves a user's tuning alone: the reserve would use up a small GOMEMLIMIT, and the collector would never rest.
func hold(d time.Duration) {
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return
	}
	reserve.Store(new([size]byte))
	time.AfterFunc(d, Release)
}

// Release leaves the collector to its own pace.
func Release() { reserve.Store(nil) }
