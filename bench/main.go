// Command bench times Garboard against other appliers on real control planes, measures it at scale,
// prints Markdown tables, and fails if Garboard misses a goal. It needs bin/garboard, bin/flux, helm, helmfile and ../shared.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"garboard.dev/garboard/test/testenv"
)

// bench is one run's options and places.
type bench struct {
	rounds    int
	settle    time.Duration
	idle      time.Duration
	kubectl   string
	chart     string
	workload  string
	fleetSize int

	// compared holds the comparisons so far, for the chart.
	compared []*comparison

	root, scratch string
}

func (b *bench) program(name string) string { return filepath.Join(b.root, "bin", name) }

// part is a measurement that can be run alone. Its error is a failure, or the goals that were missed.
type part struct {
	name string
	run  func(*bench, context.Context) error
}

func parts() []part {
	return []part{
		{"charts", (*bench).charts}, {"render", (*bench).render}, {"appliers", (*bench).appliers}, {"objects", (*bench).objects},
		{"fleet", (*bench).fleet}, {"nodes", (*bench).nodes}, {"clusters", (*bench).clusters}, {"chartfleet", (*bench).chartFleets},
	}
}

func main() {
	var b bench
	flag.IntVar(&b.rounds, "rounds", 3, "rounds to take the median of; fewer than 3 is only a check that it runs")
	flag.DurationVar(&b.settle, "settle", 5*time.Second, "pause before each timed run, for the server's background work")
	flag.DurationVar(&b.idle, "idle", 130*time.Second, "how long to watch an idle controller; Go collects garbage at least every two minutes")
	flag.StringVar(&b.kubectl, "kubectl", "", "absolute `path` of a kubectl to use in place of the sandbox's")
	flag.StringVar(&b.chart, "chart", "", "draw the comparison of appliers into the SVG file at this absolute `path`")
	flag.IntVar(&b.fleetSize, "fleet-size", 200, "how many clusters chartfleet has")
	flag.StringVar(&b.workload, "workload", "", "the only workload of appliers to run: platform or many")
	only := flag.String("only", "", "run just these parts, with commas between: charts, render, appliers, objects, fleet, nodes, clusters, chartfleet")
	flag.Parse()
	names := strings.FieldsFunc(*only, func(r rune) bool { return r == ',' })
	chosen := slices.DeleteFunc(parts(), func(p part) bool { return len(names) > 0 && !slices.Contains(names, p.name) })
	if b.rounds < 1 || b.fleetSize < 2 || len(chosen) < len(names) || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := b.run(ctx, chosen)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, chosen []part) (err error) {
	if b.root, err = testenv.FindRoot(); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp("", "garboard-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.scratch) }()
	fmt.Printf("%s/%s, %d cores. Times are medians of %d rounds.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), b.rounds)
	for _, p := range chosen {
		if ctx.Err() == nil {
			err = errors.Join(err, p.run(b, ctx))
		}
	}
	return err
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
