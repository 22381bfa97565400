package importer_test

import (
	"testing"

	"garboard.dev/garboard/test/remote"
)

// built is what `helmfile build` prints for some releases, and any keys that follow them.
func built(releases string) string {
	return "---\n#  Source: helmfile.yaml\n\nfilepath: helmfile.yaml\nhelmBinary: helm\nreleases:\n" + releases + "\n"
}

func TestHelmfileReleases(t *testing.T) {
	charts, registry := remote.NewHelm(t), remote.NewRegistry(t)
	remote.Setenv(t, charts.Env(""))
	charts.PushChart("echo", "1.10.0", echoChart(""))
	registry.PushChartLayers("charts/echo", "2.0.0", remote.Layer{MediaType: remote.ChartLayer, Content: echoChart("").Chart(t, "echo", "2.0.0")})
	checkout(t, remote.Tree{"a.yaml": "{a: file, b: file, list: [{x: 1, z: 2}]}", "motd": "hello", "raw/a.yaml": configMap("raw", ""), "build.yaml": built(`- name: web
  namespace: one
  chart: ours/echo
  version: "1.10"
  needs: [prod/two/web]
  missingFileHandler: Warn
  values: [a.yaml, absent.yaml, {b: inline, c: inline}]
  set: [{name: c, value: "x,y"}, {name: "list[0].x", value: "7"}, {name: big, value: "1000000"}, {name: many, values: [a, b]}, {name: motd, file: motd}]
  strategicMergePatches: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 4}}]
- {name: web, namespace: two, chart: registry/echo, version: 2.0.0, jsonPatches: [{target: {kind: Deployment}, patch: [{op: add, path: /spec/paused, value: true}]}]}
- {name: gone, chart: charts/echo, installed: false}
- {name: optional, chart: charts/echo, condition: optional.enabled}
- {name: raw, namespace: one, chart: ./raw}
helmDefaults: {kubeContext: prod, wait: true, atomic: false}
repositories: [{name: ours, url: "` + charts.URL + `", password: hunter2}, {name: registry, url: "` + registry.Host + `/charts", oci: true}]
renderedvalues: {optional: {enabled: false}}`),
	}).imports(0, "helmfile", "build.yaml").notesOf("dropped build.yaml:20 helmDefaults.wait", "dropped build.yaml:21 repositories.password", "!atomic", "!hunter2").
		wrote("garboard.yaml", "default: {context: prod}", "dependsOn: [two-web]\n  releaseName: web", `version: "1.10"`, "!hunter2").
		renders("one/web {a:file,b:inline,base:chart,big:1000000,c:x,y,list:[{x:7,z:2}],many:[a,b],motd:hello}", `"big":"1000000"`, `"replicas":4`, `"paused":true`, `"name":"raw"`, "!gone", "!optional")
}

func TestHelmfileListsWhatItCannotCarry(t *testing.T) {
	r := checkout(t, remote.Tree{"helmfile.yaml": "releases: []", "empty.yaml": "", "build.yaml": built("- {name: first, chart: charts/echo}") + built(`- name: a
  chart: charts/echo
  values: [values.yaml.gotmpl, {token: "ref+vault://a#b"}]
  hooks: [{command: kubectl}]
  postRenderer: ./fix.sh
  needs: [absent]
- {name: b, chart: unknown/chart}
- {name: c, chart: "oci://example.com/charts/c"}
- {name: d, chart: "git::https://example.com/org/repo.git@charts/d?ref=v1"}`)})
	r.refuses("helmfile.yaml:1: this is not the output of `helmfile build`", "helmfile", "helmfile.yaml")
	r.refuses("the input is empty", "helmfile", "empty.yaml")
	r.imports(3, "helmfile", "build.yaml").notesOf("hand build.yaml:16 only helmfile can run this template", "hand build.yaml:16 token is a ref+ address", "hand build.yaml:17 Garboard runs no commands",
		"hand build.yaml:18 releases.postRenderer is not carried over", "hand build.yaml:19 needs names absent", "hand build.yaml:20 the chart of b is neither", "c states no version").
		wrote("garboard.yaml", "name: a\n  enabled: false", "url: https://example.com/org/repo.git\n      ref: v1\n      path: charts/d")
}

func TestAKeptValuesFileWithAReferenceNeedsAHand(t *testing.T) {
	checkout(t, remote.Tree{"a.yaml": "# ${vars.x}\na: ${vars.x}\nb: ${HOME}\nc: ${cluster.y}", "build.yaml": built("- {name: a, chart: charts/echo, values: [a.yaml]}")}).
		imports(3, "helmfile", "build.yaml").notesOf("hand a.yaml:2 Garboard takes", "hand a.yaml:4", "!a.yaml:1", "!a.yaml:3")
}
