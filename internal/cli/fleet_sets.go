package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/report"
)

// namespaceStated reports whether -n was given.
func (m *management) namespaceStated() bool { return *m.kube.Namespace != "" }

// set returns the one that an argument names. A bare name is an AddonSet's before it is a ClusterAddonSet's.
func (m *management) set(ctx context.Context, argument string) (*addonset.Set, error) {
	if kind, name, qualified := strings.Cut(argument, "/"); qualified {
		// As kubectl takes it, or prints it.
		resource, _, _ := strings.Cut(strings.ToLower(kind), ".")
		namespace, known := map[string]string{"addonset": m.namespace, "clusteraddonset": ""}[strings.TrimSuffix(resource, "s")]
		if !known {
			return nil, refusal(fmt.Sprintf("%.80q names no set", argument), "Give NAME or "+addonset.WidePrefix+"NAME, and a namespace with -n.")
		}
		return addonset.Get(ctx, m.client, types.NamespacedName{Namespace: namespace, Name: name})
	}
	set, err := addonset.Get(ctx, m.client, types.NamespacedName{Namespace: m.namespace, Name: argument})
	if apierrors.IsNotFound(err) {
		// With -n, a mistyped namespace must not steer the whole fleet.
		wide, absent := addonset.Get(ctx, m.client, types.NamespacedName{Name: argument})
		if absent == nil && (!m.namespaceStated() || wide.SourceNamespace() == m.namespace) {
			return wide, nil
		}
	}
	return set, err
}

// sets returns the named sets, or all, with their bindings. With -n, all means the ClusterAddonSets too that have clusters or sources there.
func (m *management) sets(ctx context.Context, arguments []string) ([]report.Set, error) {
	sets, err := addonset.List(ctx, m.client, client.InNamespace(m.namespace))
	if err != nil {
		return nil, err
	}
	// An identity that may not list them, or a cluster that has none, still gets the rest.
	others, _, _ := member.List(ctx, m.client, crs.SetKind(), m.namespace)
	for _, set := range crs.TakenOver(others) {
		sets = append(sets, set.AsAddonSet())
	}
	wide, err := addonset.ListWide(ctx, m.client)
	if err != nil && !addonset.Unavailable(err) {
		return nil, err
	}
	if apierrors.IsForbidden(err) {
		m.warnOfUnread(ctx)
	}
	if len(arguments) > 0 {
		sets, err = m.named(ctx, slices.Concat(sets, wide), arguments)
	} else {
		sets, err = slices.Concat(wide, sets), nil
	}
	if err != nil {
		return nil, err
	}
	bindings, err := m.bindings(ctx, slices.ContainsFunc(sets, (*addonset.Set).Wide))
	elsewhere := func(s report.Set) bool {
		here := slices.ContainsFunc(s.Bindings, func(b v1alpha1.AddonBinding) bool { return b.Namespace == m.namespace })
		return len(arguments) == 0 && m.namespace != "" && m.namespaceStated() && !here && s.SourceNamespace() != m.namespace
	}
	return slices.DeleteFunc(report.Sets(sets, bindings, time.Now()), elsewhere), err
}

func (m *management) named(ctx context.Context, all []*addonset.Set, arguments []string) (picked []*addonset.Set, _ error) {
	for _, argument := range slices.Compact(slices.Sorted(slices.Values(arguments))) {
		found := slices.DeleteFunc(slices.Clone(all), func(set *addonset.Set) bool { return set.Name != argument })
		if len(found) == 0 {
			set, err := m.set(ctx, argument)
			if err != nil {
				return nil, err
			}
			found = append(found, set)
		}
		picked = append(picked, found...)
	}
	return picked, nil
}

// bindings lists those of the namespace, or of as many namespaces as the identity may.
func (m *management) bindings(ctx context.Context, everywhere bool) ([]v1alpha1.AddonBinding, error) {
	var all v1alpha1.AddonBindingList
	if everywhere {
		if err := m.client.List(ctx, &all); !apierrors.IsForbidden(err) {
			return all.Items, err
		}
	}
	err := m.client.List(ctx, &all, client.InNamespace(m.namespace))
	return all.Items, err
}

// warnOfUnread is for an identity that may not read ClusterAddonSets.
func (m *management) warnOfUnread(ctx context.Context) {
	var warnings diag.Problems
	bindings, _ := m.bindings(ctx, false) // The caller lists them again, and tells of an error.
	for _, b := range bindings {
		if b.Spec.SetKind == v1alpha1.KindClusterAddonSet {
			warnings.Note(diag.Problem{
				Message: "ClusterAddonSet " + b.Spec.Set + " has clusters in namespace " + b.Namespace + ", but you may not read it",
				Hint:    "`kubectl get addonbindings -n " + b.Namespace + "` shows how they stand.",
			})
		}
	}
	printer(m.Err).Warnings(warnings)
}
