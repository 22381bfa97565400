package parallel

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestEachIndexVisitsEachOnceAndUsesItsLimit(t *testing.T) {
	const n, limit = 200, 4
	var visits [n]atomic.Int32
	var running atomic.Int32
	// The first ones end only if they run side by side.
	var together sync.WaitGroup
	together.Add(limit)
	EachIndex(n, limit, func(i int) {
		if now := running.Add(1); now > limit {
			t.Errorf("%d run at once", now)
		}
		defer running.Add(-1)
		if i < limit {
			together.Done()
			together.Wait()
		}
		visits[i].Add(1)
	})
	for i := range visits {
		if got := visits[i].Load(); got != 1 {
			t.Errorf("index %d had %d visits", i, got)
		}
	}
}

func TestEachCarriesAPanicToItsCaller(t *testing.T) {
	caught := Catch(func() {
		Each([]int{1, 2, 3}, 2, func(i int) {
			if i == 2 {
				panic("a value")
			}
		})
	})
	if caught == nil || caught.Cause != "a panic of type string" {
		t.Errorf("caught %v", caught)
	}
}
