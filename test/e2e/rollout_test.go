package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/test/remote"
)

// picky is a manifest that only the cluster labelled case=UPPER refuses.
func picky() string { return configMap(`"picky-${cluster.labels.case}"`, "k: v") }

func deployment(image string) string {
	return strings.Replace(workload("Deployment", "app", "", ""), "app:1", "app:"+image, 1)
}

func TestChangeGoesStageByStageAsClustersBecomeHealthy(t *testing.T) {
	f, _ := running(t)
	f.put(version("1", deployment("1")), addonSet("base", app("app"), "rollout: {stages: [{name: canary, clusterSelector: {matchLabels: {id: c}}}]}"))
	// No cluster is healthy yet, so a first install that took turns would stop at one.
	f.awaitSet("base", "Applied", "3 of 3", "Deployment "+f.name+"/app")
	for _, s := range f.all() {
		s.rollOut("app")
	}
	f.awaitSet("base", "Ready")

	f.put(version("2", deployment("2")))
	f.keepsVersions("1 1 2")
	f.fleet("status").exits(3).says("1 of 3 clusters have revision 2", "Stage: canary", "Add-on app on c: ")
	f.c.rollOut("app")
	f.keepsVersions("2 1 2")
	f.a.rollOut("app")
	f.awaitVersions("2 2 2")
	f.b.becomes("deployment/app", "metadata generation", "2")
	f.b.rollOut("app")
	f.awaitSet("base", "Ready", "revision 2")
}

func TestFailureHaltsAndRollbackOutlastsEditsAndRestarts(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, ", case: UPPER")
	f.register("b", f.b, ", case: lower")
	controller := f.controller()
	f.put(version("1", configMap("old", "k: v")), addonSet("base", app("app"), "interval: 5m"))
	f.awaitSet("base", "Ready")
	f.fleet("rollback", "base").exits(1).says("no good revision before 1")

	f.put(version("2", picky()))
	f.awaitSet("base", "Halted", "revision 2 has halted: cluster a failed", "picky-UPPER")
	f.awaitEvent("Halted: revision 2 has halted")
	f.register("c", f.c, ", case: lower")
	f.keepsVersions("1 1 1")
	f.fleet("status").exits(1).says("a        2         failed", "b        1         ready")

	controller.interrupt().exits(0)
	f.remove("configmap/app")
	f.controller()
	f.fleet("rollback", "base", "--to", "9").exits(1).says("no revision 9")
	f.fleet("rollback", "base").exits(0).says("from revision 2 to 1")
	f.awaitVersions("1 1 1")
	f.a.has("configmap/old")
	f.put(version("2", picky()))
	f.awaitSet("base", "RolledBack", "revision 1 in place of 2")
	f.fleet("history", "base").exits(0).says("1 (current)", "Complete", "RolledBack", "Revision 2 halted: cluster a failed")

	f.put(version("3"))
	f.awaitSet("base", "Ready", "revision 3")
	want(t, "the marks of the rollback", f.set("base").Annotations[v1alpha1.AnnotationRollbackTo]+f.set("base").Annotations[v1alpha1.AnnotationRollbackFrom], "")
	f.fleet("rollback", "base").exits(0).says("from revision 3 to 1")
	f.awaitVersions("1 1 1")
	f.leftTheSpecAlone()
}

// leftTheSpecAlone is for a set with an interval that Go would spell 5m0s.
func (f *fleetStory) leftTheSpecAlone() {
	f.t.Helper()
	want(f.t, "the set's generation and interval", f.kubectl("get", "addonset/base", "-o", "jsonpath={.metadata.generation} {.spec.interval}"), "1 5m")
}

func TestLessHealthyClusterHaltsAndRollsBackByItself(t *testing.T) {
	f, _ := running(t)
	f.put(version("1"), addonSet("base", app("app"), "rollout: {timeout: 2s, autoRollback: true}\ninterval: 5m\ndeletionPolicy: Delete"))
	f.awaitSet("base", "Ready")
	writes := f.b.requests(func() {
		f.put(version("2", deployment("1")))
		f.awaitSet("base", "RolledBack")
	}).Writes()
	want(t, "the writes to the second cluster", fmt.Sprint(writes), "[]")
	want(t, "what the clusters have", f.versions(), "1 1 1")
	f.a.lacks("deployment/app")
	f.fleet("history", "base").exits(0).says("cluster a is less healthy than before")
	f.leftTheSpecAlone()
}

func TestSoakHoldsTheNextClustersBack(t *testing.T) {
	f, _ := running(t)
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	f.put(addonSet("base", app("app"), "rollout: {maxUnavailable: 2, soak: 1h}"))
	f.awaitSet("base", "Ready")
	f.put(version("2"))
	f.keepsVersions("2 2 1")
	f.put(addonSet("base", app("app"), "rollout: {maxUnavailable: 2, soak: 1s}"))
	f.awaitSet("base", "Ready", "revision 2")
}

func TestUnreachableCanaryStopsTheRolloutUntilItIsOptional(t *testing.T) {
	f, _ := running(t)
	const rollout = "rollout: {timeout: 1s, stages: [{name: canary, clusterSelector: {matchLabels: {id: a}}%s}]}"
	f.put(version("1"), addonSet("base", app("app"), fmt.Sprintf(strings.Replace(rollout, "1s", "1m", 1), "")))
	f.awaitSet("base", "Ready")
	f.put(f.entry("a", f.a.KubeconfigVia(t, "https://"+freeAddress(t)), ""))
	f.awaitSet("base", "Unreachable", "1 of 3", "a: needs the API server")
	f.put(version("2"), addonSet("base", app("app"), fmt.Sprintf(rollout, "")))
	f.awaitSet("base", "Unproven", "no cluster of stage canary has proved revision 2: a does not answer")
	f.keepsVersions("1 1 1")

	f.put(addonSet("base", app("app"), fmt.Sprintf(strings.Replace(rollout, "1s", "1m", 1), ", optional: true")))
	f.awaitVersions("1 2 2")
	f.awaitEvent("revision 2 is rolled out")
	f.fleet("status").exits(1).says("a        1         unreachable")
	f.register("a", f.a, "")
	f.awaitSet("base", "Ready", "revision 2")
}

func TestSuspendStopsEveryWrite(t *testing.T) {
	f, _ := running(t)
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	f.put(addonSet("base", app("app"), "suspend: true"))
	f.awaitBinding("base", "a", "Suspended")
	f.put(version("2"))
	f.a.patch("kubectl-edit", "configmap/app", `{"data": {"k": "by hand"}}`)
	f.keepsVersions("by hand 1 1")
	f.put(addonSet("base", app("app"), ""))
	f.awaitVersions("2 2 2")
	f.awaitSet("base", "Ready", "revision 2")
	f.fleet("rollback", "base").exits(0).says("from revision 2 to 1")
}

func (f *fleetStory) unmatch(cluster string) {
	f.patch("admin", "secret/"+cluster, `{"metadata": {"labels": {"env": "none"}}}`)
	eventually(f.t, "the binding goes", func() bool { return f.binding("base", cluster).Name == "" })
}

func TestObjectsStayByDefault(t *testing.T) {
	f, _ := running(t)
	f.put(version("1"), sourceOf("extra", configMap("extra", "k: v")), addonSet("base", app("app")+","+app("extra"), ""))
	f.awaitSet("base", "Ready")
	f.put(addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready", "revision 2")
	f.fleet("status").exits(0).says("add-on extra is no longer listed", "deletionPolicy: Delete")
	f.unmatch("a")
	f.remove("addonset/base")
	f.goes("addonset/base")
	f.keepsVersions("1 1 1")
	f.b.has("configmap/extra")
}

func TestDeletePolicyClearsWhatLeaves(t *testing.T) {
	f, _ := running(t)
	f.put(version("1"), sourceOf("extra", configMap("extra", "k: v")), addonSet("base", app("app")+","+app("extra"), "deletionPolicy: Delete"))
	f.awaitSet("base", "Ready")
	f.put(addonSet("base", app("app"), "deletionPolicy: Delete"))
	f.awaitSet("base", "Ready", "revision 2")
	f.b.lacks("configmap/extra", "configmap/records-NS/garboard.extra")

	// A binding that is deleted by hand comes back, and nothing goes with it.
	uid, binding := f.b.uid("configmap/app"), f.binding("base", "b")
	f.remove("addonbinding/" + binding.Name)
	eventually(t, "the binding is made again", func() bool { b := f.binding("base", "b"); return b.UID != binding.UID && b.Status.Sound })
	want(t, "the ConfigMap's UID", f.b.uid("configmap/app"), uid)

	f.unmatch("a")
	want(t, "what the clusters have", f.versions(), "- 1 1")
	f.remove("secret/c") // With its kubeconfig goes the right to touch it.
	eventually(t, "the binding goes", func() bool { return f.binding("base", "c").Name == "" })
	f.remove("addonset/base")
	f.goes("addonset/base")
	want(t, "what the clusters have", f.versions(), "- - 1")
	f.b.lacks("configmap/records-NS/garboard.app")
}

func TestMoveNeverPrunesAndTheCopyWritesNothing(t *testing.T) {
	f, _ := running(t)
	set := addonSet("base", app("app"), "deletionPolicy: Delete")
	f.put(version("1"), set)
	f.awaitSet("base", "Ready")
	writes := f.a.requests(func() {
		f.patch("clusterctl", "addonset/base", `{"metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}}}`)
		f.remove("addonset/base")
		f.goes("addonset/base")
		f.put(set)
		f.awaitSet("base", "Ready")
		time.Sleep(quiet)
	}).Writes()
	want(t, "the writes", fmt.Sprint(writes), "[]")
}

func TestRemoteSourceIsPinnedAndPolled(t *testing.T) {
	f, _ := running(t)
	server := remote.NewGit(t)
	server.RequireLogin()
	publish := func(k string) {
		server.Commit(remote.Tree{"app.yaml": nameMark.ReplaceAllString(docs(namespace, configMap("app", fmt.Sprintf("k: %q", k))), f.name)})
	}
	publish("1")
	f.put(manifest("v1", "Secret", "login", fmt.Sprintf("stringData: {username: %s, password: %s, ca.crt: %q}", remote.User, remote.Password, server.CA())),
		addonSet("base", fmt.Sprintf("{name: app, source: {git: {url: %q, ref: main}, secretRef: {name: login}}}", server.Repo), "interval: 1s"))
	f.awaitSet("base", "Ready", "revision 1")
	publish("2")
	f.awaitSet("base", "Ready", "revision 2")
	f.fleet("rollback", "base").exits(0)
	f.keepsVersions("1 1 1")
}

func TestRevisionsAreSplitLimitedAndVersioned(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	controller := f.controller()
	noise := func(name string) string {
		data := make([]byte, 600<<10)
		_, _ = rand.Read(data)
		return sourceOf(name, "# "+base64.StdEncoding.EncodeToString(data)+"\n"+configMap(name, "k: v"))
	}
	f.put(version("1"), noise("big"), noise("bigger"), addonSet("base", app("app")+","+app("big")+","+app("bigger"), "revisionHistoryLimit: 1"))
	f.awaitSet("base", "Ready", "revision 1")
	revisions := func() string { return f.kubectl("get", "secrets", "-o", "name", "-l", "garboard.dev/set=base") }
	want(t, "the Secrets of one revision", strings.Count(revisions(), "\n"), 2)
	f.patch("admin", "secret/a", `{"metadata": {"annotations": {"facts.garboard.dev/apiHost": "first", "facts.garboard.dev/apiPort": "443"}}}`)
	f.put(version("2", configMap("fact", `k: "${cluster.apiHost}"`)))
	f.awaitSet("base", "Ready", "1 cluster is ready at revision 2")
	eventually(t, "the first revision goes", func() bool { return !strings.Contains(revisions(), ".v1") })

	// This is {"version":2}, gzipped.
	uid := f.set("base").UID
	f.put(manifest("v1", "Secret", fmt.Sprintf(`garboard.base.%.8s.v3, labels: {garboard.dev/set: base, garboard.dev/revision: "3"},
  ownerReferences: [{apiVersion: garboard.dev/v1alpha1, kind: AddonSet, name: base, uid: %[1]s, controller: true}]`, uid),
		"type: garboard.dev/revision\ndata: {snapshot.json.gz: H4sIAAAAAAAAA6tWKkstKs7Mz1OyMqoFAPDJHVoNAAAA}"))
	f.awaitBinding("base", "a", "Failed", "a newer Garboard wrote it, in format 2")
	// What the cluster has is still kept right, and its files are still there to render again.
	f.a.remove("configmap/app")
	f.patch("admin", "secret/a", `{"metadata": {"annotations": {"facts.garboard.dev/apiHost": "changed"}}}`)
	f.a.becomes("configmap/fact", "data k", "changed")
	f.awaitVersions("2 - -")

	controller.interrupt().exits(0)
	f.controller()
	f.awaitBinding("base", "a", "Failed", "a newer Garboard wrote it, in format 2")
	f.keepsVersions("2 - -")
}

func TestFleetDiffGroupsClustersAndWritesNothing(t *testing.T) {
	f, _ := running(t)
	set := addonSet("base", app("app"), "deletionPolicy: Delete")
	f.put(version("1"), set)
	f.awaitSet("base", "Ready")
	f.fleet("diff", f.path(set)).exits(0).says("on 3 clusters: a, b, c\nNo change.")

	f.patch("admin", "secret/c", `{"metadata": {"labels": {"id": "a"}}}`)
	f.a.writesNothing(f.fleet("diff", f.path(version("${cluster.labels.id}"))), 1).
		says("on 2 clusters: a, c\n", "+  k: a\n", "on 1 cluster: b\n", "+  k: b\n")
	narrower := strings.Replace(set, "env: prod", "id: a", 1)
	f.fleet("diff", "-f", f.path(narrower), "-o", "json").exits(1).says(`"kind": "FleetDiff"`, `"action": "pruned"`)
	// What another set lists is handed over, whether that set is in the files or in the cluster.
	heir := strings.Replace(addonSet("heir", app("app"), "suspend: true\ntakeOwnership: true"), "env: prod", "id: b", 1)
	f.fleet("diff", f.path(docs(narrower, heir)), "-o", "json").exits(0).neverSays(`"action": "pruned"`)
	f.put(heir)
	f.fleet("diff", f.path(narrower)).exits(0)
	f.fleet("diff", f.path(addonSet("base", "{name: app, source: {configMap: {name: app}}, exclude: [{kind: Pod}]}", ""))).exits(0).says("this exclude matches nothing")
	f.fleet("diff", f.path(strings.Replace(addonSet("new", app("app"), ""), "env: prod", "env: none", 1))).exits(0).
		says("/new matches no cluster\nCheck its clusterSelector", "labelled garboard.dev/cluster=true")
	want(t, "what the clusters have", f.versions(), "1 1 1")

	f.fleet("diff", f.write("typo.yaml", addonSet("base", app("app"), "rollout:\n  soke: 1m"))).exits(2).says("typo.yaml:9: the field spec.rollout.soke is not known")
	f.fleet("diff", f.write("type.yaml", addonSet("base", app("app"), "suspend: [1]"))).exits(2).says("type.yaml:8: spec.suspend has a value of the wrong type")
	f.fleet("diff", f.write("name.yaml", addonSet("Base", app("app"), ""))).exits(2).says("name.yaml:3: this cannot name a set")
	f.fleet("diff", f.write("kind.yaml", set, strings.Replace(set, "AddonSet", "Addonset", 1))).exits(2).says("kind.yaml:10: this is not an AddonSet")
	f.fleet("diff", f.path(configMap("unused", "k: v"))).exits(2).says("no AddonSet")
	f.fleet("history", "other").exits(1).says(`"other" not found`)
}
