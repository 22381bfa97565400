package e2e_test

import (
	"strings"
	"testing"
)

const container = "spec template spec containers 0 "

// settled wants a source to be fully applied: no write, no difference, no drift.
func (s *story) settled(source string, flags ...string) {
	s.t.Helper()
	s.writesNothing(s.apply(source, flags...), 0).neverSays("updated")
	s.writesNothing(s.diff(source, append(flags, "--reapply")...), 0)
	r := s.garboard("status", s.name).start()
	_ = r.cmd.Wait()
	r.says(s.name).neverSays("rifted", "Error", "did not apply")
}

func TestSSAAdditiveDrift(t *testing.T) {
	s := sharedCase(t, "ssa-additive-drift")
	s.apply("v1.yaml").exits(0)
	s.kubectl("set", "env", "deploy/app", "DEBUG=1")
	s.patch("some-controller", "deployments/app", `{"metadata": {"annotations": {"example.com/seen": "true"}}}`)
	const note = `also has spec.template.spec.containers[name=main].env[name=DEBUG] from "kubectl-set"`
	s.diff("v1.yaml").exits(0).says(note).neverSays("some-controller")
	s.garboard("status").exits(3).says(note).neverSays("some-controller", "rifted")
	s.apply("v1.yaml", "--reapply").exits(0).says("2 unchanged")
	s.wantField("deployments/app", container+"env 0 name", "DEBUG")
}

func TestSSAAggregatedRole(t *testing.T) {
	s := sharedCase(t, "ssa-aggregated-role")
	s.apply("v1.yaml").exits(0)
	role := "clusterroles/" + s.apply("v1.yaml", "-o", "json").exits(0).objects()[0].Name
	eventually(t, "the rules are filled in", func() bool { return strings.Contains(s.field(role, "rules"), "verbs") })
	version := s.get(role).GetResourceVersion()
	s.apply("v1.yaml", "--reapply", "--on-conflict=fail").exits(0)
	want(t, "the resourceVersion", s.get(role).GetResourceVersion(), version)
	s.settled("v1.yaml")
}

func TestSSACABundle(t *testing.T) {
	s := sharedCase(t, "ssa-cabundle")
	const hook, crd = "validatingwebhookconfigurations/NS", "customresourcedefinitions/widgets.NS.example.com"
	s.apply("v1.yaml", "--wait=ready").exits(0)
	s.wantField(hook, "webhooks 0 clientConfig caBundle", "null")
	s.as("other", "foreign.yaml")
	injected := s.field(hook, "webhooks 0 clientConfig caBundle")
	s.apply("v1.yaml", "--reapply", "--on-conflict=fail").exits(0)
	s.wantField(hook, "webhooks 0 clientConfig caBundle", injected)
	s.wantField(crd, "spec conversion webhook clientConfig caBundle", injected)

	s.apply("v2.yaml", "--on-conflict=fail").exits(1).says(`from "other"`)
	s.writesNothing(s.diff("v2.yaml"), 1).says("+    strategy: None", "-    webhook:")
	s.apply("v2.yaml").exits(0).says(`from "other"`)
	s.wantField(crd, "spec conversion", `{"strategy":"None"}`)
	s.wantField(hook, "webhooks 0 clientConfig caBundle", injected)
}

func TestSSACSAMigration(t *testing.T) {
	s := sharedCase(t, "ssa-csa-migration")
	for _, install := range [][]string{{"apply"}, {"create"}, {"apply", "--server-side"}, {"create", "--field-manager=helm"}} {
		_, _ = s.tryKubectl(append(install, "-f", s.path("foreign.yaml"))...) // create finds the Namespace there.
		s.patch("manager", "configmaps/c", `{"data": {"operator": "keeps"}}`)
		uid := s.uid("configmaps/c")
		s.writesNothing(s.diff("v1.yaml", "--adopt"), 1).says("-  old:").neverSays("-  operator")
		s.apply("v1.yaml", "--adopt").exits(0).says("adoption removes data.old")
		s.wantField("configmaps/c", "data old", "null")
		s.wantField("configmaps/c", "data operator", "keeps")
		want(t, "last-applied", strings.Contains(s.field("configmaps/c", "metadata"), "last-applied"), false)
		want(t, "the UID", s.uid("configmaps/c"), uid)
		s.settled("v1.yaml", "--adopt")
		s.garboard("delete", "--yes", s.name).exits(0)
		s.lacks("configmaps/c")
	}
}

func TestPartialManifestForAForeignObject(t *testing.T) {
	s := shared(t)
	s.kubectl("apply", "-f", s.path(docs(namespace, configMap("theirs", "a: x, b: x"))))
	s.apply(docs(configMap("theirs", "b: ours, c: ours"), configMap("mine", ""))).exits(0).says("it was there before", `takes data.b from "kubectl-client-side-apply"`)
	s.wantField("configmaps/theirs", "data", `{"a":"x","b":"ours","c":"ours"}`)

	// What it had before we came is not ours to remove, even where we overwrote it.
	s.apply(docs(configMap("theirs", "d: ours"), configMap("mine", ""))).exits(0)
	s.wantField("configmaps/theirs", "data", `{"a":"x","b":"ours","d":"ours"}`)

	s.apply(configMap("mine", "")).exits(0).says("1 orphaned")
	s.apply(docs(configMap(annotated("theirs", "prune", "true"), "d: ours"), configMap("mine", ""))).exits(0)
	s.garboard("delete", "--yes", s.name).exits(0).says("1 pruned, 1 orphaned")
	s.wantField("configmaps/theirs", "data", `{"a":"x","b":"ours","d":"ours"}`)
}

func TestSSADefaultProtocol(t *testing.T) {
	s := sharedCase(t, "ssa-default-protocol")
	s.apply("v1.yaml").exits(0)
	s.wantField("deployments/app", container+"ports", `[{"containerPort":53,"name":"dns","protocol":"UDP"},{"containerPort":53,"name":"dns-tcp","protocol":"TCP"}]`)
	s.settled("v1.yaml")
	s.writesNothing(s.apply("v2.yaml"), 1).says("v2.yaml:23", `port 8080/TCP is listed twice: as "metrics" here, and as "web" at`, "v2.yaml:22")
}

func TestSSADuplicateEnv(t *testing.T) {
	s := sharedCase(t, "ssa-duplicate-env")
	s.apply("v1.yaml").exits(0).says("Warning: testdata/ssa-duplicate-env/v1.yaml:22", "env MODE of container main is set twice")
	s.wantField("deployments/app", container+"env", `[{"name":"MODE","value":"fast"}]`)
	reads := strings.Replace(s.read("v1.yaml"), "value: slow}", "value: slow}\n        - {name: ARGS, value: $(MODE)}", 1)
	s.writesNothing(s.apply(reads), 1).says("$(MODE) reads the first value")

	// Any other repeated key is a 500 from the server, and is not retried.
	mounts := workload("Deployment", "app", "", ", volumeMounts: [{name: a, mountPath: /x}, {name: b, mountPath: /x}]")
	requests := s.requests(func() { s.apply(docs(namespace, mounts)).exits(1).says("duplicate entries for key") })
	want(t, "attempts", strings.Count(strings.Join(verbs(requests.Writes()), " "), "patch deployments/app"), 1)
}

func TestSSAForceRecreateInvalid(t *testing.T) {
	s := sharedCase(t, "ssa-force-recreate-invalid")
	s.apply("v1.yaml").exits(0)
	uid := s.uid("services/web")
	s.apply(recreatable(s.read("v2.yaml"))).exits(1).says("spec.ports[0].port")
	want(t, "the UID", s.uid("services/web"), uid)
}

// recreatable annotates every object of a case but its Namespace.
func recreatable(source string) string {
	documents := strings.Split(source, "---\n")
	for i := 1; i < len(documents); i++ {
		documents[i] = strings.Replace(documents[i], "metadata:\n", "metadata:\n  annotations: {garboard.dev/recreate: 'true'}\n", 1)
	}
	return docs(documents...)
}

func TestSSAForeignLabel(t *testing.T) {
	s := sharedCase(t, "ssa-foreign-label")
	s.apply("v1.yaml").exits(0)
	s.as("other", "foreign.yaml")
	labels := s.field("namespaces/NS", "metadata labels")
	s.settled("v1.yaml")
	s.apply("v1.yaml", "--reapply").exits(0)
	s.wantField("namespaces/NS", "metadata labels", labels)
	want(t, "labels", strings.Count(labels, ":"), 3)
}

func TestSSAHPAReplicas(t *testing.T) {
	s := sharedCase(t, "ssa-hpa-replicas")
	s.apply("v1.yaml").exits(0)
	s.wantField("deployments/app", "spec replicas", "3")
	s.kubectl("scale", "deploy/app", "--replicas=7")
	s.settled("v1.yaml")
	for _, source := range []string{"v1.yaml", "v2.yaml", "v1.yaml"} {
		s.apply(source, "--reapply").exits(0)
		s.wantField("deployments/app", "spec replicas", "7")
	}
}

func TestAutoscalerFromElsewhere(t *testing.T) {
	s := shared(t)
	s.apply(docs(namespace, workload("Deployment", "scaled", ", replicas: 3", ""), workload("Deployment", "idle", ", replicas: 3", ""))).exits(0)
	s.kubectl("autoscale", "deploy/scaled", "deploy/idle", "--max=9")
	s.kubectl("scale", "deploy/scaled", "--replicas=7")
	s.garboard("status").exits(3).neverSays("rifted")

	// The autoscaler has not touched idle, so we alone own its replicas when we stop stating them.
	v2 := docs(namespace, workload("Deployment", "scaled", ", replicas: 4", ""), workload("Deployment", "idle", "", ""))
	s.writesNothing(s.diff(v2), 0)
	s.apply(v2).exits(0)
	s.wantField("deployments/scaled", "spec replicas", "7")
	s.wantField("deployments/idle", "spec replicas", "3")
}

func TestSSAImmutable(t *testing.T) {
	s := sharedCase(t, "ssa-immutable")
	refs := []string{"deployments/app", "jobs/job", "rolebindings/rb", "configmaps/frozen", "storageclasses/NS", "statefulsets/sts", "persistentvolumeclaims/data"}
	uids := func() (all []string) {
		for _, ref := range refs {
			all = append(all, string(s.uid(ref)))
		}
		return all
	}
	s.apply("v1.yaml").exits(0)
	before := uids()
	s.apply("v2.yaml").exits(1).says("7 failed", "spec.selector", "spec.template", "roleRef", "data: Forbidden", "parameters", "garboard.dev/recreate")
	want(t, "the UIDs", strings.Join(uids(), " "), strings.Join(before, " "))

	// Each object opts in by itself. The claim does not.
	documents := strings.Split(s.read("v2.yaml"), "---\n")
	optedIn := docs(recreatable(docs(documents[:7]...)), documents[7])
	s.writesNothing(s.diff(optedIn), 2).says("/app: would be recreated")
	s.writesNothing(s.apply(optedIn), 1).says("PersistentVolumeClaim " + s.name + "/data, which the server would refuse")
	s.apply(docs(recreatable(docs(documents[:7]...)), strings.Split(s.read("v1.yaml"), "---\n")[7])).exits(0).says("6 recreated")
	for i, uid := range uids() {
		want(t, refs[i]+" replaced", uid != before[i], i < 6)
	}
	s.wantField("configmaps/frozen", "data k", "1")
}

func TestPodsLoseTheServiceAccountThatTheirManifestDrops(t *testing.T) {
	s := shared(t)
	for _, step := range []struct{ stated, wanted string }{
		{"serviceAccountName: a, ", "a"}, {"", ""}, {"serviceAccount: b, ", "b"}, {"serviceAccount: c, ", "c"}, {"", ""},
	} {
		source := docs(namespace, strings.Replace(workload("Deployment", "app", "", ""), "containers:", step.stated+"containers:", 1))
		s.apply(source).exits(0)
		want(t, "the account after "+step.stated, s.kubectl("get", "deployment/app", "-o", "jsonpath={.spec.template.spec.serviceAccountName}"), step.wanted)
		s.writesNothing(s.apply(source), 0)
	}
}

func TestSSANoopWrites(t *testing.T) {
	s := sharedCase(t, "ssa-noop-writes")
	all := docs(s.read("v1.yaml"), s.read("crd.yaml"), s.read("v2.yaml"))
	s.apply(all).exits(0)
	s.settled(all)
	s.apply(all, "--reapply").exits(0).neverSays("updated")
	s.settled(all)
}

func TestSSAQuantity(t *testing.T) {
	s := sharedCase(t, "ssa-quantity")
	s.apply("v1.yaml").exits(0)
	s.wantField("deployments/app", container+"resources limits cpu", "2")
	s.settled("v1.yaml")
	s.writesNothing(s.diff(strings.Replace(s.read("v1.yaml"), "2000m", "2", 1)), 0)

	// The same holds where the server cannot be asked.
	s.as("policy", webhook("apps", "deployments", nil))
	s.awaitRefusal(workload("Deployment", "probe", "", ""))
	s.diff("v1.yaml", "--reapply").exits(0)
	r := s.diff(strings.Replace(s.read("v1.yaml"), "2000m", "3000m", 1)).exits(1).says("not checked by the server", `+            cpu: "3"`)
	want(t, "changed lines", strings.Count(r.output(), "\n+ ")+strings.Count(r.output(), "\n- "), 2)
}

func TestSSARecreateStrategy(t *testing.T) {
	s := sharedCase(t, "ssa-recreate-strategy")
	s.apply("v1.yaml").exits(0)
	uid := s.uid("deployments/app")
	for _, source := range []string{"v2.yaml", "v3.yaml"} {
		s.writesNothing(s.diff(source), 1).says("-    rollingUpdate:", "+    type: Recreate").neverSays("not checked")
		s.apply(source).exits(0)
		s.wantField("deployments/app", "spec strategy", `{"type":"Recreate"}`)
		s.settled(source)
		s.apply("v1.yaml").exits(0)
		s.wantField("deployments/app", "spec strategy type", "RollingUpdate")
	}
	want(t, "the UID", s.uid("deployments/app"), uid)
}

func TestSSASameManager(t *testing.T) {
	s := sharedCase(t, "ssa-same-manager")
	first, second := []string{"apply", s.path("v1.yaml")}, []string{"apply", s.path("v2.yaml")}
	s.garboard(first...).exits(0)
	labels := s.field("namespaces/NS", "metadata labels")
	s.writesNothing(s.garboard(second...), 1).says("belongs to add-on v1")
	s.writesNothing(s.garboard(append(second, "--adopt")...), 1)
	s.writesNothing(s.garboard(first...), 0)
	s.wantField("namespaces/NS", "metadata labels", labels)
}

func TestSSAServiceType(t *testing.T) {
	s := sharedCase(t, "ssa-service-type")
	s.apply("v1.yaml").exits(0)
	uid := s.uid("services/web")
	s.apply("v2.yaml").exits(0)
	s.wantField("services/web", "spec ports 0 nodePort", "null")
	s.apply("v3.yaml").exits(1).says("may not change once set", "garboard.dev/recreate")
	want(t, "the UID", s.uid("services/web"), uid)
	s.apply(recreatable(s.read("v3.yaml"))).exits(0).says("1 recreated")
	s.wantField("services/web", "spec clusterIP", "None")
}

func TestSSAStringData(t *testing.T) {
	s := sharedCase(t, "ssa-stringdata")
	s.apply("v1.yaml").exits(0)
	want(t, "the key is there", s.field("secrets/s", "data drop") != "null", true)
	s.apply("v2.yaml").exits(0)
	s.wantField("secrets/s", "data drop", "null")
	s.settled("v3.yaml")

	// A rival's stringData changes our value without taking our field.
	ours := s.field("secrets/s", "data keep")
	s.as("rival", manifest("v1", "Secret", "s", "stringData: {keep: theirs}"))
	s.garboard("status").exits(1).says("1 drifted")
	s.apply("v2.yaml").exits(0).says("1 updated")
	s.wantField("secrets/s", "data keep", ours)
	s.settled("v2.yaml")
}

func TestSSAUnionDrift(t *testing.T) {
	s := sharedCase(t, "ssa-union-drift")
	s.apply("v1.yaml").exits(0)
	uid, template := s.uid("deployments/app"), s.field("deployments/app", "spec template")
	s.kubectl("patch", "deploy/app", "--type=json", "--patch-file", s.path("foreign-patch.json"))
	s.garboard("status").exits(1).says("1 drifted", `from "kubectl-patch"`)
	s.apply("v1.yaml", "--on-conflict=fail").exits(1).says(`from "kubectl-patch"`)

	generation := s.get("deployments/app").GetGeneration()
	s.apply(recreatable(s.read("v1.yaml"))).exits(0).says("1 updated", "livenessProbe.tcpSocket", `from "kubectl-patch"`)
	s.wantField("deployments/app", "spec template", template)
	want(t, "the UID", s.uid("deployments/app"), uid)
	want(t, "changes of the spec", s.get("deployments/app").GetGeneration()-generation, 1)
}

func TestOtherOneOfsAndListKeysConverge(t *testing.T) {
	s := shared(t)
	version := func(volume, budget, port string) string {
		pod := strings.Replace(workload("DaemonSet", "agent", "", ", ports: [{name: web, containerPort: "+port+"}]"), "spec: {containers", "spec: {volumes: [{name: v, "+volume+"}], containers", 1)
		return docs(namespace, pod, manifest("policy/v1", "PodDisruptionBudget", "b", "spec: {"+budget+"}"), service("s", "ports: [{port: "+port+"}]"))
	}
	v1, v2 := version("emptyDir: {}", "minAvailable: 1", "80"), version("configMap: {name: c}", "maxUnavailable: 1", "8080")
	s.apply(v1).exits(0)
	s.as("co-owner", v1)
	s.apply(v2).exits(0).says("3 updated")
	s.wantField("daemonsets/agent", "spec template spec volumes 0 emptyDir", "null")
	s.wantField("poddisruptionbudgets/b", "spec", `{"maxUnavailable":1}`)
	s.wantField("services/s", "spec ports", `[{"port":8080,"protocol":"TCP","targetPort":8080}]`)
	s.settled(v2)
}

func TestSSAUnknownField(t *testing.T) {
	s := sharedCase(t, "ssa-unknown-field")
	s.garboard("apply", s.path("crd.yaml")).exits(0)
	r := s.apply("v1.yaml", "-o", "json")
	requests := s.requests(func() { r.exits(1).says("field not declared in schema") })
	want(t, "failed", len(r.named("failed")), 2)
	for _, o := range r.objects() {
		attempts := strings.Count(strings.Join(verbs(requests.Writes()), " ")+" ", "s/"+o.Name+" ")
		if o.State == "failed" && (attempts != 1 || o.Source.Line == 0) {
			t.Errorf("%s was tried %d times, and reported at line %d", o.Name, attempts, o.Source.Line)
		}
	}
}

func TestCustomResourceUsesAFieldThatItsCRDGainsInTheSameRun(t *testing.T) {
	s := shared(t)
	version := func(field string) string {
		return docs(namespace, widget("w", field+": 1"), widgets("", "{type: object, properties: {spec: {type: object, properties: {"+field+": {type: integer}}}}}"))
	}
	s.apply(version("size")).exits(0)
	s.writesNothing(s.diff(version("weight")), 1).says("+  weight: 1", "this run creates or changes its CRD")
	s.apply(version("weight")).exits(0)
	s.wantField("widgets.NS.example.com/w", "spec", `{"weight":1}`)
}

func TestSecretDiffLeak(t *testing.T) {
	s := sharedCase(t, "secret-diff-leak")
	s.kubectl("apply", "-f", s.path("v1.yaml"))
	for _, flags := range [][]string{nil, {"--adopt"}, {"-o", "json"}} {
		s.writesNothing(s.diff("v2.yaml", flags...), 1).says("-  password: (hidden)", "+  password: (hidden, changed)").neverSays("CANARY", "Q0FOQVJZ")
	}
	s.apply("v2.yaml", "--adopt").exits(0).neverSays("CANARY", "Q0FOQVJZ")
	stored := s.field("secrets/s", "metadata") + s.field("configmaps/records-NS/garboard.NS", "")
	want(t, "a value outside data", strings.Contains(stored, "CANARY") || strings.Contains(stored, "Q0FOQVJZ"), false)
	s.diff(namespace, "--allow-mass-prune").exits(1).says("would be pruned", "-  password: (hidden)").neverSays("CANARY", "Q0FOQVJZ")
}
