package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
	"garboard.dev/garboard/test/testenv"
)

// handover is a fleet whose clusters a and b have a chart from a HelmChartProxy.
type handover struct {
	*fleetStory
	repo *remote.Helm
}

const proxyAPI = "addons.cluster.x-k8s.io/v1alpha1"

func newHandover(f *fleetStory) *handover {
	h := &handover{f, remote.NewHelm(f.t)}
	// A PodTemplate stands in for a workload, which no controller here would make ready.
	const pods = `{apiVersion: v1, kind: PodTemplate, metadata: {name: "{{ .Release.Name }}"}, template: {spec: {containers: [{name: a, image: "{{ .Values.image }}"%s}]}}}`
	h.repo.PushChart("web", "1.0.0", remote.Tree{"templates/a.yaml": fmt.Sprintf(pods, ", readinessProbe: {tcpSocket: {port: 80}}")})
	h.repo.PushChart("web", "2.0.0", remote.Tree{"templates/a.yaml": fmt.Sprintf(pods, "")})
	f.put(capiCluster("v1beta2", "a", ""), f.capiKubeconfig("a", f.a), capiCluster("v1beta2", "b", ""), f.capiKubeconfig("b", f.b),
		manifest("v1", "Secret", "trust", fmt.Sprintf("stringData: {ca.crt: %q}", h.repo.CA())),
		"{apiVersion: v1, kind: Namespace, metadata: {name: caaph-system}}",
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: caaph-controller-manager, namespace: caaph-system},
 spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`)
	return h
}

func (h *handover) proxy(metadata string) string {
	return manifest(proxyAPI, "HelmChartProxy", "web"+metadata, fmt.Sprintf(`spec: {clusterSelector: {matchLabels: {env: prod}}, repoURL: %q, chartName: web, version: 1.0.0,
 namespace: NS, tlsConfig: {caSecret: {name: trust}}, valuesTemplate: "image: for-{{ .Cluster.metadata.name }}"}`, h.repo.URL))
}

// workloads names each with what would show that it was replaced or restarted.
func (h *handover) workloads() string {
	const fields = "jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} {.template}{end}"
	return h.a.kubectl("get", "podtemplates", "-o", fields) + "\n" + h.b.kubectl("get", "podtemplates", "-o", fields)
}

// follow runs the commands of the manual's page, and calls after with each.
func (h *handover) follow(after func(line string)) {
	page, err := os.ReadFile(testenv.Root(h.t, "docs", "from-caaph.md"))
	h.must(err)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		for line := range strings.Lines(block[1]) {
			// The clusters are shared, so the set needs inventories of its own.
			if strings.HasPrefix(line, "garboard fleet diff") {
				h.write("addonsets.yaml", h.read(filepath.Join(h.dir, "addonsets.yaml"))+"  inventoryNamespace: records-NS\n")
			}
			cmd := exec.CommandContext(h.t.Context(), "sh", "-c", strings.Replace(line, "30m", "90s", 1))
			path := []string{filepath.Dir(binary), filepath.Dir(h.KubectlCommand(h.t.Context()).Path), os.Getenv("PATH")}
			cmd.Dir, cmd.Env = h.dir, []string{"KUBECONFIG=" + h.Kubeconfig(), "HOME=" + h.t.TempDir(), "PATH=" + strings.Join(path, ":")}
			out, err := cmd.CombinedOutput()
			exit, _ := errors.AsType[*exec.ExitError](err)
			previews := strings.HasPrefix(line, "garboard fleet diff") && exit != nil && exit.ExitCode() == 1 && strings.Contains(string(out), "would be updated: adopted")
			if err != nil && !previews {
				h.t.Fatalf("%s: %v\n%s", line, err, out)
			}
			after(line)
		}
	}
}

// upgradeDropsTheProbe shows that what CAAPH wrote is now the set's.
func (h *handover) upgradeDropsTheProbe() {
	if marked := h.a.kubectl("get", "podtemplates", "-o", "jsonpath={.items[*].metadata.annotations}"); strings.Contains(marked, "meta.helm.sh") {
		h.t.Errorf("Helm's marks have stayed: %s", marked)
	}
	h.kubectl("patch", "addonset", "web", "--type=json", "-p", `[{"op": "replace", "path": "/spec/addons/0/source/helm/version", "value": "2.0.0"}]`)
	eventually(h.t, "the probe is gone", func() bool { return !strings.Contains(h.workloads(), "readinessProbe") })
}

// The proxies are as CAAPH leaves them when it is stopped: with finalizers, and with webhooks that do not answer.
func TestHandoverFromCAAPHRestartsNothing(t *testing.T) {
	h := newHandover(inFleet(t))
	for _, kind := range []string{"HelmChartProxy", "HelmReleaseProxy"} {
		h.put(strings.NewReplacer("proxys", "proxies", "name: v1,", "name: v1alpha1,", "v2, storage: false, served: true", "v2, storage: false, served: false").
			Replace(providerCRD("addons.cluster.x-k8s.io", kind, "Namespaced", "")))
	}
	h.kubectl("wait", "crd", "helmchartproxies.addons.cluster.x-k8s.io", "helmreleaseproxies.addons.cluster.x-k8s.io", "--for=condition=Established")
	h.put(h.proxy(", finalizers: [helmchartproxy.addons.cluster.x-k8s.io]"))
	for name, cluster := range map[string]*story{"a": h.a, "b": h.b} {
		release := "web-1700000000" + name
		helm := exec.CommandContext(t.Context(), testenv.Program(t, "helm"), "install", release, "web", "--version", "1.0.0", "--server-side=false", "--repo", h.repo.URL, "--ca-file", h.write("ca.crt", string(h.repo.CA())),
			"--set", "image=for-"+name, "-n", h.name, "--create-namespace", "--kubeconfig", cluster.Kubeconfig())
		helm.Env = []string{"HOME=" + t.TempDir()}
		if out, err := helm.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		// CAAPH writes under the name of its program, and so does many an operator.
		cluster.kubectl("patch", "podtemplate", release, "--type=json", "-p", `[{"op": "replace", "path": "/metadata/managedFields/0/manager", "value": "manager"}]`)
		cluster.patch("manager", "podtemplates/"+release, `{"metadata": {"annotations": {"operator": "mine"}}}`)
		h.put(manifest(proxyAPI, "HelmReleaseProxy", "web-"+name+", finalizers: [helmreleaseproxy.addons.cluster.x-k8s.io], labels: {helmreleaseproxy.addons.cluster.x-k8s.io/helmchartproxy-name: web}",
			fmt.Sprintf("spec: {releaseName: %s, clusterRef: {name: %s}}", release, name)))
	}
	for _, kind := range []string{"Mutating", "Validating"} {
		h.put(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: caaph-%s-webhook-configuration},
 webhooks: [{name: proxies.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: down, namespace: caaph-system}},
  rules: [{apiGroups: [addons.cluster.x-k8s.io], apiVersions: [v1alpha1], operations: [UPDATE], resources: [helmchartproxies, helmreleaseproxies]}]}]}`, kind, strings.ToLower(kind)))
	}
	h.controller()
	before := h.workloads()
	h.follow(func(string) {})

	want(t, "the proxies that are left", h.kubectl("get", "helmchartproxies,helmreleaseproxies", "-o", "name"), "")
	want(t, "the workloads", h.workloads(), before)
	h.upgradeDropsTheProbe()
	h.a.wantField("podtemplates/web-1700000000a", "metadata annotations operator", "mine")

	h.put(capiCluster("v1beta2", "c", ""), h.capiKubeconfig("c", h.c))
	h.awaitBinding("web", "c", "Ready")
	h.c.wantField("podtemplates/web", "template spec containers 0 image", "for-c")
}
