package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/member"
)

const defaultTimeout = 10 * time.Minute

// Patience returns a set's soak and timeout, or their defaults.
func Patience(set *v1alpha1.AddonSet) (soak, timeout time.Duration) {
	spec := set.Spec.Rollout
	return cmp.Or(spec.Soak, &metav1.Duration{}).Duration, cmp.Or(spec.Timeout, &metav1.Duration{Duration: defaultTimeout}).Duration
}

// Stages holds the selectors of a set's named stages.
type Stages []labels.Selector

// StagesOf returns every stage even with an error: one whose selector is not valid matches nothing.
func StagesOf(set *v1alpha1.AddonSet) (stages Stages, invalid error) {
	for _, stage := range set.Spec.Rollout.Stages {
		selector, err := member.Selector(stage.ClusterSelector)
		if err != nil && invalid == nil {
			invalid = fmt.Errorf("stage %s: %w", stage.Name, err)
		}
		stages = append(stages, selector)
	}
	return stages, invalid
}

// Of returns the first stage that matches a cluster. The rest are in stage len(s).
func (s Stages) Of(cluster labels.Set) int {
	if i := slices.IndexFunc(s, func(stage labels.Selector) bool { return stage.Matches(cluster) }); i >= 0 {
		return i
	}
	return len(s)
}
