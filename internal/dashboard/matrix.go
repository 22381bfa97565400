package dashboard

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/rollout"
)

// mostRepairs is for each add-on on each cluster.
const mostRepairs = 10

type matrix struct {
	all     entries
	members map[types.NamespacedName]*member.Member
	// repairs are by binding.
	repairs map[types.UID][]repair
	now     time.Time
}

func (m matrix) add(s report.Set) {
	ready := s.Ready()
	shown := set{
		ID: s.Namespace + "/" + s.Name, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name,
		Reason: ready.Reason, Message: ready.Message, Troubled: conditions.Troubled(ready.Reason),
		Revision: s.Status.Revision, Rollout: s.Status.Rollout, History: s.Status.History,
		Cause: ownCause(s), NextStep: s.Status.NextStep, Waiting: s.Status.Waiting != nil, Steering: s.Steering(),
	}
	if shown.Kind == crs.Kind {
		shown.ID += "/crs" // An AddonSet may have its name.
	}
	for _, a := range s.Spec.Addons {
		shown.Addons = append(shown.Addons, a.Name)
	}
	progress := newProgress(s, m.now)
	for i := range s.Bindings {
		b := &s.Bindings[i]
		row := binding{
			Set: shown.ID, Namespace: b.Namespace, Cluster: b.Spec.Cluster,
			Revision: b.Status.Revision, Assigned: b.Spec.Revision, Leaving: b.DeletionTimestamp != nil || b.Spec.Leave, Pinned: progress.controls.Pins[s.ClusterOf(b)] != 0,
			State: stateOf(conditions.ReasonOf(b)), Cause: b.Status.Cause, Cells: cellsOf(shown.Addons, b),
			Fights: fightsOf(b), Repairs: m.repairs[b.UID], Warnings: warningsOf(b),
		}
		if known := m.members[types.NamespacedName{Namespace: b.Namespace, Name: b.Spec.Cluster}]; known != nil {
			row.Labels = labels.Merge(known.Labels, nil)
			delete(row.Labels, v1alpha1.LabelCluster)
		}
		if b.Status.Since != nil && row.State == stateOf(b.Status.State) {
			row.Since = b.Status.Since.Time
		}
		row.noteRollout(s, b, shown.Cause)
		if !row.Leaving {
			row.Stage = progress.count(b, row.Labels)
		}
		put(m.all, "binding/"+string(b.UID), row)
	}
	shown.Stages = progress.result()
	put(m.all, "set/"+shown.ID, shown)
}

// ownCause is the trouble of a set that shows on none of its clusters, or nil.
func ownCause(s report.Set) *v1alpha1.Cause {
	ready := s.Ready()
	own := []string{v1alpha1.ReasonSourceError, v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonUnproven, v1alpha1.ReasonMassPrune}
	harmedIsShown := slices.ContainsFunc(s.Bindings, func(b v1alpha1.AddonBinding) bool { return s.Harmed(&b) })
	if !slices.Contains(own, ready.Reason) && (ready.Reason != v1alpha1.ReasonHalted || harmedIsShown) {
		return nil
	}
	return &v1alpha1.Cause{Code: ready.Reason, Message: ready.Message, Hint: s.Status.NextStep}
}

// noteRollout adds what only the set's status knows of a cluster.
func (row *binding) noteRollout(s report.Set, b *v1alpha1.AddonBinding, own *v1alpha1.Cause) {
	if len(b.Status.AwaitsTurn) > 0 && b.Status.Cause == nil {
		row.Turn = new(report.TurnCause(b))
	}
	for _, name := range s.Status.Unloaded {
		if own == nil || b.Status.Cause != nil {
			break
		}
		i := slices.IndexFunc(row.Cells, func(c cell) bool { return c.Addon == name })
		if i < 0 {
			i = len(row.Cells)
			row.Cells = append(row.Cells, cell{Addon: name})
		}
		c := &row.Cells[i]
		c.Health, c.State = cmp.Or(c.Health, c.State), stateUnloaded
	}
	if !s.Harmed(b) || row.State == stateOf(v1alpha1.ReasonStale) {
		return
	}
	row.Harm = &v1alpha1.Cause{Code: "halted", Message: s.Ready().Message, Hint: s.Status.NextStep}
	row.Health, row.State = row.State, stateHarmed
	for i, c := range row.Cells {
		if c.State == stateOf(v1alpha1.StateApplied) {
			row.Cells[i].Health, row.Cells[i].State = c.State, stateHarmed
		}
	}
}

// fightsOf leaves out those that a status keeps from before the cluster was lost or changed.
func fightsOf(b *v1alpha1.AddonBinding) []v1alpha1.Cause {
	if b.Status.Cause != nil || conditions.ReasonOf(b) == v1alpha1.ReasonPending {
		return nil
	}
	return b.Status.Fights
}

// cellsOf takes the set's add-ons. The cluster's revision may have others, or fewer.
func cellsOf(addons []string, b *v1alpha1.AddonBinding) (cells []cell) {
	for _, a := range b.Status.Addons {
		cells = append(cells, cellOf(a, b))
	}
	for _, name := range addons {
		if !slices.ContainsFunc(cells, func(c cell) bool { return c.Addon == name }) && report.Cell(b, name) != "" {
			cells = append(cells, cellOf(v1alpha1.AddonStatus{Name: name}, b))
		}
	}
	return cells
}

func cellOf(a v1alpha1.AddonStatus, b *v1alpha1.AddonBinding) cell {
	now := report.Cell(b, a.Name)
	c := cell{Addon: a.Name, State: stateOf(now), Version: a.Version, Release: a.Release}
	if now == v1alpha1.StateUnreachable || now == v1alpha1.StateSuspended || now == v1alpha1.ReasonStale {
		c.State = stateUnknown
	}
	if now == a.State && b.Status.Cause == nil {
		c.Ready, c.Unready, c.Causes = a.Ready, a.Unready, a.Causes
	} else {
		c.Last = stateOf(a.State)
	}
	for _, cause := range c.Causes {
		c.BlockedBy = cmp.Or(c.BlockedBy, cause.BlockedBy)
	}
	if now != v1alpha1.StateFailed && slices.ContainsFunc(fightsOf(b), func(f v1alpha1.Cause) bool { return f.Addon == a.Name }) {
		c.Health = c.State
		c.State = stateFight
	}
	return c
}

// repairsOf returns the latest repairs by binding, the newest first.
func repairsOf(events []*corev1.Event) map[types.UID][]repair {
	all := map[types.UID][]repair{}
	for _, e := range events {
		r := repair{Addon: e.Annotations[v1alpha1.AnnotationAddon], Message: cmp.Or(e.Annotations[v1alpha1.AnnotationDrift], e.Message), Count: 1, Last: e.EventTime.Time}
		if e.Series != nil {
			r.Count, r.Last = e.Series.Count, e.Series.LastObservedTime.Time
		}
		all[e.InvolvedObject.UID] = append(all[e.InvolvedObject.UID], r)
	}
	for uid, repairs := range all {
		slices.SortFunc(repairs, func(a, b repair) int { return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Message, b.Message)) })
		seen := map[string]int{}
		all[uid] = slices.DeleteFunc(repairs, func(r repair) bool {
			seen[r.Addon]++
			return seen[r.Addon] > mostRepairs
		})
	}
	return all
}

type progress struct {
	set      report.Set
	controls rollout.Controls
	now      time.Time
	named    rollout.Selectors
	// stages has the named ones, then the rest, then the clusters whose labels are not known.
	stages []stage
}

func newProgress(s report.Set, now time.Time) *progress {
	p := &progress{set: s, controls: s.Controls(), now: now}
	p.named, _ = rollout.SelectorsOf(s.Spec.Rollout) // The set's condition tells of a bad selector.
	underWay := s.Status.Rollout == v1alpha1.RolloutProgressing || s.Status.Rollout == v1alpha1.RolloutHalted
	for _, named := range s.Spec.Rollout.Stages {
		p.stages = append(p.stages, stage{Name: named.Name, Gate: p.gate(named), Current: underWay && s.Status.Stage == named.Name})
	}
	rest := stage{Name: "the rest", Gate: p.gate(v1alpha1.Stage{Name: rollout.Rest}), Current: underWay && s.Status.Stage == ""}
	if len(p.stages) == 0 {
		rest.Name = "all clusters"
	}
	p.stages = append(p.stages, rest, stage{Name: "stage unknown"})
	return p
}

func (p *progress) gate(stated v1alpha1.Stage) string {
	mark, waiting := rollout.StageMark(p.set.Status.Revision, stated.Name), p.set.Status.Waiting
	switch {
	case waiting != nil && waiting.Stage == stated.Name:
		return map[string]string{
			v1alpha1.ReasonHeld: "on hold", v1alpha1.ReasonAwaitingApproval: "awaits approval", v1alpha1.ReasonOutsideWindow: "awaits its window", v1alpha1.ReasonUnproven: "has proved nothing",
		}[waiting.Reason]
	case slices.Contains(p.controls.Waived, mark):
		return "passed without proof"
	case slices.Contains(p.controls.Approved, mark):
		return "approved"
	case stated.Approval:
		return "needs approval"
	}
	return ""
}

// count returns the name of the cluster's stage. Its labels are nil if they are not known.
func (p *progress) count(b *v1alpha1.AddonBinding, known labels.Set) string {
	in := &p.stages[len(p.stages)-1]
	if known != nil || len(p.named) == 0 {
		in = &p.stages[p.named.Of(known)]
	}
	in.Clusters++
	name := p.set.ClusterOf(b)
	c := rollout.Cluster{Name: name, Pin: p.controls.Pins[name], Stale: b.Status.State == v1alpha1.ReasonStale, Binding: b}
	phase := rollout.PhaseOf(rollout.TermsOf(p.set.Spec.Rollout, p.set.Status), c, p.now)
	if p.set.Harmed(b) {
		phase = rollout.Harmed
	}
	switch phase {
	case rollout.Due, rollout.Absent, rollout.Pinned:
	case rollout.Changing:
		in.Changing++
	case rollout.Soaking:
		in.Soaking++
	case rollout.Updated:
		in.Updated++
	case rollout.Harmed:
		in.Harmed++
	}
	return in.Name
}

// result has every named stage, and the others if they have clusters. A set with no revision has no rollout.
func (p *progress) result() (stages []stage) {
	for i, s := range p.stages {
		if p.set.Status.Revision != 0 && (s.Clusters > 0 || i < len(p.named)) {
			stages = append(stages, s)
		}
	}
	return stages
}

func warningsOf(b *v1alpha1.AddonBinding) (all []string) {
	for _, cause := range b.Status.Lifecycle {
		all = append(all, cause.Message+". "+cause.Hint)
	}
	return append(all, b.Status.Warnings...)
}
