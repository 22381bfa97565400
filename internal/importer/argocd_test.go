package importer_test

import (
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
)

const ownRepo = "repoURL: 'https://example.com/org/fleet.git'"

func app(name string, wave int, spec string) string {
	return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: %q, annotations: {argocd.argoproj.io/sync-wave: '%d'}}\nspec:\n"+
		"  destination: {server: 'https://kubernetes.default.svc', namespace: ns}\n  %s", name, wave, strings.ReplaceAll(spec, "\n", "\n  "))
}

func TestArgoAppOfAppsKeepsItsWaves(t *testing.T) {
	checkout(t, remote.Tree{
		"root.yaml":                app("root", 0, "source: {"+ownRepo+", path: apps, kustomize: {patches: [{target: {name: web}, patch: '- {op: add, path: /spec/destination/namespace, value: patched}'}]}}"),
		"apps/kustomization.yaml":  "resources: [all.yaml]",
		"apps/all.yaml":            docs(app("web", 2, "source: {"+ownRepo+", path: charts/echo}\nsyncPolicy: {automated: {prune: true}}"), app("first", -1, "source: {"+ownRepo+", path: plain}"), app("more", 0, "source: {"+ownRepo+", path: maker, helm: {values: 'name: made'}}")),
		"maker/Chart.yaml":         "{apiVersion: v2, name: maker, version: 1.0.0}",
		"maker/templates/app.yaml": app("{{ .Values.name }}", 0, "source: {"+ownRepo+", path: charts/echo}"),
		"plain/a.yaml":             configMap("top", ""), "plain/below/a.yaml": configMap("below", ""),
	}).imports(0, "argocd").
		wrote("garboard.yaml", "- name: made\n  source: {path: ../charts/echo}\n  namespace: ns\n  dependsOn: [first]\n  prune: false", "namespace: patched\n  dependsOn: [made]\n", "!name: root", "!name: more").
		renders("patched/web {", "ns/made {", `"name":"top"`, `!"below"`, "!argoproj.io/v1alpha1")
}

func TestArgoChartValues(t *testing.T) {
	charts, registry := remote.NewHelm(t), remote.NewRegistry(t)
	remote.Setenv(t, charts.Env(""))
	files := echoChart("")
	files["values-ha.yaml"] = "{a: ha, b: ha}"
	charts.PushChart("echo", "1.2.0", files)
	registry.PushChartLayers("charts/echo", "2.0.0", remote.Layer{MediaType: remote.ChartLayer, Content: echoChart("").Chart(t, "echo", "2.0.0")})
	checkout(t, remote.Tree{"env/prod.yaml": "{b: prod, c: prod, list: [{x: 1, z: 2}]}", "extra/a.yaml": configMap("extra", ""), "apps.yaml": docs(app("web", 0, `sources:
- repoURL: `+charts.URL+`
  chart: echo
  targetRevision: 1.2.0
  helm:
    releaseName: old
    ignoreMissingValueFiles: true
    valueFiles: [values-ha.yaml, $own/env/prod.yaml, $own/env/absent.yaml]
    values: "c: ignored"
    valuesObject: {c: object, d: object}
    parameters: [{name: d, value: "x,y"}, {name: "list[0].x", value: $ARGOCD_APP_NAME}, {name: big, value: "3000000"}, {name: e, value: "true", forceString: true}]
- {`+ownRepo+`, ref: own}
- {`+ownRepo+`, path: extra}`), app("oci", 0, "source: {repoURL: '"+registry.Host+"/charts', chart: echo, targetRevision: 2.0.0}")),
	}).imports(0, "argocd", "apps.yaml").wrote("garboard.yaml", "../env/prod.yaml", "optional: true", "name: web-extra").wrote("values/web+2.yaml", `e: "true"`).
		renders("ns/old {a:ha,b:prod,base:chart,big:3000000,c:object,d:x,y,e:true,list:[{x:web,z:2}]}", `"big":"3000000"`, "ns/oci {", `"name":"extra"`)
}

func TestArgoManifests(t *testing.T) {
	marked := func(name, annotations string) string {
		return configMap(name+", annotations: {"+annotations+"}", "a: b")
	}
	checkout(t, remote.Tree{
		"built/kustomization.yaml": "{namePrefix: own-, resources: [a.yaml]}",
		"built/a.yaml":             "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, template: {spec: {containers: [{name: a, image: 'app:1'}]}}}}",
		"loose/a.yaml": docs(marked("hook", "argocd.argoproj.io/hook: PreSync"), marked("failure", "argocd.argoproj.io/hook: SyncFail"),
			marked("precious", "argocd.argoproj.io/sync-options: Prune=false")),
		"loose/deep/b.yaml": configMap("deep", ""), "loose/deep/skip.yaml": configMap("skipped", ""), "loose/values.yaml": "not: a manifest",
		"apps.yaml": docs(
			app("built", 0, "source: {"+ownRepo+", path: built, kustomize: {namePrefix: argo-, images: ['app=mirror/app:2'], replicas: [{name: web, count: 3}]}}\n"+
				"ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas, /spec/absent]}]"),
			app("loose", 0, "source: {"+ownRepo+", path: loose, directory: {recurse: true, exclude: '{*/skip.yaml,other}'}}\nsyncPolicy: {managedNamespaceMetadata: {labels: {tier: one}}}")),
	}).imports(0, "argocd", "apps.yaml").renders(`"name":"argo-web"`, `"image":"mirror/app:2"`, `"replicas":3`, `"garboard.dev/ignore-fields":"spec.replicas"`,
		`"helm.sh/hook":"pre-install,pre-upgrade"`, `"garboard.dev/prune":"false"`, `"name":"deep"`, `"tier":"one"`, "!skipped", "!failure")
}

func TestArgoRulesAndNamesThatNeedAHand(t *testing.T) {
	for note, more := range map[string]string{
		"ignoreDifferences.jqPathExpressions is not":     "}\nignoreDifferences: [{kind: Deployment, jqPathExpressions: [.spec.replicas]}]",
		"ignoreDifferences.managedFieldsManagers is not": "}\nignoreDifferences: [{kind: Deployment, managedFieldsManagers: [scaler]}]",
		"ignoreDifferences.jsonPointers is not":          "}\nignoreDifferences: [{kind: Deployment, jsonPointers: [/spec/template/spec/containers/0/image]}]",
		"has no name that is text":                       ", helm: {parameters: [{name: n, value: '007'}]}}",
		"no name that is text":                           ", helm: {parameters: [{name: off, value: true}]}}",
	} {
		t.Run(note, func(t *testing.T) {
			checkout(t, remote.Tree{"a.yaml": app("web", 0, "source: {"+ownRepo+", path: charts/echo"+more)}).imports(3, "argocd", "a.yaml").notesOf(note)
		})
	}
}

func TestArgoApplicationSets(t *testing.T) {
	set := func(name, more, generator, appName, values string) string {
		return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: %s}\nspec:\n  %s\n  generators: [%s]\n  template:\n    metadata: {name: %q}\n"+
			"    spec: {destination: {name: in-cluster, namespace: ns}, source: {%s, path: charts/echo, helm: {valuesObject: {v: %q}}}}", name, more, generator, appName, ownRepo, values)
	}
	folders := "{git: {" + ownRepo + ", directories: [{path: teams/*}, {path: teams/old, exclude: true}]}}"
	checkout(t, remote.Tree{"teams/Red_1/config.json": `{"size": {"cpu": 2}}`, "teams/old/x": "", "sets.yaml": docs(
		set("folders", "", folders, "{{path.basenameNormalized}}", "{{ path[0] }} {{path}}"),
		set("files", "goTemplate: true", "{matrix: {generators: [{list: {elements: [{env: a}, {env: b}]}}, {git: {"+ownRepo+", files: [{path: '**/config.json'}]}}]}}", "{{.env}}-{{.path.basename | normalize}}", "{{.size.cpu}}"),
		set("merged", "", "{merge: {mergeKeys: [name], generators: [{clusters: {values: {tier: low}}}, {list: {elements: [{name: in-cluster, values: {tier: high}}]}}]}}", "{{name}}", "{{values.tier}}"),
		set("live", "", "{pullRequest: {github: {owner: x}}}", "pr", ""),
	)}).imports(3, "argocd", "sets.yaml").notesOf("hand sets.yaml:36 this generator asks a cluster or a service").
		renders("ns/red-1 {base:chart,v:teams teams/Red_1}", "ns/a-red-1 {base:chart,v:2}", "ns/b-red-1 {", "ns/in-cluster {base:chart,v:high}", "!ns/old")
}

func TestArgoListsWhatItCannotCarry(t *testing.T) {
	files := remote.Tree{"net/a.jsonnet": "{}", "apps.yaml": docs(
		app("plugin", 0, "source: {"+ownRepo+", path: net, plugin: {name: x}}"), app("net", 0, "source: {"+ownRepo+", path: net}"),
		app("good", 0, "source: {"+ownRepo+", path: charts/echo, helm: {valueFiles: [absent.yaml], skipSchemaValidation: true}}"),
		strings.Replace(app("far", 0, "source: {"+ownRepo+", path: charts/echo}"), "kubernetes.default.svc", "edge.example.com", 1),
	)}
	checkout(t, files).imports(3, "argocd", "apps.yaml").notesOf("hand apps.yaml:6 a plugin makes", "hand net/a.jsonnet Jsonnet is not run", "hand apps.yaml:20 the values file charts/echo/absent.yaml: no such file",
		"source.helm.skipSchemaValidation is not carried over", "hand apps.yaml:22 this is for another cluster").
		wrote("garboard.yaml", "name: good", "../charts/echo/absent.yaml", "!far")
	checkout(t, files).imports(3, "argocd", "apps.yaml", "--destination", "https://edge.example.com").renders("ns/far {", "!ns/good")
}
