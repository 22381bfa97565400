package e2e_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/test/remote"
)

// providerCRD offers v1 to Cluster API, and serves v2 too. Labels is its contract label, if it has one.
func providerCRD(group, kind, scope, labels string) string {
	const served = "served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	plural := strings.ToLower(kind) + "s"
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s, labels: {%s}},
 spec: {group: %[2]s, scope: %[4]s, names: {kind: %[5]s, plural: %[1]s}, versions: [{name: v1, storage: true, %[6]s}, {name: v2, storage: false, %[6]s}]}}`,
		plural, group, labels, scope, kind, served)
}

const (
	infrastructureGroup, controlPlaneGroup = "infrastructure.cluster.x-k8s.io", "controlplane.cluster.x-k8s.io"
	contractLabel                          = "cluster.x-k8s.io/v1beta1: v1alpha1_v1"
)

func (f *fleetStory) installProviders(more ...string) {
	f.t.Helper()
	f.put(append(more, providerCRD(infrastructureGroup, "DemoCluster", "Namespaced", contractLabel), providerCRD(controlPlaneGroup, "DemoControlPlane", "Namespaced", contractLabel))...)
	f.kubectl("wait", "crd", "democlusters."+infrastructureGroup, "democontrolplanes."+controlPlaneGroup, "--for=condition=Established")
}

const cloudVariable = `{name: cloud, from: management, kind: Secret, object: "${cluster.name}-cloud-config", field: 'data["cloud.conf"]'}`

func cloudConfig(cluster, text string) string {
	return manifest("v1", "Secret", cluster+"-cloud-config", fmt.Sprintf("stringData: {cloud.conf: %s, values.yaml: 'password: %[1]s'}", text))
}

func (f *fleetStory) turns(set string) string {
	return fmt.Sprint(f.binding(set, "a").Spec.Turn, f.binding(set, "b").Spec.Turn, f.binding(set, "c").Spec.Turn)
}

func TestEachClusterGetsItsOwnCredentialFromTheManagementCluster(t *testing.T) {
	f, controller := running(t)
	chart := remote.Tree{"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: chart}, data: {k: "{{ .Values.password }}"}}`}.Chart(t, "chart", "1.0.0")
	f.put(manifest("v1", "ConfigMap", "chart", "binaryData: {chart.tgz: "+base64.StdEncoding.EncodeToString(chart)+"}"))
	set := addonSet("base", app("app")+`, {name: chart, namespace: NS, source: {configMap: {name: chart}},
    valuesFrom: [{from: management, kind: Secret, object: "${cluster.name}-cloud-config"}]}`, "varsFrom: ["+cloudVariable+"]")
	f.put(cloudConfig("a", "first-of-a"), cloudConfig("b", "first-of-b"), version("${vars.cloud}"), set)
	f.awaitBinding("base", "c", "Waiting", "needs Secret "+f.name+"/c-cloud-config, which does not exist yet on the management cluster")
	f.awaitVersions("first-of-a first-of-b -")
	f.put(cloudConfig("c", "first-of-c"))
	f.awaitVersions("first-of-a first-of-b first-of-c")
	f.awaitSet("base", "Ready")

	f.fleet("diff", "-f", f.write("draft.yaml", cloudConfig("b", "second-of-b"))).exits(1).says("1 cluster", "ConfigMap").neverSays("-of-")

	// A rotation takes its turn, and until then the cluster is kept at the old value.
	f.fleet("hold", "base").exits(0)
	f.put(cloudConfig("b", "second-of-b"))
	f.awaitBinding("base", "b", "Waiting", "waits for its turn", "Secret b-cloud-config on the management cluster")
	f.b.remove("configmap/app")
	f.awaitVersions("first-of-a first-of-b first-of-c")
	f.fleet("resume", "base").exits(0)
	f.awaitVersions("first-of-a second-of-b first-of-c")
	f.awaitSet("base", "Ready")
	f.a.wantField("configmap/chart", "data k", "first-of-a")
	f.b.wantField("configmap/chart", "data k", "second-of-b")
	want(t, "the turns", f.turns("base"), "0 1 0")

	// A Secret that goes takes nothing with it.
	f.remove("secret/a-cloud-config")
	f.awaitBinding("base", "a", "Waiting", "a-cloud-config, which does not exist")
	want(t, "what the clusters have", f.versions(), "first-of-a second-of-b first-of-c")

	for place, text := range map[string]string{
		"status and Events": f.kubectl("get", "addonsets,addonbindings,events", "-o", "yaml"),
		"the log":           controller.output(),
		"the inventory":     f.b.kubectl("get", "configmaps", "-n", "records-"+f.name, "-o", "yaml"),
	} {
		for _, value := range []string{"first-of-b", "second-of-b"} {
			if strings.Contains(text, value) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(value))) {
				t.Errorf("a credential is in %s:\n%s", place, text)
			}
		}
	}
}

func TestClusterThatLacksAValueHaltsNoRollout(t *testing.T) {
	f, _ := running(t)
	set := addonSet("base", app("app")+", {name: later, dependsOn: [app], source: {configMap: {name: later}}}", "varsFrom: ["+cloudVariable+"]\nrollout: {maxUnavailable: 1, timeout: 3s}")
	f.put(version("1"), sourceOf("later", configMap("later", "")), set)
	f.awaitSet("base", "Ready")
	f.put(cloudConfig("b", "value-of-b"), cloudConfig("c", "value-of-c"), version("${vars.cloud}"))
	f.awaitVersions("1 value-of-b value-of-c")
	eventually(t, "the rollout is complete", func() bool { return f.set("base").Status.LastGoodRevision == 2 })
	f.awaitSet("base", "Waiting", "on 1 of 3 clusters", "a-cloud-config")
	f.put(cloudConfig("a", "value-of-a"))
	f.awaitVersions("value-of-a value-of-b value-of-c")
	f.awaitSet("base", "Ready")
}

func TestAddonsReadClusterAPIsObjects(t *testing.T) {
	f := inFleet(t)
	f.installProviders()
	infrastructure := func(status string) string {
		return manifest(infrastructureGroup+"/v1", "DemoCluster", "net", "spec: {identityRef: {name: login}}\nstatus: {"+status+"}")
	}
	f.put(f.capiKubeconfig("a", f.a), infrastructure(""), configMap("login", "values.yaml: 'v: ${vars.x} {{ 1 }}'"),
		manifest(controlPlaneGroup+"/v1", "DemoControlPlane", "plane", "spec: {version: v1.34.0}"),
		manifest("cluster.x-k8s.io/v1beta2", "Cluster", "a, labels: {env: prod}, annotations: {facts.garboard.dev/namespace: kube-system}", `spec:
  clusterNetwork: {pods: {cidrBlocks: [10.0.0.0/8, "fd00::/48"]}}
  topology: {classRef: {name: c}, version: v1.34.0, variables: [{name: region, value: {name: "${vars.x}"}}]}
  controlPlaneRef: {apiGroup: `+controlPlaneGroup+`, kind: DemoControlPlane, name: plane}
  infrastructureRef: {apiGroup: `+infrastructureGroup+`, kind: DemoCluster, name: net}`))
	text := `${cluster.uniqueName} in ${cluster.namespace}: {{ last .cluster.podCIDRs }} {{ .cluster.variables.region.name }} ${cluster.controlPlane.spec.version} ` +
		`${cluster.infrastructure.apiVersion} ${vars.login} {{ .cluster.infrastructure.status.network }}`
	f.put(version(text), addonSet("base", "{name: app, template: true, source: {configMap: {name: app}}}",
		`vars: {x: leaked}`+"\n"+`varsFrom: [{name: login, from: management, kind: ConfigMap, object: "${cluster.infrastructure.spec.identityRef.name}", field: 'data["values.yaml"]'}]`))
	f.controller()
	f.awaitBinding("base", "a", "Waiting", "needs ${cluster.infrastructure.status.network}, which is not set yet")
	f.put(infrastructure("network: one"))
	rest := fmt.Sprintf("%s.a in %[1]s: fd00::/48 ${vars.x} v1.34.0 %s/v1 v: ${vars.x} {{ 1 }} ", f.name, infrastructureGroup)
	f.awaitVersions(rest + "one - -")
	f.awaitSet("base", v1alpha1.ReasonReady)

	time.Sleep(quiet)
	before, mark := f.binding("base", "a"), f.a.Mark()
	for i := range 3 {
		f.put(infrastructure(fmt.Sprint("network: one, beat: ", i)))
		f.patch("capi", "cluster/a", fmt.Sprintf(`{"status": {"observedGeneration": %d}}`, i+1), "status")
	}
	time.Sleep(quiet)
	requests, err := f.a.RequestsSince(mark)
	f.must(err)
	for _, request := range verbs(requests) {
		if strings.Contains(request, f.name) {
			t.Errorf("a change to what is not read has led to %s", request)
		}
	}
	want(t, "the binding's version", f.binding("base", "a").ResourceVersion, before.ResourceVersion)

	f.put(infrastructure("network: two"))
	f.awaitVersions(rest + "two - -")
	want(t, "the turn", f.binding("base", "a").Spec.Turn, before.Spec.Turn+1)
}
