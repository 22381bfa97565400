package main

import (
	"path/filepath"

	"garboard.dev/garboard/test/testenv"
)

// workload is a set of add-ons that every tool can apply in full.
type workload struct {
	name    string
	folders []string
	goals   []goal
}

// scenario is the state of the cluster that a run meets.
type scenario string

const (
	fresh scenario = "fresh cluster"
	rerun scenario = "rerun"
)

// scenarios are in the order in which they run on one cluster.
func scenarios() []scenario { return []scenario{fresh, rerun} }

// goal is the least that a peer's time may be, as a multiple of Garboard's.
type goal struct {
	row
	ratio float64
}

func workloads(root string) []workload {
	return []workload{{
		name:    "platform",
		folders: corpus(root, testenv.Platform()),
		goals:   []goal{{row{fresh, kubectlName}, 2.5}, {row{rerun, kubectlName}, 8}},
	}}
}

func corpus(root string, names []string) (folders []string) {
	for _, name := range names {
		folders = append(folders, filepath.Join(root, "..", "shared", "corpus", name))
	}
	return folders
}
