package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"runtime"
	"runtime/debug"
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
	elapsed  time.Duration
	attempts int
	requests int
	writes   int
	// applied counts the objects that the server has taken an apply or a creation of.
	applied   int
	peakBytes int64
}

func (b *bench) compare(ctx context.Context, w workload, tools []tool) (*comparison, error) {
	c := &comparison{workload: w, samples: map[row][]sample{}}
	for _, t := range tools {
		c.tools = append(c.tools, t.name)
	}
	order := slices.Clone(tools)
	for round := range b.rounds {
		for _, t := range order {
			progress("%s at %s, round %d of %d: %s", w.name, w.roundTrip, round+1, b.rounds, t.name)
			if err := b.playRound(ctx, c, t); err != nil {
				return nil, fmt.Errorf("%s, %s: %w", w.name, t.name, err)
			}
		}
		// Take turns to go first, so that drift in the machine's speed favours nobody.
		order = append(order[1:], order[0])
	}
	return c, nil
}

// playRound takes one tool through every scenario on a cluster of its own.
func (b *bench) playRound(ctx context.Context, c *comparison, t tool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cluster, err := sandbox.Prepare(ctx, sandbox.Options{Audit: true, Controllers: sandbox.Housekeeping()})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if err := cluster.Start(ctx); err != nil {
		return err
	}
	l, err := b.link(ctx, cluster, c.roundTrip)
	if err != nil {
		return err
	}
	for _, s := range c.scenarios() {
		// A server stays busy after it starts and after it is given CRDs. Without
		// a pause, the faster tool would meet more of that work.
		sleep(ctx, b.settle)
		got, err := c.play(ctx, l, t, s)
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", s, err)
		case s == fresh && got.applied != c.objects:
			return fmt.Errorf("it applied %d objects of %d", got.applied, c.objects)
		case s == unchanged && t.name == garboardName && got.writes > 0:
			return fmt.Errorf("it made %d writes where nothing had changed", got.writes)
		}
		progress("  %s: %.2f s, %d requests, %d writes", s, seconds(got), got.requests, got.writes)
		c.samples[row{s, t.name}] = append(c.samples[row{s, t.name}], got)
	}
	return nil
}

func (w workload) play(ctx context.Context, l link, t tool, s scenario) (sample, error) {
	if w.prepare == nil {
		return measure(ctx, l, t, w.folders)
	}
	if err := w.prepare(s); err != nil {
		return sample{}, err
	}
	got, err := measure(ctx, l, t, w.folders)
	if err == nil {
		err = w.verify(ctx, l, s)
	}
	return got, err
}

// isRecord reports whether a request is about what Garboard or Helm keeps for itself.
func isRecord(r sandbox.Request) bool {
	return strings.HasPrefix(r.Name, "garboard.") || strings.HasPrefix(r.Name, "sh.helm.release.")
}

func measure(ctx context.Context, l link, t tool, folders []string) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	shrink()
	var s sample
	mark, start := l.Mark(), time.Now()
	for {
		cmd := t.command(ctx, l, folders)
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
	requests, err := l.RequestsSince(mark)
	applied := map[string]bool{}
	for _, r := range requests.Writes() {
		if !isRecord(r) && r.Verb != "delete" && (r.Code == http.StatusOK || r.Code == http.StatusCreated) {
			// The log gives a Namespace as its own namespace, unless it is created without a name in the path.
			if r.Resource == "namespaces" {
				r.Namespace = ""
			}
			applied[path.Join(r.Group, r.Resource, r.Namespace, r.Name)] = true
		}
	}
	s.requests, s.writes, s.applied = len(requests), len(requests.Writes()), len(applied)
	return s, err
}

// shrink keeps this program's size out of a child's peak: on Linux, a child starts with the peak of its parent.
func shrink() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0o600) // Other systems have no such file, and no need of it.
}

// peakBytes is a process's largest resident size.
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
