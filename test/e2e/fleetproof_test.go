package e2e_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"garboard.dev/garboard/api/v1alpha1"
)

func TestFleetDegradedCanaryPasses(t *testing.T) {
	f := inCase(t, "degraded-canary-passes", 3)
	f.setPods(func(s *story, name, image string) int32 { return min(unlessBad(s, name, image), 2) })
	f.begin()
	f.edit("agent:v1", "agent:bad")
	f.hurry("canary", "has 0 of 3 pods ready, and had 2")
	f.awaitTags("v1 v1 v1")
	f.neverChanged(f.b, f.c)
	want(t, "the last good revision", f.set("base").Status.LastGoodRevision, 1)

	// The dead node holds no harmless change up.
	f.edit("agent:bad", "agent:v2")
	f.awaitGood(3)
	want(t, "what the clusters have", f.tags(), "v2 v2 v2")
}

func TestFleetOtherSetHarmUnseen(t *testing.T) {
	f := inCase(t, "other-set-harm-unseen", 3)
	f.setPods(func(s *story, name, _ string) int32 {
		if _, err := kubernetes.NewForConfigOrDie(s.Config()).AppsV1().DaemonSets(s.name).Get(t.Context(), "agent", metav1.GetOptions{}); name == "dns" && err != nil {
			return 0
		}
		return 3
	})
	f.begin()
	f.awaitSet("dns", "Ready")
	f.edit("soak: 2s", "soak: 1h")
	f.edit(regexp.MustCompile(`(?s)\n    ---\n.*`).FindString(f.documents[0]), "")
	f.hurry("canary", "Deployment "+f.name+"/dns of add-on dns has 0 of 1 pods ready")
	f.awaitTags("v1 v1 v1")
	f.neverChanged(f.b, f.c)
	f.awaitEvent("Pruned: cluster canary: DaemonSet " + f.name + "/agent of add-on cni was deleted")
}

func TestFleetPauseResumesBadRollout(t *testing.T) {
	f, _ := runningCase(t, "pause-resumes-bad-rollout")
	f.edit("agent:v1", "agent:bad")
	f.hurry("canary", "0 of 3 pods")
	f.fleet("status").exits(1).says("Next: Apply a fix, or go back to revision 1 with `garboard fleet rollback base -n "+f.name+"`.", "--lift-halt")
	f.put(f.clusterManifest(0, "", ", paused: true"))
	f.awaitBinding("base", "canary", "Suspended")
	// Nor does it help to make the stage optional, or to take the cluster out of the set.
	f.edit("{name: canary, ", "{name: canary, optional: true, ")
	f.remove("clusters.cluster.x-k8s.io/canary")
	f.keepsTags("bad v1 v1")
	f.awaitSet("base", "Halted", "cluster canary is less healthy than before")

	f.fleet("resume", "base").exits(1).says("is not on hold, but has halted", "--lift-halt")
	f.fleet("resume", "base", "--lift-halt").exits(0).says("despite the harm to canary")
	f.hurry("prod1", "0 of 3 pods")
	f.awaitSet("base", "Halted", "cluster prod1")
	f.neverChanged(f.c)

	// The halt ends by itself with the harm.
	f.setPods(func(*story, string, string) int32 { return 3 })
	f.awaitGood(2)
}

func TestFleetReturningClustersSkipRollout(t *testing.T) {
	f := inCase(t, "returning-clusters-skip-rollout", 3)
	f.setPods(func(s *story, name, image string) int32 {
		if s == f.a {
			return 3
		}
		return unlessBad(s, name, image)
	})
	f.begin()
	for _, name := range caseClusters[1:] {
		f.put(manifest("v1", "Secret", name+"-kubeconfig", "type: cluster.x-k8s.io/secret\ndata: {value: "+f.encoded(f.b.KubeconfigVia(t, "https://"+freeAddress(t)))+"}"))
	}
	f.awaitSet("base", "Unreachable", "2 of 3")
	f.edit("agent:v1", "agent:bad")
	f.awaitSet("base", "Unproven", "no cluster of stage rest has proved revision 2: prod1 does not answer")
	f.fleet("approve", "base").exits(0).says("passes stage rest without proof")
	f.awaitGood(2)

	f.join(1, "")
	f.join(2, "")
	first := ""
	eventually(t, "one of them has its turn", func() bool {
		first = map[string]string{"bad bad v1": "prod1", "bad v1 bad": "prod2"}[f.tags()]
		return first != ""
	})
	f.hurry(first, "0 of 3 pods")
	f.awaitSet("base", "RolledBack", "revision 1 in place of 2")
	f.awaitTags("v1 v1 v1")
	f.neverChanged(map[string]*story{"prod1": f.c, "prod2": f.b}[first])
	want(t, "the last good revision", f.set("base").Status.LastGoodRevision, 1)
}

func TestFleetStageMatchesNothing(t *testing.T) {
	f, _ := runningCase(t, "stage-matches-nothing")
	f.edit("agent:v1", "agent:bad")
	f.awaitEvent("Unproven: stage canary matches no cluster")
	f.fleet("status").exits(1).says("stage canary matches no cluster", "Next: Check the stage's selector", "garboard fleet approve base")
	f.keepsTags("v1 v1 v1")
}

func TestFleetFactChangeSkipsRollout(t *testing.T) {
	f := inCase(t, "fact-change-skips-rollout", 0)
	label := func(labels string) {
		// The canary comes last, as it may in a command that labels them all.
		for i := 2; i >= 0; i-- {
			f.join(i, labels)
		}
	}
	label(", cni-version: v1, ingress: 'on'")
	controller := f.begin()
	f.fleet("diff", f.path(f.clusterManifest(1, ", cni-version: bad, ingress: 'on'", ""))).exits(1).says("on 1 cluster: prod1\n", "agent:bad", "canary, prod2\nNo change.")

	f.fleet("hold", "base").exits(0)
	label(", cni-version: bad, ingress: 'On'")
	f.awaitBinding("base", "canary", "Waiting", "${cluster.labels.cni-version}")
	f.fleet("resume", "base").exits(0)
	f.hurry("canary", "0 of 3 pods")
	f.awaitEvent("Pruned: cluster canary: Service " + f.name + "/edge of add-on edge was deleted")
	f.fleet("status").exits(1).says("Take back the label", "Waiting on prod1, prod2: needs the cluster's turn for a change to ${cluster.labels.cni-version}")

	// Those that wait are kept as they were, by a new process too.
	controller.interrupt().exits(0)
	f.b.remove("daemonset/agent")
	f.controller()
	f.keepsTags("bad v1 v1")
	f.c.has("service/edge")

	label(", cni-version: v2, ingress: 'on'")
	f.awaitTags("v2 v2 v2")
	f.awaitSet("base", "Ready", "revision 1")
}

func TestChangedVariablesTakeTurnsAndEndpointsDoNot(t *testing.T) {
	f := inFleet(t)
	f.put(f.capiKubeconfig("a", f.a), strings.Replace(capiCluster("v1beta2", "a", ""), "env: prod", "env: prod, extra: 'true'", 1))
	f.a.as("admin", docs(namespace, manifest("v1", "Secret", "login", "stringData: {password: first-value}")))
	f.controller()
	f.put(version("${cluster.apiHost}", manifest("v1", "Secret", "copy", `stringData: {password: "${vars.password}"}`)), sourceOf("extra", configMap("extra", "k: v")),
		addonSet("base", app("app")+`, {name: extra, source: {configMap: {name: extra}}, enabled: "${cluster.labels.extra}"}`,
			"deletionPolicy: Delete\nvarsFrom: [{name: password, kind: Secret, object: NS/login, field: data.password}]"))
	f.awaitSet("base", "Ready")
	f.fleet("hold", "base").exits(0)
	f.a.patch("admin", "secret/login", `{"stringData": {"password": "second-value"}}`)
	f.patch("admin", "clusters.cluster.x-k8s.io/a", `{"metadata": {"labels": {"extra": "false"}}, "spec": {"controlPlaneEndpoint": {"host": "moved.example.com"}}}`)
	f.awaitVersions("moved.example.com - -")
	f.awaitBinding("base", "a", "Waiting", "data.password of Secret", "enabling or disabling an add-on")
	want(t, "the password", f.a.password("copy"), "first-value")
	f.a.has("configmap/extra")
	want(t, "whether a binding holds the password", strings.Contains(f.kubectl("get", "addonbindings", "-o", "yaml"), "-value"), false)

	f.fleet("resume", "base").exits(0)
	f.a.goes("configmap/extra")
	f.awaitSet("base", "Ready")
	want(t, "the password", f.a.password("copy"), "second-value")
}

func TestAdoptionTakesTurns(t *testing.T) {
	f := inCase(t, "pause-resumes-bad-rollout", 3)
	f.documents = f.load("set.yaml")
	_, running, _ := strings.Cut(f.documents[0], "a.yaml: |\n")
	for _, s := range f.all()[:2] {
		s.as("kubectl", running)
	}
	f.a.becomes("daemonset/agent", "status numberAvailable", "3")
	f.controller()
	f.put(strings.Replace(f.documents[0], "agent:v1", "agent:bad", 1))
	f.edit("{name: cni}}}", "{name: cni}}, adopt: true}")
	// The empty cluster gets it at once.
	f.awaitTags("bad v1 bad")
	f.hurry("canary", "0 of 3 pods ready, and had 3")
	f.awaitBinding("base", "prod1", "Waiting", "the cluster's turn, since it would change objects that are there")
	f.neverChanged(f.b)
}

func TestFleetSelectorTypoDeletesEverywhere(t *testing.T) {
	f, _ := runningCase(t, "selector-typo-deletes-everywhere")
	f.edit("{fleet: a}", "{fleet: A}")
	f.awaitEvent("MassPrune: most clusters no longer match")
	f.fleet("status").exits(1).says("If this is meant, set allowMassPrune")
	f.keepsTags("v1 v1 v1")

	f.edit("  rollout:\n", "  allowMassPrune: true\n  rollout:\n    soak: 1h\n")
	f.keepsTags("- v1 v1")
	f.awaitEvent("Pruned: cluster canary: DaemonSet")
	f.edit("soak: 1h", "soak: 0s")
	f.awaitTags("- - -")
	eventually(t, "the bindings go", func() bool { return f.binding("base", "prod2").Name == "" && f.binding("base", "prod1").Name == "" })
}

func TestFleetSuspendStarvesNewCluster(t *testing.T) {
	f := inCase(t, "suspend-starves-new-cluster", 2)
	f.begin()
	f.fleet("hold", "base", "--reason", "freeze").exits(0).says("base is on hold")
	f.edit("agent:v1", "agent:v2")
	f.put(f.documents...) // As a GitOps tool would.
	f.awaitSet("base", "Held")
	f.join(2, "")
	f.b.remove("daemonset/agent")
	f.keepsTags("v1 v1 v1")
	f.fleet("status").exits(3).says("On hold: freeze", "prod2", "Next: Go on with `garboard fleet resume base")

	f.fleet("pin", "base", "nowhere").exits(1).says(`no cluster "nowhere"`)
	f.fleet("pin", "base", "prod1", "--to", "9").exits(1).says("no revision 9")
	f.fleet("pin", "base", "prod2", "--to", "2", "-o", "json").exits(0).says(`"kind": "Controls"`, `"prod2": 2`)
	f.awaitTags("v1 v1 v2")
	f.fleet("pin", "base", "prod1").exits(0).says("prod1 is pinned at revision 1")
	f.fleet("resume", "base").exits(0)
	f.awaitGood(2)
	f.awaitSet("base", "Ready", "2 at revision 2 and the others pinned")
	f.fleet("status").exits(0).says("Pinned: prod1 at 1, prod2 at 2", "1 (pinned)")
	want(t, "what the clusters have", f.tags(), "v2 v1 v2")
	f.fleet("unpin", "base", "prod1").exits(0)
	f.awaitTags("v2 v2 v2")
}

func TestStagesWaitForApprovalAndWindows(t *testing.T) {
	f, _ := running(t)
	// It is open for a minute in every fourth year.
	const rollout = "rollout: {stages: [{name: canary, approval: true, clusterSelector: {matchLabels: {id: a}}, windows: [{schedule: '* * * * *', duration: 2m}]}], windows: [{schedule: %q, duration: 1m}]}"
	f.put(version("1"), addonSet("base", app("app"), fmt.Sprintf(rollout, "0 0 29 2 *")))
	f.awaitSet("base", "Ready")
	f.fleet("approve", "base").exits(1).says("waits for no approval")
	f.put(version("2"))
	f.awaitSet("base", "AwaitingApproval", "revision 2 needs approval to enter stage canary")
	f.fleet("approve", "base", "--revision", "1").exits(1).says("is at revision 2, not 1")
	want(t, "what the clusters have", f.versions(), "1 1 1")
	f.kubectl("annotate", "addonset/base", v1alpha1.AnnotationApprove+"=2/canary")
	f.awaitSet("base", "OutsideWindow", "stage rest has its next window at", "-02-29T00:00:00Z")
	want(t, "what the clusters have", f.versions(), "2 1 1")
	f.put(addonSet("base", app("app"), fmt.Sprintf(rollout, "0 0 31 2 *")))
	f.awaitSet("base", "InvalidSpec", "names no day that exists")
	f.put(addonSet("base", app("app"), fmt.Sprintf(rollout, "* * * * *")))
	f.awaitSet("base", "Ready", "revision 2")

	f.put(version("3"))
	f.awaitSet("base", "AwaitingApproval", "revision 3")
	f.fleet("approve", "base").exits(0).says("Revision 3 of base may enter stage canary.")
	f.awaitSet("base", "Ready", "revision 3")
}

func TestRefusedRevisionLeavesTheEarlierOneKeptRight(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.controller()
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	f.put(version("${cluster.labels.missing}"))
	f.awaitSet("base", "Halted", "cluster.labels.missing")
	f.a.remove("configmap/app")
	f.awaitVersions("1 - -")
	f.awaitBinding("base", "a", "Failed", "cluster.labels.missing")
	f.register("a", f.a, ", missing: found")
	f.awaitVersions("found - -")
	f.awaitSet("base", "Ready", "revision 2")

	// So does one of which the server would refuse a part.
	f.put(version("3", configMap(`"UPPER-${cluster.name}"`, "k: v")))
	f.awaitSet("base", "Halted", "UPPER")
	f.a.remove("configmap/app")
	f.awaitVersions("found - -")
	f.awaitBinding("base", "a", "Failed", "UPPER")
}

func TestMissingRightIsNoOutage(t *testing.T) {
	f := inFleet(t)
	f.put(f.entry("a", f.a.Proxy(t, func(server http.Handler) http.Handler { return server }), ""))
	f.controller()
	f.put(version("1"), addonSet("base", app("app"), "impersonate: {user: nobody}"))
	f.awaitBinding("base", "a", "Waiting", "needs a right that its identity does not have", `User "nobody" cannot list`)
}

func TestDeletedSetWaitsForWhatNeedsItsAddons(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.controller()
	f.put(version("1"), addonSet("base", app("app"), "deletionPolicy: Delete"))
	f.awaitSet("base", "Ready")
	f.a.garboard("apply", "--name", "user", f.a.path(configMap("other", "k: v"))).exits(0)
	f.a.patch("admin", "configmap/records-NS/garboard.user", `{"data": {"dependsOn": "app"}}`)
	f.remove("addonset/base")
	f.awaitBinding("base", "a", "Failed", "add-on app is needed by add-on user")
	f.a.has("configmap/app")
	f.patch("admin", "addonset/base", `{"spec": {"allowMassPrune": true}}`)
	f.goes("addonset/base")
	f.a.lacks("configmap/app")
}
