package clusters

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/life"
	"garboard.dev/garboard/internal/member"
)

func (r *reconciler) lifeOf(ctx context.Context, key types.NamespacedName, m *member.Member, bindings []*Binding) life.Cluster {
	// A binding may come before its set does, or be one that a restore has left to be replaced.
	unserved := func(cached v1alpha1.AddonBinding) bool {
		return cached.DeletionTimestamp == nil && !slices.ContainsFunc(bindings, func(b *Binding) bool { return b.UID == cached.UID })
	}
	c := life.Cluster{NamespacedName: key, Member: m, Unbound: func() bool {
		all := r.Bindings(ctx, key.Namespace, client.MatchingFields{byCluster: key.Name})
		return m != nil && (slices.ContainsFunc(all, unserved) || r.awaitsBinding(ctx, *m, bindings))
	}}
	for _, b := range bindings {
		c.Bindings = append(c.Bindings, &b.life)
	}
	return c
}

// keepHooks tells Cluster API's hooks how the add-ons stand. It follows assign, so that a report is about what the cluster should have now.
func (v *visit) keepHooks(ctx context.Context) error {
	for _, b := range v.bindings {
		b.life = life.Binding{Object: b.AddonBinding, Cause: b.cause}
		if b.clearing() || !b.info.Life.Asks() {
			continue
		}
		b.life.Request = b.info.Life
		status := &v1alpha1.AddonBindingStatus{}
		switch report, _ := v.Progress(b.Assignment); {
		case report == nil:
		case report.Gated:
			describeGate(status, report)
			b.life.Cause = status.Cause
		default:
			describe(status, &v.Cluster, b.Assignment, report)
			b.life.Result, b.life.Addons, b.life.Awaiting = report.Result, status.Addons, b.inputs.Awaiting()
		}
	}
	after, err := v.hooks.Reconcile(ctx, v.lifeOf(ctx, v.member.NamespacedName, &v.member, v.bindings))
	if after > 0 {
		v.requeueAt(v.now.Add(after))
	}
	for _, b := range v.bindings {
		if err != nil {
			b.life.Notes = b.Status.Lifecycle
		}
	}
	return err
}

// tellHooks makes an Event of each cause that a status has gained.
func (r *reconciler) tellHooks(ctx context.Context, b *Binding, before []v1alpha1.Cause) {
	reasons := map[string]string{v1alpha1.CodeUpgradeHeld: "UpgradeHeld", v1alpha1.CodeNoEffect: "NoEffect"}
	for _, cause := range b.Status.Lifecycle {
		if !slices.Contains(before, cause) {
			r.tell(ctx, b, hub.Event{Reason: reasons[cause.Code], Note: cause.Message, Warning: cause.Code == v1alpha1.CodeNoEffect})
		}
	}
}
