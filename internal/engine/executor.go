package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/dryrun"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/migrate"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/prune"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/work"
)

// executor is all that differs between a run on the cluster and a dry run.
type executor interface {
	writer() cluster.Writer
	// begin comes after preflight.
	begin(context.Context)
	// unmet returns the worst reason why an item's prerequisites keep it back.
	unmet(context.Context, *work.Item) *outcome.Blocker
	leave(*work.Item, apply.Decision)
	write(context.Context, *work.Item, apply.Verb) *outcome.Blocker
	// checkHealth returns the items whose health is known.
	checkHealth(context.Context, *healthCheck) []*work.Item
	// removed is told of each removal that the pass has dealt with.
	removed(*work.Removal)
}

// clusterExecutor writes for real, and so waits for what each write needs.
type clusterExecutor struct {
	prerequisites
	applier  *apply.Applier
	reserved *apply.Reservation

	mu sync.Mutex
	// heldCRDs holds, by add-on, what its workloads wait for.
	heldCRDs map[string]*outcome.Blocker
	// firstOfKind holds the outcome of the first write to each kind that discovery lacks.
	firstOfKind parallel.Memo[schema.GroupVersionKind, *outcome.Blocker]
}

func forCluster(state *work.State) func(*explain.Explainer) executor {
	return func(explainer *explain.Explainer) executor {
		e := &clusterExecutor{prerequisites: prerequisites{state: state, explain: explainer}, reserved: &apply.Reservation{State: state, Explain: explainer}}
		e.applier = apply.New(state, explainer, e.writer(), e.reserved)
		e.heldCRDs = map[string]*outcome.Blocker{}
		for _, it := range state.Items {
			if it.ID.Is(object.CRD) && it.Blocker.In(diag.Failed) {
				e.heldCRDs[it.Addon] = heldBy(it.ID, it.Blocker)
			}
		}
		return e
	}
}

func (e *clusterExecutor) writer() cluster.Writer { return e.explain.Cluster.Client }
func (e *clusterExecutor) begin(context.Context)  {}
func (e *clusterExecutor) removed(*work.Removal)  {}

func (e *clusterExecutor) checkHealth(ctx context.Context, check *healthCheck) []*work.Item {
	return check.run(ctx)
}

func (e *clusterExecutor) leave(it *work.Item, decision apply.Decision) {
	e.applier.Leave(it, decision)
}

func (e *clusterExecutor) write(ctx context.Context, it *work.Item, verb apply.Verb) *outcome.Blocker {
	if verb == apply.Create && plan.IsAdmission(it.ID.Type()) {
		if b := e.awaitOwnPods(ctx, it); b != nil {
			return b
		}
	}
	if b := e.awaitOwnCRDs(it); b != nil {
		return b
	}
	switch {
	case it.Live.Terminating():
	case it.Addresses().Allocates:
		if _, b := e.reserved.Addresses(ctx); b != nil {
			return b
		}
	case verb == apply.Create && e.interceptsInventory(it):
		// What has been applied is recorded while that is still possible. A failure shows at the end of the pass.
		cluster.Each(e.state.Loaded(), func(addon string) { _ = e.state.Store.Flush(ctx, addon) })
	}
	var b *outcome.Blocker
	if len(it.Migrate) > 0 {
		b = migrate.Run(ctx, e.explain, it)
	}
	if b == nil {
		b = e.writeIfServed(ctx, it, verb)
	}
	if it.ID.Is(object.CRD) && b != nil && !b.In(diag.Waiting) {
		e.mu.Lock()
		e.heldCRDs[it.Addon] = heldBy(it.ID, b)
		e.mu.Unlock()
	}
	warnOfHelm(e.state, it, fmt.Sprintf("Make Helm forget it: kubectl -n %s delete secret -l owner=helm,name=%s", it.HelmRelease.Namespace, it.HelmRelease.Name))
	return b
}

// writeIfServed lets one object find out whether the server has taken up a new CRD, where dozens would each be refused.
func (e *clusterExecutor) writeIfServed(ctx context.Context, it *work.Item, verb apply.Verb) *outcome.Blocker {
	kind := it.Resource.GroupVersionKind
	if _, served := e.explain.Cluster.Kinds.Nearest(kind); served {
		return e.applier.Write(ctx, it, verb)
	}
	first := false
	b := e.firstOfKind.Get(kind, func() *outcome.Blocker {
		first = true
		return e.applier.Write(ctx, it, verb)
	})
	switch {
	case first:
		return b
	case b.HasCode(apierror.KindMissing.Code()):
		return new(*b)
	}
	return e.applier.Write(ctx, it, verb)
}

func heldBy(id object.ID, b *outcome.Blocker) *outcome.Blocker {
	if b.In(diag.Failed) {
		return explain.DependencyFailed(id.String())
	}
	return b.Inherited()
}

// awaitOwnCRDs keeps an operator's upgrade back while that of its CRDs has failed or is under way. CRDs have their turn first.
// One that waits for something else holds nothing up: the operator may be its conversion webhook.
func (e *clusterExecutor) awaitOwnCRDs(it *work.Item) *outcome.Blocker {
	if !prune.RollsOut(it.ID) || it.Drift != work.NoDrift || !e.state.Store.Release(it.Addon).Upgrading() {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	b := e.heldCRDs[it.Addon]
	if b.In(diag.Failed) {
		it.Outcome.Action = outcome.Skipped
	}
	return b
}

// interceptsInventory reports whether an item registers a webhook that will judge our inventory too.
func (e *clusterExecutor) interceptsInventory(it *work.Item) bool {
	if !plan.IsAdmission(it.ID.Type()) {
		return false
	}
	id := object.ConfigMap.ID(e.state.InventoryNamespace, inventory.Name(it.Addon))
	hooks := e.state.Plan.Interceptors(e.explain.Cluster.Kinds.Of(object.ConfigMap), id, map[string]string{object.LabelInventory: "true"})
	return slices.ContainsFunc(hooks, func(h plan.Interceptor) bool { return h.Step == it.Step })
}

func warnOfHelm(state *work.State, it *work.Item, hint string) {
	if it.HelmRelease.Name != "" {
		state.Warn(diag.Problem{Message: "Helm still lists release " + it.HelmRelease.String() + ", and uninstalling it would delete the adopted objects", Hint: hint})
	}
}

// dryRunExecutor waits for nothing, and notes each change in place of making it.
type dryRunExecutor struct {
	state   *work.State
	explain *explain.Explainer
	applier *apply.Applier
	dryRun  *dryrun.Writer
	// secrets holds the live Secrets of the run as they were first seen.
	secrets map[object.ID]map[string]any
}

func forDryRun(state *work.State, client *cluster.Client) func(*explain.Explainer) executor {
	writer := &dryrun.Writer{Client: client}
	secrets := map[object.ID]map[string]any{}
	return func(explainer *explain.Explainer) executor {
		return newDryRunExecutor(state, explainer, writer, secrets)
	}
}

func newDryRunExecutor(state *work.State, explainer *explain.Explainer, writer *dryrun.Writer, secrets map[object.ID]map[string]any) executor {
	return &dryRunExecutor{state: state, explain: explainer, applier: apply.New(state, explainer, writer, nil), dryRun: writer, secrets: secrets}
}

func (e *dryRunExecutor) writer() cluster.Writer                                 { return e.dryRun }
func (e *dryRunExecutor) unmet(context.Context, *work.Item) *outcome.Blocker     { return nil }
func (e *dryRunExecutor) checkHealth(context.Context, *healthCheck) []*work.Item { return nil }

// begin finds the Secrets that the run would change or prune. The old side of a diff may hold copies of their values.
func (e *dryRunExecutor) begin(ctx context.Context) {
	for _, it := range e.state.Items {
		if it.ID.Is(object.Secret) && it.Role != plan.Memory && it.Live != nil && e.secrets[it.ID] == nil {
			e.secrets[it.ID] = it.Live.Content
		}
	}
	var looks []*cluster.Look
	for _, rm := range e.state.Removals {
		if rm.ID.Is(object.Secret) && e.secrets[rm.ID] == nil {
			looks = append(looks, &cluster.Look{Resource: e.explain.Cluster.Kinds.Of(object.Secret), ID: rm.ID, View: cluster.Full})
		}
	}
	e.dryRun.Client.Observe(ctx, looks)
	for _, look := range looks {
		if look.Live != nil {
			e.secrets[look.ID] = look.Live.Content
		}
	}
	e.explain.Hider.Replace(func() *redact.Values { return e.state.Input.Secrets(slices.Collect(maps.Values(e.secrets))...) })
}

func (e *dryRunExecutor) leave(it *work.Item, decision apply.Decision) {
	e.applier.Leave(it, decision)
	if decision == (apply.Decision{Verb: apply.Leave}) {
		explain.NoteHandEdits(&it.Outcome, it.Live)
	}
}

func (e *dryRunExecutor) write(ctx context.Context, it *work.Item, verb apply.Verb) *outcome.Blocker {
	b := e.applier.Preview(ctx, e.dryRun, it, verb)
	warnOfHelm(e.state, it, "Leave it as it is; apply says how to end it.")
	return b
}

func (e *dryRunExecutor) removed(rm *work.Removal) {
	if rm.Progress == work.Deleting {
		rm.Outcome.Change = redact.Manifest{}.HideChange(rm.ID, outcome.Change{Before: redact.Presentable(rm.ID, rm.Live.Content, nil)})
	}
}
