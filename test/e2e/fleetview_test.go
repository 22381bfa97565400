package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

func TestFleetUnservedClusterShowsReady(t *testing.T) {
	f, controller := runningCase(t, "unserved-cluster-shows-ready")
	controller.interrupt().exits(0)
	f.ageHeartbeats("base")
	f.fleet("status").exits(1).says("no controller serves this set", "canary   1         stale", "Next: Check the controller").neverSays("  ready\n")
	f.fleet("status", "-o", "json").exits(1).says(`"reason": "Stale"`, `"readyClusters": 0`).neverSays(`"status": "True"`)

	metrics := freeAddress(t)
	f.controller("--shards=1000000", "--shard=0", "--metrics-bind-address", metrics)
	f.awaitSet("base", "Stale", "3 of 3 clusters; canary: no controller serves it")
	f.fleet("status").exits(1).says("Next: Start the missing shard")
	f.awaitMetrics(metrics, `garboard_set_stale_clusters{namespace="NS",set="base"} 3`, `garboard_set_clusters{namespace="NS",reason="Ready",set="base"} 0`)
	f.edit("agent:v1", "agent:v2")
	f.awaitSet("base", "Unproven", "canary is served by no controller")
}

func TestFleetMetricsGreenWhileStuck(t *testing.T) {
	metrics := freeAddress(t)
	f, _ := runningCase(t, "metrics-green-while-stuck", "--metrics-bind-address", metrics)
	state := func(reason string) string {
		return `garboard_set_state{namespace="NS",reason="` + reason + `",set="base"} 1`
	}
	const base = `{namespace="NS",set="base"} `
	f.awaitMetrics(metrics, state("Ready"), "garboard_set_halts_total"+base+"0", "garboard_set_rolled_back"+base+"0")
	f.edit("agent:v1", "agent:bad")
	f.hurry("canary", "0 of 3 pods")
	f.awaitMetrics(metrics, state("RolledBack"), "garboard_set_halts_total"+base+"1", "garboard_set_rollbacks_total"+base+"1", "garboard_set_rolled_back"+base+"1")
	f.put(configMap("cni", `a.yaml: "kind: [oops"`))
	f.awaitMetrics(metrics, state("SourceError"))

	rules, err := os.ReadFile(testenv.Root(t, "deploy", "alerts", "rules.yaml"))
	f.must(err)
	used := regexp.MustCompile(`garboard_\w+`).FindAllString(string(rules), -1)
	want(t, "whether the alert rules use only metrics that exist", len(used) > 0 && holdsAll(page("http://"+metrics+"/metrics"), used), true)
}

// This takes the real time. It is also the first of the dashboard's faults.
func TestDeadEtcdShowsEverywhere(t *testing.T) {
	t.Parallel()
	management := sandbox.New(t, sandbox.Options{})
	command(t, "install", "--crds-only", "--kubeconfig", management.Kubeconfig()).exits(0)
	f, metrics := managedBy(t, management), freeAddress(t)
	f.register("a", f.a, "")
	f.put(version("1"), addonSet("base", app("app"), ""))
	controller := command(t, "controller", "--kubeconfig", f.Kubeconfig(), "--metrics-bind-address", metrics).start()
	t.Cleanup(func() { _ = controller.cmd.Wait() })
	f.awaitSet("base", "Ready")
	p := startDashboard(t, f.Kubeconfig()).open()
	p.showsOnly("#rows", "a ready 1 ready")
	p.showsOnly("#live", "live")

	management.StopEtcd()
	status := f.fleet("status").start()
	p.showsOnly("#live", "not live")
	p.shows("#stale", "The management cluster cannot be followed")
	f.awaitMetrics(metrics, `garboard_set_stale_clusters{namespace="NS",set="base"} 1`, `garboard_set_state{namespace="NS",reason="Stale",set="base"} 1`)
	p.showsOnly("#rows", "a stale 1 unknown")
	status.exits(1).neverSays("ready")
}

func TestFleetEndlessTemplateStopsCluster(t *testing.T) {
	f := inCase(t, "endless-template-stops-cluster", 1)
	f.begin()
	f.put(f.load("other.yaml")...)
	f.awaitBinding("other", "canary", "Failed", "configmap/slow/a.yaml:2: the template loops more than")
	f.a.remove("daemonset/agent")
	f.awaitTags("v1 - -")

	// A chart is bounded too, and without a cluster.
	f.write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
	f.write("chart/templates/a.yaml", "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}")
	command(t, "render", filepath.Join(f.dir, "chart")).exits(1).says("the template loops more than")
}

func TestFleetRenamedAddonStopsPruning(t *testing.T) {
	f := inCase(t, "renamed-addon-stops-pruning", 1)
	f.begin()
	uid := f.a.uid("daemonset/agent")
	f.edit("- {name: cni,", "- {name: calico,")
	f.awaitGood(2)
	f.edit(regexp.MustCompile(`(?s)agent:v1.*`).FindString(f.documents[0]), `agent:v2"}]`)
	f.awaitGood(3)
	f.a.lacks("configmap/old-rule", "configmap/records-NS/garboard.cni")
	want(t, "the DaemonSet's UID", f.a.uid("daemonset/agent"), uid)
	f.awaitSet("base", "Ready")
	f.fleet("status").exits(0).neverSays("Warning")
}

// chartSource puts a ConfigMap that holds files under their base names.
func (f *fleetCase) chartSource(name string, files ...string) {
	args := []string{"create", "configmap", name}
	for _, file := range files {
		args = append(args, "--from-file", file)
	}
	_, _ = f.tryKubectl("delete", "configmap", name)
	f.kubectl(args...)
}

func TestFleetTwoChartsOneConfigMap(t *testing.T) {
	f := inCase(t, "two-charts-one-configmap", 1)
	f.controller()
	older, newer := helmPackage(t, filepath.Join(f.folder, "net")), helmPackage(t, filepath.Join(f.folder, "net"), "--version", "1.10.0")
	f.chartSource("net", older, newer)
	f.put(f.load("set.yaml")...)
	f.awaitSet("base", "SourceError", "the key net-1.10.0.tgz would be ignored beside the chart net-1.9.0.tgz")
	want(t, "how often the message names the add-on", strings.Count(f.fleet("status").exits(1).output(), "add-on net:"), 1)
	f.chartSource("net", newer, filepath.Join(f.folder, "pool.yaml"))
	f.awaitSet("base", "SourceError", "the key pool.yaml would be ignored")
	f.a.lacks("configmap/out")
}

func TestFleetUpgradeKeepsOldVersion(t *testing.T) {
	f := inCase(t, "upgrade-keeps-old-version", 1)
	// The proxy is the cluster's load balancer. When the server behind it is replaced, watches end and no request fails.
	var upgraded atomic.Bool
	replaced := make(chan struct{})
	kubeconfig := f.a.Proxy(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case upgraded.Load():
				server.ServeHTTP(w, r)
			case r.URL.Path == "/version":
				fmt.Fprint(w, `{"gitVersion": "v1.24.1"}`)
			default:
				server.ServeHTTP(w, r.WithContext(untilClosed(r.Context(), replaced)))
			}
		})
	})
	f.put(manifest("v1", "Secret", "canary-kubeconfig", "type: cluster.x-k8s.io/secret\ndata: {value: "+f.encoded(kubeconfig)+"}"))
	f.chartSource("chart", helmPackage(t, filepath.Join(f.folder, "c")))
	f.begin()
	f.a.wantField("configmap/ccm", "data image", "ccm:v1.24.1")
	f.a.settles()
	upgraded.Store(true)
	close(replaced)
	for _, name := range []string{"configmap/ccm", "configmap/chart"} {
		eventually(t, name+" has the new version", func() bool { return f.a.field(name, "data image") != "ccm:v1.24.1" })
	}
	f.awaitSet("base", "Ready")
	f.fleet("status").exits(0).says("  ready 1.0.0\n")
}

func TestFleetApplyGivesHubFacts(t *testing.T) {
	f := inCase(t, "apply-gives-hub-facts", 0)
	source, set := f.write("git/cni.yaml", f.load("git/cni.yaml")...), f.write("git/set.yaml", f.load("git/set.yaml")...)
	const refused = "depends on this cluster's facts, which all clusters of "
	f.writesNothing(f.garboard("apply", source, set), 1).says("cni.yaml:1: this ConfigMap " + refused + "AddonSet base")
	f.writesNothing(f.garboard("apply", source), 1).says(refused + "a set that uses it")

	// No other way leads there either, whether the set is in the run or in the cluster.
	f.garboard("apply", set).exits(0)
	f.write("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}")
	f.write("chart/templates/a.yaml", manifest("v1", "ConfigMap", "cni", "data: {values.yaml: {{ .Values.id | b64enc }} }"))
	f.write("plain/a.yaml", configMap("cni", "values.yaml: __ID__"))
	f.write("vars/a.yaml", configMap("cni", `values.yaml: "${vars.id}"`))
	f.write("template/a.yaml", configMap("cni", `values.yaml: "{{ .cluster.id | upper }}"`))
	list := func(addon string) string {
		return f.write("garboard.yaml", "apiVersion: garboard.dev/v1alpha1\nkind: Addons\naddons: [{name: cni, "+addon+"}]")
	}
	for _, addon := range []string{
		`source: {path: chart}, values: {id: "${cluster.id}"}`,
		`source: {path: plain}, replace: {__ID__: "${cluster.id}"}`,
		`source: {path: vars}, vars: {id: "${cluster.id}"}`,
		`source: {path: template}, template: true, substitute: false`,
		`source: {path: plain}, patches: [{patch: '[{op: add, path: /data/id, value: "${cluster.id}"}]', target: {kind: ConfigMap}}]`,
	} {
		f.writesNothing(f.garboard("apply", list(addon)), 1).says(refused + "AddonSet base")
	}
	f.garboard("apply", list(`source: {path: template}, template: true, substitute: true`)).exits(0)
	f.garboard("apply", "--name", "own", f.path(configMap("own", `id: "${cluster.id}"`))).exits(0)
}

func TestFleetInstallReopensSourceHosts(t *testing.T) {
	s := private(t, "garboard-system", sandbox.Options{})
	s.must(os.CopyFS(s.dir, os.DirFS("testdata/fleet-install-reopens-source-hosts")))
	s.must(os.CopyFS(filepath.Join(s.dir, "deploy"), os.DirFS(testenv.Root(t, "deploy"))))
	const hosts = "--allowed-source-hosts=git.corp.invalid"
	upgrade := func(tag string, deployments ...string) *run {
		r := s.garboard("install", "--image", "example.invalid/garboard:"+tag).exits(0)
		want(t, "the number of Deployments", strings.Count(s.kubectl("get", "deployments", "-o", "name"), "\n"), len(deployments))
		for _, name := range deployments {
			s.wantField("deployment/"+name, container+"image", "example.invalid/garboard:"+tag)
			s.wantField("deployment/"+name, container+"args 4", hosts)
		}
		return r
	}
	s.garboard("install", testImage).exits(0)
	s.kubectl("patch", "deployment", "garboard", "--type=json", "-p", `[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "`+hosts+`"}]`)
	upgrade("v2", "garboard").neverSays("only the image")

	s.garboard("apply", "--name", "garboard", filepath.Join(s.dir, "restricted")).exits(0)
	upgrade("v3", "garboard").says("only the image of Deployment garboard was set")
	s.writesNothing(s.garboard("install", testImage, "--host-network"), 1).says("settings of its own")

	s.garboard("delete", "garboard", "--yes").exits(0)
	s.garboard("apply", filepath.Join(s.dir, "shard-0"), filepath.Join(s.dir, "shard-1")).exits(0)
	upgrade("v4", "garboard-0", "garboard-1")
	s.wantField("deployment/garboard-1", container+"args 5", "--shard=1")
}

func untilClosed(ctx context.Context, closed <-chan struct{}) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-closed:
		case <-ctx.Done():
		}
	}()
	return ctx
}
