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
	busy    func() bool
	// due is when it goes, unless the cores are busy, and last when it goes anyway.
	due  atomic.Pointer[time.Time]
	last time.Time
}

// acquire returns nil if ctx ends first.
func (l startLimiter) acquire(ctx context.Context, weight int64) *slot {
	if l.slots.Acquire(ctx, weight) != nil {
		return nil
	}
	var released atomic.Bool
	s := &slot{busy: l.busy, last: time.Now().Add(slotBusy), release: sync.OnceFunc(func() {
		released.Store(true)
		l.slots.Release(weight)
	})}
	s.due.Store(new(time.Now().Add(slotUnconnected)))
	var review func()
	review = func() {
		if more := s.timeLeft(); more > 0 && !released.Load() {
			time.AfterFunc(more, review)
		} else {
			s.release()
		}
	}
	time.AfterFunc(slotUnconnected, review)
	return s
}

func (s *slot) timeLeft() time.Duration {
	left := time.Until(*s.due.Load())
	if left <= 0 && time.Now().Before(s.last) && s.busy() {
		return busyInterval
	}
	return left
}

func (s *slot) connected() { s.due.Store(new(time.Now().Add(slotConnected))) }

// passed ends a first pass. One that found no server may only have been starved, and has all its work before it.
func (s *slot) passed(gated bool) {
	if !gated || !s.busy() {
		s.release()
	}
}
