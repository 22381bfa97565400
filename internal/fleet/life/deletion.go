package life

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/object"
)

// prepareDeletion hooks the Machines of a Cluster that is not being deleted, if a set asks. Nothing on the Cluster itself would
// delay its end: Cluster API deletes the workers at once, then the control plane, and then the infrastructure.
func (v *visit) prepareDeletion(ctx context.Context) error {
	var timeout time.Duration
	for _, b := range v.Bindings {
		timeout = max(timeout, b.LoadBalancers)
	}
	_, marked := v.mark(annotationTimeout)
	if timeout == 0 && (!marked || v.mayLift()) {
		return v.releaseMachines(ctx)
	}
	if err := v.machines.follow(ctx); err != nil {
		return err
	}
	if timeout > 0 {
		if err := v.annotate(ctx, map[string]*string{annotationTimeout: new(timeout.String()), annotationBegun: nil}); err != nil {
			return err
		}
	}
	if all, err := v.machines.of(v.NamespacedName); err == nil && len(all) == 0 {
		v.note(Request.deletes, v1alpha1.Cause{
			Code: v1alpha1.CodeNoEffect, Message: "a deletion cannot be held, because the Cluster has no Machines",
			Hint: "Its LoadBalancer Services are deleted while Cluster API goes ahead, which may be too late. Delete them before you delete the Cluster.",
		})
	}
	// One that goes by itself, as in an upgrade, has nothing to wait for.
	return v.hookMachines(ctx, func(machine *unstructured.Unstructured) bool { return machine.GetDeletionTimestamp() == nil })
}

// releaseMachines takes the Cluster's mark last: after a restart, it is what leads to the Machines.
func (v *visit) releaseMachines(ctx context.Context) error {
	if _, marked := v.mark(annotationTimeout); marked {
		if err := v.machines.follow(ctx); err != nil {
			return err
		}
	}
	if err := v.hookMachines(ctx, nil); err != nil {
		return err
	}
	return v.annotate(ctx, map[string]*string{annotationTimeout: nil, annotationBegun: nil})
}

// accompanyDeletion keeps the Machines of a Cluster that is being deleted until its LoadBalancer Services have gone, or the time is up.
func (v *visit) accompanyDeletion(ctx context.Context) error {
	annotations := v.object.GetAnnotations()
	timeout, err := time.ParseDuration(annotations[annotationTimeout])
	if err != nil {
		v.stopRemoval()
		return v.releaseMachines(ctx)
	}
	if !v.live {
		return errCached
	}
	if err := v.machines.follow(ctx); err != nil {
		return err
	}
	if v.removal != nil && v.removal.ended() {
		return v.conclude(ctx)
	}
	all, err := v.machines.of(v.NamespacedName)
	if err != nil {
		return err
	}
	spec := object.Map(v.object.Object, "spec")
	// Such a Cluster only stands for one that is run elsewhere, and that outlives it.
	if len(all) == 0 && spec["infrastructureRef"] == nil && spec["controlPlaneRef"] == nil {
		return v.releaseMachines(ctx)
	}
	// The time counts from here, so that a controller that was away still gets its try.
	begun, err := time.Parse(time.RFC3339Nano, annotations[annotationBegun])
	if err != nil {
		begun = time.Now()
		if err := v.annotate(ctx, map[string]*string{annotationBegun: new(begun.UTC().Format(time.RFC3339Nano))}); err != nil {
			return err
		}
		v.tell(ctx, hub.Event{Reason: "DeletingLoadBalancers", Note: "its Machines wait up to " + timeout.String() + " for its LoadBalancer Services to go"})
	}
	if v.removal == nil {
		v.removal = v.startRemoval(v.entry(), begun.Add(timeout))
	}
	return v.hookMachines(ctx, func(*unstructured.Unstructured) bool { return true })
}

func (v *visit) conclude(ctx context.Context) error {
	if !v.removal.told {
		v.tell(ctx, v.removal.event)
		v.removal.told = true
	}
	return v.releaseMachines(ctx)
}

// tell logs too, since the Events of a deleted Cluster are soon forgotten.
func (v *visit) tell(ctx context.Context, e hub.Event) {
	log.FromContext(ctx).Info(e.Note, "reason", e.Reason)
	v.hub.Emit(v.object, e)
}

func (v *visit) stopRemoval() {
	if v.removal != nil {
		v.removal.stop()
		v.removal = nil
	}
}
