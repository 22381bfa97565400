package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

func TestPlatformAppliesInOneRun(t *testing.T) {
	paths := testenv.Corpus(t, testenv.Platform()...)
	s := private(t, "platform", sandbox.Options{})
	apply := append([]string{"apply", "-o", "json"}, paths...)

	s.writesNothing(s.garboard(append([]string{"diff"}, paths...)...), 1)
	want(t, "objects created", len(s.garboard(apply...).exits(0).named("created")), 216)

	again := s.garboard(apply...)
	requests := s.requests(func() { again.exits(0) })
	want(t, "objects unchanged", len(again.named("unchanged")), 216)
	want(t, "writes", len(requests.Writes()), 0)
	if len(requests) == 0 || len(requests) > 60 {
		t.Errorf("the second run made %d requests, want 1 to 60", len(requests))
	}

	s.writesNothing(s.garboard(append([]string{"diff", "--reapply"}, paths...)...), 0)
	s.garboard("status").exits(3).says("0 of 0 pods: the cluster has no nodes").neverSays("drifted")
}

func TestEverythingWaitsOnlyForWhatNeedsAPod(t *testing.T) {
	paths := testenv.Corpus(t, testenv.Everything()...)
	s := private(t, "everything", sandbox.Options{})
	apply := append([]string{"apply", "-o", "json"}, paths...)
	waits := []string{
		"1 object needs webhook cert-manager-webhook, which is not serving",
		"2 objects need webhook metallb-webhook-configuration, which is not serving. Its Deployment metallb-system/controller has 0 of 1 pods: the cluster has no nodes.",
		"1 object needs the kind K8sRequiredLabels",
	}

	first := s.garboard(apply...).until(waits...).interrupt().exits(3)
	want(t, "objects applied", len(first.named("applied")), 329)
	waiting := first.named("waiting")
	want(t, "waiting", strings.Join(waiting, " "),
		"ClusterIssuer/kubeflow-self-signing-issuer IPAddressPool/example K8sRequiredLabels/pod-must-have-gk L2Advertisement/empty")

	second := s.garboard(apply...)
	for _, write := range s.requests(func() { second.until(waits...).interrupt().exits(3) }).Writes() {
		if !slices.ContainsFunc(waiting, func(name string) bool { return strings.HasSuffix(name, "/"+write.Name) }) {
			t.Errorf("the second run wrote: %s", write)
		}
	}
	want(t, "objects unchanged", len(second.named("unchanged")), 329)
}

func TestPlatformIsAdoptedFromKubectl(t *testing.T) {
	t.Parallel()
	paths := testenv.Corpus(t, testenv.Platform()...)
	for name, installer := range map[string]struct {
		flag    string
		objects int
	}{"server-side": {"--server-side=true", 216}, "client-side": {"--server-side=false", 208}} {
		t.Run(name, func(t *testing.T) {
			s := private(t, "adopt", sandbox.Options{})
			var files []string
			for _, path := range paths {
				files = append(files, "-f", path)
			}
			kubectl := func(args ...string) string {
				// Client-side kubectl fails on the largest CRDs, and on their objects, however often it runs.
				out, _ := s.KubectlCommand(t.Context(), slices.Concat(args, files, []string{"-R"})...).Output()
				return string(out)
			}
			snapshot := func() []string {
				return strings.Split(strings.TrimSpace(kubectl("get", "--ignore-not-found", "-o",
					`jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.uid} {.spec.template}{"\n"}{end}`)), "\n")
			}
			var before []string
			for try := 0; try < 5 && len(before) < installer.objects; try++ {
				kubectl("apply", installer.flag, "--validate=false")
				before = snapshot()
			}
			want(t, "objects that kubectl installed", len(before), installer.objects)

			adoption := s.garboard(append([]string{"apply", "--adopt", "-o", "json"}, paths...)...).exits(0)
			adopted := slices.DeleteFunc(adoption.objects(), func(o reported) bool { return !strings.HasPrefix(o.Reason, "adopted from kubectl") })
			want(t, "objects adopted", len(adopted), installer.objects)
			after := snapshot()
			want(t, "objects", len(after), 216)
			for _, line := range before {
				if !slices.Contains(after, line) {
					t.Errorf("its UID or pod template changed: %.200s", line)
				}
			}
			if left := kubectl("get", "-o", "jsonpath={.items[*].metadata.managedFields[*].manager}"); strings.Contains(left, "kubectl") {
				t.Error("kubectl still owns fields")
			}
			s.writesNothing(s.garboard(append([]string{"apply", "--adopt"}, paths...)...), 0).says("131 unchanged")
		})
	}
}
