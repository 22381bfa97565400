package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

func freeAddress(t *testing.T) string {
	address, err := testenv.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	return address
}

func page(url string) string {
	response, err := http.Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func TestFleetIsInstalledKeptAndThenLeftAlone(t *testing.T) {
	metrics, probes := freeAddress(t), freeAddress(t)
	f, controller := running(t, "--metrics-bind-address", metrics, "--health-probe-bind-address", probes)
	f.put(version("${cluster.name}-${cluster.labels.env}"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready", "all 3 clusters are ready at revision 1")
	want(t, "what the clusters have", f.versions(), "a-prod b-prod c-prod")
	f.fleet("status").exits(0).says("CLUSTER  REVISION  app\na        1         ready\nb        1         ready\nc        1         ready\n")
	f.fleet("status", "-o", "json").exits(0).says(`"kind": "Fleet"`, `"assignedRevision": 1`, `"state": "Ready"`)
	want(t, "kubectl's columns", holdsAll(f.kubectl("get", "garboard"), []string{"ROLLOUT", "Complete", "CLUSTER", "revision 1 is applied and healthy"}), true)

	f.b.patch("kubectl-edit", "configmap/app", `{"data": {"k": "changed"}}`)
	f.awaitEvent(`Repaired: cluster b: ConfigMap ` + f.name + `/app: "kubectl-edit" had changed data.k`)
	f.b.wantField("configmap/app", "data k", "b-prod")
	want(t, "the repair's add-on", f.kubectl("get", "events", "--field-selector=reason=Repaired", "-o", `jsonpath={.items[0].metadata.annotations.garboard\.dev/addon}`), "app")
	if binding := f.binding("base", "a"); f.Minor() > 24 {
		binding.Spec.SetKind = "ClusterResourceSet"
		want(t, "a change of kind is refused", strings.Contains(fmt.Sprint(f.api.Update(t.Context(), &binding)), "setKind cannot change"), true)
	}
	series := fmt.Sprintf(`{namespace=%q,reason="Ready",set="base"} 3`, f.name)
	want(t, "the metrics", holdsAll(page("http://"+metrics+"/metrics"), []string{"garboard_set_clusters" + series, `set="base"} 1`}), true)
	want(t, "the probe", page("http://"+probes+"/readyz"), "ok")

	f.b.settles()
	mark, status := f.Mark(), f.set("base").Status
	want(t, "the requests when idle", fmt.Sprint(f.b.requests(func() { time.Sleep(quiet) })), "[]")
	controller.interrupt().exits(0).says(`"msg":"revision 1 is rolled out"`)
	writes := f.a.requests(func() {
		f.controller()
		f.c.remove("configmap/app")
		f.keepsVersions("a-prod b-prod c-prod")
	}).Writes()
	want(t, "the writes after a restart", fmt.Sprint(writes), "[]")
	all, err := f.RequestsSince(mark)
	f.must(err)
	own := all.Writes().Where(func(r sandbox.Request) bool {
		return r.Namespace == f.name && r.User == controllerUser && r.Resource != "events" && !strings.HasSuffix(r.URI, "/addonsets/base/status")
	})
	want(t, "the writes to the management cluster", fmt.Sprint(own), "[]")
	idle := f.set("base").Status
	idle.Heartbeats, status.Heartbeats = nil, nil
	want(t, "whether the set's status has changed in more than its heartbeat", equality.Semantic.DeepEqual(idle, status), true)

	command(t, "apply", "--name", "app", f.a.path(configMap("app", "k: v")), "--kubeconfig", f.a.Kubeconfig(), "--inventory-namespace", "records-"+f.name).
		exits(1).says("add-on app belongs to AddonSet "+f.name+"/base", "--take-ownership")
	// This changes nothing but the record.
	same := f.a.path(docs(namespace, configMap("app", `k: "a-prod"`)))
	f.a.garboard("apply", "--name", "app", same, "--take-ownership").exits(0).says("2 unchanged")
	f.awaitBinding("base", "a", "Failed", "applied from the command line")
}

func TestFleetNamesAFightAndRecovers(t *testing.T) {
	f, _ := running(t)
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	stop := f.b.rival("operator", "configmap/app", `{"data": {"k": "theirs"}}`)
	f.awaitSet("base", "Fight", "1 of 3", `"operator" keeps changing data.k`)
	f.fleet("status").exits(1).says("Fight on b: ", "configmap/app/all:3", "garboard.dev/ignore-fields: 'data.k'")
	f.fleet("status", "-o", "json").exits(1).says(`"addon": "app"`)
	stop()
	f.awaitSet("base", "Ready")
	want(t, "what the clusters have", f.versions(), "1 1 1")
}

func TestBackstopSendsUnchangedObjects(t *testing.T) {
	f, _ := running(t, "--backstop=2s")
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	eventually(t, "the ConfigMap is sent again", func() bool {
		return strings.Contains(fmt.Sprint(verbs(f.a.requests(func() { time.Sleep(quiet) }).Writes())), "patch configmaps/app")
	})
}

func TestOneBrokenAddonHoldsUpOnlyItselfAndItsDependants(t *testing.T) {
	f, _ := running(t)
	late := "{name: late, source: {configMap: {name: late}}, dependsOn: [missing]}"
	f.put(version("1"), sourceOf("late", configMap("late", "k: v")), addonSet("base", app("app")+","+app("missing")+","+late, ""))
	f.awaitSet("base", "SourceError", "ConfigMap "+f.name+"/missing does not exist")
	f.awaitVersions("1 1 1")
	f.put(version("1.1"))
	f.awaitVersions("1.1 1.1 1.1")
	f.a.lacks("configmap/late")

	f.put(sourceOf("missing", configMap("found", "k: v")))
	f.awaitSet("base", "Ready", "revision 3")
	f.c.has("configmap/late", "configmap/found")

	// What has loaded before stays as it was, and the rest moves on.
	f.put(sourceOf("missing", configMap("found", "k: [v")), version("2"))
	f.awaitSet("base", "SourceError", "configmap/missing/all:")
	f.awaitVersions("2 2 2")
	f.c.remove("configmap/found")
	f.c.becomes("configmap/found", "data k", "v")
}

func TestSetsOnOneClusterAreOneGraphAndShareNoAddon(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.put(sourceOf("uses", widget("one", "")), sourceOf("defines", namespace, widgets("", "")),
		addonSet("first", app("uses"), ""), addonSet("second", app("defines"), ""))
	f.controller()
	f.awaitSet("first", "Ready")
	f.awaitSet("second", "Ready")

	// The older set does not get a name that the newer one has already.
	f.put(addonSet("first", app("uses")+","+app("defines"), ""))
	f.awaitBinding("first", "a", "Failed", "AddonSet "+f.name+"/second also has an add-on named defines")
	f.awaitSet("second", "Ready")
	f.put(addonSet("first", app("uses")+","+app("defines"), "takeOwnership: true"))
	f.awaitSet("first", "Ready")
	f.awaitBinding("second", "a", "Failed", "/first also has")
}

func TestOneSetsFailureStopsNoOtherSetsPruning(t *testing.T) {
	f, _ := running(t)
	f.put(version("1", configMap("old", "k: v")), sourceOf("other", configMap("other", `k: "${cluster.labels.missing}"`)),
		addonSet("base", app("app"), ""), addonSet("other", app("other"), ""))
	f.awaitBinding("other", "a", "Failed", "cluster.labels.missing")
	f.awaitSet("base", "Ready")
	f.put(version("2"))
	f.awaitSet("base", "Ready", "revision 2")
	f.a.lacks("configmap/old")
	f.fleet("status").exits(1).says("`missing` as a label on the cluster")

	// Nor does a record that cannot be written fail another set.
	f.put(sourceOf("other", configMap("other", "k: one")))
	f.awaitSet("other", "Ready")
	f.a.patch("admin", "configmap/records-NS/garboard.other", `{"immutable": true}`)
	f.put(sourceOf("other", configMap("other", "k: two")))
	f.awaitBinding("other", "a", "Failed", "the record of add-on other is not up to date")
	f.put(version("3"))
	f.awaitSet("base", "Ready", "revision 3")
}

func capiCluster(version, name, spec string) string {
	return manifest("cluster.x-k8s.io/"+version, "Cluster", name+", labels: {env: prod}", "spec: {controlPlaneEndpoint: {host: api.example.com, port: 6443}"+spec+"}")
}

func (f *fleetStory) capiKubeconfig(name string, cluster *story) string {
	return manifest("v1", "Secret", name+"-kubeconfig", "type: cluster.x-k8s.io/secret\ndata: {value: "+f.encoded(cluster.ownKubeconfig())+"}")
}

func TestClusterAPIComesLateAndChangesItsVersion(t *testing.T) {
	t.Parallel()
	management := sandbox.New(t, sandbox.Options{})
	command(t, "controller", "--kubeconfig", management.Kubeconfig()).exits(1).says("garboard install --crds-only")
	command(t, "install", "--crds-only", "--kubeconfig", management.Kubeconfig()).exits(0).says("garboard-crds  3 created")
	command(t, "install", testImage, "--kubeconfig", management.Kubeconfig()).exits(0).says("garboard-crds  3 unchanged").neverSays("Warning")
	command(t, "install", testImage, "--openstack", "--default-class", "--cluster-id", "clone", "--kubeconfig", management.Kubeconfig()).
		exits(0).says("garboard-openstack").neverSays("Warning", "pruned")
	f := managedBy(t, management)
	last := 7
	if f.Minor() < 36 {
		last++ // The webhook's address comes first.
	}
	f.wantField("deployment/garboard-system/garboard-openstack", fmt.Sprint(container, "args ", last-1), "--default-class")
	f.wantField("deployment/garboard-system/garboard-openstack", fmt.Sprint(container, "args ", last), "--cluster-id=clone")
	first := f.controller()
	f.put(version("${cluster.apiHost}"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "NoClusters")

	// Without a conversion webhook, the fields that both versions have pass as they are.
	f.as("admin", testenv.ClusterAPI(t, "cluster.x-k8s.io_clusters.yaml"))
	serve := func(index int, served bool) {
		f.kubectl("patch", "crd", "clusters.cluster.x-k8s.io", "--type=json", "-p", fmt.Sprintf(`[{"op": "replace", "path": "/spec/versions/%d/served", "value": %t}]`, index, served))
	}
	eventually(t, "Clusters are served", func() bool { return f.tryPut(capiCluster("v1beta2", "a", "")) == nil })
	f.awaitBinding("base", "a", "Unreachable", "needs Secret "+f.name+"/a-kubeconfig")
	f.put(f.capiKubeconfig("a", f.a))
	f.awaitVersions("api.example.com - -")

	want(t, "the second version", f.field("customresourcedefinition/clusters.cluster.x-k8s.io", "spec versions 1 name"), "v1beta2")
	serve(1, false)
	f.put(f.capiKubeconfig("b", f.b), capiCluster("v1beta1", "b", ", paused: true"))
	f.awaitBinding("base", "b", "Suspended", "paused")
	f.keepsVersions("api.example.com - -")

	uid := f.binding("base", "a").UID
	first.interrupt().exits(0)
	f.put(capiCluster("v1beta1", "b", ", paused: false"))
	f.controller()
	f.awaitSet("base", "Ready", "all 2 clusters")
	want(t, "the binding that was there before the restart", f.binding("base", "a").UID, uid)

	// To delete the CRD is not to ask for the add-ons' deletion.
	f.put(addonSet("base", app("app"), "deletionPolicy: Delete"))
	eventually(t, "the binding has its finalizer", func() bool { return len(f.binding("base", "a").Finalizers) > 0 })
	f.kubectl("delete", "crd", "addonsets.garboard.dev", "--timeout=1m")
	f.keepsVersions("api.example.com api.example.com -")
}

func TestInstallPrintsWhatItWouldApply(t *testing.T) {
	t.Parallel()
	command(t, "install", "--dry-run", "--image", "example.com/garboard:v1").exits(0).
		says("kind: CustomResourceDefinition", "kind: ClusterRole\n", "image: example.com/garboard:v1\n", "clusterctl.cluster.x-k8s.io/move")
	command(t, "install", "--dry-run", "--crds-only").exits(0).neverSays("kind: Deployment")
	command(t, "install", "--dry-run", "--image", "x\n  hostNetwork: true").exits(2)
	command(t, "install", "--dry-run", "--default-class").exits(2).says("go with --openstack")
}

func TestBadSetsAreRefused(t *testing.T) {
	f := inFleet(t)
	refused := func(set, refusal string) {
		if err := f.tryPut(set); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v, want %q, for\n%s", err, refusal, set)
		}
	}
	refused(addonSet("x", "{name: a, source: {configMap: {name: ../other/a}}}", ""), "should match")
	refused(addonSet("x", app("app"), "deletionPolicy: Purge"), "Orphan")
	// The controller could not decode such a set, nor any list that holds it.
	refused(addonSet("x", app("app"), "rollout: {soak: soon}"), "soak in body should match")
	refused(addonSet("x", app("app"), "rollout: {timeout: 9999999999h}"), "timeout in body should match")
	refused(addonSet("x", app("app"), "interval: 1d"), "interval in body should match")

	// Kubernetes 1.24 ignores a CRD's rules, so there these are the controller's to refuse.
	unruly := f.Minor() == 24
	if unruly {
		f.controller()
	}
	selecting := func(selector string) string {
		return strings.Replace(addonSet("x", app("app"), ""), "{matchLabels: {env: prod}}", selector, 1)
	}
	for i, bad := range []struct{ set, byServer, reason, byController string }{
		{selecting("{}"), "clusterSelector must not be empty", "InvalidSpec", "clusterSelector is empty"},
		{selecting("{matchLabels: {}}"), "clusterSelector must not be empty", "InvalidSpec", "clusterSelector is empty"},
		{addonSet("x", "{name: a, source: {path: /etc}}", ""), "cannot read the controller's files", "SourceError", "must not be a path"},
		{addonSet("x", `{name: a, source: {url: "https://example.com/a", secret: {name: a}}}`, ""), "exactly one of", "SourceError", "has secret and url"},
		{addonSet("x", app("app"), "rollout: {maxUnavailable: 0%}"), "a percentage from 1%", "InvalidSpec", "a percentage from 1%"},
		{addonSet("x", app("app"), "rollout: {maxUnavailable: 0}"), "a number from 1", "InvalidSpec", "a number from 1"},
	} {
		if name := fmt.Sprint("x", i); unruly {
			f.put(strings.Replace(bad.set, "name: x}", "name: "+name+"}", 1))
			f.awaitSet(name, bad.reason, bad.byController)
		} else {
			refused(bad.set, bad.byServer)
		}
	}
}

func TestFaultOfTheLeaderInMidRollout(t *testing.T) {
	// No other test wants the Lease of shard 0.
	f, leader := running(t, "--leader-elect")
	leader.until("Successfully acquired lease")
	standby := f.controller("--leader-elect").until("Attempting to acquire")
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	f.put(version("2", deployment("1")))
	f.awaitVersions("2 1 1")
	standby.neverSays("revision 1")

	f.must(leader.cmd.Process.Kill())
	standby.until("Starting workers")
	f.keepsVersions("2 1 1")
	for _, s := range f.all() {
		s.becomes("deployment/app", "metadata generation", "1")
		s.rollOut("app")
	}
	standby.until("revision 2 is rolled out")
}

func TestShardsKeepOnlyTheirOwnClusters(t *testing.T) {
	f := inFleet(t)
	var names [2]string
	for i := 0; names[0] == "" || names[1] == ""; i++ {
		name := fmt.Sprint("cluster-", i)
		names[member.ShardOf(types.NamespacedName{Namespace: f.name, Name: name}, 2)] = name
	}
	f.register(names[0], f.a, "")
	f.register(names[1], f.b, "")
	f.put(version("1"), addonSet("base", app("app"), ""))
	zero := f.controller("--shards=2", "--shard=0")
	f.keepsVersions("1 - -")
	one := f.controller("--shards=2", "--shard=1")
	f.awaitSet("base", "Ready", "all 2 clusters")
	zero.neverSays(`"name":"` + names[1] + `"`)
	one.says(`"name":"`+names[1]+`"`).neverSays(`"name":"`+names[0]+`"`, "addonset")
	command(t, "controller", "--shards=2", "--shard=2").exits(2)
}
