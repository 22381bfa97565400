package sets

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/fleet/hub"
)

// Provided names the add-ons of other sets that a set depends on, and may.
// A ClusterAddonSet depends on no AddonSet, which a tenant could withhold.
func Provided(set *addonset.Set, all []*addonset.Set) (names []string) {
	wanted := config.Outside(set.Spec.Addons)
	for _, other := range all {
		if other.Key() == set.Key() || (!other.Wide() && other.Namespace != set.Namespace) {
			continue
		}
		for _, a := range other.Spec.Addons {
			if slices.Contains(wanted, a.Name) {
				names = append(names, a.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// dependants requests the sets that may depend on one that has changed.
func (r *reconciler) dependants(ctx context.Context, changed client.Object) (requests []reconcile.Request) {
	all, _ := addonset.List(ctx, r.hub.Client, client.InNamespace(changed.GetNamespace()), client.UnsafeDisableDeepCopy) // The cache fails only as it stops.
	for _, set := range slices.Concat(all, r.hub.Sets(ctx, "")) {
		if len(config.Outside(set.Spec.Addons)) > 0 {
			requests = append(requests, hub.Itself(ctx, set.Object)...)
		}
	}
	return requests
}
