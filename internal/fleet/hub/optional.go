package hub

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// Optional caches a kind of Cluster API's, whose CRD may come, go, or change its
// versions at any time. The manager's cache needs a kind to be there from the start.
type Optional struct {
	client    dynamic.Interface
	resource  schema.GroupResource
	namespace string
	trim      func(metav1.Object)

	// objects is nil until it is known what there is, and empty if the kind is not served.
	objects  atomic.Pointer[cache.Indexer]
	mu       sync.Mutex
	handlers []func(*unstructured.Unstructured)
}

// Follow adds a cache to the manager. It keeps of each object what trim leaves.
func (h *Hub) Follow(group, plural string, trim func(metav1.Object)) (*Optional, error) {
	untyped, err := dynamic.NewForConfigAndClient(h.Manager.GetConfig(), h.Manager.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	o := &Optional{client: untyped, resource: schema.GroupResource{Group: group, Resource: plural}, namespace: h.Namespace, trim: trim}
	return o, h.Manager.Add(o)
}

func (o *Optional) Source(requests handler.MapFunc) source.Source {
	return source.Func(func(ctx context.Context, q queue) error {
		o.OnChange(func(changed *unstructured.Unstructured) {
			for _, request := range requests(ctx, changed) {
				q.Add(request)
			}
		})
		return nil
	})
}

// OnChange has handle called with each object that comes, changes or goes.
func (o *Optional) OnChange(handle func(*unstructured.Unstructured)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.handlers = append(o.handlers, handle)
}

func (o *Optional) notify(changed any) {
	if gone, ok := changed.(cache.DeletedFinalStateUnknown); ok {
		changed = gone.Obj
	}
	o.mu.Lock()
	handlers := o.handlers
	o.mu.Unlock()
	if changed, ok := changed.(*unstructured.Unstructured); ok {
		for _, handle := range handlers {
			handle(changed)
		}
	}
}

// List returns a namespace's objects, which must not be changed, or ErrBehind.
func (o *Optional) List(namespace string) (all []*unstructured.Unstructured, _ error) {
	objects := o.objects.Load()
	if objects == nil {
		return nil, ErrBehind
	}
	err := cache.ListAllByNamespace(*objects, namespace, labels.Everything(), func(one any) { all = append(all, one.(*unstructured.Unstructured)) })
	return all, err
}

// Get is List for one object. It returns nil if there is none.
func (o *Optional) Get(namespace, name string) (*unstructured.Unstructured, error) {
	objects := o.objects.Load()
	if objects == nil {
		return nil, ErrBehind
	}
	stored, _, err := (*objects).GetByKey(namespace + "/" + name)
	found, _ := stored.(*unstructured.Unstructured)
	return found, err
}

func (o *Optional) inform(resource schema.GroupVersionResource, namespace, fields string, changed func(any)) cache.SharedIndexInformer {
	informer := dynamicinformer.NewFilteredDynamicInformer(o.client, resource, namespace, 0,
		cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}, func(l *metav1.ListOptions) { l.FieldSelector = fields }).Informer()
	// It fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, now any) { changed(now) }, DeleteFunc: changed})
	return informer
}

func (o *Optional) Start(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	changed := make(chan struct{}, 1)
	crds := o.inform(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
		"", "metadata.name="+o.resource.String(), func(any) {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	running.Go(func() { crds.RunWithContext(ctx) })
	for synced := cache.WaitForCacheSync(ctx.Done(), crds.HasSynced); synced && ctx.Err() == nil; {
		version := servedVersion(crds.GetStore())
		following, stop := context.WithCancel(ctx)
		running.Go(func() { o.follow(following, version) })
		for ctx.Err() == nil && servedVersion(crds.GetStore()) == version {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		stop()
	}
	return nil
}

func servedVersion(crds cache.Store) string {
	for _, stored := range crds.List() {
		crd, _ := stored.(*unstructured.Unstructured)
		for _, version := range member.Versions() {
			if plan.Serves(crd.Object, version) && slices.ContainsFunc(object.Maps(crd.Object, "status", "conditions"), func(c map[string]any) bool {
				return object.String(c, "type") == "Established" && object.String(c, "status") == "True"
			}) {
				return version
			}
		}
	}
	return ""
}

// follow replaces the objects once it has all of them. Until then the old ones stand: unknown is not absent.
func (o *Optional) follow(ctx context.Context, version string) {
	informer := o.inform(o.resource.WithVersion(version), o.namespace, "", o.notify)
	if version != "" {
		_ = informer.SetTransform(func(cached any) (any, error) { // It has not started.
			if whole, ok := cached.(metav1.Object); ok {
				o.trim(whole)
			}
			return cached, nil
		})
		var running sync.WaitGroup
		defer running.Wait()
		running.Go(func() { informer.RunWithContext(ctx) })
		if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			return
		}
	}
	o.mu.Lock()
	all := informer.GetIndexer().List()
	if old := o.objects.Load(); old != nil {
		all = append(all, (*old).List()...)
	}
	if ctx.Err() == nil {
		o.objects.Store(new(informer.GetIndexer()))
	}
	o.mu.Unlock()
	for _, one := range all {
		o.notify(one)
	}
}
