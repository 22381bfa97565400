package e2e_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/test/testenv"
)

// realChart is the story of one chart of ../shared/charts.
type realChart struct {
	*story
	chart, folder string
	jobs          *jobEnder
}

// eachRealChart tells the stories one after another, on a cluster of their own. Without names, it takes all.
func eachRealChart(t *testing.T, tell func(realChart), names ...string) {
	archives, err := filepath.Glob(filepath.Join(testenv.Shared(t, "charts"), "*", "old.tgz"))
	if err != nil || len(archives) == 0 {
		t.Fatalf("found no charts: %v", err)
	}
	cluster := forCorpus(t, "charts")
	for _, archive := range archives {
		folder := filepath.Dir(archive)
		chart := filepath.Base(folder)
		if len(names) > 0 && !slices.Contains(names, chart) {
			continue
		}
		t.Run(chart, func(t *testing.T) {
			s := on(t, cluster.Cluster, cmp.Or(map[string]string{"istio-base": "istio-system", "istiod": "istio-system"}[chart], chart))
			s.as("admin", namespace)
			values, err := os.ReadFile(filepath.Join(folder, "values.yaml"))
			if !os.IsNotExist(err) {
				s.must(err)
			}
			// After the install, its webhook would refuse the chart's own rules for lack of a pod.
			if chart == "kube-prometheus-stack" {
				values = []byte("prometheusOperator: {admissionWebhooks: {failurePolicy: Ignore}}\n")
			}
			s.write("values.yaml", string(values))
			tell(realChart{story: s, chart: chart, folder: folder, jobs: s.endJobs()})
		})
	}
}

func (c realChart) run(args ...string) *run {
	return c.garboard(append(args, "--inventory-namespace", c.name)...)
}

func (c realChart) applyVersion(version string, flags ...string) *run {
	c.must(os.WriteFile(filepath.Join(c.dir, "chart.tgz"), []byte(c.read(filepath.Join(c.folder, version+".tgz"))), 0o600))
	list := c.list(fmt.Sprintf("addons: [{name: %s, namespace: NS, source: {path: chart.tgz}, valuesFiles: [values.yaml]}]\n", c.chart))
	return c.run(append([]string{"apply", list}, flags...)...)
}

// running returns each workload's pod template and each Secret's data, but for Helm's and Garboard's own Secrets.
func (c realChart) running() map[string]string {
	var list map[string]any
	c.must(json.Unmarshal([]byte(c.kubectl("get", "deployments,daemonsets,statefulsets,secrets", "-o", "json")), &list))
	all := map[string]string{}
	for _, item := range object.Maps(list, "items") {
		name := object.String(item, "metadata", "name")
		if !strings.HasPrefix(name, "garboard.") && !strings.HasPrefix(name, "sh.helm.") {
			all[object.String(item, "kind")+"/"+name] = fmt.Sprint(object.Map(item, "spec", "template"), object.Map(item, "data"))
		}
	}
	return all
}

func (c realChart) wantRunning(wanted map[string]string) {
	c.t.Helper()
	if diff := gocmp.Diff(wanted, c.running()); diff != "" {
		c.t.Fatalf("pod templates and Secrets (-before +now):\n%s", diff)
	}
}

func TestRealChartsLiveAWholeLife(t *testing.T) {
	// These have hooks of each kind, passwords that are looked up, and fields for the install alone. `make test-releases` takes all.
	names := []string{"cert-manager", "ingress-nginx", "istiod", "longhorn", "nfd", "postgresql"}
	eachRealChart(t, func(c realChart) {
		c.applyVersion("old").exits(0).says(" created")
		c.writesNothing(c.applyVersion("old"), 0)
		installed := c.running()
		c.applyVersion("new").exits(0).says(" updated").neverSays("leaves it alone")
		c.run("rollback", c.chart).exits(0).says("returns to release 1")
		c.wantRunning(installed)
		c.jobs.take()
		c.run("delete", "--yes", c.chart).exits(0)
		hasCleanUp := slices.Contains([]string{"longhorn", "nfd", "tigera-operator"}, c.chart)
		want(c.t, "that a clean-up Job has run", c.jobs.take() != "", hasCleanUp)
		want(c.t, "the workloads", c.kubectl("get", "deployments,daemonsets,statefulsets,jobs", "-o", "name"), "")
	}, names[:rounds(len(names), 0)]...)
}

func TestRealChartsAreAdoptedFromHelm(t *testing.T) {
	// These have generated passwords, certificates and checksums, fields for the install alone, and hooks.
	names := []string{"cilium", "grafana", "ingress-nginx", "istiod"}
	eachRealChart(t, func(c realChart) {
		tool(c.t, "helm", "install", c.chart, filepath.Join(c.folder, "new.tgz"), "--kubeconfig", c.Kubeconfig(), "-n", c.name, "-f", filepath.Join(c.dir, "values.yaml"))
		before := c.running()
		c.jobs.take()
		c.applyVersion("new", "--adopt").exits(0).says("adopted from helm")
		c.writesNothing(c.applyVersion("new"), 0)
		c.wantRunning(before)
		want(c.t, "the hooks", c.jobs.take(), "")
		c.run("history", c.chart).exits(0).says("adopt")
		c.run("delete", "--yes", c.chart).exits(0)
	}, names[:rounds(len(names), 0)]...)
}
