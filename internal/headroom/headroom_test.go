package headroom

import (
	"runtime"
	"testing"
)

func TestCollectionsArePutOffUntilTheRelease(t *testing.T) {
	nextCollection := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.NextGC
	}
	if at := nextCollection(); at < size {
		t.Errorf("with the reserve, the next collection is at %d bytes", at)
	}
	Release()
	if at := nextCollection(); at >= size {
		t.Errorf("without the reserve, the next collection is at %d bytes", at)
	}
}
