package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// Applier carries out decisions, for one pass. Several goroutines may use it, each for another item.
type Applier struct {
	state   *work.State
	read    *cluster.Reader
	write   cluster.Writer
	explain *explain.Explainer
	// reserved is nil if no address is allocated, as in a dry run.
	reserved *Reservation
}

// New makes an Applier that reads through the Explainer's cluster.
func New(state *work.State, explainer *explain.Explainer, writer cluster.Writer, reserved *Reservation) *Applier {
	return &Applier{state: state, read: explainer.Cluster, write: writer, explain: explainer, reserved: reserved}
}

func foreignReason() outcome.Reason {
	return outcome.Reason{Text: "it was there before: the stated fields are set, and it will never be pruned", Aside: diag.AdoptToOwn}
}

// Leave finishes an item that needs no request.
func (a *Applier) Leave(it *work.Item, decision Decision) {
	o := &it.Outcome
	o.Action = outcome.Unchanged
	o.Reason = cmp.Or(decision.Reason, o.Reason)
	switch {
	case decision.Verb == Tolerate:
		o.Drift = &outcome.Drift{Tolerated: true}
		it.Settled = it.Live
		return
	case decision.Verb == Skip:
		o.Action = outcome.Skipped
		o.Omitted = true
	case it.Live == nil && a.state.Entry(it).Job == inventory.JobStarted:
		o.Action = outcome.Skipped
	}
	remember(a.state, it, entryOf(a.state, it))
}

// Write creates, updates or replaces an object.
func (a *Applier) Write(ctx context.Context, it *work.Item, verb Verb) *outcome.Blocker {
	if it.Live.Terminating() {
		return a.explain.Terminating(ctx, it.ID, it.Live)
	}
	unset, err := a.unsetFields(ctx, it)
	if err != nil {
		return a.explain.Other(ctx, err)
	}
	it.Unset = unset
	if verb == Create {
		return a.create(ctx, it)
	}
	if it.New() && it.Outcome.Action == outcome.None && a.state.Find(it.ID) == it {
		it.Outcome.Action = outcome.Created // The answer to our own request was lost.
	}
	if verb == Replace {
		return a.recreate(ctx, it)
	}
	if b := a.keepOffReserved(ctx, it); b != nil {
		return b
	}
	return a.update(ctx, it)
}

func (a *Applier) request(it *work.Item, body map[string]any) cluster.Write {
	view := viewOf(it.ID) || cluster.View(it.ID.Is(object.Service))
	body = fields.WithoutNulls(body, it.Unset)
	if it.Live == nil && it.Replacement != nil {
		body = withReplicas(body, it.Replacement)
	}
	return cluster.Write{Resource: it.Resource, ID: it.ID, Body: body, Manager: it.Manager(), View: view}
}

// Request is the one that creates a step's object, for a caller that keeps its own record.
func (a *Applier) Request(ctx context.Context, s *plan.Step) (cluster.Write, error) {
	it := &work.Item{Step: s}
	var err error
	it.Unset, err = a.unsetFields(ctx, it)
	return a.request(it, s.Body()), err
}

// servedAs is how to address an item's live object, which the cluster may not serve in the manifest's version yet.
func (a *Applier) servedAs(it *work.Item) object.Resource {
	if resource, served := a.read.Kinds.Nearest(it.Resource.GroupVersionKind); served {
		return resource
	}
	return it.Resource
}

func (a *Applier) create(ctx context.Context, it *work.Item) *outcome.Blocker {
	written, b := a.applyNew(ctx, it)
	if b != nil {
		return patiently(it.Replacement, b)
	}
	o := &it.Outcome
	it.Live = written.Live
	o.Action = outcome.Created
	if it.Replacement != nil {
		o.Action = outcome.Recreated
	}
	// Someone got there between our look and our apply: a controller, or our own earlier request.
	if !written.Created && (it.Absence != work.MaybeCreated || !it.Live.Managed().OnlyOurs()) {
		it.Foreign = true
		o.Action = outcome.Updated
		o.Reason = foreignReason()
	}
	remember(a.state, it, writtenEntry(a.state, it, false))
	if b := a.keepOffReserved(ctx, it); b != nil {
		return b
	}
	if a.state.Adopts(it) {
		o.Reason = outcome.Reason{}
		return a.update(ctx, it)
	}
	if b := a.restoreScalers(ctx, it); b != nil {
		return b
	}
	// Fields that others will manage are stated once, to give them their first value.
	// A release that loses a race is made up for by the first update.
	if _, b := a.cede(ctx, it, true); b.In(diag.Failed) {
		return b
	}
	a.finish(it, written, false)
	return nil
}

func (a *Applier) update(ctx context.Context, it *work.Item) *outcome.Blocker {
	before, sameContent := it.Live, it.SameContent()
	unrecorded := a.state.Entry(it).Digest == ""
	changed := !it.Intact(a.state.Entry(it)) || !sameContent
	if owners := coOwners(a.state, it); len(owners) > 0 && !sameContent {
		a.state.Warn(diag.Problem{
			Pos:     it.Source.Pos,
			Message: fmt.Sprintf("%s is shared with add-on %s, and this run changes it", it.ID, strings.Join(owners, ", ")),
			Hint:    "Make the same change there, or its next run will undo this one.",
		})
	}
	u := &update{applier: a, state: a.state, it: it}
	written, b := u.run(ctx)
	if b != nil || u.recreated {
		return b
	}
	if entry := a.state.Entry(it); entry.Yielded && it.Intact(entry) {
		changed = false
	}
	it.Live = written.Live
	// A new resourceVersion is no proof of change: status moves it, and some applies always do.
	changed = changed || before.Generation != it.Live.Generation || before.Managed().Without(it.Manager(), it.SentOnce).Fingerprint(it.Manager()) != it.Fingerprint()
	switch {
	case it.Outcome.Action != outcome.None:
	case u.adopted || (changed && before.ResourceVersion != it.Live.ResourceVersion):
		it.Outcome.Action = outcome.Updated
	default:
		it.Outcome.Action = outcome.Unchanged
	}
	if it.Foreign && (!before.Managed().Has(it.Manager()) || unrecorded) && entryOf(a.state, it).Predecessor == "" {
		it.Outcome.Reason = foreignReason()
	}
	a.finish(it, written, u.yielded)
	return nil
}

func (a *Applier) finish(it *work.Item, written cluster.Written, yielded bool) {
	if it.Outcome.Action != outcome.Unchanged {
		it.WroteAt = time.Now()
		if it.Drift != work.NoDrift && !yielded {
			noteRepair(it)
		}
	}
	for _, warning := range written.Warnings {
		a.state.Warn(diag.Problem{Pos: it.Source.Pos, Message: it.ID.String() + ": " + a.explain.Hider.Warning(it.ID, warning)})
	}
	entry := writtenEntry(a.state, it, yielded)
	entry.Placeholders = ownedPlaceholders(it, a.explain.Hider)
	remember(a.state, it, entry)
}

func noteRepair(it *work.Item) {
	drift := &outcome.Drift{RepairedAt: it.WroteAt, Deleted: it.DriftedTo == nil}
	it.Drift = work.NoDrift
	it.Outcome.Drift = drift
	if drift.Deleted {
		return
	}
	regained := it.Live.Managed().Regained(it.Manager(), it.DriftedTo.Managed())
	drift.Fields = fields.List(regained.Paths())
	for _, holding := range regained {
		if holding.Manager != "" {
			drift.Managers = append(drift.Managers, holding.Manager)
		}
	}
}

// setManaged moves ownership. It changes no value.
func (a *Applier) setManaged(ctx context.Context, it *work.Item, managed fields.Managed) error {
	w := a.request(it, nil)
	w.Resource = a.servedAs(it)
	live, err := a.write.SetManaged(ctx, w, it.Live, managed)
	if err == nil {
		it.Live = live
	}
	return err
}

// reread gets the whole object. A Secret, which is always read whole, stays as it was when its placeholders were judged.
func (a *Applier) reread(ctx context.Context, it *work.Item) *outcome.Blocker {
	if it.ID.Is(object.Secret) && it.Live.Content != nil {
		return nil
	}
	live, err := a.write.Reread(ctx, a.servedAs(it), it.Live)
	if err != nil {
		return a.explain.Error(ctx, it.ID, err)
	}
	if live == nil || live.UID != it.Live.UID {
		return explain.Changed()
	}
	it.Live = live
	return nil
}

// explainWrite adds what the plan knows to the explanation of an error.
func (a *Applier) explainWrite(ctx context.Context, it *work.Item, err error) *outcome.Blocker {
	if conflict, ok := errors.AsType[conflictError](err); ok {
		b := outcome.Fail(apierror.FieldConflict.Code(), conflict.Error(), "")
		b.Remedy = diag.Remedy{Kind: diag.TakeConflicts, Or: "stop stating the field, or list it in " + object.AnnotationIgnoreFields}
		return b
	}
	fault := apierror.Classify(err)
	switch fault.Class {
	case apierror.KindMissing:
		return kindMissing(a.state, a.read.Kinds, it)
	case apierror.AddressTaken:
		return a.addressTaken(ctx, it, err)
	}
	b := a.explain.Error(ctx, it.ID, err)
	if fault.Class == apierror.Invalid || fault.Class == apierror.OutOfRange {
		b.Pos = it.Source.At(fault.Field()...)
		// The server checks against the old schema for a moment after a CRD has changed.
		crd := a.state.Find(it.Resource.CRD())
		if crd != nil && crd.Outcome.Action == outcome.Updated && time.Since(crd.WroteAt) < crdUptake {
			b.Phase = diag.Transient
		}
	}
	return b
}
