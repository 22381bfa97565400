package main

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/test/fleetlab"
	"garboard.dev/garboard/test/simulated"
)

const (
	// The goals are for each further cluster.
	mostInstallSeconds, mostMiBEach = 1.8, 4
	// fleetPatience is how many times the lab's own wait is repeated. Two cores take minutes over 200 installs.
	fleetPatience = 4
)

// chartFleet is one controller with five real charts on some simulated clusters.
type chartFleet struct {
	holding
	// repository is the address that has the charts.
	repository string

	install, change, flap, idle usage
}

func fleetCharts() []realChart {
	return slices.DeleteFunc(realCharts(), func(c realChart) bool {
		return !slices.Contains([]string{"cert-manager", "cilium", "coredns", "keda", "traefik"}, c.name)
	})
}

// chartFleets measures two sizes, whose difference is what further clusters cost.
func (b *bench) chartFleets(ctx context.Context) error {
	files := httptest.NewTLSServer(http.FileServer(http.Dir(b.chartsFolder())))
	defer files.Close()
	// The controller inherits the variable.
	roots := filepath.Join(b.scratch, "roots.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: files.Certificate().Raw})
	if err := errors.Join(os.WriteFile(roots, certificate, 0o600), os.Setenv("SSL_CERT_FILE", roots)); err != nil {
		return err
	}
	few := &chartFleet{holding: holding{bench: b, size: min(fewClusters, b.fleetSize/2)}, repository: files.URL}
	many := &chartFleet{holding: holding{bench: b, size: b.fleetSize}, repository: files.URL}
	for _, f := range []*chartFleet{few, many} {
		if err := f.measure(ctx); err != nil {
			return fmt.Errorf("charts on %d clusters: %w", f.size, err)
		}
	}
	fmt.Printf("\n| One controller, five charts on each cluster | %d simulated | %d simulated | Each further cluster |\n|---|--:|--:|--:|\n", few.size, many.size)
	row := func(what string, figure func(*chartFleet) float64) (each float64) {
		each = (figure(many) - figure(few)) / float64(many.size-few.size)
		fmt.Printf("| %s | %.1f | %.1f | %.3f |\n", what, figure(few), figure(many), each)
		return each
	}
	seconds := row("CPU seconds, for the install", func(f *chartFleet) float64 { return f.install.cpuSeconds })
	row("CPU seconds, for a change of one value", func(f *chartFleet) float64 { return f.change.cpuSeconds })
	row("CPU seconds, for every workload to lose its pods and get them back", func(f *chartFleet) float64 { return f.flap.cpuSeconds })
	peak := row("Peak MiB", func(f *chartFleet) float64 { return f.cost.peakMiB })
	row("MiB of live heap and stacks, when idle", func(f *chartFleet) float64 { return f.idle.liveMiB() })
	row("Percent of a core, when idle", func(f *chartFleet) float64 { return 100 * f.idle.cpuSeconds / f.idle.seconds })
	return errors.Join(
		atMost("chartfleet: the CPU seconds of each further install", seconds, mostInstallSeconds),
		atMost("chartfleet: the peak MiB of each further cluster", peak, mostMiBEach),
		atMost("chartfleet: the number of idle writes", few.idle.writes+many.idle.writes, 0))
}

func (f *chartFleet) measure(ctx context.Context) (err error) {
	progress("five charts on %d clusters", f.size)
	shrink()
	f.Lab, err = fleetlab.Start(ctx, f.program("garboard"), 0)
	defer f.Stop()
	if err != nil {
		return err
	}
	f.simulation, err = simulated.Start(f.Management.Config())
	if err != nil {
		return err
	}
	defer f.simulation.Stop()
	for i := 0; i < f.size && err == nil; i++ {
		err = f.Add(ctx, clusterName(i), f.simulation.Kubeconfig(clusterName(i)), map[string]string{"group": setName})
	}
	stage := func(name string, do func(context.Context) error) (u usage) {
		if err == nil {
			u, err = f.during(ctx, func() error { return do(ctx) })
			progress("  %s: %.1f s, %.1f CPU s, %.0f requests, %.0f MiB resident", name, u.seconds, u.cpuSeconds, u.requests, u.metrics["process_resident_memory_bytes"]/(1<<20))
		}
		return u
	}
	f.install = stage("install", f.rollOut)
	f.change = stage("change", f.rollOut)
	f.flap = stage("flap", f.flapWorkloads)
	f.idle = stage("idle", func(ctx context.Context) error {
		sleep(ctx, f.bench.idle)
		return ctx.Err()
	})
	if err == nil {
		f.Stop()
		f.cost.peakMiB = peakMiB(sample{peakBytes: peakBytes(f.Controller.ProcessState)})
	}
	return err
}

// rollOut makes the set, or the second time changes one value of it.
func (f *chartFleet) rollOut(ctx context.Context) error {
	f.revision++
	set := &v1alpha1.AddonSet{ObjectMeta: metav1.ObjectMeta{Namespace: fleetlab.Namespace, Name: setName}}
	before := set.DeepCopy()
	for _, c := range fleetCharts() {
		if f.revision > 1 && c.name == changedChart {
			c.values = changedValues
		}
		archive, err := os.ReadFile(f.archive(c))
		if err != nil {
			return err
		}
		values, _ := yaml.YAMLToJSON([]byte(c.values)) // They are constants.
		source := v1alpha1.Source{URL: f.repository + "/" + c.name + "/new.tgz", SHA256: fmt.Sprintf("%x", sha256.Sum256(archive))}
		set.Spec.Addons = append(set.Spec.Addons, v1alpha1.Addon{Name: c.name, Namespace: c.namespace, Source: source, Values: values})
	}
	if f.revision > 1 {
		return f.awaitAfter(ctx, f.Client.Patch(ctx, set, client.MergeFrom(before)))
	}
	set.Spec.ClusterSelector.MatchLabels = map[string]string{"group": setName}
	return f.awaitAfter(ctx, f.Client.Create(ctx, set))
}

// awaitAfter waits for all clusters to be ready, unless there has been an error.
func (f *chartFleet) awaitAfter(ctx context.Context, err error) error {
	if err != nil {
		return err
	}
	for range fleetPatience {
		err = f.Await(ctx, setName, f.revision, "Ready")
		if err == nil {
			break
		}
		progress("  %v", err)
	}
	sleep(ctx, time.Second) // The watches start after the last write.
	return err
}

// flapWorkloads ends when the set has noticed both the loss and the recovery.
func (f *chartFleet) flapWorkloads(ctx context.Context) error {
	setAll := func(ready bool) {
		for i := range f.size {
			f.simulation.SetReady(clusterName(i), ready)
		}
	}
	setAll(false)
	err := fleetlab.Until(ctx, func() bool {
		set := &v1alpha1.AddonSet{}
		return f.Client.Get(ctx, client.ObjectKey{Namespace: fleetlab.Namespace, Name: setName}, set) == nil && set.Status.ReadyClusters == 0
	})
	setAll(true)
	return f.awaitAfter(ctx, err)
}
