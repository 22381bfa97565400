package config

import (
	"encoding/json"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/variables"
)

// Own returns the entry's own variables.
func (e Entry) Own() variables.Level {
	return variables.Level{Stated: e.Vars, Files: e.VarsFiles, From: e.VarsFrom, Dir: e.Dir()}
}

// Enable makes an entry that Load found disabled what it would be if it were enabled.
func (e *Entry) Enable() diag.Problems {
	e.Disabled = false
	return e.resolveSource(e.scope)
}

func hasReferences(s v1alpha1.Source) bool {
	encoded, _ := json.Marshal(s) // It is plain data.
	return facts.HasReference(string(encoded))
}

// resolveSource fills in the references of the entry's sources, and then checks each as Parse checks one that has none.
func (e *Entry) resolveSource(scope *variables.Scope) diag.Problems {
	at := addonPath(e.index)
	problems := e.resolve(&e.Source, at.key("source"), scope)
	e.Alternatives = slices.Clone(e.Alternatives)
	for i := range e.Alternatives {
		problems.Note(e.resolve(&e.Alternatives[i].Source, at.key("alternatives").index(i).key("source"), scope)...)
	}
	return problems
}

func (e *Entry) resolve(source *v1alpha1.Source, at path, scope *variables.Scope) diag.Problems {
	if !hasReferences(*source) {
		return nil
	}
	r := &reader{file: e.file}
	var fields map[string]any
	encoded, _ := json.Marshal(source) // It is plain data, there and back.
	_ = json.Unmarshal(encoded, &fields)
	object.EachString(fields, func(trail object.Trail, text string) any {
		field := slices.Concat(at, trail.Path())
		expanded, err := scope.Values().Expand(text)
		if err != nil {
			r.findings.Errors.Note(diag.From(err).Within(e.file.At(field...), ""))
		} else if expanded == "" && text != "" {
			// An empty version would silently mean the newest.
			r.fail(field, field.String()+" is empty once its references are filled in", "Give the variable a value.")
		}
		return expanded
	})
	if len(r.findings.Errors) > 0 {
		slices.SortFunc(r.findings.Errors, func(a, b diag.Problem) int { return strings.Compare(a.Error(), b.Error()) })
		return r.findings.Errors
	}
	encoded, _ = json.Marshal(fields)
	*source = v1alpha1.Source{}
	_ = json.Unmarshal(encoded, source)
	r.source(at, *source)
	return r.findings.Errors
}

// resolveSet fills in the sources of a set's add-ons. A revision pins them for all clusters, so none may depend on a cluster.
func (r *reader) resolveSet() {
	noFacts := func(name string) (string, error) {
		return "", &diag.Problem{
			Code: diag.TooEarly, Message: "the source depends on ${cluster." + name + "}, but a cluster may only choose among the sources that its set lists",
			Hint: alternativesHint,
		}
	}
	r.file.Addons.Addons = slices.Clone(r.file.Addons.Addons)
	for i, e := range r.file.Entries() {
		// Its files are within the source.
		scope := variables.Early(e.Shared, variables.Level{Stated: e.Vars, From: e.VarsFrom}, noFacts)
		enabled, err := scope.Enabled(e.Enabled)
		switch {
		case err == nil && !enabled:
			r.file.Addons.Addons[i].Enabled = v1alpha1.Off
			continue
		case err != nil && diag.From(err).Code != diag.TooEarly:
			r.findings.Errors.Note(diag.From(err).Within(e.At("enabled"), ""))
		}
		r.findings.Errors.Note(e.resolveSource(scope)...)
		r.file.Addons.Addons[i] = e.Addon
	}
}
