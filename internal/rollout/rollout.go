// Package rollout decides which cluster changes when, and whether a change has done harm. It is
// a pure function of what is stored, so a restart or a new leader changes nothing, and it knows no kind of set.
//
// A change reaches a cluster in a turn. Decide gives out the turns. Whoever keeps the cluster calls Begin before
// the first write, and Judge after each look at the result.
package rollout

import (
	"cmp"
	"slices"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
)

// Cluster is one that the set matches, or has a binding for.
type Cluster struct {
	Name string
	// Stage is its index in Input.Stages.
	Stage  int
	Paused bool
	// Stale says that no controller serves it.
	Stale bool
	// Left says that the set no longer matches it, and Gone that there is no way to clear it, as when it has no entry.
	Left, Gone bool
	// Pin is the revision that it is to stay at, or 0.
	Pin int64
	// Binding is nil for a new cluster.
	Binding *v1alpha1.AddonBinding
}

// Stage is what the rollout of the target needs to know of one.
type Stage struct {
	Name string
	// NeedsApproval says that the target may not enter it yet, and Waived that it may pass without proof.
	NeedsApproval, Waived bool
	// OpensAt is when its next window begins. It is zero while clusters may change.
	OpensAt time.Time
}

// Input is all that a decision depends on. LastGood is 0 until a rollout has completed.
type Input struct {
	Terms
	// Good lists the revisions whose rollouts have completed, oldest first.
	Good []int64
	// Restores says that the target was made by a rollback.
	Restores       bool
	Now            time.Time
	MaxUnavailable int
	// Stages ends with that of the clusters which no other has.
	Stages   []Stage
	Clusters []Cluster

	// Halt is that of the last decision, and Halts counts all so far. Lift is the number of one that a person has lifted.
	Halt        *v1alpha1.Halt
	Halts, Lift int64
	Held        bool
	// Clears says that a cluster which leaves loses the add-ons. Most may do so only with MayEmpty.
	// Reselected says that the selector has changed since clusters last could leave.
	Clears, MayEmpty, Reselected bool
}

// Decision is what to do now. Halt and LastGood must be stored before any binding is written.
type Decision struct {
	// Assign holds the bindings that are to be made or changed, by cluster.
	Assign map[string]v1alpha1.AddonBindingSpec
	// Unbind names the clusters whose bindings are to go.
	Unbind   []string
	State    v1alpha1.RolloutState
	LastGood int64
	// Stage is the one under way, or -1.
	Stage   int
	Halt    *v1alpha1.Halt
	Waiting *v1alpha1.Wait
	// Emptying says that clusters are kept from leaving, because they are most of the set's.
	Emptying bool
	// Wake is when the passing of time alone changes the decision, or zero.
	Wake time.Time
}

type decider struct {
	Input
	out Decision
	// bound holds the clusters that take turns, and phases where each is.
	bound  []Cluster
	phases map[string]Phase
}

// Decide moves a rollout on.
func Decide(in Input) Decision {
	d := &decider{Input: in, phases: map[string]Phase{}}
	d.out = Decision{Assign: map[string]v1alpha1.AddonBindingSpec{}, State: v1alpha1.RolloutProgressing, Stage: -1, LastGood: in.LastGood}
	d.carryHalt()
	d.out.Emptying = d.emptying()
	initial := d.initial()
	for _, c := range in.Clusters {
		d.admit(c, initial)
	}
	for _, c := range d.bound {
		d.phases[c.Name] = d.phase(c)
	}
	d.settleHalt()
	for _, c := range d.bound {
		d.outOfTurn(c)
	}
	if d.out.Halt != nil {
		d.out.State = v1alpha1.RolloutHalted
	} else {
		d.advance()
	}
	d.rotate()
	return d.out
}

// initial is the revision for a new cluster: the last good one, or else what most clusters have.
func (d *decider) initial() int64 {
	counts := map[int64]int{}
	most := d.Target
	for _, c := range d.Clusters {
		if c.Binding != nil && !c.Left && c.Pin == 0 {
			revision := c.Binding.Spec.Revision
			counts[revision]++
			if counts[revision] > counts[most] {
				most = revision
			}
		}
	}
	return cmp.Or(d.LastGood, most)
}

// emptying is true if most clusters would be cleared. One cluster that is relabelled by itself is meant to go.
func (d *decider) emptying() bool {
	var bound, leaving int
	for _, c := range d.Clusters {
		if c.Binding != nil && !c.Gone {
			bound++
			if c.Left && !c.Binding.Spec.Leave {
				leaving++
			}
		}
	}
	return d.Clears && !d.MayEmpty && 2*leaving > bound && (leaving > 1 || d.Reselected)
}

// admit binds a new cluster and lets go of one that has left. The others take part in the rollout.
func (d *decider) admit(c Cluster, initial int64) {
	b := c.Binding
	switch {
	case b == nil:
		c.Binding = &v1alpha1.AddonBinding{Spec: v1alpha1.AddonBindingSpec{Revision: cmp.Or(c.Pin, initial)}}
		d.out.Assign[c.Name] = c.Binding.Spec
	case c.Gone || (c.Left && !d.Clears):
		d.haltIfTroubled(c, "left the set")
		d.out.Unbind = append(d.out.Unbind, c.Name)
		return
	case c.Left && b.Spec.Leave && Begun(b.Spec) && Arrived(b) && (b.Status.Passed || b.Spec.Excused):
		d.out.Unbind = append(d.out.Unbind, c.Name)
		return
	case c.Left && !b.Spec.Leave:
		d.haltIfTroubled(c, "left the set")
	case c.Pin != 0 && c.Pin != b.Spec.Revision:
		d.haltIfTroubled(c, "was pinned")
	}
	d.bound = append(d.bound, c)
}

// outOfTurn makes the changes to a binding that need no free place.
func (d *decider) outOfTurn(c Cluster) {
	spec, status, phase := c.Binding.Spec, c.Binding.Status, d.phases[c.Name]
	_, assigned := d.out.Assign[c.Name]
	// A change to a fact may be the cure, or the rest of the change under way.
	follows := len(status.AwaitsTurn) > 0 && Arrived(c.Binding) && !d.Held &&
		(phase == Harmed || (d.out.Halt == nil && c.hasPlace() && len(spec.Deferred) == 0 && (phase == Changing || phase == Soaking)))
	switch {
	case assigned:
	case spec.Turn == 0 && status.Revision != 0 && status.Revision != spec.Revision && c.away() && spec.Baseline != nil:
		d.withdraw(c) // An earlier release gave revisions to clusters that were away.
	case c.Paused && Begun(spec):
	case spec.Turn == 0 && status.Revision == 0 && !c.Left && cmp.Or(c.Pin, d.LastGood, spec.Revision) != spec.Revision:
		spec.Revision = cmp.Or(c.Pin, d.LastGood) // It has never answered.
		d.out.Assign[c.Name] = spec
	case !Begun(spec) && c.away():
		d.withdraw(c)
	case c.away():
	case c.Pin != 0:
		if spec.Revision != c.Pin || spec.Leave {
			d.giveTurn(c, c.Pin)
		}
	case follows || d.goesBack(c) || (spec.Leave && !c.Left):
		d.giveTurn(c, d.Target)
	case !Begun(spec) && rotates(c) && !d.Held:
	case !Begun(spec) && !d.undoes(c) && (d.Held || d.out.Halt != nil || phase == Due):
		d.withdraw(c)
	}
}

// goesBack reports whether the target only takes a change back on this cluster.
func (d *decider) goesBack(c Cluster) bool {
	spec := c.Binding.Spec
	return d.phases[c.Name] == Due && !c.Left && spec.Revision != d.Target && Begun(spec) && d.undoes(c)
}

func (d *decider) undoes(c Cluster) bool {
	baseline, status := c.Binding.Spec.Baseline, c.Binding.Status
	if baseline == nil || (!Begun(c.Binding.Spec) && c.Binding.Spec.Revision != d.Target) {
		return false
	}
	harmed := status.Broken && status.Revision != d.Target
	if d.Target != d.LastGood {
		return d.Restores && harmed
	}
	// An earlier release did not note what a cluster had before.
	hadIt := baseline.From == d.Target || (baseline.From == 0 && baseline.Turn == 0 && status.Revision > d.Target)
	return (harmed && status.Revision > d.Target) || (hadIt && (status.Revision != d.Target || !Arrived(c.Binding)))
}

func (d *decider) giveTurn(c Cluster, revision int64) {
	spec := c.Binding.Spec
	if Begun(spec) {
		spec.Turn++
	}
	spec.Leave = c.Left
	if !c.Left {
		spec.Revision = revision
	}
	spec.Excused = false
	d.out.Assign[c.Name] = spec
	if c.Pin == 0 {
		d.phases[c.Name] = Changing
	}
}

// withdraw takes back a turn that has written nothing. The cluster must not get it later, out of order and perhaps after a halt.
func (d *decider) withdraw(c Cluster) {
	spec := c.Binding.Spec
	earlier := cmp.Or(spec.Baseline, &v1alpha1.Baseline{})
	spec.Turn = earlier.Turn
	spec.Revision = cmp.Or(earlier.Revision, c.Binding.Status.Revision, spec.Revision)
	spec.Leave = false
	d.out.Assign[c.Name] = spec
	d.phases[c.Name] = Due
	if c.away() {
		d.phases[c.Name] = Absent
	}
}

// before reports whether a moment is still to come, and asks to be woken then.
func (d *decider) before(t time.Time) bool {
	if !d.Now.Before(t) {
		return false
	}
	if d.out.Wake.IsZero() || t.Before(d.out.Wake) {
		d.out.Wake = t
	}
	return true
}

func (d *decider) find(name string) (Cluster, bool) {
	i := slices.IndexFunc(d.bound, func(c Cluster) bool { return c.Name == name })
	if i < 0 {
		return Cluster{}, false
	}
	return d.bound[i], true
}
