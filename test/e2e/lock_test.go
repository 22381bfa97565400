package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"garboard.dev/garboard/test/remote"
)

func TestApplyObeysTheLockAndTheVendoredCopy(t *testing.T) {
	s, charts := shared(t), remote.NewHelm(t)
	publish := func(version string) {
		charts.PushChart("app", version, remote.Tree{"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {image: "example.com/app:{{ .Chart.Version }}"}}`})
	}
	list := func(version string) string {
		return s.list(fmt.Sprintf("addons:\n- {name: NS, namespace: NS, source: {helm: {repo: %q, chart: app, version: %q}}}\n", charts.URL, version))
	}
	env := charts.Env("")
	with := func(r *run) *run {
		r.cmd.Env = slices.Clone(env)
		return r
	}
	publish("1.0.0")
	with(command(t, "lock", list("^1"))).exits(0).says("pinned at 1.0.0", "pins 1 source")
	publish("1.1.0")
	with(s.garboard("apply", s.dir)).exits(0)
	s.wantField("configmap/a", "data image", "example.com/app:1.0.0")

	s.writesNothing(with(s.garboard("apply", list("1.1.0"))), 1).says("garboard.yaml:4", "does not pin chart app 1.1.0", "garboard lock")
	with(command(t, "lock", "--update", s.name+"x", list("^1"))).exits(1).says("Did you mean")
	with(command(t, "lock", "--update", s.name, s.dir)).exits(0).says("1.0.0 -> 1.1.0")
	with(command(t, "vendor", s.dir)).exits(0).says("is unchanged", "holds a copy of each")

	charts.Close()
	carried := filepath.Join(t.TempDir(), "carried")
	s.must(os.CopyFS(carried, os.DirFS(s.dir)))
	want(t, "the images", command(t, "images", carried).exits(0).stdout.String(), "example.com/app:1.1.0\n")
	s.garboard("apply", carried).exits(0)
	s.wantField("configmap/a", "data image", "example.com/app:1.1.0")

	s.must(os.Remove(filepath.Join(carried, "garboard.lock")))
	s.writesNothing(s.garboard("apply", carried), 1).says("the lock is missing")
}
