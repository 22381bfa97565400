package dashboard

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/report"
)

func TestStagesOfAHaltedRollout(t *testing.T) {
	now, canary := time.Now(), labels.Set{"ring": "canary"}
	set := &v1alpha1.AddonSet{Status: v1alpha1.AddonSetStatus{Revision: 2, LastGoodRevision: 1, Rollout: v1alpha1.RolloutHalted, Stage: "canary"}}
	set.Spec.Rollout.Soak = &metav1.Duration{Duration: 5 * time.Minute}
	set.Spec.Rollout.Stages = []v1alpha1.Stage{{Name: "canary", ClusterSelector: metav1.LabelSelector{MatchLabels: canary}}}
	p := newProgress(report.Set{Set: addonset.Of(set)}, now)
	add := func(n int, known labels.Set, age time.Duration, s status) {
		s.Since = new(metav1.NewMicroTime(now.Add(-age)))
		s.SoundChangedAt = s.Since
		for range n {
			p.count(&v1alpha1.AddonBinding{Spec: v1alpha1.AddonBindingSpec{Revision: s.Revision, Baseline: &v1alpha1.Baseline{}}, Status: s}, known)
		}
	}
	add(1, canary, time.Minute, status{Revision: 2, Broken: true})
	add(2, canary, time.Hour, status{Revision: 2, State: v1alpha1.StateUnreachable})
	// Another cluster's failure does not use up these clusters' time.
	add(4, canary, time.Minute, status{Revision: 2})
	add(8, canary, time.Minute, status{Revision: 2, Sound: true})
	add(16, canary, time.Hour, status{Revision: 2, Sound: true, Passed: true})
	add(32, labels.Set{}, time.Hour, status{Revision: 1, State: v1alpha1.StateReady, Sound: true})
	add(64, nil, time.Hour, status{Revision: 1, State: v1alpha1.StateWaiting})
	want := []stage{
		{Name: "canary", Current: true, Clusters: 31, Harmed: 3, Changing: 4, Soaking: 8, Updated: 16},
		{Name: "the rest", Clusters: 32},
		{Name: "stage unknown", Clusters: 64},
	}
	if diff := cmp.Diff(want, p.result()); diff != "" {
		t.Error(diff)
	}
}
