package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/plan"
)

// Plan writes each step, with what it waits for and why.
func (p Printer) Plan(pl *plan.Plan) {
	depths := pl.Depths()
	last := -1
	for _, s := range pl.Steps {
		if depths[s] != last {
			last = depths[s]
			if last == 0 {
				p.line(bold, "At once")
			} else {
				p.Line("")
				p.line(bold, "After a chain of %d", last)
			}
		}
		p.Line("  %s  (%s)", s.ID, origin(s, ", "))
		for _, edge := range s.Needs {
			p.Line("      after %s is %s: %s", edge.On, needOf(edge), edge.Reason)
		}
		if s.Addresses().Allocates {
			p.Line("      after Service default/kubernetes exists: the API server takes its address first")
		}
		if !s.Known {
			p.Line("      after the cluster serves its kind: no CRD in this run defines it")
		}
		for _, id := range s.Awaits {
			p.Line("      after %s, outside this run, is ready: %s", id, object.AnnotationDependsOn)
		}
	}
	if len(pl.Hooks) > 0 {
		p.Line("")
		p.line(bold, "Hooks, one after another at their events")
		for _, s := range pl.Hooks {
			p.Line("  %s  (%s)", s.ID, origin(s, ", "))
			p.Line("      %s", strings.Join(eventsOf(s), ", "))
		}
	}
	if len(pl.Tombstones) > 0 {
		p.Line("")
		p.line(bold, "Deleted at the end")
		for _, s := range pl.Tombstones {
			p.Line("  %s  (%s)", s.ID, origin(s, ", "))
		}
	}
	p.Line("")
	p.Line("%s in %s. Each starts as soon as its own prerequisites are done.", phrase.Count(len(pl.Steps), "object"), phrase.Count(len(pl.Addons), "add-on"))
}

func eventsOf(hook *plan.Step) (names []string) {
	for _, event := range hook.Hook.Events {
		names = append(names, event.Name)
	}
	return names
}

// origin names a step's add-on, and its place in the source if it has one.
func origin(s *plan.Step, separator string) string {
	return strings.TrimSuffix(s.Addon+separator+s.Source.Pos.String(), separator)
}

// needOf says how far a prerequisite must come. For a group, that is how far its members must.
func needOf(edge plan.Edge) plan.Need { return cmp.Or(edge.On.Members, edge.Need) }

// Mermaid writes the graph as a flowchart, with an arrow from each prerequisite.
func (p Printer) Mermaid(pl *plan.Plan) {
	steps := slices.Concat(pl.Steps, pl.Barriers)
	node := make(map[*plan.Step]int, len(steps))
	for i, s := range steps {
		node[s] = i
	}
	p.Line("flowchart LR")
	for i, addon := range pl.Addons {
		p.Line("  subgraph a%d[%s]", i, label(addon))
		for _, s := range steps {
			if s.Addon == addon {
				p.Line("    n%d[%s]", node[s], label(s.String()))
			}
		}
		p.Line("  end")
	}
	for _, s := range steps {
		for _, edge := range s.Needs {
			p.Line("  n%d -->|%s| n%d", node[edge.On], label(edge.Reason), node[s])
		}
	}
}

// label quotes text so that Mermaid reads no markup in it.
func label(text string) string {
	markup := func(r rune) bool { return strings.ContainsRune("\"#&<>`|%$\\", r) }
	return `"` + escape(text, markup, func(r rune) string { return fmt.Sprintf("#%d;", r) }) + `"`
}

type (
	jsonPlan struct {
		jsonHeader
		Steps    []jsonStep    `json:"steps"`
		Barriers []jsonBarrier `json:"barriers,omitempty"`
	}
	jsonBarrier struct {
		Addon   string     `json:"addon"`
		Name    string     `json:"name"`
		Members []jsonEdge `json:"members"`
	}
	jsonStep struct {
		Addon string `json:"addon"`
		object.ID
		Source diag.Position `json:"source"`
		After  []jsonEdge    `json:"after,omitempty"`
		Hook   []string      `json:"hook,omitempty"`
	}
	jsonEdge struct {
		// An edge leads to either an object or a barrier.
		*object.ID
		Barrier string    `json:"barrier,omitempty"`
		Need    plan.Need `json:"need"`
		Reason  string    `json:"reason"`
	}
)

func PlanJSON(w io.Writer, pl *plan.Plan) error {
	out := jsonPlan{jsonHeader: jsonHeader{jsonVersion, "Plan"}, Steps: []jsonStep{}}
	for _, s := range slices.Concat(pl.Steps, pl.ApplyHooks()) {
		step := jsonStep{Addon: s.Addon, ID: s.ID, Source: s.Source.Pos, After: jsonEdges(s), Hook: eventsOf(s)}
		for _, id := range s.Awaits {
			step.After = append(step.After, jsonEdge{ID: &id, Need: plan.Ready, Reason: object.AnnotationDependsOn})
		}
		out.Steps = append(out.Steps, step)
	}
	for _, b := range pl.Barriers {
		out.Barriers = append(out.Barriers, jsonBarrier{b.Addon, b.Barrier, jsonEdges(b)})
	}
	return WriteJSON(w, out)
}

func jsonEdges(s *plan.Step) []jsonEdge {
	edges := make([]jsonEdge, len(s.Needs))
	for i, edge := range s.Needs {
		edges[i] = jsonEdge{Barrier: edge.On.Barrier, Need: needOf(edge), Reason: edge.Reason}
		if edge.On.Barrier == "" {
			edges[i].ID = &edge.On.ID
		}
	}
	return edges
}
