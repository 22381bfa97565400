package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
)

// settleTime lets one command relabel all its clusters, so that the first stage is first whichever it began with.
const settleTime = 2 * time.Second

// advance gives the free places to the first stage that is not over.
func (d *decider) advance() {
	stages := make([][]Cluster, len(d.Stages))
	free := d.MaxUnavailable
	for _, c := range d.bound {
		stages[c.Stage] = append(stages[c.Stage], c)
		if _, turned := d.out.Assign[c.Name]; d.busy(c) && (c.hasPlace() || (turned && d.out.Assign[c.Name].Turn > 0)) {
			free--
		}
	}
	for i, clusters := range stages {
		due := slices.DeleteFunc(slices.Clone(clusters), func(c Cluster) bool { return !d.due(c) })
		if len(due) > 0 || slices.ContainsFunc(clusters, d.busy) {
			d.out.Stage = i
			d.enterPastHarm(i, due, slices.Concat(stages[i+1:]...), free)
			return
		}
		if wait := d.lacksProof(d.Stages[i], clusters, slices.Concat(stages[i+1:]...)); wait != nil {
			d.out.Stage = i
			d.out.Waiting = wait
			return
		}
	}
	d.finish()
}

// enterPastHarm keeps the places of the later clusters that an earlier revision has left harmed, since the target may
// hold the same fault. They do not hold back a cluster that has that revision too. If no place is left, they go first.
func (d *decider) enterPastHarm(stage int, due, later []Cluster, free int) {
	harmed := slices.DeleteFunc(later, func(c Cluster) bool {
		status := c.Binding.Status
		return d.Target == d.LastGood || !d.due(c) || c.Left || !status.Broken || status.Revision == d.LastGood || status.Revision == d.Target
	})
	spared := func(c Cluster) bool {
		return !c.Left && slices.ContainsFunc(harmed, func(h Cluster) bool { return c.Binding.Status.Revision < h.Binding.Status.Revision })
	}
	exposed := slices.DeleteFunc(slices.Clone(due), spared)
	switch {
	case len(due) == 0 || len(exposed) > 0:
		d.enter(d.Stages[stage], exposed, free)
	case d.MaxUnavailable > len(harmed):
		d.enter(d.Stages[stage], due, free-len(harmed))
	default:
		first := slices.DeleteFunc(slices.Clone(harmed), func(c Cluster) bool { return c.Stage != harmed[0].Stage })
		d.enter(d.Stages[harmed[0].Stage], first, free)
	}
}

func (d *decider) busy(c Cluster) bool {
	return d.phases[c.Name] == Changing || d.phases[c.Name] == Soaking
}

func (d *decider) due(c Cluster) bool { return d.phases[c.Name] == Due && (!c.Left || !d.out.Emptying) }

// lacksProof is why a stage with nothing left to do is not over, or nil.
func (d *decider) lacksProof(stage Stage, clusters, later []Cluster) *v1alpha1.Wait {
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c Cluster) bool { return c.Left })
	if d.Target == d.LastGood || stage.Waived || slices.ContainsFunc(clusters, d.proves) {
		return nil
	}
	wait := &v1alpha1.Wait{Reason: v1alpha1.ReasonUnproven, Stage: stage.Name}
	// An empty stage guards only the clusters that are still to change.
	unchanged := func(c Cluster) bool {
		return d.phases[c.Name] == Due || d.phases[c.Name] == Absent && c.Binding.Spec.Revision != d.Target
	}
	switch {
	case len(clusters) > 0:
		wait.Message = fmt.Sprintf("no cluster of stage %s has proved revision %d: %s %s", stage.Name, d.Target, clusters[0].Name, d.whyNoProof(clusters[0]))
	case slices.ContainsFunc(later, func(c Cluster) bool { return !c.Left && unchanged(c) }):
		wait.Message = fmt.Sprintf("stage %s matches no cluster, so nothing has proved revision %d", stage.Name, d.Target)
	default:
		return nil
	}
	return wait
}

func (d *decider) enter(stage Stage, due []Cluster, free int) {
	if len(due) == 0 {
		return
	}
	// A rollback, and a change that is no new revision, need no approval.
	advances := func(c Cluster) bool {
		return !c.Left && (d.Target != d.LastGood || c.Binding.Spec.Revision < d.Target)
	}
	wait := &v1alpha1.Wait{Stage: stage.Name}
	switch {
	case d.Held:
		wait.Reason, wait.Message = v1alpha1.ReasonHeld, "the rollout is on hold"
	case stage.NeedsApproval && slices.ContainsFunc(due, advances):
		wait.Reason, wait.Message = v1alpha1.ReasonAwaitingApproval, fmt.Sprintf("revision %d needs approval to enter stage %s", d.Target, stage.Name)
	case d.before(stage.OpensAt):
		wait.Reason, wait.Message = v1alpha1.ReasonOutsideWindow, fmt.Sprintf("stage %s has its next window at %s", stage.Name, stage.OpensAt.Format(time.RFC3339))
	}
	if wait.Reason != "" {
		d.out.Waiting = wait
		return
	}
	if slices.ContainsFunc(due, d.settling) {
		return
	}
	slices.SortFunc(due, func(a, b Cluster) int {
		return cmp.Or(cmp.Compare(d.priority(a), d.priority(b)), cmp.Compare(a.Name, b.Name))
	})
	for _, c := range due[:min(len(due), max(free, 0))] {
		if _, assigned := d.out.Assign[c.Name]; !assigned {
			d.giveTurn(c, d.Target)
		}
	}
}

// settling holds a later stage back for a moment, in which the same change may reach an earlier one.
func (d *decider) settling(c Cluster) bool {
	since := c.Binding.Status.AwaitsTurnSince
	return c.Stage > 0 && c.Binding.Spec.Revision == d.Target && since != nil && since.Sub(d.Now) < settleTime && d.before(since.Add(settleTime))
}

// priority puts first the clusters that the last change has harmed, and then the others that it has
// reached. Last come those with trouble of their own, which prove little.
func (d *decider) priority(c Cluster) int {
	switch status := c.Binding.Status; {
	case status.Revision != d.LastGood && !status.Sound:
		return 0
	case status.Revision != d.LastGood:
		return 1
	case status.State == v1alpha1.StateReady:
		return 2
	default:
		return 3
	}
}

// finish is for a rollout whose stages are all over.
func (d *decider) finish() {
	if d.out.Emptying {
		d.out.Waiting = &v1alpha1.Wait{Reason: v1alpha1.ReasonMassPrune, Message: "most clusters no longer match clusterSelector, and would lose the add-ons"}
	}
	waived := d.Stages[len(d.Stages)-1].Waived
	if d.Target == d.LastGood || waived || slices.ContainsFunc(d.bound, d.proves) {
		d.out.State = v1alpha1.RolloutComplete
		d.out.LastGood = d.Target
		return
	}
	if i := slices.IndexFunc(d.bound, func(c Cluster) bool { return !c.Left }); i >= 0 && d.out.Waiting == nil {
		message := fmt.Sprintf("no cluster has proved revision %d: %s %s", d.Target, d.bound[i].Name, d.whyNoProof(d.bound[i]))
		d.out.Waiting = &v1alpha1.Wait{Reason: v1alpha1.ReasonUnproven, Stage: Rest, Message: message}
	}
}
