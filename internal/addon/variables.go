package addon

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/render/helm"
	"garboard.dev/garboard/internal/source"
	"garboard.dev/garboard/internal/variables"
)

// scope returns the add-on's variables, with stand-ins for the secret ones if asked.
func (a *attempt) scope(standIns bool) *variables.Scope {
	return &variables.Scope{
		Shared: a.Shared, Own: variables.Level{Stated: a.Vars, Files: a.VarsFiles, From: a.VarsFrom, Dir: a.BaseDir},
		Given: a.settings.Vars, Public: a.PublicVars, Confined: a.BaseRoot != "",
		Fact: a.fact, Read: a.readOwn, Live: a.read, Secret: a.secret(standIns),
		// Of a file of variables, only those in use are secrets of this add-on.
		Decrypt: a.decrypter(func(text string) string { return text }),
	}
}

// secret returns the function that each secret text must pass on its way into a rendering.
func (a *attempt) secret(standIns bool) func(text string) string {
	if standIns {
		return a.standIn
	}
	return func(text string) string {
		a.hidden[text] = true
		return text
	}
}

func (a *attempt) readOwn(path string) ([]byte, error) {
	own := source.Tree{Root: a.BaseRoot, Label: a.Label, Reading: a.Reading}
	data, err := own.Read(a.ctx, path)
	if err != nil {
		return nil, new(source.Unreadable(own.Name(path), err))
	}
	return data, nil
}

func (a *attempt) read(from v1alpha1.VarFrom) (variables.Found, error) {
	key := fmt.Sprint(from)
	value, known := a.values[key]
	if !known {
		var err error
		value, err = a.screenedVariable(from)
		err = a.answer(err)
		if err != nil {
			return variables.Found{}, err
		}
		a.values[key] = value
		if value.Secret {
			a.noteCredential(from, value.Text)
		}
	}
	return variables.Found{Text: value.Text, Secret: value.Secret, Absent: value.Absent}, nil
}

// liveValues returns the function that reads one entry of valuesFrom.
func (a *attempt) liveValues(standIns bool) func(v1alpha1.ValuesFrom) (map[string]any, error) {
	return func(from v1alpha1.ValuesFrom) (map[string]any, error) {
		key := cmp.Or(from.Key, "values.yaml")
		found, err := a.read(v1alpha1.VarFrom{From: from.From, Kind: from.Kind, Object: from.Object, Field: fmt.Sprintf("data[%q]", key), Optional: from.Optional})
		if err != nil {
			return nil, err
		}
		var findings diag.Findings
		values := helm.ParseValues(diag.Position{}, []byte(found.Text), nil, &findings).Object
		if len(findings.Errors) > 0 {
			return nil, &diag.Problem{Message: fmt.Sprintf("the key %s of %s %s is not a mapping in YAML", key, from.Kind, from.Object), Hint: "Correct it."}
		}
		if found.Secret {
			values, _ = variables.Conceal(values, a.secret(standIns)).(map[string]any)
		}
		return values, nil
	}
}

// settleNames fills in the references in the add-on's namespace, its labels and the release name. They are shown everywhere, so none may be secret.
func (a *attempt) settleNames() (problems diag.Problems) {
	values := a.scope(false).Values()
	settle := func(text string, check func(string) []string, field ...string) string {
		if !facts.HasReference(text) {
			return text
		}
		clear(a.hidden)
		result, err := values.Expand(text)
		switch {
		case err != nil:
			problems.Note(diag.From(err).Within(a.Position(field...), ""))
		case len(a.hidden) > 0:
			problems.Note(diag.Problem{Pos: a.Position(field...), Message: field[0] + " depends on a secret variable", Hint: redact.NamesHint})
		case len(check(result)) > 0:
			problems.Note(diag.Problem{Pos: a.Position(field...), Message: fmt.Sprintf("%.70q is not valid in %s", result, field[0]), Hint: "Check the variables that it names."})
		}
		return result
	}
	a.Namespace = settle(a.Namespace, validation.IsDNS1123Label, "namespace")
	a.ReleaseName = settle(a.ReleaseName, config.ReleaseNameFaults, "releaseName")
	a.NamespaceLabels = maps.Clone(a.NamespaceLabels)
	for _, key := range slices.Sorted(maps.Keys(a.NamespaceLabels)) {
		a.NamespaceLabels[key] = settle(a.NamespaceLabels[key], validation.IsValidLabelValue, "namespaceLabels", key)
	}
	return problems
}
