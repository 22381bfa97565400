package worker

import (
	"fmt"
	"maps"
	"slices"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/diag"
)

// Neighbours is what the sets of one cluster know of each other, whether those are being applied at the moment or not.
type Neighbours struct {
	// Protected names the set of each add-on that a ClusterAddonSet has for the cluster.
	Protected map[string]string
	// Ready holds the add-ons that were ready when last seen, and ReadyWide those of ClusterAddonSets.
	Ready, ReadyWide map[string]bool
}

// hindrance is why an add-on of an assignment may not be applied now, or nil.
func (c *Cluster) hindrance(a *Assignment, source addon.Source) *diag.Problem {
	if set := c.Neighbours.Protected[source.Name]; set != "" && !a.Wide && c.owners[source.Name] != a.Owner {
		return &diag.Problem{Code: diag.Refused, Message: fmt.Sprintf("%s also has an add-on named %s here", set, source.Name), Hint: "Rename this one."}
	}
	for _, name := range source.DependsOn {
		provider, ready := c.Winners[name], c.Neighbours.Ready[name]
		if a.Wide {
			ready = c.Neighbours.ReadyWide[name]
		}
		// Within one run, the plan has the order.
		together := provider != nil && provider.Identity == a.Identity && (provider.Wide || !a.Wide)
		if together || ready {
			continue
		}
		problem := diag.Needs(diag.Waiting, diag.OtherSet, "add-on "+name+" of another set, which is not ready")
		if provider == nil || (a.Wide && !provider.Wide) {
			problem.Hint = "Check that the set which has it picks this cluster, and is not suspended."
		}
		return &problem
	}
	return nil
}

// protected leaves out the names that an AddonSet had first.
func (c *Cluster) protected() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Neighbours.Protected)), func(name string) bool {
		winner := c.Winners[name]
		return winner != nil && !winner.Wide && c.owners[name] == winner.Owner
	})
}

// takes reports whether an assignment may take an add-on from another owner.
func (n Neighbours) takes(a *Assignment, name string) bool {
	return a.Take && (a.Wide || n.Protected[name] == "")
}

// wideFirst puts ClusterAddonSets first. Where two add-ons of a run clash, the later one fails.
func wideFirst(assignments []*Assignment) []*Assignment {
	rest := slices.DeleteFunc(slices.Clone(assignments), func(a *Assignment) bool { return a.Wide })
	return append(slices.DeleteFunc(slices.Clone(assignments), func(a *Assignment) bool { return !a.Wide }), rest...)
}
