package apply

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/prune"
	"garboard.dev/garboard/internal/work"
)

// checkDeletable refuses to delete what is protected or holds data. For data, recreate needs prune beside it.
func (a *Applier) checkDeletable(ctx context.Context, it *work.Item) *outcome.Blocker {
	if it.Live.Annotations[object.AnnotationPrune] == "false" {
		return outcome.Fail(diag.Immutable, `it must be recreated, but is annotated garboard.dev/prune: "false"`,
			"Undo the change, or first apply it without that annotation.")
	}
	holds, b := prune.Contents(ctx, a.state, a.explain, it.ID, it.Live)
	if b != nil {
		return b
	}
	if holds != "" {
		return outcome.Fail(diag.Immutable, "it must be recreated, but "+holds, hintKeepData)
	}
	if it.Recreate && object.String(it.Content(), "metadata", "annotations", object.AnnotationPrune) == "true" {
		return nil
	}
	risk, b := a.dataAtRisk(ctx, it)
	if b != nil || risk == "" {
		return b
	}
	return outcome.Fail(diag.Immutable, "it cannot change in place, and is not deleted because "+risk,
		hintKeepData+` Only if the data may be destroyed, annotate it with garboard.dev/prune: "true" as well.`)
}

// dataAtRisk says what would be lost with an item's object that its manifest cannot bring back. It is empty if nothing would.
func (a *Applier) dataAtRisk(ctx context.Context, it *work.Item) (string, *outcome.Blocker) {
	switch kind := it.ID.Type(); {
	case it.ID.HoldsData():
		return "it holds data", nil
	case !plan.BuiltIn(it.ID.Group):
		return "it is a custom resource, whose operator may delete data with it", nil
	case kind == object.StatefulSet:
		return "", nil // Its pods and claims are orphaned.
	case kind == object.Secret || kind == object.ConfigMap:
		if b := a.reread(ctx, it); b != nil {
			return "", b
		}
		if keys := othersKeys(it); len(keys) > 0 {
			return "someone else has filled in " + phrase.Some(keys, 5), nil
		}
	}
	claims, err := a.ownedClaims(ctx, it)
	switch {
	case err != nil:
		return "", a.explain.Other(ctx, err)
	case len(claims) > 0:
		return "it owns " + phrase.Some(claims, 5), nil
	default:
		return "", nil
	}
}

// othersKeys lists the keys of a Secret or ConfigMap whose values did not come from a manifest of ours.
func othersKeys(it *work.Item) []string {
	var keys []string
	for _, field := range []string{"data", "binaryData"} {
		for _, key := range slices.Sorted(maps.Keys(object.Map(it.Live.Content, field))) {
			path, value := object.Fields(field, key), object.String(it.Live.Content, field, key)
			ours := it.Live.Managed().Owns(it.Manager(), path) && !slices.ContainsFunc(it.Filled, path.Covers)
			if !ours && value != "" && value != object.String(it.Content(), field, key) {
				keys = append(keys, path.String())
			}
		}
	}
	return keys
}

// ownedClaims lists the claims that the garbage collector would delete with an item's object.
func (a *Applier) ownedClaims(ctx context.Context, it *work.Item) ([]string, error) {
	claims, err := a.read.List(ctx, object.Claim, it.ID.Namespace, "")
	if err != nil && !apierror.Is(err, apierror.Forbidden) {
		// Replacing a Job must not need a right to claims, which hardly any Job owns.
		return nil, err
	}
	var owned []string
	for _, claim := range claims {
		isOwner := func(owner metav1.OwnerReference) bool { return owner.UID == it.Live.UID }
		// A pod's ephemeral volume is scratch space.
		isScratch := func(volume map[string]any) bool {
			return object.Has(volume, "ephemeral") && claim.Name == it.ID.Name+"-"+object.String(volume, "name")
		}
		if slices.ContainsFunc(claim.OwnerReferences, isOwner) && !slices.ContainsFunc(object.Maps(it.Live.Content, "spec", "volumes"), isScratch) {
			owned = append(owned, object.Claim.ID(claim.Namespace, claim.Name).String())
		}
	}
	return owned, nil
}
