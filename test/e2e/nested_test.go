package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
	"garboard.dev/garboard/test/testenv"
)

func TestRemoteBasesAndChartsRenderAsWithKustomize(t *testing.T) {
	t.Parallel()
	repo, charts, dir := remote.NewGit(t), remote.NewHelm(t), t.TempDir()
	repo.Commit(remote.Tree{"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: remote}}"})
	charts.PushChart("db", "1.0.0", remote.Tree{
		"values.yaml":         "{a: default, b: default, c: default}",
		"crds/a.yaml":         "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dbs.example.com}}",
		"templates/hook.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}-hook', annotations: {helm.sh/hook: pre-install}}",
		"templates/a.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: '{{ .Release.Name }}', namespace: '{{ .Release.Namespace }}'}\n" +
			"data: {in: '{{ .Release.Namespace }}', values: '{{ .Values.a }} {{ .Values.b }} {{ .Values.c }}', has: '{{ .Capabilities.APIVersions.Has \"x/v1\" }}'}",
	})
	entry := func(more string) string {
		return fmt.Sprintf("- {name: db, version: 1.0.0, repo: %q, %s}\n", charts.URL, more)
	}
	const both = ", skipHooks: true, valuesFile: v.yaml, valuesInline: {a: inline, b: inline}"
	files := remote.Tree{
		"kustomization.yaml":      fmt.Sprintf("resources: [one, two, modes, '%s//base?ref=main']\nlabels: [{pairs: {team: x}}]", repo.Repo),
		"one/kustomization.yaml":  "{namespace: one, namePrefix: one-, resources: [../base]}",
		"two/kustomization.yaml":  "{namespace: two, namePrefix: two-, resources: [../base]}",
		"base/kustomization.yaml": "helmCharts:\n" + entry("releaseName: db, skipHooks: true"),
		"modes/v.yaml":            "a: file", "modes/more.yaml": "c: more",
		"modes/kustomization.yaml": "namespace: modes\nhelmCharts:\n" + entry("releaseName: override, additionalValuesFiles: [more.yaml]"+both) +
			entry("releaseName: merge, valuesMerge: merge"+both) + entry("releaseName: replace, valuesMerge: replace, namespace: own"+both) + entry("apiVersions: [x/v1]"),
	}
	files.Write(t, dir)
	env := charts.Env("")
	ours := command(t, "render", "--offline", dir)
	ours.cmd.Env = env

	theirs := t.TempDir()
	files.Write(t, theirs)
	build := exec.CommandContext(t.Context(), testenv.Program(t, "kustomize"), "build", "--enable-helm", "--helm-command", testenv.Program(t, "helm"), theirs)
	authority := strings.TrimPrefix(env[len(env)-1], "SSL_CERT_FILE=")
	build.Env = append(slices.Clone(env), "PATH="+os.Getenv("PATH"), "GIT_SSL_CAINFO="+authority)
	var stderr strings.Builder
	build.Stderr = &stderr
	out, err := build.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	wantSameObjects(t, string(out), ours, 8)
}

func TestInflatedChartsKeepTheirPasswordsAndAreVendored(t *testing.T) {
	s, charts := shared(t), remote.NewHelm(t)
	charts.PushChart("secret", "1.0.0", remote.Tree{
		"templates/a.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: '{{ .Release.Name }}'}, stringData: {password: '{{ randAlphaNum 20 }}'}}",
	})
	s.write("app/charts/db/Chart.yaml", chartYAML("db", fmt.Sprintf("dependencies: [{name: secret, version: ^1, repository: %q}]", charts.URL)))
	s.write("app/kustomization.yaml", "helmCharts: [{name: db, releaseName: a}, {name: db, releaseName: b}]")
	vendor := command(t, "vendor", s.one(""))
	vendor.cmd.Env = charts.Env("")
	vendor.exits(0).says("chart secret ^1")
	charts.Close()

	s.garboard("apply", s.dir).exits(0)
	first, second := s.field("secret/a", "data password"), s.field("secret/b", "data password")
	if first == second {
		t.Error("two releases of one chart share a password")
	}
	s.writesNothing(s.garboard("apply", s.dir), 0)
	s.garboard("diff", s.dir).exits(0)
	if written, _ := filepath.Glob(filepath.Join(s.dir, "app/charts/db/*")); len(written) != 1 {
		t.Errorf("the chart now holds %v", written)
	}
}
