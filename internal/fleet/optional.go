package fleet

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// optional caches a kind of Cluster API's, whose CRD may come, go, or change its
// versions at any time. The manager's cache needs a kind to be there from the start.
type optional struct {
	client    dynamic.Interface
	resource  schema.GroupResource
	namespace string
	trim      func(metav1.Object)

	mu sync.Mutex
	// objects is nil until it is known what there is, and empty if the kind is not served.
	objects  cache.Indexer
	handlers []func(*unstructured.Unstructured)
}

// source turns each change into requests.
func (o *optional) source(requests func(context.Context, *unstructured.Unstructured) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, q queue) error {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.handlers = append(o.handlers, func(changed *unstructured.Unstructured) {
			for _, request := range requests(ctx, changed) {
				q.Add(request)
			}
		})
		return nil
	})
}

func (o *optional) notify(changed any) {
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

// find returns a namespace's objects, or the one of a name. They must not be changed.
func (o *optional) find(namespace, name string) (all []*unstructured.Unstructured, known bool) {
	o.mu.Lock()
	objects := o.objects
	o.mu.Unlock()
	if objects == nil {
		return nil, false
	}
	// A store in memory has no errors.
	found := make([]any, 1)
	if name == "" {
		found, _ = objects.ByIndex(cache.NamespaceIndex, namespace)
	} else {
		found[0], _, _ = objects.GetByKey(namespace + "/" + name)
	}
	for _, one := range found {
		if u, ok := one.(*unstructured.Unstructured); ok {
			all = append(all, u)
		}
	}
	return all, true
}

func (o *optional) inform(resource schema.GroupVersionResource, namespace, fields string, changed func(any)) cache.SharedIndexInformer {
	informer := dynamicinformer.NewFilteredDynamicInformer(o.client, resource, namespace, 0,
		cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}, func(l *metav1.ListOptions) { l.FieldSelector = fields }).Informer()
	// It fails only on an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, now any) { changed(now) }, DeleteFunc: changed})
	return informer
}

// Start implements manager.Runnable.
func (o *optional) Start(ctx context.Context) error {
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
func (o *optional) follow(ctx context.Context, version string) {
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
	if o.objects != nil {
		all = append(all, o.objects.List()...)
	}
	if ctx.Err() == nil {
		o.objects = informer.GetIndexer()
	}
	o.mu.Unlock()
	for _, one := range all {
		o.notify(one)
	}
}
