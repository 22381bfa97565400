// Package headroom spares a short run most of its garbage collections. Starting and parsing make much
// garbage on a small heap, which Go would otherwise collect a dozen times.
//
// It imports next to nothing, so that it is initialised before the packages that make that garbage.
package headroom

import "sync/atomic"

const size = 64 << 20

// reserve counts as live heap, which puts collections off. Nothing touches its pages.
var reserve atomic.Pointer[[size]byte]

func init() { reserve.Store(new([size]byte)) }

// Release leaves the collector to its own pace.
func Release() { reserve.Store(nil) }
