package takeover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/clusters"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/preview"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/revision"
)

// Kind is the clusters.Kind of ClusterResourceSets.
type Kind struct {
	hub *hub.Hub
	// These hold ClusterResourceSets, and ClusterResourceSetBindings.
	sets, bindings *hub.Optional
}

// NewKind adds its caches to the hub's manager.
func NewKind(h *hub.Hub) (*Kind, error) {
	// They are written back, so they stay whole.
	whole := func(o metav1.Object) { o.SetManagedFields(nil) }
	sets, setsErr := h.Follow(crs.Group, "clusterresourcesets", whole)
	bindings, bindingsErr := h.Follow(crs.Group, "clusterresourcesetbindings", whole)
	return &Kind{hub: h, sets: sets, bindings: bindings}, cmp.Or(setsErr, bindingsErr)
}

func (*Kind) Name() string { return crs.Kind }

func (k *Kind) takenOver(namespace string) []crs.Set {
	all, _ := k.sets.List(namespace) // Whoever needs to know for sure asks for one by name.
	return crs.TakenOver(all)
}

func (k *Kind) watchSources(b *builder.Builder, requests handler.MapFunc) {
	hub.WatchSources(b, func(ctx context.Context, ref revision.Reference, o client.Object) (all []reconcile.Request) {
		for _, set := range k.takenOver(o.GetNamespace()) {
			if slices.Contains(set.Spec.Resources, ref) {
				all = append(all, requests(ctx, set.Unstructured)...)
			}
		}
		return all
	})
}

func (k *Kind) Watch(b *builder.Builder) {
	clustersOf := func(ctx context.Context, set client.Object) []reconcile.Request {
		return k.hub.ClustersOf(ctx, set.GetNamespace(), hub.OfSet(crs.Label(set.GetName())))
	}
	b.WatchesRawSource(k.sets.Source(clustersOf)).WatchesRawSource(k.bindings.Source(hub.Itself))
	k.watchSources(b, clustersOf)
}

// Find returns nil for a set that is not ours, too.
func (k *Kind) Find(ctx context.Context, b *v1alpha1.AddonBinding, m member.Member) (clusters.Set, error) {
	found, err := k.sets.Get(b.Namespace, b.Spec.Set)
	if found == nil {
		return nil, err
	}
	set := crs.SetOf(found)
	if !set.TakenOver() {
		return nil, nil
	}
	binding, err := k.bindings.Get(b.Namespace, m.Name)
	if err != nil {
		return nil, err
	}
	version, err := k.hub.Version(ctx, set, set.GetNamespace(), set.Spec.Resources)
	return &boundSet{live: k.hub.Live, set: set, version: version, binding: crs.BindingOf(binding, set, m.Name)}, err
}

func (k *Kind) Expected(_ context.Context, m member.Member) (uids []types.UID) {
	for _, set := range k.takenOver(m.Namespace) {
		if m.Managed && m.CoveredBy(set, set.Spec.ClusterSelector) {
			uids = append(uids, set.GetUID())
		}
	}
	return uids
}

// UpdateStatus keeps the cluster's ClusterResourceSetBinding as Cluster API would. All its sets share that, so it is written once.
func (k *Kind) UpdateStatus(ctx context.Context, m member.Member, cluster *worker.Cluster, bindings []*clusters.Binding) error {
	var shared *crs.Binding
	for _, b := range bindings {
		if s, ours := b.Set.(*boundSet); ours && !m.Paused {
			shared = cmp.Or(shared, s.binding)
			s.noteProgress(shared, cluster, b.Assignment)
		}
	}
	switch {
	case shared == nil || !shared.Changed:
		return nil
	case shared.Object().GetUID() == "":
		return k.hub.Client.Create(ctx, shared.Object())
	}
	return k.hub.Client.Update(ctx, shared.Object())
}

// boundSet is a set on one cluster.
type boundSet struct {
	live     client.Reader
	set      crs.Set
	version  string
	binding  *crs.Binding
	assigned []crs.Source
}

// content has one of sources for each add-on.
type content struct {
	*revision.Opened
	sources []crs.Source
}

func (s *boundSet) Info() clusters.SetInfo {
	return clusters.SetInfo{
		Object: s.set.Unstructured, Owner: s.set.Owner(), Place: s.set.Place(), CacheKey: fmt.Sprint(s.version, " ", s.set.Once()),
		ReadyMessage: "every source is applied", WantsEvents: true,
	}
}

func (s *boundSet) Open(ctx context.Context, _ string) (clusters.Content, error) {
	original, err := s.set.LoadOriginal(ctx, s.live)
	if err != nil {
		return nil, err
	}
	sources, err := s.set.Read(ctx, s.live)
	if err != nil {
		return nil, err
	}
	return content{s.set.Open(ctx, sources, original), sources}, ctx.Err()
}

// Assign takes only the sources that are due. One that is in no run is not written to, and not watched.
func (s *boundSet) Assign(_ context.Context, loaded clusters.Loaded) *worker.Assignment {
	all, _ := loaded.Content.(content)
	a := &worker.Assignment{Owner: s.set.Place(), Key: fmt.Sprint(s.set.GetUID(), s.set.Once())}
	for i, source := range all.sources {
		if s.binding.Due(s.set, source) || (s.set.Repairs() && source.Fault == nil) {
			s.assigned = append(s.assigned, source)
			a.Sources = append(a.Sources, all.Sources[i])
			a.Key += fmt.Sprint(source.Hash, source.Fault)
		}
	}
	if len(a.Sources) == 0 {
		return nil
	}
	a.Identity.InventoryNamespace = inventory.DefaultNamespace
	a.Policies = all.Policies
	return a
}

func (s *boundSet) noteProgress(b *crs.Binding, cluster *worker.Cluster, a *worker.Assignment) {
	b.Join(s.set)
	report, _ := cluster.Progress(a)
	for _, source := range s.assigned {
		switch name := s.set.AddonName(source.Resource); {
		case source.Fault != nil:
		case report == nil || report.Gated:
			b.Begin(s.set, source)
		case len(report.Of(name).Held) > 0:
			b.SetEntry(s.set, source.Resource, "", false)
		default:
			unapplied := slices.ContainsFunc(report.Of(name).Objects, func(o outcome.Object) bool {
				return (o.State == outcome.Waiting || o.State == outcome.Failed) && !o.Unhealthy()
			})
			b.SetEntry(s.set, source.Resource, source.Hash, !unapplied && cluster.Winners[name] == a)
		}
	}
}

// Preview returns a dry run of a takeover for each cluster of the set, by name. A cluster on which nothing is due is not asked.
func Preview(ctx context.Context, p preview.Previewer, set crs.Set, sources []crs.Source) (map[string]*outcome.Result, error) {
	if problems := set.Check(ctx, sources); len(problems) > 0 {
		return nil, problems.For(diag.Preview)
	}
	loaded := clusters.Loaded{Content: content{set.Open(ctx, sources, set.Original(sources)), sources}}
	bindings, _, err := member.List(ctx, p.Reader, schema.GroupKind{Group: crs.Group, Kind: crs.Kind + "Binding"}, set.GetNamespace())
	if err != nil {
		return nil, err
	}
	byCluster := map[string]*unstructured.Unstructured{}
	for _, b := range bindings {
		byCluster[b.GetName()] = b
	}
	selector, _ := member.Selector(set.Spec.ClusterSelector) // One that is not valid matches nothing.
	return p.Run(ctx, set.GetNamespace(), func(m member.Member) (*worker.Assignment, bool) {
		s := &boundSet{set: set, binding: crs.BindingOf(byCluster[m.Name], set, m.Name)}
		return s.Assign(ctx, loaded), m.Managed && selector.Matches(m.Labels)
	})
}
