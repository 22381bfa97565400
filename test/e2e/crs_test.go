package e2e_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

// This replays cluster-api 10734, which is also defect 5.
func TestTakeoverWritesNothingAndEditsKeepOthersFields(t *testing.T) {
	f := inClusterAPI(t)
	pod := func(more string) string { return workload("Deployment", "app", "", more) }
	secret := func(data string) string { return manifest("v1", "Secret", "login", "stringData: {"+data+"}") }
	f.put(sourceOf("app", namespace, configMap("app, labels: {old: label}", `k: "1", dropped: x, later: x`), secret("kept: a, dropped: b"),
		pod(", livenessProbe: {httpGet: {port: 80}}, ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}}")), resourceSet("NS", "Reconcile", "app"))
	f.asClusterAPI()
	// Many an operator is called manager too.
	f.a.patch("manager", "configmap/app", `{"metadata": {"labels": {"operator": "stays"}}, "data": {"operator": "stays"}}`)
	f.a.patch("hnc", "namespace/NS", `{"metadata": {"labels": {"tree.hnc.x-k8s.io/depth": "0"}}}`)
	f.a.patch("kubectl-edit", "configmap/app", `{"data": {"later": "edited"}}`)
	entries, before := f.entries("NS", "a"), f.get("clusterresourceset/NS").GetResourceVersion()

	controller := f.controller()
	requests := f.a.requests(func() {
		f.crs("takeover", "--all", "--dry-run").exits(0).says("on 2 clusters: a, b\nNo change.", "would be taken over")
		time.Sleep(quiet)
		want(t, "the set's version before the takeover", f.get("clusterresourceset/NS").GetResourceVersion(), before)
		f.crs("takeover", f.name).exits(0).says("is taken over")
		f.awaitApplied("NS", "True Applied/")
		f.awaitBinding(f.name, "a", "Ready")
		f.awaitBinding(f.name, "b", "Ready")
	})
	want(t, "the requests to the cluster", fmt.Sprint(requests), "[]")
	want(t, "the entries", f.entries("NS", "a"), entries)
	f.wantField("clusterresourcesetbinding/a", "spec bindings 1 resources 0 lastAppliedTime", longAgo)
	f.wantField("clusterresourcesetbinding/a", "spec bindings 0 clusterResourceSetName", "theirs")
	owner := fmt.Sprintf(`[{"apiVersion":"addons.cluster.x-k8s.io/v1beta2","kind":"ClusterResourceSet","name":"NS","uid":%q}]`, f.uid("clusterresourceset/NS"))
	f.wantField("configmap/app", "metadata ownerReferences", owner)
	f.wantField("clusterresourcesetbinding/a", "metadata ownerReferences", owner)
	f.fleet("status").exits(0).says("applied everywhere", "a        1         applied")

	// The edit is made while no controller runs, so only the baseline knows what was there.
	controller.interrupt().exits(0)
	f.put(sourceOf("app", namespace, configMap("app", `k: "2", later: x, text: "${cluster.name}"`), secret("kept: a"), pod(", readinessProbe: {httpGet: {port: 80}}")))
	f.controller()
	f.awaitEntries("NS", "a", "app true "+f.hashOf("app"))
	f.a.wantField("configmap/app", "data", `{"k":"2","later":"x","operator":"stays","text":"${cluster.name}"}`)
	f.a.wantField("configmap/app", "metadata labels", `{"garboard.dev/managed":"true","operator":"stays"}`)
	f.a.wantField("namespace/NS", "metadata labels tree.hnc.x-k8s.io/depth", "0")
	f.a.wantField("secret/login", "data", `{"kept":"YQ=="}`)
	f.a.wantField("deployment/app", "spec template spec containers 0 livenessProbe", "null")
	f.a.wantField("deployment/app", "spec template spec containers 0 ports", "null")

	// What goes only in a later edit goes too, and an object that leaves the source stays.
	f.put(sourceOf("app", namespace, configMap("app", `k: "3"`), pod("")))
	f.awaitEntries("NS", "a", "app true "+f.hashOf("app"))
	f.a.wantField("configmap/app", "data", `{"k":"3","operator":"stays"}`)
	f.a.wantField("deployment/app", "spec template spec containers 0 readinessProbe", "null")
	f.a.has("secret/login")

	f.awaitEntries("NS", "b", "app true "+f.hashOf("app"))
	f.crs("release", "--all").exits(0).says("is Cluster API's again")
	eventually(t, "the controller takes its heartbeat off", func() bool { return f.field("clusterresourceset/NS", "metadata annotations") == "null" })
	eventually(t, "Garboard's own objects go", func() bool {
		return f.binding(f.name, "a").Name == "" && !strings.Contains(f.kubectl("get", "secrets"), "garboard.crs")
	})
	f.put(version("4"))
	f.keepsVersions("3 3 -")
}

func TestOnlySetsWithBothMarksAreTouched(t *testing.T) {
	f := inClusterAPI(t)
	f.put(version("1"), resourceSet("NS-plain", "Reconcile", "app"),
		resourceSet(`NS-paused, annotations: {cluster.x-k8s.io/paused: ""}`, "ApplyOnce", "app"),
		resourceSet(`NS-marked, annotations: {garboard.dev/takeover: "true"}`, "ApplyOnce", "app"))
	mark := f.Mark()
	f.controller().until("Starting workers")
	f.keepsVersions("- - -")
	all, err := f.RequestsSince(mark)
	f.must(err)
	want(t, "the writes", fmt.Sprint(all.Writes().Where(func(r sandbox.Request) bool { return r.Namespace == f.name && r.User == controllerUser })), "[]")

	// A pause that was there before is respected, and outlasts a round trip.
	f.crs("takeover", "--all", "--dry-run", "-o", "json").exits(0).says(`"outcome": "left-paused"`, `"action": "created"`)
	f.crs("takeover", f.name+"-paused").exits(0).says("would be created")
	f.awaitVersions("1 1 -")
	f.crs("release", f.name+"-paused", f.name+"-plain").exits(0).says("paused as it was before", "is not taken over")
	f.wantField("clusterresourceset/NS-paused", "metadata annotations", `{"cluster.x-k8s.io/paused":""}`)
	f.crs("takeover").exits(2)
	f.crs("takeover", "other").exits(1).says("there is no ClusterResourceSet")

	f.put(sourceOf("app", configMap("app", "k: [v")))
	f.crs("takeover", "--all").exits(1).says("configmap/app/all:")
	f.put(version("1", configMap("app", "k: again")))
	f.crs("takeover", "--all").exits(1).says("is also defined at configmap/app/all:")
	f.wantField("clusterresourceset/NS-plain", "metadata annotations", "null")
}

func TestApplyOnceOnlyCreatesAndOnlyOnce(t *testing.T) {
	f := inClusterAPI(t)
	f.b.as("admin", docs(namespace, configMap("app", "k: theirs")))
	// Sources often each bring the Namespace, not always alike.
	other := sourceOf("other", strings.Replace(namespace, "NS}", "NS, labels: {a: b}}", 1), configMap("other", "k: v"))
	f.put(version("1"), other, resourceSet("NS"+takenOver, "ApplyOnce", "app", "other"))
	f.controller()
	f.awaitApplied("NS", "True")
	want(t, "what the clusters have", f.versions(), "1 theirs -")
	entries := "app true " + f.hashOf("app") + "\nother true " + f.hashOf("other")
	want(t, "the entries", f.entries("NS", "a"), entries)
	f.wantField("clusterresourceset/NS", "metadata finalizers", `["addons.cluster.x-k8s.io"]`)
	f.wantField("clusterresourceset/NS", "status observedGeneration", "1")

	f.awaitBinding(f.name, "a", "Ready")
	f.a.settles()
	f.a.remove("configmap/app")
	f.put(version("2"), capiCluster("v1beta2", "c", ""), f.capiKubeconfig("c", f.c))
	f.keepsVersions("- theirs 2")
	want(t, "the entries after an edit", f.entries("NS", "a"), entries)
}

func TestDriftIsRepairedOnlyWhenAskedFor(t *testing.T) {
	f := inClusterAPI(t)
	f.put(version("1"), resourceSet("NS"+takenOver, "Reconcile", "app"))
	f.controller()
	f.awaitApplied("NS", "True")
	f.a.settles()
	f.a.patch("kubectl-edit", "configmap/app", `{"data": {"k": "edited"}}`)
	f.keepsVersions("edited 1 -")
	f.patch("admin", "clusterresourceset/NS", `{"metadata": {"annotations": {"garboard.dev/repair-drift": "true"}}}`)
	f.awaitVersions("1 1 -")
	f.b.remove("configmap/app")
	f.awaitVersions("1 1 -")
	f.awaitEvent("Repaired: cluster b: ConfigMap " + f.name + "/app")
}

// Defects 1, 7 and 8.
func TestNoClusterHidesStarvesOrIsWrittenWhilePaused(t *testing.T) {
	f := inClusterAPI(t)
	hanging := f.encoded(f.c.Proxy(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	}))
	for i := range 12 {
		f.put(capiCluster("v1beta2", fmt.Sprint("0-", i), ""), manifest("v1", "Secret", fmt.Sprintf("0-%d-kubeconfig", i), "data: {value: "+hanging+"}"))
	}
	// The first of the sound clusters refuses an object, and the last is healthy.
	f.put(manifest("v1", "Secret", "a-kubeconfig", "type: cluster.x-k8s.io/secret\ndata: {value: "+f.encoded(f.a.KubeconfigFor(t, f.name))+"}"),
		capiCluster("v1beta2", "c", ", paused: true"), f.capiKubeconfig("c", f.c), version("1"), resourceSet("NS"+takenOver, "Reconcile", "app"))
	f.a.as("admin", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}, {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NS}, subjects: [{kind: User, name: NS}]}
`)
	f.controller()
	f.awaitEntries("NS", "b", "app true "+f.hashOf("app"))
	f.awaitApplied("NS", "False NotApplied/ApplyFailed", "14 of 15 clusters; a: ", "Namespace "+f.name)
	f.awaitEntries("NS", "a", "app false "+f.hashOf("app"))
	f.awaitBinding(f.name, "0-3", "Unreachable")
	f.keepsVersions("- 1 -")
	eventually(t, "the set has an Event", func() bool {
		return holdsAll(f.kubectl("events", "--for", "clusterresourceset/"+f.name), []string{"cluster a: ", "Namespace " + f.name})
	})
	f.put(capiCluster("v1beta2", "c", ", paused: false"))
	f.awaitVersions("- 1 1")
}

// Defects 2, 3, 4, 9 and 10, and the check of a Secret's type.
func TestEachFaultOfASourceIsToldAndStopsNoOther(t *testing.T) {
	f := inClusterAPI(t)
	secret := func(name, kind string) string {
		return manifest("v1", "Secret", name, fmt.Sprintf("type: %s\nstringData: {all: %q}", kind, configMap(name, "k: hunter2-value")))
	}
	const object = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "NS", "name": "array"}}`
	f.put(configMap("short", fmt.Sprintf(`a: "", b: "# nothing", kustomization.yaml: %q`, namespace)), configMap("empty", `a: ""`),
		sourceOf("array", "["+object+","), secret("opaque", "Opaque"), secret("typed", "addons.cluster.x-k8s.io/resource-set"),
		strings.Replace(resourceSet("NS-0"+takenOver, "Reconcile", "short"), "{matchLabels: {env: prod}}", "{matchExpressions: [{key: a, operator: Near}]}", 1),
		resourceSet("NS-short"+takenOver, "Reconcile", "short", "empty"), resourceSet("NS-missing"+takenOver, "Reconcile", "app"),
		resourceSet("NS-array"+takenOver, "Reconcile", "array"), resourceSet("NS-secret"+takenOver, "Reconcile", "Secret/opaque", "Secret/typed"))
	controller := f.controller()
	f.awaitApplied("NS-0", "False InternalError/ClusterMatchFailed")
	f.awaitApplied("NS-short", "True")
	f.awaitApplied("NS-missing", "False InternalError/RetrievingResourceFailed", "/app does not exist")
	f.awaitApplied("NS-array", "False NotApplied/", "configmap/array/all:")
	f.awaitEntries("NS-array", "a", "array false")
	f.awaitApplied("NS-secret", "False WrongSecretType/WrongSecretType", "/opaque")
	f.a.becomes("configmap/typed", "data k", "hunter2-value")
	f.a.lacks("configmap/opaque")

	// Another set owns this source before it has any other.
	owned := fmt.Sprintf(`app, ownerReferences: [{apiVersion: addons.cluster.x-k8s.io/v1beta2, kind: ClusterResourceSet, name: NS-0, uid: %s}]`, f.uid("clusterresourceset/NS-0"))
	f.put(sourceOf(owned, configMap("app", `k: "1"`)), sourceOf("array", "["+object+"]"), capiCluster("v1beta2", "c", ""), f.capiKubeconfig("c", f.c))
	f.awaitVersions("1 1 1")
	f.awaitApplied("NS-array", "True")
	f.c.has("configmap/array")
	controller.neverSays("hunter2")
}

// Defect 6.
func TestDeletingASetClearsEveryBindingAndKeepsObjects(t *testing.T) {
	f := inClusterAPI(t)
	set := resourceSet("NS"+takenOver, "ApplyOnce", "app")
	f.put(version("1"), set)
	f.asClusterAPI()
	f.put(capiCluster("v1beta2", "0-unbound", ", paused: true"), capiCluster("v1beta2", "c", ""), f.capiKubeconfig("c", f.c))
	f.controller()
	f.awaitEntries("NS", "c", "app true "+f.hashOf("app"))
	f.patch("admin", "cluster/b", `{"metadata": {"labels": {"env": "none"}}}`)

	f.kubectl("delete", "clusterresourceset", f.name, "--cascade=orphan", "--timeout=80s")
	f.lacks("clusterresourcesetbinding/0-unbound", "clusterresourcesetbinding/c")
	want(t, "what is left of Garboard's own", f.kubectl("get", "secrets,addonbindings", "-l", "garboard.dev/set", "-o", "name"), "")
	for _, cluster := range []string{"a", "b"} {
		want(t, "the entries", f.entries("NS", cluster), "")
		f.wantField("clusterresourcesetbinding/"+cluster, "spec bindings 0 clusterResourceSetName", "theirs")
	}
	want(t, "what the clusters have", f.versions(), "1 1 1")
	f.a.remove("configmap/app")
	f.put(set)
	f.awaitVersions("1 1 1")
}

// This replays cluster-api 7804, with a second set whose fixed address the first would take too.
func TestResourceSetsTakeNoOnesAddress(t *testing.T) {
	f := inFleet(t)
	s := on(t, sandbox.New(t, sandbox.Options{ServiceRange: "10.96.0.0/29"}), f.name)
	f.put(sourceOf("many", dynamicServices(6, "")), sourceOf("fixed", service("fixed", "clusterIP: 10.96.0.4, ports: [{port: 53}]")),
		resourceSet("NS-1"+takenOver, "ApplyOnce", "many"), resourceSet("NS-2"+takenOver, "ApplyOnce", "fixed"),
		f.capiKubeconfig("a", s), capiCluster("v1beta2", "a", ", paused: true"))
	f.controller()
	f.awaitBinding(f.name+"-1", "a", "Suspended")
	f.awaitBinding(f.name+"-2", "a", "Suspended")
	// The server restores its Service every 10 s, so just after that there is most time without it.
	s.remove("services/default/kubernetes")
	eventually(t, "the server restores its Service", func() bool { return s.find("services/default/kubernetes") != nil })
	s.remove("services/default/kubernetes")
	f.put(capiCluster("v1beta2", "a", ", paused: false"))
	f.awaitApplied("NS-1", "needs Service default/kubernetes")
	f.awaitApplied("NS-1", "the range is full")
	f.awaitApplied("NS-2", "True")
	s.wantField("services/default/kubernetes", "spec clusterIP", "10.96.0.1")
	s.wantField("services/fixed", "spec clusterIP", "10.96.0.4")
}

// The template is v1beta1, so this management cluster serves only that, as Cluster API did up to v1.10.
func TestAWSTemplateIsServedAndThenConverted(t *testing.T) {
	t.Parallel()
	template := testenv.Shared(t, "corpus", "capi-crs-aws", "cluster-template.yaml")
	management := sandbox.New(t, sandbox.Options{Controllers: sandbox.Housekeeping()})
	m := on(t, management, "default")
	for _, crd := range []string{"cluster.x-k8s.io_clusters", "addons.cluster.x-k8s.io_clusterresourcesets", "addons.cluster.x-k8s.io_clusterresourcesetbindings"} {
		text := m.read(testenv.ClusterAPI(t, crd+".yaml"))
		m.as("admin", strings.NewReplacer("served: true\n    storage: true", "served: false\n    storage: false", "storage: false", "storage: true").Replace(text))
	}
	command(t, "install", testImage, "--kubeconfig", management.Kubeconfig()).exits(0)
	f := managedBy(t, management)
	filled := regexp.MustCompile(`\$\{\w+(?::[-=]([^}]*))?\}`).ReplaceAllString(f.read(template), "$1")
	const group = "apiVersion: addons.cluster.x-k8s.io"
	_, setsAndSources, _ := strings.Cut(filled, group)
	f.kubectl("apply", "-f", f.path(group+setsAndSources))
	f.put(strings.Replace(capiCluster("v1beta1", "a", ""), "env: prod", "ccm: external, csi: external", 1), f.capiKubeconfig("a", f.c))
	f.crs("takeover", "--all").exits(0).says("DaemonSet kube-system/aws-cloud-controller-manager: would be created", "crs-csi  is taken over")
	f.controller()
	f.awaitApplied("crs-ccm", "True Applied/")
	f.awaitApplied("crs-csi", "True Applied/")
	f.wantField("clusterresourceset/crs-csi", "apiVersion", "addons.cluster.x-k8s.io/v1beta1")
	f.c.has("daemonset/kube-system/aws-cloud-controller-manager", "deployment/kube-system/ebs-csi-controller", "csidriver/ebs.csi.aws.com")

	// This is the order of moving that the manual gives.
	converted := f.crs("convert", "--all").exits(0).says("createOnly brings back").stdout.String()
	want(t, "the conversion of the file", command(t, "crs", "convert", "-f", template).exits(0).stdout.String(), strings.ReplaceAll(converted, "  namespace: "+f.name+"\n", ""))
	writes := f.c.requests(func() {
		f.fleet("diff", f.path(converted)).exits(0)
		f.kubectl("delete", "clusterresourcesets", "--all", "--cascade=orphan", "--timeout=80s")
		f.kubectl("apply", "-f", f.path(converted))
		f.awaitSet("crs-csi", "Applied")
	}).Writes().Where(func(r sandbox.Request) bool { return !r.DryRun && !strings.HasPrefix(r.Name, "garboard.") })
	want(t, "the writes to objects", fmt.Sprint(writes), "[]")
	f.has("configmap/aws-ebs-csi-driver-addon")
}

func TestConvertKeepsATemplatesVariables(t *testing.T) {
	t.Parallel()
	convert := func(text string) *run {
		r := command(t, "crs", "convert", "-f", "-")
		r.cmd.Stdin = strings.NewReader(text)
		return r
	}
	const template = `kind: Other
${WHOLE_LINE}
  broken: [
---
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata: {name: ${CLUSTER_NAME}-cni}
spec:
  strategy: Reconcile
  clusterSelector: {matchLabels: {cni: "${CNI:=${DEFAULT}}", wanted: "yes"}}
  resources: [{kind: Secret, name: ${CLUSTER_NAME}}]
`
	want(t, "the AddonSet", convert(template).exits(0).output(), `---
apiVersion: garboard.dev/v1alpha1
kind: AddonSet
metadata:
  name: "${CLUSTER_NAME}-cni"
spec:
  clusterSelector:
    matchLabels:
      cni: "${CNI:=${DEFAULT}}"
      wanted: "yes"
  addons:
  - name: "${CLUSTER_NAME}-cni/secret/${CLUSTER_NAME}"
    source:
      secret:
        name: "${CLUSTER_NAME}"
    substitute: false
    prune: false
  rollout:
    maxUnavailable: 100%
  takeOwnership: true
`)
	convert(strings.Replace(template, "Reconcile", "${STRATEGY}", 1)).exits(1).says("<stdin>:9: strategy is neither")
	convert("kind: Other\n").exits(1).says("no ClusterResourceSet")
}
