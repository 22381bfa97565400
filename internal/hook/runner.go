package hook

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// Host is what a pass does for its hooks.
type Host interface {
	// Save writes an add-on's inventory.
	Save(ctx context.Context, addon string) *outcome.Blocker
	// Unmet is nil once all that a hook names in garboard.dev/depends-on is ready.
	Unmet(context.Context, *plan.Step) *outcome.Blocker
	// Announce tells of progress.
	Announce(outcome.Object)
}

// Runner reads, makes and deletes the objects of hooks, for one pass.
type Runner struct {
	Host
	State   *work.State
	Explain *explain.Explainer
}

func (r *Runner) tell(o outcome.Object) { r.Announce(r.Explain.Hider.Outcome(o)) }

// ordinary reports whether a hook has the name of an ordinary object, which then stands in for it.
func (r *Runner) ordinary(h *plan.Step) bool {
	entry, recorded := r.State.Store.Get(h.Addon, h.ID)
	return r.State.Find(h.ID) != nil || (recorded && !entry.Hook && !entry.Kept && !entry.Dormant)
}

func (r *Runner) read(ctx context.Context, h *plan.Step) (*cluster.Live, *outcome.Blocker) {
	live, err := r.Explain.Cluster.Client.Get(ctx, h.Resource, h.ID, cluster.View(h.RunsOnce()))
	if err != nil {
		return nil, r.Explain.Error(ctx, h.ID, err)
	}
	return live, nil
}

// owns reports whether an object of a hook's name may be deleted.
func (r *Runner) owns(addon string, h *plan.Step, live *cluster.Live) bool {
	entry, _ := r.State.Store.Get(addon, h.ID)
	for _, other := range live.Managed().Addons() {
		if other != addon {
			return false
		}
	}
	if r.State.Policies[addon].Adopt && live.Annotations[object.AnnotationHelmHook] != "" {
		return true
	}
	if entry.UID == live.UID {
		return !entry.Foreign
	}
	return inventory.MadeBy(addon, live)
}

func protected(h *plan.Step, live *cluster.Live) bool {
	return h.ID.HoldsData() || live.Annotations[object.AnnotationPrune] == "false"
}

// makeRoom deletes what an earlier run has left of a hook, which may be nil. It returns that if it stays, to be updated.
func (r *Runner) makeRoom(ctx context.Context, addon string, h *plan.Step, earlier *cluster.Live) (*cluster.Live, *outcome.Blocker) {
	switch {
	case earlier == nil:
		return nil, nil
	case earlier.Terminating():
		return nil, r.Explain.Terminating(ctx, h.ID, earlier)
	case !h.RunsOnce() && (!h.Hook.DeleteFirst || protected(h, earlier) || !r.owns(addon, h, earlier)):
		return earlier, nil
	case protected(h, earlier):
		return nil, outcome.Fail(diag.Immutable, `it must run again, but is annotated garboard.dev/prune: "false"`, "Remove that annotation, or delete it.")
	case !r.owns(addon, h, earlier):
		problem := diag.Problem{Code: diag.Owned, Message: "it must run as a hook, but one of that name exists that is not this add-on's"}
		return nil, outcome.Block(problem.WithRemedy(diag.Remedy{Kind: diag.Adopt, Or: "delete that one"}))
	case h.RunsOnce() && release.Running(earlier.Unstructured()):
		return nil, stillRunning(h.ID)
	}
	if b := r.delete(ctx, h, earlier); b != nil {
		return nil, b
	}
	left, b := r.read(ctx, h)
	if left != nil {
		b = r.Explain.Terminating(ctx, h.ID, left)
	}
	return nil, b
}

func (r *Runner) delete(ctx context.Context, h *plan.Step, live *cluster.Live) *outcome.Blocker {
	judged := *live
	judged.ResourceVersion = "" // Status may move it.
	if err := r.Explain.Cluster.Client.Delete(ctx, h.Resource, &judged, metav1.DeletePropagationBackground); err != nil {
		return r.Explain.Error(ctx, h.ID, err)
	}
	return nil
}

// Create applies a hook, over an object that stays or over nil.
func (r *Runner) Create(ctx context.Context, addon string, h *plan.Step, staying *cluster.Live) (*cluster.Live, *outcome.Blocker) {
	foreign := staying != nil && !r.owns(addon, h, staying)
	if foreign {
		entry := entryOf(h, staying)
		entry.Foreign = true
		r.State.Store.Put(addon, entry)
		if b := r.Save(ctx, addon); b != nil {
			return nil, b
		}
	}
	client := r.Explain.Cluster.Client
	w, err := apply.New(r.State, r.Explain, client, nil).Request(ctx, h)
	if err != nil {
		return nil, r.Explain.Other(ctx, err)
	}
	w.Force = true
	written, err := client.Apply(ctx, w)
	if err != nil {
		return nil, r.Explain.Error(ctx, h.ID, err)
	}
	entry := entryOf(h, written.Live)
	entry.Foreign = foreign
	r.State.Store.Put(addon, entry)
	return written.Live, nil
}

// Check is why the server would refuse a hook for good, or nil.
func (r *Runner) Check(ctx context.Context, h *plan.Step) *outcome.Blocker {
	client := r.Explain.Cluster.Client
	w, err := apply.New(r.State, r.Explain, client, nil).Request(ctx, h)
	// A custom resource may be for a schema that the release brings, and a Service's address may be its predecessor's.
	if err != nil || !plan.BuiltIn(h.ID.Group) || h.ID.Is(object.Service) || r.ordinary(h) {
		return nil
	}
	if err := client.CheckCreate(ctx, w); apierror.Is(err, apierror.Invalid) {
		return r.Explain.Error(ctx, h.ID, err)
	}
	return nil
}

// Remove deletes those of some hooks that are there and the add-on's, and forgets them.
func (r *Runner) Remove(ctx context.Context, addon string, hooks []*plan.Step) *outcome.Blocker {
	for _, h := range hooks {
		if r.ordinary(h) || !r.State.Recorded(addon, h.ID) {
			continue
		}
		live, b := r.read(ctx, h)
		if live != nil && (protected(h, live) || !r.owns(addon, h, live)) {
			continue
		}
		if live != nil && !live.Terminating() {
			b = r.delete(ctx, h, live)
		}
		if b != nil && !b.HasCode(apierror.KindMissing.Code()) {
			return b
		}
		r.State.Store.Drop(addon, h.ID)
	}
	return nil
}

// Claim makes hooks of the inventory's entries for them. With adoption, it also records those that Helm has left.
func (r *Runner) Claim(ctx context.Context, addon string, hooks []*plan.Step, fromHelm bool) {
	var looks []*cluster.Look
	steps := map[*cluster.Look]*plan.Step{}
	for _, h := range hooks {
		entry, recorded := r.State.Store.Get(addon, h.ID)
		switch {
		case r.State.Find(h.ID) != nil:
		case recorded && entry.Dormant:
			r.State.Store.Drop(addon, h.ID)
		case recorded && !entry.Hook:
			claimed := entryOf(h, nil)
			claimed.UID = entry.UID
			claimed.Foreign = entry.Foreign
			r.State.Store.Put(addon, claimed)
		case !recorded && r.State.Policies[addon].Adopt && fromHelm:
			look := &cluster.Look{Resource: h.Resource, ID: h.ID}
			looks = append(looks, look)
			steps[look] = h
		}
	}
	// What cannot be read now is refused when it is in the way, with the advice to adopt it.
	r.Explain.Cluster.Client.Observe(ctx, looks)
	for _, look := range looks {
		if look.Live != nil && r.owns(addon, steps[look], look.Live) {
			r.State.Store.Put(addon, entryOf(steps[look], look.Live))
		}
	}
}

// entryOf takes the hook's object, or nil.
func entryOf(h *plan.Step, live *cluster.Live) inventory.Entry {
	entry := inventory.Entry{ID: h.ID, Version: h.Resource.Version, Plural: h.Resource.Plural, Hook: true, CreateOnly: h.Lasting()}
	if live != nil {
		entry.UID = live.UID
	}
	return entry
}

func changeOf(h *plan.Step) *outcome.Change {
	return h.Redactor().HideChange(h.ID, outcome.Change{After: redact.Presentable(h.ID, h.Body(), nil)})
}
