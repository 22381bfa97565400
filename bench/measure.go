package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"garboard.dev/garboard/test/sandbox"
)

// runTimeout bounds all attempts of one tool in one scenario.
const runTimeout = 5 * time.Minute

// sample is the cost of getting a tool to succeed once, failed attempts included.
type sample struct {
	elapsed   time.Duration
	attempts  int
	requests  int
	writes    int
	peakBytes int64
}

func compare(ctx context.Context, opts options, w workload, tools []tool) (*comparison, error) {
	for _, folder := range w.folders {
		if _, err := os.Stat(folder); err != nil {
			return nil, fmt.Errorf("finding the add-ons: %w", err)
		}
	}
	c := &comparison{samples: map[row][]sample{}}
	for _, t := range tools {
		c.tools = append(c.tools, t.name)
	}
	order := slices.Clone(tools)
	for round := range opts.rounds {
		for _, t := range order {
			fmt.Fprintf(os.Stderr, "%s, round %d of %d: %s\n", w.name, round+1, opts.rounds, t.name)
			if err := c.playRound(ctx, opts.settle, t, w.folders); err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
		}
		// Take turns to go first, so that drift in the machine's speed favours nobody.
		slices.Reverse(order)
	}
	return c, nil
}

// playRound takes one tool through every scenario on a cluster of its own.
func (c *comparison) playRound(ctx context.Context, settle time.Duration, t tool, folders []string) error {
	cluster, err := sandbox.Prepare(ctx, sandbox.Options{Audit: true, Controllers: sandbox.Housekeeping()})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if err := cluster.Start(ctx); err != nil {
		return err
	}
	c.minor = cluster.Minor()
	for _, s := range scenarios() {
		// A server stays busy after it starts and after it is given CRDs. Without
		// a pause, the faster tool would meet more of that work.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(settle):
		}
		got, err := measure(ctx, cluster, t, folders)
		if err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
		c.samples[row{s, t.name}] = append(c.samples[row{s, t.name}], got)
	}
	return nil
}

func measure(ctx context.Context, cluster *sandbox.Cluster, t tool, folders []string) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	var s sample
	mark, start := cluster.Mark(), time.Now()
	for {
		cmd := t.command(ctx, cluster, folders)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil {
			return s, err
		}
		s.attempts++
		s.peakBytes = max(s.peakBytes, peakBytes(cmd.ProcessState))
		if err == nil {
			break
		}
		if s.attempts == t.attempts {
			lines := strings.Split(strings.TrimSpace(string(output)), "\n")
			return s, fmt.Errorf("attempt %d: %w; its output ends:\n%s", s.attempts, err, strings.Join(lines[max(0, len(lines)-20):], "\n"))
		}
	}
	s.elapsed = time.Since(start)
	// The tool is the cluster's only client, so every logged request is its own.
	requests, err := cluster.RequestsSince(mark)
	s.requests, s.writes = len(requests), len(requests.Writes())
	return s, err
}

// peakBytes is a process's largest resident size. On Linux it is never less than
// this program's own, which the child shares until it calls exec.
func peakBytes(state *os.ProcessState) int64 {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	switch {
	case !ok:
		return 0
	case runtime.GOOS == "darwin":
		return usage.Maxrss
	default:
		return usage.Maxrss << 10
	}
}
