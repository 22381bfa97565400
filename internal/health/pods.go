package health

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/object"
)

// Pods counts those of a Deployment, a DaemonSet or a StatefulSet.
type Pods struct {
	// Ready leaves out those of an earlier template, unless Manual says that only a person replaces them.
	Wanted, Ready int64
	Manual        bool
}

// PodsOf reads a workload's status. That does not say which pods are ready, so the old ones are taken to be.
func PodsOf(live *unstructured.Unstructured) Pods {
	r := replicated(live)
	updated := count(live, "updatedReplicas")
	if kindOf(live) == object.DaemonSet {
		r = rollout{want: count(live, "desiredNumberScheduled"), ready: count(live, "numberAvailable")}
		updated = count(live, "updatedNumberScheduled")
	}
	partition := object.Int(live.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
	switch {
	case lags(live):
		return Pods{Wanted: max(r.want, 1)}
	case updated < r.want && (updatesOnDelete(live) || partition > 0):
		return Pods{Wanted: r.want, Ready: r.ready, Manual: updated == 0}
	}
	return Pods{Wanted: r.want, Ready: max(min(updated, r.ready-max(r.surplus, 0)), 0)}
}
