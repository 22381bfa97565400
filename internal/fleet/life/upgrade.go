package life

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/object"
)

const (
	// annotationPendingHooks lists AfterClusterUpgrade from the start of an upgrade to its end, over all its steps.
	// Meanwhile Cluster API does not look at upgradeHook.
	annotationPendingHooks = "runtime.cluster.x-k8s.io/pending-hooks"
	// pendingInterval is how often a Cluster is looked at while its upgrade has yet to start. Neither control planes nor the status of sets are watched.
	pendingInterval = 5 * time.Second

	gateHint = "Turn on the feature gate RuntimeSDK of Cluster API, as with EXP_RUNTIME_SDK=true for clusterctl."
)

// holdUpgrade keeps upgradeHook on the Cluster at all times, but from when the sets are fit for a new version until its upgrade starts.
func (v *visit) holdUpgrade(ctx context.Context) error {
	desired := v.entry().DesiredVersion
	passed, hooked := v.mark(upgradeHook)
	switch {
	case !slices.ContainsFunc(v.Bindings, func(b *Binding) bool { return b.holds() }):
		if !hooked || !v.mayLift() {
			return nil
		}
		return v.setHook(ctx, nil)
	case desired == "":
		v.note(Request.holds, v1alpha1.Cause{
			Code: v1alpha1.CodeNoEffect, Message: "an upgrade cannot be held, because the Cluster has no spec.topology",
			Hint: "Cluster API has the hook only for a Cluster with a ClusterClass. The add-ons follow the version that the cluster runs.",
		})
		return v.setHook(ctx, nil)
	}
	gate := v.gate.state(ctx)
	if gate == gateOff {
		v.requeueIn(recheck)
		v.note(Request.holds, v1alpha1.Cause{Code: v1alpha1.CodeNoEffect, Message: "an upgrade cannot be held, because Cluster API runs without RuntimeSDK", Hint: gateHint})
	}
	switch pending := strings.Split(v.object.GetAnnotations()[annotationPendingHooks], ","); {
	case passed == desired:
		return nil
	case !v.live:
		return errCached
	case slices.Contains(pending, "AfterClusterUpgrade"):
		return v.setHook(ctx, &desired)
	}
	current, err := v.controlPlaneVersion(ctx)
	switch {
	case apierrors.IsForbidden(err):
		// Then it could never be told when to lift the hook.
		return errors.Join(err, v.setHook(ctx, nil))
	case err != nil:
		return err
	case current == "":
		v.requeueIn(recheck)
		return v.setHook(ctx, &current)
	case current != desired:
		return v.decide(ctx, current, desired, gate)
	case passed != "" && gate == gateUnknown:
		// The old value stays as the evidence.
		v.note(Request.holds, v1alpha1.Cause{
			Code: v1alpha1.CodeNoEffect, Message: "Cluster API has upgraded the cluster although its hook was set, so it seems to run without RuntimeSDK",
			Hint: gateHint + " Then remove the Cluster's annotation " + upgradeHook + ".",
		})
		return nil
	}
	return v.setHook(ctx, &desired)
}

func (v *visit) setHook(ctx context.Context, passed *string) error {
	return v.annotate(ctx, map[string]*string{upgradeHook: passed})
}

// decide is for an upgrade that has yet to start.
func (v *visit) decide(ctx context.Context, current, desired string, gate gateState) error {
	v.requeueIn(pendingInterval)
	from, badFrom := version.ParseGeneric(current)
	to, badTo := version.ParseGeneric(desired)
	// Cluster API refuses what is no version, and starts no upgrade to it.
	held := errors.Join(badFrom, badTo) != nil
	if !held && strings.TrimPrefix(v.object.GetAnnotations()[v1alpha1.AnnotationAllowUpgrade], "v") != strings.TrimPrefix(desired, "v") {
		// The add-ons may have been assigned for an earlier version.
		held = v.Member.DesiredVersion != desired || !v.mayLift()
		for _, b := range v.Bindings {
			blockers := b.blockers(from, to)
			held = held || len(blockers) > 0
			if gate != gateOff {
				b.Notes = append(b.Notes, heldFor(desired, blockers)...)
			}
		}
	}
	if held {
		return v.setHook(ctx, &current)
	}
	_, hooked := v.mark(upgradeHook)
	err := v.setHook(ctx, nil)
	if hooked && err == nil {
		v.hub.Emit(v.object, hub.Event{Reason: "UpgradeAllowed", Note: "the add-ons no longer hold the upgrade to " + desired})
	}
	return err
}

func heldFor(desired string, blockers []blocker) (causes []v1alpha1.Cause) {
	override := fmt.Sprintf("To upgrade regardless, annotate the Cluster with %s=%s.", v1alpha1.AnnotationAllowUpgrade, desired)
	for _, b := range blockers[:min(len(blockers), conditions.MaxListed)] {
		causes = append(causes, v1alpha1.Cause{
			Code: v1alpha1.CodeUpgradeHeld, Message: conditions.Clip("the upgrade to "+desired+" is held, because "+b.why, conditions.MaxText),
			Object: b.object, Hint: strings.TrimSpace(b.hint + " " + override),
		})
	}
	return causes
}

// controlPlaneVersion is what Cluster API compares with the topology's. It is empty while there is no control plane.
func (v *visit) controlPlaneVersion(ctx context.Context) (string, error) {
	ref := object.Map(v.object.Object, "spec", "controlPlaneRef")
	if object.String(ref, "name") == "" {
		return "", nil
	}
	kind := schema.FromAPIVersionAndKind(object.String(ref, "apiVersion"), object.String(ref, "kind")).GroupKind()
	if group := object.String(ref, "apiGroup"); group != "" {
		kind.Group = group
	}
	controlPlane := &unstructured.Unstructured{}
	mapping, err := v.hub.Client.RESTMapper().RESTMapping(kind)
	if err == nil {
		controlPlane.SetGroupVersionKind(mapping.GroupVersionKind)
		err = v.hub.Live.Get(ctx, client.ObjectKey{Namespace: v.Namespace, Name: object.String(ref, "name")}, controlPlane)
	}
	if meta.IsNoMatchError(err) {
		return "", nil
	}
	return object.String(controlPlane.Object, "spec", "version"), client.IgnoreNotFound(err)
}
