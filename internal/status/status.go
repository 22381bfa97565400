// Package status compares inventories with the cluster. It needs no source.
package status

import (
	"context"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/apply"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// Read reports on the named add-ons, or on all. With logs, it shows what containers wrote.
func Read(ctx context.Context, read *cluster.Reader, store *inventory.Store, addons []string, logs bool) *outcome.Result {
	result := &outcome.Result{Addons: addons, Done: true}
	if len(addons) == 0 {
		result.Addons = store.Addons()
		for _, err := range store.Unreadable() {
			result.Errors = append(result.Errors, diag.From(err))
		}
	}
	result.Releases = releasesOf(store, result.Addons)
	var readings []*reading
	var looks []*cluster.Look
	var ids []object.ID
	for _, addon := range result.Addons {
		if !store.Knows(addon) {
			result.Errors = append(result.Errors, store.NoSuchAddon(addon))
		} else if err := store.Check(addon, inventory.Writer{Take: true}); err != nil {
			result.Errors = append(result.Errors, diag.From(err))
		}
		for _, entry := range entriesOf(store, addon) {
			r := &reading{entry: entry, hook: hookState(store.Release(addon), entry), look: entry.Look(read.Kinds, cluster.View(!health.Inert(entry.Type()) || entry.ReadyIf != ""))}
			r.outcome = outcome.Object{Addon: addon, ID: entry.ID, Version: entry.Version, Action: outcome.None, State: outcome.Ready}
			readings = append(readings, r)
			ids = append(ids, entry.ID)
			if r.look != nil {
				looks = append(looks, r.look)
			}
		}
	}
	read.Client.Observe(ctx, looks)

	state := work.NewState(&plan.Input{}, work.Options{})
	explainer := explain.WithoutSource(ctx, read, ids)
	explainer.Logs = logs
	explainer.FirstLook = true
	cluster.Each(readings, func(r *reading) {
		b := r.inspect(ctx, explainer, apply.Scalers{State: state, Read: read})
		if b.HasCode(diag.OutcomeUnknown) {
			r.outcome.State = outcome.Applied
		} else if b != nil {
			r.outcome = r.outcome.Judged(b)
		}
	})
	for _, r := range readings {
		result.Objects = append(result.Objects, r.outcome)
	}
	result.Warnings = state.Warnings()
	return result
}

// reading is one entry. Its look is nil if its kind is not served.
type reading struct {
	entry inventory.Entry
	// hook is set for the hook that the newest release waits for, or has failed on.
	hook    *outcome.Blocker
	look    *cluster.Look
	outcome outcome.Object
}

func awaitsApply(code diag.Code, message, hint string) *outcome.Blocker {
	return outcome.Block(diag.Problem{Code: code, Phase: diag.Waiting, Message: message, Hint: hint})
}

// inspect fills in drift, and returns why the object is not ready.
func (r *reading) inspect(ctx context.Context, explainer *explain.Explainer, scalers apply.Scalers) *outcome.Blocker {
	entry, o := r.entry, &r.outcome
	var live *cluster.Live
	var b *outcome.Blocker
	switch {
	case entry.Kept:
		o.Action = outcome.Kept
		o.State = outcome.Applied
		o.Reason = outcome.Because("it is no longer in the source")
		return nil
	case r.look != nil && r.look.Err != nil:
		b = explainer.Error(ctx, entry.ID, r.look.Err)
	case r.look != nil:
		live = r.look.Live
	case entry.UID != "":
		b = explainer.Unaddressable(ctx, entry)
	}
	switch {
	case b != nil:
	case r.hook != nil && (live == nil || !health.RunsOnce(live.Unstructured())):
		b = r.hook
	case r.hook != nil:
		b = r.health(ctx, explainer)
	case live == nil && entry.Spent:
		o.Reason = outcome.Because("its chart states it only at install")
	case entry.Behind || entry.UID == "":
		b = awaitsApply(diag.NotApplied, "the last run did not apply it", "Run garboard apply, which says why.")
	case live == nil && entry.Job != "":
		o.Reason, b = explain.GoneJob(entry.Job)
	case live == nil:
		o.Drifted = true
		o.Reason = outcome.Because("it has been deleted")
		b = awaitsApply(diag.Deleted, "it does not exist", "Run garboard apply.")
	case release.Expiring(live.Unstructured()):
		_, b = explain.GoneJob(release.JobState(live.Unstructured()))
	default:
		o.Reason.Text = explainer.Hider.Text(r.drift(ctx, scalers))
		o.Drifted = o.Reason.Text != ""
		if !o.Drifted {
			explain.NoteHandEdits(o, live)
			*o = explainer.Hider.Outcome(*o)
		}
		b = r.health(ctx, explainer)
	}
	return b
}

func (r *reading) health(ctx context.Context, explainer *explain.Explainer) *outcome.Blocker {
	entry, live := r.entry, r.look.Live
	switch {
	case live.Terminating():
		return explainer.Terminating(ctx, entry.ID, live)
	case r.look.View == cluster.Metadata:
		return nil
	case entry.ReadyIf == "":
		return explainer.Health(ctx, live, nil, live.CreationTimestamp.Time)
	}
	rule, err := health.Compile(v1alpha1.HealthCheck{Kind: entry.Kind, Ready: entry.ReadyIf, Failed: entry.FailedIf})
	if err != nil {
		return outcome.Fail(diag.Unhealthy, "its recorded health check cannot be read: "+err.Error(), "Run garboard apply.")
	}
	return explainer.Health(ctx, live, rule, live.CreationTimestamp.Time)
}

// drift says how an object differs from what was applied, if it does.
func (r *reading) drift(ctx context.Context, scalers apply.Scalers) string {
	live := r.look.Live
	manager := object.Manager(r.outcome.Addon)
	switch {
	case r.entry.CreateOnly:
		return ""
	case live.UID != r.entry.UID && (!r.entry.Restored(r.outcome.Addon, live) || live.Annotations[object.AnnotationDigest] != r.entry.Digest):
		return "it has been deleted and created again by someone else"
	case live.Managed().Without(manager, r.entry.OncePaths()).Fingerprint(manager) == r.entry.Fields || scalers.OnlyCededChanged(ctx, &r.outcome, r.entry, r.look.Resource, live):
		return ""
	}
	switch writers := live.Managed().LaterWriters(manager); {
	case len(writers) == 0:
		return "applied fields have been removed"
	case live.Annotations[object.AnnotationMasked] == redact.MaskedKeys:
		return "applied fields have changed (they are not named, because a key may come from a Secret)"
	default:
		return "applied fields have changed; it now has " + writers.String()
	}
}
