package e2e_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// variant is a source for the add-on app, with a ConfigMap that only it has.
func variant(k string) string {
	return sourceOf("app-"+k, namespace, configMap("app", fmt.Sprintf("k: %q", k)), configMap("only-"+k, ""))
}

func (f *fleetStory) stateVersion(cluster, version string) {
	f.patch("admin", "secret/"+cluster, fmt.Sprintf(`{"metadata": {"annotations": {"facts.garboard.dev/version": %q}}}`, version))
}

func TestEachClusterGetsItsAlternative(t *testing.T) {
	f, _ := running(t)
	f.stateVersion("b", "v1.19.2-eks-7f9249a")
	const addon = `{name: app, alternatives: [
		{clusterSelector: {matchLabels: {id: c}}, source: {configMap: {name: app-edge}}},
		{kubernetesVersion: "1.19", source: {configMap: {name: app-old}}},
		{kubernetesVersion: ">=1.24", source: {configMap: {name: app-new}}}]}`
	set := addonSet("base", strings.Join(strings.Fields(addon), " "), "deletionPolicy: Delete\nrollout: {maxUnavailable: 3}")
	f.put(variant("edge"), variant("old"), variant("new"), set)
	f.awaitSet("base", "Ready", "revision 1")
	f.awaitVersions("new old edge")
	f.fleet("status").exits(0).says("ready configmap/app-new", "ready configmap/app-old", "ready configmap/app-edge")

	changed := strings.Replace(variant("old"), `k: \"old\"`, `k: \"patched\"`, 1)
	f.fleet("diff", f.write("changed.yaml", changed)).exits(1).says("on 1 cluster: b", "+  k: patched")
	f.put(changed)
	f.awaitSet("base", "Ready", "revision 2")
	f.awaitVersions("new patched edge")
	f.fleet("rollback", "base", "--to=1").exits(0)
	f.awaitSet("base", "RolledBack")
	f.awaitVersions("new old edge")

	f.fleet("hold", "base").exits(0)
	f.stateVersion("b", "v1.30.1+k3s1")
	f.patch("admin", "secret/c", `{"metadata": {"labels": {"id": "other"}}}`)
	f.awaitBinding("base", "b", "Waiting", "a change to ${cluster.version}")
	f.awaitBinding("base", "c", "Waiting", "another source for add-on app")
	f.c.remove("configmap/app")
	f.awaitVersions("new old edge")
	f.fleet("resume", "base").exits(0)
	f.awaitVersions("new new new")
	f.awaitSet("base", "RolledBack")
	f.c.lacks("configmap/only-edge")

	f.stateVersion("b", "v1.20.0")
	f.awaitBinding("base", "b", "Waiting", "none of its alternatives matches", "Kubernetes v1.20.0")
	f.b.has("configmap/app", "configmap/only-new")

	err := f.tryPut(addonSet("free", `{name: free, source: {configMap: {name: "${cluster.labels.id}"}}}`, ""))
	refusal := "list each source under the add-on's alternatives"
	if f.Minor() == 24 {
		refusal = "should match" // It ignores a CRD's rules.
	}
	if err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("a source that a label names gave %v", err)
	}
}

func TestSourceTooLargeForAConfigMapIsGzipped(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.controller()
	gzipped := func(text string) string {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		_, err := zipper.Write([]byte(nameMark.ReplaceAllString(text, f.name)))
		f.must(errors.Join(err, zipper.Close()))
		return manifest("v1", "ConfigMap", "app", "binaryData: {all.yaml.gz: "+base64.StdEncoding.EncodeToString(packed.Bytes())+"}")
	}
	filler := "filler: " + strings.Repeat("x", 700<<10)
	f.put(gzipped(docs(namespace, configMap("one", filler), configMap("two", filler))), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	want(t, "the size of a value", len(f.a.field("configmap/two", "data filler")), 700<<10)

	f.put(gzipped(strings.Repeat(" ", 33<<20)))
	f.awaitSet("base", "SourceError", "in ConfigMap app, the key all.yaml.gz expands the source to more than 32 MiB")
	f.a.has("configmap/one")
}
