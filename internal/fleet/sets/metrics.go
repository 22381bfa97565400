package sets

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
)

// metrics is a prometheus.Collector. It looks at the heartbeats when it is asked, since a controller
// that cannot reach the management cluster reconciles nothing.
type metrics struct {
	clusters, state, halted, rolledBack, stale, halts, rollbacks *prometheus.Desc

	mu   sync.Mutex
	sets map[types.NamespacedName]*sample
}

// sample is what was last known of one set.
type sample struct {
	reason             string
	clusters           map[string]int
	halted, rolledBack bool
	halts, rollbacks   int64
	// heard is when the management cluster last took a heartbeat of this shard.
	heard time.Time
}

func newMetrics() *metrics {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("garboard_set_"+name, help, append([]string{"namespace", "set"}, labels...), nil)
	}
	return &metrics{
		sets:       map[types.NamespacedName]*sample{},
		clusters:   describe("clusters", "The clusters that a set matches, by the reason of their bindings' Ready condition.", "reason"),
		state:      describe("state", "1 for the reason of a set's Ready condition.", "reason"),
		halted:     describe("halted", "1 while a set's rollout is halted."),
		rolledBack: describe("rolled_back", "1 while a rollback keeps some add-on of a set behind its source."),
		stale:      describe("stale_clusters", "The clusters of a set that no controller serves."),
		halts:      describe("halts_total", "The halts of a set's rollouts."),
		rollbacks:  describe("rollbacks_total", "The rollbacks of a set that this process has seen."),
	}
}

func (m *metrics) update(key types.NamespacedName, change func(*sample)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sets[key] == nil {
		m.sets[key] = &sample{heard: time.Now()}
	}
	change(m.sets[key])
}

func (m *metrics) forget(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sets, key)
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{m.clusters, m.state, m.halted, m.rolledBack, m.stale, m.halts, m.rollbacks} {
		out <- desc
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	one := map[bool]float64{true: 1}
	for key, known := range m.sets {
		s := known.at(time.Now())
		send := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, kind, value, append([]string{key.Namespace, key.Name}, labels...)...)
		}
		for _, reason := range []string{
			v1alpha1.ReasonReady, v1alpha1.ReasonApplied, v1alpha1.ReasonWaiting, v1alpha1.ReasonFailed, v1alpha1.ReasonUnreachable,
			v1alpha1.ReasonSuspended, v1alpha1.ReasonPending, v1alpha1.ReasonFight, v1alpha1.ReasonStale,
		} {
			send(m.clusters, prometheus.GaugeValue, float64(s.clusters[reason]), reason)
		}
		send(m.state, prometheus.GaugeValue, 1, s.reason)
		send(m.halted, prometheus.GaugeValue, one[s.halted])
		send(m.rolledBack, prometheus.GaugeValue, one[s.rolledBack])
		send(m.stale, prometheus.GaugeValue, float64(s.clusters[v1alpha1.ReasonStale]))
		send(m.halts, prometheus.CounterValue, float64(s.halts))
		send(m.rollbacks, prometheus.CounterValue, float64(s.rollbacks))
	}
}

// at returns the sample as it counts at some time.
func (s sample) at(now time.Time) sample {
	if now.Sub(s.heard) >= conditions.BeatLifetime {
		all := 0
		for _, n := range s.clusters {
			all += n
		}
		s.reason = v1alpha1.ReasonStale
		s.clusters = map[string]int{v1alpha1.ReasonStale: all}
	}
	return s
}
