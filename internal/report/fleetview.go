package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/rollout"
)

// CodeStale is the Code of the Cause that a binding is shown with while no controller serves it.
const CodeStale = "stale"

// markStale rewrites the set's own copies of what no controller keeps current. No one else is there to.
func (s *Set) markStale(now time.Time) {
	pulse := conditions.PulseOf(s.Status.Heartbeats, now)
	var stale []string
	for i := range s.Bindings {
		if b := &s.Bindings[i]; !pulse.Serves(b.Namespace, b.Spec.Cluster) {
			stale = append(stale, s.ClusterOf(b))
			b.Status.Cause = &v1alpha1.Cause{Code: CodeStale, Message: "no controller serves the cluster, so its state is not known"}
			b.Status.State = v1alpha1.ReasonStale
			b.Status.Since = nil
			b.Status.Conditions = unknown(b.Generation, b.Status.Cause.Message)
		}
	}
	ready := conditions.Ready(s.Status.Conditions)
	switch {
	case !pulse.Led() && ready.Reason != "" && (s.Kind != crs.Kind || len(s.Bindings) > 0):
		s.Status.Conditions = unknown(s.Generation, conditions.NoController+": "+ready.Message)
		s.Status.NextStep = conditions.StartController
	case len(stale) > 0 && !conditions.Troubled(ready.Reason):
		s.Status.Conditions = unknown(s.Generation, "no controller serves "+someOf(stale))
		s.Status.NextStep = conditions.StartShard
	default:
		return
	}
	s.Status.ReadyClusters = int32(len(slices.DeleteFunc(slices.Clone(s.Bindings), func(b v1alpha1.AddonBinding) bool { return conditions.ReasonOf(&b) != v1alpha1.ReasonReady })))
}

func unknown(generation int64, message string) []metav1.Condition {
	return []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionUnknown, ObservedGeneration: generation, Reason: v1alpha1.ReasonStale, Message: message}}
}

// Controls returns those of them that can be read. The set's condition tells of the others.
func (s Set) Controls() rollout.Controls {
	controls, _ := rollout.ControlsOf(s.Annotations)
	return controls
}

// Steering says in a sentence each what people have told the set's rollout.
func (s Set) Steering() (lines []string) {
	c := s.Controls()
	if c.Held {
		lines = append(lines, strings.TrimSuffix("On hold: "+c.Why, ": "))
	}
	if stages := rollout.StagesIn(c.Approved, s.Status.Revision); len(stages) > 0 {
		lines = append(lines, fmt.Sprintf("Approved for revision %d: %s", s.Status.Revision, strings.Join(stages, ", ")))
	}
	if stages := rollout.StagesIn(c.Waived, s.Status.Revision); len(stages) > 0 {
		lines = append(lines, fmt.Sprintf("Passed without proof of revision %d: %s", s.Status.Revision, strings.Join(stages, ", ")))
	}
	if len(c.Pins) > 0 {
		lines = append(lines, "Pinned: "+strings.ReplaceAll(someOf(c.PinList()), "=", " at "))
	}
	return lines
}

// Harmed reports whether the set's halt is about a binding's cluster.
func (s Set) Harmed(b *v1alpha1.AddonBinding) bool {
	return slices.Contains(cmp.Or(s.Status.Halt, &v1alpha1.Halt{}).Clusters, s.ClusterOf(b))
}

type jsonControls struct {
	Held     bool             `json:"held"`
	Reason   string           `json:"reason,omitempty"`
	Approved []string         `json:"approved,omitempty"`
	Waived   []string         `json:"waived,omitempty"`
	Pins     map[string]int64 `json:"pins,omitempty"`
}

func (s Set) jsonControls() jsonControls {
	c := s.Controls()
	return jsonControls{c.Held, c.Why, rollout.StagesIn(c.Approved, s.Status.Revision), rollout.StagesIn(c.Waived, s.Status.Revision), c.Pins}
}

// ControlsJSON tells a program what a set's rollout has been told.
func ControlsJSON(w io.Writer, set *addonset.Set) error {
	return WriteJSON(w, struct {
		jsonHeader
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		Revision  int64  `json:"revision"`
		jsonControls
	}{jsonHeader{jsonVersion, "Controls"}, set.Namespace, set.Name, set.Status.Revision, Set{Set: set}.jsonControls()})
}
