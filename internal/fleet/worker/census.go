package worker

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

const (
	censusTimeout = 30 * time.Second
	censusProbe   = 8 * time.Second
)

// Count is one census of a cluster, or why there is none.
type Count struct {
	v1alpha1.Census
	// Began is the time that it speaks for, and Took how long it took.
	Began time.Time
	Took  time.Duration
	Err   error
}

// counter takes one census at a time, in the background.
type counter struct {
	mu   sync.Mutex
	busy bool
	last Count
}

// Count returns the last census. If that began before a time, another is begun, and the cluster is reconciled when it is there.
func (p *Pool) Count(c *Cluster, m member.Member, identities []Identity, since time.Time) (_ Count, fresh bool) {
	c.counter.mu.Lock()
	defer c.counter.mu.Unlock()
	last := c.counter.last
	fresh = !last.Began.IsZero() && !last.Began.Before(since)
	if fresh || c.counter.busy || c.config == nil {
		return last, fresh
	}
	c.counter.busy = true
	config := c.config
	awaiting := map[object.ID]string{}
	for _, w := range c.workers {
		w.mu.Lock()
		maps.Copy(awaiting, w.awaiting)
		w.mu.Unlock()
	}
	p.hub.Tasks.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(hub.Quiet(ctx, func() bool { return true }), censusTimeout)
		defer cancel()
		count := Count{Began: time.Now()}
		crash := parallel.Catch(func() { count.Census, count.Err = takeCensus(ctx, config, identities, awaiting) })
		if crash != nil {
			count.Err = crash
		}
		count.Took = time.Since(count.Began)
		c.counter.mu.Lock()
		c.counter.last, c.counter.busy = count, false
		c.counter.mu.Unlock()
		p.wake(m.NamespacedName)
	})
	return last, false
}

// takeCensus counts the pods of every add-on in the identities' inventories, and of the objects that are about to be adopted.
// What an identity may not read is left out.
func takeCensus(ctx context.Context, config *rest.Config, identities []Identity, awaiting map[object.ID]string) (census v1alpha1.Census, _ error) {
	for _, id := range identities {
		client, err := id.connect(config)
		if err != nil {
			return census, err
		}
		err = client.Probe(ctx, censusProbe)
		if err == nil {
			err = cmp.Or(unlessForbidden(countPods(ctx, client, id, awaiting, &census)), unlessForbidden(countNodes(ctx, client, &census)))
		}
		client.Close()
		if err != nil {
			return census, err
		}
	}
	slices.SortStableFunc(census.Workloads, func(a, b v1alpha1.Workload) int { return cmp.Compare(a.Name, b.Name) })
	census.Workloads = slices.CompactFunc(census.Workloads, func(a, b v1alpha1.Workload) bool { return a.Name == b.Name })
	return census, nil
}

func unlessForbidden(err error) error {
	if apierror.Is(err, apierror.Forbidden) {
		return nil
	}
	return err
}

func countPods(ctx context.Context, client *cluster.Client, id Identity, awaiting map[object.ID]string, census *v1alpha1.Census) error {
	store, err := inventory.Load(ctx, client, cmp.Or(id.InventoryNamespace, inventory.DefaultNamespace))
	if err != nil {
		return err
	}
	plurals := map[object.Kind]string{object.Deployment: "deployments", object.DaemonSet: "daemonsets", object.StatefulSet: "statefulsets"}
	var looks []*cluster.Look
	addons := maps.Clone(awaiting)
	for _, addon := range store.Addons() {
		for _, entry := range store.Entries(addon) {
			addons[entry.ID] = cmp.Or(addons[entry.ID], addon)
		}
	}
	for workload := range addons {
		if plural := plurals[workload.Type()]; plural != "" {
			resource := object.Resource{GroupVersionKind: workload.GroupKind().WithVersion("v1"), Plural: plural, Namespaced: true}
			looks = append(looks, &cluster.Look{Resource: resource, ID: workload, View: cluster.Full, Labelled: true})
		}
	}
	client.Observe(ctx, looks)
	for _, look := range looks {
		if err := unlessForbidden(look.Err); err != nil {
			return err
		}
		if look.Live != nil && !look.Live.Terminating() {
			pods := health.PodsOf(look.Live.Unstructured())
			census.Workloads = append(census.Workloads, v1alpha1.Workload{
				Name: look.ID.String(), Addon: addons[look.ID], Generation: look.Live.Generation, Wanted: int32(pods.Wanted), Ready: int32(pods.Ready), Manual: pods.Manual,
			})
		}
	}
	return nil
}

func countNodes(ctx context.Context, client *cluster.Client, census *v1alpha1.Census) error {
	if census.ReadyNodes+census.UnreadyNodes > 0 {
		return nil
	}
	resource := object.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Node"}, Plural: "nodes"}
	nodes, err := client.List(ctx, cluster.Query{Resource: resource, View: cluster.Full})
	isReady := func(c map[string]any) bool {
		return object.String(c, "type") == "Ready" && object.String(c, "status") == "True"
	}
	for _, node := range nodes {
		if slices.ContainsFunc(object.Maps(node.Content, "status", "conditions"), isReady) {
			census.ReadyNodes++
		} else {
			census.UnreadyNodes++
		}
	}
	return err
}
