package sets

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fleet/clusters"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/life"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
	"garboard.dev/garboard/internal/work"
)

// annotationInventoryNamespace says on a binding where its cluster's inventories are. The CRD
// forbids a change of a set's inventoryNamespace, but Kubernetes 1.24 ignores that rule.
const annotationInventoryNamespace = "garboard.dev/inventory-namespace"

func inventoryNamespaceOf(b *v1alpha1.AddonBinding, set *addonset.Set) string {
	return cmp.Or(b.Annotations[annotationInventoryNamespace], set.Spec.InventoryNamespace)
}

// Prunes reports whether a set's objects go when it no longer covers them.
func Prunes(set *addonset.Set) bool {
	_, moved := set.Annotations[member.AnnotationMoved]
	return set.Spec.DeletionPolicy == v1alpha1.DeletionDelete && !moved && !controllerutil.ContainsFinalizer(set.Object, metav1.FinalizerOrphanDependents)
}

// Kind is the clusters.Kind of AddonSets, or with Wide of ClusterAddonSets.
type Kind struct {
	Hub  *hub.Hub
	Wide bool
}

// Name is empty for AddonSets, as the first kind's bindings have it.
func (k Kind) Name() string {
	if k.Wide {
		return v1alpha1.KindClusterAddonSet
	}
	return ""
}

func (k Kind) Watch(b *builder.Builder) {
	termsChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, now := addonset.From(e.ObjectOld).Status, addonset.From(e.ObjectNew).Status
		return before.Revision != now.Revision || before.LastGoodRevision != now.LastGoodRevision
	}}
	changed := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, termsChanged)
	itsClusters := func(ctx context.Context, o client.Object) []reconcile.Request {
		return k.Hub.ClustersOf(ctx, o.GetNamespace(), hub.OfSet(o.GetName()))
	}
	if !k.Wide {
		b.Watches(&v1alpha1.AddonSet{}, handler.EnqueueRequestsFromMapFunc(itsClusters), builder.WithPredicates(changed))
		return
	}
	b.WatchesRawSource(k.Hub.WideSource(itsClusters, changed))
	b.WatchesRawSource(k.Hub.NamespaceSource(func(ctx context.Context, o client.Object) []reconcile.Request {
		return k.Hub.ClustersOf(ctx, o.GetName(), client.HasLabels{v1alpha1.LabelSet})
	}))
}

func (k Kind) Find(ctx context.Context, b *v1alpha1.AddonBinding, m member.Member) (clusters.Set, error) {
	if k.Wide && !k.Hub.ServesWide() {
		return nil, nil
	}
	var reader client.Reader = k.Hub.Client
	if b.DeletionTimestamp != nil || b.Spec.Leave {
		reader = k.Hub.Live // Whether objects are deleted must not hang on a cache.
	}
	set, err := addonset.Get(ctx, reader, addonset.KeyOf(b))
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if err := spareIfUninstalled(ctx, k.Hub.Live, set); err != nil {
		return nil, err
	}
	set.Spec.InventoryNamespace = inventoryNamespaceOf(b, set)
	return boundSet{hub: k.Hub, set: set, member: m, number: b.Spec.Revision, turn: b.Spec.Turn}, nil
}

// Expected leaves out a set that has long had no revision.
func (k Kind) Expected(ctx context.Context, m member.Member) (uids []types.UID) {
	for _, set := range k.Hub.Sets(ctx, m.Namespace) {
		serving := set.Status.Revision > 0 || time.Since(set.CreationTimestamp.Time) < clusters.BindingGrace
		if set.Wide() == k.Wide && serving && !set.Spec.Suspend && set.Covers(m) {
			uids = append(uids, set.UID)
		}
	}
	return uids
}

// UpdateStatus has nothing to do: the bindings say all.
func (Kind) UpdateStatus(context.Context, member.Member, *worker.Cluster, []*clusters.Binding) error {
	return nil
}

// boundSet is a revision of a set on one cluster.
type boundSet struct {
	hub          *hub.Hub
	set          *addonset.Set
	member       member.Member
	number, turn int64
}

func (s boundSet) Terms() rollout.Terms { return rollout.TermsOf(s.set.Spec.Rollout, s.set.Status) }

func (s boundSet) At(revision int64) clusters.Set {
	s.number = revision
	return s
}

func (s boundSet) Info() clusters.SetInfo {
	// A binding that someone has deleted by hand clears nothing: it will be made again.
	selector, err := s.set.Selector()
	left := s.set.DeletionTimestamp != nil || (err == nil && !selector.Matches(s.member))
	var protected []string
	if s.set.Wide() && !left {
		protected = s.enabled()
	}
	return clusters.SetInfo{
		Wide: s.set.Wide(), Listed: protected,
		Object: s.set.Object, Owner: revision.OwnerOf(s.set), Place: s.set.Place(), CacheKey: fmt.Sprint(s.set.UID, " ", s.number),
		Life:      life.RequestOf(s.set, s.set.ClusterName(s.member.NamespacedName)),
		Suspended: s.set.Spec.Suspend, Identity: identityOf(s.set), Clears: left && Prunes(s.set), OutOfReach: !selector.Reaches(s.member),
	}
}

// enabled names the add-ons of the set's spec, but for those that no cluster gets.
func (s boundSet) enabled() (names []string) {
	for _, a := range s.set.Spec.Addons {
		if a.Enabled != v1alpha1.Off {
			names = append(names, a.Name)
		}
	}
	return names
}

func (s boundSet) Open(ctx context.Context, dir string) (clusters.Content, error) {
	snapshot, err := revision.Load(ctx, s.hub.Live, revision.OwnerOf(s.set), s.number)
	if err != nil {
		return nil, err
	}
	opened, problems := s.hub.Sources.Open(ctx, s.set, snapshot, dir)
	if len(problems) > 0 {
		return nil, problems
	}
	return opened, nil
}

func (s boundSet) Assign(ctx context.Context, loaded clusters.Loaded) *worker.Assignment {
	opened, _ := loaded.Content.(*revision.Opened)
	// A rollback removes what the change added, however much that was.
	to, _ := revision.Marked(s.set, v1alpha1.AnnotationRollbackTo)
	massPrune := s.set.Spec.AllowMassPrune || to == s.number || (opened != nil && opened.Restores)
	a := Assignment(s.set, opened, massPrune, s.member, loaded.Inputs, s.hub.Sets(ctx, s.member.Namespace))
	a.Key = fmt.Sprint(s.set.UID, s.number, s.turn, loaded.Attempt, a.Take, Prunes(s.set), massPrune)
	return a
}

// Assignment is what a set wants of a cluster. With a nil revision, it wants its add-ons gone. Inputs may be nil.
// It deletes none that another of all lists for the cluster and may take, whether that has been assigned yet or not.
func Assignment(set *addonset.Set, opened *revision.Opened, massPrune bool, m member.Member, inputs *worker.Inputs, all []*addonset.Set) *worker.Assignment {
	a := &worker.Assignment{Owner: set.Place(), Wide: set.Wide(), Take: set.Spec.TakeOwnership, Identity: identityOf(set), Inputs: inputs}
	if opened != nil {
		entry := revision.EntryOf(m)
		if inputs != nil && opened.Varies() {
			entry = inputs.Entry(entry, opened.Choices)
		}
		a.Opened = opened.On(entry)
		for name, policy := range a.Policies {
			policy.Writer.Owner = a.Owner
			policy.Writer.Take = a.Take
			policy.AllowMassPrune = massPrune
			policy.NoPrune = policy.NoPrune || opened.Partial
			a.Policies[name] = policy
		}
	}
	if a.Partial || (opened == nil && !Prunes(set)) {
		return a
	}
	a.Retire = &work.Retirement{Owner: a.Owner, Orphan: !Prunes(set), IgnoreDependents: set.Spec.AllowMassPrune}
	for _, other := range all {
		if other.Key() != set.Key() && other.Covers(m) && (other.Wide() || !set.Wide()) {
			for _, listed := range other.Spec.Addons {
				a.Retire.Spared = append(a.Retire.Spared, listed.Name)
			}
		}
	}
	slices.Sort(a.Retire.Spared)
	return a
}

func identityOf(set *addonset.Set) worker.Identity {
	id := worker.Identity{InventoryNamespace: cmp.Or(set.Spec.InventoryNamespace, inventory.DefaultNamespace)}
	if who := set.Spec.Impersonate; who != nil {
		id.User = who.User
		id.Groups = strings.Join(who.Groups, "\n")
	}
	return id
}
