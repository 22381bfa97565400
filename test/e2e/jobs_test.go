package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"garboard.dev/garboard/internal/object"
)

// hookJob is a Job with Helm's annotations. More is further ones, each with a leading comma.
func hookJob(name, events, more string) string {
	return job(fmt.Sprintf(`%s, annotations: {helm.sh/hook: "%s"%s}`, name, events, more), "hook", "")
}

const deletedOnSuccess = ", helm.sh/hook-delete-policy: hook-succeeded"

// jobEnder ends each Job of a namespace as soon as it is made, as its pod would.
type jobEnder struct {
	mu      sync.Mutex
	failing string
	ran     []string
}

// endJobs goes on until the test ends.
func (s *story) endJobs() *jobEnder {
	s.t.Helper()
	jobs := s.client.Resource(batchv1.SchemeGroupVersion.WithResource("jobs")).Namespace(s.name)
	ctx, cancel := context.WithCancel(s.t.Context())
	events, err := jobs.Watch(ctx, metav1.ListOptions{})
	s.must(err)
	e := &jobEnder{}
	var running sync.WaitGroup
	running.Go(func() {
		for event := range events.ResultChan() {
			if job, ok := event.Object.(*unstructured.Unstructured); ok && event.Type == watch.Added && !object.Has(job.Object, "status", "conditions") {
				// One that has been deleted meanwhile needs no end.
				_, _ = jobs.Patch(ctx, job.GetName(), types.MergePatchType, []byte(e.note(job.GetName())), metav1.PatchOptions{FieldManager: "kube-controller-manager"}, "status")
			}
		}
	})
	s.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	return e
}

// note returns the status that a Job is to get.
func (e *jobEnder) note(name string) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.ran = append(e.ran, name)
	if name == e.failing {
		return jobFailed
	}
	return jobCompleted
}

// fail has the Jobs of one name fail from now on.
func (e *jobEnder) fail(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.failing = name
}

// take lists the Jobs that have been made since it was last called.
func (e *jobEnder) take() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	ran := strings.Join(e.ran, " ")
	e.ran = nil
	return ran
}
