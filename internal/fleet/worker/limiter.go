package worker

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"garboard.dev/garboard/internal/addon"
)

const (
	startsPerCore = 16
	// chartWeight is how many starts a cluster with charts counts as. Its first pass takes tens of megabytes.
	chartWeight = 4
	// A worker gives up its slot after so long, so that clusters which hang or are slow hold up the others only briefly.
	slotUnconnected, slotConnected = time.Second, 3 * time.Second
	// While the cores are busy, it is the controller that is slow, and more workers would only make it slower.
	slotBusy, busyInterval = time.Minute, 250 * time.Millisecond
)

// startLimiter bounds the workers that are making their first pass. A thousand at once would be no faster, would
// take many times the memory, and would starve each other until healthy clusters seemed not to answer.
type startLimiter struct {
	slots *semaphore.Weighted
	busy  func() bool
}

func weightOf(sources []addon.Source) int64 {
	if slices.ContainsFunc(sources, addon.Source.HasChart) {
		return chartWeight
	}
	return 1
}

// slot is a worker's share of the limit. release may be called any number of times.
type slot struct {
	release func()
	// connectedAt is nil until the cluster has answered.
	connectedAt atomic.Pointer[time.Time]
}

// acquire returns nil if ctx ends first.
func (l startLimiter) acquire(ctx context.Context, weight int64) *slot {
	if l.slots.Acquire(ctx, weight) != nil {
		return nil
	}
	var released atomic.Bool
	s := &slot{release: sync.OnceFunc(func() {
		released.Store(true)
		l.slots.Release(weight)
	})}
	var review func()
	review = func() {
		if more := s.timeLeft(l.busy); more > 0 && !released.Load() {
			time.AfterFunc(more, review)
		} else {
			s.release()
		}
	}
	time.AfterFunc(slotUnconnected, review)
	return s
}

func (s *slot) timeLeft(busy func() bool) time.Duration {
	since := s.connectedAt.Load()
	switch {
	case since == nil:
		return 0
	case time.Since(*since) < slotConnected:
		return slotConnected - time.Since(*since)
	case time.Since(*since) < slotBusy && busy():
		return busyInterval
	}
	return 0
}

func (s *slot) connected() { s.connectedAt.Store(new(time.Now())) }
