// Package gotemplate runs plain manifests as Go templates. It also has what that shares with
// charts: walking a template's tree, and wording its errors without quoting a value.
package gotemplate

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/manifest"
)

// templateName serves for every file, whose own name could hold a % that
// text/template would take for a verb.
const templateName = "file"

// Execute replaces each file's data with its output. It looks nothing up unless all files parse and findings has no error.
func Execute(ctx context.Context, files []manifest.File, values facts.Values, mark Mark, findings *diag.Findings) {
	funcs := repeatableFuncs()
	maps.Copy(funcs, new(Budget).Funcs(ctx))
	funcs[needFunc] = func(receiver any, names ...any) (any, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return need(receiver, names)
	}
	funcs[readFunc] = func(how use, value any) (any, error) { return read(values, how, value) }
	funcs[ownFunc] = mark.own
	templates := make([]*template.Template, len(files))
	for i, file := range files {
		t, err := template.New(templateName).Option("missingkey=error").Funcs(funcs).Parse(string(file.Data))
		if err != nil {
			findings.Errors.Note(explain(file, err))
			continue
		}
		for _, defined := range t.Templates() {
			mark.markOwn(defined.Root)
			deferLookups(defined.Root)
			countSteps(defined.Root)
		}
		templates[i] = t
	}
	if len(findings.Errors) > 0 {
		return
	}
	for i, file := range files {
		out := boundedBuffer{ctx: ctx}
		if err := templates[i].Execute(&out, rootScope(values)); err != nil {
			findings.Errors.Note(explain(file, err))
		}
		files[i].Data = out.Bytes()
	}
}

// Check returns why a text is no template, or nil.
func Check(text string) *diag.Problem {
	_, err := template.New(templateName).Funcs(repeatableFuncs()).Parse(text)
	if err != nil {
		return new(explain(manifest.File{Data: []byte(text)}, err))
	}
	return nil
}

func explain(file manifest.File, err error) diag.Problem {
	files := Files{templateName: file}
	problem := files.Problem(err, diag.Position{File: file.Name})
	if own, ok := errors.AsType[*diag.Problem](err); ok {
		return own.Within(problem.Pos, "")
	}
	if refusal, ok := errors.AsType[refusalError](err); ok {
		problem.Message = "the template refuses its variables" + files.OwnWords(string(refusal))
		problem.Hint = "Change the add-on's variables."
	}
	return problem
}

// refusalError is the argument of fail, which can quote any value.
type refusalError string

func (refusalError) Error() string { return "refused" }

type boundedBuffer struct {
	bytes.Buffer
	ctx context.Context
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.Len()+len(p) > manifest.MaxFileSize {
		return 0, &diag.Problem{Message: "the template's output is too large", Hint: "Check what it loops over."}
	}
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	return b.Buffer.Write(p)
}

// repeatableFuncs is sprig less whatever reads the environment, the network,
// the clock or a random source. Sprig's own "hermetic" set keeps several of those.
func repeatableFuncs() template.FuncMap {
	funcs := sprig.HermeticTxtFuncMap()
	for _, name := range append(generated.Functions(), "durationRound", "toDate", "mustToDate") {
		delete(funcs, name)
	}
	maps.Copy(funcs, OrderedFuncs())
	funcs["toYaml"] = func(value any) (string, error) {
		data, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(data), "\n"), err
	}
	funcs["fail"] = func(message string) (string, error) { return "", refusalError(message) }
	return funcs
}

// OrderedFuncs replaces the functions that expose the order of a Go map.
func OrderedFuncs() template.FuncMap {
	return template.FuncMap{
		"keys": func(dicts ...map[string]any) []string {
			keys := []string{}
			for _, dict := range dicts {
				keys = append(keys, slices.Sorted(maps.Keys(dict))...)
			}
			return keys
		},
		"values": func(dict map[string]any) []any {
			values := []any{}
			for _, key := range slices.Sorted(maps.Keys(dict)) {
				values = append(values, dict[key])
			}
			return values
		},
	}
}
