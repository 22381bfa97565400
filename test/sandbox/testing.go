package sandbox

import (
	"context"
	"os"
	"sync"
	"testing"

	"garboard.dev/garboard/test/testenv"
)

// New starts a cluster for one test and stops it when the test ends. That costs
// seconds, so prefer [Shared] unless the test needs other options or would
// disturb its neighbours.
func New(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c := Unstarted(t, opts)
	if err := c.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return c
}

// Unstarted is like [New], but leaves [Cluster.Start] to the test.
func Unstarted(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := Prepare(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return c
}

// Oldest returns [Options.Assets] for the oldest supported Kubernetes: the folder
// that GARBOARD_OLDEST_ASSETS names. It calls [testenv.Skip] when that is unset.
func Oldest(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("GARBOARD_OLDEST_ASSETS")
	if dir == "" {
		testenv.Skip(t, "needs Kubernetes 1.24: set GARBOARD_OLDEST_ASSETS (see docs/contributing.md)")
	}
	return dir
}

// Housekeeping names the controllers that finish deletions and fill in default
// ServiceAccounts and aggregated roles. None of them writes a workload's status.
func Housekeeping() []string {
	return []string{"namespace", "garbagecollector", "serviceaccount", "clusterrole-aggregation"}
}

// shared is global because it must outlive each test, and tests have nothing else in common.
var shared struct {
	sync.Mutex
	cluster *Cluster
	err     error
}

// Shared returns the one cluster of this test process, and starts it on first use.
// It has the audit log and the [Housekeeping] controllers, so a test may write the
// status of workloads itself. Tests must keep to names of their own, scope their
// webhooks to those, and expect each other's requests in the audit log.
//
// A package that uses it needs:
//
//	func TestMain(m *testing.M) {
//		defer sandbox.StopShared()
//		m.Run()
//	}
func Shared(t testing.TB) *Cluster {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster == nil && shared.err == nil {
		ctx := context.WithoutCancel(t.Context())
		shared.cluster, shared.err = Prepare(ctx, Options{Audit: true, Controllers: Housekeeping()})
		if shared.err == nil {
			shared.err = shared.cluster.Start(ctx)
		}
	}
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	return shared.cluster
}

// StopShared stops the cluster of [Shared], if one was started.
func StopShared() {
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster != nil {
		shared.cluster.Stop()
	}
	shared.cluster, shared.err = nil, nil
}
