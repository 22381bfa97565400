package engine

import (
	"fmt"

	"garboard.dev/garboard/internal/object"
)

// massPruneFloor is how many objects an add-on may lose at once, whatever its size.
const massPruneFloor = 5

// checkMassPrune stops a run that looks like a wrong or cut-off source.
func (p *pass) checkMassPrune() object.Problems {
	if p.opts.AllowMassPrune || p.opts.Mode != Apply {
		return nil
	}
	var problems object.Problems
	for _, addon := range p.input.Addons {
		if why := p.massPrune(addon); why != "" {
			problems = append(problems, object.Problem{
				Message: fmt.Sprintf("add-on %s: %s", addon, why),
				Hint:    "Check the path and the name (--name). If this is meant, pass --allow-mass-prune; garboard diff with that flag shows what would go.",
			})
		}
	}
	return problems
}

func (p *pass) massPrune(addon string) string {
	var doomed, stated, common int
	for _, rm := range p.removals {
		// What could not be read counts as deleted: it may be readable by the next pass.
		mayGo := rm.fate == undecided && !rm.entry.Foreign && !p.opts.Policies[addon].NoPrune
		if rm.Addon == addon && (rm.fate == destroy || mayGo) {
			doomed++
		} else if rm.Addon == addon && rm.silent {
			common++
		}
	}
	for _, it := range p.all() {
		if it.Addon != addon {
			continue
		}
		stated++
		if _, recorded := p.store.Get(addon, it.ID); recorded && !it.ID.Is(object.Namespace) {
			common++
		}
	}
	recorded := len(p.store.Entries(addon))
	loss := fmt.Sprintf("would prune %d of its %d objects", doomed, recorded)
	switch {
	case doomed == 0:
		return ""
	case stated == 0:
		return "its source is empty, which " + loss
	case common == 0:
		return "its source has nothing but Namespaces in common with what is installed, and " + loss
	case doomed > massPruneFloor && 2*doomed > recorded:
		return "this run " + loss
	}
	return ""
}
