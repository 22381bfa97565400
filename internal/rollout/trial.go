package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// Terms are what a set tells those who keep its clusters about its rollout.
type Terms struct {
	Target, LastGood int64
	Soak, Timeout    time.Duration
}

// Observation is one look at a cluster that has had its turn.
type Observation struct {
	Census v1alpha1.Census
	At     time.Time
	// Settling says that the run has more to do within moments.
	Settling bool
}

// Begun reports whether the binding's turn may have written to the cluster. Until then it can be taken back.
func Begun(spec v1alpha1.AddonBindingSpec) bool {
	return spec.Turn == 0 || (spec.Baseline != nil && spec.Baseline.Turn == spec.Turn)
}

// Arrived reports whether the status is about the binding's turn.
func Arrived(b *v1alpha1.AddonBinding) bool {
	return b.Status.Turn == b.Spec.Turn && b.Status.Revision == b.Spec.Revision
}

// Begin gives a turn its baseline, from the cluster as it is before it. That must be stored before the first write.
func Begin(b *v1alpha1.AddonBinding, census v1alpha1.Census) {
	baseline := &v1alpha1.Baseline{ClusterUID: b.Status.ClusterUID, Census: census.DeepCopy(), From: hadBefore(b), Turn: b.Spec.Turn, Revision: b.Spec.Revision}
	for _, a := range b.Status.Addons {
		baseline.Addons = append(baseline.Addons, v1alpha1.AddonBaseline{Name: a.Name, Ready: a.Ready, Unready: a.Unready, Failure: failure(a)})
	}
	// A fix for a harmful change is measured against the health before that change.
	if earlier := b.Spec.Baseline; earlier != nil && !earlier.Over && earlier.ClusterUID == cmp.Or(b.Status.ClusterUID, earlier.ClusterUID) {
		baseline.ClusterUID = earlier.ClusterUID
		if !b.Status.Sound {
			baseline.Addons = earlier.Addons
		}
		// Even if the cluster was sound at the last look: harm may have shown since.
		if earlier.Census != nil {
			baseline.Census = best(*earlier.Census, census)
		}
	}
	b.Spec.Baseline = baseline
	b.Spec.Deferred = nil
}

// hadBefore is the last revision that a cluster has run all of and passed with, or 0.
func hadBefore(b *v1alpha1.AddonBinding) int64 {
	earlier := b.Spec.Baseline
	switch {
	case b.Status.Unchecked || (len(b.Spec.Deferred) > 0 && (earlier == nil || earlier.From == b.Spec.Revision)):
		return 0
	case earlier == nil || (earlier.Turn == 0 && b.Status.Sound):
		return b.Status.Revision
	case len(b.Spec.Deferred) > 0 || (!earlier.Over && !b.Status.Passed):
		return earlier.From
	}
	return b.Status.Revision
}

// keepsRevision reports whether a binding's last turn has changed only its cluster's inputs.
func keepsRevision(spec v1alpha1.AddonBindingSpec) bool {
	return spec.Baseline != nil && spec.Baseline.From == spec.Revision && spec.Baseline.Revision == spec.Revision
}

// best is an earlier census, with the workloads and the ready pods that have come since.
func best(earlier, now v1alpha1.Census) *v1alpha1.Census {
	merged := earlier.DeepCopy()
	for i, w := range merged.Workloads {
		later, _ := find(now, w.Name)
		merged.Workloads[i].Ready = max(w.Ready, later.Ready)
	}
	for _, w := range now.Workloads {
		if _, known := find(earlier, w.Name); !known {
			merged.Workloads = append(merged.Workloads, w)
		}
	}
	return merged
}

// Defer returns the add-ons that need another turn, given those that are not applied at all. A cluster
// that has passed has given up its place, so they must not change it when whatever holds them back is gone.
func Defer(spec v1alpha1.AddonBindingSpec, status *v1alpha1.AddonBindingStatus, held []string) []string {
	if status.Passed && !status.Unchecked {
		return held
	}
	return slices.DeleteFunc(slices.Clone(spec.Deferred), func(name string) bool { return !slices.Contains(held, name) })
}

// OnTrial reports whether a cluster is being watched for harm.
func (t Terms) OnTrial(spec v1alpha1.AddonBindingSpec) bool {
	switch {
	case spec.Excused || (spec.Baseline != nil && spec.Baseline.Over):
		return false
	case spec.Turn == 0:
		return spec.Revision == t.Target && t.Target != t.LastGood
	}
	return true
}

// Close returns the baseline without its counts if the trial has ended, and otherwise nil.
// A cluster that has passed is watched on until the whole rollout has.
func (t Terms) Close(b *v1alpha1.AddonBinding) *v1alpha1.Baseline {
	baseline := b.Spec.Baseline
	if baseline == nil || baseline.Over || !Begun(b.Spec) || !Arrived(b) || b.Spec.Leave {
		return nil
	}
	if !b.Spec.Excused && (!b.Status.Passed || (b.Spec.Revision == t.Target && t.Target != t.LastGood)) {
		return nil
	}
	return &v1alpha1.Baseline{ClusterUID: baseline.ClusterUID, From: baseline.From, Turn: baseline.Turn, Revision: baseline.Revision, Over: true}
}

// Arrive notes that a turn has reached the cluster, of which nothing more is known yet.
func Arrive(spec v1alpha1.AddonBindingSpec, status *v1alpha1.AddonBindingStatus, now time.Time) {
	status.Revision, status.Turn = spec.Revision, spec.Turn
	status.Sound, status.Broken, status.Passed = false, false, false
	status.Harm, status.Unproven = "", ""
	status.AwaitsTurn, status.Rotated = nil, false
	status.SoundChangedAt = new(metav1.NewMicroTime(now))
}

// Acquit is Judge for a cluster that is not on trial.
func Acquit(status *v1alpha1.AddonBindingStatus) {
	status.Sound, status.Broken, status.Passed = true, false, true
	status.Harm, status.Unproven = "", ""
	if status.State != v1alpha1.StateReady {
		status.Unproven = "is not ready"
	}
}

// Judge compares a cluster with its baseline. The status must have the add-ons as they were just before the observation.
func (t Terms) Judge(spec v1alpha1.AddonBindingSpec, status *v1alpha1.AddonBindingStatus, seen Observation) {
	baseline := spec.Baseline
	if baseline != nil && baseline.ClusterUID != "" && baseline.ClusterUID != status.ClusterUID {
		baseline = nil
	}
	failed, harm := compare(status, seen.Census, baseline)
	sound := !failed && harm == "" && !seen.Settling
	why := t.unproven(status, seen.Census, baseline)
	// The soak of a cluster that only now runs the revision begins now.
	if sound != status.Sound || status.SoundChangedAt == nil || (sound && why == "" && status.Unproven != "") {
		status.SoundChangedAt = new(metav1.NewMicroTime(seen.At))
		status.Passed = false
	}
	lasted := seen.At.Sub(status.SoundChangedAt.Time)
	status.Sound = sound
	status.Harm = harm
	status.Passed = sound && (status.Passed || lasted >= t.Soak)
	status.Broken = !sound && (failed || status.Broken || lasted >= t.Timeout)
	status.Unproven = why
}

// NextLook is when time alone could change a verdict, or zero.
func (t Terms) NextLook(status *v1alpha1.AddonBindingStatus) time.Time {
	switch {
	case status.SoundChangedAt == nil || status.Passed || status.Broken:
		return time.Time{}
	case status.Sound:
		return status.SoundChangedAt.Add(t.Soak)
	}
	return status.SoundChangedAt.Add(t.Timeout)
}

// compare reports whether an add-on has newly failed, and what is less healthy than in a baseline, which may be nil.
// Trouble that was there before is no fault of the change.
func compare(now *v1alpha1.AddonBindingStatus, census v1alpha1.Census, baseline *v1alpha1.Baseline) (failed bool, harm string) {
	if baseline == nil {
		return now.State == v1alpha1.StateFailed, ""
	}
	if baseline.Census != nil {
		harm = fewerPods(now, census, *baseline.Census)
	}
	whole := !slices.ContainsFunc(baseline.Addons, func(a v1alpha1.AddonBaseline) bool { return a.Unready > 0 })
	if before := baseline.Census; before != nil {
		whole = whole && before.UnreadyNodes == 0 && mostMissing(*before) == 0
	}
	for _, a := range now.Addons {
		// With the same revision, what does not render is the fault of this cluster's inputs. Nothing was written.
		if baseline.From == baseline.Revision && baseline.From != 0 && onlyFor(a, diag.Source) {
			continue
		}
		var before v1alpha1.AddonBaseline
		if i := slices.IndexFunc(baseline.Addons, func(b v1alpha1.AddonBaseline) bool { return b.Name == a.Name }); i >= 0 {
			before = baseline.Addons[i]
		}
		failed = failed || (a.State == v1alpha1.StateFailed && (a.Unready > before.Unready || failure(a) != before.Failure))
		// A cluster that was not whole, such as one with a dead node, may gain objects that are not ready either.
		// An add-on that waits for a value has not been changed.
		if a.Unready > before.Unready && (whole || a.Ready < before.Ready) && !onlyFor(a, diag.ValueMissing) {
			harm = cmp.Or(harm, "more objects of add-on "+a.Name+" are not ready")
		}
	}
	return failed, harm
}

// onlyFor reports whether an add-on is held up for one reason alone.
func onlyFor(a v1alpha1.AddonStatus, code diag.Code) bool {
	return len(a.Causes) > 0 && !slices.ContainsFunc(a.Causes, func(c v1alpha1.Cause) bool { return c.Code != string(code) })
}

// fewerPods names the first workload that has lost ready pods, or else says that nodes have.
func fewerPods(status *v1alpha1.AddonBindingStatus, now, before v1alpha1.Census) string {
	ranPods := slices.ContainsFunc(before.Workloads, func(w v1alpha1.Workload) bool { return w.Ready > 0 })
	for _, w := range now.Workloads {
		earlier, known := find(before, w.Name)
		// Fewer pods are wanted after scaling. But a DaemonSet that wants none has lost its nodes.
		lockedOut := w.Wanted == 0 && strings.HasPrefix(w.Name, "DaemonSet ")
		switch {
		case known && w.Ready < earlier.Ready && (w.Ready < w.Wanted || lockedOut):
			return fmt.Sprintf("%s of add-on %s has %d of %d pods ready, and had %d", w.Name, w.Addon, w.Ready, w.Wanted, earlier.Ready)
		case !known && holds(status, w) && ranPods && (w.Wanted-w.Ready > mostMissing(before) || (w.Ready == 0 && w.Wanted > 0)):
			return fmt.Sprintf("the new %s of add-on %s has %d of %d pods ready", w.Name, w.Addon, w.Ready, w.Wanted)
		}
	}
	if now.ReadyNodes < before.ReadyNodes && now.UnreadyNodes > before.UnreadyNodes {
		return fmt.Sprintf("%d of %d nodes are ready, and %d were", now.ReadyNodes, now.ReadyNodes+now.UnreadyNodes, before.ReadyNodes)
	}
	return ""
}

// mostMissing is how many pods a workload may lack for reasons that were there before.
func mostMissing(census v1alpha1.Census) int32 {
	most := census.UnreadyNodes
	for _, w := range census.Workloads {
		most = max(most, w.Wanted-w.Ready)
	}
	return most
}

func find(census v1alpha1.Census, name string) (v1alpha1.Workload, bool) {
	i := slices.IndexFunc(census.Workloads, func(w v1alpha1.Workload) bool { return w.Name == name })
	if i < 0 {
		return v1alpha1.Workload{}, false
	}
	return census.Workloads[i], true
}

func holds(status *v1alpha1.AddonBindingStatus, w v1alpha1.Workload) bool {
	return slices.ContainsFunc(status.Addons, func(a v1alpha1.AddonStatus) bool { return a.Name == w.Addon })
}

// unproven says why a cluster tells nothing about its revision. It is empty if the cluster really runs it.
func (t Terms) unproven(status *v1alpha1.AddonBindingStatus, census v1alpha1.Census, baseline *v1alpha1.Baseline) string {
	for _, a := range status.Addons {
		if a.State == v1alpha1.StateWaiting || (a.State == v1alpha1.StateFailed && !onlyUnhealthy(a)) {
			return "has not applied all of add-on " + a.Name
		}
	}
	if len(status.Fights) > 0 {
		return "has another writer who keeps changing " + status.Fights[0].Object
	}
	var own, running int
	for _, w := range census.Workloads {
		changed := holds(status, w)
		if baseline == nil || baseline.From == 0 || baseline.From != t.LastGood {
			changed = true // Only if pods were down at the last good revision is this one known not to be why.
		} else if baseline.Census != nil {
			earlier, _ := find(*baseline.Census, w.Name)
			changed = changed && earlier.Generation != w.Generation
		}
		if changed && (w.Manual || (w.Ready == 0 && w.Wanted > 0)) {
			return "runs no pod of the present " + w.Name
		}
		if holds(status, w) {
			own++
			running += int(w.Ready)
		}
	}
	if own > 0 && running == 0 && status.State != v1alpha1.StateReady {
		return "runs no pod of these add-ons"
	}
	return ""
}

func onlyUnhealthy(a v1alpha1.AddonStatus) bool {
	return !slices.ContainsFunc(a.Causes, func(c v1alpha1.Cause) bool { return c.Code != "unhealthy" && c.Code != "not-ready" })
}

// failure is what has failed, and in what way. The message is left out, because it may count restarts.
func failure(a v1alpha1.AddonStatus) string {
	if a.State != v1alpha1.StateFailed || len(a.Causes) == 0 {
		return ""
	}
	return a.Causes[0].Code + " " + a.Causes[0].Object
}
