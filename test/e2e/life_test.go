package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

const (
	upgradeHook = "before-upgrade.hook.cluster.cluster.x-k8s.io/garboard"
	machineHook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/garboard"
	deletionAsk = "garboard.dev/delete-load-balancers"
)

// serveStandIns adds the kinds Machine and HookedControlPlane, with no schema.
func (f *fleetStory) serveStandIns() {
	for kind, group := range map[string]string{"Machine": "cluster.x-k8s.io", "HookedControlPlane": "controlplane.cluster.x-k8s.io"} {
		plural := strings.ToLower(kind) + "s"
		f.put(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s}, spec: {
			group: %[2]s, names: {kind: %s, plural: %[1]s}, scope: Namespaced,
			versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, plural, group, kind))
		f.kubectl("wait", "crd/"+plural+"."+group, "--for=condition=Established")
	}
}

// putCluster puts a Cluster, which has a topology unless the version is empty.
func (f *fleetStory) putCluster(name, version string) {
	spec := "controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: HookedControlPlane, name: " + name + "}"
	if version != "" {
		spec += ", topology: {classRef: {name: any}, version: " + version + "}"
	}
	f.put(manifest("cluster.x-k8s.io/v1beta2", "Cluster", name+", labels: {env: prod}, finalizers: [example.com/core]", "spec: {"+spec+"}"))
}

func (f *fleetStory) putControlPlane(name, version string) {
	f.put(manifest("controlplane.cluster.x-k8s.io/v1beta2", "HookedControlPlane", name, "spec: {version: "+version+"}"))
}

func (f *fleetStory) putMachine(name, cluster string) {
	f.put(manifest("cluster.x-k8s.io/v1beta2", "Machine", fmt.Sprintf(
		"%s, labels: {cluster.x-k8s.io/cluster-name: %s}, annotations: {example.com/other: kept}, finalizers: [example.com/core]", name, cluster), "spec: {}"))
}

func (f *fleetStory) ofClusterAPI(kind, name string) *unstructured.Unstructured {
	f.t.Helper()
	o := &unstructured.Unstructured{}
	o.SetAPIVersion("cluster.x-k8s.io/v1beta2")
	o.SetKind(kind)
	f.must(f.api.Get(f.t.Context(), client.ObjectKey{Namespace: f.name, Name: name}, o))
	return o
}

// mark reads an annotation, and "-" if it is absent.
func (f *fleetStory) mark(kind, name, key string) string {
	if value, has := f.ofClusterAPI(kind, name).GetAnnotations()[key]; has {
		return value
	}
	return "-"
}

func (f *fleetStory) awaitMark(kind, name, key, wanted string) {
	f.t.Helper()
	if !soon(func() bool { return f.mark(kind, name, key) == wanted }) {
		f.t.Fatalf("%s %s has %s=%s, want %s", kind, name, key, f.mark(kind, name, key), wanted)
	}
}

func (f *fleetStory) annotateCluster(name string, annotations ...string) {
	f.kubectl(append([]string{"annotate", "--overwrite", "-n", f.name, "clusters.cluster.x-k8s.io", name}, annotations...)...)
}

func (f *fleetStory) awaitLifecycle(set, code string, texts ...string) {
	f.t.Helper()
	says := func(c v1alpha1.Cause) bool {
		return c.Code == code && holdsAll(c.Object+" "+c.Message+" "+c.Hint, texts)
	}
	if !soon(func() bool { return slices.ContainsFunc(f.set(set).Status.Lifecycle, says) }) {
		f.t.Fatalf("set %s says %+v, want %s with %q", set, f.set(set).Status.Lifecycle, code, texts)
	}
}

func TestUpgradeWaitsForItsAddon(t *testing.T) {
	f := inFleet(t)
	f.serveStandIns()
	f.put(f.capiKubeconfig("a", f.a), f.capiKubeconfig("b", f.b))
	f.putControlPlane("a", "v1.20.4")
	f.putCluster("a", "v1.20.4")
	f.putCluster("b", "")
	f.register("c", f.c, "")
	controller := f.controller()
	const addon = `{name: app, beforeUpgrade: true, healthChecks: [{kind: ConfigMap, name: app, ready: "self.data.k != 'new' || has(self.data.ok)"}],` +
		` alternatives: [{kubernetesVersion: "1.20", source: {configMap: {name: app-old}}},` +
		` {kubernetesVersion: "1.21", source: {configMap: {name: app-new}}}, {kubernetesVersion: ">=1.24", source: {configMap: {name: app-live}}}]}`
	f.put(variant("old"), variant("new"), variant("live"), addonSet("base", addon, ""))
	f.awaitSet("base", "Ready")
	f.awaitVersions("old live live")
	f.awaitMark("Cluster", "a", upgradeHook, "v1.20.4")
	f.awaitLifecycle("base", "no-effect", "cluster b", "no spec.topology")
	f.awaitLifecycle("base", "no-effect", "cluster c", "is a Secret")
	want(t, "the hook without a topology", f.mark("Cluster", "b", upgradeHook), "-")

	f.fleet("hold", "base").exits(0)
	f.putCluster("a", "v1.21.0")
	f.awaitLifecycle("base", "upgrade-held", "cluster a", "the upgrade to v1.21.0 is held", "add-on app waits for the cluster's turn")
	f.fleet("resume", "base").exits(0)
	f.awaitVersions("new live live")
	f.awaitLifecycle("base", "upgrade-held", "add-on app is not ready", "garboard.dev/allow-upgrade=v1.21.0")
	f.fleet("status").exits(3).says("Upgrade held on a: ", "No effect on b: ")
	want(t, "the hook", f.mark("Cluster", "a", upgradeHook), "v1.20.4")
	f.a.patch("operator", "configmap/app", `{"data": {"ok": "yes"}}`)
	f.awaitMark("Cluster", "a", upgradeHook, "-")
	f.annotateCluster("a", "runtime.cluster.x-k8s.io/pending-hooks=AfterClusterUpgrade,AfterControlPlaneUpgrade")
	f.awaitMark("Cluster", "a", upgradeHook, "v1.21.0")
	f.putControlPlane("a", "v1.21.0")
	f.annotateCluster("a", "runtime.cluster.x-k8s.io/pending-hooks-")

	// No source is for the next version, and the upgrade is asked for while the controller is away.
	controller.interrupt().exits(0)
	f.putCluster("a", "v1.22.0")
	f.controller()
	f.awaitLifecycle("base", "upgrade-held", "none of its alternatives matches", "Kubernetes v1.22.0")
	f.annotateCluster("a", "garboard.dev/allow-upgrade=v1.22.0")
	f.awaitMark("Cluster", "a", upgradeHook, "-")
	f.annotateCluster("a", "garboard.dev/allow-upgrade-")
	f.awaitMark("Cluster", "a", upgradeHook, "v1.21.0")

	f.putControlPlane("a", "v1.22.0")
	f.annotateCluster("a", "example.com/seen=true")
	f.awaitLifecycle("base", "no-effect", "cluster a", "although its hook was set", "RuntimeSDK")
	f.kubectl("label", "-n", f.name, "clusters.cluster.x-k8s.io", "a", "env-")
	f.awaitMark("Cluster", "a", upgradeHook, "-")
}

func TestUpgradeThatRemovesAnAPIInUseIsHeld(t *testing.T) {
	f := inFleet(t)
	old := on(t, sandbox.New(t, sandbox.Options{Assets: sandbox.Oldest(t)}), f.name)
	f.serveStandIns()
	f.put(f.capiKubeconfig("a", old))
	f.putControlPlane("a", "v1.24.3")
	f.putCluster("a", "v1.24.3")
	f.controller()
	budget := func(apiVersion string) string {
		return version("1", manifest(apiVersion, "PodDisruptionBudget", "app", "spec: {minAvailable: 0}"))
	}
	f.put(budget("policy/v1beta1"), addonSet("base", app("app"), "lifecycle: {holdForRemovedAPIs: true}"))
	f.awaitMark("Cluster", "a", upgradeHook, "v1.24.3")
	f.putCluster("a", "v1.25.0")
	f.awaitLifecycle("base", "upgrade-held", "add-on app uses policy/v1beta1 PodDisruptionBudget, which Kubernetes 1.25 removes", "Move it to policy/v1")
	want(t, "the hook", f.mark("Cluster", "a", upgradeHook), "v1.24.3")
	f.put(budget("policy/v1"))
	f.awaitMark("Cluster", "a", upgradeHook, "-")
}

// withoutHookRights takes from the controller what only Cluster API's hooks need, and returns what gives it back.
func (f *fleetStory) withoutHookRights() (restore func()) {
	roles := kubernetes.NewForConfigOrDie(f.Config()).RbacV1().ClusterRoles()
	role, err := roles.Get(f.t.Context(), "garboard", metav1.GetOptions{})
	f.must(err)
	set := func(rules []rbacv1.PolicyRule) {
		role.Rules = rules
		role, err = roles.Update(f.t.Context(), role, metav1.UpdateOptions{})
		f.must(err)
	}
	all := role.Rules
	set(slices.DeleteFunc(slices.Clone(all), func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, "machines") || slices.Contains(rule.Resources, "deployments") || slices.Contains(rule.ResourceNames, "machines.cluster.x-k8s.io")
	}))
	return func() { set(all) }
}

func balancer(name string) string {
	return manifest("v1", "Service", name+", finalizers: [service.kubernetes.io/load-balancer-cleanup]", "spec: {type: LoadBalancer, ports: [{port: 80}]}")
}

// The cluster manages itself, and is private: all of its LoadBalancer Services go.
func TestClusterLosesItsLoadBalancersBeforeItsMachines(t *testing.T) {
	t.Parallel()
	management := sandbox.New(t, sandbox.Options{Controllers: sandbox.Housekeeping()})
	command(t, "install", testImage, "--kubeconfig", management.Kubeconfig()).exits(0)
	on(t, management, "default").as("admin", testenv.ClusterAPI(t))
	on(t, management, "default").kubectl("wait", "crd", "--all", "--for=condition=Established")
	f := managedBy(t, management)
	f.serveStandIns()
	f.put(f.capiKubeconfig("a", f.story), manifest("apps/v1", "Deployment", "capi-controller-manager", `spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}},
  spec: {containers: [{name: manager, image: capi, args: ["--feature-gates=ClusterTopology=true,RuntimeSDK=false"]}]}}}`))
	f.putControlPlane("a", "v1.31.0")
	f.putCluster("a", "v1.31.0")
	f.putMachine("worker", "a")
	f.putMachine("replaced", "a")
	f.putMachine("elsewhere", "unmatched")
	const asks = "lifecycle: {holdForRemovedAPIs: true, deleteLoadBalancers: {timeout: 1h}}"

	restore := f.withoutHookRights()
	controller := f.controller()
	f.put(sourceOf("app", configMap("kept", ""), balancer("owned")), addonSet("base", app("app"), asks))
	f.awaitLifecycle("base", "no-effect", "lacks a right")
	eventually(t, "the add-on is applied", func() bool { return f.find("service/owned") != nil })
	restore()
	controller.interrupt().exits(0)
	controller = f.controller()
	f.awaitLifecycle("base", "no-effect", "Cluster API runs without RuntimeSDK")
	f.awaitMark("Machine", "replaced", machineHook, "garboard")
	f.must(f.api.Delete(t.Context(), f.ofClusterAPI("Machine", "replaced")))
	f.awaitMark("Machine", "replaced", machineHook, "-")
	want(t, "another's annotation", f.mark("Machine", "replaced", "example.com/other"), "kept")
	want(t, "the hook of another cluster's Machine", f.mark("Machine", "elsewhere", machineHook), "-")

	f.must(f.api.Delete(t.Context(), f.set("base")))
	f.awaitMark("Cluster", "a", deletionAsk, "-")
	f.awaitMark("Cluster", "a", upgradeHook, "-")
	want(t, "the hook after the set has gone", f.mark("Machine", "worker", machineHook), "-")
	f.put(addonSet("base", app("app"), asks), balancer("foreign"), manifest("v1", "Service", "inner", "spec: {ports: [{port: 80}]}"))
	f.awaitMark("Machine", "worker", machineHook, "garboard")

	f.deleteCopies()
	f.deletePausedThenResume()
	for _, name := range []string{"owned", "foreign"} {
		eventually(t, name+" is being deleted", func() bool { return f.get("service/"+name).GetDeletionTimestamp() != nil })
		want(t, "the hook while a load balancer is left", f.mark("Machine", "worker", machineHook), "garboard")
		f.patch("cloud", "service/"+name, `{"metadata": {"finalizers": null}}`)
	}
	f.awaitMark("Machine", "worker", machineHook, "-")
	f.awaitEvent("LoadBalancersDeleted")
	f.lacks("service/owned", "service/foreign")
	f.has("service/inner", "configmap/kept")

	f.putCluster("dead", "")
	f.putMachine("stuck", "dead")
	f.put(addonSet("base", app("app"), strings.Replace(asks, "1h", "1s", 1)))
	f.awaitMark("Cluster", "dead", deletionAsk, "1s")
	f.awaitMark("Machine", "stuck", machineHook, "garboard")
	f.must(f.api.Delete(t.Context(), f.ofClusterAPI("Cluster", "dead")))
	f.awaitEvent("LoadBalancersLeft: the time is up, and its Services cannot be listed")
	f.awaitMark("Machine", "stuck", machineHook, "-")

	f.uninstallLiftsHooks(controller)
}

// deleteCopies deletes Clusters whose kubeconfigs lead to that of a. Afterwards a's node says whose it is.
func (f *fleetStory) deleteCopies() {
	node := "{apiVersion: v1, kind: Node, metadata: {name: worker, annotations: {cluster.x-k8s.io/cluster-namespace: NS, cluster.x-k8s.io/cluster-name: a}}}"
	for _, c := range [][2]string{{"copy", "which is also the entry " + f.name + "/a"}, {"second-copy", "whose nodes are those of " + f.name + "/a"}} {
		name, why := c[0], c[1]
		f.put(f.capiKubeconfig(name, f.story))
		f.putCluster(name, "")
		f.putMachine(name, name)
		f.awaitMark("Machine", name, machineHook, "garboard")
		f.must(f.api.Delete(f.t.Context(), f.ofClusterAPI("Cluster", name)))
		f.awaitEvent("no Service is deleted, because its kubeconfig leads to another cluster, " + why)
		f.awaitMark("Machine", name, machineHook, "-")
		f.has("service/owned", "service/foreign")
		f.put(node)
	}
}

func (f *fleetStory) deletePausedThenResume() {
	f.annotateCluster("a", "cluster.x-k8s.io/paused=true")
	f.must(f.api.Delete(f.t.Context(), f.ofClusterAPI("Cluster", "a")))
	f.must(f.api.Delete(f.t.Context(), f.ofClusterAPI("Machine", "worker")))
	eventually(f.t, "the binding has gone", func() bool { return f.binding("base", "a").Name == "" })
	time.Sleep(quiet)
	want(f.t, "whether a paused Cluster loses a Service", f.get("service/owned").GetDeletionTimestamp() != nil, false)
	f.annotateCluster("a", "cluster.x-k8s.io/paused-")
}

func (f *fleetStory) uninstallLiftsHooks(controller *run) {
	f.putControlPlane("last", "v1.31.0")
	f.putCluster("last", "v1.31.0")
	f.putMachine("last", "last")
	f.awaitMark("Cluster", "last", upgradeHook, "v1.31.0")
	f.awaitMark("Machine", "last", machineHook, "garboard")
	f.put(addonSet("deleting", app("other"), "deletionPolicy: Delete"))
	eventually(f.t, "the set has its finalizer", func() bool { return len(f.set("deleting").Finalizers) > 0 })
	controller.interrupt().exits(0)
	command(f.t, "delete", "garboard", "--yes", "--kubeconfig", f.Kubeconfig()).exits(0).says("Took Garboard's hooks off")
	want(f.t, "the set's finalizers", len(f.set("deleting").Finalizers), 0)
	want(f.t, "the marks", f.mark("Cluster", "last", upgradeHook)+f.mark("Cluster", "last", deletionAsk)+f.mark("Machine", "last", machineHook), "---")
}
