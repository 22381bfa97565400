package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/test/fleetlab"
	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/simulated"
	"garboard.dev/garboard/test/testenv"
)

const (
	fewClusters, manyClusters = 10, 1000
	objectsEach               = 50
	// One in hangEvery clusters hangs.
	hangEvery = 10

	mostMiB, mostIdlePercent, mostSlowdown = 1536, 5, 1.2
	// mostDeviation is how far a simulated cluster's counts may be from a real one's, as a share.
	mostDeviation = 0.1

	setName = "base"
)

// holding is one controller with one set on some clusters.
type holding struct {
	*bench
	*fleetlab.Lab
	// simulation is nil if the clusters are real.
	simulation *simulated.Server
	size       int
	revision   int64
	cost       cost
}

// cost is what it takes to hold the clusters.
type cost struct {
	peakMiB, liveMiB                 float64
	goroutinesEach                   float64
	idlePercent, idleWrites          float64
	changeRequestsEach, changeMSEach float64
	// calm and hanging are the seconds in which a change reaches the clusters that never hang.
	calm, hanging series
}

// clusters measures the controller on 1,000 simulated clusters, and the simulation against 10 real ones.
func (b *bench) clusters(ctx context.Context) error {
	var all []cost
	// The largest comes last, because a controller starts with this program's size as its peak.
	for i, size := range []int{fewClusters, fewClusters, manyClusters} {
		h := &holding{bench: b, size: size}
		if err := h.measure(ctx, i == 0); err != nil {
			return fmt.Errorf("%d clusters: %w", h.size, err)
		}
		progress("  %+v", h.cost)
		all = append(all, h.cost)
	}
	actual, few, many := all[0], all[1], all[2]
	fmt.Println("\n| One controller, 50 objects on each cluster | 10 real | 10 simulated | 1,000 simulated |\n|---|--:|--:|--:|")
	row := func(what string, figure func(cost) float64) {
		fmt.Printf("| %s | %.1f | %.1f | %.1f |\n", what, figure(actual), figure(few), figure(many))
	}
	row("Peak MiB", func(c cost) float64 { return c.peakMiB })
	row("MiB of live heap and stacks, when idle", func(c cost) float64 { return c.liveMiB })
	row("Percent of a core, when idle", func(c cost) float64 { return c.idlePercent })
	row("Writes, when idle", func(c cost) float64 { return c.idleWrites })
	row("Goroutines for each cluster", func(c cost) float64 { return c.goroutinesEach })
	row("Requests to each cluster, for a change of every object", func(c cost) float64 { return c.changeRequestsEach })
	row("Milliseconds of CPU for each cluster, for that change", func(c cost) float64 { return c.changeMSEach })
	// The cores are saturated, and with some hanging they have that much less to do.
	slowdown := many.hanging.median() / (many.calm.median() * (1 - 1.0/hangEvery))
	fmt.Printf("\nSimulated: a change reaches 900 clusters in %s s, and with the other 100 hanging in %s s, which is %.2f times as long for each cluster that is changed.\n", many.calm, many.hanging, slowdown)
	return errors.Join(
		atMost("clusters: the peak in MiB", many.peakMiB, mostMiB), atMost("clusters: the idle percent of a core", many.idlePercent, mostIdlePercent),
		atMost("clusters: the number of idle writes", many.idleWrites+actual.idleWrites, 0), atMost("clusters: the slowdown by hanging ones", slowdown, mostSlowdown),
		atMost("clusters: the simulation's deviation in requests", math.Abs(few.changeRequestsEach/actual.changeRequestsEach-1), mostDeviation),
		atMost("clusters: the simulation's deviation in goroutines", math.Abs(few.goroutinesEach/actual.goroutinesEach-1), mostDeviation))
}

func clusterName(i int) string { return fmt.Sprintf("c%04d", i) }

func (h *holding) measure(ctx context.Context, actual bool) (err error) {
	progress("%d clusters; real: %t", h.size, actual)
	servers := 0
	if actual {
		servers = h.size
	}
	shrink()
	h.Lab, err = fleetlab.Start(ctx, h.program("garboard"), servers)
	defer h.Stop()
	if err == nil && !actual {
		if h.simulation, err = simulated.Start(h.Management.Config()); err == nil {
			defer h.simulation.Stop()
		}
	}
	for _, step := range []func(context.Context) error{h.install, h.measureChange, h.measureIdle, h.measureHanging} {
		if err == nil {
			err = step(ctx)
		}
	}
	if err == nil {
		h.Stop()
		h.cost.peakMiB = peakMiB(sample{peakBytes: peakBytes(h.Controller.ProcessState)})
	}
	return err
}

// install makes the set last, so that all the clusters start at once.
func (h *holding) install(ctx context.Context) (err error) {
	for i := 0; i < h.size && err == nil; i++ {
		if labels := map[string]string{"group": setName}; h.simulation == nil {
			err = h.Register(ctx, clusterName(i), h.Clusters[i].Kubeconfig(), labels)
		} else {
			err = h.Add(ctx, clusterName(i), h.simulation.Kubeconfig(clusterName(i)), labels)
		}
	}
	var before map[string]float64
	if err == nil {
		sleep(ctx, h.settle)
		before, err = testenv.Metrics(ctx, h.Metrics)
	}
	if err != nil {
		return err
	}
	h.revision, h.cost.goroutinesEach = 1, -before["go_goroutines"]/float64(h.size)
	if err := createSet(ctx, h.Lab, setName, setName, h.manifests()); err != nil {
		return err
	}
	return h.awaitRollout(ctx)
}

// awaitRollout goes on after the set is Ready, until each cluster's trial has been closed.
func (h *holding) awaitRollout(ctx context.Context) error {
	if err := h.Await(ctx, setName, h.revision, "Ready"); err != nil {
		return err
	}
	onTrial := func(b v1alpha1.AddonBinding) bool { return b.Spec.Baseline != nil && !b.Spec.Baseline.Over }
	return wait.PollUntilContextTimeout(ctx, time.Second, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		var bindings v1alpha1.AddonBindingList
		err := h.Client.List(ctx, &bindings)
		return !slices.ContainsFunc(bindings.Items, onTrial), err
	})
}

func (h *holding) version() string { return strconv.FormatInt(h.revision, 10) }

func (h *holding) manifests() string { return simulated.Manifests("app", objectsEach, h.version()) }

func (h *holding) change(ctx context.Context) error {
	h.revision++
	return h.Client.Update(ctx, source(setName, h.manifests()))
}

// usage is what the controller has spent in some time.
type usage struct {
	seconds, cpuSeconds float64
	// requests is those to the clusters. writes includes the management cluster, but for the set's heartbeats.
	requests, writes float64
	metrics          map[string]float64
}

func (u usage) liveMiB() float64 {
	return (u.metrics["go_gc_heap_live_bytes"] + u.metrics["go_memstats_stack_inuse_bytes"]) / (1 << 20)
}

func (h *holding) during(ctx context.Context, do func() error) (u usage, _ error) {
	sleep(ctx, h.settle)
	var counts []func() error
	for _, c := range append(h.Clusters, h.Management) {
		mark := c.Mark()
		counts = append(counts, func() error {
			all, err := c.RequestsSince(mark)
			writes := all.From("garboard/").Writes()
			ofSets := writes.Where(func(r sandbox.Request) bool { return r.Resource == "addonsets" && r.Subresource == "status" })
			heartbeats := min(len(ofSets), 1+int(u.seconds/conditions.BeatInterval.Seconds()))
			u.writes += float64(len(writes) - heartbeats)
			if c != h.Management {
				u.requests += float64(len(all.From("garboard/")))
			}
			return err
		})
	}
	if s := h.simulation; s != nil {
		requests, writes := s.Requests.Load(), s.Writes.Load()
		counts = append(counts, func() error {
			u.requests, u.writes = u.requests+float64(s.Requests.Load()-requests), u.writes+float64(s.Writes.Load()-writes)
			return nil
		})
	}
	before, err := testenv.Metrics(ctx, h.Metrics)
	start := time.Now()
	if err := errors.Join(err, do()); err != nil {
		return u, err
	}
	u.metrics, err = testenv.Metrics(ctx, h.Metrics)
	u.seconds, u.cpuSeconds = time.Since(start).Seconds(), u.metrics["process_cpu_seconds_total"]-before["process_cpu_seconds_total"]
	for _, count := range counts {
		err = errors.Join(err, count())
	}
	if u.metrics["process_cpu_seconds_total"] == 0 {
		err = errors.Join(err, errors.New("the controller does not report its CPU time on this system"))
	}
	return u, err
}

func (h *holding) measureChange(ctx context.Context) error {
	u, err := h.during(ctx, func() error {
		defer sleep(ctx, time.Second) // The watches start after the last write.
		return errors.Join(h.change(ctx), h.awaitRollout(ctx))
	})
	h.cost.changeRequestsEach, h.cost.changeMSEach = u.requests/float64(h.size), 1000*u.cpuSeconds/float64(h.size)
	return err
}

func (h *holding) measureIdle(ctx context.Context) error {
	u, err := h.during(ctx, func() error {
		progress("  idle")
		sleep(ctx, h.idle)
		return ctx.Err()
	})
	h.cost.idlePercent, h.cost.idleWrites = 100*u.cpuSeconds/u.seconds, u.writes
	h.cost.liveMiB = u.liveMiB()
	h.cost.goroutinesEach += u.metrics["go_goroutines"] / float64(h.size)
	return err
}

// measureHanging lets the clusters hang just before the change, so that the controller does not know yet.
func (h *holding) measureHanging(ctx context.Context) error {
	for round := 0; round < 2*h.rounds && h.size == manyClusters; round++ {
		hang := round%2 == 1
		sleep(ctx, h.settle)
		h.hang(hang)
		start, reached := time.Now(), 0
		err := errors.Join(h.change(ctx), fleetlab.Until(ctx, func() bool {
			for reached < h.size && (reached%hangEvery == 0 || h.simulation.Holding(clusterName(reached), h.version()) == objectsEach) {
				reached++
			}
			return reached == h.size
		}))
		took := time.Since(start).Seconds()
		if progress("  a change, hanging %t: %.1f s", hang, took); hang {
			h.cost.hanging = append(h.cost.hanging, took)
		} else {
			h.cost.calm = append(h.cost.calm, took)
		}
		h.hang(false)
		if err := errors.Join(err, h.Await(ctx, setName, h.revision, "Ready")); err != nil {
			return err
		}
	}
	return nil
}

func (h *holding) hang(hang bool) {
	for i := 0; i < h.size; i += hangEvery {
		h.simulation.Hang(clusterName(i), hang)
	}
}
