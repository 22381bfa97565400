package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/work"
)

// cede gives up the fields that are left to others once the object exists, so that no longer stating them does not remove them.
func (a *Applier) cede(ctx context.Context, it *work.Item, isNew bool, more ...object.Path) ([]object.Path, *outcome.Blocker) {
	ceded, b := a.cededFields(ctx, it, isNew)
	ceded = append(ceded, more...)
	if b != nil || len(ceded) == 0 {
		return nil, b
	}
	managed, held := it.Live.Managed().Release(it.Manager(), ceded)
	if !held {
		return ceded, nil
	}
	if err := a.setManaged(ctx, it, managed); err != nil {
		return nil, a.explainWrite(ctx, it, err)
	}
	return ceded, nil
}

// cededFields does not look for the scalers of a new object: the first update will.
func (a *Applier) cededFields(ctx context.Context, it *work.Item, isNew bool) ([]object.Path, *outcome.Blocker) {
	managed := it.Live.Managed()
	ceded := slices.Concat(it.Ignore, it.Filled)
	for _, path := range it.Ignore {
		if whole, atomic := managed.Atomic(path); atomic && path.In(it.Content()) {
			message := fmt.Sprintf("cannot ignore %s: the server treats %s as one value", path, whole)
			return nil, outcome.Fail(apierror.Invalid.Code(), message, fmt.Sprintf("Ignore all of %s.", whole))
		}
	}
	if !isNew {
		ceded = append(ceded, takenSince(it)...)
	}
	if a.state.StaysForeign(it) {
		ceded = append(ceded, slices.DeleteFunc(a.inherited(it), func(path object.Path) bool { return path.In(it.Content()) })...)
	}
	replicas := managed.ReplicasPath()
	if !replicas.In(it.Content()) && !managed.Owns(it.Manager(), replicas) {
		return ceded, nil
	}
	scalers := Scalers{State: a.state, Read: a.read}
	s := scaling{scaled: scalers.planned(it.ID)}
	if !isNew {
		var err error
		s, err = scalers.of(ctx, a.servedAs(it), it.Live)
		if err != nil {
			return nil, a.explain.Other(ctx, err)
		}
	}
	if s.note != "" {
		it.Outcome.Note(s.note)
	}
	if s.scaled {
		ceded = append(ceded, replicas)
	}
	return ceded, nil
}

// takenSince lists the fields that were sent once, and that we no longer hold. They stay as they are.
func takenSince(it *work.Item) []object.Path {
	return slices.DeleteFunc(slices.Clone(it.SentOnce), func(path object.Path) bool { return slices.Contains(it.Live.Managed().Holders(path), it.Manager()) })
}

// inherited lists the fields of a foreign object that we overwrote. Owning them
// alone now, we would remove them by no longer stating them.
func (a *Applier) inherited(it *work.Item) []object.Path {
	paths, _ := object.ParsePaths(a.state.Entry(it).Inherited) // We wrote them.
	return paths
}

// inherit records such fields before they are taken.
func (a *Applier) inherit(ctx context.Context, it *work.Item, taken []object.Path) error {
	paths := a.inherited(it)
	for _, path := range taken {
		if !slices.ContainsFunc(paths, func(known object.Path) bool { return known.Covers(path) }) {
			paths = append(paths, path)
		}
	}
	entry := entryOf(a.state, it)
	entry.Inherited = fields.List(paths)
	a.state.Store.Put(it.Addon, entry)
	return a.state.Store.Flush(ctx, it.Addon)
}

// placeholders lists the keys that a Secret's manifest leaves empty.
func placeholders(s *plan.Step) []object.Path {
	if !s.ID.Is(object.Secret) {
		return nil
	}
	var paths []object.Path
	data := object.Map(s.Content(), "data")
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if data[key] == "" {
			paths = append(paths, object.Fields("data", key))
		}
	}
	return paths
}

func recordedPlaceholders(entry inventory.Entry) []object.Path {
	paths, _ := object.ParsePaths(entry.Placeholders) // We wrote them.
	return paths
}

// filledPlaceholders lists the placeholders that hold someone else's value. A value that Garboard wrote is the user's to blank.
func filledPlaceholders(it *work.Item, entry inventory.Entry) []object.Path {
	return slices.DeleteFunc(placeholders(it.Step), func(path object.Path) bool {
		if object.String(it.Live.Content, "data", path[1].Field) == "" {
			return true
		}
		managed := it.Live.Managed()
		sentEmpty := slices.ContainsFunc(recordedPlaceholders(entry), path.Covers)
		// Applying stringData fills a key without taking it from us. Only the fingerprint shows that.
		overwritten := len(managed.Holders(path)) > 1 && it.Fingerprint() != entry.Fields
		return managed.Owns(it.Manager(), path) && !sentEmpty && !overwritten
	})
}

// ownedPlaceholders is what to record as Entry.Placeholders after a write.
func ownedPlaceholders(it *work.Item, hider *redact.Hider) string {
	return fields.List(slices.DeleteFunc(placeholders(it.Step), func(path object.Path) bool {
		// A key's name may itself come from a Secret.
		return !it.Live.Managed().Owns(it.Manager(), path) || hider.Text(path[1].Field) != path[1].Field
	}))
}
