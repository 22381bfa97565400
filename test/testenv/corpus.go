package testenv

import "testing"

// Platform names the corpus folders that apply in one run on a cluster with no nodes.
func Platform() []string {
	return []string{"calico", "gateway-api", "ingress-nginx", "kapp-controller", "kube-prometheus"}
}

// Everything is [Platform] plus the add-ons whose webhooks lock a cluster with no nodes.
func Everything() []string {
	return append(Platform(), "cert-manager", "flannel", "gatekeeper", "metallb")
}

// Corpus returns the paths of the named folders of real add-ons. It calls [Skip]
// when one is missing.
func Corpus(t testing.TB, folders ...string) []string {
	t.Helper()
	paths := make([]string, len(folders))
	for i, folder := range folders {
		paths[i] = Shared(t, "corpus", folder)
	}
	return paths
}
