package apply

import (
	"context"
	"reflect"
	"strings"
	"time"

	"garboard.dev/garboard/internal/dryrun"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/work"
)

// Preview runs the usual write against a dry run, and puts both ends of it into the item's outcome.
// The Applier must have been made with that Writer.
func (a *Applier) Preview(ctx context.Context, writer *dryrun.Writer, it *work.Item, verb Verb) *outcome.Blocker {
	imagined := writer.Object(it.ID)
	*imagined = dryrun.Object{}
	unchecked := a.whyUncheckable(it)
	imagined.Local = unchecked != ""
	var before map[string]any
	if it.Live != nil && !it.Live.Terminating() {
		// Whether a CRD changes decides how its custom resources are checked.
		if !writer.VerdictOnly || imagined.Local || it.ID.Is(object.CRD) {
			it.Live.Content = nil
			if b := a.reread(ctx, it); b != nil {
				return b
			}
			before = it.Live.Content
			explain.NoteHandEdits(&it.Outcome, it.Live)
		}
		imagined.Live = it.Live
	}

	b := a.Write(ctx, it, verb)
	if b != nil && a.state.Doomed(b.InTheWay) {
		imagined.Local = true
		unchecked = b.Message + ", which is pruned first"
		b = a.Write(ctx, it, DecideItem(a.state, it).Verb)
	}
	it.WroteAt = time.Time{} // No server is taking it up.
	if b != nil {
		return b
	}
	if imagined.Unchecked != nil {
		unchecked = a.explainWrite(ctx, it, imagined.Unchecked).Message
	}
	noteChange(it, before, unchecked)
	return nil
}

// whyUncheckable is empty if the server's dry run of an item would be true to the real write.
func (a *Applier) whyUncheckable(it *work.Item) string {
	switch crd := a.state.Find(it.Resource.CRD()); {
	case crd != nil && crd.Outcome.Change != nil:
		return "this run creates or changes its CRD"
	case len(it.Migrate) > 0:
		return "its objects are first moved out of version " + strings.Join(it.Migrate, ", ")
	case !it.Known:
		return kindMissing(a.state, a.read.Kinds, it).Message
	}
	return ""
}

func noteChange(it *work.Item, before map[string]any, unchecked string) {
	change := outcome.Change{After: redact.Presentable(it.ID, it.Live.Content, before), Unchecked: unchecked}
	if before != nil {
		change.Before = redact.Presentable(it.ID, before, nil)
		change.Before["apiVersion"] = change.After["apiVersion"]
	}
	switch {
	case before == nil || it.Outcome.Action == outcome.Recreated:
	case reflect.DeepEqual(change.Before, change.After):
		it.Outcome.Action = outcome.Unchanged
		return
	default:
		it.Outcome.Action = outcome.Updated
	}
	it.Outcome.Change = it.Redactor().HideChange(it.ID, change)
}
