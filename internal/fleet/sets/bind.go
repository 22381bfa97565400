package sets

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/hub"
)

// expectations holds the writes that the cache has yet to show. A decision made without them could change too many clusters at once.
type expectations struct {
	mu       sync.Mutex
	versions map[types.UID]string
	at       time.Time
}

func (e *expectations) expect(o client.Object, err error) error {
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.versions == nil {
		e.versions = map[types.UID]string{}
	}
	e.versions[o.GetUID()] = o.GetResourceVersion()
	e.at = time.Now()
	return nil
}

func (e *expectations) observe(o client.Object) {
	if order, err := resourceversion.CompareResourceVersion(o.GetResourceVersion(), e.versions[o.GetUID()]); err != nil || order >= 0 {
		delete(e.versions, o.GetUID())
	}
}

func (s *scope) readBindings(ctx context.Context) error {
	s.bindings = map[string]*v1alpha1.AddonBinding{}
	for _, b := range s.hub.Bindings(ctx, s.set.Namespace, hub.OfSet(s.set.Name)) {
		s.writes.observe(&b)
		switch {
		case b.Name != s.owner.BindingName(b.Spec.Cluster):
		case s.owner.Owns(&b):
			s.bindings[s.set.ClusterOf(&b)] = &b
		default:
			s.strays = append(s.strays, &b)
		}
	}
	s.writes.observe(s.set.Object)
	if len(s.writes.versions) > 0 && s.now.Sub(s.writes.at) < cacheLag {
		return hub.ErrBehind
	}
	clear(s.writes.versions)
	return nil
}

// assign puts the rollout's decision into the bindings, keeps their finalizers in step with the policy, and returns those to write.
func (s *scope) assign(specs map[string]v1alpha1.AddonBindingSpec) (changed []*v1alpha1.AddonBinding) {
	deletes := s.set.Spec.DeletionPolicy == v1alpha1.DeletionDelete
	for _, m := range s.members {
		name := s.nameOf(m)
		b, exists := s.bindings[name]
		spec, assigned := specs[name]
		switch {
		case exists && b.DeletionTimestamp == nil && (assigned || deletes != slices.Contains(b.Finalizers, v1alpha1.FinalizerPrune)):
			b = b.DeepCopy()
		case !exists && assigned:
			b = s.owner.NewBinding(m.NamespacedName)
		default:
			continue
		}
		metav1.SetMetaDataAnnotation(&b.ObjectMeta, annotationInventoryNamespace, inventoryNamespaceOf(b, s.set))
		setFinalizer(b, deletes)
		if assigned {
			spec.Set, spec.SetKind, spec.Cluster = b.Spec.Set, b.Spec.SetKind, b.Spec.Cluster
			b.Spec = spec
		}
		s.bindings[name] = b
		changed = append(changed, b)
	}
	return changed
}

func (s *scope) bind(ctx context.Context, changed []*v1alpha1.AddonBinding) error {
	var writes errgroup.Group
	writes.SetLimit(hub.WritesAtOnce)
	for _, b := range changed {
		writes.Go(func() error {
			if b.UID != "" {
				return s.writes.expect(b, s.hub.Client.Update(ctx, b))
			}
			return s.writes.expect(b, s.hub.Client.Create(ctx, b))
		})
	}
	return writes.Wait()
}

// unbind deletes the bindings of some clusters, and the strays. Whether their objects go too is decided where the cluster is kept.
func (s *scope) unbind(ctx context.Context, clusters []string) error {
	doomed := slices.Clone(s.strays)
	for _, name := range clusters {
		doomed = append(doomed, s.bindings[name])
	}
	var writes errgroup.Group
	writes.SetLimit(hub.WritesAtOnce)
	for _, b := range doomed {
		if b.DeletionTimestamp != nil {
			continue
		}
		writes.Go(func() error {
			b := b.DeepCopy()
			// The policy may have changed in the same edit as the selector.
			changed := s.owner.Owns(b) && setFinalizer(b, Prunes(s.set))
			if changed {
				if err := s.hub.Client.Update(ctx, b); err != nil {
					return err
				}
			}
			return client.IgnoreNotFound(s.hub.Client.Delete(ctx, b, client.Preconditions{UID: &b.UID}))
		})
	}
	return writes.Wait()
}
