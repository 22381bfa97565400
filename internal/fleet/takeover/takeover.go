// Package takeover serves Cluster API's ClusterResourceSets. It gives each of their clusters an AddonBinding, which has it kept, and sums those up.
package takeover

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/revision"
)

type reconciler struct {
	*Kind
	readings hub.States[reading]
}

// reading is a set's sources without their content, as of a version.
type reading struct {
	version string
	sources []crs.Source
}

func Setup(k *Kind) error {
	neighbours := func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
		for _, set := range k.takenOver(o.GetNamespace()) {
			requests = append(requests, hub.Itself(ctx, set)...)
		}
		return requests
	}
	b := k.hub.Controller("clusterresourceset", hub.SetWorkers).WatchesRawSource(k.sets.Source(hub.Itself))
	b.WatchesRawSource(k.bindings.Source(neighbours)).WatchesRawSource(k.hub.Clusters.Source(neighbours))
	b.Watches(&v1alpha1.AddonBinding{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		if spec := o.(*v1alpha1.AddonBinding).Spec; spec.SetKind == crs.Kind {
			return hub.Request(o.GetNamespace(), spec.Set)
		}
		return nil
	}))
	k.watchSources(b, hub.Itself)
	r := &reconciler{Kind: k}
	return b.Complete(hub.Reconciler(r.reconcile))
}

func (r *reconciler) reconcile(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	found, err := r.sets.Get(key.Namespace, key.Name)
	if found == nil {
		r.readings.Drop(key)
		return 0, err
	}
	set := crs.SetOf(found.DeepCopy())
	switch {
	case !set.TakenOver():
		return 0, r.release(ctx, set)
	case set.GetDeletionTimestamp() != nil:
		return 0, r.finalize(ctx, set)
	case !controllerutil.ContainsFinalizer(set, crs.Finalizer):
		controllerutil.AddFinalizer(set, crs.Finalizer)
		return 0, r.hub.Client.Update(ctx, set.Unstructured)
	}
	return 0, r.serve(ctx, set)
}

// release removes what is Garboard's own. The set, its sources and its bindings are not touched.
func (r *reconciler) release(ctx context.Context, set crs.Set) error {
	r.readings.Drop(client.ObjectKeyFromObject(set))
	_, err := r.bind(ctx, set, nil)
	return errors.Join(err, set.DropOriginal(ctx, r.hub.Client))
}

// finalize does what Cluster API cannot do for a paused set, on every binding, whether its cluster still matches or not.
func (r *reconciler) finalize(ctx context.Context, set crs.Set) error {
	all, err := r.bindings.List(set.GetNamespace())
	if err != nil {
		return err
	}
	for _, u := range all {
		b := crs.BindingOf(u, set, u.GetName())
		var err error
		b.Leave(set)
		if b.Changed && b.Empty() {
			err = r.hub.Client.Delete(ctx, b.Object(), client.Preconditions{ResourceVersion: new(u.GetResourceVersion())})
		} else if b.Changed {
			err = r.hub.Client.Update(ctx, b.Object())
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if err := r.release(ctx, set); err != nil || !controllerutil.ContainsFinalizer(set, crs.Finalizer) {
		return err
	}
	controllerutil.RemoveFinalizer(set, crs.Finalizer)
	return r.hub.Client.Update(ctx, set.Unstructured)
}

func (r *reconciler) serve(ctx context.Context, set crs.Set) error {
	sources, err := r.read(ctx, set)
	if err != nil {
		return err
	}
	members, err := r.hub.Members(ctx, set.GetNamespace())
	if err != nil {
		return err
	}
	selector, invalid := member.Selector(set.Spec.ClusterSelector)
	members = slices.DeleteFunc(members, func(m member.Member) bool { return !m.Managed || !selector.Matches(m.Labels) })
	bindings, err := r.bind(ctx, set, members)
	if err == nil && len(members) > 0 {
		err = r.ownSources(ctx, set, sources)
	}
	var fault *crs.Fault
	if invalid != nil {
		fault = &crs.Fault{Reason: crs.BadSelector, Message: invalid.Error()}
	} else if i := slices.IndexFunc(sources, func(s crs.Source) bool { return s.Fault != nil }); i >= 0 {
		fault = sources[i].Fault
	} else if err == nil {
		fault, err = r.lagging(set, sources, members, bindings)
	}
	// With no cluster, Cluster API says nothing.
	if status, _ := set.Applied(); err != nil || (fault == nil && len(members) == 0 && status == "") {
		return err
	}
	changed := set.SetApplied(fault)
	if !changed {
		return nil
	}
	return r.hub.Client.Status().Update(ctx, set.Unstructured)
}

// read makes sure of the original too, which must be there before any cluster is written to.
func (r *reconciler) read(ctx context.Context, set crs.Set) ([]crs.Source, error) {
	last := r.readings.Get(client.ObjectKeyFromObject(set))
	version, err := r.hub.Version(ctx, set, set.GetNamespace(), set.Spec.Resources)
	if err != nil {
		return nil, err
	}
	originals, err := revision.List(ctx, r.hub.Client, set.Owner())
	if err != nil || (version == last.version && len(originals) > 0) {
		return last.sources, err
	}
	sources, err := set.Read(ctx, r.hub.Live)
	if err == nil && len(originals) == 0 {
		err = client.IgnoreAlreadyExists(set.SaveOriginal(ctx, r.hub.Client, sources))
	}
	if err == nil {
		for i := range sources {
			sources[i].Files = nil
		}
		*last = reading{version, sources}
	}
	return sources, err
}

// bind makes the set's AddonBindings match the members, and returns those that were there, by cluster.
func (r *reconciler) bind(ctx context.Context, set crs.Set, members []member.Member) (map[string]v1alpha1.AddonBinding, error) {
	var writes errgroup.Group
	writes.SetLimit(hub.WritesAtOnce)
	owner := set.Owner()
	kept := map[string]v1alpha1.AddonBinding{}
	for _, b := range r.hub.Bindings(ctx, owner.Namespace, hub.OfSet(owner.Label)) {
		if owner.Owns(&b) && slices.ContainsFunc(members, func(m member.Member) bool { return m.Name == b.Spec.Cluster }) {
			kept[b.Spec.Cluster] = b
		} else if b.Spec.SetKind == crs.Kind {
			writes.Go(func() error {
				return client.IgnoreNotFound(r.hub.Client.Delete(ctx, b.DeepCopy(), client.Preconditions{UID: &b.UID}))
			})
		}
	}
	for _, m := range members {
		if _, exists := kept[m.Name]; !exists {
			b := owner.NewBinding(m.NamespacedName)
			b.Spec.Revision = 1
			writes.Go(func() error { return r.hub.Client.Create(ctx, b) })
		}
	}
	return kept, writes.Wait()
}

// ownSources lets clusterctl move find them.
func (r *reconciler) ownSources(ctx context.Context, set crs.Set, sources []crs.Source) error {
	for _, source := range sources {
		found, err := r.hub.Metadata(ctx, source.Kind, set.GetNamespace(), source.Name)
		changed := err == nil && found.Name != "" && source.Fault == nil && set.Own(found)
		if changed {
			patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: found.ResourceVersion, OwnerReferences: found.OwnerReferences}})
			err = r.hub.Client.Patch(ctx, found, client.RawPatch(types.MergePatchType, patch))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lagging names the cluster with the worst reason for not having every source.
func (r *reconciler) lagging(set crs.Set, sources []crs.Source, members []member.Member, bindings map[string]v1alpha1.AddonBinding) (*crs.Fault, error) {
	var behind []v1alpha1.AddonBinding
	for _, m := range members {
		found, err := r.bindings.Get(m.Namespace, m.Name)
		if err != nil {
			return nil, err
		}
		b := crs.BindingOf(found, set, m.Name)
		own := bindings[m.Name]
		// Only a cluster that is being kept lists its add-ons.
		unkept := set.Repairs() && (len(own.Status.Addons) == 0 || own.Status.Cause != nil)
		if unkept || slices.ContainsFunc(sources, func(s crs.Source) bool { return b.Due(set, s) }) {
			own.Spec.Cluster = m.Name
			behind = append(behind, own)
		}
	}
	if len(behind) == 0 {
		return nil, nil
	}
	order := []v1alpha1.State{v1alpha1.StateSuspended, v1alpha1.StateWaiting, v1alpha1.StateUnreachable, v1alpha1.StateFailed}
	worst := slices.MaxFunc(behind, func(a, b v1alpha1.AddonBinding) int {
		return cmp.Compare(slices.Index(order, a.Status.State), slices.Index(order, b.Status.State))
	})
	reason, why := crs.UnderWay, "it is under way"
	if slices.Contains(order, worst.Status.State) {
		reason, why = crs.NotApplied, conditions.Ready(worst.Status.Conditions).Message
	}
	if worst.Status.State == v1alpha1.StateUnreachable {
		reason = crs.Unreachable
	}
	return &crs.Fault{Reason: reason, Message: fmt.Sprintf("not applied on %d of %d clusters; %s: %s", len(behind), len(members), worst.Spec.Cluster, why)}, nil
}
