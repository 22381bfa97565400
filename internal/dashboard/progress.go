package dashboard

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/rollout"
)

// progress counts a set's clusters into its stages.
type progress struct {
	set   *v1alpha1.AddonSet
	now   time.Time
	named rollout.Stages
	// stages has the named ones, then the rest, then the clusters whose labels are not known.
	stages []stage
}

func newProgress(s *v1alpha1.AddonSet, now time.Time) *progress {
	p := &progress{set: s, now: now}
	p.named, _ = rollout.StagesOf(s) // The set's condition tells of a bad selector.
	underWay := s.Status.Rollout == v1alpha1.RolloutProgressing || s.Status.Rollout == v1alpha1.RolloutHalted
	for _, named := range s.Spec.Rollout.Stages {
		p.stages = append(p.stages, stage{Name: named.Name, Current: underWay && s.Status.Stage == named.Name})
	}
	rest := stage{Name: "the rest", Current: underWay && s.Status.Stage == ""}
	if len(p.stages) == 0 {
		rest.Name = "all clusters"
	}
	p.stages = append(p.stages, rest, stage{Name: "stage unknown"})
	return p
}

// count returns the name of the cluster's stage. Its labels are nil if they are not known.
func (p *progress) count(b *v1alpha1.AddonBinding, known labels.Set) string {
	in := &p.stages[len(p.stages)-1]
	if known != nil || len(p.named) == 0 {
		in = &p.stages[p.named.Of(known)]
	}
	in.Clusters++
	switch rollout.StandingOf(p.set, b, p.now) {
	case rollout.Due, rollout.Absent:
	case rollout.Changing:
		in.Changing++
	case rollout.Soaking:
		in.Soaking++
	case rollout.Updated:
		in.Updated++
	case rollout.Harmed:
		in.Harmed++
	}
	return in.Name
}

// result has every named stage, and the others if they have clusters. A set with no revision has no rollout.
func (p *progress) result() (stages []stage) {
	for i, s := range p.stages {
		if p.set.Status.Revision != 0 && (s.Clusters > 0 || i < len(p.named)) {
			stages = append(stages, s)
		}
	}
	return stages
}
