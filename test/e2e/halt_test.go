package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"garboard.dev/garboard/test/sandbox"
)

// fragile registers a cluster that stops answering when the flag is set, as it is by the write of a ConfigMap named cut.
func (f *fleetStory) fragile(name string, cluster *story, labels string) *atomic.Bool {
	var cut atomic.Bool
	f.put(f.entry(name, cluster.Proxy(f.t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if cut.Load() {
				http.Error(w, "cut off", http.StatusBadGateway)
				return
			}
			server.ServeHTTP(w, r)
			cut.CompareAndSwap(false, r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/cut") && !r.URL.Query().Has("dryRun"))
		})
	}), labels))
	return &cut
}

func TestChangeThatCutsAClusterOffGoesNoFurther(t *testing.T) {
	f := inFleet(t)
	f.fragile("a", f.a, "")
	f.fragile("b", f.b, "")
	f.controller()
	f.put(version("1"), addonSet("base", app("app"), "rollout: {timeout: 4s}"))
	f.awaitSet("base", "Ready")
	f.put(version("1", configMap("cut", "k: v"), deployment("1")))
	f.awaitSet("base", "Halted", "cluster a stopped answering after the change")
	f.a.has("configmap/cut")
	f.b.lacks("configmap/cut")
}

func TestHaltOutlastsTheClusterThatCausedIt(t *testing.T) {
	f := inFleet(t)
	cut := f.fragile("a", f.a, ", case: UPPER")
	f.register("b", f.b, ", case: lower")
	f.controller()
	f.put(version("1"), addonSet("base", app("app"), ""))
	f.awaitSet("base", "Ready")
	f.put(version("2", picky()))
	f.awaitSet("base", "Halted")
	f.put(addonSet("base", app("app"), "rollout: {maxUnavailable: 2}"))
	cut.Store(true)
	f.awaitBinding("base", "a", "Unreachable")
	f.keepsVersions("1 1 -")
}

func TestTroubleFromBeforeAChangeDoesNotHaltIt(t *testing.T) {
	f := inFleet(t)
	f.register("b", f.b, ", case: lower")
	f.controller()
	f.put(version("1"), sourceOf("other", picky()), addonSet("base", app("app")+","+app("other"), "rollout: {autoRollback: true}"))
	f.awaitSet("base", "Ready")
	f.register("a", f.a, ", case: UPPER")
	f.awaitSet("base", "Failed", "1 of 2")
	f.put(version("2"))
	f.awaitEvent("revision 2 is rolled out")
	want(t, "what the clusters have", f.versions(), "2 2 -")
	f.awaitSet("base", "Failed", "1 of 2")
}

func TestBrokenSourceStaysAsItWasRolledBack(t *testing.T) {
	f, _ := running(t)
	f.put(version("1"), sourceOf("other", configMap("other", "k: one")), addonSet("base", app("app")+","+app("other"), ""))
	f.awaitSet("base", "Ready")
	f.put(version("bad"))
	f.awaitSet("base", "Ready", "revision 2")
	f.fleet("rollback", "base").exits(0)
	f.awaitSet("base", "RolledBack")
	f.remove("configmap/app")
	f.put(sourceOf("other", configMap("other", "k: two")))
	f.c.becomes("configmap/other", "data k", "two")
	want(t, "what the clusters have", f.versions(), "1 1 1")
}

func TestClusterThatMovesBetweenSetsLosesNothingThatBothHold(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.controller()
	staging := strings.Replace(addonSet("staging", app("app")+", {name: renamed, source: {configMap: {name: shared}}}", "deletionPolicy: Delete\ntakeOwnership: true"), "env: prod", "env: staging", 1)
	f.put(version("1"), sourceOf("shared", configMap("shared", "k: v")), sourceOf("only", configMap("only", "k: v")),
		addonSet("base", app("app")+","+app("shared")+","+app("only"), "deletionPolicy: Delete"), staging)
	f.awaitSet("base", "Ready")
	f.awaitSet("staging", "NoClusters")
	deletions := f.a.requests(func() {
		f.patch("admin", "secret/a", `{"metadata": {"labels": {"env": "staging"}}}`)
		f.awaitSet("staging", "Ready")
		eventually(t, "the old binding goes", func() bool { return f.binding("base", "a").Name == "" })
	}).Where(func(r sandbox.Request) bool { return r.Verb == "delete" && r.Namespace == f.name })
	want(t, "the deletions", fmt.Sprint(verbs(deletions)), "[delete configmaps/only]")
}

// This is what a move looks like that has left one ConfigMap behind.
func TestNothingIsDeletedWhileASourceDoesNotLoad(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, "")
	f.controller()
	set := addonSet("base", app("app")+","+app("other"), "deletionPolicy: Delete")
	other := sourceOf("other", configMap("other", "k: v"))
	f.put(version("1", configMap("moved", "k: v")), other, set)
	f.awaitSet("base", "Ready")
	f.patch("clusterctl", "addonset/base", `{"metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}}}`)
	f.remove("addonset/base")
	f.goes("addonset/base")
	f.remove("configmap/other")
	f.put(version("2"), set)
	f.awaitSet("base", "SourceError")
	f.keepsVersions("2 - -")
	f.a.has("configmap/other", "configmap/moved")

	f.put(other)
	f.awaitSet("base", "Ready")
	f.a.lacks("configmap/moved")
}
