package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// begin reads all that the pass needs. It returns a result if the pass must not write.
func (p *pass) begin(ctx context.Context) *Result {
	if p.opts.Load != nil {
		p.input = p.opts.Load(ctx, p.client, p.kinds).Without(p.refused)
		p.hider = newHider(p.input)
	}
	p.addRetired()
	// Once something is written, stopping protects nothing.
	together := !p.opts.Isolate && len(p.guarded) == 0
	if together {
		if result := p.awaitInput(); result != nil {
			return result
		}
	}
	for faults := p.survey(ctx); len(faults) > 0; faults = p.survey(ctx) {
		if together {
			return p.refusal(faults)
		}
		for addon, problems := range faults {
			p.refused[addon] = plan.Faulty("refused", problems)
		}
		p.input = p.input.Without(p.refused)
	}
	if len(p.guarded) == 0 {
		p.noteDropped()
	}
	for _, addon := range p.unguarded() {
		p.guarded[addon] = p.courseOf(addon)
	}
	return nil
}

// addRetired puts the add-ons that Options.Retire picks into the input, with no objects.
func (p *pass) addRetired() {
	if p.opts.Retire == nil {
		return
	}
	if p.retired == nil {
		p.retired = map[string]inventory.Writer{}
		for _, addon := range p.store.Addons() {
			if w := p.store.Writer(addon); !slices.Contains(p.input.Addons, addon) && p.opts.Retire(addon, w.Owner) {
				p.retired[addon] = w
			}
		}
	}
	lacking := slices.DeleteFunc(slices.Sorted(maps.Keys(p.retired)), func(addon string) bool { return slices.Contains(p.input.Addons, addon) })
	if len(lacking) > 0 {
		p.input = plan.Join(p.input, &plan.Input{Addons: lacking})
	}
}

// ending reports whether the run removes an add-on altogether.
func (p *pass) ending(addon string) bool {
	_, retired := p.retired[addon]
	return retired || p.opts.Mode != Apply
}

// awaitInput keeps the first write back until every add-on is checked that can be.
func (p *pass) awaitInput() *Result {
	faults := map[string]object.Problems{}
	var brief *hold
	for _, addon := range p.input.Addons {
		if why := p.input.Unloaded[addon]; why.Final {
			faults[addon] = why.Problems
		} else if why.Brief {
			brief = p.obstacle(addon)
		}
	}
	switch {
	case len(faults) > 0:
		return p.refusal(faults)
	case brief != nil:
		p.gate.interval = 2 * probeInterval
		return p.stopped(brief)
	}
	return nil
}

func (p *pass) refusal(faults map[string]object.Problems) *Result {
	result := &Result{Addons: p.input.Addons, Warnings: slices.Clone(p.warnings), Done: true}
	for _, addon := range p.input.Addons {
		result.Errors = append(result.Errors, faults[addon]...)
	}
	return result
}

// obstacle is why an add-on is not loaded, or nil.
func (p *pass) obstacle(addon string) *hold {
	why, unloaded := p.input.Unloaded[addon]
	if !unloaded {
		return nil
	}
	return holdOf(why)
}

func (p *pass) unguarded() []string {
	return slices.DeleteFunc(p.loaded(), func(addon string) bool {
		c, guarded := p.guarded[addon]
		return guarded && c.edition == p.input.Editions[addon]
	})
}

// survey orders and observes, and returns what forbids an add-on's first write.
func (p *pass) survey(ctx context.Context) map[string]object.Problems {
	p.order(p.kinds.Find)
	faults := maps.Clone(p.plan.Faults)
	check := func(checks ...func(addon string) object.Problems) {
		for _, addon := range p.unguarded() {
			for _, one := range checks {
				if problems := one(addon); len(problems) > 0 {
					faults[addon] = append(faults[addon], problems...)
				}
			}
		}
	}
	if len(faults) == 0 {
		check(p.checkRecord)
	}
	if len(faults) == 0 {
		p.findRemovals()
		p.observe(ctx)
		check(p.checkMassPrune, p.checkGenerated)
	}
	return faults
}

// checkRecord refuses an add-on whose record cannot be used.
func (p *pass) checkRecord(addon string) object.Problems {
	var refusal *inventory.Refusal
	switch {
	case errors.As(p.store.Check(addon), &refusal):
		return object.Problems{{Message: refusal.Message, Hint: refusal.Hint}}
	case p.store.Knows(addon) || !p.input.Empty(addon) || p.opts.Policies[addon].MayBeEmpty:
		return nil
	case p.opts.Mode == Apply:
		return object.Problems{NoObjects(addon)}
	default:
		return object.Problems{p.noSuchAddon(addon)}
	}
}

// NoObjects is the error about an add-on whose source is empty.
func NoObjects(addon string) object.Problem {
	return object.Problem{
		Message: "add-on " + addon + " holds no objects",
		Hint:    "Check its path. In a folder, Garboard reads the files that end in .yaml, .yml or .json.",
	}
}

// noteDropped tells of the add-ons that have left the list which this run applies.
func (p *pass) noteDropped() {
	for _, addon := range p.store.Addons() {
		listedWith := func(other string) bool { return slices.Contains(p.writerOf(other).List, other) }
		if !slices.Contains(p.input.Addons, addon) && slices.ContainsFunc(p.store.Writer(addon).List, listedWith) {
			p.warn(object.Position{}, "add-on "+addon+" is no longer listed, and stays in the cluster",
				fmt.Sprintf("Remove it with `garboard delete %s`; with --orphan, its objects stay.", addon))
		}
	}
}

// pemInBase64 is "-----BEGIN", as far as whole characters go.
const pemInBase64 = "LS0tLS1CRUdJT"

// checkGenerated keeps a chart's new password from replacing one that is in use.
func (p *pass) checkGenerated(addon string) (problems object.Problems) {
	for _, it := range p.all() {
		if it.Addon != addon || it.live == nil || it.step.CreateOnly {
			continue
		}
		stated := without(it.step.Content(), it.step.Ignore)
		keys := slices.DeleteFunc(slices.Clone(it.step.Fresh), func(key string) bool {
			live := object.String(it.live.Content, "data", key)
			// Our own certificates are renewed, and signed anew when their names change.
			renewable := !it.foreign && strings.HasPrefix(live, pemInBase64)
			return live == "" || renewable || !object.Has(stated, "data", key) || live == object.String(stated, "data", key)
		})
		if len(keys) > 0 {
			problems = append(problems, object.Problem{
				Pos:     it.Pos,
				Message: fmt.Sprintf("%s exists, and the chart would replace %s in it with newly generated values", it.ID, strings.Join(keys, ", ")),
				Hint:    "Give the chart the present values, with varsFrom. If they may change, delete the Secret first.",
			})
		}
	}
	return problems
}
