package apply

import (
	"context"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/crd"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/work"
)

// update is one attempt to bring an existing object to its manifest. Where a
// plain apply would not converge, it first moves the ownership of fields.
type update struct {
	applier *Applier
	state   *work.State
	it      *work.Item

	yielded, adopted, recreated bool
}

func (u *update) run(ctx context.Context) (cluster.Written, *outcome.Blocker) {
	a, it := u.applier, u.it
	taken := takenSince(it) // An adoption would make them ours again.
	adopted, b := u.takeOver(ctx)
	if b == nil {
		b = u.succeed(ctx)
	}
	if b != nil {
		return cluster.Written{}, b
	}
	ceded, b := a.cede(ctx, it, false, taken...)
	if b != nil {
		return cluster.Written{}, b
	}
	body, b := u.withAccount(ctx, it.Body())
	if b != nil {
		return cluster.Written{}, b
	}

	w := a.request(it, object.Without(body, ceded))
	// The UID makes the apply fail if the object was replaced, or would be created, behind the inventory's back.
	w.Body["metadata"] = withField(object.Map(w.Body, "metadata"), "uid", string(it.Live.UID))
	if len(ceded) > 0 && it.Live.Annotations[object.AnnotationMasked] != "" {
		// A field that is left alone may still hold the value.
		object.Map(w.Body, "metadata")["annotations"] = withField(object.Map(w.Body, "metadata", "annotations"), object.AnnotationMasked, "true")
	}
	w.View = w.View || cluster.View(adopted != nil)
	written, err := u.apply(ctx, w)
	if err != nil && apierror.Classify(err).OldVersion() {
		written, err = u.moveVersions(ctx, w, err)
	}
	if isInvalid(err) {
		written, err = u.clearObstacles(ctx, w, err)
	}
	if isInvalid(err) {
		written, err = u.keepUnset(ctx, w, err)
	}
	if isInvalid(err) {
		return written, u.refused(ctx, err)
	}
	if err != nil {
		return written, a.explainWrite(ctx, it, err)
	}
	if adopted != nil {
		u.reportAdoption(ctx, adopted, written.Live)
	}
	return written, nil
}

func isInvalid(err error) bool { return err != nil && apierror.Classify(err).Validated() }

func withField(m map[string]any, key, value string) map[string]any {
	m = maps.Clone(m)
	m[key] = value
	return m
}

// conflictError is a conflict that the policy says to fail on.
type conflictError struct{ held fields.Holdings }

func (e conflictError) Error() string { return "would take " + e.held.String() }

// apply sends w unforced first, because only a conflict names the other manager.
func (u *update) apply(ctx context.Context, w cluster.Write) (cluster.Written, error) {
	it := u.it
	if len(placeholders(it.Step)) > 0 {
		// One may have been filled since it was read.
		w.Body["metadata"] = withField(object.Map(w.Body, "metadata"), "resourceVersion", it.Live.ResourceVersion)
	}
	written, err := u.applier.write.Apply(ctx, w)
	if !apierror.Is(err, apierror.FieldConflict) {
		return written, err
	}
	held, injected, err := u.rivals(apierror.Classify(err).Conflicts())
	if err != nil {
		return written, err
	}
	note := "takes " + held.String()
	switch policy := u.state.Policies[it.Addon].OnConflict; {
	case len(held) == 0:
	case policy == v1alpha1.ConflictFail:
		return written, conflictError{held}
	case policy == v1alpha1.ConflictYield:
		w.Body = object.Without(w.Body, held.Paths())
		u.yielded = true
		note = "leaves " + held.Join("to")
	case u.state.StaysForeign(it) && entryOf(u.state, it).Predecessor == "":
		if err := u.applier.inherit(ctx, it, held.Paths()); err != nil {
			return written, err
		}
	}
	w.Force = true
	written, err = u.applier.write.Apply(ctx, w)
	if err == nil && len(held) > 0 {
		it.Outcome.Note(note)
	}
	if err == nil && len(injected) > 0 {
		it.Outcome.Note("takes " + injected.String())
	}
	return written, err
}

// rivals sorts conflicts into those that the policy decides, and those over the injected API endpoint.
func (u *update) rivals(conflicts []apierror.Conflict) (held, injected fields.Holdings, _ error) {
	for _, conflict := range conflicts {
		path, found := u.it.Live.Managed().Find(conflict.Field)
		// The server invents this manager for an object that has none.
		if !found && conflict.Manager != "before-first-apply" {
			return nil, nil, explain.ErrChanged
		}
		if !found {
			path = object.Fields(strings.Split(strings.TrimPrefix(conflict.Field, "."), ".")...)
		}
		switch _, ours := object.AddonOf(conflict.Manager); {
		case ours: // Add-ons that share an object settle that among themselves.
		case u.injects(path):
			injected = injected.Add(conflict.Manager, path)
		default:
			held = held.Add(conflict.Manager, path)
		}
	}
	return held, injected, nil
}

// injects reports whether a field is the injected API endpoint, which lands whatever the conflict policy.
func (u *update) injects(path object.Path) bool {
	return u.it.InjectsEndpoint && strings.Contains(path.String(), ".env[name=KUBERNETES_SERVICE_")
}

// applyOwning applies with other ownership of fields. If that fails, the fields stay whose they were.
func (u *update) applyOwning(ctx context.Context, w cluster.Write, managed fields.Managed) (cluster.Written, error) {
	previous := u.it.Live.Managed()
	if err := u.applier.setManaged(ctx, u.it, managed); err != nil {
		return cluster.Written{}, err
	}
	written, err := u.apply(ctx, w)
	if err != nil {
		_ = u.applier.setManaged(ctx, u.it, previous) // The refusal is the news.
	}
	return written, err
}

// moveVersions handles an object that cannot be read in the API version that one of its field managers last wrote in.
func (u *update) moveVersions(ctx context.Context, w cluster.Write, refusal error) (cluster.Written, error) {
	if u.applier.reread(ctx, u.it) != nil {
		return cluster.Written{}, explain.ErrChanged
	}
	managed, moved := u.it.Live.Managed().InVersion(w.Resource.GroupVersion(), func(string) bool { return true })
	if !moved {
		return cluster.Written{}, refusal
	}
	return u.applyOwning(ctx, w, managed)
}

// clearObstacles handles a merge that is invalid although the manifest is not:
// the live object holds another member of a one-of, or a port under an old key.
func (u *update) clearObstacles(ctx context.Context, w cluster.Write, refusal error) (cluster.Written, error) {
	it := u.it
	if u.applier.reread(ctx, it) != nil {
		return cluster.Written{}, explain.ErrChanged
	}
	obstacles := it.Live.Managed().ClaimObstacles(it.Manager(), w.Resource.GroupVersion().String(), w.Body, it.Live.Content)
	if len(obstacles.Paths) == 0 {
		return cluster.Written{}, refusal
	}
	rivals := slices.DeleteFunc(obstacles.Rivals, func(h fields.Holding) bool {
		_, ours := object.AddonOf(h.Manager)
		return ours || !slices.ContainsFunc(h.Paths, func(path object.Path) bool { return !u.injects(path) })
	})
	policy := u.state.Policies[it.Addon].OnConflict
	if len(rivals) > 0 && (policy == v1alpha1.ConflictFail || policy == v1alpha1.ConflictYield) {
		return cluster.Written{}, conflictError{rivals}
	}
	written, err := u.applyOwning(ctx, w, obstacles.Managed)
	if err == nil && len(rivals) > 0 {
		it.Outcome.Note("removes " + rivals.String() + ", which cannot stand beside the stated fields")
	}
	return written, err
}

// keepUnset handles a refusal to remove a field that the manifest leaves unset. Whoever once sent
// its null owns what the server filled in, such as a claim's storage class, which may not change.
func (u *update) keepUnset(ctx context.Context, w cluster.Write, refusal error) (cluster.Written, error) {
	it := u.it
	if len(it.Unset) == 0 {
		return cluster.Written{}, refusal
	}
	if u.applier.reread(ctx, it) != nil {
		return cluster.Written{}, explain.ErrChanged
	}
	kept := slices.DeleteFunc(slices.Clone(it.Unset), func(path object.Path) bool {
		return !it.Live.Managed().Owns(it.Manager(), path) || !slices.ContainsFunc(path.Values(it.Live.Content), isText)
	})
	// A field that the object cannot do without, such as an image, must not live on from the last manifest.
	if len(kept) == 0 || isInvalid(u.applier.validAsNew(ctx, it)) {
		return cluster.Written{}, refusal
	}
	managed, _ := it.Live.Managed().Release(it.Manager(), kept)
	written, err := u.applyOwning(ctx, w, managed)
	if err == nil {
		it.Outcome.Note("keeps " + fields.List(kept) + ", which the manifest leaves unset and which cannot change")
	}
	return written, err
}

func isText(value any) bool {
	_, text := value.(string)
	return text
}

// unsetFields lists the nulls of a manifest that stand for no value, as a chart renders an unset one.
// They are left out of the request, not the manifest: a new digest would run Jobs and hooks again.
func (a *Applier) unsetFields(ctx context.Context, it *work.Item) ([]object.Path, error) {
	nulls, resource := fields.Nulls(it.Content()), it.Resource
	if len(nulls) == 0 {
		return nil, nil
	}
	if typed := object.Typed(resource.GroupVersionKind); typed != nil {
		return slices.DeleteFunc(nulls, func(path object.Path) bool { return !fields.NullIsUnset(typed, path) }), nil
	}
	if plan.BuiltIn(resource.Group) {
		// A CRD's schemas may hold null as a default or an example.
		return slices.DeleteFunc(nulls, object.Fields("spec", "versions").Covers), nil
	}
	definition, err := a.definitionOf(ctx, resource)
	return slices.DeleteFunc(nulls, func(path object.Path) bool { return !crd.NullIsUnset(definition, resource.Version, path) }), err
}

// definitionOf returns the CRD that will judge a custom resource, or nil if there is none that this identity may read.
func (a *Applier) definitionOf(ctx context.Context, resource object.Resource) (map[string]any, error) {
	if it := a.state.Find(resource.CRD()); it != nil && it.LeftToOthers == nil && !it.CreateOnly {
		return it.Content(), nil
	}
	live, err := a.read.Get(ctx, resource.CRD(), cluster.Full)
	switch {
	case live != nil:
		return live.Content, nil
	case apierror.Is(err, apierror.Forbidden):
		return nil, nil //nolint:nilnil // The nulls are then sent, and the server names any that it refuses.
	default:
		return nil, err
	}
}
