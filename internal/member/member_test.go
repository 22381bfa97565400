package member

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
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
