package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHarmSameNamePrunesOtherApp(t *testing.T) {
	s := sharedCase(t, "harm-same-name-prunes-other-app")
	s.copyCase()
	s.as("admin", namespace)
	apply := func(path string, flags ...string) *run {
		return s.garboard(append([]string{"apply", "-n", s.name, filepath.Join(s.dir, path)}, flags...)...)
	}
	apply("shop/overlays/prod").exits(0)
	s.writesNothing(apply("blog/overlays/prod"), 1).says("shop/overlays/prod", "blog/overlays/prod looks like another application", "--name")
	apply("team-a").exits(0)
	s.writesNothing(apply("team-b"), 1).says("team-a", "team-b looks like another application", "Deployment team-a/redis")

	// Another runner has only its own checkout, at a path of its own.
	for _, folder := range []string{"shop", "team-a"} {
		s.must(os.Rename(filepath.Join(s.dir, folder), filepath.Join(s.dir, "moved-"+folder)))
	}
	s.writesNothing(apply("blog/overlays/prod"), 1).says("another application")
	s.writesNothing(apply("team-b"), 1).says("another application")
	s.writesNothing(apply("moved-team-a"), 0)
	s.edit("moved-shop/overlays/prod/app.yaml", "metadata: {name: shop}", "metadata: {name: store}")
	apply("moved-shop/overlays/prod").exits(0).says("1 created", "1 pruned")

	apply("blog/overlays/prod", "--name", "blog").exits(0).neverSays("pruned")
	apply("team-b", "--take-ownership").exits(0).says("2 pruned")
}

func TestGitCheckoutIsTheSameEverywhere(t *testing.T) {
	s := shared(t)
	checkout := func(folder, remote, name string) *run {
		s.write(folder+"/.git/config", "[remote \"origin\"]\n\turl = "+remote+"\n")
		s.write(folder+"/deploy/app/all.yaml", namespace, configMap("common", ""), workload("Deployment", name, "", ""))
		return s.garboard("apply", s.dir+"/"+folder+"/deploy/app")
	}
	checkout("laptop", "git@example.com:org/shop.git", "one").exits(0)
	checkout("runner", "https://ci:CANARY@example.com/org/shop", "two").exits(0).says("1 pruned")
	s.writesNothing(checkout("other", "git@example.com:org/blog.git", "three"), 1).says("another git repository", "another application")
	s.write("other/deploy/app/all.yaml", namespace, workload("Deployment", "two", "", ""))
	s.writesNothing(s.garboard("apply", s.dir+"/other/deploy/app"), 1).says("another application", "ConfigMap")
	want(t, "that the inventory holds the token", strings.Contains(s.field("configmaps/records-NS/garboard.app", "data"), "CANARY"), false)
}

func TestHarmApplyOneDropsValues(t *testing.T) {
	s := sharedCase(t, "harm-apply-one-drops-values")
	s.copyCase()
	s.garboard("apply", s.dir).exits(0)
	s.writesNothing(s.garboard("apply", s.dir+"/dns"), 1).says("is an entry of the garboard.yaml in", "Apply that list")
	s.writesNothing(s.garboard("diff", s.dir+"/dns/Chart.yaml"), 2).says("is an entry of")
	s.wantField("configmaps/kube-system/dns", "data upstream", "corp-resolver")
	s.garboard("apply", s.dir+"/dns", "--take-ownership").exits(0).says("1 pruned")
	s.garboard("apply", s.dir+"/dns").exits(0)
	s.garboard("apply", s.dir).exits(0).says("1 created")
}

func TestFolderOfAnEntryWithAnotherNameIsRefused(t *testing.T) {
	s := shared(t)
	s.garboard("apply", s.chart(configMap(`"{{ .Release.Name }}"`, ""))).exits(0)
	s.writesNothing(s.garboard("apply", s.dir+"/app"), 1).says("add-on "+s.name+" is an entry of", "For a second copy, pass --name")
	s.garboard("apply", s.dir+"/app", "--name", "second").exits(0).says("1 created")
}

func TestHarmEmptiedFilePrunes(t *testing.T) {
	s := sharedCase(t, "harm-emptied-file-prunes")
	s.copyCase()
	s.as("admin", namespace)
	apply := func(flags ...string) *run {
		return s.garboard(append([]string{"apply", "-n", s.name, s.dir + "/app", s.dir + "/site"}, flags...)...)
	}
	apply().exits(0)
	uid, password := s.uid("secrets/db"), s.field("secrets/site", "data")
	watch := apply("--watch").until("Watching for changes")
	for file, harm := range map[string]string{"app/db.yaml": "prune Se", "site/values.yaml": "change Secret"} {
		content := s.read(filepath.Join(s.dir, file))
		s.write(file, "")
		watch.until(file, "the file is empty, and this run would "+harm)
		s.wantField("secrets/site", "data", password)
		s.write(file, content)
	}
	s.write("app/more.yaml", configMap("more", ""))
	s.becomes("configmaps/more", "kind", "ConfigMap")
	s.settles()
	watch.interrupt().exits(0)
	want(t, "the UID", s.uid("secrets/db"), uid)

	for _, blank := range []string{"", "\r\n", "\xff\xfe", "---\n", "null\n"} {
		s.write("app/db.yaml", blank)
		s.writesNothing(apply(), 1).says("app/db.yaml", "the file is empty", "put a comment in it")
	}
	// A run that could not prune does not make the next one trust the file.
	apply("--prune=false").exits(0)
	s.writesNothing(apply(), 1).says("the file is empty")

	s.write("app/db.yaml", "# moved to the team's own repository\n")
	s.write("app/never-had-content.yaml", "")
	apply().exits(0).says("2 pruned")
}

func TestEmptiedTemplateOrResourceIsAFaultyEdit(t *testing.T) {
	s := shared(t)
	list := s.list("addons:\n- {name: chart, source: {path: chart}}\n- {name: overlay, source: {path: overlay}}\n")
	s.write("chart/Chart.yaml", chartYAML("chart", ""))
	s.write("overlay/kustomization.yaml", "resources: [../base]\n")
	s.write("base/kustomization.yaml", "resources: [a.yaml, b.yaml]\nnamePrefix: base-\n")
	for _, folder := range []string{"chart/templates/", "base/"} {
		s.write(folder+"a.yaml", configMap("a", ""))
		s.write(folder+"b.yaml", configMap("b", ""))
	}
	s.as("admin", namespace)
	s.garboard("apply", list).exits(0)
	s.write("chart/templates/b.yaml", "")
	s.write("base/b.yaml", "")
	s.writesNothing(s.garboard("apply", list), 1).says("chart/templates/b.yaml: the file is empty", "base/b.yaml: the file is empty")
	s.garboard("apply", list, "--allow-mass-prune").exits(0).says("1 pruned")
}

func TestHarmHashedConfigPrunedEarly(t *testing.T) {
	s := sharedCase(t, "harm-hashed-config-pruned-early")
	s.copyCase()
	app := s.dir + "/app"
	s.name = "hk"
	s.as("admin", namespace)
	current := func() string {
		return "configmaps/" + s.field("deployments/web", "spec template spec containers 0 envFrom 0 configMapRef name")
	}
	s.apply(app).exits(0)
	s.rollOut("web")
	first := current()

	s.edit("app/kustomization.yaml", "info", "debug")
	s.diff(app).exits(1).says("has rolled out")
	s.apply(app).exits(0).says("1 kept", "it is pruned once Deployment hk/web has rolled out")
	// By now only the inventory knows who used it.
	s.writesNothing(s.apply(app), 0).says("1 kept")
	s.has(first)
	second := current()

	s.edit("app/kustomization.yaml", "debug", "trace")
	r := s.apply(app, "--wait=ready").start().untilCreated(1)
	eventually(t, "the Deployment is updated", func() bool { return current() != second })
	s.has(first, second)
	s.rollOut("web")
	r.exits(0).says("2 pruned")
	s.lacks(first, second)
}

func TestConfigStaysForWhateverStillNeedsIt(t *testing.T) {
	s := shared(t)
	uses := func(name, more string) string { return "{secretRef: {name: " + name + more + "}}" }
	secret := func(name string) string { return manifest("v1", "Secret", name, "") }
	rest := docs(namespace, manifest("v1", "ServiceAccount", "default", ""), workload("Deployment", "web", "", ", envFrom: ["+uses("needed", "")+", "+uses("spare", ", optional: true")+"]"))
	s.apply(docs(rest, secret("needed"), secret("spare"), secret("borrowed"))).exits(0)
	s.as("operator", manifest("v1", "Pod", "theirs", "spec: {containers: [{name: c, image: registry.invalid/c, envFrom: ["+uses("borrowed", "")+"]}]}"))
	s.apply(rest).exits(0).says("1 pruned, 2 kept", "Deployment "+s.name+"/web still needs it", "once Pod "+s.name+"/theirs no longer uses it")
	s.remove("pods/theirs")
	s.apply(rest).exits(0).says("1 pruned, 1 kept")
	s.garboard("delete", "--yes", s.name).exits(0)
	s.lacks("secrets/needed")
}

func TestHarmDeleteUnderDependents(t *testing.T) {
	s := sharedCase(t, "harm-delete-under-dependents")
	s.copyCase()
	s.as("admin", namespace)
	r := s.garboard("apply", "-n", s.name, s.dir).start().untilCreated(2)
	s.rollOut("op")
	r.exits(0)
	s.writesNothing(s.garboard("delete", "--yes", "op"), 1).says("add-on op is needed by add-on db", "--ignore-dependents")

	// An object with a finalizer needs the operator, whoever made it.
	s.garboard("delete", "--yes", "--orphan", "db").exits(0)
	s.patch("op", "dbs.example.com/main", `{"metadata": {"finalizers": ["example.com/drop"]}}`)
	s.writesNothing(s.garboard("delete", "--yes", "op"), 1).says("Db "+s.name+"/main", "finalizers")
	s.garboard("delete", "--yes", "--ignore-dependents", "op").exits(0)
	s.lacks("deployments/op")

	r = s.garboard("apply", "--adopt", "-n", s.name, s.dir).start().untilCreated(1)
	s.rollOut("op")
	r.exits(0)
	r = s.garboard("delete", "--yes", "op", "db").until("example.com/drop")
	s.has("deployments/op")
	s.patch("op", "dbs.example.com/main", `{"metadata": {"finalizers": null}}`)
	r.exits(0)
}

func TestHarmHelmKeepSpelling(t *testing.T) {
	s := sharedCase(t, "harm-helm-keep-spelling")
	s.copyCase()
	s.as("admin", namespace)
	s.write("vault/crds/bundled.yaml", configMap("bundled", ""))
	s.write("vault/templates/more.yaml", configMap(`spaced, annotations: {helm.sh/resource-policy: " KEEP "}`, ""),
		configMap("passing, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: 'before-hook-creation, hook-succeeded'}", ""))
	left := func(uninstall func()) string {
		uninstall()
		names := s.kubectl("get", "secrets,configmaps", "-o", "name")
		s.kubectl("delete", "secrets,configmaps", "--all")
		return names
	}
	byHelm := left(func() {
		tool(t, "helm", "install", "vault", s.dir+"/vault", "--kubeconfig", s.Kubeconfig(), "-n", s.name)
		tool(t, "helm", "uninstall", "vault", "--kubeconfig", s.Kubeconfig(), "-n", s.name)
	})
	byGarboard := left(func() {
		s.apply(s.dir+"/vault", "-n", s.name).exits(0)
		s.garboard("delete", "--yes", s.name).exits(0).says("1 pruned, 4 kept")
	})
	want(t, "what is left", byGarboard, byHelm)
}

func TestRefusedEditLeavesDriftRepairOn(t *testing.T) {
	s := shared(t)
	s.as("admin", namespace)
	s.write("app/a.yaml", configMap("a", "k: v"))
	s.write("app/b.yaml", configMap("b", "k: v"))
	app := filepath.Join(s.dir, "app")
	watch := s.apply(app, "--watch").until("Watching for changes")
	s.write("app/b.yaml", "")
	watch.until("the file is empty", "The last sound version is still kept")
	s.patch("kubectl-edit", "configmaps/a", `{"data": {"k": "changed"}}`)
	s.remove("configmaps/b")
	s.becomes("configmaps/a", "data k", "v")
	s.becomes("configmaps/b", "data k", "v")
	s.settles()
	watch.interrupt().exits(0)

	s.remove("configmaps/b")
	s.writesNothing(s.apply(app), 1).says("the file is empty, and this run would forget ConfigMap")
}
