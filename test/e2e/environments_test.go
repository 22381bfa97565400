package e2e_test

import (
	"strings"
	"testing"
)

func TestClusterKeepsItsEnvironment(t *testing.T) {
	s := shared(t)
	s.write("app/a.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {tier: "${vars.tier}"}}`)
	s.write("extra/b.yaml", configMap("b", ""))
	list := s.list(`vars: {tier: small, extra: "false", team: NS}
environments:
  prod: {vars: {tier: large, extra: "true"}}
  staging: {context: nowhere}
addons:
- {name: app, namespace: "${vars.team}", namespaceLabels: {tier: "${vars.tier}"}, source: {path: app}, dependsOn: [extra]}
- {name: extra, namespace: NS, enabled: "${vars.extra:bool}", source: {path: extra}}
`)
	s.writesNothing(s.garboard("apply", list, "--env", "prdo"), 1).says(`Did you mean "prod"?`)
	s.writesNothing(s.garboard("apply", list, "--env", "staging"), 1).says("nowhere")
	s.garboard("apply", list, "--env", "prod").exits(0)
	s.wantField("configmaps/a", "data tier", "large")
	s.wantField("namespaces/NS", "metadata labels tier", "large")
	s.has("configmaps/b")

	s.writesNothing(s.garboard("apply", list), 1).says("this cluster has environment prod, and this run is for environment default", "--switch-env")
	s.writesNothing(s.garboard("diff", list), 2).says("this cluster has environment prod")
	s.garboard("apply", list, "--switch-env").exits(0).says("add-on extra is not enabled, and stays in the cluster")
	s.wantField("configmaps/a", "data tier", "small")
	s.wantField("namespaces/NS", "metadata labels tier", "small")
	s.has("configmaps/b")
	s.writesNothing(s.garboard("apply", list), 0)
	s.writesNothing(s.garboard("apply", list, "--env", "prod", "--only", "extra", "--only", "app"), 1).says("this cluster has environment default")
}

func TestAClusterHasOneEnvironment(t *testing.T) {
	s := shared(t)
	const environments = "environments: {prod: {}, staging: {}}\n"
	entry := func(name string) string {
		s.write(name+"/a.yaml", configMap(name, ""))
		return "- {name: " + name + ", namespace: NS, source: {path: " + name + "}}\n"
	}
	list := s.list(environments + "addons:\n" + entry("one") + entry("two"))
	s.garboard("apply", list, "--env", "prod").exits(0)
	refused := s.writesNothing(s.garboard("apply", list, "--env", "staging"), 1)
	want(t, "how often it is said", strings.Count(refused.output(), "this cluster has environment prod"), 1)
	s.writesNothing(s.garboard("apply", list, "--env", "staging", "--only", "one", "--switch-env"), 1).says("would leave two in environment prod")

	s.write("other/three/a.yaml", configMap("three", ""))
	other := s.write("other/garboard.yaml", "apiVersion: garboard.dev/v1alpha1\nkind: Addons\n"+environments+"addons: [{name: three, namespace: NS, source: {path: three}}]")
	s.writesNothing(s.garboard("apply", other, "--env", "staging"), 1).says("this cluster has environment prod")
	s.garboard("apply", other, "--env", "prod").exits(0)
}

func TestAnObjectThatMovesToADisabledAddonStays(t *testing.T) {
	s := shared(t)
	s.write("one/a.yaml", configMap("a", ""), configMap("moves", ""), configMap("goes", ""))
	s.write("two/b.yaml", configMap("b", ""))
	list := s.list(`vars: {second: "false", folder: two}
addons:
- {name: one, namespace: NS, source: {path: one}}
- {name: two, namespace: NS, enabled: "${vars.second:bool}", source: {path: "${vars.folder}"}, dependsOn: [one]}
- {name: never, enabled: false, source: {path: "${vars.undefined}"}}
`)
	s.garboard("apply", list, "--var", "second=true").exits(0)
	s.write("one/a.yaml", configMap("a", ""), configMap("moves", ""))
	s.garboard("apply", list).exits(0).says("1 pruned")

	uid := s.uid("configmaps/moves")
	s.write("one/a.yaml", configMap("a", ""))
	s.write("two/b.yaml", "{broken")
	s.garboard("apply", list).exits(0).says("may have moved to add-on two, which cannot be loaded")
	s.write("two/b.yaml", configMap("b", ""), configMap("moves", ""))
	s.garboard("apply", list).exits(0).says("has moved to add-on two", "garboard delete two")
	s.garboard("apply", list, "--var", "second=true").exits(0)
	want(t, "the object that moved", s.uid("configmaps/moves"), uid)
}

func TestOnlyLeavesTheRestAlone(t *testing.T) {
	s := shared(t)
	s.write("one/a.yaml", configMap("a", ""), configMap("moves", ""), configMap("goes", ""))
	s.write("two/b.yaml", configMap("b", "k: old"))
	list := s.list("addons:\n- {name: one, namespace: NS, source: {path: one}, dependsOn: [two]}\n- {name: two, namespace: NS, source: {path: two}}\n")
	s.writesNothing(s.garboard("apply", list, "--only", "on"), 1).says(`Did you mean "one"?`)
	s.writesNothing(s.garboard("apply", list, "--only", "one"), 1).says("depends on add-on two, which this cluster does not have")
	s.garboard("apply", list, "--only", "two").exits(0)
	s.lacks("configmaps/a")
	s.garboard("apply", list, "--only", "one").exits(0).neverSays("no longer listed")

	s.write("one/a.yaml", configMap("a", ""), configMap("moves", ""))
	s.write("two/b.yaml", configMap("b", "k: new"))
	s.garboard("render", list, "--only", "one").exits(0).neverSays("k: new")
	s.garboard("apply", list, "--only", "one").exits(0).says("1 pruned")
	s.lacks("configmaps/goes")
	s.wantField("configmaps/b", "data k", "old")

	uid := s.uid("configmaps/moves")
	s.write("one/a.yaml", configMap("a", ""))
	s.write("two/b.yaml", "{broken")
	s.garboard("apply", list, "--only", "one").exits(0).says("may have moved to add-on two, which cannot be loaded")
	s.write("two/b.yaml", configMap("b", ""), configMap("moves", ""))
	s.garboard("apply", list, "--only", "one").exits(0).says("has moved to add-on two")
	s.garboard("apply", list).exits(0)
	want(t, "the object that moved", s.uid("configmaps/moves"), uid)
}

func TestVariablesAndValuesFromWholeObjects(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, configMap("settings", `ZONE: north`),
		`{apiVersion: v1, kind: Secret, metadata: {name: values, namespace: NS}, stringData: {values.yaml: "{password: hunter2-x9, zone: none, literal: '${vars.x}'}"}}`))
	s.write("app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
	s.write("app/templates/a.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {{ toJson .Values }}}`)
	list := s.one(`, releaseName: legacy, envsubst: true, values: {zone: "${ZONE}-${RACK:=r1}"},
  varsFrom: [{kind: ConfigMap, object: NS/settings}, {kind: Secret, object: NS/absent, optional: true}],
  valuesFrom: [{kind: Secret, object: NS/values}, {kind: ConfigMap, object: NS/absent, optional: true}]`)
	s.garboard("diff", list).exits(1).says("north-r1").neverSays("hunter2")
	s.garboard("apply", list).exits(0)
	s.wantField("configmaps/legacy", "data", `{"literal":"${vars.x}","password":"hunter2-x9","zone":"north-r1"}`)
}

func TestLabelsPickEnvironmentsAndAddonsInAFleet(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, `, size: large, gpu: "true"`)
	f.register("b", f.b, "")
	f.register("c", f.c, ", size: none")
	f.controller()
	f.put(version("${vars.m.tier}"), sourceOf("gpu", configMap("gpu", "")), addonSet("base",
		`{name: app, enabled: "${vars.wanted}", source: {configMap: {name: app}}, dependsOn: [gpu]},
    {name: gpu, enabled: "${cluster.labels.gpu:bool:-false}", namespace: NS, source: {configMap: {name: gpu}}},
    {name: never, enabled: false, source: {configMap: {name: absent}}, valuesFiles: [a, {path: b, optional: true}]}`,
		`deletionPolicy: Delete
rollout: {maxUnavailable: 3}
environment: ${cluster.labels.size:-default}
vars: {wanted: "true", m: {tier: small}}
environments: {large: {vars: {m: {tier: large}}}, none: {vars: {wanted: "false"}}}`))
	f.awaitSet("base", "Ready")
	want(t, "what the clusters have", f.versions(), "large small -")
	f.a.has("configmap/gpu")
	f.b.lacks("configmap/gpu")

	f.register("b", f.b, ", size: lareg")
	f.awaitBinding("base", "b", "Failed", `there is no environment "lareg"`)
	f.register("a", f.a, "")
	f.awaitVersions("small small -")
	eventually(t, "the add-on that is switched off is deleted", func() bool { return f.a.find("configmap/gpu") == nil })
}
