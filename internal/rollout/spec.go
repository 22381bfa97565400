package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The controller's image has no files.

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/member"
)

// Rest names the stage of the clusters that no other has.
const Rest = "rest"

const defaultTimeout = 10 * time.Minute

// TermsOf fills in the defaults.
func TermsOf(spec v1alpha1.Rollout, status *v1alpha1.AddonSetStatus) Terms {
	return Terms{
		Target: status.Revision, LastGood: status.LastGoodRevision,
		Soak: cmp.Or(spec.Soak, &metav1.Duration{}).Duration, Timeout: cmp.Or(spec.Timeout, &metav1.Duration{Duration: defaultTimeout}).Duration,
	}
}

// Check finds what the CRD cannot, and what it does not on Kubernetes 1.24.
func Check(spec v1alpha1.Rollout, now time.Time) error {
	_, invalid := SelectorsOf(spec)
	if ofHundred, err := intstr.GetScaledValueFromIntOrPercent(statedLimit(spec), 100, false); err != nil || ofHundred < 1 {
		invalid = errors.Join(invalid, errors.New("rollout.maxUnavailable: give a number from 1, or a percentage from 1% to 100%"))
	}
	if _, err := opensAt(spec.Windows, now); err != nil {
		invalid = errors.Join(invalid, fmt.Errorf("rollout.windows: %w", err))
	}
	for _, stage := range spec.Stages {
		if _, err := opensAt(stage.Windows, now); err != nil {
			invalid = errors.Join(invalid, fmt.Errorf("the windows of stage %s: %w", stage.Name, err))
		}
	}
	return invalid
}

func statedLimit(spec v1alpha1.Rollout) *intstr.IntOrString {
	return cmp.Or(spec.MaxUnavailable, new(intstr.FromString("25%")))
}

// Limit is MaxUnavailable for so many clusters. The spec must have passed Check.
func Limit(spec v1alpha1.Rollout, clusters int) int {
	most, _ := intstr.GetScaledValueFromIntOrPercent(statedLimit(spec), clusters, false)
	return max(most, 1)
}

// StagesOf returns the stages as they stand for a revision. The spec must have passed Check.
func StagesOf(spec v1alpha1.Rollout, controls Controls, target int64, now time.Time) (stages []Stage) {
	for _, stated := range append(slices.Clone(spec.Stages), v1alpha1.Stage{Name: Rest}) {
		mark := StageMark(target, stated.Name)
		stage := Stage{Name: stated.Name, Waived: stated.Optional || slices.Contains(controls.Waived, mark)}
		stage.NeedsApproval = stated.Approval && !slices.Contains(controls.Approved, mark)
		windows := stated.Windows
		if len(windows) == 0 {
			windows = spec.Windows
		}
		stage.OpensAt, _ = opensAt(windows, now)
		stages = append(stages, stage)
	}
	return stages
}

// opensAt is when the next of some windows begins. It is zero if one is open, or there are none.
func opensAt(windows []v1alpha1.Window, now time.Time) (first time.Time, _ error) {
	open := false
	for _, w := range windows {
		zone, err := time.LoadLocation(w.TimeZone)
		if err != nil || w.TimeZone == "Local" {
			return first, fmt.Errorf("%q is no time zone; give one such as Europe/Berlin", w.TimeZone)
		}
		if w.Duration.Duration < time.Minute {
			return first, errors.New("a window's duration must be at least 1m")
		}
		// The parser also takes a time zone in front, and panics if nothing follows that.
		if len(strings.Fields(w.Schedule)) != 5 || strings.Contains(w.Schedule, "=") {
			return first, fmt.Errorf("the schedule %q must have five fields, as in \"0 22 * * MON-THU\"", w.Schedule)
		}
		schedule, err := cron.ParseStandard(w.Schedule)
		if err != nil {
			return first, fmt.Errorf("the schedule %q is not valid: %w", w.Schedule, err)
		}
		next := schedule.Next(now.Add(-w.Duration.Duration).In(zone))
		if next.IsZero() {
			return first, fmt.Errorf("the schedule %q names no day that exists", w.Schedule)
		}
		open = open || !next.After(now)
		if first.IsZero() || next.Before(first) {
			first = next
		}
	}
	if open {
		return time.Time{}, nil
	}
	return first, nil
}

// Selectors holds those of a set's named stages.
type Selectors []labels.Selector

// SelectorsOf returns one for every stage even with an error: one that is not valid matches nothing.
func SelectorsOf(spec v1alpha1.Rollout) (selectors Selectors, invalid error) {
	for _, stage := range spec.Stages {
		selector, err := member.Selector(stage.ClusterSelector)
		if err != nil && invalid == nil {
			invalid = fmt.Errorf("stage %s: %w", stage.Name, err)
		}
		selectors = append(selectors, selector)
	}
	return selectors, invalid
}

// Of returns the first stage that matches a cluster. The rest are in stage len(s).
func (s Selectors) Of(cluster labels.Set) int {
	if i := slices.IndexFunc(s, func(stage labels.Selector) bool { return stage.Matches(cluster) }); i >= 0 {
		return i
	}
	return len(s)
}
