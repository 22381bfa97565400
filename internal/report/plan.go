package report

import (
	"fmt"
	"io"
	"strings"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// Plan writes each step, with what it waits for and why.
func (p Printer) Plan(pl *plan.Plan) {
	depths, last := pl.Depths(), -1
	for _, s := range pl.Steps {
		if depths[s] != last {
			if last = depths[s]; last == 0 {
				p.line(bold, "At once")
			} else {
				p.Line("")
				p.line(bold, "After a chain of %d", last)
			}
		}
		p.Line("  %s  (%s, %s)", s.ID, s.Addon, s.Source.Pos)
		for _, edge := range s.Needs {
			p.Line("      after %s is %s: %s", edge.On.ID, edge.Need, edge.Reason)
		}
		for _, wait := range outsideWaits(s) {
			p.Line("      after %s", wait)
		}
	}
	p.Line("")
	p.Line("%s in %s. Each starts as soon as its own prerequisites are done.", count(len(pl.Steps), "object"), count(len(pl.Addons), "add-on"))
}

func outsideWaits(s *plan.Step) []string {
	var waits []string
	if s.Addresses().Allocates {
		waits = append(waits, "Service default/kubernetes exists: the API server takes its address first")
	}
	if !s.Known {
		waits = append(waits, "the cluster serves its kind: no CRD in this run defines it")
	}
	for _, id := range s.Awaits {
		waits = append(waits, fmt.Sprintf("%s, outside this run, is ready: %s", id, object.AnnotationDependsOn))
	}
	return waits
}

// Mermaid writes the graph as a flowchart, with an arrow from each prerequisite.
func (p Printer) Mermaid(pl *plan.Plan) {
	node := make(map[*plan.Step]int, len(pl.Steps))
	for i, s := range pl.Steps {
		node[s] = i
	}
	p.Line("flowchart LR")
	for i, addon := range pl.Addons {
		p.Line("  subgraph a%d[%s]", i, label(addon))
		for _, s := range pl.Steps {
			if s.Addon == addon {
				p.Line("    n%d[%s]", node[s], label(s.ID.String()))
			}
		}
		p.Line("  end")
	}
	for _, s := range pl.Steps {
		for _, edge := range s.Needs {
			p.Line("  n%d -->|%s| n%d", node[edge.On], label(edge.Reason), node[s])
		}
	}
}

// label quotes text so that Mermaid reads no markup in it.
func label(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strings.ContainsRune("\"#&<>`|%$\\", r) {
			fmt.Fprintf(&b, "#%d;", r)
		} else {
			b.WriteRune(r)
		}
	}
	return `"` + b.String() + `"`
}

type (
	jsonPlan struct {
		APIVersion string     `json:"apiVersion"`
		Kind       string     `json:"kind"`
		Steps      []jsonStep `json:"steps"`
	}
	jsonStep struct {
		Addon string `json:"addon"`
		object.ID
		Source object.Position `json:"source"`
		After  []jsonEdge      `json:"after,omitempty"`
	}
	jsonEdge struct {
		object.ID
		Need   plan.Need `json:"need"`
		Reason string    `json:"reason"`
	}
)

// PlanJSON writes the graph for programs.
func PlanJSON(w io.Writer, pl *plan.Plan) error {
	out := jsonPlan{APIVersion: jsonVersion, Kind: "Plan", Steps: []jsonStep{}}
	for _, s := range pl.Steps {
		step := jsonStep{Addon: s.Addon, ID: s.ID, Source: s.Source.Pos}
		for _, edge := range s.Needs {
			step.After = append(step.After, jsonEdge{edge.On.ID, edge.Need, edge.Reason})
		}
		for _, id := range s.Awaits {
			step.After = append(step.After, jsonEdge{id, plan.Ready, object.AnnotationDependsOn})
		}
		out.Steps = append(out.Steps, step)
	}
	return writeJSON(w, out)
}
