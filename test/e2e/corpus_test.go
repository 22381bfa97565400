package e2e_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

// forCorpus tells a story on a cluster of its own, if that is as new as the real add-ons need.
func forCorpus(t *testing.T, name string) *story {
	t.Helper()
	needsKubernetes(t, 34, "the real add-ons")
	return private(t, name, sandbox.Options{})
}

func TestPlatformAppliesInOneRun(t *testing.T) {
	paths := testenv.Corpus(t, testenv.Platform()...)
	s := forCorpus(t, "platform")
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
	s := forCorpus(t, "everything")
	apply := append([]string{"apply", "-o", "json"}, paths...)
	waits := []string{
		"1 object needs webhook cert-manager-webhook, which is not serving",
		"2 objects need webhook metallb-webhook-configuration, which is not serving. Its Deployment metallb-system/controller has 0 of 1 pods: the cluster has no nodes.",
		"1 object needs the kind K8sRequiredLabels",
	}

	first := s.garboard(apply...).until(waits...).untilCreated(329).interrupt().exits(3)
	want(t, "objects applied", len(first.named("applied")), 329)
	waiting := first.named("waiting")
	want(t, "waiting", strings.Join(waiting, " "),
		"ClusterIssuer/kubeflow-self-signing-issuer IPAddressPool/example K8sRequiredLabels/pod-must-have-gk L2Advertisement/empty")

	second := s.garboard(apply...)
	for _, write := range s.requests(func() { second.until(waits...).interrupt().exits(3) }).Writes() {
		// It takes the locks of the add-ons whose objects it tries to write.
		locks := write.Name == "garboard.metallb" || write.Name == "garboard.cert-manager"
		if !locks && !slices.ContainsFunc(waiting, func(name string) bool { return strings.HasSuffix(name, "/"+write.Name) }) {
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
		// bare counts the objects that are only a name, of which a server-side apply owns nothing.
		bare int
	}{"server-side": {"--server-side=true", 216, 6}, "client-side": {"--server-side=false", 208, 0}} {
		t.Run(name, func(t *testing.T) {
			s := forCorpus(t, "adopt")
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
			want(t, "objects adopted from kubectl", strings.Count(adoption.output(), `"reason": "adopted from kubectl`), installer.objects-installer.bare)
			want(t, "bare objects adopted", strings.Count(adoption.output(), `"reason": "adopted"`), installer.bare)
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

// wholeCorpus is all that the corpus needs to be said about it. CORPUS stands for its folder.
const wholeCorpus = `addons:
- {name: calico, source: {path: CORPUS/calico}}
- {name: cert-manager, source: {path: CORPUS/cert-manager}}
- {name: cluster-api-crds, source: {path: CORPUS/cluster-api-crds}}
- {name: flannel, source: {path: CORPUS/flannel}}
- {name: gatekeeper, source: {path: CORPUS/gatekeeper}}
- {name: gateway-api, source: {path: CORPUS/gateway-api}}
- {name: ingress-nginx, source: {path: CORPUS/ingress-nginx}}
- {name: kapp-controller, source: {path: CORPUS/kapp-controller}}
- {name: local-path, source: {path: CORPUS/local-path}}
- {name: metallb, source: {path: CORPUS/metallb}}
- {name: metrics-server, source: {path: CORPUS/metrics-server}}
- name: kube-prometheus
  source: {path: CORPUS/kube-prometheus}
  exclude: [{name: v1beta1.metrics.k8s.io}, {name: "system:aggregated-metrics-reader"}]
- name: openstack-ccm
  source: {path: CORPUS/openstack-ccm}
  exclude: [{kind: Pod}]
  patches:
  - patch: |
      {apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: kube-system, name: openstack-cloud-controller-manager},
       spec: {template: {spec: {containers: [{name: openstack-cloud-controller-manager, env: [{name: CLUSTER_NAME, value: "${cluster.id}"}]}]}}}}
- name: openshift-cvo
  source: {path: CORPUS/openshift-cvo}
  template: true
  vars: {ReleaseImage: "registry.invalid/release:1", ClusterProfile: self-managed-high-availability}
  openshift: {featureSet: TechPreviewNoUpgrade}
- name: capi-crs-aws
  source: {path: CORPUS/capi-crs-aws}
  replace: {"${CLUSTER_NAME}": edge, "${CONTROL_PLANE_MACHINE_COUNT}": "3", "${WORKER_MACHINE_COUNT}": "3"}
`

func TestEveryAddonOfTheCorpusAppliesUnmodified(t *testing.T) {
	corpus := testenv.Shared(t, "corpus")
	s := forCorpus(t, "corpus")
	// OpenShift's installer makes these.
	s.kubectl("create", "namespace", "openshift-config")
	s.kubectl("create", "namespace", "openshift-config-managed")
	r := s.garboard("apply", "-o", "json", s.list(strings.ReplaceAll(wholeCorpus, "CORPUS", corpus))).
		until("webhook cert-manager-webhook", "2 objects need webhook metallb-webhook-configuration", "the kind K8sRequiredLabels").untilCreated(375).interrupt().exits(3)

	type counts struct{ applied, waiting, skipped int }
	got := map[string]counts{}
	var cvo []string
	for _, o := range r.objects() {
		c := got[o.Addon]
		switch {
		case o.Action == "skipped":
			c.skipped++
		case o.State == "applied":
			c.applied++
		case o.Cause.Code == "webhook-down" || o.Cause.Code == "kind-missing":
			c.waiting++
		default:
			t.Errorf("%s %s of %s: %s", o.Kind, o.Name, o.Addon, o.Reason)
		}
		if got[o.Addon] = c; o.Kind == "ClusterVersionOperator" {
			cvo = append(cvo, o.Source.File[strings.LastIndex(o.Source.File, "-")+1:]+" "+o.Action)
		}
	}
	for addon, wanted := range map[string]counts{
		"calico": {38, 0, 0}, "capi-crs-aws": {5, 6, 0}, "cert-manager": {49, 1, 0}, "cluster-api-crds": {3, 0, 0}, "flannel": {6, 0, 0},
		"gatekeeper": {32, 1, 0}, "gateway-api": {12, 0, 0}, "ingress-nginx": {19, 0, 0}, "kapp-controller": {16, 0, 0},
		"kube-prometheus": {129, 0, 2}, "local-path": {9, 0, 0}, "metallb": {26, 2, 0}, "metrics-server": {9, 0, 0},
		"openshift-cvo": {16, 1, 2}, "openstack-ccm": {6, 0, 1},
	} {
		if got[addon] != wanted {
			t.Errorf("%s: %+v, want %+v", addon, got[addon], wanted)
		}
	}
	want(t, "the variants", strings.Join(cvo, ", "), "TechPreviewNoUpgrade.yaml none, DevPreviewNoUpgrade.yaml skipped")
	s.has("configmaps/openshift-lightspeed/cluster-update-advisory-prompt")
	s.wantField("deployments/openshift-cluster-version/cluster-version-operator", "spec template spec containers 0 image", "registry.invalid/release:1")
	alerts := s.field("prometheusrules.monitoring.coreos.com/openshift-cluster-version/cluster-version-operator", "spec")
	if !strings.Contains(alerts, "{{ $value | humanizeDuration }}") || strings.Contains(alerts, `{{ \"{{`) {
		t.Errorf("the alerts are not rendered exactly once: %s", alerts)
	}
	if env := s.field("daemonsets/kube-system/openstack-cloud-controller-manager", "spec template spec containers 0 env"); !regexp.MustCompile(`"CLUSTER_NAME","value":"c[0-9a-f]{12}"`).MatchString(env) {
		t.Errorf("the cloud controller has no name of its own: %s", env)
	}
}

func TestCheckIsQuietOnPlatformAndNamesTheDefaultClusterName(t *testing.T) {
	needsKubernetes(t, 34, "the real add-ons")
	s := shared(t)
	s.garboard(append([]string{"check"}, testenv.Corpus(t, testenv.Platform()...)...)...).exits(0).says("Checked 216 objects against the cluster: 0 errors, 0 warnings.")
	command(t, "check", testenv.Corpus(t, "openstack-ccm")[0]).exits(1).says("openstack-cloud-controller-manager-ds.yaml:75", "Set CLUSTER_NAME to ${cluster.id}")
}
