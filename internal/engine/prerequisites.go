package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/prune"
	"garboard.dev/garboard/internal/work"
)

// prerequisites judges, for one pass, how far the objects that others wait for have come.
type prerequisites struct {
	state   *work.State
	explain *explain.Explainer
	outside parallel.Memo[object.ID, *outcome.Blocker]
}

// needs lists the edges of an item that hold in this run.
func needs(state *work.State, it *work.Item) []plan.Edge {
	lapsed := func(edge plan.Edge) bool {
		// What was applied has had its turn. Its repair must not wait for one pod of the CNI.
		forHealth := edge.Need == plan.Ready || edge.On.Members == plan.Ready
		switch {
		case edge.OnUpgrade && !state.Store.Release(it.Addon).Upgrading():
			return true
		case edge.OnHooks && state.Store.Release(it.Addon).Stage == inventory.Done:
			return true
		}
		return (forHealth || edge.OnHooks) && it.Drift != work.NoDrift
	}
	if !slices.ContainsFunc(it.Needs, lapsed) {
		return it.Needs
	}
	return slices.DeleteFunc(slices.Clone(it.Needs), lapsed)
}

func (p *prerequisites) unmet(ctx context.Context, it *work.Item) *outcome.Blocker {
	var worst *outcome.Blocker
	note := func(b *outcome.Blocker) {
		// What waits outranks what is transient: it will still be there when that has passed.
		if b != nil && (worst == nil || b.Phase < worst.Phase) {
			worst = b
		}
	}
	for _, edge := range needs(p.state, it) {
		b := lacking(it, edge, p.state.Item(edge.On))
		if b != nil && edge.On.Addon != it.Addon {
			b.By = edge.On.Addon
		}
		note(b)
	}
	for _, id := range it.Awaits {
		if it.Drift == work.NoDrift {
			note(p.awaitOutside(ctx, it, id))
		}
	}
	if worst.In(diag.Failed) {
		it.Outcome.Action = outcome.Skipped
	}
	return worst
}

// lacking is nil if the item at the other end of an edge has come far enough.
func lacking(it *work.Item, edge plan.Edge, on *work.Item) *outcome.Blocker {
	need := edge.Need
	if (edge.OnCreate && it.Live != nil) || (edge.OnUpdate && it.Live == nil) || (need == plan.Present && on.Live != nil) {
		need = plan.Settled
	}
	switch {
	case on.Blocker.In(diag.Transient):
		return on.Blocker.Inherited()
	case need == plan.Settled:
		return nil
	case on.Blocker.In(diag.Failed) && on.Outcome.Action != outcome.Skipped:
		return explain.DependencyFailed(on.ID.String())
	case on.Blocker != nil:
		return on.Blocker.Inherited()
	case need == plan.Serving && time.Since(on.WroteAt) < apply.AdmissionUptake:
		return outcome.Block(diag.Needs(diag.Transient, diag.HookStarting, on.ID.String()+", which the API server is still taking up"))
	case need != plan.Ready || on.Passes():
		return nil
	case !on.Judged:
		return outcome.Block(diag.Needs(diag.Transient, diag.NotReady, on.ID.String()+" to be ready"))
	case on.Unready.Code == diag.OutcomeUnknown && it.Barrier != "":
		return nil // A Job that came and went unseen must not hold a whole group up for ever.
	default:
		return explain.NeedsReady(on.ID, on.Unready)
	}
}

// awaitOutside is nil once an object that is not part of the run is ready.
func (p *prerequisites) awaitOutside(ctx context.Context, it *work.Item, ref object.ID) *outcome.Blocker {
	read := p.explain.Cluster
	resource, served := read.Kinds.Find(ref.GroupKind())
	if !served && ref.Group == "" {
		resource, served = read.Kinds.Elsewhere(ref.Kind)
	}
	id := resource.ID("", ref.Name)
	if resource.Namespaced {
		id.Namespace = cmp.Or(ref.Namespace, it.ID.Namespace)
	}
	absent := func(id object.ID) *outcome.Blocker {
		return explain.Waits(apierror.DependencyMissing.Code(), id.String()+", which does not exist", "Check "+object.AnnotationDependsOn+", or apply that object too.")
	}
	if !served || (resource.Namespaced && id.Namespace == "") {
		return absent(ref)
	}
	return p.outside.Get(id, func() *outcome.Blocker {
		view := cluster.View(!health.Inert(id.Type()))
		live, err := read.Client.Get(ctx, resource, id, view)
		switch {
		case err != nil:
			return p.explain.Error(ctx, id, err)
		case live == nil:
			return absent(id)
		case view == cluster.Metadata:
			return nil
		}
		unready := p.explain.Health(ctx, live, nil, live.CreationTimestamp.Time)
		if unready == nil || unready.HasCode(diag.Unreported) {
			return nil
		}
		return explain.NeedsReady(id, unready)
	})
}

// controllerUptake is how long a running controller takes to see a workload. Where none runs, no pod is about to be made.
const controllerUptake = 3 * time.Second

// awaitOwnPods keeps back a new webhook that would be asked to admit its own pods, until those are made.
func (p *prerequisites) awaitOwnPods(ctx context.Context, hook *work.Item) *outcome.Blocker {
	for _, edge := range hook.Needs {
		workload := p.state.Item(edge.On)
		if !edge.OnCreate || !prune.RollsOut(workload.ID) || !p.interceptsPods(hook, workload) {
			continue
		}
		live, _ := p.explain.Cluster.Get(ctx, workload.ID, cluster.Full)
		if live == nil || health.HasCurrentPod(live.Unstructured()) {
			continue
		}
		problem := diag.Needs(diag.Waiting, diag.NotReady, workload.ID.String()+" to make its pods, which the webhook would refuse")
		if time.Since(workload.WroteAt) < controllerUptake {
			problem.Phase = diag.Transient
		} else if !object.Has(live.Content, "status", "observedGeneration") {
			continue
		}
		return outcome.Block(problem.WithHint("Its Events say why it has none."))
	}
	return nil
}

func (p *prerequisites) interceptsPods(hook, workload *work.Item) bool {
	template := unstructured.Unstructured{Object: object.Map(workload.Content(), "spec", "template")}
	hooks := p.state.Plan.Interceptors(p.explain.Cluster.Kinds.Of(object.Pod), object.Pod.ID(workload.ID.Namespace, workload.ID.Name), template.GetLabels())
	return slices.ContainsFunc(hooks, func(h plan.Interceptor) bool { return h.Step == hook.Step })
}
