package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"garboard.dev/garboard/test/remote"
	"garboard.dev/garboard/test/testenv"
)

// realRelease is a real chart, as it is installed.
type realRelease struct {
	name, namespace, chart, version string
	// values is a file, and set holds NAME=VALUE.
	values string
	set    []string
}

// moving is a cluster that another tool sets up with real charts, from a repository.
type moving struct {
	*story
	releases []realRelease
	repo     *remote.Helm
	env      []string
}

// newMoving takes a chart with a password and a subchart, and one with neither. For `make test-faults` it takes nine.
func newMoving(t *testing.T, name string) *moving {
	names := []string{"coredns", "postgresql"}
	if os.Getenv("GARBOARD_ALL_FAULTS") != "" {
		names = strings.Fields("cert-manager cilium coredns istio-base istiod kube-prometheus-stack postgresql traefik keda")
	}
	// No pod runs here, so nothing may wait for one.
	set := map[string]string{
		"cert-manager":          "startupapicheck.enabled=false",
		"kube-prometheus-stack": "prometheusOperator.admissionWebhooks.enabled=false prometheusOperator.tls.enabled=false",
		"coredns":               "replicaCount=2",
	}
	m := &moving{repo: remote.NewHelm(t)}
	for _, name := range names {
		dir := testenv.Shared(t, "charts", name)
		chart, err := loader.Load(filepath.Join(dir, "new.tgz"))
		archive, unread := os.ReadFile(filepath.Join(dir, "new.tgz"))
		if err != nil || unread != nil {
			t.Fatal(err, unread)
		}
		m.repo.List(chart.Name(), chart.Metadata.Version, m.repo.Put(name+".tgz", archive), remote.SHA256(archive))
		r := realRelease{name: name, namespace: name, chart: chart.Name(), version: chart.Metadata.Version, values: os.DevNull, set: strings.Fields(set[name])}
		if strings.HasPrefix(name, "istio") {
			r.namespace = "istio-system"
		}
		if _, err := os.Stat(filepath.Join(dir, "values.yaml")); err == nil {
			r.values = filepath.Join(dir, "values.yaml")
		}
		m.releases = append(m.releases, r)
	}
	m.story = forCorpus(t, name)
	// To Helm, a variable that is empty is not one that is unset.
	m.env = slices.DeleteFunc(m.repo.Env(""), func(pair string) bool { return strings.HasSuffix(pair, "=") })
	m.env = append(m.env, "KUBECONFIG="+m.Kubeconfig(), "PATH="+os.Getenv("PATH"))
	return m
}

func (m *moving) tool(name string, args ...string) string {
	m.t.Helper()
	cmd := exec.CommandContext(m.t.Context(), testenv.Program(m.t, name), args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = m.dir, m.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		m.t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func (m *moving) ours(r *run) *run {
	r.cmd.Dir, r.cmd.Env = m.dir, slices.Clone(m.env)
	return r
}

// running returns what must not change: each workload's pod template, and each Secret's data.
func (m *moving) running() map[string]string {
	const template = `{{range .items}}{{.kind}}/{{.metadata.namespace}}/{{.metadata.name}} {{.metadata.uid}} {{with .spec}}{{printf "%q" .template}}{{end}} {{.data}}{{"\n"}}{{end}}`
	found := map[string]string{}
	for line := range strings.Lines(m.kubectl("get", "deployments,statefulsets,daemonsets,secrets", "-A", "-l", "owner!=helm", "-o", "go-template="+template)) {
		name, content, _ := strings.Cut(strings.TrimSpace(line), " ")
		found[name] = content
	}
	return found
}

// adopts applies an import, and wants no pod restarted and nothing left to do.
func (m *moving) adopts(folder string) {
	m.t.Helper()
	before := m.running()
	if before["StatefulSet/postgresql/postgresql"] == "" || before["Secret/postgresql/postgresql"] == "" {
		m.t.Fatalf("found %d workloads and Secrets, without the database", len(before))
	}
	m.ours(m.garboard("apply", "--adopt", folder)).exits(0).says("adopted from helm")
	after := m.running()
	for name, content := range before {
		if after[name] != content {
			m.t.Errorf("%s has changed", name)
		}
	}
	m.ours(m.garboard("diff", folder)).exits(0)
	m.t.Logf("%d releases adopted, with %d workloads and Secrets unchanged", len(m.releases), len(before))
}

func (m *moving) installWithHelm() {
	m.tool("helm", "repo", "add", "ours", m.repo.URL)
	for _, r := range m.releases {
		args := []string{"install", r.name, "ours/" + r.chart, "--version", r.version, "-n", r.namespace, "--create-namespace", "-f", r.values}
		for _, pair := range r.set {
			args = append(args, "--set", pair)
		}
		m.tool("helm", args...)
	}
}

func TestImportFromHelm(t *testing.T) {
	m := newMoving(t, "from-helm")
	m.installWithHelm()
	m.ours(command(t, "import", "helm")).exits(0).says("chart postgresql 17.1.0 from " + m.repo.URL)
	m.ours(command(t, "import", "helm", "absent", "--into", "other")).exits(1).says("no Helm release absent")
	m.ours(command(t, "import", "helm", "-n", "postgresql", "--into", "local", "--offline", "--from", testenv.Shared(t, "charts", "postgresql"))).
		exits(0).says("postgresql/new.tgz").neverSays("coredns")
	m.adopts(".")
}

func TestImportFromHelmWithNoRepository(t *testing.T) {
	m := newMoving(t, "from-releases")
	m.installWithHelm()
	m.repo.Close()
	m.ours(command(t, "import", "helm")).exits(3).says("so it is copied out of the release", "Its objects are frozen")
	password := m.field("secret/postgresql/postgresql", "data postgres-password")
	if found, _ := exec.CommandContext(t.Context(), "grep", "-rlF", password, m.dir).Output(); len(found) > 0 {
		t.Errorf("the password is in %s", found)
	}
	m.adopts(".")
}

func TestImportFromHelmfile(t *testing.T) {
	m := newMoving(t, "from-helmfile")
	helmfile := fmt.Sprintf("repositories: [{name: ours, url: %q}]\nreleases:\n", m.repo.URL)
	for _, r := range m.releases {
		helmfile += fmt.Sprintf("- name: %s\n  namespace: %s\n  chart: ours/%s\n  version: %s\n  set:\n", r.name, r.namespace, r.chart, r.version)
		for _, pair := range r.set {
			name, value, _ := strings.Cut(pair, "=")
			helmfile += fmt.Sprintf("  - {name: %s, value: %q}\n", name, value)
		}
		values := cmp.Or(map[string]string{"coredns": "dns.yaml.gotmpl"}[r.name], r.values)
		if values != os.DevNull {
			helmfile += fmt.Sprintf("  values: [%q]\n", values)
		}
	}
	m.write("helmfile.yaml", helmfile)
	m.write("dns.yaml.gotmpl", "podAnnotations: {release: '{{ .Release.Name }}'}")
	m.tool("helmfile", "sync", "--concurrency", "1")
	imports := m.ours(command(t, "import", "helmfile", "-"))
	imports.cmd.Stdin = strings.NewReader(m.tool("helmfile", "build", "--embed-values"))
	imports.exits(0)
	m.adopts(".")
}
