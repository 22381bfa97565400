package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
)

// renderRemote prepares to render a source of a server, with no cluster. The servers share one certificate.
func renderRemote(t *testing.T, server *remote.Server, source string, args ...any) *run {
	t.Helper()
	dir := t.TempDir()
	remote.Tree{"garboard.yaml": listHeader + "addons:\n- {name: app, source: " + fmt.Sprintf(source, args...) + "}\n"}.Write(t, dir)
	r := command(t, "render", "--offline", dir)
	r.cmd.Env = server.Env("")
	return r
}

// copyOfCase returns a case's folder for Helm to write in.
func copyOfCase(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))); err != nil {
		t.Fatal(err)
	}
	return dir
}

func contentOf(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// helmPackage returns the path of the archive that Helm makes of a chart.
func helmPackage(t *testing.T, chart string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	tool(t, "helm", append([]string{"package", chart, "-d", dir}, flags...)...)
	archives, _ := filepath.Glob(filepath.Join(dir, "*.tgz"))
	return archives[0]
}

// wantSameByEveryRoute serves a packaged chart in every way there is, and compares each with `helm template`.
func wantSameByEveryRoute(t *testing.T, path, name string, objects int) {
	t.Helper()
	theirs, archive := tool(t, "helm", "template", "app", path), contentOf(t, path)
	charts, registry, repo := remote.NewHelm(t), remote.NewRegistry(t), remote.NewGit(t)
	address := charts.Put("chart.tgz", archive)
	charts.List(name, "0.1.0", "chart.tgz", remote.SHA256(archive))
	registry.PushChartLayers(name, "0.1.0", remote.Layer{MediaType: remote.ChartLayer, Content: archive})
	registry.PushLayers(name, "oras", remote.Layer{
		MediaType: "application/vnd.oci.image.layer.v1.tar", Annotations: map[string]string{"org.opencontainers.image.title": "chart.tgz"}, Content: archive,
	})
	registry.Push(name, "flux", remote.Tree{"chart.tgz": string(archive)})
	repo.Commit(remote.Tree{"chart.tgz": string(archive)})
	for route, source := range map[string]string{
		"repository":         fmt.Sprintf("{helm: {repo: %q, chart: %s}}", charts.URL, name),
		"registry":           fmt.Sprintf("{helm: {repo: %q, chart: %s}}", registry.Repo, name),
		"url":                fmt.Sprintf("{url: %q}", address),
		"artifact":           fmt.Sprintf(`{oci: {url: "%s/%s:0.1.0"}}`, registry.Repo, name),
		"artifact with path": fmt.Sprintf(`{oci: {url: "%s/%s:0.1.0", path: %[2]s}}`, registry.Repo, name),
		"pushed by oras":     fmt.Sprintf(`{oci: {url: "%s/%s:oras", path: %[2]s}}`, registry.Repo, name),
		"pushed by flux":     fmt.Sprintf(`{oci: {url: "%s/%s:flux", path: chart.tgz}}`, registry.Repo, name),
		"git":                fmt.Sprintf("{git: {url: %q, path: chart.tgz}}", repo.Repo),
	} {
		t.Run(route, func(t *testing.T) { wantSameObjects(t, theirs, renderRemote(t, charts.Server, "%s", source), objects) })
	}
}

func TestHarmHelmHelmignoreAppliedTwice(t *testing.T) {
	t.Parallel()
	dir := copyOfCase(t, "harm-helm-helmignore-applied-twice")
	tool(t, "helm", "package", filepath.Join(dir, "inner"), "-d", filepath.Join(dir, "outer", "charts"))
	wantSameByEveryRoute(t, helmPackage(t, filepath.Join(dir, "outer")), "outer", 3)
}

func TestSourceHelmArchiveRepeatedEntry(t *testing.T) {
	t.Parallel()
	top := filepath.Join(copyOfCase(t, "source-helm-archive-repeated-entry"), "top")
	tool(t, "helm", "dependency", "update", "--skip-refresh", top)
	wantSameByEveryRoute(t, helmPackage(t, top), "top", 1)

	// The subchart's folder moves on, and its archive stays behind.
	remote.Tree{"charts/part/templates/cm.yaml": configMap("part", "edited: 'yes'")}.Write(t, top)
	wantSameByEveryRoute(t, helmPackage(t, top), "top", 1)
}

func TestHarmOCINumericTagWins(t *testing.T) {
	t.Parallel()
	registry := remote.NewRegistry(t)
	for tag, version := range map[string]string{"1.4.0": "1.4.0", "4821937": "0.0.0-dev"} {
		archive := contentOf(t, helmPackage(t, "testdata/harm-oci-numeric-tag-wins/app", "--version", version))
		registry.PushChartLayers("app", tag, remote.Layer{MediaType: remote.ChartLayer, Content: archive})
	}
	for version, chosen := range map[string]string{"": "1.4.0", ">=1.0.0": "1.4.0", "4821937": "0.0.0-dev"} {
		renderRemote(t, registry.Server, "{helm: {repo: %q, chart: app, version: %q}}", registry.Repo, version).exits(0).says("chart: " + chosen)
	}
}

func TestSourceHelmRepositoryLeniency(t *testing.T) {
	t.Parallel()
	archive := contentOf(t, helmPackage(t, "testdata/source-helm-repository-leniency/app"))
	charts, registry := remote.NewHelm(t), remote.NewRegistry(t)
	render := func(repo, chart, version string) *run {
		return renderRemote(t, charts.Server, "{helm: {repo: %q, chart: %s, version: %q}}", repo, chart, version)
	}

	charts.List("stale", "0.1.0", charts.Put("app.tgz", archive), strings.Repeat("0", 64))
	pin := "0.1.0@sha256:" + remote.SHA256(archive)
	render(charts.URL, "stale", "0.1.0").exits(1).says("which index.yaml states", "`version: "+pin+"`")
	render(charts.URL, "stale", pin).exits(0).says("chart: 0.1.0")

	charts.List("asset", "0.1.0", "assets/1", "")
	charts.Handle("/assets/1", func(w http.ResponseWriter, r *http.Request) {
		answer := []byte(`{"id": 1}`)
		if strings.Contains(r.Header.Get("Accept"), "octet-stream") {
			answer = archive
		}
		_, _ = w.Write(answer)
	})
	render(charts.URL, "asset", "0.1.0").exits(0).says("chart: 0.1.0")

	signature := remote.Layer{MediaType: "application/vnd.cncf.helm.chart.provenance.v1.prov", Content: []byte("signed")}
	registry.PushChartLayers("legacy", "0.1.0", remote.Layer{MediaType: "application/tar+gzip", Content: archive}, signature)
	render(registry.Repo, "legacy", "0.1.0").exits(0).says("chart: 0.1.0")

	registry.PushIndex("indexed", "0.1.0", registry.PushChartLayers("indexed", "inner", remote.Layer{MediaType: remote.ChartLayer, Content: archive}))
	render(registry.Repo, "indexed", "0.1.0").exits(0).says("chart: 0.1.0")
}

func TestSourceGitAzureMultiAck(t *testing.T) {
	t.Parallel()
	repo := remote.NewGit(t)
	repo.Commit(remote.Tree{"cm.yaml": string(contentOf(t, "testdata/source-git-azure-multi-ack/cm.yaml"))})
	repo.RequireCapability("multi_ack")
	renderRemote(t, repo.Server, "{git: {url: %q}}", repo.Repo).exits(0).says("name: from-git")
}

func TestSourceGitTagObjectHash(t *testing.T) {
	t.Parallel()
	repo := remote.NewGit(t)
	repo.Commit(remote.Tree{"cm.yaml": string(contentOf(t, "testdata/source-git-tag-object-hash/cm.yaml"))})
	repo.Run("tag", "-am", "release", "v1")
	repo.Commit(remote.Tree{"cm.yaml": configMap("later", "")})
	renderRemote(t, repo.Server, "{git: {url: %q, ref: %q}}", repo.Repo, repo.Run("rev-parse", "v1")).exits(0).says("name: from-git")
}

func TestSourceKustomizeDifferences(t *testing.T) {
	t.Parallel()
	for name, objects := range map[string]int{"origin-leak": 2, "at-sign": 1} {
		dir := filepath.Join("testdata/source-kustomize-differences", name)
		wantSameObjects(t, tool(t, "kustomize", "build", dir), command(t, "render", "--offline", dir), objects)
	}
}

func TestBuildMetadataIsKustomizes(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"managedByLabel", "originAnnotations", "transformerAnnotations"} {
		dir := t.TempDir()
		remote.Tree{
			"kustomization.yaml": "{resources: [a.yaml], namePrefix: x, buildMetadata: [" + option + "]}",
			"a.yaml":             "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
		}.Write(t, dir)
		wantSameObjects(t, tool(t, "kustomize", "build", dir), command(t, "render", "--offline", dir), 1)
	}
}

// openCRD defines a kind that takes any field.
func openCRD(group, kind string) string {
	plural := strings.ToLower(kind) + "s"
	return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", plural+"."+group, fmt.Sprintf(
		"spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [{name: v1, served: true, storage: true, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}", group, kind, plural))
}

func TestHarmNamedListDropped(t *testing.T) {
	s := sharedCase(t, "harm-named-list-dropped")
	command(t, "render", "--offline", s.path("objects.yaml")).exits(0).says("kind: BlockList", "items: []")

	// The API server takes a top-level array named items for a list too, so here they are a mapping.
	crd := openCRD("firewall.example.com", "BlockList")
	source := docs(crd, strings.Replace(s.read("objects.yaml"), "items: []", "items: {office: 10.0.0.0/8}", 1))
	s.apply(source).exits(0).says("3 created")
	s.wantField("blocklists.firewall.example.com/edge/addresses", "items office", "10.0.0.0/8")
	s.writesNothing(s.apply(source), 0)
}

func TestHarmSOPSEnvFile(t *testing.T) {
	s := sharedCase(t, "harm-sops-env-file")
	s.writesNothing(s.apply("gen"), 1).says("gen/s.env:1", "encrypted with SOPS, but damaged").neverSays("AAAA", "PASSWORD")
}

func TestCiphertextForAnOperatorIsApplied(t *testing.T) {
	s := shared(t)
	const encrypted = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
	s.apply(docs(namespace, openCRD("NS.example.com", "SopsSecret"),
		manifest("NS.example.com/v1", "SopsSecret", "db", fmt.Sprintf("spec: {password: %q}\nsops: {mac: %[1]q}", encrypted)),
		configMap(annotated("settings", "allow-ciphertext", "true"), fmt.Sprintf("password: %q", encrypted)))).exits(0).says("4 created")
	s.wantField("sopssecrets.NS.example.com/db", "spec password", encrypted)
	s.wantField("configmaps/settings", "data password", encrypted)
}
