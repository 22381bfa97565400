package plan

import (
	"slices"

	"garboard.dev/garboard/internal/object"
)

// barrier adds a step that is done when all its members have come as far as need says.
func (g *graph) barrier(addon, name string, need Need, members []*Step) *Step {
	b := &Step{Manifest: &Manifest{Addon: addon}, Barrier: name, Members: need}
	for _, member := range members {
		edge := Edge{On: member, Need: need, Reason: "part of it"}
		if member.Barrier != "" {
			edge.Need = Applied
		}
		b.Needs = append(b.Needs, edge)
	}
	g.Barriers = append(g.Barriers, b)
	return b
}

// behind makes steps wait for edge.On, except those that it needs itself.
func (g *graph) behind(steps []*Step, edge Edge) {
	needed := map[*Step]bool{}
	reaches(edge.On, nil, needed)
	edge.Need = Applied
	for _, s := range steps {
		if !needed[s] && !g.first[s] {
			s.Needs = append(s.Needs, edge)
		}
	}
}

// findFirst collects the Services with a fixed address or node port, and what they cannot exist without.
func (g *graph) findFirst() {
	g.first = map[*Step]bool{}
	for _, s := range g.Steps {
		if s.Addresses().Fixed() {
			reaches(s, nil, g.first)
		}
	}
}

func (g *graph) where(keep func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(g.Steps), func(s *Step) bool { return !keep(s) })
}

func (g *graph) stepsOf(addon string) []*Step {
	return g.where(func(s *Step) bool { return s.Addon == addon })
}

// orderAddons follows dependsOn.
func (g *graph) orderAddons(dependsOn map[string][]string) {
	barriers := map[string]*Step{}
	for _, addon := range g.Addons {
		for _, other := range dependsOn[addon] {
			if barriers[other] == nil {
				barriers[other] = g.barrier(other, "add-on "+other, Ready, g.stepsOf(other))
			}
			g.behind(g.stepsOf(addon), Edge{On: barriers[other], Reason: "dependsOn"})
		}
	}
}

// orderMemories stores a generated password before anything uses it. Otherwise a crash would lose it.
func (g *graph) orderMemories() {
	for _, memory := range g.byKind[object.Secret] {
		if memory.Role == Memory {
			g.behind(g.stepsOf(memory.Addon), Edge{On: memory, Reason: "keeps what the chart generated"})
		}
	}
}
