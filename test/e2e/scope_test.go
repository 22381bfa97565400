package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"

	"garboard.dev/garboard/internal/plan"
)

// A plan without a cluster goes by a list of its own.
func TestOfflineScopesAreTheServers(t *testing.T) {
	s := shared(t)
	lists, _ := discovery.NewDiscoveryClientForConfigOrDie(s.Config()).ServerPreferredResources() // Other tests break API groups.
	var manifests []string
	namespaced := map[string]bool{}
	for _, list := range lists {
		group, _, grouped := strings.Cut(list.GroupVersion, "/")
		for _, r := range list.APIResources {
			if (!grouped || plan.BuiltIn(group)) && strings.Contains(r.Verbs.String(), "patch") {
				manifests = append(manifests, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}}\n", list.GroupVersion, r.Kind))
				namespaced[r.Kind] = r.Namespaced
			}
		}
	}
	want(t, "there are many kinds", len(namespaced) > 40, true)
	r := command(t, "plan", s.path(docs(manifests...))).exits(0)
	for kind, inNamespace := range namespaced {
		if inNamespace {
			r.says("  " + kind + " default/x  ")
		} else {
			r.says("  " + kind + " x  ")
		}
	}
}
