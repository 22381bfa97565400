package clusters

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/keeper"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/rollout"
)

// updateStatus leaves a binding alone while there is nothing new to say.
func (v *visit) updateStatus(ctx context.Context, b *Binding) error {
	status := b.Status.DeepCopy()
	status.State = b.state
	status.Cause = b.cause
	status.Lifecycle = b.life.Notes
	status.ClusterUID = cmp.Or(v.UID(), status.ClusterUID)
	report, connected := v.Progress(b.Assignment)
	// Once connected, the cluster counts as changed: the change may be why nothing more is heard of it.
	arrived := !rollout.Arrived(b.AddonBinding) && connected && (report != nil || status.Revision != 0)
	concluded := b.state == v1alpha1.StateFailed || b.state == v1alpha1.StateReady
	if arrived || (concluded && !rollout.Arrived(b.AddonBinding)) {
		status.Unchecked = b.unchecked()
		rollout.Arrive(b.Spec, status, v.now)
	}
	switch {
	case b.state == v1alpha1.StateReady:
		status.Addons, status.Fights = nil, nil
		rollout.Acquit(status)
	case b.state == v1alpha1.StateFailed:
		status.Sound, status.Passed, status.Broken = false, false, true
	case b.state != "":
	case report == nil && !arrived:
		return nil
	case report == nil:
		status.State = v1alpha1.StatePending
	case report.Gated:
		describeGate(status, report)
	case b.leaving() && report.Owners != nil && len(addonsOf(&v.Cluster, b.Assignment, report)) == 0:
		return v.release(ctx, b)
	default:
		// Time in suspension neither soaks a change nor counts against it.
		if b.Status.State == v1alpha1.StateSuspended {
			status.SoundChangedAt = nil
		}
		v.describeRun(b, status, report)
		if !v.judge(b, status, report) {
			return nil
		}
	}
	if err := v.saveSpec(ctx, b, status); err != nil {
		return err
	}
	return v.saveStatus(ctx, b, status)
}

// describeGate is for a cluster that has not let the run begin.
func describeGate(status *v1alpha1.AddonBindingStatus, report *keeper.Report) {
	status.State = v1alpha1.StateUnreachable
	status.Cause = new(conditions.CauseOf(report.Blocked.Code, report.Blocked))
	if len(report.Errors) > 0 {
		status.Cause = new(conditions.CauseOf(diag.Refused, report.Errors[0]))
	}
	if !report.Forbidden {
		return
	}
	status.Cause.Code = string(apierror.Forbidden.Code())
	status.State = v1alpha1.StateFailed
	if len(report.Errors) == 0 {
		status.State = v1alpha1.StateWaiting // The cluster may be booting.
		status.Cause.Message = "needs a right that its identity does not have"
	}
}

func (v *visit) describeRun(b *Binding, status *v1alpha1.AddonBindingStatus, report *keeper.Report) {
	describe(status, &v.Cluster, b.Assignment, report)
	if b.inputs == nil || b.clearing() {
		return
	}
	v.noteWaits(b, status, report)
	if len(status.AwaitsTurn) > 0 {
		status.State = conditions.Worst(status.State, v1alpha1.StateWaiting)
	}
}

// addonsOf names an assignment's add-ons, and those that are still to be deleted for it.
func addonsOf(cluster *worker.Cluster, own *worker.Assignment, report *keeper.Report) (names []string) {
	for _, source := range own.Sources {
		names = append(names, source.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(report.Owners)) {
		if own.Retire != nil && !own.Retire.Orphan && own.Retire.Covers(name, report.Owners[name]) && cluster.Winners[name] == nil {
			names = append(names, name)
		}
	}
	return names
}

// describe puts an assignment's part of a report into a status.
func describe(status *v1alpha1.AddonBindingStatus, cluster *worker.Cluster, own *worker.Assignment, report *keeper.Report) {
	status.State = v1alpha1.StateReady
	status.Addons, status.Fights, status.Warnings = nil, nil, nil
	for _, name := range addonsOf(cluster, own, report) {
		a := conditions.AddonStatus(name, report.Of(name))
		switch winner := cluster.Winners[name]; {
		case winner == nil && a.State == v1alpha1.StateReady:
			a.State = v1alpha1.StateWaiting
			a.Unready = 1
			a.Causes = []v1alpha1.Cause{{Code: "deletion-postponed", Message: "it is deleted only once every other add-on of the cluster is loaded"}}
		case winner != nil && winner != own:
			a = v1alpha1.AddonStatus{Name: name, State: v1alpha1.StateFailed, Unready: 1, Causes: []v1alpha1.Cause{{
				Code: string(diag.Owned), Message: fmt.Sprintf("%s also has an add-on named %s here", winner.Owner, name), Hint: "Rename one, or set takeOwnership.",
			}}}
			if winner.Wide && !own.Wide {
				a.Causes[0].Hint = "Rename this one."
			}
		}
		status.Addons = append(status.Addons, a)
		status.State = conditions.Worst(status.State, a.State)
	}
	for _, f := range report.Fights {
		if cluster.Winners[f.Addon] == own && len(status.Fights) < conditions.MaxListed {
			status.Fights = append(status.Fights, v1alpha1.Cause{
				Code: "fight", Message: conditions.Clip(f.Message(), conditions.MaxText), Hint: conditions.Clip(f.Hint(), conditions.MaxText),
				Object: f.ID.String(), Source: f.Pos.String(), Addon: f.Addon,
			})
		}
	}
	for _, warning := range report.Warnings[:min(len(report.Warnings), conditions.MaxListed)] {
		status.Warnings = append(status.Warnings, conditions.Clip(warning.For(diag.Set).String(), conditions.MaxText))
	}
}

// saveStatus adds the times and the Ready condition, and writes the status if it has changed.
func (r *reconciler) saveStatus(ctx context.Context, b *Binding, status *v1alpha1.AddonBindingStatus) error {
	before := b.Status
	now := new(metav1.NewMicroTime(time.Now()))
	if status.State != before.State {
		status.Since = now
	}
	if len(status.AwaitsTurn) == 0 {
		status.AwaitsTurnSince = nil
	} else if !slices.Equal(status.AwaitsTurn, before.AwaitsTurn) {
		status.AwaitsTurnSince = now
	}
	reason, message := conditions.Explain(status)
	if reason == v1alpha1.ReasonReady {
		message = cmp.Or(b.info.ReadyMessage, message)
	}
	status.ObservedGeneration = b.Generation
	conditions.SetReady(&status.Conditions, b.Generation, reason, message)
	if equality.Semantic.DeepEqual(before, *status) {
		return nil
	}
	b.Status = *status
	if err := r.Client.Status().Update(ctx, b.AddonBinding); err != nil {
		return err
	}
	r.tellHooks(ctx, b, before.Lifecycle)
	if status.State != v1alpha1.StatePending && (reason != conditions.Ready(before.Conditions).Reason || status.Revision != before.Revision) {
		r.tell(ctx, b, hub.Event{Reason: reason, Note: message, Warning: conditions.Troubled(reason)})
	}
	return nil
}

// tellNews makes an Event of each repair and each prune.
func (v *visit) tellNews(ctx context.Context) {
	for _, o := range v.TakeNews() {
		i := slices.IndexFunc(v.bindings, func(b *Binding) bool { return b.info.Place == v.OwnerOf(o.Addon) })
		if i < 0 {
			continue
		}
		b := v.bindings[i]
		// Events that differ only in their notes would be folded into one.
		related := &corev1.ObjectReference{Kind: o.ID.Kind, Namespace: o.ID.Namespace, Name: o.ID.Name}
		e := hub.Event{Related: related, Annotations: map[string]string{v1alpha1.AnnotationAddon: o.Addon}}
		if o.Action == outcome.Pruned {
			e.Reason, e.Note = v1alpha1.EventPruned, fmt.Sprintf("%s of add-on %s was deleted", o.ID, o.Addon)
		} else {
			v.Repairs.WithLabelValues(b.info.Object.GetNamespace(), b.Spec.Set).Inc()
			e.Reason, e.Note = v1alpha1.EventRepaired, conditions.Clip(fmt.Sprintf("%s: %s", o.ID, o.Drift), conditions.MaxNote)
			e.Annotations[v1alpha1.AnnotationDrift] = e.Note
			related.FieldPath = fmt.Sprintf("%.8x", sha256.Sum256([]byte(e.Note)))
		}
		v.tell(ctx, b, e)
	}
}

func (r *reconciler) tell(ctx context.Context, b *Binding, e hub.Event) {
	log.FromContext(ctx).Info(e.Note, "reason", e.Reason, "set", b.Spec.Set)
	e.Note = "cluster " + b.Spec.Cluster + ": " + e.Note
	r.Emit(b.AddonBinding, e)
	if b.info.WantsEvents {
		e.Related = cmp.Or[runtime.Object](e.Related, &corev1.ObjectReference{Kind: "Cluster", Namespace: b.Namespace, Name: b.Spec.Cluster})
		r.Emit(b.info.Object, e)
	}
}
