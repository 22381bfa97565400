package sets

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
)

// Release takes the finalizers off the sets and bindings of a management cluster that has no controller any more.
// They would keep their namespaces and CRDs from being deleted. A controller that returns puts them back.
func Release(ctx context.Context, api client.Client) (failures error) {
	for _, kind := range []string{v1alpha1.KindAddonSet, v1alpha1.KindClusterAddonSet, "AddonBinding"} {
		all := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: kind + "List"}}
		if err := api.List(ctx, all); !meta.IsNoMatchError(err) {
			failures = errors.Join(failures, err)
		}
		for _, o := range all.Items {
			o.SetGroupVersionKind(v1alpha1.GroupVersion().WithKind(kind))
			before := o.DeepCopy()
			if !setFinalizer(&o, false) {
				continue
			}
			if err := api.Patch(ctx, &o, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
				failures = errors.Join(failures, fmt.Errorf("%s %s: %w", kind, client.ObjectKeyFromObject(&o), err))
			}
		}
	}
	return failures
}

// spareIfUninstalled makes a set that goes only because its CRD does leave its add-ons. No one has asked to clear the fleet.
func spareIfUninstalled(ctx context.Context, live client.Reader, set *addonset.Set) error {
	if set.DeletionTimestamp == nil || !Prunes(set) {
		return nil
	}
	crd := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}}
	err := live.Get(ctx, client.ObjectKey{Name: strings.ToLower(set.Kind) + "s." + v1alpha1.GroupVersion().Group}, crd)
	if crd.DeletionTimestamp != nil {
		set.Spec.DeletionPolicy = v1alpha1.DeletionOrphan
	}
	// The role of an earlier release lacks this right, and its sets must still be able to go.
	if addonset.Unavailable(err) {
		return nil
	}
	return err
}
