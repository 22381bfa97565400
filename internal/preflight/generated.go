package preflight

import (
	"context"
	"fmt"
	"slices"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/work"
)

// checkGenerated keeps a chart's new password from replacing one that is in use.
func (c Checker) checkGenerated(ctx context.Context, addon string) (problems diag.Problems) {
	guards := c.state.Input.Sources[addon].Guards
	for len(guards) > 0 {
		id := guards[0].Object
		n := 1
		for n < len(guards) && guards[n].Object == id {
			n++
		}
		problems = append(problems, c.checkGuards(ctx, addon, guards[:n])...)
		guards = guards[n:]
	}
	return problems
}

// checkGuards takes the guards of one object.
func (c Checker) checkGuards(ctx context.Context, addon string, guards []generated.Guard) diag.Problems {
	id := guards[0].Object
	resource, served := c.read.Kinds.Find(id.GroupKind())
	if !served {
		return nil
	}
	if !resource.Namespaced {
		id.Namespace = ""
	}
	it := &work.Item{}
	var stated map[string]any
	if i := slices.IndexFunc(c.state.Items, func(it *work.Item) bool { return it.Addon == addon && it.ID == id }); i >= 0 {
		it = c.state.Items[i]
		stated = object.Without(it.Content(), it.Ignore)
		if it.CreateOnly || it.LeftToOthers != nil {
			return nil
		}
		if it.Live == nil && it.Barred == nil {
			return c.checkReinstall(addon, it.Outcome.Pos, guards)
		}
	}
	if stated == nil {
		stated = c.lastingHook(addon, id)
	}
	live := it.Live
	if live == nil || live.Content == nil {
		var err error
		live, err = c.read.Client.Get(ctx, resource, id, cluster.Full)
		if err != nil {
			message := fmt.Sprintf("cannot tell whether the chart would replace a value in %s: %s", id, c.explain.Message(id, err))
			return diag.Problems{{Pos: it.Outcome.Pos, Message: message, Remedy: diag.Remedy{Kind: diag.RunAgain}}}
		}
	}
	if live == nil {
		return c.checkReinstall(addon, it.Outcome.Pos, guards)
	}
	return checkReplaced(it, id, live, stated, guards)
}

// checkReplaced finds the values of a live object that a rendering would replace.
func checkReplaced(it *work.Item, id object.ID, live *cluster.Live, stated map[string]any, guards []generated.Guard) (problems diag.Problems) {
	var replaced []string
	hint := keepOrDrop
	for _, g := range guards {
		switch {
		case !g.Harms(live.Content, stated):
		case g.MovedTo != generated.Field{}:
			problems = append(problems, diag.Problem{
				Pos:     it.Outcome.Pos,
				Message: fmt.Sprintf("the chart would drop the generated value at %s in %s, and put a new one at %s in %s", g.Name(), id, g.MovedTo.Name(), g.MovedTo.Object),
				Hint:    keepOrDrop,
			})
		case g.Renewal && !it.Foreign:
			it.Outcome.Note("gets a newly issued certificate")
		default:
			replaced = append(replaced, g.Name())
			if g.Unplaced {
				hint = "If an earlier Garboard made them, first apply the chart and values as they were. " + keepOrDrop
			}
		}
	}
	if len(replaced) > 0 {
		problems = append(problems, diag.Problem{
			Pos:     it.Outcome.Pos,
			Message: fmt.Sprintf("%s exists, and the chart would replace %s in it with newly generated values", id, phrase.Some(slices.Compact(replaced), 5)),
			Hint:    hint,
		})
	}
	return problems
}

// lastingHook returns the manifest of a hook that stays, or nil.
func (c Checker) lastingHook(addon string, id object.ID) map[string]any {
	for _, h := range c.state.Plan.HooksOf(addon) {
		if h.ID == id && h.Lasting() {
			return h.Content()
		}
	}
	return nil
}

// checkReinstall refuses a new password for an add-on that was deleted, because its volumes may have stayed.
func (c Checker) checkReinstall(addon string, pos diag.Position, guards []generated.Guard) diag.Problems {
	i := slices.IndexFunc(guards, generated.Guard.Abandons)
	if i < 0 || c.state.Store.Knows(addon) {
		return nil
	}
	memory := inventory.MemoryID(c.state.InventoryNamespace, addon)
	return diag.Problems{{
		Pos:     pos,
		Message: fmt.Sprintf("an earlier install generated %s in %s, and the chart would now make a new value, which the data of that install would not accept", guards[i].Name(), guards[i].Object),
		Hint:    fmt.Sprintf("Install the chart as it was then. If no such data is left, delete %s.", memory),
	}}
}

const keepOrDrop = "Give the chart the present values, with varsFrom or a patch. If they may change, first remove them from the object, or delete it."
