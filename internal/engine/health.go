package engine

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// checkHealth reads the health of every applied object that someone waits for.
func (p *pass) checkHealth(ctx context.Context) {
	if p.opts.DryRun {
		return
	}
	awaited := p.awaited()
	var items []*item
	var looks []*cluster.Look
	byItem := map[*item]*cluster.Look{}
	for _, it := range p.all() {
		switch kind := it.ID.Type(); {
		case it.hold != nil || (!p.opts.WaitReady && !awaited[it]):
		case it.Omitted || it.tolerated || (health.Inert(kind) && it.rule == nil):
			it.judged = true
		case it.ready() && it.rule == nil && (kind == object.CRD || kind == object.Job):
			// These stay ready. Anything else may break while the rest is awaited.
		default:
			byItem[it] = &cluster.Look{Resource: it.step.Resource, ID: it.ID, View: cluster.Full, Labelled: true}
			items, looks = append(items, it), append(looks, byItem[it])
		}
	}
	p.client.Observe(ctx, looks)
	each(items, func(it *item) { p.judgeHealth(ctx, it, byItem[it]) })
	for _, it := range p.all() {
		if it.judged && !it.borrowed() {
			p.announce(it.report(p.opts.WaitReady))
		}
	}
}

// awaited finds the items whose health keeps another back.
func (p *pass) awaited() map[*item]bool {
	awaited, seen := map[*item]bool{}, map[*item]bool{}
	var follow func(*item)
	follow = func(it *item) {
		if !it.open() || seen[it] {
			return
		}
		seen[it] = true
		for _, edge := range p.needs(it) {
			if on := p.item(edge.On); edge.On.Barrier != "" {
				follow(on)
			} else if edge.Need == plan.Ready {
				awaited[on] = true
			}
		}
	}
	for _, it := range p.all() {
		follow(it)
	}
	return awaited
}

func (p *pass) ruleFor(s *plan.Step) *health.Rule {
	for _, rule := range p.opts.Policies[s.Addon].Checks {
		if rule.Matches(s.ID) {
			return rule
		}
	}
	return nil
}

func (p *pass) judgeHealth(ctx context.Context, it *item, look *cluster.Look) {
	var unready *hold
	if look.Err != nil {
		unready = p.explain(ctx, &it.task, look.Err)
		if unready.standing == waiting {
			unready.standing = early // There is nothing to watch, so it is polled.
		}
	} else if job := p.followJob(ctx, it, look.Live); job != "" && (look.Live == nil || look.Live.Terminating()) {
		unready, it.Reason = goneJobHealth(job), goneJobReason(job)
	} else if look.Live == nil {
		it.hold, it.judged = newHold(early, "deleted", "someone deleted it after it was applied", "Run the same command again."), false
		return
	} else {
		unready = p.healthOf(ctx, look.Live, it.rule)
	}
	if ctx.Err() != nil {
		return // Half an explanation would replace a whole one.
	}
	if it.judged, it.unready = true, unready; look.Err == nil {
		it.live = look.Live
	}
}

// healthOf is nil for an object that is ready.
func (p *pass) healthOf(ctx context.Context, live *cluster.Live, rule *health.Rule) *hold {
	var verdict health.Verdict
	if rule != nil {
		verdict = rule.Of(whole(live))
	} else {
		verdict = p.verdict(ctx, live)
	}
	switch verdict.State {
	case health.Ready:
		return nil
	case health.Failed:
		return newHold(failed, codeUnhealthy, verdict.Reason, "")
	default:
		h := newHold(waiting, codeNotReady, verdict.Reason, "")
		if strings.HasSuffix(verdict.Reason, health.NoNodes) {
			h.Hint = "Join a node."
		}
		return h
	}
}

// verdict is the built-in judgement, fit to show.
func (p *pass) verdict(ctx context.Context, live *cluster.Live) health.Verdict {
	verdict := p.examine(ctx, live)
	verdict.Reason = p.hider.reason(live, verdict.Reason)
	return verdict
}

// examine reads nodes and pods only for a workload that is not plainly ready.
func (p *pass) examine(ctx context.Context, live *cluster.Live) health.Verdict {
	verdict := health.Of(whole(live), health.Surroundings{})
	kind := object.Kind(whole(live).GroupVersionKind().GroupKind().String())
	if verdict.State == health.Ready || object.PodSpecPath(kind) == nil {
		return verdict
	}
	var around health.Surroundings
	nodes, err := p.list(ctx, object.Node, "", "")
	around.Nodes, around.NodesKnown = typed[corev1.Node](nodes), err == nil
	if selector, ok := health.Selector(whole(live)); ok && (len(nodes) > 0 || !around.NodesKnown) {
		pods, _ := p.list(ctx, object.Pod, live.Namespace, selector.String()) // Without them the reason is shorter, no more.
		around.Pods = typed[corev1.Pod](pods)
	}
	return health.Of(whole(live), around)
}

func typed[T corev1.Node | corev1.Pod](objects []*cluster.Live) []T {
	out := make([]T, len(objects))
	for i, live := range objects {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Content, &out[i]) // The server made it from this type.
	}
	return out
}

// awaitOutside is nil once an object that is not part of the run is ready.
func (p *pass) awaitOutside(ctx context.Context, it *item, ref object.ID) *hold {
	resource, served := p.kinds.Find(ref.GroupKind())
	if !served && ref.Group == "" {
		resource, served = p.kinds.Elsewhere(ref.Kind)
	}
	id := resource.ID("", ref.Name)
	if resource.Namespaced {
		id.Namespace = cmp.Or(ref.Namespace, it.ID.Namespace)
	}
	absent := func(id object.ID) *hold {
		return newHold(waiting, string(cluster.DependencyMissing), fmt.Sprintf("needs %s, which does not exist", id),
			"Check "+object.AnnotationDependsOn+", or apply that object too.")
	}
	if !served || (resource.Namespaced && id.Namespace == "") {
		return absent(ref)
	}
	return p.cache.awaited.get(id, func() *hold {
		view := cluster.View(!health.Inert(id.Type()))
		live, err := p.client.Get(ctx, resource, id, view)
		switch {
		case err != nil:
			return p.explain(ctx, &task{Outcome: Outcome{ID: id}}, err)
		case live == nil:
			return absent(id)
		case view == cluster.Metadata:
			return nil
		}
		if unready := p.healthOf(ctx, live, nil); unready != nil {
			return needsReady(id, unready)
		}
		return nil
	})
}
