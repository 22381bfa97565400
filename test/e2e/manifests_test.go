package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: NS}}\n"

func docs(documents ...string) string {
	if len(documents) == 1 {
		return documents[0]
	}
	return strings.Join(documents, "---\n") + "\n"
}

// manifest writes an object in the story's namespace. Name may go on with more metadata.
func manifest(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {namespace: NS, name: %s}\n%s\n", apiVersion, kind, name, rest)
}

func annotated(name, key, value string) string {
	return fmt.Sprintf("%s, annotations: {garboard.dev/%s: %q}", name, key, value)
}

func configMap(name, data string) string {
	return manifest("v1", "ConfigMap", name, "data: {"+data+"}")
}

func configMaps(n int) string {
	all := make([]string, n)
	for i := range all {
		all[i] = configMap(fmt.Sprint("c", i), "k: v")
	}
	return docs(all...)
}

func service(name, spec string) string { return manifest("v1", "Service", name, "spec: {"+spec+"}") }

// workload writes a Deployment or DaemonSet whose pods are labelled app=app. Spec and container are more fields, each with a leading comma.
func workload(kind, name, spec, container string) string {
	return manifest("apps/v1", kind, name, `spec: {selector: {matchLabels: {app: app}}, template: {metadata: {labels: {app: app}},
  spec: {containers: [{name: main, image: "registry.invalid/app:1"`+container+`}]}}`+spec+"}")
}

func job(name, image, spec string) string {
	return manifest("batch/v1", "Job", name,
		`spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "registry.invalid/`+image+`"}]}}`+spec+"}")
}

// widgets defines the kind Widget in the group NS.example.com. Metadata is more of it, with a leading comma.
func widgets(metadata, schema string) string {
	if schema == "" {
		schema = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
	}
	return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.NS.example.com` + metadata + `}
spec:
  group: NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: ` + schema + "}}]\n"
}

func widget(name, spec string) string {
	return manifest("NS.example.com/v1", "Widget", name, "spec: {"+spec+"}")
}

// webhook guards one resource in the story's namespace through the Service hook.
func webhook(group, resource string, ca []byte) string {
	return fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NS}
webhooks:
- name: check.NS.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}
  clientConfig: {caBundle: %q, service: {namespace: NS, name: hook}}
  rules: [{apiGroups: [%q], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [%s]}]
`, base64.StdEncoding.EncodeToString(ca), group, resource)
}

// admit serves a validating webhook. Judge returns why a request is denied, or nothing.
func admit(judge func(*admissionv1.AdmissionRequest) string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		denial := judge(review.Request)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: denial == "", Result: &metav1.Status{Message: denial}}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	})
}

// The sandbox runs no pods, so tests write what the controllers would.

func (s *story) rollOut(name string) {
	s.t.Helper()
	s.patch("kube-controller-manager", "deployments/"+name, fmt.Sprintf(`{"status": {"observedGeneration": %d,
		"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": [
		{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}}`,
		s.get("deployments/"+name).GetGeneration()), "status")
}

const (
	longAgo = "2020-01-01T00:00:00Z"

	jobCompleted = `{"status": {"succeeded": 1, "startTime": "` + longAgo + `", "completionTime": "` + longAgo + `",
		"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`
	jobFailed = `{"status": {"failed": 1, "startTime": "` + longAgo + `", "conditions": [
		{"type": "FailureTarget", "status": "True", "reason": "BackoffLimitExceeded"},
		{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]}}`
)

func (s *story) completeJob(name string) {
	s.t.Helper()
	s.patch("kube-controller-manager", "jobs/"+name, jobCompleted, "status")
}

func (s *story) failJob(name string) {
	s.t.Helper()
	s.patch("kube-controller-manager", "jobs/"+name, jobFailed, "status")
}

// awaitRefusal waits until the server refuses to create an object, which shows that it has taken up a hook.
func (s *story) awaitRefusal(source string) {
	s.t.Helper()
	path := s.path(source)
	eventually(s.t, "the hook is called", func() bool {
		out, err := s.tryKubectl("apply", "--server-side", "--dry-run=server", "--validate=false", "-f", path)
		return err != nil && strings.Contains(out, "webhook")
	})
}
