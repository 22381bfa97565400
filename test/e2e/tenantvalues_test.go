package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/management"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

// readerOf reads for one of the story's Clusters, with the controller's rights.
func (f *fleetStory) readerOf(cluster string) *management.Reader {
	config, err := clientcmd.BuildConfigFromFlags("", f.KubeconfigFor(f.t, controllerUser))
	f.must(err)
	config.QPS = -1
	api, err := client.New(config, client.Options{Scheme: member.Scheme()})
	f.must(err)
	return management.NewReader(api, member.Member{NamespacedName: client.ObjectKey{Namespace: f.name, Name: cluster}, Managed: true})
}

func wantRefusal(t *testing.T, what string, got any, err error, refusal string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), refusal) {
		t.Errorf("%s gives %v and the error %v, want %q", what, got, err, refusal)
	}
}

func TestTenantReachesNoGuardedSecret(t *testing.T) {
	f := inFleet(t)
	const data, credentials = "stringData: {value: guarded-text}", "holds a cluster's credentials"
	f.put(capiCluster("v1beta2", "a", ""), f.capiKubeconfig("a", f.a), manifest("v1", "ServiceAccount", "robot", ""))
	guarded := map[string]struct{ metadata, rest, refusal string }{
		"a-user-kubeconfig":       {"", data, credentials},
		"a-ca":                    {"", data, credentials},
		"a-etcd":                  {"", data, credentials},
		"a-sa":                    {"", "type: example.com/own\n" + data, credentials},
		"a-proxy":                 {"", data, credentials},
		"a-apiserver-etcd-client": {"", data, credentials},
		"not-made-yet-ca":         {"", "type: kubernetes.io/tls\nstringData: {tls.crt: a, tls.key: b, value: guarded-text}", credentials},
		"entry":                   {`, labels: {garboard.dev/cluster: "true"}`, data, credentials},
		"machine":                 {"", "type: cluster.x-k8s.io/secret\n" + data, credentials},
		"own-bootstrap-data":      {"", "stringData: {value: guarded-text, format: cloud-config}", credentials},
		"join-token":              {", labels: {cluster.x-k8s.io/cluster-name: a}", data, credentials},
		"token":                   {", annotations: {kubernetes.io/service-account.name: robot}", "type: kubernetes.io/service-account-token\n" + data, "holds a token"},
		"bootstrap-token-abcdef":  {"", "type: bootstrap.kubernetes.io/token\n" + data, "holds a token"},
		"revision":                {"", "type: garboard.dev/revision\n" + data, "holds a revision"},
		"release":                 {"", "type: helm.sh/release.v1\n" + data, "holds a revision"},
	}
	f.installProviders()
	f.put(manifest(controlPlaneGroup+"/v1", "DemoControlPlane", "plane", ""))
	guarded["talosconfig"] = struct{ metadata, rest, refusal string }{
		fmt.Sprintf(", ownerReferences: [{apiVersion: %s/v1, kind: DemoControlPlane, name: plane, uid: %s}]", controlPlaneGroup, f.kubectl("get", "democontrolplane", "plane", "-o", "jsonpath={.metadata.uid}")),
		data, credentials,
	}
	reader := f.readerOf("a")
	read := func(name string) (string, error) {
		value, err := reader.Var(t.Context(), v1alpha1.VarFrom{Name: "v", From: v1alpha1.FromManagement, Kind: "Secret", Object: name, Field: "data.value"})
		return value.Text, err
	}
	for name, c := range guarded {
		f.put(manifest("v1", "Secret", name+c.metadata, c.rest))
		value, err := read(name)
		wantRefusal(t, name, value, err, c.refusal)
	}
	for _, name := range []string{"kube-system/x", "../../kube-system/secrets/x", "..", "x%2Fy", ""} {
		value, err := read(name)
		wantRefusal(t, name, value, err, "is no ConfigMap or Secret in the cluster's namespace")
	}
	// Neither a name nor a cluster's label is enough to refuse one.
	for _, name := range []string{"registry-ca", "a-cloud, labels: {cluster.x-k8s.io/cluster-name: a}"} {
		f.put(manifest("v1", "Secret", name, "stringData: {value: open, more: x}"))
		value, err := read(strings.Split(name, ",")[0])
		f.must(err)
		want(t, name, value, "open")
	}

	// The rule is the same for a set's sources and its values.
	from := func(fields string) string {
		return "varsFrom: [{name: v, from: management, field: data.value, " + fields + "}]"
	}
	f.put(version("${vars.v}"), addonSet("source", "{name: source, source: {secret: {name: a-ca}}}", ""),
		addonSet("value", app("app"), from(`kind: Secret, object: "${cluster.name}-kubeconfig"`)),
		addonSet("namespace", app("app"), from("kind: Secret, object: kube-system/x")),
		addonSet("kind", app("app"), from("apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfig, object: x")),
		addonSet("variable", app("app"), from(`kind: Secret, object: "${vars.name}"`)))
	f.controller()
	f.awaitSet("source", "SourceError", "a-ca "+credentials)
	f.awaitBinding("value", "a", "Failed", "a-kubeconfig "+credentials)
	f.awaitSet("namespace", "SourceError", "does not name an object in the cluster's namespace")
	f.awaitSet("kind", "SourceError", "must be ConfigMap or Secret")
	f.awaitSet("variable", "SourceError", "may refer to facts, but not to variables")
	want(t, "what the clusters have", f.versions(), "- - -")
}

// Without a conversion webhook, only a server that stores v1beta1 keeps that version's references.
func TestTenantSteersNoReferenceOutOfItsNamespace(t *testing.T) {
	t.Parallel()
	hub := sandbox.New(t, sandbox.Options{Controllers: []string{"clusterrole-aggregation"}})
	command(t, "install", testImage, "--kubeconfig", hub.Kubeconfig()).exits(0)
	f := managedBy(t, hub)
	f.as("admin", testenv.ClusterAPI(t, "cluster.x-k8s.io_clusters.yaml"))
	f.kubectl("patch", "crd", "clusters.cluster.x-k8s.io", "--type=json", "-p", `[{"op": "replace", "path": "/spec/versions/0/storage", "value": true},
{"op": "replace", "path": "/spec/versions/1/storage", "value": false}, {"op": "replace", "path": "/spec/versions/1/served", "value": false}]`)
	f.installProviders(providerCRD(infrastructureGroup, "Wide", "Cluster", contractLabel),
		providerCRD(infrastructureGroup, "Unlabelled", "Namespaced", ""), providerCRD("example.com", "OwnCluster", "Namespaced", contractLabel))
	f.kubectl("wait", "crd", "--all", "--for=condition=Established")
	const spec = "spec: {v: read}"
	f.put(manifest(infrastructureGroup+"/v1", "DemoCluster", "x", spec), manifest(infrastructureGroup+"/v1", "Unlabelled", "x", spec), manifest("example.com/v1", "OwnCluster", "x", spec),
		"{apiVersion: "+infrastructureGroup+"/v1, kind: Wide, metadata: {name: x}, "+spec+"}",
		"{apiVersion: "+infrastructureGroup+"/v1, kind: DemoCluster, metadata: {name: theirs, namespace: default}, "+spec+"}",
		manifest(controlPlaneGroup+"/v1", "DemoControlPlane", "x", "spec: {kubeadmConfigSpec: {format: a, files: [key], joinConfiguration: {discovery: {bootstrapToken: {token: t}}}}}"))
	read := func(field, ref, name string) (string, error) {
		f.put(capiCluster("v1beta1", "a", ", "+field+"Ref: {"+ref+"}"))
		return f.readerOf("a").Detail(t.Context(), field+"."+name, facts.Required)
	}
	const ours = "apiVersion: " + infrastructureGroup + "/v2, kind: "
	for ref, refusal := range map[string]string{
		ours + "DemoCluster, name: theirs, namespace: default":               "names another namespace",
		ours + "DemoCluster, name: theirs":                                   "which does not exist yet",
		ours + "DemoCluster, name: ../../default/democlusters/theirs":        "has no valid name",
		ours + "Wide, name: x":                                               "which does not exist yet",
		ours + "Unlabelled, name: x":                                         "has no contract label",
		"apiVersion: v1, kind: Secret, name: a-kubeconfig":                   "names no provider's kind",
		"apiVersion: rbac.authorization.k8s.io/v1, kind: Role, name: x":      "names no provider's kind",
		"apiVersion: bootstrap.cluster.x-k8s.io/v1, kind: Config, name: x":   "names no provider's kind",
		"apiVersion: garboard.dev/v1alpha1, kind: AddonBinding, name: x":     "has no contract label",
		"apiVersion: example.com/v1, kind: OwnCluster, name: x":              "needs a right on the management cluster",
		"apiVersion: example.com/v1, kind: NotInstalledYetCluster, name: x ": "needs the CRD notinstalledyetclusters.example.com",
	} {
		for _, field := range []string{"infrastructure", "controlPlane"} {
			value, err := read(field, ref, "spec.v")
			wantRefusal(t, ref, value, err, refusal)
		}
	}
	value, err := read("infrastructure", ours+"DemoCluster, name: x, namespace: NS", "apiVersion")
	f.must(err)
	want(t, "the version that the contract offers", value, `"`+infrastructureGroup+`/v1"`)
	value, err = read("controlPlane", "apiVersion: "+controlPlaneGroup+"/v1, kind: DemoControlPlane, name: x", "spec")
	f.must(err)
	want(t, "a control plane without its bootstrap data", value, `{"kubeadmConfigSpec":{"format":"a","joinConfiguration":{}}}`)

	f.put(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: own, labels: {` + management.LabelAggregate + `: "true"}},
 rules: [{apiGroups: [example.com], resources: [ownclusters], verbs: [get, list, watch]}]}`)
	eventually(t, "a provider in another group is read", func() bool {
		value, _ := read("infrastructure", "apiVersion: example.com/v1, kind: OwnCluster, name: x", "spec.v")
		return value == `"read"`
	})
}

func TestCommandLineHasNoManagementCluster(t *testing.T) {
	s := shared(t)
	s.write("app/a.yaml", configMap("a", ""))
	list := s.write("garboard.yaml", "apiVersion: garboard.dev/v1alpha1\nkind: Addons\nvarsFrom:\n- "+cloudVariable+"\naddons: [{name: app, source: {path: app}}]")
	s.writesNothing(s.garboard("apply", list), 1).says("garboard.yaml:4", "from: management works only in a set")
}
