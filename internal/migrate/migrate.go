// Package migrate moves a CRD's objects out of the API versions that its next manifest drops.
package migrate

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/crd"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/work"
)

// storageUptake is how long the API servers of a cluster may go on storing in the earlier version. They give no sign of it.
const storageUptake = 5 * time.Second

// Run does what it can, and returns nil once the item's manifest can be applied. Each step can be repeated.
func Run(ctx context.Context, e *explain.Explainer, it *work.Item) *outcome.Blocker {
	m := migration{explain: e, client: e.Cluster.Client, it: it, target: crd.StorageVersion(it.Content())}
	b := m.run(ctx)
	if b.HasCode(apierror.KindMissing.Code()) {
		return m.waiting()
	}
	if b != nil && !b.HasCode(diag.Migrating) {
		b.Detail = phrase.Sentence("its objects are being moved out of version "+phrase.Some(it.Migrate, 3)) + " " + b.Detail
	}
	return b
}

type migration struct {
	explain *explain.Explainer
	client  *cluster.Client
	it      *work.Item
	// target is the version that objects move to.
	target string
}

func (m migration) waiting() *outcome.Blocker {
	return outcome.Block(diag.Needs(diag.Transient, diag.Migrating, "the API server to store the objects of "+m.it.ID.String()+" in "+m.target))
}

func (m migration) dropped(version string) bool { return slices.Contains(m.it.Migrate, version) }

func (m migration) run(ctx context.Context) *outcome.Blocker {
	it := m.it
	live, err := m.client.Get(ctx, it.Resource, it.ID, cluster.Full)
	switch {
	case err != nil:
		return m.explain.Error(ctx, it.ID, err)
	case live == nil:
		return explain.Changed()
	case crd.StorageVersion(live.Content) != m.target:
		return m.bridge(ctx, live)
	}
	resource := crd.ListableAs(live.Content, m.target)
	objects, err := m.client.List(ctx, cluster.Query{Resource: resource})
	if err != nil {
		return m.explain.Other(ctx, err)
	}
	stored := object.Strings(live.Content, "status", "storedVersions")
	rewrite := slices.ContainsFunc(stored, m.dropped)
	if it.WroteAt.IsZero() {
		it.WroteAt = time.Now() // An earlier run may have just been killed.
	}
	if rewrite && len(objects) > 0 && time.Since(it.WroteAt) < storageUptake {
		return m.waiting()
	}
	if b := m.rewrite(ctx, resource, objects, rewrite); b != nil || !rewrite {
		return b
	}
	status := map[string]any{"storedVersions": []string{m.target}}
	it.Live, err = m.client.SetStatus(ctx, cluster.Write{Resource: it.Resource, ID: it.ID, Manager: it.Manager()}, live, status)
	if err != nil {
		it.Live = live
		return m.explain.Error(ctx, it.ID, err)
	}
	if len(objects) > 0 {
		it.Outcome.Note("has " + phrase.Count(len(objects), "object") + " moved to version " + m.target)
	}
	return nil
}

// bridge gives the live CRD the target as its storage version, and leaves the rest as it is.
func (m migration) bridge(ctx context.Context, live *cluster.Live) *outcome.Blocker {
	it := m.it
	var versions []any
	for _, version := range object.Maps(live.Content, "spec", "versions") {
		if object.String(version, "name") != m.target {
			version = maps.Clone(version)
			version["storage"] = false
			versions = append(versions, version)
		}
	}
	versions = append(versions, crd.Version(it.Content(), m.target))
	body := map[string]any{"metadata": map[string]any{"resourceVersion": live.ResourceVersion}, "spec": map[string]any{"versions": versions}}
	if _, err := m.client.Merge(ctx, cluster.Write{Resource: it.Resource, ID: it.ID, Manager: it.Manager(), Body: body}); err != nil {
		return m.explain.Error(ctx, it.ID, err)
	}
	it.WroteAt = time.Now()
	return m.waiting()
}

// rewrite has managedFields name the target. Any write, even one that changes nothing, stores an object in the storage version.
func (m migration) rewrite(ctx context.Context, resource object.Resource, objects []*cluster.Live, all bool) *outcome.Blocker {
	var mu sync.Mutex
	var worst *outcome.Blocker
	cluster.Each(objects, func(live *cluster.Live) {
		id := resource.ID(live.Namespace, live.Name)
		err := m.rewriteOne(ctx, resource, live, all)
		if err != nil && !apierror.IsAbsent(err, id.Name) {
			b := m.explain.Error(ctx, id, err)
			b.Detail = "That is for " + id.String() + ". " + b.Detail
			mu.Lock()
			defer mu.Unlock()
			worst = b
		}
	})
	return worst
}

func (m migration) rewriteOne(ctx context.Context, resource object.Resource, live *cluster.Live, always bool) error {
	id := resource.ID(live.Namespace, live.Name)
	// A controller may write status so often that a whole pass is too long to go without.
	for live != nil {
		managed, moved := live.Managed().InVersion(resource.GroupVersion(), m.dropped)
		if !moved && !always {
			return nil
		}
		_, err := m.client.SetManaged(ctx, cluster.Write{Resource: resource, ID: id, Manager: m.it.Manager()}, live, managed)
		if !apierror.Is(err, apierror.Stale) {
			return err
		}
		live, err = m.client.Get(ctx, resource, id, cluster.Metadata)
		if err != nil {
			return err
		}
	}
	return nil
}
