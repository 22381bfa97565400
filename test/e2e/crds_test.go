package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const widgetsCRD, widgetW = "customresourcedefinitions/widgets.NS.example.com", "widgets.NS.example.com/w"

// widgetsWith defines Widgets whose spec has these properties.
func widgetsWith(metadata, properties string) string {
	return widgets(metadata, "{type: object, properties: {spec: {type: object, properties: {"+properties+"}}}}")
}

func (s *story) established(name string) {
	s.t.Helper()
	eventually(s.t, name+" is established", func() bool {
		return strings.Contains(s.field("customresourcedefinitions/"+name, "status conditions"), "InitialNamesAccepted")
	})
}

func TestHarmCRDsFolderDowngrades(t *testing.T) {
	s := sharedCase(t, "harm-crds-folder-downgrades")
	const route = "routes.example.com/default/shop"
	s.as("kubectl", "newer-crd.yaml")
	s.established("routes.example.com")
	s.as("kubectl", "route.yaml")
	version := s.get("customresourcedefinitions/routes.example.com").GetResourceVersion()

	s.apply("proxy").exits(0).says("1 skipped", "someone else installed it")
	s.settled("proxy")
	s.writesNothing(s.apply("proxy", "--adopt"), 1).says("spec.requireAuth (in Route default/shop)")
	want(t, "the CRD's resourceVersion", s.get("customresourcedefinitions/routes.example.com").GetResourceVersion(), version)
	s.wantField(route, "spec requireAuth", "true")

	s.apply("proxy", "--adopt", "--allow-loss", "routes.example.com:spec.requireAuth").exits(0).says("adopted from kubectl")
	s.becomes(route, "spec", `{"host":"shop"}`)
	s.settled("proxy")
}

func TestCRDsFolderLeavesAnotherAddonsCRDAlone(t *testing.T) {
	s := shared(t)
	owner := func(properties string) *run {
		return s.garboard("apply", "--name", "owner", s.path(docs(namespace, widgetsWith("", properties))))
	}
	owner("a: {type: string}").exits(0)
	s.write("app/crds/widgets.yaml", widgetsWith("", "a: {type: string}"))
	list := s.chart(widget("w", "a: x"))
	s.garboard("apply", list, "--wait=ready").exits(0).says("1 created", "it belongs to add-on owner")

	owner("a: {type: string}, b: {type: string}").exits(0).neverSays("shared")
	s.writesNothing(s.garboard("apply", list, "--adopt"), 0).says("it belongs to add-on owner")
	s.writesNothing(s.garboard("diff", list), 0)
	s.garboard("status").exits(0)
	s.garboard("delete", "--yes", s.name).exits(0)
	s.wantField(widgetsCRD, "spec versions 0 schema openAPIV3Schema properties spec properties b type", "string")
}

func TestCRDsFolderLeavesAForeignCRDThatHasFieldsOfOurs(t *testing.T) {
	s := shared(t)
	old := widgetsWith("", "a: {type: string}")
	s.as("admin", docs(namespace, old))
	s.garboard("apply", s.chart(old, configMap("c", ""))).exits(0).says("it was there before")
	s.as("admin", widgetsWith("", "a: {type: string}, b: {type: string}"))

	s.write("app/crds/widgets.yaml", old)
	list := s.chart(configMap("c", ""))
	s.garboard("apply", list).exits(0).says("someone else installed it")
	s.writesNothing(s.garboard("apply", list), 0)
	s.garboard("status").exits(0)
	s.wantField(widgetsCRD, "spec versions 0 schema openAPIV3Schema properties spec properties b type", "string")

	s.remove(widgetsCRD)
	s.goes(widgetsCRD)
	s.garboard("apply", list).exits(0).says("1 created")
	s.writesNothing(s.garboard("apply", list), 0).neverSays("skipped")
}

func TestCRDKeepsFieldsThatObjectsUse(t *testing.T) {
	s := shared(t)
	const text = "{type: string}"
	source := func(metadata, properties string) string {
		return docs(namespace, configMap("c", ""), widgetsWith(metadata, properties))
	}
	rules := func(properties string) string {
		return "rules: {type: array, items: {type: object, properties: {" + properties + "}}}"
	}
	v1 := source("", "a: "+text+", unused: "+text+", mode: {type: string, default: fast}, "+rules("x: "+text+", z: "+text))
	s.apply(v1).exits(0)
	s.established("widgets.NS.example.com")
	s.as("user", widget("w", "a: hunter2, rules: [{x: k}, {z: k}]"))
	reads := verbs(s.requests(func() { s.apply(v1).exits(0) }))
	want(t, "an unchanged run reads Widgets", slices.Contains(reads, "list widgets/"), false)
	reads = verbs(s.requests(func() { s.apply(source("", "a: "+text+", "+rules("x: "+text+", z: "+text))).exits(0).says("1 updated") }))
	want(t, "a run that drops fields reads Widgets", slices.Contains(reads, "list widgets/"), true)

	v3 := docs(source("", "a: "+text+", "+rules("x: "+text)), configMap("new", ""))
	consent := "widgets." + s.name + ".example.com:spec.rules[*].z"
	s.writesNothing(s.diff(v3), 2).says("spec.rules[*].z (in Widget " + s.name + "/w)")
	s.writesNothing(s.apply(v3), 1).says(".yaml:", "--allow-loss '"+consent+"'")
	s.writesNothing(s.diff(v3, "--allow-loss", consent), 1)
	s.apply(v3, "--allow-loss", consent).exits(0)

	// Neither form of consent covers another field.
	s.writesNothing(s.apply(source(annotated("", "allow-loss", "spec.rules[*].z"), rules("x: "+text)), "--allow-loss", consent), 1).
		says("spec.a (in Widget").neverSays("hunter2")
	s.apply(source(annotated("", "allow-loss", "spec.a"), rules("x: "+text))).exits(0)
}

func TestCRDKeepsWhatOthersWroteIntoOurObjects(t *testing.T) {
	s := shared(t)
	s.apply(docs(namespace, widgets("", ""), widget("w", "a: x, b: x"), widget("dropped", "c: x"))).exits(0)
	s.patch("operator", widgetW, `{"status": {"id": "7"}}`)
	closed := widgetsWith("", "a: {type: string}")
	s.writesNothing(s.apply(docs(namespace, closed, widget("w", "a: x"))), 1).says("* (in Widget").neverSays("spec.*")
	s.patch("operator", widgetW, `{"status": null}`)
	s.writesNothing(s.apply(docs(namespace, closed, widget("w", "a: x, b: x"))), 1).says("spec.* (in Widget " + s.name + "/w)")
	s.apply(docs(namespace, closed, widget("w", "a: x"))).exits(0).says("1 pruned")
}

func TestCRDKeepsVersionsThatObjectsUse(t *testing.T) {
	s := shared(t)
	source := func(versions ...string) string {
		head, _, _ := strings.Cut(widgets("", ""), "  versions:")
		const schema = ", schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}"
		return docs(namespace, head+"  versions: [{"+strings.Join(versions, schema+", {")+schema+"]\n")
	}
	const v1, v2 = "name: v1, served: true, storage: false", "name: v2, served: true, storage: true"
	s.apply(source("name: v1beta1, served: true, storage: false", v1, v2)).exits(0)
	s.established("widgets.NS.example.com")
	s.garboard("apply", s.write("other.yaml", widget("w", "a: x"))).exits(0)

	s.apply(source(v1, v2)).exits(0)
	s.writesNothing(s.apply(source(v2)), 1).says("version v1 (in Widget "+s.name+"/w)", "--allow-loss")
	unserved := source("name: v1, served: false, storage: false", v2)
	s.writesNothing(s.apply(unserved), 1).says("version v1 (in Widget")
	s.apply(source("name: v1, served: true, storage: true")).exits(0)
	s.wantField("customresourcedefinitions/widgets.NS.example.com", "status storedVersions", `["v1"]`)
	s.wantField("widgets.NS.example.com/w", "spec a", "x")
	s.apply(unserved, "--allow-loss", "widgets."+s.name+".example.com:v1").exits(0)
}

func TestCRDChangeNeedsToListObjectsOnlyIfItDropsSomething(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace,
		manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "NS",
			`rules: [{apiGroups: ["", apiextensions.k8s.io], resources: [configmaps, customresourcedefinitions], verbs: ["*"]}]`),
		manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "NS",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NS}\nsubjects: [{kind: User, name: NS-narrow}]")))
	apply := func(properties string) *run {
		return s.apply(widgetsWith("", properties), "--kubeconfig", s.KubeconfigFor(t, s.name+"-narrow"), "--inventory-namespace", s.name)
	}
	apply("a: {type: string}").exits(0)
	apply("a: {type: string}, b: {type: string}").exits(0)
	s.established("widgets.NS.example.com")
	apply("a: {type: string}").exits(1).says("drops spec.b, and its objects cannot be listed", "--allow-loss")
}

func TestSetAllowsALossWithAPatch(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.controller()
	f.put(version("1", widgetsWith("", "a: {type: string}")), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	f.a.as("user", widget("w", "a: x"))

	f.put(version("2", widgetsWith("", "b: {type: string}")))
	eventually(t, "the set names the loss and the annotation", func() bool {
		return holdsAll(fmt.Sprint(f.binding("base", "a").Status), []string{"spec.a (in Widget", `garboard.dev/allow-loss: "spec.a"`})
	})
	f.a.wantField("configmap/app", "data k", "1")

	f.put(addonSet("base", `{name: app, source: {configMap: {name: app}}, patches: [{target: {kind: CustomResourceDefinition},
    patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"garboard.dev/allow-loss": "spec.a"}}]'}]}`, ""))
	f.a.becomes(widgetW, "spec", "{}")
}
