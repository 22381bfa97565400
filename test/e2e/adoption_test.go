package e2e_test

import "testing"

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
		s.garboard("apply", "--adopt", list).exits(0).says("it is a Helm hook for the first install only")
		s.lacks("jobs/gone")
		want(t, "the UID of the hook that Helm left", s.uid("jobs/stays"), uid)
	}
	// As with `helm upgrade`.
	s.has("jobs/notify")
}
