// Package lint finds what applies cleanly but is wrong. It does no I/O, and is
// cheap enough to run on every apply. Where it cannot tell, it says nothing.
package lint

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// Severity says how sure a finding is.
type Severity string

const (
	// Error is wrong in any cluster that the finding's premises describe.
	Error Severity = "error"
	// Warning is wrong unless something outside the manifests makes up for it.
	Warning Severity = "warning"
)

// The names of the rules. They are public contract.
const (
	RulePlaceholder    = "placeholder"
	RuleAddress        = "service-address"
	RuleClusterName    = "openstack-cluster-name"
	RuleLockout        = "webhook-lockout"
	RuleServiceAccount = "missing-service-account"
	RuleAPIVersion     = "api-version"
)

type Finding struct {
	diag.Problem
	Rule     string    `json:"rule"`
	Severity Severity  `json:"severity"`
	ID       object.ID `json:"object"`
	Addon    string    `json:"addon"`
}

// Cluster is what is known of the target. Each field is optional, and the zero value is offline.
type Cluster struct {
	// ServiceCIDRs must hold all the ranges of an address family, or none of them.
	ServiceCIDRs []netip.Prefix
	// Served says whether a kind is served at exactly that version.
	Served func(schema.GroupVersionKind) (served, known bool)
	// Exists is asked only about ServiceAccounts that the plan lacks, once for each.
	Exists func(object.ID) (exists, known bool)
	// Holder returns the live Service that has an address. It is asked only about fixed ones.
	Holder func(netip.Addr) (object.ID, bool)
}

// Check returns the findings in source order. An object that add-ons share is judged once.
func Check(p *plan.Plan, c Cluster) []Finding {
	l := &linter{plan: p, cluster: c, missing: map[object.ID]bool{}}
	for _, s := range slices.Concat(p.Steps, p.ApplyHooks()) {
		if p.Find(s.ID) != s && !s.Hook.Is() {
			continue
		}
		l.steps = append(l.steps, s)
		if path := object.PodSpecPath(s.ID.Type()); path != nil {
			l.workloads = append(l.workloads, workload{s, path})
		}
	}
	l.placeholders()
	l.lockouts()
	for _, s := range l.steps {
		l.addresses(s)
		l.serviceAccounts(s)
		l.apiVersion(s)
	}
	for _, w := range l.workloads {
		l.clusterName(w)
	}
	slices.SortFunc(l.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(l.findings)
}

type linter struct {
	plan      *plan.Plan
	cluster   Cluster
	steps     []*plan.Step
	workloads []workload
	// missing holds the verdict on each ServiceAccount that was asked about.
	missing  map[object.ID]bool
	findings []Finding
}

// report adds a finding whose message goes on from the object's name.
func (l *linter) report(rule string, severity Severity, s *plan.Step, path []string, message, hint string) {
	l.findings = append(l.findings, Finding{
		Problem: diag.Problem{Pos: s.Source.At(path...), Message: s.ID.String() + " " + message, Hint: hint},
		Rule:    rule, Severity: severity, ID: s.ID, Addon: s.Addon,
	})
}

type workload struct {
	*plan.Step
	specPath []string
}

func (w workload) spec() map[string]any { return object.Map(w.Content(), w.specPath...) }

func (w workload) podLabels() map[string]string {
	template := object.Map(w.Content(), w.specPath[:len(w.specPath)-1]...)
	labels := map[string]string{}
	for key, value := range object.Map(template, "metadata", "labels") {
		labels[key], _ = value.(string)
	}
	return labels
}

func item(path []string, list string, index int) []string {
	return slices.Concat(path, []string{list, strconv.Itoa(index)})
}

func commandLine(container map[string]any) []string {
	return append(object.Strings(container, "command"), object.Strings(container, "args")...)
}
