package fleet

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	registry "sigs.k8s.io/controller-runtime/pkg/metrics"

	"garboard.dev/garboard/api/v1alpha1"
)

// metrics are by set. A label for the cluster would make a series for each of thousands.
type metrics struct {
	clusters, halted *prometheus.GaugeVec
	repairs          *prometheus.CounterVec
}

func newMetrics() (*metrics, error) {
	m := &metrics{
		clusters: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "garboard_set_clusters", Help: "The clusters that a set matches, by the reason of their bindings' Ready condition.",
		}, []string{"namespace", "set", "reason"}),
		halted: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "garboard_set_halted", Help: "1 while a set's rollout is halted.",
		}, []string{"namespace", "set"}),
		repairs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "garboard_repairs_total", Help: "The objects that were put right after someone else had changed or deleted them.",
		}, []string{"namespace", "set"}),
	}
	return m, errors.Join(registry.Registry.Register(m.clusters), registry.Registry.Register(m.halted), registry.Registry.Register(m.repairs))
}

func (m *metrics) set(set *v1alpha1.AddonSet, state v1alpha1.RolloutState, all tally) {
	for _, reason := range []string{
		v1alpha1.ReasonReady, v1alpha1.ReasonApplied, v1alpha1.ReasonWaiting, v1alpha1.ReasonFailed,
		v1alpha1.ReasonUnreachable, v1alpha1.ReasonSuspended, v1alpha1.ReasonPending, v1alpha1.ReasonFight,
	} {
		m.clusters.WithLabelValues(set.Namespace, set.Name, reason).Set(float64(len(all.by[reason])))
	}
	halted := 0.0
	if state == v1alpha1.RolloutHalted {
		halted = 1
	}
	m.halted.WithLabelValues(set.Namespace, set.Name).Set(halted)
}

func (m *metrics) forgetSet(set types.NamespacedName) {
	labels := prometheus.Labels{"namespace": set.Namespace, "set": set.Name}
	m.clusters.DeletePartialMatch(labels)
	m.halted.Delete(labels)
	m.repairs.Delete(labels)
}
