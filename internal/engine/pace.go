package engine

import (
	"context"
	"time"

	"garboard.dev/garboard/internal/cluster"
)

const (
	firstDelay = 50 * time.Millisecond
	// Transient faults are retried more eagerly than what waits for others.
	maxEarlyDelay   = time.Second
	maxWaitingDelay = 3 * time.Second
	// watchBackstop covers what a watch cannot see, such as a node joining.
	watchBackstop = 15 * time.Second
	// watchCalm keeps a busy rollout from causing a pass for each event.
	watchCalm = 200 * time.Millisecond
)

// tally is what a pass left to do.
type tally struct {
	done           int
	early, waiting bool
	// watch lists the objects whose health is awaited.
	watch []*cluster.Look
}

func (t *tally) add(task *task) {
	switch task.standing() {
	case early:
		t.early = true
	case waiting:
		t.waiting = true
	case done, failed:
		t.done++
	}
}

func (t *tally) addHealth(it *item, waitReady bool) {
	switch {
	case it.hold != nil:
	case it.ready():
		t.done++
	case !waitReady:
	case !it.judged || it.unready.standing == early:
		t.early = true
	case it.unready.standing == waiting && it.live != nil:
		t.watch = append(t.watch, &cluster.Look{Resource: it.step.Resource, ID: it.ID, Live: it.live})
	}
}

// Pace is when the next pass is worth making.
type Pace struct {
	Delay time.Duration
	// Polling says that something is pending which no watch would tell of. Otherwise only a broken watch needs the Delay.
	// Early says that some of that should pass by itself.
	Polling, Early bool
	// Gated says that the last pass did not get past the gate.
	Gated bool
}

type pace struct {
	Pace
	done int
	// watch ends the delay early.
	watch []*cluster.Look
}

// Pace is for a caller that has watches of its own, and so does not Wait.
func (r *Run) Pace() Pace { return r.pace.Pace }

func (p *pace) update(t tally) {
	limit := maxWaitingDelay
	if t.early {
		limit = maxEarlyDelay
	}
	p.Delay = min(max(2*p.Delay, firstDelay), limit)
	if t.done > p.done {
		p.Delay = 0
	}
	p.done, p.watch, p.Polling, p.Early = t.done, t.watch, t.early || t.waiting, t.early
}

// Wait blocks until another pass is worth making, or ctx ends.
func (r *Run) Wait(ctx context.Context) {
	delay := r.pace.Delay
	if len(r.pace.watch) > 0 && !r.pace.Polling {
		watching, cancel := context.WithTimeout(ctx, watchBackstop)
		defer cancel()
		if r.client.AwaitChange(watching, r.pace.watch) || watching.Err() != nil {
			delay = watchCalm
		}
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
}
