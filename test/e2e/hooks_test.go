package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"garboard.dev/garboard/test/hookchart"
	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

func (s *story) waitsFor(name string) string { return "hook Job " + s.name + "/" + name + " to finish" }

// applyChart applies these templates, and waits for post hooks too.
func (s *story) applyChart(templates ...string) *run {
	return s.garboard("apply", "--wait=ready", s.chart(templates...))
}

func TestReleaseHookEqualWeight(t *testing.T) {
	s := shared(t)
	r := s.applyChart(hookJob("b-load-data", "pre-install", ""), hookJob("a-create-schema", "pre-install", ""), configMap("main", "")).until(s.waitsFor("a-create-schema"))
	s.lacks("jobs/b-load-data", "configmaps/main")
	s.completeJob("a-create-schema")
	r.until(s.waitsFor("b-load-data"))
	s.lacks("configmaps/main")
	s.completeJob("b-load-data")
	r.exits(0).says("4 created", "Created: pre-install hook")
}

func TestReleaseHookPostInstallPreUpgrade(t *testing.T) {
	s := shared(t)
	release := func(version string) *run {
		return s.applyChart(configMap("database", "v: "+version), hookJob("migrate", "post-install,pre-upgrade", ""), hookJob("other", "pre-install,post-upgrade", ""))
	}
	jobs := s.endJobs()
	requests := s.requests(func() { release("one").exits(0) })
	s.inOrder(requests, "patch jobs/other", "patch configmaps/database", "patch jobs/migrate")
	requests = s.requests(func() { release("two").exits(0) })
	s.inOrder(requests, "patch jobs/migrate", "patch configmaps/database", "patch jobs/other")
	want(t, "the Jobs", jobs.take(), "other migrate migrate other")
	s.writesNothing(release("two"), 0)
}

func TestReleaseHookFailedNoRetry(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	release := func(version string) *run {
		return s.applyChart(configMap("main", "v: "+version), hookJob("first", "pre-install,pre-upgrade", deletedOnSuccess), hookJob("migrate", "pre-install,pre-upgrade", ""))
	}
	for _, version := range []string{"one", "two"} {
		jobs.fail("migrate")
		release(version).exits(1).says("hook Job "+s.name+"/migrate failed", "to try the hook again")
		want(t, "that the objects have changed", s.find("configmaps/main") != nil && s.field("configmaps/main", "data v") == version, false)
		s.garboard("status").exits(1).says("failed)")
		jobs.fail("")
		release(version).exits(0)
		want(t, "the Jobs", jobs.take(), "first migrate first migrate")
	}
	want(t, "the history", s.releases(), "1 install deployed, 2 upgrade deployed")
}

func TestHookThatFailedUnseenIsTriedAgain(t *testing.T) {
	s := shared(t)
	templates := []string{configMap("main", ""), hookJob("migrate", "pre-install", "")}
	s.applyChart(templates...).until(s.waitsFor("migrate")).interrupt().exits(3)
	s.failJob("migrate")
	s.endJobs()
	s.applyChart(templates...).exits(0)
}

func TestReleaseHookPostFailureExits0(t *testing.T) {
	s := shared(t)
	list := s.chart(configMap("main", ""), hookJob("seed", "post-install", ""))
	// There is no node, so the run cannot wait for it.
	s.garboard("apply", list).exits(0).says("has not run yet", "the cluster has no nodes")
	s.writesNothing(s.garboard("apply", list), 0).says("has not run yet")
	s.garboard("status").exits(3).says("install pending")
	first := s.uid("jobs/seed")
	s.failJob("seed")
	s.garboard("apply", list).exits(1).says("the post-install hook Job " + s.name + "/seed failed")
	s.garboard("apply", list).exits(0)
	want(t, "that the hook runs again", s.uid("jobs/seed") != first, true)

	// It ends with no run there to see it, and must not run again in the next release.
	s.completeJob("seed")
	second := s.uid("jobs/seed")
	s.garboard("apply", s.chart(configMap("main", "k: v"), hookJob("seed", "post-install", ""))).exits(0)
	want(t, "the UID", s.uid("jobs/seed"), second)
	want(t, "the history", s.releases(), "1 install deployed, 2 upgrade deployed")
}

func TestPostHookIsAwaitedWhereANodeCanRunIt(t *testing.T) {
	s := private(t, "awaited", sandbox.Options{})
	s.as("kubelet", "{apiVersion: v1, kind: Node, metadata: {name: one}}\n")
	s.patch("kubelet", "nodes/one", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`, "status")
	s.patch("node-controller", "nodes/one", `{"spec": {"taints": null}}`)
	r := s.garboard("apply", s.chart(configMap("main", ""), hookJob("seed", "post-install", ""))).until(s.waitsFor("seed"))
	// Each pass reads the Job once, and they come ever more slowly. After four more, a run without a node would have left.
	mark := s.Mark()
	eventually(t, "the run goes on waiting", func() bool {
		all, _ := s.RequestsSince(mark)
		return len(all.From("garboard/").Where(func(r sandbox.Request) bool { return r.Resource == "jobs" })) >= 4
	})
	s.failJob("seed")
	r.exits(1).neverSays("has not run yet")
}

func TestPostInstallHookIsOwedUntilItHasRun(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	release := func(version string) *run {
		return s.applyChart(configMap("database", "v: "+version), hookJob("init", "pre-install", ""), hookJob("migrate", "post-install,pre-upgrade", ""), hookJob("seed", "post-install", ""))
	}
	jobs.fail("migrate")
	release("broken").exits(1)
	jobs.fail("")
	s.inOrder(s.requests(func() { release("mended").exits(0) }), "patch configmaps/database", "patch jobs/migrate")
	release("next").exits(0)
	want(t, "the Jobs", jobs.take(), "init migrate migrate seed migrate")
}

func TestReleaseHookPostBeforeReady(t *testing.T) {
	s := shared(t)
	templates := []string{workload("Deployment", "broker", "", ""), hookJob("configure", "post-install,post-upgrade", "")}
	jobs := s.endJobs()
	r := s.applyChart(templates...).until("Deployment " + s.name + "/broker to be ready")
	s.lacks("jobs/configure")
	s.rollOut("broker")
	r.exits(0)
	want(t, "the Jobs", jobs.take(), "configure")

	// The pods of some charts wait for the hook.
	s.chart(workload("Deployment", "broker", ", minReadySeconds: 1", ""), templates[1])
	r = s.garboard("apply", "--wait=ready", s.one(", postHooksWait: false")).until("created Job")
	s.rollOut("broker")
	r.exits(0)
}

func TestReleaseHookRightsStay(t *testing.T) {
	s := shared(t)
	const marks = ", annotations: {helm.sh/hook: post-install" + deletedOnSuccess + "}"
	source := docs(namespace, configMap("main", ""), manifest("v1", "ServiceAccount", "setup"+marks, ""), hookJob("setup", "post-install", ""),
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: NS"+marks+"}\n"+
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}\nsubjects: [{kind: ServiceAccount, name: setup, namespace: NS}]\n")
	s.apply(source).exits(0)
	s.has("clusterrolebindings/NS", "serviceaccounts/setup")
	s.completeJob("setup")
	s.apply(source).exits(0)
	s.lacks("clusterrolebindings/NS", "serviceaccounts/setup")
	s.writesNothing(s.apply(source), 0)
	s.garboard("status").exits(0)
}

func TestReleaseHookSameName(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	guard := func(policy, marks string) string {
		return strings.Replace(webhook("absent.example.com", "things", nil), "{name: NS}\nwebhooks:\n- ", "{name: NS"+marks+"}\nwebhooks:\n- failurePolicy: "+policy+"\n  ", 1)
	}
	release := func(version string) *run {
		return s.applyChart(configMap("main", "v: "+version),
			manifest("v1", "ServiceAccount", "twin, annotations: {helm.sh/hook: pre-install"+deletedOnSuccess+"}", ""), manifest("v1", "ServiceAccount", "twin", ""),
			hookJob("uses-twin", "pre-install", ""),
			job("migrate, annotations: {helm.sh/hook: post-install}", "create", ""), job("migrate, annotations: {helm.sh/hook: pre-upgrade}", "upgrade", ""),
			guard("Ignore", ""), guard("Fail", `, annotations: {helm.sh/hook: "post-install,post-upgrade"}`))
	}
	for version, image := range []string{"create", "upgrade"} {
		requests := s.requests(func() { release(fmt.Sprint("v", version)).exits(0) })
		if version == 0 {
			s.inOrder(requests, "patch serviceaccounts/twin", "patch jobs/uses-twin", "patch configmaps/main")
		}
		s.wantField("jobs/migrate", "spec template spec containers 0 image", "registry.invalid/"+image)
		s.wantField("validatingwebhookconfigurations/NS", "webhooks 0 failurePolicy", "Fail")
		s.has("serviceaccounts/twin")
		s.writesNothing(release(fmt.Sprint("v", version)), 0)
	}
	want(t, "the Jobs", jobs.take(), "uses-twin migrate migrate")
	s.garboard("delete", "--yes", s.name).exits(0)
	s.lacks("validatingwebhookconfigurations/NS", "serviceaccounts/twin")
}

func TestPreHookGetsTheOrdinaryObjectsThatItUses(t *testing.T) {
	s := shared(t)
	uses := strings.Replace(hookJob("migrate", "pre-install,pre-upgrade", ""), "restartPolicy", "volumes: [{name: c, configMap: {name: settings}}], restartPolicy", 1)
	for _, version := range []string{"one", "two"} {
		r := s.applyChart(uses, configMap("settings", "v: "+version), configMap("main", "v: "+version)).until(s.waitsFor("migrate"))
		s.wantField("configmaps/settings", "data v", "one")
		s.completeJob("migrate")
		r.exits(0)
	}
}

func TestReleaseHookCabundleLost(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	templates := []string{configMap("main", ""), webhook("absent.example.com", "things", nil), hookJob("patch", "post-install,post-upgrade", deletedOnSuccess)}
	s.applyChart(templates...).exits(0)
	s.remove("configmaps/main")
	s.applyChart(templates...).exits(0).says("1 created")
	want(t, "the Jobs", jobs.take(), "patch")

	s.remove("validatingwebhookconfigurations/NS")
	s.applyChart(templates...).exits(0).says("post-upgrade hook")
	want(t, "the Jobs", jobs.take(), "patch")
	s.writesNothing(s.applyChart(templates...), 0)
	want(t, "the history", s.releases(), "1 install deployed")
}

func TestHookThatStaysIsRestored(t *testing.T) {
	s := shared(t)
	templates := []string{configMap("main", ""), manifest("v1", "Secret", "login, annotations: {helm.sh/hook: pre-install}", "stringData: {password: x{{ randAlphaNum 16 }}}")}
	s.applyChart(templates...).exits(0)
	password := s.field("secrets/login", "data")
	s.remove("secrets/login")
	s.garboard("status").exits(1).says("it has been deleted")
	s.applyChart(templates...).exits(0)
	s.wantField("secrets/login", "data", password)
}

func TestHookNeverDeletesWhatIsNotOursOrHoldsData(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, configMap("theirs", "k: theirs"), job("busy", "theirs", "")))
	const marks = `, annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}`
	claim := manifest("v1", "PersistentVolumeClaim", "data"+marks, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	release := func(version string, more ...string) *run {
		return s.garboard("apply", s.chart(append(more, configMap("main", "v: "+version), configMap("theirs"+marks, "more: ours"), claim)...))
	}
	release("one").exits(0)
	uids := fmt.Sprint(s.uid("configmaps/theirs"), s.uid("persistentvolumeclaims/data"), s.uid("jobs/busy"))
	release("two").exits(0)
	release("three", hookJob("busy", "pre-upgrade", "")).exits(1).says("that is not this add-on's")
	want(t, "the UIDs", fmt.Sprint(s.uid("configmaps/theirs"), s.uid("persistentvolumeclaims/data"), s.uid("jobs/busy")), uids)
	s.wantField("configmaps/theirs", "data k", "theirs")
}

func TestReleaseHookPreDeleteSilent(t *testing.T) {
	s := shared(t)
	install := func() {
		s.applyChart(configMap("main", ""), hookJob("remove-webhook", "pre-delete", ""), hookJob("sweep", "post-delete", "")).exits(0)
	}
	install()
	s.lacks("jobs/remove-webhook", "jobs/sweep")
	r := s.garboard("delete", "--yes", s.name).until(s.waitsFor("remove-webhook"), "--no-hooks")
	s.has("configmaps/main")
	s.completeJob("remove-webhook")
	r.until(s.waitsFor("sweep"))
	s.lacks("configmaps/main")
	s.completeJob("sweep")
	r.exits(0)
	s.lacks("jobs/remove-webhook", "jobs/sweep")
	want(t, "the records", s.kubectl("-n", "records-"+s.name, "get", "secrets,configmaps", "-o", "name"), "")

	install()
	jobs := s.endJobs()
	jobs.fail("remove-webhook")
	s.garboard("delete", "--yes", s.name).exits(1).says("pass --no-hooks")
	s.has("configmaps/main")
	s.garboard("delete", "--yes", "--no-hooks", s.name).exits(0)
	s.lacks("configmaps/main", "jobs/remove-webhook")
	want(t, "the Jobs", jobs.take(), "remove-webhook")
}

func TestDeleteHooksSpareAnApplicationThatStays(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	source := docs(namespace, workload("Deployment", "app", "", ""), hookJob("wipe", "pre-delete", ""))
	s.apply(source).exits(0)
	s.apply(source, "--name", "renamed").exits(0)
	s.garboard("delete", "--yes", s.name).exits(0).says("do not run, because Deployment")
	want(t, "the Jobs", jobs.take(), "")
	s.garboard("delete", "--yes", "renamed").exits(0)
	want(t, "the Jobs", jobs.take(), "wipe")
}

func TestTestHooksRunOnRequest(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	templates := []string{configMap("main", ""), configMap("a-script, annotations: {helm.sh/hook: test"+deletedOnSuccess+"}", ""), hookJob("probe", "test", "")}
	s.applyChart(templates...).exits(0)
	s.garboard("test", s.name).exits(0).says("Job " + s.name + "/probe  passed")
	s.lacks("configmaps/a-script")
	jobs.fail("probe")
	s.garboard("test", s.name).exits(1).says("the test hook Job " + s.name + "/probe failed")
	want(t, "the Jobs", jobs.take(), "probe probe")
	s.garboard("status").exits(0)
	s.writesNothing(s.applyChart(templates...), 0)
	s.garboard("test", "absent").exits(1).says("no add-on named absent")
	s.garboard("delete", "--yes", s.name).exits(0)
	s.lacks("jobs/probe")
}

func TestDependantWaitsForPostHooks(t *testing.T) {
	s := shared(t)
	s.write("base/a.yaml", namespace, configMap("base", ""), hookJob("seed", "post-install", ""))
	s.write("app/a.yaml", hookJob("only", "post-install", ""))
	r := s.garboard("apply", "--wait=ready", s.list("addons:\n- {name: base, source: {path: base}}\n- {name: app, source: {path: app}, dependsOn: [base]}\n")).until(s.waitsFor("seed"))
	s.lacks("jobs/only")
	s.completeJob("seed")
	r.until(s.waitsFor("only"))
	s.completeJob("only")
	r.exits(0)
}

func TestReleaseMutatedSecretRerunsHooks(t *testing.T) {
	s := shared(t)
	s.as("admin", docs(namespace, service("hook", "ports: [{port: 443}]")))
	ca := s.Serve(t, s.name, "hook", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		patch := `[{"op": "add", "path": "/data/password", "value": "` + base64.StdEncoding.EncodeToString([]byte("resolved")) + `"}]`
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	s.as("admin", strings.Replace(webhook("", "secrets", ca), "Validating", "Mutating", 1))
	secret := func(path string) string {
		return manifest("v1", "Secret", "db", `stringData: {password: "vault:`+path+`"}`)
	}
	eventually(t, "the webhook is called", func() bool {
		return strings.Contains(s.kubectl("apply", "--server-side", "--dry-run=server", "-o", "yaml", "-f", s.path(secret("probe"))), "cmVzb2x2ZWQ=")
	})
	jobs := s.endJobs()
	source := func(path string) string {
		return docs(secret(path), configMap("other", "k: v"), hookJob("migrate", "post-upgrade", ""))
	}
	for range 3 {
		s.apply(source("db"), "--wait=ready").exits(0)
	}
	s.diff(source("db")).exits(0)
	s.patch("someone", "configmaps/other", `{"data": {"k": "edited"}}`)
	repair := s.apply(source("db"), "--wait=ready").exits(0).says("updated ConfigMap")
	// 1.24 renews a manager's time for an apply that a webhook undoes.
	if s.Minor() > 24 {
		repair.says("1 updated")
	}
	// Without a history, only the server can say whether the values would change.
	s.remove("secrets/records-NS/garboard.NS.history")
	s.apply(source("db"), "--wait=ready").exits(0)
	want(t, "the Jobs", jobs.take(), "")
	s.apply(source("another"), "--wait=ready").exits(0)
	want(t, "the Jobs", jobs.take(), "migrate")
}

func TestHooksMatchHelm(t *testing.T) {
	for seed := range uint64(rounds(2, 24)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := shared(t)
			theirs := on(t, s.Cluster, s.name+"-helm")
			enders := map[string]*jobEnder{s.name: s.endJobs(), theirs.name: theirs.endJobs()}
			marks := map[string]sandbox.Mark{s.name: s.Mark(), theirs.name: s.Mark()}
			hookchart.Compare(t, hookchart.Lab{
				HelmNamespace: theirs.name, GarboardNamespace: s.name, Kubectl: s.kubectl,
				Pod: `{restartPolicy: Never, containers: [{name: main, image: "registry.invalid/hook:{{ .Values.version }}"}]}`,
				Helm: func(args ...string) (string, bool) {
					cmd := exec.CommandContext(t.Context(), testenv.Program(t, "helm"), append(args, "--kubeconfig", s.Kubeconfig())...)
					cmd.Env = []string{"HOME=" + s.dir}
					out, err := cmd.CombinedOutput()
					return string(out), err == nil
				},
				Garboard: func(args ...string) (string, bool) {
					r := s.garboard(args...).start()
					err := r.cmd.Wait()
					return r.output(), err == nil
				},
				Write: func(name, text string) string { return s.write(name, text) },
				Fail: func(job string) {
					for _, ender := range enders {
						ender.fail(job)
					}
				},
				Ran: func(namespace string) (made []string) {
					requests, err := s.RequestsSince(marks[namespace])
					s.must(err)
					marks[namespace] = s.Mark()
					// The object main shows where the hooks before end, and those after begin.
					for _, r := range requests.Writes() {
						isHook := strings.HasPrefix(r.Name, "hook-") && r.Code == http.StatusCreated
						if r.Namespace == namespace && (isHook || (r.Name == "main" && r.Code < 300 && !strings.HasPrefix(r.UserAgent, "kubectl"))) {
							made = append(made, r.Resource+"/"+r.Name)
						}
					}
					return slices.Compact(made)
				},
			}, seed, rounds(6, 12))
		})
	}
}
