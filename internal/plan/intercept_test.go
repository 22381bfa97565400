package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

func TestBindingWaitsForAllThatIsNotSurelyExcluded(t *testing.T) {
	const (
		known   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
		unknown = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}"
	)
	rule := func(operations, version, resource string) string {
		return fmt.Sprintf("{operations: [%s], apiGroups: ['*'], apiVersions: ['%s'], resources: ['%s']},", operations, version, resource)
	}
	for name, c := range map[string]struct {
		object, excluded string
		waits            bool
	}{
		"no exclusion":        {known, "", true},
		"updates only":        {known, rule("UPDATE", "v1", "configmaps"), true},
		"creations only":      {known, rule("CREATE", "v1", "configmaps"), true},
		"both":                {known, rule("CREATE, UPDATE", "v1", "configmaps"), false},
		"both, in two rules":  {known, rule("CREATE", "v1", "configmaps") + rule("UPDATE", "*", "*"), false},
		"another version":     {known, rule("'*'", "v2", "configmaps"), true},
		"unknown kind":        {unknown, rule("'*'", "*", "gadgets"), true},
		"unknown, but in all": {unknown, rule("'*'", "*", "*"), false},
	} {
		objects, findings := manifest.Parse("a.yaml", []byte(c.object+`
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: a},
  spec: {policyName: a, validationActions: [Deny], matchResources: {excludeResourceRules: [`+c.excluded+"]}}}"))
		input, prepared := plan.Prepare(plan.Addon{Name: "a", Settings: plan.Settings{Namespace: "team"}, Objects: objects})
		findings.Add(prepared)
		if len(findings.Errors) > 0 {
			t.Fatalf("%s: %v", name, findings.Errors)
		}
		p, _ := input.Order(plan.Offline)
		needs := p.Find(object.ValidatingPolicyBinding.ID("", "a")).Needs
		if got := slices.ContainsFunc(needs, func(e plan.Edge) bool { return e.On.Source == objects[0] }); got != c.waits {
			t.Errorf("%s: the binding waits: %t, want %t", name, got, c.waits)
		}
	}
}
