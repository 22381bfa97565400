package rollout

import (
	"cmp"
	"slices"
)

// rotate gives a new value of a Secret to the clusters that the rollout keeps waiting, each at the revision that it has.
// The old credential may soon be revoked, so it cannot wait for an approval, the end of a halt or of a pin.
// It waits for a hold and for its window, and stops once a change to some cluster's inputs has done harm.
func (d *decider) rotate() {
	if d.Held {
		return
	}
	free := d.MaxUnavailable
	var waiting []Cluster
	for _, c := range d.bound {
		b := c.Binding
		_, assigned := d.out.Assign[c.Name]
		watched := c.hasPlace() && d.OnTrial(b.Spec) && (!Arrived(b) || !b.Status.Passed)
		switch {
		case watched && b.Status.Broken && keepsRevision(b.Spec):
			return
		case watched && b.Status.Broken:
		case watched || assigned:
			free--
		case rotates(c) && (c.Pin != 0 || d.out.Halt != nil || d.out.Waiting != nil):
			waiting = append(waiting, c)
		}
	}
	waiting = slices.DeleteFunc(waiting, func(c Cluster) bool { return d.before(d.Stages[c.Stage].OpensAt) })
	slices.SortFunc(waiting, func(a, b Cluster) int { return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Name, b.Name)) })
	for _, c := range waiting[:min(len(waiting), max(free, 0))] {
		if c.Stage == waiting[0].Stage {
			d.giveTurn(c, c.Binding.Spec.Revision)
		}
	}
}

// rotates reports whether a cluster waits only for new values of Secrets, and its next turn may leave its revision as it is.
func rotates(c Cluster) bool {
	spec, status := c.Binding.Spec, c.Binding.Status
	return status.Rotated && spec.Revision == status.Revision && len(spec.Deferred) == 0 && !c.Left && !spec.Leave && !c.away()
}
