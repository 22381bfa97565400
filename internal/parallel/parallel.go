// Package parallel carries a panic from a goroutine to the one that waits for it. Left where
// it happens, a panic ends the process, and with it the work on every other cluster.
package parallel

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

type Panic struct {
	// Cause is the runtime's own text, or else only the type of the value, which could quote a Secret.
	Cause string
	// Origin names the innermost calls of the goroutine in which it began.
	Origin []string
}

func (p *Panic) Error() string { return p.Cause + ", at " + strings.Join(p.Origin, " < ") }

// origin must be called while the panic is under way.
func origin() []string {
	const mostCalls = 6
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	var places []string
	for more := true; more && len(places) < mostCalls; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if !strings.HasPrefix(frame.Function, "runtime.") {
			places = append(places, fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(frame.File)), path.Base(frame.File), frame.Line))
		}
	}
	return places
}

// Catch runs do, and returns nil unless it panics.
func Catch(do func()) (caught *Panic) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case *Panic:
			caught = value
		case runtime.Error:
			caught = &Panic{Cause: value.Error(), Origin: origin()}
		default:
			caught = &Panic{Cause: fmt.Sprintf("a panic of type %T", value), Origin: origin()}
		}
	}()
	do()
	return nil
}

// Group is a sync.WaitGroup whose Wait panics if one of its goroutines has.
type Group struct {
	running sync.WaitGroup
	first   atomic.Pointer[Panic]
}

func (g *Group) Go(do func()) {
	g.running.Go(func() { g.first.CompareAndSwap(nil, Catch(do)) })
}

// Wait returns when every goroutine has ended.
func (g *Group) Wait() {
	g.running.Wait()
	if caught := g.first.Load(); caught != nil {
		panic(caught)
	}
}

// Each runs do on every element, at most limit at once.
func Each[T any](all []T, limit int, do func(T)) {
	EachIndex(len(all), limit, func(i int) { do(all[i]) })
}

// EachIndex is Each for the numbers below n.
func EachIndex(n, limit int, do func(int)) {
	// A parser needs a deep stack, which a goroutine for each index would have to grow anew.
	var next atomic.Int64
	var workers Group
	for range min(n, limit) {
		workers.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				do(i - 1)
			}
		})
	}
	workers.Wait()
}

// Memo computes each key's value once, however many goroutines ask. The zero value is ready.
type Memo[K comparable, V any] struct{ values sync.Map }

// Get returns the value of the first compute that was given for a key.
func (m *Memo[K, V]) Get(key K, compute func() V) V {
	stored, _ := m.values.LoadOrStore(key, sync.OnceValue(compute))
	value, _ := stored.(func() V) // Nothing else is stored.
	return value()
}

func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
