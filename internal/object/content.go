package object

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// These read unstructured content without copying it. A field that is absent
// or of another type reads as the zero value: types are the server's to judge.

func get[T any](m map[string]any, path []string) T {
	v, _, _ := unstructured.NestedFieldNoCopy(m, path...)
	t, _ := v.(T)
	return t
}

func String(m map[string]any, path ...string) string { return get[string](m, path) }

func Int(m map[string]any, path ...string) int64 { return get[int64](m, path) }

func Bool(m map[string]any, path ...string) bool { return get[bool](m, path) }

func Map(m map[string]any, path ...string) map[string]any { return get[map[string]any](m, path) }

func List(m map[string]any, path ...string) []any { return get[[]any](m, path) }

// Has reports whether path holds a value other than null.
func Has(m map[string]any, path ...string) bool { return get[any](m, path) != nil }

// Maps returns the list of mappings at path. Any other item reads as nil, so
// that indexes stay true.
func Maps(m map[string]any, path ...string) []map[string]any {
	return items[map[string]any](List(m, path...))
}

func Strings(m map[string]any, path ...string) []string {
	return items[string](List(m, path...))
}

func items[T any](list []any) []T {
	out := make([]T, len(list))
	for i, item := range list {
		out[i], _ = item.(T)
	}
	return out
}

// PodSpecPath returns where a kind keeps its pod spec, or nil if it has none.
func PodSpecPath(kind Kind) []string {
	switch kind {
	case Pod:
		return []string{"spec"}
	case Deployment, DaemonSet, StatefulSet, ReplicaSet, ReplicationController, Job:
		return []string{"spec", "template", "spec"}
	case CronJob:
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	default:
		return nil
	}
}

// WebhookClients returns the parts of an object that tell the API server whom to call, and whom to trust.
func WebhookClients(kind Kind, content map[string]any) (clients []map[string]any) {
	switch kind {
	case MutatingWebhooks, ValidatingWebhooks:
		for _, hook := range Maps(content, "webhooks") {
			clients = append(clients, Map(hook, "clientConfig"))
		}
	case CRD:
		clients = append(clients, Map(content, "spec", "conversion", "webhook", "clientConfig"))
	case APIService:
		clients = append(clients, Map(content, "spec"))
	}
	return clients
}

// LabelSelector reads matchLabels and matchExpressions, and reports whether they are valid. With neither, it selects everything.
func LabelSelector(content map[string]any) (labels.Selector, bool) {
	var stated metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(content, &stated) != nil {
		return nil, false
	}
	selector, err := metav1.LabelSelectorAsSelector(&stated)
	return selector, err == nil
}
