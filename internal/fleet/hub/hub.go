// Package hub is what the fleet's reconcilers share: the management cluster, and the goroutines that outlive a reconcile.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	registry "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/management"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/revision"
)

type Options struct {
	// Namespace, if set, is the only one that is served.
	Namespace string
	// AllowedHosts is as in fetch.Tenant.
	AllowedHosts []string
	// Plugins are the credential plugins that kubeconfigs may use.
	Plugins []member.Plugin
	// Shard counts from 0, and is below Shards. Shard 0 also runs the rollouts.
	Shard, Shards int
	// Backstop is as in keeper.Keeper.
	Backstop  time.Duration
	UserAgent string
}

func (o Options) ManagerOptions() manager.Options {
	options := manager.Options{LeaderElectionID: fmt.Sprintf("garboard-shard-%d", o.Shard)}
	options.Cache.DefaultTransform = func(cached any) (any, error) {
		if partial, ok := cached.(*metav1.PartialObjectMetadata); ok {
			member.Trim(partial)
		}
		return cache.TransformStripManagedFields()(cached)
	}
	if o.Namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{o.Namespace: {}}
	}
	return options
}

// Hub is the management cluster.
type Hub struct {
	Options
	Manager manager.Manager
	// Client reads from the cache, which has only the metadata of Secrets and ConfigMaps. Live asks the server.
	Client  client.Client
	Live    client.Reader
	Sources revision.Sources
	// Clusters holds Cluster API's.
	Clusters *Optional
	// Management follows the objects that add-ons take values from.
	Management *management.Watcher
	Tasks      *Tasks
	// Repairs counts by set. A label for the cluster would make a series for each of thousands.
	Repairs *prometheus.CounterVec

	events events.AnnotatedEventRecorder
	// wide is closed once ClusterAddonSets are served.
	wide chan struct{}
}

// New adds the hub's caches and tasks to a manager.
func New(ctx context.Context, m manager.Manager, opts Options) (_ *Hub, err error) {
	h := &Hub{
		Options: opts, Manager: m, Client: m.GetClient(), Live: m.GetAPIReader(), events: m.GetEventRecorder("garboard"),
		Sources: revision.Sources{Reader: m.GetAPIReader(), AllowedHosts: opts.AllowedHosts}, Tasks: &Tasks{},
		Repairs: promauto.With(registry.Registry).NewCounterVec(prometheus.CounterOpts{
			Name: "garboard_repairs_total", Help: "The objects that were put right after someone else had changed or deleted them.",
		}, []string{"namespace", "set"}),
	}
	h.Tasks.ctx, h.Tasks.stop = context.WithCancel(ctx)
	h.Management = &management.Watcher{API: h.Live, Namespace: opts.Namespace, Go: h.Tasks.Go}
	h.Management.Metadata, err = metadata.NewForConfigAndClient(m.GetConfig(), m.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	h.Clusters, err = h.Follow(member.ClusterKind().Group, "clusters", member.Trim)
	return h, errors.Join(err, m.Add(h.Tasks), h.awaitWide(ctx))
}

func partial(kind string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind}}
}

// Metadata returns a Secret's or ConfigMap's from the cache. It is empty if there is none.
func (h *Hub) Metadata(ctx context.Context, kind, namespace, name string) (*metav1.PartialObjectMetadata, error) {
	found := partial(kind)
	return found, client.IgnoreNotFound(h.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, found))
}

// Version changes whenever a set's spec or one of its sources does.
func (h *Hub) Version(ctx context.Context, set metav1.Object, namespace string, sources []revision.Reference) (string, error) {
	versions := []string{fmt.Sprint(set.GetUID(), " ", set.GetGeneration())}
	for _, ref := range sources {
		found, err := h.Metadata(ctx, ref.Kind, namespace, ref.Name)
		if err != nil {
			return "", err
		}
		versions = append(versions, found.ResourceVersion)
	}
	return strings.Join(versions, " "), nil
}

// Members takes the empty namespace for all.
func (h *Hub) Members(ctx context.Context, namespace string) ([]member.Member, error) {
	clusters, err := h.Clusters.List(namespace)
	if err != nil {
		return nil, err
	}
	members, err := member.In(ctx, h.Client, namespace, clusters)
	for i := range members {
		err = cmp.Or(err, h.label(ctx, &members[i]))
	}
	return members, err
}

// Member returns nil if there is no such cluster.
func (h *Hub) Member(ctx context.Context, key types.NamespacedName) (*member.Member, error) {
	cluster, unknown := h.Clusters.Get(key.Namespace, key.Name)
	secret, err := h.Metadata(ctx, "Secret", key.Namespace, key.Name)
	if m := member.Of(cluster, secret); m != nil {
		return m, cmp.Or(err, h.label(ctx, m))
	}
	return nil, cmp.Or(unknown, err)
}

// Bindings lists from the cache, without copying. They must not be changed.
func (h *Hub) Bindings(ctx context.Context, namespace string, which client.ListOption) []v1alpha1.AddonBinding {
	var all v1alpha1.AddonBindingList
	_ = h.Client.List(ctx, &all, client.InNamespace(namespace), which, client.UnsafeDisableDeepCopy) // The cache fails only as it stops.
	return all.Items
}

// ByClusterUID is the index of BindingsOn.
const ByClusterUID = "clusterUID"

// BindingsOn lists the bindings of every entry, in any namespace, that has led to the cluster with this UID.
func (h *Hub) BindingsOn(ctx context.Context, uid string) []v1alpha1.AddonBinding {
	return h.Bindings(ctx, "", client.MatchingFields{ByClusterUID: uid})
}

func (h *Hub) ClustersOf(ctx context.Context, namespace string, which client.ListOption) (requests []reconcile.Request) {
	for _, b := range h.Bindings(ctx, namespace, which) {
		requests = append(requests, Request(b.Namespace, b.Spec.Cluster)...)
	}
	return requests
}

func OfSet(label string) client.ListOption { return client.MatchingLabels{v1alpha1.LabelSet: label} }

// Event is what to tell the users of an object.
type Event struct {
	Reason, Note string
	Warning      bool
	// Related is another object that it concerns. It and Annotations are optional.
	Related     runtime.Object
	Annotations map[string]string
}

// Emit does not wait for the server.
func (h *Hub) Emit(about runtime.Object, e Event) {
	kind := corev1.EventTypeNormal
	if e.Warning {
		kind = corev1.EventTypeWarning
	}
	h.events.AnnotatedEventf(about, e.Related, e.Annotations, kind, e.Reason, "Reconcile", "%s", conditions.Clip(e.Note, conditions.MaxNote))
}
