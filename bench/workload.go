package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"garboard.dev/garboard/test/testenv"
)

// farAway is the round trip to a cluster in another region.
const farAway = 50 * time.Millisecond

// workload is a set of add-ons that every tool can apply in full, and the link to the cluster.
type workload struct {
	name      string
	folders   []string
	objects   int
	roundTrip time.Duration
	// goals says how many times as fast as the better peer Garboard must be.
	goals map[scenario]float64
	// prepare and verify, if set, come before and after each run.
	prepare func(scenario) error
	verify  func(context.Context, link, scenario) error
}

// scenario is the state of the cluster that a run meets.
type scenario string

const (
	fresh      scenario = "fresh"
	unchanged  scenario = "unchanged"
	oneChanged scenario = "one value changed"
)

// scenarios are in the order in which they run on one cluster.
func (w workload) scenarios() []scenario {
	if w.prepare == nil {
		return []scenario{fresh, unchanged}
	}
	return []scenario{fresh, unchanged, oneChanged}
}

func (b *bench) workloads() ([]workload, error) {
	var platform []string
	for _, name := range testenv.Platform() {
		folder := filepath.Join(b.root, "..", "shared", "corpus", name)
		if _, err := os.Stat(folder); err != nil {
			return nil, fmt.Errorf("finding the add-ons: %w", err)
		}
		platform = append(platform, folder)
	}
	many, err := b.many(1000)
	return []workload{
		{name: "platform", folders: platform, objects: 216, goals: map[scenario]float64{fresh: 1.3, unchanged: 10}},
		{name: "platform", folders: platform, objects: 216, roundTrip: farAway, goals: map[scenario]float64{fresh: 3.3, unchanged: 25}},
		{name: "many", folders: many, objects: 1000, roundTrip: farAway, goals: map[scenario]float64{fresh: 22, unchanged: 50}},
	}, err
}

// many writes one add-on of Namespaces with 49 ConfigMaps each.
func (b *bench) many(objects int) ([]string, error) {
	const perFile = 50
	folder := filepath.Join(b.scratch, fmt.Sprint("many-", objects))
	err := os.MkdirAll(folder, 0o700)
	for i := 0; i < objects/perFile && err == nil; i++ {
		namespace := fmt.Sprintf("team-%03d", i)
		err = os.WriteFile(filepath.Join(folder, namespace+".yaml"), []byte(configMaps(namespace, perFile-1)), 0o600)
	}
	return []string{folder}, err
}

// configMaps is a Namespace and so many small ConfigMaps in it, no two alike.
func configMaps(namespace string, n int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: %s\n", namespace)
	for i := range n {
		fmt.Fprintf(&text, "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  namespace: %[1]s\n  name: c%[2]d\ndata:\n  k: %[1]s-%[2]d\n", namespace, i)
	}
	return text.String()
}
