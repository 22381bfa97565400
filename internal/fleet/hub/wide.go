package hub

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/parallel"
)

const wideRetry = 10 * time.Second

// awaitWide begins to serve ClusterAddonSets once their CRD and the rights to them are there. AddonSets need neither.
func (h *Hub) awaitWide(ctx context.Context) error {
	h.wide = make(chan struct{})
	if h.Namespace != "" {
		return nil
	}
	namespaces := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NamespaceList"}}
	try := func(ctx context.Context) error {
		err := errors.Join(h.Live.List(ctx, &v1alpha1.ClusterAddonSetList{}, client.Limit(1)), h.Live.List(ctx, namespaces, client.Limit(1)))
		if err == nil {
			close(h.wide)
		}
		return err
	}
	err := try(ctx)
	if !addonset.Unavailable(err) {
		return err
	}
	log.FromContext(ctx).Info("ClusterAddonSets are not served until their CRD and the rights to them are installed", "cause", err.Error())
	h.Tasks.Go(func(ctx context.Context) {
		for err != nil && ctx.Err() == nil {
			parallel.Sleep(ctx, wideRetry)
			err = try(ctx)
		}
	})
	return nil
}

// ServesWide reports whether ClusterAddonSets and Namespaces may be read.
func (h *Hub) ServesWide() bool {
	select {
	case <-h.wide:
		return true
	default:
		return false
	}
}

// WideSource follows ClusterAddonSets, from the time that they are served.
func (h *Hub) WideSource(requests handler.MapFunc, filters ...predicate.Predicate) source.Source {
	return h.onceWide(&v1alpha1.ClusterAddonSet{}, requests, filters...)
}

// NamespaceSource is WideSource for the labels of Namespaces.
func (h *Hub) NamespaceSource(requests handler.MapFunc) source.Source {
	return h.onceWide(partial("Namespace"), requests, predicate.LabelChangedPredicate{})
}

func (h *Hub) onceWide(kind client.Object, requests handler.MapFunc, filters ...predicate.Predicate) source.Source {
	inner := source.Kind(h.Manager.GetCache(), kind, handler.EnqueueRequestsFromMapFunc(requests), filters...)
	if h.ServesWide() {
		return inner
	}
	return source.Func(func(_ context.Context, q queue) error {
		h.Tasks.Go(func(ctx context.Context) {
			select {
			case <-h.wide:
				_ = inner.Start(ctx, q) // It fails only without a type or a cache.
			case <-ctx.Done():
			}
			<-ctx.Done()
		})
		return nil
	})
}

// Sets lists the AddonSets of a namespace, if one is given, and all ClusterAddonSets. They belong to the cache, and must not be changed.
func (h *Hub) Sets(ctx context.Context, namespace string) (all []*addonset.Set) {
	// The cache fails only as it stops.
	if namespace != "" {
		all, _ = addonset.List(ctx, h.Client, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	}
	if h.ServesWide() {
		wide, _ := addonset.ListWide(ctx, h.Client, client.UnsafeDisableDeepCopy)
		all = append(all, wide...)
	}
	return all
}

// label gives a member the labels of its Namespace. Not to know them must not pass for having none.
func (h *Hub) label(ctx context.Context, m *member.Member) error {
	if !h.ServesWide() {
		return nil
	}
	namespace, err := h.Metadata(ctx, "Namespace", "", m.Namespace)
	if err == nil && namespace.UID == "" {
		return ErrBehind
	}
	m.NamespaceLabels = namespace.Labels
	return err
}
