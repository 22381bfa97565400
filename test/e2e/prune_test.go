package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/test/sandbox"
)

func TestPruneAPIVersion(t *testing.T) {
	s := sharedCase(t, "prune-api-version")
	s.as("operator", "crd.yaml")
	s.apply("v1.yaml").exits(0)
	uid := s.uid("widgets.NS.example.com/w")
	s.as("operator", "crd2.yaml")
	s.apply("v2.yaml").exits(0).says("1 updated, 1 pruned")
	want(t, "the UID", s.uid("widgets.NS.example.com/w"), uid)
	s.lacks("widgets.NS.example.com/gone")
}

// Events are the one kind that every version serves under two groups.
func TestObjectThatChangesGroupIsNotPruned(t *testing.T) {
	s := shared(t)
	const common = "eventTime: '2020-01-01T00:00:00.000000Z'\nreportingInstance: i\naction: a\nreason: r\ntype: Normal\n"
	old := manifest("v1", "Event", "e", common+"reportingComponent: example.com/c\ninvolvedObject: {kind: Pod, namespace: NS, name: p}")
	moved := manifest("events.k8s.io/v1", "Event", "e", common+"reportingController: example.com/c\nregarding: {kind: Pod, namespace: NS, name: p}")
	s.apply(docs(namespace, old)).exits(0)
	uid := s.uid("events/e")
	s.apply(docs(namespace, moved)).exits(0).neverSays(" pruned", "there before")
	want(t, "the UID", s.uid("events/e"), uid)
	s.garboard("delete", "--yes", s.name).exits(0).says("1 pruned")
}

func TestPruneClusterScopedNamespace(t *testing.T) {
	s := sharedCase(t, "prune-cluster-scoped-ns")
	s.as("admin", namespace)
	s.apply("v1.yaml").exits(0)
	uid := s.uid("clusterroles/NS")
	s.writesNothing(s.apply("v2.yaml"), 0)
	want(t, "the UID", s.uid("clusterroles/NS"), uid)
}

func TestPruneCopiedLabels(t *testing.T) {
	s := sharedCase(t, "prune-copied-labels")
	s.as("admin", namespace)
	s.apply("v1.yaml").exits(0)
	child := s.get("configmaps/a")
	child.SetName("child")
	child.SetResourceVersion("")
	configMaps, _ := s.resource("configmaps/child")
	_, err := configMaps.Create(t.Context(), child, metav1.CreateOptions{})
	s.must(err)

	s.writesNothing(s.apply("v1.yaml"), 0)
	// Even under the recorded name, a copy is not the object.
	s.remove("configmaps/a")
	child.SetName("a")
	_, err = configMaps.Create(t.Context(), child, metav1.CreateOptions{})
	s.must(err)
	s.garboard("delete", "--yes", s.name).exits(0).says("it is not the object that Garboard applied")
	s.has("configmaps/child", "configmaps/a")
}

func TestPruneCRDCascade(t *testing.T) {
	s := sharedCase(t, "prune-crd-cascade")
	const crd = "customresourcedefinitions/widgets.NS.example.com"
	s.as("admin", namespace)
	s.apply("v1.yaml").exits(0)
	s.resource("widgets.NS.example.com/any")
	s.as("other", "foreign.yaml")
	s.apply("v2.yaml").exits(0).says("1 kept", `only if annotated garboard.dev/prune: "true"`)
	s.writesNothing(s.apply("v2.yaml"), 0).says("1 kept")

	s.kubectl("annotate", crd[:26]+"widgets."+s.name+".example.com", "garboard.dev/prune=true")
	s.apply("v2.yaml").exits(0).says("1 kept", "it holds Widget")
	s.has(crd)
	s.kubectl("delete", "-f", s.path("foreign.yaml"))
	s.apply("v2.yaml").exits(0).says("1 pruned")
	s.lacks(crd)
}

func TestPruneDeleteDenied(t *testing.T) {
	needsKubernetes(t, 30, "admission policies")
	s := sharedCase(t, "prune-delete-denied")
	s.as("admin", namespace)
	s.apply("v1.yaml").exits(0)
	s.as("other", "foreign.yaml")
	denied := func() bool {
		_, err := s.tryKubectl("delete", "configmap/b", "--dry-run=server")
		return err != nil
	}
	eventually(t, "the policy holds", denied)
	s.apply("v2.yaml").exits(1).says("1 failed", "denied request")
	s.kubectl("delete", "-f", s.path("foreign.yaml"))
	eventually(t, "the policy is gone", func() bool { return !denied() })
	s.apply("v2.yaml").exits(0).says("1 pruned")
	s.lacks("configmaps/b")
}

func TestPruneEmptySource(t *testing.T) {
	s := sharedCase(t, "prune-empty-source")
	s.as("admin", namespace)
	s.writesNothing(s.apply("v2.yaml"), 1).says("holds no objects")
	s.apply("v1.yaml").exits(0)
	for _, empty := range []string{"v2.yaml", "v3.yaml"} {
		s.writesNothing(s.apply(empty), 1).says("its source is empty", "--allow-mass-prune")
	}
	s.apply("v2.yaml", "--prune=false").exits(0).says("2 kept")
	s.has("configmaps/a", "configmaps/b")
	s.apply("v3.yaml", "--allow-mass-prune").exits(0).says("2 pruned")
}

func TestMassPruneIsRefused(t *testing.T) {
	s := shared(t)
	s.apply(docs(namespace, configMaps(11))).exits(0)
	s.writesNothing(s.apply(docs(namespace, configMap("unrelated", ""))), 1).says("nothing but Namespaces in common", "--allow-mass-prune")
	s.writesNothing(s.apply(docs(namespace, configMaps(4))), 1).says("would prune 7 of its 12 objects", "--allow-mass-prune")
	s.writesNothing(s.diff(docs(namespace, configMaps(4))), 2)
	// Half is not over half, and five is not more than five.
	s.apply(docs(namespace, configMaps(5))).exits(0).says("6 pruned")
	s.apply(docs(namespace, configMaps(6))).exits(0)
	s.apply(docs(namespace, configMaps(1))).exits(0).says("5 pruned")
}

func TestForgottenNamespaceFlagMovesNothing(t *testing.T) {
	s := shared(t)
	source := docs(namespace, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}\n", "{apiVersion: v1, kind: Secret, metadata: {name: NS}}\n")
	s.apply(source, "-n", s.name).exits(0)
	s.writesNothing(s.apply(source, "-n", "default"), 1).says("would delete Secret "+s.name+"/"+s.name, "Pass -n "+s.name+", as before")
	s.apply(source, "-n", "default", "--allow-mass-prune").exits(0).says("1 created", "1 pruned")

	// A move that the manifest states is meant.
	s.apply(strings.Replace(source, "Secret, metadata: {", "Secret, metadata: {namespace: NS, ", 1), "-n", s.name).exits(0).says("1 created", "1 pruned")

	s.write("web/Chart.yaml", chartYAML("web", ""))
	s.write("web/templates/a.yaml", "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS-chart}}\n",
		"apiVersion: v1\nkind: Secret\nmetadata:\n  name: NS-chart\n  namespace: {{ .Release.Namespace }}\n")
	chart := func(namespace string) *run {
		return s.garboard("apply", "--name", s.name+"-chart", s.dir+"/web", "-n", namespace)
	}
	chart(s.name).exits(0)
	s.writesNothing(chart("default"), 1).says("Pass -n " + s.name + ", as before")
}

func TestPruneMovedObject(t *testing.T) {
	s := sharedCase(t, "prune-moved-object")
	s.as("admin", namespace)
	version := func(addon, file string) string { return s.write(addon+".yaml", s.read(file)) }
	s.garboard("apply", version("a", "a-v1.yaml")).exits(0)
	uid := s.uid("configmaps/moved")

	// In one run, even if it changes on the way.
	changed := s.write("b.yaml", strings.ReplaceAll(s.read("b-v2.yaml"), "{k: v}", "{other: v}"))
	s.writesNothing(s.garboard("diff", version("a", "a-v2.yaml"), changed), 1).says("-  k: v", "it belongs to add-on b").neverSays("pruned")
	s.garboard("apply", version("a", "a-v2.yaml"), changed).exits(0).says("it belongs to add-on b")
	s.wantField("configmaps/moved", "data", `{"other":"v"}`)
	s.garboard("apply", version("b", "b-v2.yaml")).exits(0)

	// And back in separate runs, the new owner first.
	s.garboard("apply", version("a", "a-v1.yaml")).exits(0)
	s.garboard("delete", "--yes", "b").exits(0).says("it belongs to add-on a")
	want(t, "the UID", s.uid("configmaps/moved"), uid)
	s.garboard("status").exits(0)
	s.garboard("delete", "--yes", "a").exits(0).says("2 pruned")
}

func TestSharedObjectGoesWithItsLastOwner(t *testing.T) {
	s := shared(t)
	addon := func(name, data string) string {
		return s.write(name+".yaml", namespace, configMap(name, ""), configMap("shared", data))
	}
	all := []string{"apply", addon("a", "k: v"), addon("b", "k: v"), addon("c", "k: v")}
	s.garboard(all...).exits(0).neverSays("there before")
	s.writesNothing(s.garboard(all...), 0)
	s.garboard("apply", addon("a", "k: w")).exits(0).says("is shared with add-on b, c")

	s.garboard("delete", "--yes", "a").exits(0)
	s.garboard("apply", addon("b", "k: v")).exits(0)
	s.wantField("configmaps/shared", "data", `{"k":"v"}`)
	s.garboard("delete", "--yes", "b", "c").exits(0)
	s.lacks("configmaps/shared")
	s.garboard("status").exits(0).says("No add-ons")
}

// An API that is down anywhere in a cluster keeps every Namespace, so this has its own.
func TestPruneNamespaceCascade(t *testing.T) {
	s := private(t, "prune-namespace-cascade", sandbox.Options{Controllers: append(sandbox.Housekeeping(), "deployment", "root-ca-cert-publisher")})
	s.apply("v1.yaml").exits(0)
	s.as("other", "foreign.yaml")
	s.apply("v2.yaml").exits(0).says("1 kept")
	s.kubectl("annotate", "namespace/"+s.name, "garboard.dev/prune=true")
	s.apply("v2.yaml").exits(0).says("1 kept", "which add-on prune-namespace-cascade wants")
	s.garboard("delete", "--yes", s.name).exits(0).says("1 pruned, 1 kept", "it holds ConfigMap")
	s.has("namespaces/NS")

	// What the cluster put there itself, and what goes with our objects, keeps nothing.
	s.name = "disposable"
	s.apply(docs("{apiVersion: v1, kind: Namespace, metadata: {name: "+annotated("NS", "prune", "true")+"}}\n", workload("Deployment", "app", "", ""))).exits(0)
	eventually(t, "a ReplicaSet appears", func() bool { return strings.Contains(s.kubectl("get", "replicasets"), "app-") })
	s.garboard("delete", "--yes", s.name).exits(0).says("2 pruned")
	s.lacks("namespaces/NS")
}

func TestWhatPruningKeeps(t *testing.T) {
	s := shared(t)
	claim := func(name string) string {
		return manifest("v1", "PersistentVolumeClaim", name, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	}
	rest := docs(namespace, configMap("stays", ""))
	s.apply(docs(rest, claim("data"), configMap(annotated("pinned", "prune", "false"), ""), configMap("plain", ""), configMap("taken", "k: v"))).exits(0)
	s.kubectl("replace", "-f", s.path(configMap("taken", "k: theirs")))

	s.apply(docs(rest, service("broken", "ports: []"))).exits(1).says("pruned only once the rest of the add-on is applied")
	s.apply(rest, "--prune=false").exits(0).says("pruning is off")
	s.has("configmaps/plain")
	s.apply(rest).exits(0).says("1 pruned, 2 kept")
	s.has("persistentvolumeclaims/data", "configmaps/pinned", "configmaps/taken")
	s.garboard("status").exits(0).says("2 kept")
}

func TestDeleteGoesInReverseOrderAndWaitsForFinalizers(t *testing.T) {
	s := shared(t)
	operator := strings.Replace(workload("Deployment", "operator", "", ", envFrom: [{configMapRef: {name: settings}}]"), "spec: {containers", "spec: {serviceAccountName: operator, containers", 1)
	s.apply(docs(namespace, configMap("settings", ""), manifest("v1", "ServiceAccount", "operator", ""), operator,
		widgets(", annotations: {garboard.dev/prune: 'true'}", ""), widget("w, finalizers: [example.com/clean-up]", ""))).exits(0)

	requests := s.requests(func() {
		r := s.garboard("delete", "--yes", s.name).until("example.com/clean-up")
		s.has("deployments/operator", "serviceaccounts/operator")
		s.patch("operator", "widgets.NS.example.com/w", `{"metadata": {"finalizers": null}}`)
		r.exits(0).says("5 pruned, 1 kept")
	})
	s.inOrder(requests, "delete widgets/w", "delete deployments/operator", "delete configmaps/settings", "delete configmaps/garboard.NS")
	s.inOrder(requests, "delete widgets/w", "delete customresourcedefinitions/widgets.NS.example.com")
	s.has("namespaces/NS")
	s.garboard("delete", "--yes", s.name).exits(1).says("no add-on named")
}

func TestOrphanTouchesNothing(t *testing.T) {
	s := shared(t)
	source := docs(namespace, configMap("c", "old: v"))
	s.apply(source).exits(0)
	writes := s.requests(func() { s.garboard("delete", "--yes", "--orphan", s.name).exits(0).says("2 orphaned") }).Writes()
	want(t, "the writes", fmt.Sprint(verbs(writes)), nameMark.ReplaceAllString("[delete secrets/garboard.NS.release-1.1 delete secrets/garboard.NS.history delete configmaps/garboard.NS]", s.name))

	// That is also how an add-on is renamed.
	s.garboard("apply", "--adopt", s.write("renamed.yaml", namespace, configMap("c", "new: v"))).exits(0).says("adoption removes data.old")
	s.garboard("delete", "--yes", "renamed").exits(0).says("1 pruned")
}

func TestRecordsThatMustNotBeTouched(t *testing.T) {
	s := shared(t)
	const record = "configmaps/records-NS/garboard.NS"
	source := docs(namespace, configMap("c", ""))
	s.apply(source).exits(0)
	for _, c := range []struct{ patch, text string }{
		{`{"owner": "AddonSet fleet/base"}`, "belongs to AddonSet fleet/base"},
		{`{"owner": "cli", "version": "2"}`, "a newer Garboard wrote it"},
		{`{"version": "1", "objects.jsonl": "{\"kind\": \"Conf"}`, "entry 1 of objects.jsonl is damaged"},
	} {
		s.patch("test", record, `{"data": `+c.patch+`}`)
		s.writesNothing(s.apply(source), 1).says(c.text)
		s.writesNothing(s.garboard("delete", "--yes", s.name), 1).says(c.text)
	}
	s.garboard("status").exits(1).says("is damaged")
}
