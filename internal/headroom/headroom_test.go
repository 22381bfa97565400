package headroom

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func putOff() bool {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.NextGC >= size
}

func untuned(t *testing.T) {
	t.Helper()
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	Release()
}

func TestCollectionsArePutOffForAShortRun(t *testing.T) {
	untuned(t)
	synctest.Test(t, func(t *testing.T) {
		hold(shortRun)
		time.Sleep(shortRun - time.Second)
		if !putOff() {
			t.Error("collections are not put off during a short run")
		}
		time.Sleep(2 * time.Second)
		if putOff() {
			t.Error("collections are still put off after a short run")
		}
	})
}

func TestAUsersTuningIsLeftAlone(t *testing.T) {
	for name, value := range map[string]string{"GOGC": "100", "GOMEMLIMIT": "64MiB"} {
		untuned(t)
		t.Setenv(name, value)
		hold(shortRun)
		if putOff() {
			t.Errorf("collections are put off with %s", name)
		}
	}
}
