package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/cli"
	"garboard.dev/garboard/test/remote"
)

const listHeader = "apiVersion: garboard.dev/v1alpha1\nkind: Addons\n"

// says runs a command, and wants its exit status and a text. It returns all output.
func says(t *testing.T, status int, text string, args ...string) string {
	t.Helper()
	var out strings.Builder
	got := cli.Main(t.Context(), args, cli.Streams{In: strings.NewReader(""), Out: &out, Err: &out})
	if got != status || !strings.Contains(out.String(), text) {
		t.Fatalf("%v: exit status %d, want %d with %q\n%s", args, got, status, text, &out)
	}
	return out.String()
}

func TestTheLockOfAnIncludedListIsObeyed(t *testing.T) {
	charts := remote.NewHelm(t)
	remote.Setenv(t, charts.Env(""))
	chart := remote.Tree{"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: 'is-{{ .Chart.Version }}'}}"}
	charts.PushChart("web", "1.1.0", chart)
	t.Chdir(t.TempDir())
	remote.Tree{
		"inner/garboard.yaml":  listHeader + "addons: [{name: web, source: {helm: {repo: '" + charts.URL + "', chart: web, version: ^1}}}]",
		"middle/garboard.yaml": listHeader + "addons: []\ninclude: [../inner]",
		"outer/garboard.yaml":  listHeader + "addons: []\ninclude: [../middle]",
	}.Write(t, ".")
	says(t, 0, "1.1.0", "vendor", "inner")
	charts.PushChart("web", "1.2.0", chart)
	t.Setenv("GARBOARD_CACHE", t.TempDir())
	says(t, 0, "is-1.1.0", "render", "--offline", "outer")

	if err := os.Remove("inner/garboard.lock"); err != nil {
		t.Fatal(err)
	}
	says(t, 1, "the lock is missing", "render", "--offline", "outer")
	says(t, 0, "1.2.0", "lock", "middle")
	says(t, 0, "is-1.2.0", "render", "--offline", "outer")
}

func TestAnImageWithASecretIsNamedByItsObject(t *testing.T) {
	t.Chdir(t.TempDir())
	pod := func(name, image string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {name: " + name + ", namespace: ns}, spec: {containers: [{name: a, image: '" + image + "'}]}}"
	}
	remote.Tree{
		"garboard.yaml": listHeader + "addons: [{name: web, source: {path: web}, varsFiles: [secret.yaml]}]",
		"secret.yaml":   "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {registry: private.example.com}}",
		"web/a.yaml":    pod("closed", "${vars.registry}/init:2"),
		"web/b.yaml":    pod("open", "app:1"),
	}.Write(t, ".")
	for _, format := range []string{"text", "json"} {
		out := says(t, 0, "an image of Pod ns/closed in add-on web holds a secret value", "images", "--offline", "-o", format)
		if !strings.Contains(out, "app:1") || strings.Contains(out, "private.example") || strings.Contains(out, "ns/open") {
			t.Errorf("the output is\n%s", out)
		}
	}
}

func TestAListWithADisabledAddonSaysWhyItWaits(t *testing.T) {
	booting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer booting.Close()
	t.Chdir(t.TempDir())
	remote.Tree{
		"kubeconfig":    "{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: '" + booting.URL + "'}}]}",
		"garboard.yaml": listHeader + "addons: [{name: web, source: {path: web}}, {name: extra, enabled: false, source: {path: extra}}]",
		"web/a.yaml":    "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
	}.Write(t, ".")
	says(t, 3, "unable to handle the request", "apply", "--kubeconfig", "kubeconfig", "--timeout", "2s")
}
