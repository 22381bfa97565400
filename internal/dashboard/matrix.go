package dashboard

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/fleet"
	"garboard.dev/garboard/internal/report"
)

const mostRepairs = 10

// matrix turns sets and their bindings into entries.
type matrix struct {
	all     entries
	members map[types.NamespacedName]labels.Set
	// repairs are by binding.
	repairs map[types.UID][]repair
}

func (m matrix) add(s report.Set) {
	ready := s.Ready()
	shown := set{
		ID: s.Namespace + "/" + s.Name, Kind: cmp.Or(s.Kind, "AddonSet"), Namespace: s.Namespace, Name: s.Name,
		Reason: ready.Reason, Message: ready.Message, Troubled: fleet.Troubled(ready.Reason),
		Revision: s.Status.Revision, Rollout: s.Status.Rollout, History: s.Status.History,
	}
	if shown.Kind != "AddonSet" {
		shown.ID += "/crs" // An AddonSet may have its name.
	}
	for _, a := range s.Spec.Addons {
		shown.Addons = append(shown.Addons, a.Name)
	}
	progress := newProgress(&s.AddonSet)
	for i := range s.Bindings {
		b := &s.Bindings[i]
		row := binding{
			Set: shown.ID, Namespace: b.Namespace, Cluster: b.Spec.Cluster, Labels: m.members[types.NamespacedName{Namespace: b.Namespace, Name: b.Spec.Cluster}],
			Revision: b.Status.Revision, Assigned: b.Spec.Revision, Leaving: b.DeletionTimestamp != nil,
			State: bindingState(b), Cause: b.Status.Cause, Cells: cellsOf(s.Spec.Addons, b),
			Fights: b.Status.Fights, Repairs: m.repairs[b.UID], Warnings: b.Status.Warnings,
		}
		if b.Status.Since != nil && row.State == stateOf(b.Status.State) {
			row.Since = b.Status.Since.Time
		}
		if !row.Leaving {
			row.Stage = progress.count(b, row.Labels)
		}
		put(m.all, "binding/"+string(b.UID), row)
	}
	shown.Stages = progress.result()
	put(m.all, "set/"+shown.ID, shown)
}

// bindingState agrees with the set's own tally: good news lapses with a new assignment, and bad news stands.
func bindingState(b *v1alpha1.AddonBinding) state {
	switch status := b.Status; {
	case len(status.Fights) > 0 && status.Cause == nil && status.State != v1alpha1.StateFailed:
		return stateFight
	case status.State == "" || (status.ObservedGeneration != b.Generation && !fleet.Troubled(string(status.State))):
		return stateOf(v1alpha1.StatePending)
	default:
		return stateOf(status.State)
	}
}

func cellsOf(addons []v1alpha1.Addon, b *v1alpha1.AddonBinding) (cells []cell) {
	status := b.Status
	for _, a := range status.Addons {
		c := cell{Addon: a.Name, State: stateOf(a.State), Ready: a.Ready, Unready: a.Unready, Causes: a.Causes}
		if status.Cause != nil {
			c = cell{Addon: a.Name, State: stateUnknown, Last: c.State}
		} else if i := slices.IndexFunc(addons, func(stated v1alpha1.Addon) bool { return stated.Name == a.Name }); i >= 0 {
			c.BlockedBy = blocker(a, addons[i].DependsOn, status.Addons)
		}
		cells = append(cells, c)
	}
	var unlisted state
	switch {
	case status.Cause != nil:
		unlisted = stateUnknown
	case status.State == "" || status.State == v1alpha1.StatePending:
		unlisted = stateOf(v1alpha1.StatePending)
	case b.Spec.SetKind == crs.Kind:
		unlisted = stateOf(v1alpha1.StateApplied) // A ClusterResourceSet's source is followed no further.
	default:
		return cells // The cluster's revision does not have the others.
	}
	for _, a := range addons {
		if !slices.ContainsFunc(cells, func(c cell) bool { return c.Addon == a.Name }) {
			cells = append(cells, cell{Addon: a.Name, State: unlisted})
		}
	}
	return cells
}

// blocker names the dependency that a's first cause comes from. One that is merely unwell too is not to blame.
func blocker(a v1alpha1.AddonStatus, dependsOn []string, all []v1alpha1.AddonStatus) (name string) {
	if len(a.Causes) == 0 || a.State == v1alpha1.StateApplied {
		return ""
	}
	own := a.Causes[0]
	for _, other := range all {
		if !slices.Contains(dependsOn, other.Name) || other.State == v1alpha1.StateReady {
			continue
		}
		// What waits behind a waiting object has that object's cause.
		if slices.ContainsFunc(other.Causes, func(c v1alpha1.Cause) bool {
			return (c.Message == own.Message && strings.HasPrefix(own.Message, "needs ")) || (c.Object != "" && strings.HasPrefix(own.Message, "needs "+c.Object))
		}) {
			return other.Name
		}
		// A binding names only the first object of each cause.
		if name == "" && (own.Code == "not-ready" || (own.Code == "dependency-failed" && other.State == v1alpha1.StateFailed)) {
			name = other.Name
		}
	}
	return name
}

// repairsOf returns each binding's latest repairs, the newest first.
func repairsOf(events []*corev1.Event) map[types.UID][]repair {
	all := map[types.UID][]repair{}
	for _, e := range events {
		_, message, _ := strings.Cut(e.Message, ": ") // It begins with the cluster.
		r := repair{Message: cmp.Or(message, e.Message), Count: 1, Last: e.EventTime.Time}
		if e.Series != nil {
			r.Count, r.Last = e.Series.Count, e.Series.LastObservedTime.Time
		}
		all[e.InvolvedObject.UID] = append(all[e.InvolvedObject.UID], r)
	}
	for uid, repairs := range all {
		slices.SortFunc(repairs, func(a, b repair) int { return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.Message, b.Message)) })
		all[uid] = repairs[:min(len(repairs), mostRepairs)]
	}
	return all
}
