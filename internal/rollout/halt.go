package rollout

import (
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
)

// carryHalt keeps the last decision's halt, unless there is another target.
func (d *decider) carryHalt() {
	if d.Halt != nil && d.Halt.Revision == d.Target {
		d.out.Halt = d.Halt.DeepCopy()
	}
}

func (d *decider) haltAt(c Cluster, what string) {
	if d.out.Halt == nil {
		d.out.Halt = &v1alpha1.Halt{Number: d.Halts + 1, Revision: d.Target, Message: "cluster " + c.Name + " " + what}
	}
	if !slices.Contains(d.out.Halt.Clusters, c.Name) {
		d.out.Halt.Clusters = append(d.out.Halt.Clusters, c.Name)
	}
}

// haltIfTroubled is for a cluster that is taken out of the rollout. If it was not seen to be well, that must not clear the way.
func (d *decider) haltIfTroubled(c Cluster, how string) {
	b := c.Binding
	changed := b.Spec.Revision == d.Target && !b.Spec.Leave && c.hasPlace() && Begun(b.Spec) && d.OnTrial(b.Spec)
	if changed && (!Arrived(b) || !b.Status.Sound) {
		d.haltAt(c, how+" while it was less healthy than before, or still changing")
	}
}

// demote takes the title of last good from a revision that has harmed a cluster which came late.
func (d *decider) demote(c Cluster) {
	baseline := c.Binding.Spec.Baseline
	if d.Target != d.LastGood || baseline == nil || baseline.From == d.Target || c.Binding.Spec.Leave {
		return
	}
	// Of the revisions between, this cluster has tried none.
	limit := d.Target - 1
	if baseline.From < d.Target && slices.Contains(d.Good, baseline.From) {
		limit = baseline.From
	}
	earlier := int64(0)
	for _, good := range d.Good {
		if good <= limit {
			earlier = good
		}
	}
	d.out.LastGood = min(d.out.LastGood, earlier)
}

// settleHalt adds the clusters that are harmed, and takes out those that are seen to have recovered.
// One that is paused, pinned, unreachable or gone stays in it.
func (d *decider) settleHalt() {
	lifted := d.out.Halt != nil && d.Halt != nil && d.out.Halt.Number == d.Lift
	if lifted {
		d.lift()
	}
	for _, c := range d.bound {
		if d.phases[c.Name] == Harmed {
			d.haltAt(c, d.harmOf(c))
			d.demote(c)
		}
	}
	halt := d.out.Halt
	if halt == nil {
		return
	}
	halt.Clusters = slices.DeleteFunc(halt.Clusters, d.recovered)
	if len(halt.Clusters) == 0 {
		d.out.Halt = nil
	} else if first, known := d.find(halt.Clusters[0]); known {
		d.out.Stage = first.Stage
	}
}

func (d *decider) lift() {
	for _, c := range d.bound {
		spec := c.Binding.Spec
		if slices.Contains(d.out.Halt.Clusters, c.Name) && d.onTarget(c) && Begun(spec) {
			spec.Excused = true
			d.out.Assign[c.Name] = spec
			d.phases[c.Name] = Updated
		}
	}
	d.out.Halt = nil
}

func (d *decider) recovered(name string) bool {
	if slices.Contains(d.out.Unbind, name) {
		// It has been cleared, and was well afterwards.
		return slices.ContainsFunc(d.Clusters, func(c Cluster) bool {
			return c.Name == name && c.Binding.Spec.Leave && Arrived(c.Binding) && c.Binding.Status.Passed
		})
	}
	c, known := d.find(name)
	if !known || c.away() || c.Left || c.Binding.Spec.Revision != d.Target || !Arrived(c.Binding) {
		return false
	}
	status := c.Binding.Status
	// Without its baseline, as after a restore, only a cluster with nothing wrong has recovered.
	measured := c.Binding.Spec.Baseline != nil && !c.Binding.Spec.Baseline.Over
	first := c.Binding.Spec.Turn == 0 && d.Target != d.LastGood && d.LastGood == 0
	return status.Passed && !status.Unchecked && (measured || first || status.Unproven == "")
}
