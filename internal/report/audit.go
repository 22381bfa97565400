package report

import (
	"io"

	"garboard.dev/garboard/internal/octavia/audit"
)

// Audit writes whose each load balancer is, and what is wrong.
func (p Printer) Audit(result audit.Report) {
	rows := [][]string{{"LOAD BALANCER", "ADDRESS", "STATUS", "MANAGED BY", "OWNER"}}
	for _, b := range result.LoadBalancers {
		owner := b.Service + " in " + b.Cluster
		if b.Service == "" {
			owner = "unknown (" + b.Name + ")"
		}
		rows = append(rows, []string{b.ID, b.Address, string(b.Status), b.ManagedBy, owner})
	}
	if len(result.LoadBalancers) == 0 {
		p.Line("Project %s has no load balancers.", result.Project)
	} else {
		p.table("", rows)
	}
	for _, finding := range result.Findings {
		p.Line("")
		p.Line("%s: %s", finding.Kind, finding.Message)
		p.indented(finding.Hint)
	}
	if len(result.Findings) == 0 {
		p.Line("")
		p.Line("No collisions, name clashes or orphans.")
	}
}

// AuditJSON writes it for programs.
func AuditJSON(w io.Writer, result audit.Report) error { return writeJSON(w, result) }
