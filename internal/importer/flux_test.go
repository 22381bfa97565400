package importer_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
)

func fluxObject(kind, name, spec string) string {
	group := map[string]string{"Kustomization": "kustomize", "HelmRelease": "helm", "Alert": "notification"}[kind]
	namespace, name, _ := strings.Cut(name, "/")
	return fmt.Sprintf("apiVersion: %s.toolkit.fluxcd.io/v1\nkind: %s\nmetadata: {name: %q, namespace: %s}\nspec:\n  %s", cmp.Or(group, "source"), kind, name, namespace, strings.ReplaceAll(spec, "\n", "\n  "))
}

const ownSource = "sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}"

func sync(name, path, more string) string {
	return fluxObject("Kustomization", "flux-system/"+name, "prune: true\n"+ownSource+"\npath: "+path+"\n"+more)
}

func echoRelease(name, more string) string {
	return fluxObject("HelmRelease", name, "chart: {spec: {chart: charts/echo, "+ownSource+"}}\n"+more)
}

func TestFluxOverlaysReachReleasesAndManifests(t *testing.T) {
	checkout(t, remote.Tree{
		"clusters/prod/flux-system/kustomization.yaml":   "resources: [gotk-components.yaml, gotk-sync.yaml]",
		"clusters/prod/flux-system/gotk-components.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: source-controller}}",
		"clusters/prod/flux-system/gotk-sync.yaml":       docs(fluxObject("GitRepository", "flux-system/flux-system", "url: ssh://git@example.com/fleet"), sync("flux-system", "./clusters/prod", "")),
		"clusters/prod/own.yaml":                         configMap("beside", ""),
		"clusters/prod/sync.yaml": docs(sync("infra", "infra", "wait: true"), sync("apps", "apps/prod", `dependsOn: [{name: infra}]
targetNamespace: shop
components: [../extra]
commonMetadata: {labels: {team: shop}}
patches: [{target: {kind: HelmRelease}, patch: '- {op: add, path: /spec/values/fromFlux, value: 1}'}]`)),
		"infra/db.yaml":                 docs(echoRelease("data/db", "targetNamespace: store"), fluxObject("Alert", "data/alert", "summary: x")),
		".sourceignore":                 "# Drafts\n*.draft.yaml",
		"nested/b.draft.yaml":           configMap("draft", ""),
		"infra/nested.yaml":             sync("nested", "nested", ""),
		"nested/a.yaml":                 "{apiVersion: v1, kind: Namespace, metadata: {name: kept, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}",
		"apps/base/kustomization.yaml":  "resources: [web.yaml]",
		"apps/base/web.yaml":            echoRelease("x/web", "values: {size: small, text: '${vars.kept}'}\ndependsOn: [{name: db, namespace: data}]"),
		"apps/prod/kustomization.yaml":  "resources: [../base]\npatches: [{path: ../size.yaml}, {target: {name: extra}, patch: '- {op: add, path: /data/patched, value: after}'}]",
		"apps/size.yaml":                fluxObject("HelmRelease", "x/web", "values: {size: large}"),
		"apps/extra/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [a.yaml]}",
		"apps/extra/a.yaml":             configMap("extra", "a: b"),
	}).imports(0, "flux").
		notesOf("dropped infra/db.yaml:8 Flux's alerts", "gotk-components.yaml Flux itself is left out").
		wrote("garboard.yaml", "releaseName: store-db", "- name: apps\n  source: {path: sources/apps}\n  namespace: shop\n  dependsOn: [db, nested]", "!name: infra\n").
		renders("shop/web {base:chart,fromFlux:1,size:large,text:${vars.kept}}", "store/store-db {", `"data":{"a":"b","patched":"after"}`, `"team":"shop"},"name":"extra","namespace":"shop"`,
			`"garboard.dev/prune":"false"`, `"name":"beside"`, "!source-controller", "!draft", "!toolkit.fluxcd.io/v1")
}

func TestFluxImagesMergeWithTheKustomizationsOwn(t *testing.T) {
	checkout(t, remote.Tree{
		"sync/a.yaml":            sync("app", "app", "images: [{name: app, newName: mirror/app}]"),
		"app/kustomization.yaml": "{resources: [a.yaml], images: [{name: app, newName: own/app, newTag: v2}]}",
		"app/a.yaml":             "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: app}]}}",
	}).imports(0, "flux", "sync").renders(`"image":"mirror/app:v2"`)
}

func TestFluxValuesKeepTheirOrder(t *testing.T) {
	checkout(t, remote.Tree{
		"sync/a.yaml":               sync("app", "app", ""),
		"charts/echo/values-x.yaml": "{a: chart-file, b: chart-file}",
		"app/kustomization.yaml": "namespace: ns\nresources: [release.yaml]\nconfigMapGenerator: [{name: generated, files: [values.yaml=mine.yaml]}]\n" +
			"configurations: [names.yaml]",
		"app/names.yaml": "nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]}]",
		"app/mine.yaml":  "{b: generated, c: generated}",
		"app/release.yaml": docs(configMap("plain", `other: "{c: plain, d: plain}", count: "2000000", item: two`), fluxObject("HelmRelease", "ns/app", `chart:
  spec: {chart: charts/echo, `+ownSource+`, valuesFiles: [charts/echo/values.yaml, charts/echo/values-x.yaml]}
valuesFrom:
- {kind: ConfigMap, name: plain, valuesKey: count, targetPath: big}
- {kind: ConfigMap, name: plain, valuesKey: item, targetPath: "list[1]"}
- {kind: ConfigMap, name: generated}
- {kind: ConfigMap, name: plain, valuesKey: other}
values: {d: inline, big: 1, list: [one, x]}
postRenderers:
- kustomize:
    images: [{name: app, newTag: "2"}]
    patches: [{target: {kind: Deployment}, patch: '- {op: add, path: /spec/replicas, value: 7}'}]`)),
	}).imports(0, "flux", "sync").wrote("garboard.yaml", "../app/mine.yaml").
		renders("{a:chart-file,b:generated,base:chart,big:2000000,c:plain,d:inline,list:[one,two]}", `"big":"2000000"`, `"image":"app:2"`, `"replicas":7`)
}

func TestFluxLeavesSecretsInTheCluster(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: ns}, stringData: {values.yaml: '%s'}%s}"
	checkout(t, remote.Tree{
		"a.yaml": docs(fmt.Sprintf(secret, "clear", "password: hunter2", ""), configMap("first, namespace: ns", "values.yaml: 'a: 1'"), echoRelease("ns/app", `valuesFrom:
- {kind: ConfigMap, name: first}
- {kind: Secret, name: clear}
- {kind: Secret, name: sealed, optional: true}
- {kind: Secret, name: elsewhere, valuesKey: pw, targetPath: db.password}`)),
		"b.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: sealed, namespace: ns}\nstringData: {values.yaml: 'ENC[AES256_GCM,data:x]'}\nsops:\n  mac: ENC[AES256_GCM,data:x]",
	}).imports(0, "flux", "a.yaml").notesOf("!secret ").
		wrote("garboard.yaml", "{kind: ConfigMap, object: ns/first}\n  - {kind: Secret, object: ns/clear}\n  - {kind: Secret, object: ns/sealed, optional: true}", `object: ns/elsewhere, field: "data[\"pw\"]"`, "!hunter2").
		wrote("values/app.yaml", "password: ${vars.value1}")
}

func TestFluxSubstitution(t *testing.T) {
	checkout(t, remote.Tree{
		"sync/settings.yaml": configMap("settings, namespace: flux-system", "DOMAIN: example.com, NAME: other, COUNT: '3'"),
		"sync/a.yaml":        sync("top", "top", "postBuild: {substitute: {NAME: web}, substituteFrom: [{kind: ConfigMap, name: settings}]}"),
		"top/release.yaml":   echoRelease("ns/${NAME}", "values:\n  host: ${NAME}.${DOMAIN}\n  count: ${COUNT}\n  size: ${SIZE:=small}\n  gap: a${MISSING}b\n  kept: $${HOME}"),
		"top/child.yaml":     sync("child", "child", "postBuild: {substitute: {HOST: 'child.${DOMAIN}'}}"),
		"child/a.yaml":       configMap("child", "host: '${HOST}'"),
	}).imports(0, "flux", "sync").notesOf("dropped sync/a.yaml:8 ${MISSING} is not defined").wrote("garboard.yaml", "varsFiles: [../sync/settings.yaml]").
		renders("ns/web {base:chart,count:3,gap:ab,host:web.example.com,kept:${HOME},size:small}", `"host":"child.example.com"`)
}

func TestFluxSecretVariablesGetAFileOfTheirOwn(t *testing.T) {
	checkout(t, remote.Tree{
		"sync/a.yaml": sync("top", "top", "postBuild: {substitute: {DB_PASSWORD: hunter2, NAME: web}}"),
		"top/a.yaml":  docs(echoRelease("ns/db", "values: {pw: '${DB_PASSWORD}'}"), echoRelease("ns/web", "values: {host: '${NAME}'}")),
	}).imports(0, "flux", "sync").notesOf("secret out/vars/db.yaml:1", "!secret out/garboard.yaml").
		wrote("garboard.yaml", "varsFiles: [vars/db.yaml]", "!hunter2", "!vars/web.yaml").wrote("vars/db.yaml", "DB_PASSWORD: hunter2").
		renders("pw:hunter2", "host:web")
}

func TestFluxEscapeKeepsItsMeaning(t *testing.T) {
	checkout(t, remote.Tree{
		"sync/a.yaml": docs(sync("top", "top", "postBuild: {substitute: {NAME: web}}"), echoRelease("ns/plain", "values: {a: '$${vars.x}'}")),
		"top/a.yaml":  echoRelease("ns/web", "values: {a: '$${vars.x}', b: '$$$${cluster.y}'}"),
	}).imports(0, "flux", "sync").renders("ns/web {a:${vars.x},b:$${cluster.y},", "ns/plain {a:$${vars.x},")
}

func TestFluxIgnoreRulesNeedAHand(t *testing.T) {
	checkout(t, remote.Tree{"a.yaml": echoRelease("ns/web", "driftDetection: {mode: enabled, ignore: [{paths: [/spec/replicas]}]}")}).
		imports(3, "flux", "a.yaml").notesOf("driftDetection.ignore is not carried over, so apply resets", "!driftDetection.ignore.paths")
}

func TestFluxSources(t *testing.T) {
	charts, registry, other := remote.NewHelm(t), remote.NewRegistry(t), remote.NewGit(t)
	remote.Setenv(t, charts.Env(""))
	files := echoChart("")
	files["values-ha.yaml"] = "ha: true"
	charts.PushChart("echo", "1.2.0", files)
	registry.PushChartLayers("charts/echo", "2.0.0", remote.Layer{MediaType: remote.ChartLayer, Content: files.Chart(t, "echo", "2.0.0")})
	registry.Push("plain", "v1", remote.Tree{"deploy/a.yaml": configMap("artifact", "")})
	other.Commit(remote.Tree{"app/kustomization.yaml": "resources: [a.yaml]", "app/a.yaml": docs(configMap("tenant", ""), echoRelease("x/inner", "releaseName: inner"))})
	checkout(t, remote.Tree{"generated/base/a.yaml": configMap("generated", ""), "sync/a.yaml": docs(
		fluxObject("HelmRepository", "ns/classic", "url: "+charts.URL), fluxObject("OCIRepository", "ns/echo", "url: "+registry.Repo+"/charts/echo\nref: {semver: 2.x}"),
		fluxObject("OCIRepository", "ns/plain", "url: "+registry.Repo+"/plain\nref: {tag: v1}"), fluxObject("GitRepository", "ns/other", "url: "+other.Repo+"\nref: {branch: main}"),
		fluxObject("HelmRelease", "ns/classic", "chart: {spec: {chart: echo, version: ^1, valuesFiles: [values.yaml, values-ha.yaml], sourceRef: {kind: HelmRepository, name: classic}}}"),
		fluxObject("HelmRelease", "ns/"+strings.Repeat("long", 14), "chartRef: {kind: OCIRepository, name: echo}"),
		fluxObject("Kustomization", "ns/plain", "sourceRef: {kind: OCIRepository, name: plain}\npath: ./deploy\ntargetNamespace: far"),
		fluxObject("Kustomization", "ns/other", "sourceRef: {kind: GitRepository, name: other}\npath: app\nnamePrefix: p-\ntargetNamespace: far"),
		fluxObject("ArtifactGenerator", "ns/split", "sources: [{alias: repo, kind: GitRepository, name: flux-system}]\nartifacts: [{name: part, copy: [{from: '@repo/generated/**', to: '@artifact/'}]}]"),
		fluxObject("Kustomization", "ns/part", "sourceRef: {kind: ExternalArtifact, name: part}\npath: base"),
	)}).imports(0, "flux", "sync").wrote("garboard.yaml", `version: "^1"`, `version: "2.x"`, "prune: false", "{path: ../generated/base}").
		renders("ns/classic {base:chart,ha:true}", "ns/"+strings.Repeat("long", 10)+"-", `"name":"artifact","namespace":"far"`, `"name":"p-tenant","namespace":"far"`, "far/inner {", `"name":"generated"`)
}

func TestFluxListsWhatItCannotCarry(t *testing.T) {
	checkout(t, remote.Tree{"broken/kustomization.yaml": "resources: [gone.yaml]", "sync/a.yaml": docs(
		echoRelease("ns/app", "install: {disableHooks: true}\nfuture: {knob: 1}\ndependsOn: [{name: absent}]"),
		fluxObject("HelmRelease", "ns/orphan", "chart: {spec: {chart: x, sourceRef: {kind: HelmRepository, name: absent}}}"),
		fluxObject("HelmRepository", "ns/insecure", "url: http://charts.example.com"),
		fluxObject("HelmRelease", "ns/insecure", "chart: {spec: {chart: x, version: 1.10, sourceRef: {kind: HelmRepository, name: insecure}}}"),
		echoRelease("ns/paused", "suspend: true"), echoRelease("ns/far", "kubeConfig: {secretRef: {name: edge}}"),
		echoRelease("ns/hen", "dependsOn: [{name: egg}]"), echoRelease("ns/egg", "dependsOn: [{name: hen}]"), sync("broken", "broken", ""),
	)}).imports(3, "flux", "sync").notesOf(
		"hand sync/a.yaml:6 install.disableHooks is not carried over", "hand sync/a.yaml:7 future.knob is not carried over", "hand sync/a.yaml:8 dependsOn names ns/absent",
		"hand sync/a.yaml:14 the source, HelmRepository ns/absent, is not", "insecure is left out: source.helm.repo must start with https://", "chart.spec.version is a number",
		"it is suspended", "--destination edge", "as that would form a cycle", "hand broken/gone.yaml Kustomization broken cannot be built",
	).renders("ns/app {", "!ns/paused", "!ns/far")
}

func TestFluxNeedsOneCluster(t *testing.T) {
	r := checkout(t, remote.Tree{"clusters/a/x.yaml": sync("x", "x", ""), "clusters/b/x.yaml": "a: [\napiVersion: v1", "x/a.yaml": configMap("a", "")})
	r.refuses("several clusters: clusters/a, clusters/b", "flux")
	r.refuses("clusters/b/x.yaml:", "flux", "clusters/b")
	remote.Tree{"clusters/b/x.yaml": "\n{apiVersion: v1, kind: ConfigMap, metadata: {}}"}.Write(t, ".")
	r.refuses("clusters/b/x.yaml:2: ", "flux", "clusters/b")
	r.refuses("there is no Kustomization or HelmRelease", "flux", "x")
}
