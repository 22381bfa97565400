package life

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
)

func clusterOf(machine *unstructured.Unstructured) string {
	return object.String(machine.Object, "metadata", "labels", "cluster.x-k8s.io/cluster-name")
}

// machines caches Cluster API's from the first time that a Cluster needs them. Until then the controller needs no right to them.
type machines struct {
	hub  *hub.Hub
	wake func(types.NamespacedName)

	mu    sync.Mutex
	cache *hub.Optional
}

func (m *machines) follow(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cache != nil {
		return nil
	}
	// A cache would only log that it is forbidden, and never fill.
	for _, version := range member.Versions() {
		probe := &metav1.PartialObjectMetadataList{}
		probe.SetGroupVersionKind(machineKind().WithVersion(version))
		err := m.hub.Live.List(ctx, probe, client.InNamespace(m.hub.Namespace), client.Limit(1))
		if err == nil {
			break
		}
		if !meta.IsNoMatchError(err) {
			return err
		}
	}
	cache, err := m.hub.Follow(machineKind().Group, "machines", trimMachine)
	if err != nil {
		return err
	}
	cache.OnChange(func(changed *unstructured.Unstructured) {
		if cluster := clusterOf(changed); cluster != "" {
			m.wake(types.NamespacedName{Namespace: changed.GetNamespace(), Name: cluster})
		}
	})
	m.cache = cache
	return nil
}

func trimMachine(o metav1.Object) {
	o.SetManagedFields(nil)
	if machine, ok := o.(*unstructured.Unstructured); ok {
		maps.DeleteFunc(machine.Object, func(field string, _ any) bool { return field == "spec" || field == "status" })
	}
}

// of returns none until they are followed.
func (m *machines) of(cluster types.NamespacedName) ([]*unstructured.Unstructured, error) {
	m.mu.Lock()
	cache := m.cache
	m.mu.Unlock()
	if cache == nil {
		return nil, nil
	}
	all, err := cache.List(cluster.Namespace)
	return slices.DeleteFunc(all, func(machine *unstructured.Unstructured) bool {
		return clusterOf(machine) != cluster.Name
	}), err
}

// hookMachines gives machineHook to the Cluster's Machines that want it, and takes it from the others. With nil, none wants it.
func (v *visit) hookMachines(ctx context.Context, wants func(machine *unstructured.Unstructured) bool) error {
	all, err := v.machines.of(v.NamespacedName)
	if _, marked := v.mark(annotationTimeout); err != nil && marked {
		return err
	}
	var writes errgroup.Group
	writes.SetLimit(hub.WritesAtOnce)
	for _, machine := range all {
		var value *string
		if wants != nil && wants(machine) {
			value = new("garboard")
		}
		changed, differs := withAnnotations(machine, map[string]*string{machineHook: value})
		switch {
		case differs && !v.live:
			// A Machine that goes with its Cluster may show here before the Cluster's deletion does.
			return errCached
		case differs:
			writes.Go(func() error {
				return client.IgnoreNotFound(v.hub.Client.Patch(ctx, changed, client.MergeFrom(machine)))
			})
		}
	}
	return writes.Wait()
}
