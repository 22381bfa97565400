package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"
)

const (
	helmfileName = "helmfile"
	// chartObjects counts the namespaces too.
	chartObjects = 315
	// renderGoal is how many times Garboard's CPU time Helm must need.
	renderGoal = 1
)

// realChart is one of ../shared/charts, in its newer version.
type realChart struct {
	name, namespace string
	// values is YAML. It switches off what would have a tool wait for a pod.
	values string
}

func realCharts() []realChart {
	return []realChart{
		{"cert-manager", "cert-manager", "{crds: {enabled: true}, startupapicheck: {enabled: false}}"},
		{"cilium", "cilium", "{hubble: {relay: {enabled: true}}}"},
		{"coredns", "coredns", "{}"},
		{"istio-base", "istio-system", "{}"},
		{"istiod", "istio-system", "{}"},
		{"keda", "keda", "{}"},
		{"kube-prometheus-stack", "kube-prometheus-stack", "{prometheusOperator: {admissionWebhooks: {enabled: false}, tls: {enabled: false}}}"},
		{"postgresql", "postgresql", "{}"},
		{"traefik", "traefik", "{}"},
	}
}

// changedChart gets changedValues where one value changes.
const changedChart, changedValues = "traefik", "{deployment: {replicas: 2}}"

func (b *bench) chartsFolder() string { return filepath.Join(b.root, "..", "shared", "charts") }

func (b *bench) archive(c realChart) string {
	return filepath.Join(b.chartsFolder(), c.name, "new.tgz")
}

func (b *bench) valuesFile(chart string) string { return filepath.Join(b.scratch, chart+".yaml") }

// writeCharts writes garboard.yaml and helmfile.yaml, which name the same archives and values files.
func (b *bench) writeCharts(changed bool) error {
	var addons, releases []map[string]any
	var err error
	for _, c := range realCharts() {
		if changed && c.name == changedChart {
			c.values = changedValues
		}
		values := []string{b.valuesFile(c.name)}
		err = errors.Join(err, os.WriteFile(values[0], []byte(c.values+"\n"), 0o600))
		addons = append(addons, map[string]any{"name": c.name, "namespace": c.namespace, "source": map[string]any{"path": b.archive(c)}, "valuesFiles": values})
		releases = append(releases, map[string]any{"name": c.name, "namespace": c.namespace, "chart": b.archive(c), "values": values})
	}
	lists := map[string]map[string]any{
		"garboard.yaml": {"apiVersion": "garboard.dev/v1alpha1", "kind": "Addons", "addons": addons},
		"helmfile.yaml": {"releases": releases},
	}
	for name, list := range lists {
		text, _ := yaml.Marshal(list) // It is plain data.
		err = errors.Join(err, os.WriteFile(filepath.Join(b.scratch, name), text, 0o600))
	}
	return err
}

// helmCommand runs helm or helmfile with none of the user's repositories, plugins or caches.
func (b *bench) helmCommand(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + b.scratch, "HELMFILE_UPGRADE_NOTICE_DISABLED=true"}
	return cmd
}

// helmfile takes all releases at once, which is its default.
func (b *bench) helmfile() tool {
	return tool{helmfileName, peerAttempts, func(ctx context.Context, l link, folders []string) *exec.Cmd {
		cmd := b.helmCommand(ctx, helmfileName, "--file", filepath.Join(folders[0], "helmfile.yaml"), "sync", "--skip-deps")
		cmd.Env = append(cmd.Env, "KUBECONFIG="+l.kubeconfig)
		return cmd
	}}
}

func (b *bench) chartsWorkload() (workload, error) {
	_, noHelm := exec.LookPath("helm")
	_, noHelmfile := exec.LookPath(helmfileName)
	return workload{
		name: "charts", folders: []string{b.scratch}, objects: chartObjects, roundTrip: farAway,
		goals:   map[scenario]float64{fresh: 4.5, unchanged: 40, oneChanged: 20},
		prepare: func(s scenario) error { return b.writeCharts(s == oneChanged) },
		verify:  hasChanged,
	}, errors.Join(noHelm, noHelmfile)
}

func hasChanged(ctx context.Context, l link, s scenario) error {
	want := map[bool]string{false: "1", true: "2"}[s == oneChanged]
	got, err := l.KubectlCommand(ctx, "-n", changedChart, "get", "deployment", changedChart, "-o", "jsonpath={.spec.replicas}").Output()
	if err == nil && string(got) != want {
		err = fmt.Errorf("%s has %s replicas, not %s", changedChart, got, want)
	}
	return err
}

// charts compares Garboard with helmfile.
func (b *bench) charts(ctx context.Context) error {
	w, err := b.chartsWorkload()
	if err != nil {
		return err
	}
	c, err := b.compare(ctx, w, []tool{b.garboard(), b.helmfile()})
	if err != nil {
		return err
	}
	return b.report([]*comparison{c})
}

// render compares the CPU time of `garboard render --offline` with that of `helm template` for each chart.
func (b *bench) render(ctx context.Context) error {
	err := b.writeCharts(false)
	var ours, helms series
	for round := 0; round < b.rounds && err == nil; round++ {
		progress("render, round %d of %d", round+1, b.rounds)
		var templates []*exec.Cmd
		for _, c := range realCharts() {
			templates = append(templates, b.helmCommand(ctx, "helm", "template", c.name, b.archive(c), "--include-crds", "-n", c.namespace, "-f", b.valuesFile(c.name)))
		}
		our, ourErr := cpuSeconds(exec.CommandContext(ctx, b.program("garboard"), "render", "--offline", b.scratch))
		their, theirErr := cpuSeconds(templates...)
		ours, helms, err = append(ours, our), append(helms, their), errors.Join(ourErr, theirErr)
	}
	if err != nil {
		return fmt.Errorf("render: %w", err)
	}
	lead := helms.median() / ours.median()
	fmt.Printf("\n| Rendering `charts` | CPU seconds (range) | Lead (goal) |\n|---|--:|--:|\n")
	fmt.Printf("| `garboard render --offline` | %s | **%.2f** (%d) |\n| `helm template`, for each chart | %s | |\n", ours, lead, renderGoal, helms)
	return atLeast("render: the lead over helm template", lead, renderGoal)
}

func cpuSeconds(commands ...*exec.Cmd) (seconds float64, _ error) {
	for _, cmd := range commands {
		var stderr strings.Builder
		cmd.Stderr = &stderr
		if err := cmd.Run(); err != nil {
			return 0, fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
		}
		seconds += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}
	return seconds, nil
}
