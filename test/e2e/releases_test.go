package e2e_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// releases reads "1 install deployed, 2 upgrade failed".
func (s *story) releases() string {
	s.t.Helper()
	var history struct {
		Releases []struct {
			Number          int
			Action, Outcome string
		}
	}
	s.must(json.Unmarshal([]byte(s.garboard("history", s.name, "-o", "json").exits(0).stdout.String()), &history))
	var all []string
	for _, r := range history.Releases {
		all = append(all, fmt.Sprint(r.Number, " ", r.Action, " ", r.Outcome))
	}
	return strings.Join(all, ", ")
}

func TestEveryChangeIsAReleaseAndTenAreKept(t *testing.T) {
	s := shared(t)
	source := func(n int) string { return docs(namespace, configMap("main", fmt.Sprint("v: v", n))) }
	for n := 1; n <= 12; n++ {
		s.apply(source(n)).exits(0)
	}
	s.writesNothing(s.apply(source(12)), 0)
	want(t, "that the history starts at 3", strings.HasPrefix(s.releases(), "3 upgrade deployed, 4 "), true)
	want(t, "the Secrets", len(strings.Fields(s.kubectl("-n", "records-"+s.name, "get", "secrets", "-o", "name"))), 11)
	s.garboard("status").exits(0).says("release 12")
	s.writesNothing(s.garboard("rollback", s.name, "2"), 1).says("has no release 2", "It has 3, 4")
	s.garboard("rollback", s.name, "two").exits(2)

	s.writesNothing(s.garboard("rollback", s.name, "3", "--dry-run"), 1).says("-  v: v12", "+  v: v3")
	s.garboard("rollback", s.name).exits(0).says("returns to release 11")
	s.wantField("configmaps/main", "data v", "v11")
	s.garboard("history", s.name).exits(0).says("rollback to 11")
	s.writesNothing(s.apply(source(11)), 0)
}

func TestLostListOfReleasesCanBeRestored(t *testing.T) {
	s := shared(t)
	source := func(value string) string { return docs(namespace, configMap("main", "k: "+value)) }
	s.apply(source("one")).exits(0)
	s.apply(source("two")).exits(0)
	const list = "secrets/records-NS/garboard.NS.history"
	saved := s.field(list, "data")
	s.remove(list)
	s.apply(source("two")).exits(0)
	s.patch("admin", list, `{"data": `+saved+`}`)
	s.garboard("rollback", s.name).exits(0)
	s.wantField("configmaps/main", "data k", "one")

	s.remove("configmaps/records-NS/garboard.NS")
	s.writesNothing(s.garboard("delete", "--yes", s.name), 1).says("its inventory is lost")
}

func TestReleaseLargerThanASecretIsReturnedTo(t *testing.T) {
	s := shared(t)
	large := []string{namespace}
	for i := range 4 {
		noise := make([]byte, 500<<10)
		_, _ = rand.Read(noise)
		large = append(large, configMap(fmt.Sprint("c", i), "noise: x"+base64.RawURLEncoding.EncodeToString(noise)))
	}
	s.apply(docs(large...)).exits(0)
	before := s.field("configmaps/c3", "data noise")
	s.apply(docs(namespace, configMaps(3))).exits(0).says("1 pruned")
	s.garboard("rollback", s.name).exits(0)
	want(t, "that the data is back", s.field("configmaps/c3", "data noise") == before, true)
}

func TestHistoryOfANewerGarboardIsRefused(t *testing.T) {
	s := shared(t)
	source := docs(namespace, configMap("main", ""))
	s.apply(source).exits(0)
	s.patch("newer", "secrets/records-NS/garboard.NS.history", `{"stringData": {"history.json": "{\"version\": 2}"}}`)
	s.writesNothing(s.apply(source), 1).says("a newer Garboard wrote it", "Upgrade Garboard")
	s.garboard("history", s.name).exits(1).says("a newer Garboard wrote it")
}

func TestIdentityWithoutRightsToAHistoryKeepsWorking(t *testing.T) {
	for name, verbs := range map[string]string{"none": "", "generated": "get, list, create, patch"} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			role := func(namespace, rules string) string {
				return strings.ReplaceAll(docs(manifest("rbac.authorization.k8s.io/v1", "Role", "r", "rules: ["+rules+"]"),
					manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "r", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}\nsubjects: [{kind: User, name: NS}]")),
					"namespace: NS", "namespace: "+namespace)
			}
			records := `{apiGroups: [""], resources: [configmaps], verbs: [get, list, create, update, delete]}`
			if verbs != "" {
				records += `, {apiGroups: [""], resources: [secrets], verbs: [` + verbs + `]}`
			}
			s.as("admin", docs(namespace, strings.Replace(namespace, "NS", "records-NS", 1), role("records-NS", records),
				role("NS", `{apiGroups: ["", batch], resources: [secrets, jobs], verbs: [get, list, create, patch, delete]}`)))
			as := "--kubeconfig=" + s.KubeconfigFor(t, s.name)
			jobs := s.endJobs()
			apply := func(password string) *run {
				return s.apply(docs(manifest("v1", "Secret", "a", "stringData: {k: "+password+"}"), hookJob("migrate", "pre-upgrade", ""), hookJob("wipe", "pre-delete", "")), as)
			}
			apply("one").exits(0).neverSays("Warning")
			s.writesNothing(apply("one"), 0)
			apply("two").exits(0).neverSays("Warning")
			want(t, "the Jobs", jobs.take(), "migrate")
			want(t, "the Secrets", s.kubectl("-n", "records-"+s.name, "get", "secrets", "-o", "name"), "")
			s.garboard("history", s.name, as).exits(0).says("Release 2 cannot be returned to")
			s.garboard("rollback", s.name, as).exits(1).says("history")
			if verbs == "" {
				s.writesNothing(s.apply(manifest("v1", "Secret", "a", ""), as, "--rollback-on-failure"), 1).says("may not read the history")
			}
			s.garboard("delete", "--yes", s.name, as).exits(0).says("delete hooks of add-on " + s.name + " do not run")
		})
	}
}

func TestRollbackOnFailure(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	apply := func(version string, flags ...string) *run {
		list := s.chart(configMap("main", "v: "+version), configMap("only-"+version, ""), hookJob("check", "post-install,post-upgrade", ""), hookJob("undo", "pre-rollback", ""))
		return s.garboard(append([]string{"apply", "--rollback-on-failure", list}, flags...)...)
	}
	jobs.fail("check")
	apply("one").exits(1).says("no deployed release in its history to return to")
	jobs.fail("")
	apply("one").exits(0)
	jobs.fail("check")
	apply("two").exits(1).says("returns to release 1", "has failed, and is rolled back")
	s.wantField("configmaps/main", "data v", "one")
	s.has("configmaps/only-one")
	s.lacks("configmaps/only-two")
	want(t, "the Jobs", jobs.take(), "check check check undo")
	want(t, "the history", s.releases(), "1 install deployed, 2 upgrade failed, 3 rollback deployed")
	apply("three", "-o", "json").exits(1).says(`"rolledBack"`)

	// Pods that never become ready are a failure too.
	list := s.chart(configMap("main", "v: four"), workload("Deployment", "app", "", ""))
	s.garboard("apply", "--rollback-on-failure", "--timeout", "6s", list).exits(1).says("is rolled back")
	s.lacks("deployments/app")
}

func TestRollbackKeepsRotatedCredentials(t *testing.T) {
	s := shared(t)
	rotate := func(token, looked string) {
		s.as("admin", docs(namespace, manifest("v1", "Secret", "given", "stringData: {token: "+token+", looked: "+looked+"}")))
	}
	apply := func(level, flag string) {
		s.chart(`{{ $own := dig "data" "own" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" "NS" "login") }}`+
			manifest("v1", "Secret", "login", `data: {own: {{ $own }}, looked: {{ (lookup "v1" "Secret" "NS" "given").data.looked }} }
stringData: {conf: "level=`+level+` token={{ .Values.token }}", hash: "{{ sha256sum .Values.token }}", flag: "{{ .Values.flag }}", stated: "`+level+`-password"}`),
			configMap("main", `level: `+level+`, url: "db://u:{{ .Values.token }}@db", encoded: {{ b64enc .Values.token }}`))
		list := s.one(`, values: {token: "${vars.token}", flag: "${vars.flag}"}, varsFrom: [{name: token, kind: Secret, object: NS/given, field: data.token}]`)
		s.garboard("apply", list, "--var", "flag="+flag).exits(0)
	}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	rotate("Revoked-token-1", "Revoked-looked-1")
	apply("info", "Revoked-flag-1")
	rotate("Between-token-2", "Between-looked-2")
	apply("debug", "Present-flag-2")
	hash := s.field("secrets/login", "data hash")
	rotate("Present-token-3", "Present-looked-3")
	s.patch("admin", "secrets/login", `{"data": {"own": "`+encode("Present-by-hand")+`"}}`)

	s.garboard("rollback", s.name, "--dry-run").exits(1).says("+  level: info").neverSays("Revoked", "Present", "Between", encode("Present-token-3"))
	s.garboard("rollback", s.name).exits(0).says("keeps a value that it has now", "--var flag keeps its newest value")
	for key, wanted := range map[string]string{"conf": "level=info token=Present-token-3", "looked": "Present-looked-3", "own": "Present-by-hand", "flag": "Present-flag-2", "stated": "info-password"} {
		s.wantField("secrets/login", "data "+key, encode(wanted))
	}
	s.wantField("secrets/login", "data hash", hash)
	s.wantField("configmaps/main", "data", `{"encoded":"`+encode("Present-token-3")+`","level":"info","url":"db://u:Present-token-3@db"}`)
	want(t, "that the inventory holds a credential", strings.Contains(s.field("configmaps/records-NS/garboard.NS", "data"), "-token-"), false)

	s.remove("secrets/given")
	s.writesNothing(s.garboard("rollback", s.name, "1"), 1).says("which is gone, and may have been revoked")
}

func TestRollbackKeepsARotatedGeneratedPassword(t *testing.T) {
	s := shared(t)
	apply := func(level string) {
		s.applyChart(`{{ $p := randAlphaNum 16 }}`+manifest("v1", "Secret", "login", "stringData: {password: {{ quote $p }}}"), configMap("main", `url: "`+level+`:{{ $p }}"`)).exits(0)
	}
	apply("info")
	first := s.field("secrets/login", "data password")
	for _, ref := range []string{generatedSecret, "secrets/login", "configmaps/main"} {
		s.remove(ref)
	}
	apply("debug")
	second := s.field("secrets/login", "data password")
	want(t, "that it is rotated", first != second, true)
	s.garboard("rollback", s.name, "1").exits(0)
	s.wantField("secrets/login", "data password", second)
	plain, _ := base64.StdEncoding.DecodeString(second)
	s.wantField("configmaps/main", "data url", "info:"+string(plain))
}

func TestRollbackCutsNoCRDThatObjectsNeed(t *testing.T) {
	s := shared(t)
	release := func(fields, version string) string {
		return docs(namespace, widgets("", "{type: object, properties: {spec: {type: object, properties: {"+fields+"}}}}"), configMap("main", "v: "+version))
	}
	const crd = "customresourcedefinitions/widgets.NS.example.com"
	s.apply(release("size: {type: integer}", "one")).exits(0)
	s.apply(release("size: {type: integer}, color: {type: string}", "two")).exits(0)
	eventually(t, "the new field is served", func() bool {
		_, err := s.tryKubectl("apply", "--server-side", "-f", s.path(widget("w", "color: red")))
		return err == nil
	})
	s.garboard("rollback", s.name).exits(0).says("the earlier CRD lacks what objects may use")
	s.wantField("configmaps/main", "data v", "one")
	s.wantField("widgets.NS.example.com/w", "spec color", "red")
	s.garboard("status").exits(0)

	s.remove("widgets.NS.example.com/w")
	s.garboard("rollback", s.name, "1").exits(0)
	want(t, "that the CRD has the field", strings.Contains(s.field(crd, "spec"), "color"), false)
}

func TestUpgradeThatWouldBeRefusedDoesNotBegin(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	source := func(version string, more ...string) string {
		return docs(append(more, namespace, configMap("main", "v: "+version), hookJob("notify", "post-upgrade", ""))...)
	}
	app := workload("Deployment", "app", "", "")
	s.apply(source("one", app, configMap("dropped", ""))).exits(0)
	for cause, bad := range map[string][]string{
		"cannot change in place":        {strings.ReplaceAll(app, "app: app", "app: other")},
		"field not declared in schema":  {workload("Deployment", "app", ", replcas: 2", "")},
		"must be greater than or equal": {app, job("bad, annotations: {helm.sh/hook: post-upgrade}", "hook", ", backoffLimit: -1")},
	} {
		s.writesNothing(s.apply(source("two", bad...)), 1).says(cause, "it has not begun")
	}
	s.garboard("status").exits(3).says("release 1")
	want(t, "the Jobs", jobs.take(), "")

	// A hook may be there to make the change possible.
	cleared := source("two", strings.ReplaceAll(app, "app: app", "app: other"), job("clear, annotations: {helm.sh/hook: pre-upgrade}", "hook", ""))
	for range 2 {
		s.apply(cleared).exits(1).says("cannot change in place", "it goes no further")
		s.wantField("configmaps/main", "data v", "one")
	}
	want(t, "the Jobs", jobs.take(), "clear")
	s.remove("deployments/app")
	s.apply(cleared).exits(0)
	s.wantField("configmaps/main", "data v", "two")
}

func TestDryRunOfAnUpgradeReadsOnlyWhatItMergesInto(t *testing.T) {
	s := shared(t)
	source := func(version, app string) string {
		return docs(namespace, configMap("a", "v: "+version), configMap("b", "v: "+version), app)
	}
	app := workload("Deployment", "app", ", replicas: 1", "")
	s.apply(source("one", app)).exits(0)
	var asked []string
	for _, r := range s.requests(func() { s.apply(source("two", app)).exits(0) }) {
		if r.Name == "a" {
			asked = append(asked, fmt.Sprintf("%s %t", r.Verb, r.DryRun))
		}
	}
	want(t, "the requests for one object, and which are dry", strings.Join(asked, ", "), "patch true, patch false")

	// To give up a field, the dry run has to imagine other owners, and so to merge by itself.
	ceding := strings.Replace(app, "name: app", "name: app, annotations: {garboard.dev/ignore-fields: spec.replicas}", 1)
	s.writesNothing(s.apply(source("three", strings.ReplaceAll(ceding, "app: app", "app: other"))), 1).says("cannot change in place", "it has not begun")
	s.apply(source("three", ceding)).exits(0)
	s.wantField("configmaps/a", "data v", "three")
}

func feeds(versions ...string) string {
	var all []string
	for i, version := range versions {
		name, fields, _ := strings.Cut(version, " ")
		all = append(all, fmt.Sprintf("{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {a: {type: integer}%s}}}}}}", name, i == len(versions)-1, fields))
	}
	return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: feeds.NS.example.com}\n" +
		"spec: {group: NS.example.com, scope: Namespaced, names: {kind: Feed, plural: feeds}, versions: [" + strings.Join(all, ", ") + "]}\n"
}

func feed(version string, a int) string {
	return manifest("NS.example.com/"+version, "Feed", "news", fmt.Sprintf("spec: {a: %d}", a))
}

func TestReleaseCrdStoredVersion(t *testing.T) {
	s := shared(t)
	s.apply(docs(namespace, feeds("v1beta1"), workload("Deployment", "sync", "", ""))).exits(0)
	s.resource("feeds.NS.example.com/news")
	s.as("team", feed("v1beta1", 1))
	uid := s.uid("feeds.NS.example.com/news")

	next := docs(namespace, feeds("v1"), workload("Deployment", "sync", ", minReadySeconds: 2", ""))
	s.writesNothing(s.diff(next), 1).says("first moved out of version v1beta1")
	requests := s.requests(func() { s.apply(next).exits(0).says("1 object moved to version v1") })
	s.inOrder(requests, "patch feeds/news", "patch deployments/sync")
	s.wantField("customresourcedefinitions/feeds.NS.example.com", "status storedVersions", `["v1"]`)
	eventually(t, "the server has dropped the version", func() bool {
		_, err := s.tryKubectl("get", "--raw", "/apis/"+s.name+".example.com/v1beta1/feeds")
		return err != nil
	})
	want(t, "the UID", s.uid("feeds.NS.example.com/news"), uid)
	s.wantField("feeds.NS.example.com/news", "metadata managedFields 0 apiVersion", "NS.example.com/v1")
	s.as("team", feed("v1", 2))
	s.writesNothing(s.apply(next), 0)
}

func TestCRDWithoutObjectsDropsAStoredVersion(t *testing.T) {
	s := shared(t)
	for _, versions := range [][]string{{"v1"}, {"v1", "v2"}, {"v2"}} {
		s.apply(feeds(versions...), "--wait=ready").exits(0)
	}
	s.wantField("customresourcedefinitions/feeds.NS.example.com", "status storedVersions", `["v2"]`)
}

func TestReleaseCrVersionBumpDefault(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, feeds("v1beta1", "v1beta3 , access: {type: string, default: deny}")))
	s.apply(feed("v1beta1", 1)).exits(0)
	s.as("team", manifest("NS.example.com/v1beta1", "Feed", "news, labels: {team: a}", ""))
	s.diff(feed("v1beta3", 2)).exits(1).says("+  a: 2")
	s.apply(feed("v1beta3", 2)).exits(0).says("1 updated")
	s.wantField("feeds.NS.example.com/news", "spec a", "2")
	s.wantField("feeds.NS.example.com/news", "metadata labels team", "a")
	s.writesNothing(s.apply(feed("v1beta3", 2)), 0)
}
