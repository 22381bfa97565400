package rollout

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
)

// Controls are what people have told a rollout. They are annotations of the set, so a GitOps tool that applies its spec leaves them alone.
type Controls struct {
	Held bool
	// Why is the reason for the hold.
	Why string
	// Approved and Waived hold a StageMark each.
	Approved, Waived []string
	// Pins holds revisions by cluster.
	Pins map[string]int64
	Lift int64
}

// StageMark names a stage in the rollout of one revision.
func StageMark(revision int64, stage string) string {
	return strconv.FormatInt(revision, 10) + "/" + stage
}

// ControlsOf returns those that it can read even with an error.
func ControlsOf(annotations map[string]string) (c Controls, invalid error) {
	c.Why, c.Held = annotations[v1alpha1.AnnotationHold]
	c.Approved = items(annotations[v1alpha1.AnnotationApprove])
	c.Waived = items(annotations[v1alpha1.AnnotationWaive])
	c.Lift, _ = strconv.ParseInt(annotations[v1alpha1.AnnotationLiftHalt], 10, 64) // What is no number names no halt.
	c.Pins = map[string]int64{}
	for _, pin := range items(annotations[v1alpha1.AnnotationPin]) {
		cluster, number, _ := strings.Cut(pin, "=")
		revision, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
		if err != nil || revision < 1 {
			invalid = fmt.Errorf("the annotation %s has %.70q, which is not CLUSTER=REVISION", v1alpha1.AnnotationPin, pin)
			continue
		}
		c.Pins[strings.TrimSpace(cluster)] = revision
	}
	return c, invalid
}

func items(list string) (all []string) {
	for item := range strings.SplitSeq(list, ",") {
		if trimmed := strings.TrimSpace(item); trimmed != "" {
			all = append(all, trimmed)
		}
	}
	return all
}

// PinList returns each pin as CLUSTER=REVISION, in order.
func (c Controls) PinList() (pins []string) {
	for _, cluster := range slices.Sorted(maps.Keys(c.Pins)) {
		pins = append(pins, fmt.Sprintf("%s=%d", cluster, c.Pins[cluster]))
	}
	return pins
}

// WriteTo makes some annotations state the controls.
func (c Controls) WriteTo(annotations map[string]string) {
	put := func(key, value string, is bool) {
		delete(annotations, key)
		if is {
			annotations[key] = value
		}
	}
	put(v1alpha1.AnnotationHold, c.Why, c.Held)
	put(v1alpha1.AnnotationApprove, strings.Join(c.Approved, ","), len(c.Approved) > 0)
	put(v1alpha1.AnnotationWaive, strings.Join(c.Waived, ","), len(c.Waived) > 0)
	put(v1alpha1.AnnotationPin, strings.Join(c.PinList(), ","), len(c.Pins) > 0)
	put(v1alpha1.AnnotationLiftHalt, strconv.FormatInt(c.Lift, 10), c.Lift > 0)
}

// Highest is the highest revision that an approval names. A new revision must not inherit one.
func (c Controls) Highest() (highest int64) {
	for _, mark := range slices.Concat(c.Approved, c.Waived) {
		number, _, _ := strings.Cut(mark, "/")
		revision, _ := strconv.ParseInt(number, 10, 64)
		highest = max(highest, revision)
	}
	return highest
}

// StagesIn lists the stages that some marks name for a revision.
func StagesIn(marks []string, revision int64) (stages []string) {
	for _, mark := range marks {
		if stage, is := strings.CutPrefix(mark, StageMark(revision, "")); is {
			stages = append(stages, stage)
		}
	}
	return stages
}
