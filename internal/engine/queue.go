package engine

import (
	"slices"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// rank says which of the items that may start goes first.
type rank int

const (
	// awaitedCRD has custom resources that the run must make. A server takes up new CRDs
	// one at a time, which for large ones lasts seconds, so no other CRD may get in before it.
	awaitedCRD rank = iota
	ordinary
	otherCRD
	// workload follows every CRD, because many an operator looks for its kinds only as it starts.
	workload
)

func rankOf(it *work.Item, dependants map[*work.Item][]*work.Item) rank {
	isAwaitedCRD := func(crd *work.Item) bool {
		return crd.ID.Is(object.CRD) && slices.ContainsFunc(dependants[crd], func(other *work.Item) bool { return other.Resource.CRD() == crd.ID })
	}
	// These hold up a whole add-on, and other CRDs would get in meanwhile.
	leadsAddon := it.Barrier != "" || it.Role == plan.Memory
	switch {
	case isAwaitedCRD(it), leadsAddon && slices.ContainsFunc(dependants[it], isAwaitedCRD):
		return awaitedCRD
	case it.ID.Is(object.CRD):
		return otherCRD
	case object.PodSpecPath(it.ID.Type()) != nil:
		return workload
	default:
		return ordinary
	}
}

// queue holds the items whose prerequisites have been visited.
type queue struct {
	waiting [workload + 1][]*work.Item
	running [workload + 1]int
}

func (q *queue) add(it *work.Item, r rank) { q.waiting[r] = append(q.waiting[r], it) }

// take returns nil if nothing may start now, and then only if something is running or nothing is left.
func (q *queue) take() (*work.Item, rank) {
	for r := awaitedCRD; r <= workload; r++ {
		if (r >= otherCRD && q.running[awaitedCRD] > 0) || (r == workload && q.running[otherCRD] > 0) {
			break
		}
		if all := q.waiting[r]; len(all) > 0 {
			q.waiting[r] = all[1:]
			q.running[r]++
			return all[0], r
		}
	}
	return nil, 0
}

func (q *queue) finished(r rank) { q.running[r]-- }
