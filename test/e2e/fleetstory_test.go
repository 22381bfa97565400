package e2e_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

// controllerUser is the account that `garboard install` gives its RBAC.
const controllerUser = "system:serviceaccount:garboard-system:garboard"

// pool is a management cluster and three others, which the fleet's tests share.
var pool struct {
	once     sync.Once
	clusters []*sandbox.Cluster
	err      error
}

func startPool(t *testing.T) []*sandbox.Cluster {
	pool.once.Do(func() {
		log.SetLogger(logr.Discard())
		ctx := context.WithoutCancel(t.Context())
		var starts errgroup.Group
		for _, controllers := range [][]string{sandbox.Housekeeping(), nil, nil, nil} {
			c, err := sandbox.Prepare(ctx, sandbox.Options{Audit: true, Controllers: controllers})
			if pool.err = err; err != nil {
				return
			}
			pool.clusters = append(pool.clusters, c)
			starts.Go(func() error { return c.Start(ctx) })
		}
		if pool.err = starts.Wait(); pool.err == nil {
			pool.err = errors.New("the management cluster could not be set up in an earlier test")
			command(t, "install", testImage, "--kubeconfig", pool.clusters[0].Kubeconfig()).exits(0)
			on(t, pool.clusters[0], "default").as("admin", testenv.ClusterAPI(t))
			on(t, pool.clusters[0], "default").kubectl("wait", "crd", "--all", "--for=condition=Established")
			pool.err = nil
		}
	})
	if pool.err != nil {
		t.Fatal(pool.err)
	}
	return pool.clusters
}

func stopPool() {
	for _, c := range pool.clusters {
		c.Stop()
	}
}

// fleetStory is a story on a management cluster. Its clusters a, b and c are stories of the same name.
type fleetStory struct {
	*story
	api     client.Client
	a, b, c *story
}

// inFleet makes the story's namespace, and registers no cluster.
func inFleet(t *testing.T) *fleetStory {
	t.Helper()
	t.Parallel()
	return managedBy(t, startPool(t)[0])
}

func managedBy(t *testing.T, management *sandbox.Cluster) *fleetStory {
	name, all := nameOf(t), startPool(t)
	f := &fleetStory{story: on(t, management, name), a: on(t, all[1], name), b: on(t, all[2], name), c: on(t, all[3], name)}
	var err error
	f.api, err = client.New(management.Config(), client.Options{Scheme: member.Scheme()})
	f.must(err)
	f.put(namespace)
	return f
}

// running is inFleet with a controller and all three clusters.
func running(t *testing.T, flags ...string) (*fleetStory, *run) {
	t.Helper()
	f := inFleet(t)
	f.register("a", f.a, "")
	f.register("b", f.b, "")
	f.register("c", f.c, "")
	return f, f.controller(flags...)
}

func (f *fleetStory) all() []*story { return []*story{f.a, f.b, f.c} }

// put applies manifests to the management cluster.
func (f *fleetStory) put(documents ...string) {
	f.t.Helper()
	f.must(f.tryPut(documents...))
}

func (f *fleetStory) tryPut(documents ...string) error {
	for _, document := range documents {
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(nameMark.ReplaceAllString(document, f.name)), &u.Object); err != nil {
			return err
		}
		if err := f.api.Apply(f.t.Context(), client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("admin"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

// controller starts one for the story's namespace, under the RBAC that is shipped.
func (f *fleetStory) controller(flags ...string) *run {
	f.t.Helper()
	r := command(f.t, slices.Concat([]string{"controller", "--kubeconfig", f.KubeconfigFor(f.t, controllerUser), "-n", f.name}, flags)...)
	r.cmd.Env = append(r.cmd.Env, "TMPDIR="+f.t.TempDir(), "CONTROLLER_SECRET=from-the-environment")
	f.t.Cleanup(func() {
		_ = r.cmd.Wait()
		if strings.Contains(r.output(), "is forbidden: User \\\""+controllerUser) || strings.Contains(r.output(), "panic") {
			f.t.Error("the controller lacked a permission, or panicked")
		}
		if f.t.Failed() {
			out, _ := exec.Command(binary, "fleet", "status", "--kubeconfig", f.Kubeconfig(), "-n", f.name).CombinedOutput()
			f.t.Logf("%s\n%s", r, out)
		}
	})
	return r.start()
}

func (f *fleetStory) fleet(args ...string) *run {
	return command(f.t, slices.Concat([]string{"fleet"}, args, []string{"--kubeconfig", f.Kubeconfig(), "-n", f.name})...)
}

func (s *story) ownKubeconfig() string { return s.KubeconfigFor(s.t, s.name, "system:masters") }

// register adds a cluster with the labels env=prod and id=NAME, and any more that follow a comma.
func (f *fleetStory) register(name string, cluster *story, labels string) {
	f.t.Helper()
	f.put(f.entry(name, cluster.ownKubeconfig(), labels))
}

func (f *fleetStory) entry(name, kubeconfig, labels string) string {
	return manifest("v1", "Secret", fmt.Sprintf(`%s, labels: {garboard.dev/cluster: "true", env: prod, id: %[1]s%s}`, name, labels),
		"data: {kubeconfig: "+f.encoded(kubeconfig)+"}")
}

func (f *fleetStory) encoded(path string) string {
	data, err := os.ReadFile(path)
	f.must(err)
	return base64.StdEncoding.EncodeToString(data)
}

// sourceOf is a ConfigMap that holds manifests under a key with no extension.
func sourceOf(name string, documents ...string) string {
	return configMap(name, fmt.Sprintf("all: %q", docs(documents...)))
}

// addonSet picks env=prod. Spec is more fields, one to a line.
func addonSet(name, addons, spec string) string {
	return manifest(v1alpha1.APIVersion, "AddonSet", name,
		"spec:\n  clusterSelector: {matchLabels: {env: prod}}\n  inventoryNamespace: records-NS\n  addons: ["+addons+"]\n  "+strings.ReplaceAll(spec, "\n", "\n  "))
}

// app is an add-on from the ConfigMap of its name.
func app(name string) string {
	return fmt.Sprintf("{name: %s, source: {configMap: {name: %[1]s}}}", name)
}

// version is a source for the add-on app, with a ConfigMap whose key k tells it from others.
func version(k string, more ...string) string {
	return sourceOf("app", append([]string{namespace, configMap("app", fmt.Sprintf("k: %q", k))}, more...)...)
}

func (f *fleetStory) set(name string) *v1alpha1.AddonSet {
	set := &v1alpha1.AddonSet{}
	f.must(client.IgnoreNotFound(f.api.Get(f.t.Context(), client.ObjectKey{Namespace: f.name, Name: name}, set)))
	return set
}

// binding is empty if there is none.
func (f *fleetStory) binding(set, cluster string) v1alpha1.AddonBinding {
	var all v1alpha1.AddonBindingList
	f.must(f.api.List(f.t.Context(), &all, client.InNamespace(f.name)))
	for _, b := range all.Items {
		if b.Spec.Set == set && b.Spec.Cluster == cluster {
			return b
		}
	}
	return v1alpha1.AddonBinding{}
}

// awaitSet waits for the set's Ready condition to have a reason, and a message with these texts.
func (f *fleetStory) awaitSet(name, reason string, texts ...string) {
	f.t.Helper()
	eventually(f.t, fmt.Sprintf("set %s is %s with %q", name, reason, texts), func() bool {
		set := f.set(name)
		ready := conditions.Ready(set.Status.Conditions)
		return set.Status.ObservedGeneration == set.Generation && ready.Reason == reason && holdsAll(ready.Message, texts)
	})
}

func (f *fleetStory) awaitBinding(set, cluster, reason string, texts ...string) {
	f.t.Helper()
	eventually(f.t, fmt.Sprintf("%s on %s is %s with %q", set, cluster, reason, texts), func() bool {
		b := f.binding(set, cluster)
		ready := conditions.Ready(b.Status.Conditions)
		return b.Status.ObservedGeneration == b.Generation && ready.Reason == reason && holdsAll(ready.Message, texts)
	})
}

func holdsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// versions reads the key k on a, b and c.
func (f *fleetStory) versions() string {
	var all []string
	for _, s := range f.all() {
		version := "-"
		if live := s.find("configmap/app"); live != nil {
			version = object.String(live.Object, "data", "k")
		}
		all = append(all, version)
	}
	return strings.Join(all, " ")
}

func (f *fleetStory) awaitVersions(wanted string) {
	f.t.Helper()
	if !soon(func() bool { return f.versions() == wanted }) {
		f.t.Fatalf("the clusters have %q, want %q", f.versions(), wanted)
	}
}

// keepsVersions wants nothing more to happen.
func (f *fleetStory) keepsVersions(wanted string) {
	f.t.Helper()
	f.awaitVersions(wanted)
	time.Sleep(quiet)
	want(f.t, "what the clusters have", f.versions(), wanted)
}

func (f *fleetStory) awaitEvent(text string) {
	f.t.Helper()
	eventually(f.t, "an Event says "+text, func() bool {
		var all corev1.EventList
		f.must(f.api.List(f.t.Context(), &all, client.InNamespace(f.name)))
		return slices.ContainsFunc(all.Items, func(e corev1.Event) bool { return strings.Contains(e.Reason+": "+e.Message, text) })
	})
}
