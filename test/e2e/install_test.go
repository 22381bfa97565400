package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

const testImage = "--image=example.com/garboard:v1"

func TestKustomizeBuildsWhatInstallPrints(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(testenv.Root(t, "deploy"))); err != nil {
		t.Fatal(err)
	}
	const (
		image = "\nimages: [{name: garboard, newName: 'example.com:5000/garboard', newTag: v1}]"
		host  = "\ncomponents: [deploy/host-network]"
	)
	for _, c := range []struct {
		kustomization, flags string
		objects              int
	}{
		{"resources: [deploy]", "", 12},
		{"resources: [deploy/crds]", "--crds-only", 3},
		{"resources: [deploy/openstack]", "--openstack --assign-class=off", 9},
		{"resources: [deploy/openstack]\ncomponents: [deploy/openstack-webhook]", "--openstack", 13},
		{"resources: [deploy/openstack]\ncomponents: [deploy/openstack-policy]", "--openstack --assign-class=policy", 11},
		{"resources: [deploy]" + image + host, "--image example.com:5000/garboard:v1 --host-network", 12},
		{"resources: [deploy/openstack]" + image + "\ncomponents: [deploy/host-network, deploy/openstack-webhook]", "--openstack --image example.com:5000/garboard:v1 --host-network", 13},
	} {
		if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(c.kustomization), 0o600); err != nil {
			t.Fatal(err)
		}
		printed := sortedObjects(t, command(t, strings.Fields("install --dry-run "+c.flags)...).exits(0).stdout.String())
		if diff := cmp.Diff(sortedObjects(t, tool(t, "kustomize", "build", dir)), printed); diff != "" {
			t.Errorf("install %s (-kustomize +install):\n%s", c.flags, diff)
		}
		want(t, "the number of objects", len(printed), c.objects)
	}
}

// sortedObjects keeps namespaces, unlike byName: two Roles here differ in no other part of their name.
func sortedObjects(t *testing.T, stream string) (objects []string) {
	t.Helper()
	for document := range strings.SplitSeq(strings.TrimPrefix(stream, "---\n"), "\n---\n") {
		normal, err := yaml.YAMLToJSON([]byte(document + "\n"))
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, string(normal))
	}
	slices.Sort(objects)
	return objects
}

func TestInstallRefusesFlagsThatWouldDoNothing(t *testing.T) {
	t.Parallel()
	command(t, "install").exits(2).says("name the controller's image with --image")
	command(t, "install", "--dry-run").exits(0).says("placeholder image")
	command(t, "install", testImage, "-n", "tools").exits(2).says("leave -n out")
	command(t, "install", "--host-network", "--crds-only").exits(2).says("leave --host-network out")
	command(t, "install", "--api-endpoint", "api.example.com:6443").exits(2).says("goes with --host-network")
	command(t, "install", "--host-network", "--api-endpoint", "api.example.com:6443", "--dry-run").exits(2).says("garboard apply")
	command(t, "install", "--host-network", "--api-endpoint", "api.example.com").exits(2).says("HOST:PORT")
}

// It has a cluster of its own, because other tests need the shared one to lack Garboard's CRDs.
func TestControllersCanStartWithoutACNI(t *testing.T) {
	s := private(t, "garboard-system", sandbox.Options{})
	install := func(flags ...string) *run { return s.garboard(append([]string{"install", testImage}, flags...)...) }
	install().exits(0)
	s.controllerEndsWithoutItsCaches()
	// This stands for a cluster whose default level is strict.
	s.kubectl("label", "namespace", s.name, "pod-security.kubernetes.io/enforce=restricted")
	want(t, "the usual pod's admission", s.admit(s.deployment("garboard")), nil)
	want(t, "that the usual pod fits a new node", fitsNewNode(s.deployment("garboard")), false)

	install("--host-network").exits(1).says("needs the API endpoint", "--api-endpoint")
	install("--host-network", "--api-endpoint", "api.example.com:6443").exits(0)
	s.wantEarlyPod("garboard", "api.example.com", "6443")

	// The controllers share their Namespace, so the second cannot take the first one's labels away.
	install("--openstack").exits(1).says("Namespace garboard-system")
	s.kubectl("create", "configmap", "cluster-info", "-n", "kube-public", "--from-literal", "kubeconfig=clusters: [{cluster: {server: 'https://192.0.2.1:8443'}}]")
	install("--openstack", "--host-network", "--default-class", "--assign-class=off").exits(0) // Before 1.36, assigning takes a port.
	s.wantEarlyPod("garboard-openstack", "192.0.2.1", "8443")
	s.wantField("deployment/garboard-openstack", container+"args", `["openstack","controller","--cloud-config=/etc/config/cloud.conf","--leader-elect","--default-class"]`)

	s.writesNothing(install("--openstack", "--host-network"), 1).says("Pass --default-class again")
	install("--openstack", "--host-network", "--default-class=false", "--cluster-id", "clone").exits(0).says("has another cluster id")
	s.writesNothing(install("--openstack", "--host-network"), 1).says("Pass --cluster-id=clone again")

	early := s.deployment("garboard")
	s.garboard("delete", "--yes", "garboard-openstack").exits(0)
	install().exits(0)
	s.wantField("deployment/garboard", "spec template spec hostNetwork", "null")
	s.wantField("deployment/garboard", container+"env", `[{"name":"GARBOARD_CACHE","value":"/cache"}]`)
	s.wantField("deployment/garboard", container+"readinessProbe httpGet port", "probes")
	want(t, "that the Namespace stays privileged", strings.Contains(s.field("namespace/NS", "metadata labels"), "privileged"), false)

	s.kubectl("label", "namespace", s.name, "pod-security.kubernetes.io/enforce=baseline")
	eventually(t, "a lower level refuses the host's network", func() bool {
		err := s.admit(early)
		return err != nil && strings.Contains(err.Error(), "hostNetwork=true")
	})
}

func (s *story) controllerEndsWithoutItsCaches() {
	command(s.t, "controller", "--kubeconfig", s.KubeconfigFor(s.t, "nobody")).exits(1).says("have that right granted")
	var filling atomic.Bool
	kubeconfig := s.hanging(func(r *http.Request) bool {
		fills := strings.HasSuffix(r.URL.Path, "/addonbindings") && r.URL.Query().Get("limit") != "1"
		filling.CompareAndSwap(false, fills)
		return fills
	})
	r := command(s.t, "controller", "--kubeconfig", kubeconfig).start()
	eventually(s.t, "it fills its caches", filling.Load)
	r.interrupt().exits(0) // Were the interrupt not to end it, the test would time out.
}

func (s *story) deployment(name string) *appsv1.Deployment {
	s.t.Helper()
	d, err := kubernetes.NewForConfigOrDie(s.Config()).AppsV1().Deployments(s.name).Get(s.t.Context(), name, metav1.GetOptions{})
	s.must(err)
	return d
}

// admit asks the server whether it would take a Deployment's pod.
func (s *story) admit(d *appsv1.Deployment) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: d.Name}, Spec: d.Spec.Template.Spec}
	_, err := kubernetes.NewForConfigOrDie(s.Config()).CoreV1().Pods(s.name).Create(s.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func tolerates(d *appsv1.Deployment, taints ...corev1.Taint) bool {
	_, refused := scheduling.FindMatchingUntoleratedTaint(klog.Background(), taints, d.Spec.Template.Spec.Tolerations, nil, false)
	return !refused
}

// fitsNewNode is about a first control plane node, before its CNI and its cloud controller.
func fitsNewNode(d *appsv1.Deployment) bool {
	return tolerates(d,
		corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule},
		corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoExecute},
		corev1.Taint{Key: corev1.TaintNodeNetworkUnavailable, Effect: corev1.TaintEffectNoSchedule},
		corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule},
		corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectNoSchedule})
}

func (s *story) wantEarlyPod(name, apiHost, apiPort string) {
	s.t.Helper()
	d := s.deployment(name)
	pod, c := d.Spec.Template.Spec, d.Spec.Template.Spec.Containers[0]
	eventually(s.t, "the pod is admitted", func() bool { return s.admit(d) == nil })
	want(s.t, "hostNetwork", pod.HostNetwork, true)
	want(s.t, "dnsPolicy", pod.DNSPolicy, corev1.DNSDefault)
	want(s.t, "that it fits a new node", fitsNewNode(d), true)
	want(s.t, "that it returns to a drained node", tolerates(d, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}), false)
	want(s.t, "that it has the API server's host", slices.Contains(c.Env, corev1.EnvVar{Name: "KUBERNETES_SERVICE_HOST", Value: apiHost}), true)
	want(s.t, "that it has the API server's port", slices.Contains(c.Env, corev1.EnvVar{Name: "KUBERNETES_SERVICE_PORT", Value: apiPort}), true)
	listens := len(c.Ports) > 0 || c.LivenessProbe != nil || c.ReadinessProbe != nil || strings.Contains(strings.Join(c.Args, " "), "bind-address")
	want(s.t, "that it needs a port", listens, false)
}
