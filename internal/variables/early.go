package variables

import (
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
)

// Early returns a Scope for what is decided before a cluster is asked: which add-ons there are, and their sources.
func Early(shared Shared, own Level, fact facts.Lookup) *Scope {
	return &Scope{Shared: shared, Own: own, Fact: fact, Live: func(from v1alpha1.VarFrom) (Found, error) {
		return Found{}, &diag.Problem{
			Code: diag.TooEarly, Message: "${vars." + from.Name + "} would come from the cluster, but is needed before the cluster is asked", Hint: "Define it under vars.",
		}
	}}
}

// Stated looks up the facts that are known without asking a cluster. With allLabels, a label that is not among them is absent.
func Stated(known map[string]string, allLabels bool) facts.Lookup {
	return func(question string) (string, error) {
		_, name := facts.CutAsk(question)
		if value := known[name]; value != "" {
			return value, nil
		}
		problem := &diag.Problem{Code: diag.TooEarly, Message: "${cluster." + name + "} is needed before the cluster is asked", Remedy: diag.Remedy{Kind: diag.StateFact, Subject: name}}
		if label, isLabel := strings.CutPrefix(name, "labels."); isLabel && allLabels {
			problem.Code, problem.Message = diag.Unknown, "the cluster has no label "+label
			problem.Remedy = diag.Remedy{Kind: diag.StateLabel, Subject: label, Or: "give the reference a default"}
		}
		return "", problem
	}
}

// Enabled evaluates an add-on's switch.
func (s *Scope) Enabled(stated v1alpha1.Switch) (bool, error) {
	text, err := s.Values().Expand(string(stated))
	switch {
	case err != nil:
		return false, err
	case stated == "" || strings.EqualFold(text, "true"):
		return true, nil
	case strings.EqualFold(text, "false"):
		return false, nil
	}
	return false, &diag.Problem{Message: "enabled is neither true nor false", Hint: "Check the variable that it names."}
}
