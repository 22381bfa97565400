package e2e_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
	"garboard.dev/garboard/test/sandbox"
)

func TestDeadAndHangingClustersDelayNoOther(t *testing.T) {
	f, _ := running(t)
	// There are more of them than the controller has workers.
	hanging := f.a.Proxy(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	})
	for i := range 20 {
		f.put(f.entry(fmt.Sprint("0-hanging-", i), hanging, ""))
	}
	f.put(f.entry("0-dead", f.a.KubeconfigVia(t, "https://"+freeAddress(t)), ""))
	f.put(version("1"), addonSet("base", app("app"), "rollout: {maxUnavailable: 1}"))
	f.awaitVersions("1 1 1")
	f.awaitSet("base", "Unreachable", "21 of 24")
	f.put(version("2"))
	f.awaitVersions("2 2 2")
}

func TestClusterIsAwaitedAndGetsEverythingAgainWhenRecreated(t *testing.T) {
	f := inFleet(t)
	booting := sandbox.Unstarted(t, sandbox.Options{})
	f.put(f.entry("a", booting.Kubeconfig(), ""), version("1"), addonSet("base", app("app"), ""))
	f.controller()
	f.awaitBinding("base", "a", "Unreachable", "connection refused")
	f.must(booting.Start(t.Context()))
	f.awaitSet("base", "Ready")
	on(t, booting, f.name).has("configmap/app")

	uid := f.binding("base", "a").Status.ClusterUID
	booting.Stop()
	f.register("a", f.a, "")
	f.awaitVersions("1 - -")
	eventually(t, "the binding names the new cluster", func() bool {
		return f.binding("base", "a").Status.ClusterUID == string(f.a.uid("namespace/kube-system"))
	})
	want(t, "the first cluster had another UID", uid != "" && uid != f.binding("base", "a").Status.ClusterUID, true)
}

func TestRotatedKubeconfigIsFollowed(t *testing.T) {
	f := inFleet(t)
	f.put(f.entry("a", f.a.KubeconfigFor(t, "before-rotation", "system:masters"), ""), version("1"), addonSet("base", app("app"), ""))
	f.controller()
	f.awaitSet("base", "Ready")
	eventually(t, "the new identity repairs drift", func() bool {
		return len(f.a.requests(func() {
			f.register("a", f.a, "")
			f.a.remove("configmap/app")
			f.awaitVersions("1 - -")
		}).Writes()) > 0
	})
}

func TestTwoEntriesForOneClusterAreReported(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.register("twin", f.a, "")
	f.put(version("${cluster.name}"), addonSet("base", app("app"), "deletionPolicy: Delete"))
	f.controller()
	f.awaitBinding("base", "twin", "Unreachable", "it is the same cluster as a")
	f.keepsVersions("a - -")
	f.unmatch("twin")
	want(t, "what the clusters have", f.versions(), "a - -")

	f.register("twin", f.a, "")
	f.awaitBinding("base", "twin", "Unreachable")
	f.remove("secret/a")
	f.awaitVersions("twin - -")
}

func TestKubeconfigsThatRunOrReadAnythingAreRefused(t *testing.T) {
	f := inFleet(t)
	token := regexp.MustCompile(`token: .*`)
	plain, trace := f.read(f.a.Kubeconfig()), filepath.Join(f.dir, "trace")
	cases := map[string][2]string{
		"exec":    {token.ReplaceAllString(plain, "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: /usr/bin/touch, args: ["+trace+"]}"), "plugin"},
		"oidc":    {token.ReplaceAllString(plain, "auth-provider: {name: oidc}"), "plugin"},
		"token":   {token.ReplaceAllString(plain, "tokenFile: "+f.write("token", token.FindString(plain)[len("token: "):])), "names a file"},
		"key":     {token.ReplaceAllString(plain, "client-key: "+trace), "names a file"},
		"ca":      {regexp.MustCompile(`certificate-authority-data: .*`).ReplaceAllString(plain, "certificate-authority: "+f.write("ca", string(f.a.CA()))), "names a file"},
		"empty":   {"apiVersion: v1\nkind: Config\n", "current-context"},
		"garbage": {"users: [hunter2-value\n", "not hold a valid kubeconfig"},
	}
	for name, c := range cases {
		f.put(f.entry(name, f.write(name+".yaml", c[0]), ""))
	}
	f.put(version("1"), addonSet("base", app("app"), ""))
	controller := f.controller()
	for name, c := range cases {
		f.awaitBinding("base", name, "Unreachable", c[1])
	}
	want(t, "what the clusters have", f.versions(), "- - -")
	if found, _ := filepath.Glob(trace); len(found) > 0 {
		t.Error("the plugin ran")
	}
	controller.neverSays("hunter2-value")
	f.fleet("status").exits(1).neverSays("hunter2-value")
}

func TestSetsReadNothingOfTheControllers(t *testing.T) {
	server, elsewhere := remote.NewFiles(t), remote.NewFiles(t)
	f, controller := running(t, "--allowed-source-hosts", strings.TrimPrefix(server.URL, "https://"))
	private := f.write("private/leak.yaml", configMap("leak", "k: from-a-file"))
	f.write("private/kustomization.yaml", "resources: [leak.yaml]\n")
	chart := func(name, template string) string {
		packed := remote.Tree{"templates/a.yaml": nameMark.ReplaceAllString(configMap("leak", template), f.name)}.Chart(t, "chart", "1.0.0")
		return manifest("v1", "ConfigMap", name, "binaryData: {chart.tgz: "+f.encoded(f.write(name+".tgz", string(packed)))+"}")
	}
	f.put(strings.ReplaceAll(namespace, "NS", "NS-other"), strings.Replace(sourceOf("foreign", configMap("leak", "k: v")), "namespace: NS", "namespace: NS-other", 1),
		configMap("overlay", fmt.Sprintf("kustomization.yaml: %q", "resources: [../../../../../../../../../.."+filepath.Dir(private)+"]")),
		configMap("generator", fmt.Sprintf("kustomization.yaml: %q", "configMapGenerator: [{name: leak, namespace: NS, files: ["+private+"]}]")),
		sourceOf("template", configMap("leak", `k: '{{ env "CONTROLLER_SECRET" }}'`)), chart("env", `k: '{{ env "CONTROLLER_SECRET" }}'`), chart("chart", "k: v"),
		sourceOf("plain", configMap("leak", "k: v")),
		manifest("v1", "ServiceAccount", "robot", ""),
		manifest("v1", "Secret", "token, annotations: {kubernetes.io/service-account.name: robot}", "type: kubernetes.io/service-account-token"),
		manifest("v1", "Secret", "ca", fmt.Sprintf("stringData: {ca.crt: %q}", server.CA())))
	with := func(addon, more string) string { return strings.TrimSuffix(addon, "}") + ", " + more + "}" }
	fetching := func(address, secret string) string {
		return fmt.Sprintf("{name: remote, source: {url: %q, secretRef: {name: %s}}}", address, secret)
	}
	leak := []byte(nameMark.ReplaceAllString(configMap("leak", "k: v"), f.name))
	cases := map[string][2]string{
		"foreign":   {app("foreign"), "does not exist"},
		"overlay":   {app("overlay"), "outside the source"},
		"generator": {app("generator"), "outside the source"},
		"template":  {with(app("template"), "template: true"), `"env"`},
		"values":    {with(app("chart"), "valuesFiles: ["+private+"]"), "outside the source"},
		"patch":     {with(app("plain"), "patches: [{path: "+private+"}]"), "outside the source"},
		"token":     {"{name: token, source: {secret: {name: token}}}", "no set may use"},
		"login":     {fetching(server.Put("leak.yaml", leak), "a"), "no set may use"},
		"host":      {fetching(elsewhere.Put("leak.yaml", leak), "ca"), "is not allowed"},
	}
	for name, c := range cases {
		f.put(addonSet(name, c[0], ""))
	}
	for name, c := range cases {
		f.awaitSet(name, "SourceError", c[1])
	}
	// A chart is rendered for each cluster.
	f.put(addonSet("env", app("env"), ""))
	f.awaitBinding("env", "a", "Failed", `"env" not defined`)
	// Nor does what a cluster's owner writes lead to another file of the source.
	f.put(f.entry("b", f.b.ownKubeconfig(), "}, annotations: {facts.garboard.dev/labels.size: x/../theirs"))
	for _, key := range []string{"valuesFiles", "varsFiles"} {
		name := strings.ToLower(key)
		addon := fmt.Sprintf(`{name: %s, source: {configMap: {name: chart}}, %s: ["own-${cluster.labels.size}.yaml"], values: {a: "${vars.a:-b}"}}`, name, key)
		f.put(addonSet(name, addon, ""))
		f.awaitBinding(name, "b", "Failed", `has a value with ".."`)
	}
	want(t, "the requests to the other host", len(elsewhere.Requests()), 0)
	f.a.lacks("configmap/leak")
	f.fleet("status").exits(1).neverSays("from-a-file", "from-the-environment")
	controller.neverSays("from-a-file", "from-the-environment")

	f.a.as("admin", namespace)
	f.put(addonSet("host", fetching(server.URL+"/leak.yaml", "ca"), ""))
	f.a.becomes("configmap/leak", "data k", "v")
}

func TestSecretSourceShowsNowhere(t *testing.T) {
	f, controller := running(t)
	source := func(documents ...string) string {
		return manifest("v1", "Secret", "app", fmt.Sprintf("stringData: {all: %q}", docs(append(documents, namespace)...)))
	}
	f.put(source(configMap("app", "k: hunter2-value")), addonSet("base", "{name: app, source: {secret: {name: app}}}", ""))
	f.awaitSet("base", "Ready")
	want(t, "what the clusters have", f.versions(), "hunter2-value hunter2-value hunter2-value")

	// The server's refusal quotes the value.
	next := source(configMap("app", "k: hunter3-value"), service("app", "type: hunter3-value"))
	f.fleet("diff", f.path(next)).exits(2).says("(hidden, changed)").neverSays("hunter")
	f.put(next)
	f.awaitSet("base", "Halted", "spec.type: invalid")
	f.awaitEvent("Halted")
	for _, wrong := range []string{service("app", "clusterIP: hunter4"), configMap("app", `k: "${vars.hunter5}"`)} {
		f.fleet("diff", f.path(source(wrong))).exits(2).says("secret/app/all:4", "may quote the Secret").neverSays("hunter")
	}
	for _, text := range []string{f.kubectl("get", "garboard,events", "-o", "yaml"), f.a.kubectl("get", "cm", "-n", "records-"+f.name, "-o", "yaml"), controller.output()} {
		if strings.Contains(text, "hunter") {
			t.Errorf("the value shows in:\n%s", text)
		}
	}
}

func TestImpersonationLimitsASet(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.a.as("admin", docs(namespace,
		manifest("rbac.authorization.k8s.io/v1", "Role", "team", `rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]`),
		manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "team", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}\nsubjects: [{kind: Group, name: team}]")))
	f.put(sourceOf("app", configMap("app", `k: "1"`), manifest("v1", "ServiceAccount", "robot", "")),
		strings.Replace(addonSet("base", app("app"), "impersonate: {user: deployer, groups: [team]}"), "records-NS", "NS", 1))
	f.controller()
	f.awaitBinding("base", "a", "Failed", `User "deployer" cannot`)
	want(t, "what the clusters have", f.versions(), "1 - -")
	f.a.lacks("serviceaccount/robot")

	// A failure is tried again, because its cure may show on no watch.
	f.a.patch("admin", "role/team", `{"rules": [{"apiGroups": [""], "resources": ["configmaps", "serviceaccounts"], "verbs": ["*"]}]}`)
	f.awaitSet("base", "Ready")
}
