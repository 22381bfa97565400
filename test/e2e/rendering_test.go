package e2e_test

import (
	"maps"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/object"
)

// annotatedPods is a Deployment that uses the ConfigMap settings and the Secret login.
func annotatedPods(annotations string) string {
	pods := workload("Deployment", "app", "", ", envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: login}}]")
	return strings.Replace(pods, "{labels: {app: app}}", "{labels: {app: app}, annotations: {"+annotations+"} }", 1)
}

func (s *story) generation() int64 { return s.get("deployments/app").GetGeneration() }

func (s *story) podTemplate() string { return s.field("deployments/app", "spec template") }

func TestReleaseIsupgradeNeverTrue(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	s.chart(configMap("etcd", `state: {{ ternary "new" "existing" .Release.IsInstall }}, revision: "{{ .Release.Revision }}"`),
		"{{ if .Release.IsUpgrade }}\n"+job("migrate, annotations: {helm.sh/hook: post-upgrade}", "migrate:{{ .Values.tag }}", "")+"{{ end }}\n")
	apply := func(tag string) *run { return s.garboard("apply", "--wait=ready", s.one(", values: {tag: "+tag+"}")) }
	apply("one").exits(0)
	s.writesNothing(apply("one"), 0)
	s.wantField("configmaps/etcd", "data", `{"revision":"1","state":"new"}`)
	// Only an upgrade's rendering has that value.
	s.garboard("render", s.one(", values: {tag: two}")).exits(0).says("migrate:two", "state: existing")
	apply("two").exits(0)
	s.wantField("configmaps/etcd", "data", `{"revision":"2","state":"existing"}`)
	s.writesNothing(apply("two"), 0)
	want(t, "the Jobs", jobs.take(), "migrate")
	s.garboard("status").exits(0).says("1.0.0, release 2")
}

func TestReleaseInstallOnlyFieldReverted(t *testing.T) {
	s := shared(t)
	guard := webhook("absent.example.com", "things", nil) + "  {{- if not .Release.IsUpgrade }}\n  failurePolicy: Ignore\n  {{- end }}\n"
	apply := func(version string, flags ...string) *run {
		list := s.chart(guard, configMap("main", "v: "+version+"{{ if .Release.IsInstall }}, bootstrap: now{{ end }}"), "{{ if .Release.IsInstall }}\n"+configMap("first", "")+"{{ end }}\n")
		return s.garboard(append([]string{"apply", list}, flags...)...)
	}
	const hook = "validatingwebhookconfigurations/NS"
	apply("one").exits(0)
	s.wantField(hook, "webhooks 0 failurePolicy", "Ignore")
	s.as("operator", "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [{name: check.NS.example.com, failurePolicy: Fail}]}\n")
	s.remove("configmaps/first")
	s.garboard("status").exits(0)
	s.writesNothing(apply("one"), 0)

	// Neither a repair nor an upgrade takes it back.
	s.patch("someone", hook, `{"metadata": {"labels": {"garboard.dev/managed": null}}}`)
	apply("one", "--reapply").exits(0)
	s.wantField(hook, "webhooks 0 failurePolicy", "Fail")
	s.wantField("configmaps/main", "data bootstrap", "now")
	s.lacks("configmaps/first")
	apply("two").exits(0)
	s.wantField(hook, "webhooks 0 failurePolicy", "Fail")
	s.wantField("configmaps/main", "data", `{"v":"two"}`)
}

func TestReleaseRollAnnotationFrozen(t *testing.T) {
	for name, annotation := range map[string]string{"random": "{{ randAlphaNum 6 }}", "time": "{{ now }}", "revision": "{{ .Release.Revision }}"} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			apply := func(level string) *run {
				return s.garboard("apply", s.chart(annotatedPods(`restart: "`+annotation+`"`), configMap("settings", "level: "+level), manifest("v1", "Secret", "login", "stringData: {p: x{{ randAlphaNum 16 }}}")))
			}
			apply("info").exits(0)
			first, password := s.podTemplate(), s.field("secrets/login", "data")
			s.writesNothing(apply("info"), 0)
			apply("debug").exits(0)
			second := s.podTemplate()
			want(t, "that the pods roll", second != first, true)
			s.writesNothing(apply("debug"), 0)

			s.edit("app/Chart.yaml", "1.0.0", "1.0.1")
			s.garboard("apply", s.one("")).exits(0)
			want(t, "that a new version rolls them", s.podTemplate() != second, true)
			s.garboard("rollback", s.name, "1").exits(0)
			want(t, "the pod template", s.podTemplate(), first)
			s.writesNothing(apply("info"), 0)
			s.wantField("secrets/login", "data", password)
		})
	}
}

func TestTimeInASecretIsNotRenewed(t *testing.T) {
	s := shared(t)
	apply := func(level string) {
		s.garboard("apply", s.chart(configMap("settings", "level: "+level), manifest("v1", "Secret", "login", `stringData: {p: "{{ now | toString | sha256sum }}"}`))).exits(0)
	}
	apply("info")
	password := s.field("secrets/login", "data")
	apply("debug")
	s.wantField("secrets/login", "data", password)
}

func TestReleaseSecondRunRolls(t *testing.T) {
	s := shared(t)
	s.write("app/templates/_pw.tpl", `{{- define "pw" }}{{ with lookup "v1" "Secret" "NS" "login" }}{{ .data.password }}{{ else }}{{ randAlphaNum 12 | b64enc }}{{ end }}{{ end }}`)
	list := s.chart(annotatedPods(`sum: '{{ include "pw" . | sha256sum }}'`), manifest("v1", "Secret", "login", `data: {password: {{ include "pw" . }} }`))
	s.garboard("apply", list).exits(0)
	s.garboard("diff", list).exits(0)
	s.writesNothing(s.garboard("apply", list), 0)
	want(t, "the generation", s.generation(), 1)
}

func TestChartThatFindsNoSecretStillBootstraps(t *testing.T) {
	s := shared(t)
	list := s.chart(manifest("v1", "Secret", "login", "stringData: {p: x{{ randAlphaNum 16 }}}"), configMap("main", `mode: {{ if lookup "v1" "Secret" "NS" "login" }}join{{ else }}bootstrap{{ end }}`))
	s.garboard("apply", list).exits(0)
	s.wantField("configmaps/main", "data mode", "bootstrap")
}

func TestReleaseOwnCrdsCapabilities(t *testing.T) {
	s := shared(t)
	s.write("app/crds/widgets.yaml", widgets("", ""))
	list := s.chart(`{{ if not (.Capabilities.APIVersions.Has "NS.example.com/v1/Widget") }}{{ fail "no widgets" }}{{ end }}` + widget("w", ""))
	s.garboard("apply", list).exits(0)
	s.has("widgets.NS.example.com/w")
	s.writesNothing(s.garboard("apply", list), 0)
}

func TestChartSeesTheCRDsOfItsTemplates(t *testing.T) {
	s := shared(t)
	list := s.chart(widgets("", ""), `{{ if .Capabilities.APIVersions.Has "NS.example.com/v1" }}`+widget("w", "")+"{{ end }}\n")
	s.garboard("apply", list).exits(0)
	s.has("widgets.NS.example.com/w")
	s.writesNothing(s.garboard("apply", list), 0)
}

func TestReleaseSecretEmptyValue(t *testing.T) {
	s := shared(t)
	list := s.chart(manifest("v1", "Secret", "mailer", "data:\n  password: {{ b64enc \"\" }}\n"))
	s.garboard("apply", list).exits(0)
	s.wantField("secrets/mailer", "data", `{"password":""}`)
	s.writesNothing(s.garboard("apply", list), 0)
}

func TestNotesAreShownWithoutSecrets(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, manifest("v1", "Secret", "given", "stringData: {token: Given-token-1, looked: Looked-up-1}")))
	s.write("app/templates/NOTES.txt", "Welcome to {{ .Release.Name }}.\x1b[2J\nToken: {{ .Values.token | upper | b32enc }}\nStated: {{ .Values.stated }}\n"+
		`Looked: {{ (lookup "v1" "Secret" "NS" "given").data.looked | b64dec }}`)
	s.chart(manifest("v1", "Secret", "login", `stringData: {password: "{{ .Values.stated }}"}`))
	list := s.one(`, values: {token: "${vars.token}", stated: Stated-password-1}, varsFrom: [{name: token, kind: Secret, object: NS/given, field: data.token}]`)
	s.garboard("apply", list).exits(0).says("| Welcome to "+s.name, "| Token: (hidden)", "| Stated: (hidden)", "| Looked: (hidden)").neverSays("\x1b", "-1\n")
	s.garboard("apply", list).exits(0).neverSays("Welcome")
}

func TestRestartOnChange(t *testing.T) {
	s := shared(t)
	apply := func(level, password, other string) *run {
		s.write("app/all.yaml", annotatedPods(""), configMap("settings", "level: "+level), configMap("other", "k: "+other), manifest("v1", "Secret", "login", "stringData: {p: "+password+"}"))
		return s.garboard("apply", s.one(", restartOnChange: true"))
	}
	apply("info", "one", "a").exits(0)
	s.writesNothing(apply("info", "one", "a"), 0)
	apply("info", "one", "b").exits(0)
	want(t, "the generation", s.generation(), 1)
	first := s.podTemplate()
	apply("debug", "one", "b").exits(0)
	second := s.podTemplate()
	apply("debug", "two", "b").exits(0)
	want(t, "that each change rolls the pods", first != second && second != s.podTemplate(), true)
	s.garboard("rollback", s.name, "1").exits(0)
	want(t, "the pod template", s.podTemplate(), first)

	// Were there no key, another cluster would have the same digest, and anyone could guess the password from it.
	s.remove(generatedSecret)
	apply("info", "one", "a").exits(0)
	want(t, "that the digest has a key", s.podTemplate() != first && strings.Contains(first, object.AnnotationConfig), true)
}

func TestRollbackRestartsPodsForTheCredentialsThatItApplies(t *testing.T) {
	s := shared(t)
	rotate := func(password string) {
		s.as("admin", docs(namespace, manifest("v1", "Secret", "given", "stringData: {p: "+password+"}")))
	}
	apply := func(other string) *run {
		s.write("app/all.yaml", annotatedPods(""), configMap("settings", "level: info"), configMap("other", "k: "+other), manifest("v1", "Secret", "login", `stringData: {p: "${vars.p}"}`))
		return s.garboard("apply", s.one(", restartOnChange: true, varsFrom: [{name: p, kind: Secret, object: NS/given, field: data.p}]")).exits(0)
	}
	rotate("first-password")
	apply("a")
	apply("b")
	rotate("second-password")
	s.garboard("rollback", s.name).exits(0)
	want(t, "the generation", s.generation(), 2)
	apply("b")
	s.garboard("rollback", s.name, "1").exits(0)
	want(t, "the generation", s.generation(), 2)
}

func TestHelmReleaseKeepsItsPasswordsPodsAndRevision(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	s.chart(annotatedPods(`roll: "{{ randAlphaNum 8 }}", at: "{{ now }}"`), configMap("settings", `revision: "{{ .Release.Revision }}", level: "{{ .Values.level }}"`),
		`{{ $ca := genCA "ca" 365 }}{{ $leaf := genSignedCert (.Values.host | default "a") nil nil 365 $ca }}`+
			manifest("v1", "Secret", "login", `stringData: {conf: "user={{ randAlpha 12 }} password={{ randAlphaNum 20 }}", ca: {{ quote $ca.Cert }}, crt: {{ quote $leaf.Cert }}, key: {{ quote $leaf.Key }} }`),
		hookJob("migrate", "pre-install,pre-upgrade", ""))
	for _, verb := range []string{"install", "upgrade"} {
		tool(t, "helm", verb, s.name, s.dir+"/app", "--kubeconfig", s.Kubeconfig(), "-n", s.name, "--set", "level=info", "--create-namespace")
	}
	jobs.take()
	pods, data := s.podTemplate(), s.data("secrets/login")
	list := s.one(", values: {level: info}")
	s.garboard("apply", list).exits(0).says("--adopt")
	s.garboard("apply", "--adopt", list).exits(0)
	s.writesNothing(s.garboard("apply", list), 0)
	s.garboard("apply", "--reapply", list).exits(0)
	want(t, "the pod template", s.podTemplate(), pods)
	want(t, "that the Secret stays", maps.Equal(s.data("secrets/login"), data), true)
	want(t, "the Jobs", jobs.take(), "")
	want(t, "the history", s.releases(), "2 adopt deployed")

	// The authority's key was never stored, so another name takes a new authority.
	s.garboard("apply", s.one(", values: {level: debug, host: b}")).exits(0)
	now := s.data("secrets/login")
	want(t, "that the password stays", now["conf"] == data["conf"], true)
	want(t, "that both certificates are new", now["ca"] != data["ca"] && now["crt"] != data["crt"], true)
	s.wantField("configmaps/settings", "data revision", "3")
	want(t, "the Jobs", jobs.take(), "migrate")
}

func TestAdoptedReleaseRunsItsDeleteHooksAndInstallsAgain(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	list := s.chart(annotatedPods(`roll: "{{ randAlphaNum 8 }}"`), hookJob("init", "pre-install", ""), hookJob("wipe", "pre-delete", ""))
	tool(t, "helm", "install", s.name, s.dir+"/app", "--kubeconfig", s.Kubeconfig(), "-n", s.name, "--create-namespace")
	pods := s.podTemplate()
	s.garboard("apply", "--adopt", list).exits(0)
	want(t, "the pod template", s.podTemplate(), pods)
	s.garboard("delete", "--yes", s.name).exits(0).neverSays("do not run")
	s.lacks("jobs/init")
	s.garboard("apply", list).exits(0)
	want(t, "the Jobs", jobs.take(), "init wipe init")
}

func TestHelmReleaseWithOtherValuesIsUpgraded(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	s.chart(configMap("settings", `upgrade: "{{ .Release.IsUpgrade }}", level: "{{ .Values.level }}"`), hookJob("init", "pre-install", ""), hookJob("migrate", "pre-upgrade", ""))
	tool(t, "helm", "install", s.name, s.dir+"/app", "--kubeconfig", s.Kubeconfig(), "-n", s.name, "--set", "level=info", "--create-namespace")
	s.garboard("apply", "--adopt", s.one(", values: {level: debug}")).exits(0)
	want(t, "the Jobs", jobs.take(), "init migrate")
	s.wantField("configmaps/settings", "data upgrade", "true")
	want(t, "the history", s.releases(), "2 upgrade deployed")
}
