package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"garboard.dev/garboard/test/sandbox"
)

const listHeader = "apiVersion: garboard.dev/v1alpha1\nkind: Addons\n"

// list writes the story's garboard.yaml, and returns its path.
func (s *story) list(body string) string {
	s.t.Helper()
	return s.write("garboard.yaml", listHeader+body)
}

// one lists the story's add-on, whose source is the folder app. Options are more fields, each with a leading comma.
func (s *story) one(options string) string {
	s.t.Helper()
	return s.list("addons:\n- {name: NS, namespace: NS, source: {path: app}" + options + "}\n")
}

func TestListIsTheDefaultAndCreatesItsNamespace(t *testing.T) {
	s := shared(t)
	s.write("app/a.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {mtu: "${vars.mtu}", own: "${vars.own}", flag: "${vars.flag}"}}`)
	s.list(`vars: {mtu: "1450", own: file, flag: file}
addons:
- {name: NS, namespace: NS, source: {path: app}, vars: {own: "mtu ${vars.mtu} on ${cluster.name}", flag: addon}}
`)
	apply := func() *run {
		r := s.garboard("apply", "--var", "flag=flag", "--cluster-name", "edge")
		r.cmd.Dir = s.dir
		return r
	}
	apply().exits(0).says("2 created")
	s.wantField("configmaps/a", "data", `{"flag":"flag","mtu":"1450","own":"mtu 1450 on edge"}`)
	s.writesNothing(apply(), 0).says("2 unchanged")
}

func TestNamespaceThatWasThereIsNotTouched(t *testing.T) {
	s := shared(t)
	s.as("admin", namespace)
	s.write("app/a.yaml", configMap("a", ""))
	s.garboard("apply", "--adopt", s.one("")).exits(0).says("1 created").neverSays("Namespace")
	s.wantField("namespaces/NS", "metadata labels garboard.dev/managed", "null")
	s.garboard("delete", "--yes", s.name).exits(0).neverSays("Namespace")
}

func TestMistakesInAListComeTogetherBeforeAnyWrite(t *testing.T) {
	s := shared(t)
	s.write("app/a.yaml", configMap("a", `k: "${cluster.dnsIp}"`))
	s.writesNothing(s.garboard("apply", s.list("addons:\n- name: NS\n  source: {path: app}\n  dependOn: [x]\n  prune: \"no\"\n")), 1).
		says(`garboard.yaml:6: the key "dependOn" is not known`, `Did you mean "dependsOn"?`, "garboard.yaml:7: addons[0].prune must be true or false")
	s.writesNothing(s.garboard("apply", s.one(`, healthChecks: [{kind: Widget, ready: "status.phase =="}]`)), 1).
		says("garboard.yaml:4: the health check is not valid CEL", "a.yaml:4: ${cluster.dnsIp} is not a cluster fact", "Did you mean dnsIP?")

	s.write("good/a.yaml", namespace, configMap("a", ""))
	s.write("app/a.yaml", configMap("b", `k: "${cluster.podCIDR}"`))
	s.writesNothing(s.garboard("apply", s.list("addons:\n- {name: NS-good, source: {path: good}}\n- {name: NS, source: {path: app}}\n")), 1).
		says("cannot discover ${cluster.podCIDR}", "--fact podCIDR=VALUE")
}

func TestDependsOnWaitsForReadinessButNotWithAFixedAddress(t *testing.T) {
	s := shared(t)
	s.write("cni/a.yaml", namespace, workload("Deployment", "cni", "", ""))
	s.write("dns/a.yaml", configMap("dns", ""), service("dns", "clusterIP: 10.96.77.1, ports: [{port: 53}]"))
	list := s.list("addons:\n- {name: NS-dns, source: {path: dns}, dependsOn: [NS-cni]}\n- {name: NS-cni, source: {path: cni}}\n")

	r := s.garboard("apply", list).until("1 object needs Deployment " + s.name + "/cni to be ready")
	s.has("services/dns")
	s.lacks("configmaps/dns")
	s.rollOut("cni")
	r.exits(0)
	s.has("configmaps/dns")
	command(t, "plan", list).exits(0).says("after add-on " + s.name + "-cni is ready: dependsOn")
}

func TestVarsFromWaitsAndHoldsUpOnlyItsAddon(t *testing.T) {
	s := shared(t)
	s.write("first/a.yaml", namespace, configMap("first", ""), configMap("moved", ""))
	s.write("app/a.yaml", configMap("a", `url: "${vars.url}"`))
	list := s.list(`varsFrom: [{name: url, kind: ConfigMap, object: NS/late, field: data.url}]
addons:
- {name: NS, source: {path: app}}
- {name: NS-first, source: {path: first}}
`)
	const waits = "/late, which does not exist yet"
	stopped := s.garboard("apply", "-o", "json", list).until(waits).interrupt().exits(3).says(`"code": "variable-missing"`)
	want(t, "objects created", len(stopped.named("created")), 3)

	// An object that moves to the add-on that waits must not be pruned meanwhile.
	uid := s.uid("configmaps/moved")
	s.write("first/a.yaml", namespace, configMap("first", ""))
	s.write("app/b.yaml", configMap("moved", ""))
	r := s.garboard("apply", list).until(waits)
	s.as("operator", configMap("late", "url: https://example.com"))
	r.exits(0)
	s.wantField("configmaps/a", "data url", "https://example.com")
	want(t, "the UID", s.uid("configmaps/moved"), uid)
}

func TestVariableFromASecretIsMaskedEverywhere(t *testing.T) {
	s := shared(t)
	secret := func(value string) {
		s.as("admin", docs(namespace, manifest("v1", "Secret", "db", "stringData: {password: "+value+"}")))
	}
	// The values, and their base64.
	hidden := []string{"first-s3cret", "other-s3cret", "Zmlyc3QtczNjcmV0", "b3RoZXItczNjcmV0", "FIRST-S3CRET"}
	secret("first-s3cret")
	s.write("app/a.yaml", configMap("a", `plain: visible, dsn: "db://u:{{ .password }}@db", coded: "{{ b64enc .password }}", loud: "{{ upper .password }}"`))
	list := s.one(", template: true, varsFrom: [{name: password, kind: Secret, object: NS/db, field: data.password}]")

	s.garboard("render", list).exits(0).says("plain: visible", "dsn: (hidden)").neverSays(hidden...)
	s.garboard("diff", list).exits(1).says("+  plain: visible").neverSays(hidden...)
	s.garboard("apply", "-o", "json", list).exits(0).neverSays(hidden...)
	s.wantField("configmaps/a", "data dsn", "db://u:first-s3cret@db")
	s.writesNothing(s.garboard("apply", list), 0)

	secret("other-s3cret")
	s.garboard("diff", list).exits(1).says("+  dsn: (hidden, changed)").neverSays(hidden...)
	s.write("app/b.yaml", manifest("v1", "Service", "b", `spec: {type: "{{ .password }}", ports: [{port: 1}]}`))
	s.garboard("apply", list).exits(1).says("spec.type: invalid").neverSays(hidden...)
	s.wantField("configmaps/a", "data dsn", "db://u:first-s3cret@db")
	s.must(os.Remove(filepath.Join(s.dir, "app/b.yaml")))
	s.garboard("apply", list).exits(0).neverSays(hidden...)
	s.wantField("configmaps/a", "data dsn", "db://u:other-s3cret@db")

	// The live object still holds the value when the source no longer does.
	s.write("app/a.yaml", configMap("a", "plain: visible"))
	s.garboard("diff", list).exits(1).says("-  dsn: (hidden)").neverSays(hidden...)
	if records := s.kubectl("get", "configmaps", "-n", "records-"+s.name, "-o", "yaml"); strings.Contains(records, "s3cret") {
		t.Errorf("the inventory holds the value:\n%s", records)
	}
}

func TestHealthCheckDecidesReadinessAndStatus(t *testing.T) {
	s := shared(t)
	s.write("app/a.yaml", widgets("", ""), widget("w", ""))
	list := s.one(`, healthChecks: [{kind: Widget, ready: "status.phase == 'Up'", failed: "status.phase == 'Broken'"}]`)
	r := s.garboard("apply", "--wait=ready", list).until("reads the field phase, which is not set yet")
	s.patch("operator", "widgets.NS.example.com/w", `{"status": {"phase": "Up"}}`)
	r.exits(0)
	s.garboard("status").exits(0)
	s.patch("operator", "widgets.NS.example.com/w", `{"status": {"phase": "Broken"}}`)
	s.garboard("status").exits(1).says("the failed check is true")
}

func TestListPoliciesHoldUnlessAFlagIsGiven(t *testing.T) {
	s := shared(t)
	s.write("app/a.yaml", configMap("a", ""), configMap("b", ""))
	list := s.one(", prune: false")
	s.garboard("apply", list).exits(0)
	s.write("app/a.yaml", configMap("a", ""))
	s.garboard("apply", list).exits(0).says("pruning is off")
	s.has("configmaps/b")
	s.garboard("apply", "--prune", list).exits(0)
	s.lacks("configmaps/b")
}

func TestAddonDroppedFromTheListIsReportedAndKept(t *testing.T) {
	s := shared(t)
	s.write("app/a.yaml", configMap("a", ""))
	s.write("old/a.yaml", configMap("old", ""))
	s.garboard("apply", s.list("addons:\n- {name: NS, namespace: NS, source: {path: app}}\n- {name: old, namespace: NS, source: {path: old}}\n")).exits(0)
	s.garboard("apply", s.one("")).exits(0).says("add-on old is no longer listed", "garboard delete old")
	s.has("configmaps/old")
	s.garboard("delete", "--yes", "old").exits(0)
	s.garboard("apply", s.one("")).exits(0).neverSays("no longer listed")
}

func TestWaitForWebhooksOffAppliesCustomResourcesFirst(t *testing.T) {
	s := shared(t)
	s.write("app/a.yaml", widgets("", ""), widget("w", ""), service("hook", "ports: [{port: 443}]"), webhook("NS.example.com", "widgets", nil))
	s.garboard("apply", s.one(", waitForWebhooks: false")).exits(0)
	s.has("widgets.NS.example.com/w")
}

func TestFactsAreDiscovered(t *testing.T) {
	t.Parallel()
	for name, assets := range map[string]func(testing.TB) string{"newest": func(testing.TB) string { return "" }, "oldest": sandbox.Oldest} {
		t.Run(name, func(t *testing.T) {
			s := private(t, "facts", sandbox.Options{Assets: assets(t), ServiceRange: "10.32.0.0/24"})
			var data []string
			for fact := range strings.FieldsSeq("name uid id version apiHost apiPort serviceCIDR dnsIP podCIDR labels.env") {
				data = append(data, fmt.Sprintf(`%s: "${cluster.%[1]s}"`, fact))
			}
			source := docs(namespace, configMap("a", strings.Join(data, ", ")))
			s.apply(source).exits(1).says("${cluster.name}", "--cluster-name", "--api-endpoint", "${cluster.podCIDR}", "${cluster.labels.env}").neverSays("${cluster.dnsIP}")

			s.as("kubeadm", `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-system, name: kubeadm-config},
  data: {ClusterConfiguration: "{clusterName: edge, networking: {podSubnet: 10.244.0.0/16}}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kube-public, name: cluster-info},
  data: {kubeconfig: "clusters: [{cluster: {server: 'https://api.example.com:6443'}}]"}}
`)
			s.apply(source, "--fact", "labels.env=prod").exits(0)
			var got map[string]string
			s.must(json.Unmarshal([]byte(s.field("configmaps/a", "data")), &got))
			for fact, value := range map[string]string{
				"name": "edge", "uid": string(s.uid("namespaces/kube-system")), "apiHost": "api.example.com", "apiPort": "6443",
				"serviceCIDR": "10.32.0.0/24", "dnsIP": "10.32.0.10", "podCIDR": "10.244.0.0/16", "labels.env": "prod",
			} {
				want(t, fact, got[fact], value)
			}
			want(t, "the version is the server's", strings.HasPrefix(got["version"], fmt.Sprintf("v1.%d.", s.Minor())), true)
			want(t, "the length of the id", len(got["id"]), 13)

			s.apply(source, "--fact", "labels.env=prod", "--api-endpoint", "kubeconfig").exits(0)
			want(t, "the endpoint", "https://"+s.field("configmaps/a", "data apiHost")+":"+s.field("configmaps/a", "data apiPort"), s.URL())
		})
	}
}

func TestCheckFindsWhatAppliesCleanly(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, service("holder", "clusterIP: 10.96.77.2, ports: [{port: 1}]")))
	source := s.path(docs(
		workload("Deployment", "app", "", ", args: [--dns=__DNS_SERVER__]"),
		service("outside", "clusterIP: 10.3.0.10, ports: [{port: 1}]"),
		service("taken", "clusterIP: 10.96.77.2, ports: [{port: 1}]"),
		manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "b",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}\nsubjects: [{kind: ServiceAccount, namespace: NS, name: nobody}]"),
		manifest("networking.k8s.io/v1beta1", "Ingress", "old", ""),
	))
	s.writesNothing(s.garboard("check", source), 1).says("__DNS_SERVER__", "outside the Service range 10.96.0.0/16", "/holder holds",
		"/nobody, which nothing creates", "Move it to networking.k8s.io/v1", "Checked 5 objects against the cluster: 4 errors, 1 warning.")
	s.garboard("check", "--offline", "-o", "json", source).exits(1).says(`"rule": "placeholder"`).neverSays("service-address")
	s.apply(workload("Deployment", "app", "", ", args: [--dns=__DNS_SERVER__]")).exits(0).says("Warning: ", "still has the placeholder __DNS_SERVER__")
}

func TestMaskHoldsInNamesMessagesAndChains(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, manifest("v1", "Secret", "db", "stringData: {password: Hunter2Secret, ip: 10.96.77.3}"), service("holder", "clusterIP: 10.96.77.3, ports: [{port: 1}]")))
	list := s.one(`, template: true, varsFrom: [{name: pw, kind: Secret, object: NS/db, field: data.password},
  {name: ip, kind: Secret, object: NS/db, field: data.ip}, {name: copy, kind: ConfigMap, object: NS/a, field: data.k}]`)
	with := func(verb string, documents ...string) *run {
		s.write("app/a.yaml", documents...)
		return s.garboard(verb, list)
	}
	hidden := []string{"Hunter2Secret", "hunter2secret", "10.96.77.3"}
	a := configMap("a", "k: {{ .pw }}")
	with("apply", a, service("b", "clusterIP: {{ .ip }}, ports: [{port: 1}]")).exits(1).says("is held by Service").neverSays(hidden...)
	with("render", configMap("b", "k: {{ .copy }}")).exits(0).neverSays(hidden...)
	for _, check := range []string{"", `{{ if not (hasPrefix "H" .pw) }}{{ fail "no" }}{{ end }}`} {
		with("apply", a, check+configMap("c-{{ lower .pw }}", "")).exits(1).says("Names cannot be masked").neverSays(hidden...)
	}
	ignoring := annotated("a", "ignore-fields", "data.k")
	with("apply", configMap(ignoring, "k: none")).exits(0)
	with("diff", configMap(ignoring, "k: none, other: new")).exits(1).neverSays(hidden...)
}

func TestDNSAddressIsOneFact(t *testing.T) {
	s := shared(t)
	source := docs(namespace, configMap("a", `dns: "${cluster.dnsIP}"`))
	s.apply(source, "--dns-ip", "10.96.0.53").exits(0)
	s.wantField("configmaps/a", "data dns", "10.96.0.53")
	s.diff(source, "--dns-ip", "10.96.0.53").exits(0)
	s.diff(source).exits(1).says("+  dns: 10.96.0.10")
	s.apply(source, "--dns-ip", "10.96.0").exits(2).says("must be an IP address")
}

func TestFactOverridesTheFlagsThatStateOne(t *testing.T) {
	t.Parallel()
	r := command(t, "render", "--offline", "--name", "x", "-", "--fact", "name=fact", "--fact", "dnsIP=10.0.0.1", "--fact", "apiHost=fact",
		"--cluster-name", "flag", "--dns-ip", "10.0.0.2", "--api-endpoint", "flag:6443")
	r.cmd.Stdin = strings.NewReader(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: "${cluster.name} ${cluster.dnsIP} ${cluster.apiHost}"}}`)
	r.exits(0).says("k: fact 10.0.0.1 fact")
}
