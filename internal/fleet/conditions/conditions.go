// Package conditions has the rules for the status of sets and bindings, for those who write it and those who show it.
package conditions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/outcome"
)

const (
	// MaxListed bounds each list of causes, fights and warnings.
	MaxListed = 5
	// MaxText bounds each text in a status, and MaxNote an Event's note, which holds 1 kB.
	MaxText, MaxNote = 2000, 1000
)

// Clip cuts a text to a number of bytes.
func Clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len("…")], "") + "…"
}

// Ready returns the Ready condition, which is empty if there is none yet.
func Ready(all []metav1.Condition) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(all, v1alpha1.ConditionReady), &metav1.Condition{})
}

// SetReady sets the Ready condition, which is true only for ReasonReady.
func SetReady(all *[]metav1.Condition, generation int64, reason, message string) {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: generation, Reason: reason, Message: Clip(message, MaxText),
	}
	if reason == v1alpha1.ReasonReady {
		ready.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(all, ready)
}

// Troubled reports whether the reason of a Ready condition calls for a person.
func Troubled(reason string) bool {
	return slices.Contains([]string{
		v1alpha1.ReasonHalted, v1alpha1.ReasonSourceError, v1alpha1.ReasonInvalidSpec, v1alpha1.ReasonFight, v1alpha1.ReasonFailed, v1alpha1.ReasonUnreachable,
		v1alpha1.ReasonStale, v1alpha1.ReasonUnproven, v1alpha1.ReasonMassPrune,
	}, reason)
}

// ReasonOf is the reason of a binding's Ready condition as it counts now, and Pending for no binding.
// Once a binding is given a new revision, only a troubled reason from before still counts.
func ReasonOf(b *v1alpha1.AddonBinding) string {
	if b != nil {
		if reason := reasonIn(&b.Status); reason != "" && (Current(b) || Troubled(reason)) {
			return reason
		}
	}
	return v1alpha1.ReasonPending
}

// Current reports whether a binding's status is about its spec.
func Current(b *v1alpha1.AddonBinding) bool {
	if b.Status.Cause != nil || b.DeletionTimestamp != nil {
		return b.Status.ObservedGeneration == b.Generation
	}
	// The rest of the spec is bookkeeping, which changes nothing on the cluster.
	return b.Status.Turn == b.Spec.Turn && b.Status.Revision == b.Spec.Revision
}

func reasonIn(status *v1alpha1.AddonBindingStatus) string {
	if len(status.Fights) > 0 && status.Cause == nil && status.State != v1alpha1.StatePending && status.State != v1alpha1.StateFailed {
		return v1alpha1.ReasonFight
	}
	return string(status.State)
}

func Explain(status *v1alpha1.AddonBindingStatus) (reason, message string) {
	reason = reasonIn(status)
	switch {
	case status.Cause != nil:
		return reason, sentence(*status.Cause)
	case status.State == v1alpha1.StatePending:
		return reason, fmt.Sprintf("revision %d is being applied", status.Revision)
	case reason == v1alpha1.ReasonFight:
		return reason, status.Fights[0].Message
	}
	for _, a := range status.Addons {
		if a.State == status.State && len(a.Causes) > 0 {
			prefix := "add-on " + a.Name + ": "
			return reason, prefix + strings.Replace(sentence(a.Causes[0]), prefix, "", 1)
		}
	}
	if len(status.AwaitsTurn) > 0 {
		return reason, "the cluster waits for its turn, with " + strings.Join(status.AwaitsTurn, ", ")
	}
	return reason, fmt.Sprintf("revision %d is applied and healthy", status.Revision)
}

func sentence(c v1alpha1.Cause) string {
	text := c.Message
	switch {
	case c.Others > 0:
		text = fmt.Sprintf("%s and %d more: %s", c.Object, c.Others, text)
	case c.Object != "":
		text = c.Object + ": " + text
	}
	return strings.TrimSuffix(text+". "+c.Detail, ". ")
}

func Worst(a, b v1alpha1.State) v1alpha1.State {
	order := []v1alpha1.State{v1alpha1.StateReady, v1alpha1.StateApplied, v1alpha1.StateWaiting, v1alpha1.StateFailed}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// CauseOf words a problem for a status.
func CauseOf(code diag.Code, problem diag.Problem) v1alpha1.Cause {
	p := problem.For(diag.Set)
	return v1alpha1.Cause{Code: string(code), Message: Clip(p.Message, MaxText), Detail: Clip(p.Detail, MaxText), Hint: Clip(p.Hint, MaxText)}
}

// AddonStatus takes the part of a result that is about one add-on.
func AddonStatus(name string, r *outcome.Result) v1alpha1.AddonStatus {
	a := v1alpha1.AddonStatus{Name: name, State: v1alpha1.StateReady, Version: Clip(r.Releases[name].Version, MaxNote), Release: int32(r.Releases[name].Number)}
	for _, o := range r.Objects {
		if o.State == outcome.Ready && !health.Inert(o.ID.Type()) {
			a.Ready++
		}
	}
	causes := map[v1alpha1.State][]v1alpha1.Cause{}
	add := func(state v1alpha1.State, cause v1alpha1.Cause) {
		causes[state] = append(causes[state], cause)
		a.State = Worst(a.State, state)
	}
	for _, problem := range r.Errors {
		add(v1alpha1.StateFailed, CauseOf(diag.Inventory, problem))
	}
	for _, group := range r.ByCause() {
		state := v1alpha1.StateWaiting
		if group.State == outcome.Failed {
			state = v1alpha1.StateFailed
		} else if len(group.Objects) > 0 && !slices.ContainsFunc(group.Objects, func(o outcome.Object) bool { return !o.Unhealthy() }) {
			state = v1alpha1.StateApplied
		}
		add(state, groupCause(group))
		a.Unready += int32(len(group.Objects))
	}
	// What is only kept back by another failure comes after that.
	rank := map[string]int{string(diag.NotBegun): 1, string(diag.DependencyFailed): 1}
	slices.SortStableFunc(causes[v1alpha1.StateFailed], func(a, b v1alpha1.Cause) int { return rank[a.Code] - rank[b.Code] })
	all := slices.Concat(causes[v1alpha1.StateFailed], causes[v1alpha1.StateWaiting], causes[v1alpha1.StateApplied])
	a.Causes = all[:min(len(all), MaxListed)]
	return a
}

func groupCause(group *outcome.Group) v1alpha1.Cause {
	c := CauseOf(group.Cause.Code, group.Cause)
	if len(group.Objects) > 0 && group.Objects[0].ID.Kind != "" {
		c.Object = group.Objects[0].ID.String()
		c.Source = group.Objects[0].Pos.String()
		c.Others = int32(len(group.Objects) - 1)
	}
	// Objects share a cause, but not always the add-on through which it reaches them.
	for _, o := range group.Objects {
		c.BlockedBy = cmp.Or(c.BlockedBy, o.BlockedBy)
	}
	return c
}
