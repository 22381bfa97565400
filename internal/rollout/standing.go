package rollout

import (
	"fmt"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
)

// Standing is where one cluster is in a rollout.
type Standing int

// The standings.
const (
	// Due waits for its turn.
	Due Standing = iota
	// Absent cannot take its turn: it is paused, leaving or unreachable.
	Absent
	// Changing has been given the revision, and is not sound with it yet.
	Changing
	// Soaking is sound, but has not been so for long enough.
	Soaking
	// Updated has passed.
	Updated
	// Harmed has failed with the revision, or has been worse for too long.
	Harmed
)

// StandingOf is where a binding's cluster is in the rollout that the set's status tells of.
func StandingOf(set *v1alpha1.AddonSet, b *v1alpha1.AddonBinding, now time.Time) Standing {
	in := Input{Target: set.Status.Revision, LastGood: set.Status.LastGoodRevision, Now: now}
	in.Soak, in.Timeout = Patience(set)
	// The last good revision has proved itself, so nothing soaks or times out with it.
	if in.Target == in.LastGood && b.Spec.Revision == in.Target && b.Status.Revision == in.Target {
		if b.Status.Broken {
			return Harmed
		}
		return Updated
	}
	paused := b.Status.Cause != nil && b.Status.Cause.Code == v1alpha1.CodePaused
	return newDeciding(in).standing(Cluster{Name: b.Spec.Cluster, Paused: paused || b.DeletionTimestamp != nil, Binding: b})
}

func (d *deciding) standing(c Cluster) Standing {
	spec, status := c.Binding.Spec, c.Binding.Status
	unreachable := status.State == v1alpha1.StateUnreachable
	switch {
	case c.Paused:
		return Absent
	case spec.Revision != d.Target && (unreachable || status.Revision == 0):
		return Absent
	case spec.Revision != d.Target:
		return Due
	case status.Revision != d.Target && unreachable:
		// It must not get the change when it comes back, out of turn and perhaps after a halt.
		if status.Revision != 0 {
			d.Assign[c.Name] = status.Revision
		}
		return Absent
	case status.Revision == d.Target && status.ObservedGeneration == c.Binding.Generation && status.Since != nil && status.SoundChangedAt != nil:
		return d.judge(c)
	default:
		// If its shard is down, it keeps its place, or all would change at once when that returns.
		return Changing
	}
}

// judge is for a cluster that the target has reached.
func (d *deciding) judge(c Cluster) Standing {
	status := c.Binding.Status
	soaked, unreachable := status.SoundChangedAt.Add(d.Soak), status.State == v1alpha1.StateUnreachable
	why, since := fmt.Sprintf("is less healthy than before, after %s", d.Timeout), status.SoundChangedAt.Time
	if unreachable {
		why = "stopped answering after the change"
	}
	switch {
	case status.Broken:
		why, since = "failed", time.Time{}
	case status.State == v1alpha1.StateSuspended:
		return Changing // It has yet to notice that it is resumed.
	case !status.Sound:
	case unreachable && !soaked.Before(status.Since.Time):
		since = status.Since.Time
	case d.before(soaked):
		return Soaking
	default:
		return Updated
	}
	if d.before(since.Add(d.Timeout)) {
		return Changing
	}
	if d.Halt == "" {
		d.Halt, d.Culprit = "cluster "+c.Name+" "+why, c.Name
	}
	return Harmed
}
