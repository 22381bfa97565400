package rollout

import (
	"cmp"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/apierror"
)

// Phase is where one cluster is in a rollout.
type Phase int

const (
	// Due waits for its turn.
	Due Phase = iota
	// Absent cannot have its turn: it is paused, unreachable or unserved.
	Absent
	// Changing has its turn, and is not sound with it yet.
	Changing
	// Soaking is sound, but has not been so for long enough.
	Soaking
	// Updated has passed.
	Updated
	// Harmed has failed in its turn, or has been worse for too long.
	Harmed
	// Pinned is outside the rollout.
	Pinned
)

// PhaseOf is where a binding's cluster is in the rollout that the status of its set tells of.
func PhaseOf(terms Terms, c Cluster, now time.Time) Phase {
	cause := c.Binding.Status.Cause
	c.Paused = c.Paused || (cause != nil && cause.Code == v1alpha1.CodePaused)
	d := decider{Input: Input{Terms: terms, Now: now}}
	return d.phase(c)
}

// unreachable also holds for a cluster that does not let its set's identity in.
func (c Cluster) unreachable() bool {
	status := c.Binding.Status
	return status.State == v1alpha1.StateUnreachable || (status.Cause != nil && status.Cause.Code == string(apierror.Forbidden.Code()))
}

func (c Cluster) away() bool { return c.Paused || c.Stale || c.unreachable() }

// onTarget reports whether the cluster's last turn gave it what it should have now.
func (d *decider) onTarget(c Cluster) bool {
	spec := c.Binding.Spec
	return spec.Leave == c.Left && (c.Left || spec.Revision == d.Target)
}

// hasPlace reports whether a cluster's change counts against MaxUnavailable. A first install does not.
func (c Cluster) hasPlace() bool { return c.Binding.Spec.Turn > 0 || c.Binding.Spec.Baseline != nil }

func (d *decider) phase(c Cluster) Phase {
	phase := d.phaseOfTurn(c)
	// To pin a cluster where it is must not hide what the target does to it.
	watched := c.Pin == d.Target && (phase == Changing || phase == Soaking || phase == Harmed)
	if c.Pin != 0 && !watched {
		return Pinned
	}
	return phase
}

func (d *decider) phaseOfTurn(c Cluster) Phase {
	b := c.Binding
	waiting := Due
	if c.away() {
		waiting = Absent
	} else if b.Status.State == "" {
		waiting = Changing // Its first report comes soon, and there is no baseline without one.
	}
	awaits := Arrived(b) && len(b.Status.AwaitsTurn) > 0
	switch {
	case !d.onTarget(c):
		return waiting
	case !Begun(b.Spec) && c.away():
		return Absent
	case !Begun(b.Spec):
		return Changing
	case d.OnTrial(b.Spec) && Arrived(b) && b.Status.Broken:
		return Harmed
	case d.OnTrial(b.Spec) && c.hasPlace() && (!Arrived(b) || !b.Status.Passed):
		return d.inFlight(c)
	case awaits:
		return waiting
	case Arrived(b) && (b.Status.Passed || !d.OnTrial(b.Spec)):
		return Updated
	case c.away():
		return Absent
	case b.Status.Sound:
		return Soaking
	}
	return Changing
}

// inFlight is for a cluster whose turn has begun. Whatever keeps it from being seen, it keeps its place:
// it may be harmed, and all would change at once when it is back.
func (d *decider) inFlight(c Cluster) Phase {
	status := c.Binding.Status
	// An earlier release did not note that a cluster had passed.
	if c.Binding.Spec.Turn == 0 && c.unreachable() && status.Sound && status.Since != nil && status.SoundChangedAt != nil && status.SoundChangedAt.Add(d.Soak).Before(status.Since.Time) {
		return Absent
	}
	if c.unreachable() && !c.Paused && !c.Stale && status.Since != nil && !d.before(status.Since.Add(d.Timeout)) {
		return Harmed
	}
	if Arrived(c.Binding) && status.Sound {
		return Soaking
	}
	return Changing
}

// harmOf words what has happened to a Harmed cluster.
func (d *decider) harmOf(c Cluster) string {
	status := c.Binding.Status
	switch {
	case !status.Broken:
		return "stopped answering after the change"
	case status.State == v1alpha1.StateFailed:
		return "failed"
	case status.Harm != "":
		return "is less healthy than before, after " + d.Timeout.String() + ": " + status.Harm
	}
	return "has not settled after " + d.Timeout.String()
}

// proves reports whether a cluster speaks for the target.
func (d *decider) proves(c Cluster) bool {
	b := c.Binding
	if b == nil || c.Pin != 0 || c.Left || b.Spec.Revision != d.Target || !Arrived(b) {
		return false
	}
	return b.Spec.Excused || d.out.Assign[c.Name].Excused || (b.Status.Passed && b.Status.Unproven == "" && !b.Status.Unchecked && !c.Stale)
}

// whyNoProof completes a sentence about a cluster that does not.
func (d *decider) whyNoProof(c Cluster) string {
	switch {
	case c.Pin != 0:
		return "is pinned"
	case c.Paused:
		return "is paused"
	case c.Stale:
		return "is served by no controller"
	case c.unreachable():
		return "does not answer"
	}
	return cmp.Or(c.Binding.Status.Unproven, "does not run it")
}
