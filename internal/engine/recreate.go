package engine

import (
	"context"
	"errors"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/object"
)

// refused handles an update that the server calls invalid. That does not mean
// immutable, and no wording does: the proof is that it would be valid as a new object.
func (u *updating) refused(ctx context.Context, refusal error) *hold {
	it := u.it
	h := u.explainWrite(ctx, it, refusal)
	if h.standing != failed {
		return h
	}
	if err := u.validAsNew(ctx, it); err != nil {
		if again := u.explainWrite(ctx, it, err); again.standing != failed || cluster.Classify(err).Class == cluster.Invalid {
			return again
		}
		return h
	}
	h.Code = "immutable"
	switch {
	case it.foreign && !u.adopts(it):
		h.Hint = "This cannot change in place, and the object is not Garboard's to replace. Delete it yourself, or pass --adopt."
	case it.step.Recreate || jobFinished(it.live):
		u.recreated = true
		return u.recreate(ctx, it)
	case it.ID.Is(object.Job):
		h.Hint = `The Job is still running. Apply again when it has finished, or annotate it with garboard.dev/recreate: "true".`
	default:
		h.Hint = `This cannot change in place. To let Garboard delete and recreate it, annotate it with garboard.dev/recreate: "true".`
	}
	return h
}

// validAsNew has the server check a creation. It validates and admits before it notices that the name is taken.
func (p *pass) validAsNew(ctx context.Context, it *item) error {
	body := it.step.Body()
	if it.ID.Is(object.Service) {
		// Allocation comes before validation, and would fail on what the old Service still holds.
		body = without(body, heldAddresses(it.step, it.live))
	}
	w := p.request(it, body)
	w.DryRun, w.Strict = true, true
	if _, err := p.client.Create(ctx, w); err != nil && cluster.Classify(err).Class != cluster.AlreadyExists {
		return err
	}
	return nil
}

// recreate deletes an object of ours and makes it anew.
func (p *pass) recreate(ctx context.Context, it *item) *hold {
	if err := p.validAsNew(ctx, it); err != nil && (!p.opts.DryRun || !unverifiable(err)) {
		return p.explainWrite(ctx, it, err)
	}
	if it.live.Annotations[object.AnnotationPrune] == "false" {
		return newHold(failed, "immutable", `it must be recreated, but is annotated garboard.dev/prune: "false"`, "Delete it yourself if that is safe.")
	}
	if holds, h := p.contents(ctx, it.ID, it.live); h != nil {
		return h
	} else if holds != "" {
		return newHold(failed, "immutable", "it must be recreated, but "+holds, "Delete it yourself if that is safe.")
	}
	it.replaced = true
	if h := p.discard(ctx, it); h != nil {
		return h
	}
	return p.create(ctx, it)
}

// discard deletes an item's object and records that it is to be created.
func (p *pass) discard(ctx context.Context, it *item) *hold {
	resource, served := p.kinds.Nearest(it.step.Resource.GroupVersionKind)
	if !served {
		resource = it.step.Resource
	}
	old := *it.live
	old.ResourceVersion = "" // Status may move it; the UID is what was judged.
	if err := p.writer.Delete(ctx, resource, &old); err != nil {
		return p.explain(ctx, &it.task, err)
	}
	if p.opts.DryRun {
		it.live, it.foreign = nil, false
		return nil
	}
	live, err := p.client.Get(ctx, resource, it.ID, cluster.Metadata)
	switch {
	case err != nil:
		return p.explain(ctx, &it.task, err)
	case live.Terminating():
		return p.terminating(ctx, it.ID, live)
	case live != nil:
		return changedMeanwhile()
	}
	it.live, it.foreign, it.sawAbsent = nil, false, true
	p.store.Drop(it.Addon, it.ID)
	entry := p.entryOf(it)
	entry.Behind = true
	p.store.Put(it.Addon, entry)
	if err := p.store.Flush(ctx, it.Addon); err != nil {
		return p.explain(ctx, &task{}, err)
	}
	return nil
}

var errChanged = errors.New("it changed while it was being applied")

func changedMeanwhile() *hold {
	return newHold(early, string(cluster.Stale), errChanged.Error(), "Run the same command again.")
}
