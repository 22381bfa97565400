package fleet

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/engine"
)

// The values come from another implementation of FNV-1a. Two releases that disagreed would both keep a cluster.
func TestShardsAreStableAndEven(t *testing.T) {
	for name, shard := range map[string]int{"east": 0, "west": 1, "edge-17": 0} {
		if got := ShardOf(types.NamespacedName{Namespace: "prod", Name: name}, 7); got != shard {
			t.Errorf("%s is on shard %d, want %d", name, got, shard)
		}
	}
	var sizes [4]int
	for i := range 1000 {
		sizes[ShardOf(types.NamespacedName{Namespace: "prod", Name: fmt.Sprint("cluster-", i)}, 4)]++
	}
	for _, size := range sizes {
		if size < 200 || size > 300 {
			t.Fatalf("1,000 clusters are split %v", sizes)
		}
	}
}

func TestCauseNamesTheAddonInTheWayOfAnyOfItsObjects(t *testing.T) {
	cause := engine.Cause{Code: "not-ready", Message: "needs DaemonSet kube-system/cni"}
	result := &engine.Result{Objects: []engine.Outcome{
		{Addon: "dns", State: engine.Waiting, Cause: cause},
		{Addon: "dns", State: engine.Waiting, Cause: cause, BlockedBy: "cni"},
	}}
	if causes := addonStatus("dns", result).Causes; len(causes) != 1 || causes[0].BlockedBy != "cni" {
		t.Errorf("got %+v, want one cause that is blocked by cni", causes)
	}
}

func TestHintsNameWhatASetHas(t *testing.T) {
	for hint, want := range map[string]string{
		"Tried: x. Pass `--fact podCIDR=VALUE`.":                                   "Tried: x. Pass `facts.garboard.dev/podCIDR` as an annotation on the cluster.",
		"Pass `--fact labels.zone=VALUE`.":                                         "Pass `zone` as a label on the cluster.",
		"Pass `--api-endpoint HOST:PORT` or `--api-endpoint kubeconfig`.":          "Pass `facts.garboard.dev/apiHost` and `apiPort` as annotations on the cluster.",
		"Variables come from vars in garboard.yaml or `--var a=VALUE`.":            "Variables come from vars in the set.",
		"Allow this identity to read it, or state the value with --fact or --var.": "Allow this identity to read it.",
		"Put --- between two objects.":                                             "Put --- between two objects.",
	} {
		if got := forSets(hint); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
