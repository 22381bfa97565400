package testenv

import (
	"path/filepath"
	"testing"
)

// ClusterAPI returns the folder of Cluster API's CRDs, or one file in it. A checkout
// without ../shared gets stand-ins, which have the real names and versions but no schema.
func ClusterAPI(t testing.TB, file ...string) string {
	t.Helper()
	folder, err := shared(t, "corpus", "cluster-api-crds")
	if err != nil {
		if mustHaveShared() {
			t.Fatal(err)
		}
		folder = Root(t, "test", "testenv", "testdata", "cluster-api")
	}
	return filepath.Join(folder, filepath.Join(file...))
}
