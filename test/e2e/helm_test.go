package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/test/remote"
	"garboard.dev/garboard/test/testenv"
)

// tool runs helm or kustomize, away from the developer's own settings.
func tool(t *testing.T, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, name), args...)
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir()}, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// byName reads YAML documents, less the namespace and the marks that Garboard adds.
func byName(t *testing.T, text string) map[string]string {
	t.Helper()
	objects := map[string]string{}
	for document := range strings.SplitSeq("\n"+text, "\n---\n") {
		var o unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document+"\n"), &o.Object); err != nil {
			t.Fatal(err)
		} else if o.Object == nil {
			continue
		}
		unstructured.RemoveNestedField(o.Object, "metadata", "namespace")
		for field, key := range map[string]string{"labels": "garboard.dev/managed", "annotations": "garboard.dev/digest"} {
			unstructured.RemoveNestedField(o.Object, "metadata", field, key)
			if rest, _, _ := unstructured.NestedMap(o.Object, "metadata", field); len(rest) == 0 {
				unstructured.RemoveNestedField(o.Object, "metadata", field)
			}
		}
		content, _ := json.MarshalIndent(o.Object, "", " ")
		objects[o.GetKind()+"/"+o.GetName()] = string(content)
	}
	return objects
}

func wantSameObjects(t *testing.T, theirs string, ours *run, count int) {
	t.Helper()
	got := byName(t, ours.exits(0).stdout.String())
	if diff := cmp.Diff(byName(t, theirs), got); diff != "" {
		t.Errorf("(-theirs +ours):\n%s", diff)
	}
	want(t, "objects", len(got), count)
}

func chartYAML(name, more string) string {
	return "apiVersion: v2\nversion: 1.0.0\nname: " + name + "\n" + more
}

func TestChartFromHelmCreateRendersAsWithHelm(t *testing.T) {
	t.Parallel()
	chart := filepath.Join(t.TempDir(), "web")
	tool(t, "helm", "create", chart)
	wantSameObjects(t, tool(t, "helm", "template", "web", chart, "--no-hooks"), command(t, "render", chart), 3)
}

func TestChartWithSubchartsAndHooksRendersAsWithHelm(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	settings := func(name string) string {
		return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-" + name +
			"\ndata:\n  values: {{ toJson .Values | quote }}\n  namespace: {{ .Release.Namespace }}\n  script: echo $HOME ${vars.untouched}\n"
	}
	hook := func(name, event string) string {
		return job(name+", annotations: {helm.sh/hook: "+event+"}", "hook", "")
	}
	remote.Tree{
		"app/Chart.yaml": chartYAML("app", `dependencies:
- {name: db, version: 1.0.0}
- {name: db, version: 1.0.0, alias: cache}
- {name: extra, version: 1.0.0, condition: extra.enabled}
`),
		"app/values.yaml":                   "global: {zone: a}\nsize: 1\nextra: {enabled: false}\ncache: {size: 3}\n",
		"app/values.schema.json":            `{"properties": {"size": {"type": "integer", "maximum": 9}}}`,
		"app/crds/widgets.yaml":             strings.ReplaceAll(widgets("", ""), "NS", "app"),
		"app/templates/NOTES.txt":           "Thanks: {{ .Release.Name }}",
		"app/templates/a.yaml":              settings("app"),
		"app/templates/hooks.yaml":          strings.ReplaceAll(docs(hook("before", "pre-install"), hook("after", "post-upgrade"), hook("probe", "test")), "NS", "tools"),
		"app/charts/db/Chart.yaml":          chartYAML("db", ""),
		"app/charts/db/values.yaml":         "size: 2\n",
		"app/charts/db/templates/a.yaml":    settings("{{ .Chart.Name }}"),
		"app/charts/extra/Chart.yaml":       chartYAML("extra", ""),
		"app/charts/extra/templates/a.yaml": settings("extra"),
		"prod.yaml":                         "size: 4\nglobal: {zone: b}\n",
		"garboard.yaml":                     listHeader + `addons: [{name: rel, source: {path: app}, valuesFiles: [prod.yaml], values: {db: {size: "${vars.size:int}"}}}]`,
	}.Write(t, dir)
	theirs := tool(t, "helm", "template", "rel", dir+"/app", "-n", "tools", "--include-crds", "--skip-tests", "-f", dir+"/prod.yaml", "--set", "db.size=5")
	wantSameObjects(t, theirs, command(t, "render", dir, "-n", "tools", "--var", "size=5"), 6)

	remote.Tree{"prod.yaml": "global: {}\nsize: 10\n"}.Write(t, dir)
	command(t, "render", dir, "--var", "size=5").exits(1).says("prod.yaml:2", "size")
}

func TestKustomizationsRenderAsWithKustomize(t *testing.T) {
	t.Parallel()
	for folder, count := range map[string]int{"metrics-server": 9, "local-path": 9} {
		path := testenv.Corpus(t, folder)[0]
		wantSameObjects(t, tool(t, "kustomize", "build", path), command(t, "render", path), count)
	}
}

func (s *story) chart(templates ...string) string {
	s.write("app/Chart.yaml", chartYAML("app", ""))
	s.write("app/templates/all.yaml", templates...)
	return s.one("")
}

func TestHelmReleaseIsAdopted(t *testing.T) {
	s := shared(t)
	chart := filepath.Join(s.dir, "app")
	tool(t, "helm", "create", chart)
	tool(t, "helm", "install", s.name, chart, "--kubeconfig", s.Kubeconfig(), "-n", s.name, "--create-namespace", "--set", "fullnameOverride=web,podLabels.old=yes")
	uid := s.uid("deployments/web")

	list := s.one(", adopt: true, values: {fullnameOverride: web}")
	s.garboard("apply", list).exits(0).says("adopted from helm", "Helm still lists release")
	want(t, "the UID", s.uid("deployments/web"), uid)
	s.wantField("deployments/web", "spec template metadata labels old", "null")
	s.writesNothing(s.garboard("apply", list), 0).says("3 unchanged\n")
}

func TestHooksRunInOrderAndOnlyAtTheirMoment(t *testing.T) {
	s := shared(t)
	hook := func(name, events string, weight int) string {
		return job(fmt.Sprintf(`%s, annotations: {helm.sh/hook: "%s", helm.sh/hook-weight: "%d"}`, name, events, weight), "hook", "")
	}
	release := func(version string) string {
		return s.chart(configMap("main", "version: "+version), hook("init", "pre-install", -1), hook("migrate", "pre-install,pre-upgrade", 0),
			hook("notify", "post-upgrade", 0), hook("cleanup", "pre-delete", 0))
	}
	waitsFor := s.waitsFor

	r := s.garboard("apply", release("v1")).until(waitsFor("init"))
	s.lacks("jobs/migrate", "configmaps/main")
	s.completeJob("init")
	r.until(waitsFor("migrate")).interrupt().exits(3)
	s.completeJob("migrate")
	s.garboard("apply", release("v1")).exits(0)
	s.lacks("jobs/notify", "jobs/cleanup")
	s.garboard("status").exits(0)

	// People clear finished hooks away, which is no reason to run them again.
	s.remove("jobs/init")
	s.writesNothing(s.garboard("apply", release("v1")), 0)

	first := s.uid("jobs/migrate")
	r = s.garboard("apply", release("v2")).until(waitsFor("migrate"))
	want(t, "the hook runs again", s.uid("jobs/migrate") != first, true)
	s.wantField("configmaps/main", "data version", "v1")
	s.completeJob("migrate")
	r.exits(0)
	s.wantField("configmaps/main", "data version", "v2")
	s.has("jobs/notify")
	s.lacks("jobs/init")

	s.completeJob("notify")
	r = s.garboard("apply", release("v3")).until(waitsFor("migrate"))
	s.failJob("migrate")
	r.exits(1)
	s.wantField("configmaps/main", "data version", "v2")
}

func TestGeneratedValuesAreKept(t *testing.T) {
	s := shared(t)
	secret := `{{ $ca := genCA "ca" 365 }}` + manifest("v1", "Secret", "login", `stringData: {password: {{ randAlphaNum 20 | quote }}, ca: {{ quote $ca.Cert }}}`)
	list := s.chart(secret, configMap("a", "k: v1"))
	s.garboard("apply", list).exits(0)
	data := s.field("secrets/login", "data")
	s.writesNothing(s.garboard("apply", list), 0)
	s.garboard("diff", list).exits(0)
	s.garboard("apply", s.chart(secret, configMap("a", "k: v2"))).exits(0).says("1 updated")
	s.wantField("secrets/login", "data", data)

	// A password that is in use, and not ours, is never replaced by a new one.
	s.as("helm", manifest("v1", "Secret", "other", "stringData: {password: in-use}"))
	list = s.chart(secret, configMap("a", "k: v2"), manifest("v1", "Secret", "other", `stringData: {password: {{ randAlphaNum 20 | quote }}}`))
	s.writesNothing(s.garboard("apply", "--adopt", list), 1).says("would replace password")
}

func TestChartSeesTheClusterAndUpgradesItsCRDs(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, configMap("given", "k: found")))
	s.write("app/crds/widgets.yaml", widgets("", ""))
	list := s.chart(configMap("a", `minor: {{ quote .Capabilities.KubeVersion.Minor }}, found: {{ (lookup "v1" "ConfigMap" "NS" "given").data.k }},
  jobs: "{{ .Capabilities.APIVersions.Has "batch/v1/Job" }}", old: "{{ .Capabilities.APIVersions.Has "extensions/v1beta1" }}"`),
		configMap("kept, annotations: {helm.sh/resource-policy: keep}", ""))
	s.garboard("apply", list).exits(0)
	s.wantField("configmaps/a", "data", fmt.Sprintf(`{"found":"found","jobs":"true","minor":"%d","old":"false"}`, s.Minor()))

	s.write("app/crds/widgets.yaml", widgets(", labels: {version: two}", ""))
	s.garboard("apply", s.chart(configMap("a", ""))).exits(0).says("helm.sh/resource-policy: keep")
	s.wantField("customresourcedefinitions/widgets.NS.example.com", "metadata labels version", "two")
	s.has("configmaps/kept")

}

func TestPasswordInUseIsNeverReplacedByANewOne(t *testing.T) {
	s := shared(t)
	const password = `{{ $p := randAlphaNum 20 | lower }}`
	secret := manifest("v1", "Secret", "login, annotations: {helm.sh/resource-policy: keep}", `stringData: {password: {{ quote $p }}}`)
	list := s.chart(password+secret, configMap("a", `url: "db://u:{{ $p }}@db"`))
	s.garboard("apply", list).exits(0)
	url := s.field("configmaps/a", "data url")
	s.garboard("render", list).exits(0).says("url: (hidden)").neverSays(url)

	s.garboard("delete", "--yes", s.name).exits(0)
	s.garboard("apply", list).exits(0)
	s.wantField("configmaps/a", "data url", url)

	s.must(os.Rename(s.dir+"/app/templates/all.yaml", s.dir+"/app/templates/renamed.yaml"))
	s.garboard("apply", list).exits(0)
	s.wantField("configmaps/a", "data url", url)

	s.edit("app/templates/renamed.yaml", "randAlphaNum 20", "randAlphaNum 30")
	s.writesNothing(s.garboard("apply", list), 1).says("would replace password")
	s.remove("secrets/login")
	s.garboard("apply", list).exits(0)
}

func TestChartThatLooksUpItsOwnSecretConverges(t *testing.T) {
	s := shared(t)
	list := s.chart(
		`{{ $p := dig "data" "p" (randAlphaNum 9 | b64enc) (lookup "v1" "Secret" "NS" "reused") }}`+manifest("v1", "Secret", "reused", "data: {p: {{ $p }}}"),
		configMap("a", "checksum: x{{ sha256sum $p }}"),
		`{{ if not (lookup "v1" "Secret" "NS" "once") }}`+manifest("v1", "Secret", "once", "stringData: {p: x{{ randAlphaNum 9 }}}")+"{{ end }}\n")
	s.garboard("apply", list).exits(0)
	once := s.uid("secrets/once")
	s.garboard("diff", list).exits(0)
	s.writesNothing(s.garboard("apply", list), 0).says("the chart looks it up")
	want(t, "the UID", s.uid("secrets/once"), once)
}

func TestLookedUpSecretIsMaskedWhereStandInsFail(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, manifest("v1", "Secret", "given", "stringData: {p: hunter22}")))
	const password = `{{ $p := (lookup "v1" "Secret" "NS" "given").data.p | b64dec }}`
	uses := configMap("a", `url: "db://u:{{ $p }}@db"`)
	for i, template := range []string{
		`{{ if not (hasPrefix "hunt" $p) }}{{ fail "not a password of ours" }}{{ end }}` + uses,
		`{{ if hasPrefix "hunt" $p }}` + uses + "{{ end }}\n",
	} {
		list := s.chart(password + template)
		r := s.garboard("render", list).exits(0).says("url: (hidden)").neverSays("hunter22")
		want(t, "that it warns of hiding all", strings.Contains(r.output(), "fails with stand-ins"), i == 0)
		s.garboard("diff", list).exits(1).says("url: (hidden").neverSays("hunter22")
	}
}

func TestChartThatSignsWithItsLookedUpCAMasksOnlyThat(t *testing.T) {
	s := shared(t)
	list := s.chart(`{{ $ca := "" }}{{ with (lookup "v1" "Secret" "NS" "ca").data }}{{ $ca = buildCustomCert .crt .key }}{{ else }}{{ $ca = genCA "ca" 365 }}{{ end }}`+
		manifest("v1", "Secret", "ca", "data: {crt: {{ b64enc $ca.Cert }}, key: {{ b64enc $ca.Key }} }"),
		manifest("v1", "Secret", "leaf", `data: {crt: {{ (genSignedCert "leaf" nil nil 365 $ca).Cert | b64enc }} }`),
		configMap("a", "signer: {{ b64enc $ca.Key }}, plain: text"))
	s.garboard("apply", list).exits(0)
	s.garboard("render", list).exits(0).says("signer: (hidden)", "plain: text")
	s.writesNothing(s.garboard("apply", list), 0)
}

func TestNewSecretValueRunsUpgradeHooksButNotOverARunningOne(t *testing.T) {
	s := shared(t)
	release := func(value string) *run {
		return s.garboard("apply", s.chart(manifest("v1", "Secret", "a", "stringData: {k: "+value+"}"), job("notify, annotations: {helm.sh/hook: post-upgrade}", "hook", "")))
	}
	release("one").exits(0)
	s.lacks("jobs/notify")
	release("two").exits(0)
	first := s.uid("jobs/notify")
	s.patch("kube-controller-manager", "jobs/notify", `{"status": {"active": 1, "ready": 1, "startTime": "`+longAgo+`"}}`, "status")
	release("three").until("needs the earlier run of Job").interrupt().exits(3)
	s.patch("kube-controller-manager", "jobs/notify", `{"status": {"active": 0, "ready": 0}}`, "status")
	s.completeJob("notify")
	release("three").exits(0)
	want(t, "the hook runs again", s.uid("jobs/notify") != first, true)
	s.writesNothing(release("three"), 0)
}

func TestAddonIsRenderedFromWhatItsDependenciesBring(t *testing.T) {
	s := shared(t)
	s.chart(configMap("a", "size: x{{ .Values.size }}"), `{{ if .Capabilities.APIVersions.Has "NS.example.com/v1" }}`+widget("w", "")+"{{ end }}\n")
	list := s.list(`addons:
- {name: NS-base, source: {path: base}}
- {name: NS, source: {path: app}, dependsOn: [NS-base], values: {size: "${vars.size}"}, varsFrom: [{name: size, kind: ConfigMap, object: NS/base, field: data.size}]}
`)
	s.as("admin", docs(namespace, configMap("base", "size: '0'")))
	for _, size := range []string{"1", "2"} {
		s.write("base/a.yaml", widgets("", ""), configMap("base", "size: '"+size+"'"))
		s.garboard("apply", list).exits(0)
		s.wantField("configmaps/a", "data size", "x"+size)
		s.garboard("diff", list).exits(0)
	}
	s.has("widgets.NS.example.com/w")
}
