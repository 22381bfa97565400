package lint

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// lockouts finds fail-closed webhooks that refuse, while they are down, the
// very pods that they need to come up. Each webhook gets its gravest finding only.
func (l *linter) lockouts() {
	reported := map[plan.Interceptor]bool{}
	report := func(hook plan.Interceptor, severity Severity, namespace, whose string) {
		if reported[hook] {
			return
		}
		reported[hook] = true
		index, _ := entryOf(hook)
		l.report(RuleLockout, severity, hook.Step, item(nil, "webhooks", index),
			fmt.Sprintf("has a fail-closed webhook, %s, that while it is down locks out %s", hook.Name, whose),
			"Leave namespace "+namespace+" out with its namespaceSelector, or set failurePolicy: Ignore.")
	}
	for _, w := range l.workloads {
		for _, hook := range l.blockers(w.ID.Namespace, w.podLabels()) {
			if l.serves(w, hook) {
				report(hook, Error, w.ID.Namespace, "its own pods, those of "+w.ID.String())
			}
		}
	}
	for _, cni := range []bool{true, false} {
		for _, w := range l.workloads {
			if !w.ID.Is(object.DaemonSet) || !onHostNetwork(w) || installsCNI(w) != cni {
				continue
			}
			severity, whose := Warning, "the host-network pods of "+w.ID.String()+", which the pod network may need"
			if cni {
				severity, whose = Error, "the pods of "+w.ID.String()+", the CNI that it needs"
			}
			for _, hook := range slices.DeleteFunc(l.blockers(w.ID.Namespace, w.podLabels()), l.needsNoCNI) {
				report(hook, severity, w.ID.Namespace, whose)
			}
		}
	}
	for _, hook := range slices.DeleteFunc(l.blockers(metav1.NamespaceSystem, nil), l.needsNoCNI) {
		report(hook, Warning, metav1.NamespaceSystem, "the pods of kube-system, where the CNI and kube-proxy usually run")
	}
}

// blockers lists the webhooks in the cluster that are called for a new pod. The
// plan counts what it cannot judge as a match, which is safe for ordering; a
// finding needs the opposite.
func (l *linter) blockers(namespace string, podLabels map[string]string) []plan.Interceptor {
	pods := object.Resource{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Pod"), Plural: "pods", Namespaced: true}
	return slices.DeleteFunc(l.plan.Interceptors(pods, pods.ID(namespace, ""), podLabels), func(hook plan.Interceptor) bool {
		_, entry := entryOf(hook)
		return hook.Service.Name == "" || len(object.List(entry, "matchConditions")) > 0 ||
			!slices.ContainsFunc(object.Maps(entry, "rules"), coversNewPods) || !l.selectsNamespace(entry, namespace)
	})
}

func entryOf(hook plan.Interceptor) (index int, entry map[string]any) {
	for i, entry := range object.Maps(hook.Step.Content(), "webhooks") {
		if object.String(entry, "name") == hook.Name {
			return i, entry
		}
	}
	return 0, nil
}

func coversNewPods(rule map[string]any) bool {
	lists := func(field string, values ...string) bool {
		return slices.ContainsFunc(object.Strings(rule, field), func(v string) bool { return slices.Contains(values, v) })
	}
	return lists("operations", "CREATE", "*") && lists("resources", "pods", "*", "*/*")
}

// selectsNamespace takes a namespace outside the plan to have no label but its
// name, so that a webhook for which namespaces opt in stays quiet.
func (l *linter) selectsNamespace(entry map[string]any, name string) bool {
	if l.plan.Find(object.Namespace.ID("", name)) != nil {
		return true // The plan has judged it by its labels.
	}
	selector, valid := object.LabelSelector(object.Map(entry, "namespaceSelector"))
	return valid && selector.Matches(labels.Set{corev1.LabelMetadataName: name})
}

func (l *linter) serves(w workload, hook plan.Interceptor) bool {
	service := l.plan.Find(hook.Service)
	return service != nil && w.ID.Namespace == service.ID.Namespace && slices.Contains(plan.Workloads(), w.ID.Type()) &&
		plan.Selects(service.Content(), w.ID.Type(), w.Content())
}

func (l *linter) needsNoCNI(hook plan.Interceptor) bool {
	return slices.ContainsFunc(l.workloads, func(w workload) bool { return onHostNetwork(w) && l.serves(w, hook) })
}

func onHostNetwork(w workload) bool { return object.Bool(w.spec(), "hostNetwork") }

func installsCNI(w workload) bool {
	return slices.ContainsFunc(object.Maps(w.spec(), "volumes"), func(volume map[string]any) bool {
		return strings.Contains(object.String(volume, "hostPath", "path")+"/", "/cni/")
	})
}
