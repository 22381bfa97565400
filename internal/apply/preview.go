package apply

import (
	"context"
	"reflect"
	"strings"
	"time"

	"garboard.dev/garboard/internal/dryrun"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/work"
)

// Preview runs the usual write against a dry run, and puts both ends of it into the item's outcome.
// The Applier must have been made with that Writer.
func (a *Applier) Preview(ctx context.Context, writer *dryrun.Writer, it *work.Item, verb Verb) *outcome.Blocker {
	imagined := writer.Object(it.ID)
	*imagined = dryrun.Object{}
	var before map[string]any
	if it.Live != nil && !it.Live.Terminating() {
		it.Live.Content = nil
		if b := a.reread(ctx, it); b != nil {
			return b
		}
		imagined.Live = it.Live
		before = it.Live.Content
		explain.NoteHandEdits(&it.Outcome, it.Live)
	}
	var unchecked string
	if crd := a.state.Find(it.Resource.CRD()); crd != nil && crd.Outcome.Change != nil {
		unchecked = "this run creates or changes its CRD"
	} else if len(it.Migrate) > 0 {
		unchecked = "its objects are first moved out of version " + strings.Join(it.Migrate, ", ")
	} else if !it.Known {
		unchecked = kindMissing(a.state, a.read.Kinds, it).Message
	}
	imagined.Local = unchecked != ""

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
