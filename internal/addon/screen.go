package addon

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/facts"
)

// Screen stands between an add-on and its cluster, and may answer as the cluster did earlier. It must be safe for concurrent use.
type Screen interface {
	// Fact returns the value to use. One that is absent is empty.
	Fact(name, now string) string
	// Variable returns the value to use, or false if the add-on must wait.
	Variable(name string, now discover.Value) (discover.Value, bool)
}

func (a *attempt) screenedFact(name string) (string, error) {
	value, err := a.reader.Fact(a.ctx, name)
	if a.Screen == nil || !a.live || (err != nil && diag.From(err).Code != diag.Unknown) {
		return value, err
	}
	switch used := a.Screen.Fact(name, value); {
	case used != "":
		return used, nil
	case err == nil:
		return "", &diag.Problem{Code: diag.Unknown, Message: "${cluster." + name + "} is new, and is used from the cluster's next turn"}
	}
	return "", err
}

func (a *attempt) screenedVersion(now string) string {
	if a.Screen == nil || !a.live || now == "" {
		return now
	}
	return a.Screen.Fact("version", now)
}

func (a *attempt) screenedVariable(from v1alpha1.VarFrom) (discover.Value, error) {
	where := ""
	if from.From == v1alpha1.FromManagement && a.live {
		name, err := a.managementName(from)
		if err != nil || name == "" {
			return discover.Value{Absent: true}, err
		}
		from.Object, where = name, " on the management cluster"
	}
	value, err := a.reader.Var(a.ctx, from)
	if a.Screen == nil || !a.live || err != nil {
		return value, err
	}
	field := from.Field
	if field == "" {
		field = from.Name
	}
	name := fmt.Sprintf("%s of %s %s%s", field, from.Kind, from.Object, where)
	used, usable := a.Screen.Variable(name, value)
	if !usable {
		return used, new(diag.Needs(diag.Waiting, diag.Turn, "the cluster's turn, since "+name+" has changed"))
	}
	return used, nil
}

// managementName fills in the facts in the name of an object on the management cluster. It is empty for an optional one that has none.
func (a *attempt) managementName(from v1alpha1.VarFrom) (string, error) {
	name, err := facts.Values{Fact: a.screenedFact, Var: facts.Map(map[string]any{})}.Expand(from.Object)
	problem, ok := errors.AsType[*diag.Problem](err)
	// A cluster that lacks the label has no such object either.
	lacks := name == "" && (err == nil || (ok && problem.Code == diag.Unknown))
	switch {
	case !lacks:
		return name, err
	case from.Optional:
		return "", nil
	}
	lacking := diag.Needs(diag.Waiting, diag.ValueMissing, "a fact in the name of "+from.Kind+" "+from.Object)
	lacking.Remedy = cmp.Or(problem, &diag.Problem{}).Remedy
	return "", &lacking
}

// slowRetry is how long an add-on that has passed Settings.RenderLimit is left alone. Each try holds the others up.
const slowRetry = 15 * time.Minute
