package e2e_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// fleetCase is a story from a folder testdata/fleet-NAME. Its clusters a, b and c are canary, prod1 and prod2.
type fleetCase struct {
	*fleetStory
	folder string
	// documents is set.yaml as it was last put.
	documents []string
	// pods says how many of a workload's 3 pods are ready on a cluster. It may be replaced while mu is held.
	mu   sync.Mutex
	pods func(s *story, name, image string) int32
}

func unlessBad(_ *story, _, image string) int32 {
	if strings.HasSuffix(image, ":bad") {
		return 0
	}
	return 3
}

// inCase registers so many of the clusters, and starts nothing else.
func inCase(t *testing.T, name string, clusters int) *fleetCase {
	t.Helper()
	f := &fleetCase{fleetStory: inFleet(t), folder: filepath.Join("testdata", "fleet-"+name), pods: unlessBad}
	f.prepare(clusters)
	return f
}

// runningCase is inCase with a controller, and revision 1 of set.yaml as the last good one.
func runningCase(t *testing.T, name string, flags ...string) (*fleetCase, *run) {
	t.Helper()
	f := inCase(t, name, 3)
	return f, f.begin(flags...)
}

func (f *fleetCase) prepare(clusters int) {
	ctx, stop := context.WithCancel(f.t.Context())
	var kubelets sync.WaitGroup
	f.t.Cleanup(func() {
		stop()
		kubelets.Wait()
	})
	for i, s := range f.all() {
		_, err := kubernetes.NewForConfigOrDie(s.Config()).CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.name}}, metav1.CreateOptions{})
		f.must(err)
		kubelets.Go(func() { f.runPods(ctx, s) })
		if i < clusters {
			f.join(i, "")
		}
	}
}

func (f *fleetCase) begin(flags ...string) *run {
	controller := f.controller(flags...)
	f.documents = f.load("set.yaml")
	f.put(f.documents...)
	f.awaitGood(1)
	return controller
}

var caseClusters = []string{"canary", "prod1", "prod2"}

// join puts a Cluster and its kubeconfig. More is further labels, with a leading comma.
func (f *fleetCase) join(i int, more string) {
	f.put(f.capiKubeconfig(caseClusters[i], f.all()[i]), f.clusterManifest(i, more, ""))
}

func (f *fleetCase) clusterManifest(i int, labels, spec string) string {
	ring := []string{"canary", "prod", "prod"}[i]
	return manifest("cluster.x-k8s.io/v1beta2", "Cluster", fmt.Sprintf("%s, labels: {fleet: a, ring: %s%s}", caseClusters[i], ring, labels),
		"spec: {controlPlaneEndpoint: {host: api.example.com, port: 6443}"+spec+"}")
}

var caseTimes = regexp.MustCompile(`timeout: \w+|soak: \w+`)

// load reads a file of the case for the story's namespace. No timeout passes until hurry, and a soak is short.
func (f *fleetCase) load(file string) []string {
	data, err := os.ReadFile(filepath.Join(f.folder, file))
	f.must(err)
	text := strings.NewReplacer("namespace: demo", "namespace: NS", "\n  addons:\n", "\n  inventoryNamespace: records-NS\n  addons:\n").Replace(string(data))
	text = caseTimes.ReplaceAllStringFunc(text, func(stated string) string { return map[byte]string{'t': "timeout: 1h", 's': "soak: 2s"}[stated[0]] })
	return strings.Split(text, "\n---\n")
}

// edit puts the documents in which some text is replaced.
func (f *fleetCase) edit(old, text string) {
	f.t.Helper()
	if !slices.ContainsFunc(f.documents, func(document string) bool { return strings.Contains(document, old) }) {
		f.t.Fatalf("the case has no %q", old)
	}
	for i, document := range f.documents {
		if strings.Contains(document, old) {
			f.documents[i] = strings.ReplaceAll(document, old, text)
			f.put(f.documents[i])
		}
	}
}

// hurry lets the timeout pass on a cluster, once that is seen to be worse. A short one from the start would fail on a busy machine.
func (f *fleetCase) hurry(cluster, harm string) {
	f.t.Helper()
	eventually(f.t, cluster+" is worse: "+harm, func() bool { return strings.Contains(f.binding("base", cluster).Status.Harm, harm) })
	halts := f.set("base").Status.Halts
	f.edit("timeout: 1h", "timeout: 1s")
	eventually(f.t, "the rollout halts", func() bool { return f.set("base").Status.Halts > halts })
	f.edit("timeout: 1s", "timeout: 1h")
}

func (f *fleetCase) awaitGood(revision int64) {
	f.t.Helper()
	eventually(f.t, fmt.Sprintf("revision %d is the last good one", revision), func() bool { return f.set("base").Status.LastGoodRevision == revision })
}

func (f *fleetCase) setPods(pods func(s *story, name, image string) int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pods = pods
}

// runPods writes the status that a cluster with three nodes would give the story's workloads.
func (f *fleetCase) runPods(ctx context.Context, s *story) {
	apps := kubernetes.NewForConfigOrDie(s.Config()).AppsV1()
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		f.mu.Lock()
		pods := f.pods
		f.mu.Unlock()
		// A write that fails is made again in the next round.
		if all, err := apps.DaemonSets(s.name).List(ctx, metav1.ListOptions{}); err == nil {
			for _, d := range all.Items {
				ready := pods(s, d.Name, d.Spec.Template.Spec.Containers[0].Image)
				if d.Status.ObservedGeneration != d.Generation || d.Status.NumberAvailable != ready {
					d.Status = appsv1.DaemonSetStatus{
						ObservedGeneration: d.Generation, DesiredNumberScheduled: 3, CurrentNumberScheduled: 3, UpdatedNumberScheduled: 3, NumberReady: ready, NumberAvailable: ready,
					}
					_, _ = apps.DaemonSets(s.name).UpdateStatus(ctx, &d, metav1.UpdateOptions{})
				}
			}
		}
		if all, err := apps.Deployments(s.name).List(ctx, metav1.ListOptions{}); err == nil {
			for _, d := range all.Items {
				ready := min(pods(s, d.Name, d.Spec.Template.Spec.Containers[0].Image), 1)
				if d.Status.ObservedGeneration != d.Generation || d.Status.AvailableReplicas != ready {
					d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: ready, AvailableReplicas: ready, Conditions: []appsv1.DeploymentCondition{
						{Type: appsv1.DeploymentAvailable, Status: "True"}, {Type: appsv1.DeploymentProgressing, Status: "True", Reason: "NewReplicaSetAvailable"},
					}}
					_, _ = apps.Deployments(s.name).UpdateStatus(ctx, &d, metav1.UpdateOptions{})
				}
			}
		}
	}
}

// tags reads the image tag of the DaemonSet agent on each cluster.
func (f *fleetCase) tags() string {
	var all []string
	for _, s := range f.all() {
		tag := "-"
		if agent, err := kubernetes.NewForConfigOrDie(s.Config()).AppsV1().DaemonSets(s.name).Get(f.t.Context(), "agent", metav1.GetOptions{}); err == nil {
			_, tag, _ = strings.Cut(agent.Spec.Template.Spec.Containers[0].Image, ":")
		}
		all = append(all, tag)
	}
	return strings.Join(all, " ")
}

func (f *fleetCase) awaitTags(wanted string) {
	f.t.Helper()
	if !soon(func() bool {
		time.Sleep(100 * time.Millisecond)
		return f.tags() == wanted
	}) {
		f.t.Fatalf("the clusters have %q, want %q", f.tags(), wanted)
	}
}

// keepsTags wants nothing more to happen.
func (f *fleetCase) keepsTags(wanted string) {
	f.t.Helper()
	f.awaitTags(wanted)
	time.Sleep(quiet)
	want(f.t, "what the clusters have", f.tags(), wanted)
}

// neverChanged wants the DaemonSet of some clusters to be as it was first written.
func (f *fleetCase) neverChanged(clusters ...*story) {
	f.t.Helper()
	for _, s := range clusters {
		s.wantField("daemonset/agent", "metadata generation", "1")
	}
}

// ageHeartbeats stands for the time in which those of a stopped controller run out.
func (f *fleetStory) ageHeartbeats(name string) {
	f.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		set := f.set(name)
		for i := range set.Status.Heartbeats {
			set.Status.Heartbeats[i].Time = metav1.NewTime(time.Now().Add(-time.Minute))
		}
		return f.api.Status().Update(f.t.Context(), set)
	}))
}

func (f *fleetStory) awaitMetrics(address string, series ...string) {
	f.t.Helper()
	for i := range series {
		series[i] = nameMark.ReplaceAllString(series[i], f.name) + "\n"
	}
	if !soon(func() bool { return holdsAll(page("http://"+address+"/metrics"), series) }) {
		f.t.Fatalf("the metrics never had %q, but\n%s", series, strings.Join(regexp.MustCompile(`(?m)^garboard_.*`).FindAllString(page("http://"+address+"/metrics"), -1), "\n"))
	}
}

func (s *story) password(secret string) string {
	value, err := base64.StdEncoding.DecodeString(s.field("secret/"+secret, "data password"))
	s.must(err)
	return string(value)
}
