package e2e_test

import (
	"strings"
	"testing"
)

func TestAdoptingAReleaseRunsNoInstallHookAgain(t *testing.T) {
	s := shared(t)
	hook := func(name, events string) string {
		return job(name+`, annotations: {helm.sh/hook: "`+events+`"}`, "hook", "")
	}
	s.as("helm", docs(namespace, configMap("main", "k: v"), hook("stays", "post-install")))
	s.completeJob("stays")
	uid := s.uid("jobs/stays")

	list := s.chart(configMap("main", "k: v"), hook("gone", "pre-install"), hook("stays", "post-install"), hook("notify", "post-upgrade"))
	s.garboard("diff", "--adopt", list).exits(1).neverSays("Job " + s.name + "/gone: would be")
	for range 2 {
		s.garboard("apply", "--adopt", list).exits(0)
		s.lacks("jobs/gone")
		want(t, "the UID of the hook that Helm left", s.uid("jobs/stays"), uid)
	}
	// With no release of Helm's to compare with, it may be an upgrade.
	s.has("jobs/notify")
}

func TestHarmFluxFieldsStay(t *testing.T) {
	s := sharedCase(t, "harm-flux-fields-stay")
	source := func(file, metadata string) string {
		return docs(namespace, strings.Replace(s.read(file), "{name: app}", "{name: app, namespace: NS"+metadata+"}", 1))
	}
	const flux = ", labels: {G.toolkit.fluxcd.io/name: web, G.toolkit.fluxcd.io/namespace: flux}"
	for _, c := range []struct{ manager, marks, hint string }{
		{"helm-controller", strings.ReplaceAll(flux, "G", "helm"), "spec.suspend on HelmRelease flux/web"},
		{"kustomize-controller", strings.ReplaceAll(flux, "G", "kustomize"), "spec.suspend on Kustomization flux/web"},
		{"argocd-controller", `, annotations: {argocd.argoproj.io/tracking-id: "web:apps/Deployment:NS/app"}`, "argocd app delete web --cascade=false"},
	} {
		s.as(c.manager, source("before.yaml", c.marks))
		s.apply(source("before.yaml", ""), "--adopt").exits(0).says("adopted from "+c.manager, "does not run in this cluster now", c.hint)
		s.apply(source("app.yaml", ""), "--adopt").exits(0)
		s.wantField("deployments/app", container+"env", `[{"name":"MODE","value":"a"}]`)
		want(t, "the marks of "+c.manager, strings.Contains(s.field("deployments/app", "metadata"), "web"), false)
		s.settled(source("app.yaml", ""), "--adopt")
		s.garboard("delete", "--yes", s.name).exits(0)
	}

	// Flux comes back to an object that is ours, and has a finalizer of its own on it.
	app := source("app.yaml", "")
	s.apply(app).exits(0)
	s.as("admin", workload("Deployment", "helm-controller", "", ""))
	s.as("helm-controller", source("before.yaml", ""))
	s.patch("helm-controller", "deployments/app", `{"metadata": {"finalizers": ["finalizers.fluxcd.io/release"]}}`)
	running := "Flux is still running, as Deployment " + s.name + "/helm-controller"
	s.writesNothing(s.diff(app, "--adopt"), 1).says(running, "DEBUG")
	s.apply(app, "--adopt").exits(0).says(running)
	s.wantField("deployments/app", container+"env", `[{"name":"MODE","value":"a"}]`)
	s.wantField("deployments/app", "metadata finalizers", `["finalizers.fluxcd.io/release"]`)
	s.settled(app, "--adopt")
}
