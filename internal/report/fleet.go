package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/phrase"
)

// Set is one of any kind with its bindings, in the order of their clusters.
type Set struct {
	*addonset.Set
	Bindings []v1alpha1.AddonBinding
}

// Sets gives each its bindings. What no controller serves at the moment is Stale, whatever its status says.
func Sets(sets []*addonset.Set, bindings []v1alpha1.AddonBinding, now time.Time) []Set {
	slices.SortFunc(bindings, func(a, b v1alpha1.AddonBinding) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Spec.Cluster, b.Spec.Cluster))
	})
	owned := map[types.UID][]v1alpha1.AddonBinding{}
	for _, b := range bindings {
		if owner := metav1.GetControllerOfNoCopy(&b); owner != nil {
			owned[owner.UID] = append(owned[owner.UID], b)
		}
	}
	all := make([]Set, len(sets))
	for i, set := range sets {
		all[i] = Set{set.DeepCopy(), owned[set.UID]}
		all[i].markStale(now)
	}
	return all
}

// Ready returns the set's condition, unless that is about an earlier spec.
func (s Set) Ready() metav1.Condition {
	if ready := conditions.Ready(s.Status.Conditions); ready.ObservedGeneration == s.Generation {
		return ready
	}
	return metav1.Condition{Status: metav1.ConditionUnknown, Reason: v1alpha1.ReasonPending, Message: "no controller has seen this spec yet; `garboard status garboard` says whether it runs"}
}

// Fleet writes a matrix for each set, and then each cause once, with the clusters that it holds up.
func (p Printer) Fleet(sets []Set) {
	for i, s := range sets {
		if i > 0 {
			p.Line("")
		}
		ready := s.Ready()
		colour := yellow
		if ready.Status == metav1.ConditionTrue {
			colour = green
		} else if conditions.Troubled(ready.Reason) {
			colour = red
		}
		p.line(colour, "%s: %s", s.Title(), ready.Message)
		if s.Status.Stage != "" {
			p.Line("Stage: %s", s.Status.Stage)
		}
		for _, line := range s.Steering() {
			p.Line("%s", line)
		}
		if s.Status.NextStep != "" {
			p.Line("Next: %s", s.Status.NextStep)
		}
		if len(s.Bindings) > 0 {
			p.Line("")
			p.table("", s.matrix())
		}
		p.fleetCauses(s)
	}
}

// Cell is where an add-on stands on a binding's cluster, by the rule of conditions.ReasonOf.
// It is empty if the cluster's revision does not have the add-on.
func Cell(b *v1alpha1.AddonBinding, addon string) v1alpha1.State {
	status := b.Status
	reason := conditions.ReasonOf(b)
	if status.Cause != nil || reason == v1alpha1.ReasonPending {
		return v1alpha1.State(reason)
	}
	var state v1alpha1.State
	if i := slices.IndexFunc(status.Addons, func(a v1alpha1.AddonStatus) bool { return a.Name == addon }); i >= 0 {
		state = status.Addons[i].State
	} else if b.Spec.SetKind == crs.Kind {
		state = v1alpha1.StateApplied // A set that is taken over does not follow a source once it is applied.
	}
	if !conditions.Current(b) && state != v1alpha1.StateFailed {
		return v1alpha1.StatePending
	}
	return state
}

func (s Set) matrix() [][]string {
	var addons []string
	for _, a := range s.Spec.Addons {
		addons = append(addons, a.Name)
	}
	for _, b := range s.Bindings {
		for _, a := range b.Status.Addons {
			if !slices.Contains(addons, a.Name) {
				addons = append(addons, a.Name)
			}
		}
	}
	rows := [][]string{append([]string{"CLUSTER", "REVISION"}, addons...)}
	pins := s.Controls().Pins
	for _, b := range s.Bindings {
		revision := strconv.FormatInt(b.Spec.Revision, 10)
		if b.DeletionTimestamp != nil || b.Spec.Leave {
			revision = "leaving"
		} else if b.Status.Revision != b.Spec.Revision && b.Status.Revision != 0 {
			revision = fmt.Sprintf("%d to %d", b.Status.Revision, b.Spec.Revision)
		}
		if pins[s.ClusterOf(&b)] != 0 {
			revision += " (pinned)"
		}
		row := []string{s.ClusterOf(&b), revision}
		for _, name := range addons {
			cell := strings.ToLower(string(cmp.Or(Cell(&b, name), "-")))
			if i := slices.IndexFunc(b.Status.Addons, func(a v1alpha1.AddonStatus) bool { return a.Name == name && a.Version != "" }); i >= 0 {
				cell += " " + b.Status.Addons[i].Version
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	return rows
}

func (p Printer) fleetCauses(s Set) {
	type trouble struct {
		what string
		v1alpha1.Cause
	}
	var order []trouble
	clusters := map[trouble][]string{}
	for _, b := range s.Bindings {
		add := func(what string, causes ...v1alpha1.Cause) {
			for _, cause := range causes {
				cause.BlockedBy = "" // It is not printed, so it must not tell causes apart.
				t := trouble{what, cause}
				clusters[t] = append(clusters[t], s.ClusterOf(&b))
				if len(clusters[t]) == 1 {
					order = append(order, t)
				}
			}
		}
		for _, cause := range b.Status.Lifecycle {
			add(map[string]string{v1alpha1.CodeUpgradeHeld: "Upgrade held", v1alpha1.CodeNoEffect: "No effect"}[cause.Code], cause)
		}
		if b.Status.Cause != nil {
			add(string(b.Status.State), *b.Status.Cause)
			continue
		}
		for _, a := range b.Status.Addons {
			add("Add-on "+a.Name, a.Causes...)
		}
		if len(b.Status.AwaitsTurn) > 0 {
			add(v1alpha1.ReasonWaiting, TurnCause(&b))
		}
		add(v1alpha1.ReasonFight, b.Status.Fights...)
		for _, warning := range b.Status.Warnings {
			add("Warning", v1alpha1.Cause{Message: warning})
		}
	}
	for _, t := range order {
		p.Line("")
		p.line(yellow, "%s on %s: %s", t.what, someOf(clusters[t]), t.Message)
		others := ""
		if t.Others > 0 {
			others = fmt.Sprintf("and %d more", t.Others)
		}
		p.indented(strings.TrimSpace(t.Object+"  "+t.Source), others, t.Detail, t.Hint)
	}
}

// TurnCause is for a binding that has something in AwaitsTurn.
func TurnCause(b *v1alpha1.AddonBinding) v1alpha1.Cause {
	return v1alpha1.Cause{Code: string(diag.Turn), Message: "needs the cluster's turn for " + strings.Join(b.Status.AwaitsTurn, ", ")}
}

func someOf(names []string) string { return phrase.Some(names, mostListed) }

func (p Printer) History(s Set) {
	if len(s.Status.History) == 0 {
		p.Line("%s has no revision yet: %s", s.Name, s.Ready().Message)
		return
	}
	holders := map[int64]int{}
	for _, b := range s.Bindings {
		holders[b.Status.Revision]++
	}
	rows := [][]string{{"REVISION", "CREATED", "ROLLOUT", "CLUSTERS", "CHANGED"}}
	for _, entry := range s.Status.History {
		number := strconv.FormatInt(entry.Revision, 10)
		switch entry.Revision {
		case s.Status.Revision:
			number += " (current)"
		case s.Status.LastGoodRevision:
			number += " (last good)"
		}
		rows = append(rows, []string{number, entry.Created.UTC().Format(time.RFC3339), string(entry.Rollout), strconv.Itoa(holders[entry.Revision]), someOf(entry.Changed)})
	}
	p.table("", rows)
	for _, entry := range s.Status.History {
		if entry.Message != "" {
			p.Line("")
			p.line(yellow, "Revision %d halted: %s", entry.Revision, entry.Message)
		}
	}
}

type (
	jsonSet struct {
		Kind      string                  `json:"kind"`
		Namespace string                  `json:"namespace"`
		Name      string                  `json:"name"`
		Status    v1alpha1.AddonSetStatus `json:"status"`
		Controls  jsonControls            `json:"controls"`
		Clusters  []jsonCluster           `json:"clusters"`
	}
	jsonCluster struct {
		Namespace string                      `json:"namespace"`
		Name      string                      `json:"name"`
		Assigned  int64                       `json:"assignedRevision"`
		Status    v1alpha1.AddonBindingStatus `json:"status"`
	}
)

func FleetJSON(w io.Writer, sets []Set) error {
	out := make([]jsonSet, len(sets))
	for i, s := range sets {
		out[i] = jsonSet{s.Kind, s.Namespace, s.Name, *s.Status, s.jsonControls(), []jsonCluster{}}
		for _, b := range s.Bindings {
			out[i].Clusters = append(out[i].Clusters, jsonCluster{b.Namespace, b.Spec.Cluster, b.Spec.Revision, b.Status})
		}
	}
	return WriteJSON(w, struct {
		jsonHeader
		Sets []jsonSet `json:"sets"`
	}{jsonHeader{jsonVersion, "Fleet"}, out})
}

// RollbackJSON tells a program where a set is going.
func RollbackJSON(w io.Writer, set *addonset.Set, to int64) error {
	return WriteJSON(w, struct {
		jsonHeader
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		From      int64  `json:"from"`
		To        int64  `json:"to"`
	}{jsonHeader{jsonVersion, "Rollback"}, set.Namespace, set.Name, set.Status.Revision, to})
}
