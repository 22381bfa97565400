package engine

import (
	"context"
	"slices"

	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/work"
)

// schedule visits each open item once, as soon as its prerequisites have been visited.
func (p *pass) schedule(ctx context.Context) {
	open, unvisited, dependants := graph(p.state)
	var ready queue
	offer := func(it *work.Item) {
		if unvisited[it] == 0 {
			ready.add(it, rankOf(it, dependants))
		}
	}
	for _, it := range open {
		offer(it)
	}
	type visit struct {
		item *work.Item
		rank rank
	}
	// With room for every worker, none is left behind if this goroutine panics.
	visited := make(chan visit, cluster.InFlight)
	var workers parallel.Group
	defer workers.Wait()
	for running := 0; ; running-- {
		for ; running < cluster.InFlight; running++ {
			it, rank := ready.take()
			if it == nil {
				break
			}
			workers.Go(func() {
				defer func() { visited <- visit{it, rank} }()
				it.Settle(ctx, p.visit(ctx, it))
			})
		}
		if running == 0 {
			return
		}
		v := <-visited
		ready.finished(v.rank)
		if v.item.Barrier == "" && !v.item.Borrowed() {
			p.Announce(v.item.Report())
		}
		for _, next := range dependants[v.item] {
			unvisited[next]--
			offer(next)
		}
	}
}

// graph returns the open items, how many open ones each needs, and which need it.
func graph(state *work.State) (open []*work.Item, needed map[*work.Item]int, dependants map[*work.Item][]*work.Item) {
	open = slices.Clone(state.Items)
	for _, s := range state.Plan.Barriers {
		open = append(open, state.Item(s))
	}
	open = slices.DeleteFunc(open, func(it *work.Item) bool { return !it.Open() })
	needed = map[*work.Item]int{}
	dependants = map[*work.Item][]*work.Item{}
	for _, it := range open {
		for _, edge := range needs(state, it) {
			if on := state.Item(edge.On); on.Open() {
				needed[it]++
				dependants[on] = append(dependants[on], it)
			}
		}
	}
	return open, needed, dependants
}

// visit brings one object as far as it can come now.
func (p *pass) visit(ctx context.Context, it *work.Item) *outcome.Blocker {
	if it.Barrier != "" {
		return p.visitBarrier(ctx, it)
	}
	// What is in a dying Namespace, or of a dying kind, goes with it, unchanged or not.
	for _, id := range []object.ID{object.Namespace.ID("", it.ID.Namespace), it.Resource.CRD()} {
		if container := p.state.Find(id); container != nil && container.Live.Terminating() && container.Blocker != nil {
			return container.Blocker.Inherited()
		}
	}
	if it.Barred != nil {
		if b := p.executor.unmet(ctx, it); b != nil && !it.Barred.In(diag.Failed) {
			return b
		}
		return it.Barred
	}
	if first := p.state.Find(it.ID); first != it && first.Blocker == nil {
		it.Live = first.Live
		it.Foreign = first.Foreign
		if first.Outcome.Change != nil {
			it.Outcome.Action = outcome.Unchanged // The first add-on shows the difference.
			return nil
		}
	}
	decision := apply.DecideItem(p.state, it)
	if !decision.Writes() {
		p.executor.leave(it, decision)
		return nil
	}
	if b := p.executor.unmet(ctx, it); b != nil {
		return b
	}
	if ctx.Err() != nil || p.state.Store.Overtaken() {
		return it.Blocker
	}
	return p.executor.write(ctx, it, decision.Verb)
}

// visitBarrier is nil once a group has come as far as its dependants need.
func (p *pass) visitBarrier(ctx context.Context, it *work.Item) *outcome.Blocker {
	switch b := p.state.Unloaded(it.Addon); {
	case b == nil:
		return p.passBarrier(ctx, it)
	case b.In(diag.Failed):
		it.Outcome.Action = outcome.Skipped
		return explain.DependencyFailed("add-on " + it.Addon)
	default:
		return b
	}
}

// passBarrier also runs the pre hooks that a barrier stands for.
func (p *pass) passBarrier(ctx context.Context, it *work.Item) *outcome.Blocker {
	if it.RunsHooks && p.state.Store.Release(it.Addon).Stage != inventory.PreHooks {
		return nil
	}
	b := p.executor.unmet(ctx, it)
	switch {
	case b != nil || p.releases == nil:
	case it.RunsHooks:
		b = p.releases.Of(it.Addon).Before(ctx, p.hooks)
	case it.WholeAddon:
		b = p.releases.Of(it.Addon).HoldsDependants()
	}
	if b.In(diag.Failed) {
		it.Outcome.Action = outcome.Skipped
	}
	if it.RunsHooks && p.releases != nil {
		p.releases.Of(it.Addon).Await(b)
	}
	return b
}
