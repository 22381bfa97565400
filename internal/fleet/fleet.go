// Package fleet is the controller that keeps AddonSets on many clusters.
//
// It has two halves, which meet only in AddonBindings. One makes revisions and
// assigns them to clusters. The other, which can be sharded, keeps each cluster
// at what it is assigned. No reconciler ever waits for a cluster or a source.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/crs"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/revision"
)

// Options shape a controller.
type Options struct {
	// Namespace, if set, is the only one that is served.
	Namespace string
	// AllowedHosts is as in fetch.Tenant.
	AllowedHosts []string
	// Shard counts from 0, and is below Shards. Shard 0 also runs the rollouts.
	Shard, Shards int
	// Backstop is as in keeper.Keeper.
	Backstop  time.Duration
	UserAgent string
}

// Scheme holds the kinds that are read and written on the management cluster.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	_ = errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)) // They only register types.
	return scheme
}

// Manager returns what the controller needs of its manager.
func (o Options) Manager() manager.Options {
	options := manager.Options{LeaderElectionID: fmt.Sprintf("garboard-shard-%d", o.Shard)}
	options.Cache.DefaultTransform = func(cached any) (any, error) {
		if partial, ok := cached.(*metav1.PartialObjectMetadata); ok {
			member.Trim(partial)
		} else if whole, ok := cached.(metav1.Object); ok {
			whole.SetManagedFields(nil)
		}
		return cached, nil
	}
	if o.Namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{o.Namespace: {}}
	}
	return options
}

// ShardOf is stable across releases, so that shards of two releases agree during an upgrade.
func ShardOf(cluster types.NamespacedName, shards int) int {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(cluster.String()))
	sum := hash.Sum64()
	return int((sum>>32 ^ sum) % uint64(shards)) // FNV's low bits mix poorly.
}

// fleet is what the two halves share.
type fleet struct {
	Options
	// client reads from the cache, which has only the metadata of Secrets and ConfigMaps. live asks the server.
	client  client.Client
	live    client.Reader
	events  events.AnnotatedEventRecorder
	sources revision.Sources
	// These hold Cluster API's Clusters, ClusterResourceSets and ClusterResourceSetBindings.
	capi, resourceSets, resourceBindings *optional
	tasks                                *tasks
	metrics                              *metrics
}

// Setup adds the controller to a manager.
func Setup(ctx context.Context, m manager.Manager, opts Options) error {
	f := &fleet{
		Options: opts, client: m.GetClient(), live: m.GetAPIReader(), events: m.GetEventRecorder("garboard"),
		sources: revision.Sources{Reader: m.GetAPIReader(), AllowedHosts: opts.AllowedHosts}, tasks: newTasks(ctx),
	}
	kind := v1alpha1.GroupVersion().WithKind("AddonBinding")
	_, err := m.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return fmt.Errorf("looking for Garboard's CRDs, which `garboard install --crds-only` applies: %w", err)
	}
	untyped, err := dynamic.NewForConfigAndClient(m.GetConfig(), m.GetHTTPClient())
	if err != nil {
		return err
	}
	follow := func(group, plural string, trim func(metav1.Object)) *optional {
		return &optional{client: untyped, resource: schema.GroupResource{Group: group, Resource: plural}, namespace: opts.Namespace, trim: trim}
	}
	// These two are written back, so they stay whole.
	whole := func(o metav1.Object) { o.SetManagedFields(nil) }
	f.resourceSets, f.resourceBindings = follow(crs.Group, "clusterresourcesets", whole), follow(crs.Group, "clusterresourcesetbindings", whole)
	f.capi = follow(member.ClusterKind().Group, "clusters", member.Trim)
	if f.metrics, err = newMetrics(); err != nil {
		return err
	}
	if err := errors.Join(m.Add(f.tasks), m.Add(f.capi), m.Add(f.resourceSets), m.Add(f.resourceBindings), setUpClusters(ctx, m, f)); err != nil || opts.Shard > 0 {
		return err
	}
	return errors.Join(setUpSets(m, f), setUpTakeovers(m, f))
}

// An Event's note holds 1 kB.
const longestNote = 1000

type event struct {
	reason, note string
	warning      bool
	// target is the object that it concerns, and addon has that. Both are optional.
	target *corev1.ObjectReference
	addon  string
}

func (f *fleet) emit(about runtime.Object, e event) {
	kind := corev1.EventTypeNormal
	if e.warning {
		kind = corev1.EventTypeWarning
	}
	var related runtime.Object
	if e.target != nil {
		related = e.target
	}
	var annotations map[string]string
	if e.addon != "" {
		annotations = map[string]string{v1alpha1.AnnotationAddon: e.addon}
	}
	f.events.AnnotatedEventf(about, related, annotations, kind, e.reason, "Reconcile", "%s", clip(e.note, longestNote))
}

// tasks owns the goroutines that outlive a reconcile. The Lease is given up only when they have ended.
type tasks struct {
	ctx     context.Context
	stop    context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

func newTasks(ctx context.Context) *tasks {
	t := &tasks{}
	t.ctx, t.stop = context.WithCancel(ctx)
	return t
}

// Start implements manager.Runnable.
func (t *tasks) Start(ctx context.Context) error {
	<-ctx.Done()
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	t.running.Wait()
	return nil
}

// run starts do, unless all is ending, and returns what stops it.
func (t *tasks) run(do func(context.Context)) context.CancelFunc {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, cancel := context.WithCancel(t.ctx)
	if ctx.Err() == nil {
		t.running.Go(func() {
			defer cancel()
			do(ctx)
		})
	}
	return cancel
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// waker lets a task ask for a reconcile.
type waker struct{ queue queue }

// source gets the queue before the first reconcile, and so before any task.
func (w *waker) source() source.Source {
	return source.Func(func(_ context.Context, q queue) error {
		w.queue = q
		return nil
	})
}

func (w *waker) wake(key types.NamespacedName) { w.queue.Add(reconcile.Request{NamespacedName: key}) }
