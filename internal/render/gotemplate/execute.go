// Package gotemplate runs plain manifests as Go templates. It also has what that shares with
// charts: walking a template's tree, and wording its errors without quoting a value.
package gotemplate

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
)

// templateName serves for every file, whose own name could hold a % that
// text/template would take for a verb.
const templateName = "file"

// Execute replaces each file's data with its output. It looks nothing up unless all files parse and findings has no error.
func Execute(ctx context.Context, files []manifest.File, values facts.Values, findings *diag.Findings) {
	funcs := repeatableFuncs()
	maps.Copy(funcs, new(Budget).Funcs(ctx))
	funcs[needFunc] = func(receiver any, names ...any) (any, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return need(receiver, names)
	}
	templates := make([]*template.Template, len(files))
	for i, file := range files {
		t, err := template.New(templateName).Option("missingkey=error").Funcs(funcs).Parse(string(file.Data))
		if err != nil {
			findings.Errors.Note(explain(file, err))
			continue
		}
		for _, defined := range t.Templates() {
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

// scope is the dot, .cluster, .cluster.labels or .vars. It is not a map, because
// its names cannot be listed: ranging over it must fail, not come out short.
type scope func(name string) (any, error)

func rootScope(values facts.Values) scope {
	under := func(prefix string) scope {
		return func(name string) (any, error) { return values.Expand("${" + prefix + name + "}") }
	}
	vars := scope(func(name string) (any, error) {
		value, err := values.Evaluate("${vars." + name + "}")
		return wholeNumbers(value), err
	})
	cluster := scope(func(name string) (any, error) {
		if name == "labels" {
			return under("cluster.labels."), nil
		}
		return under("cluster.")(name)
	})
	return func(name string) (any, error) {
		switch name {
		case "cluster":
			return cluster, nil
		case "vars":
			return vars, nil
		default:
			return vars(name)
		}
	}
}

// wholeNumbers makes them fit to compare. Other numbers stay as they were written, or 1.10 would print as 1.1.
func wholeNumbers(value any) any {
	return object.Rescalar(map[string]any{"": value}, func(scalar any) any {
		if whole, isWhole := facts.Plain(scalar).(int64); isWhole {
			return whole
		}
		return scalar
	})[""]
}

const needFunc = "garboardNeed"

// need returns a stand-in for receiver in which the path of names can be followed.
func need(receiver any, names []any) (any, error) {
	if len(names) == 0 {
		return receiver, nil
	}
	name, ok := names[0].(string)
	if !ok {
		return receiver, nil
	}
	var child any
	var err error
	switch parent := receiver.(type) {
	case scope:
		child, err = parent(name)
		if err != nil {
			return nil, err
		}
	case map[string]any:
		child, ok = parent[name]
		if !ok {
			return receiver, nil
		}
	default:
		return receiver, nil
	}
	child, err = need(child, names[1:])
	return map[string]any{name: child}, err
}

// deferLookups turns .a.b into (need . "a" "b").a.b. Collecting names from the
// tree instead would look up those in branches that are not taken, and miss
// those that are reached through with or a variable.
func deferLookups(root parse.Node) {
	EachCommand(root, func(command *parse.CommandNode) {
		for i, arg := range command.Args {
			switch arg := arg.(type) {
			case *parse.FieldNode:
				command.Args[i] = chain(arg.Pos, &parse.DotNode{NodeType: parse.NodeDot, Pos: arg.Pos}, arg.Ident)
			case *parse.ChainNode:
				command.Args[i] = chain(arg.Pos, arg.Node, arg.Field)
			case *parse.VariableNode:
				if fields := arg.Ident[1:]; len(fields) > 0 {
					arg.Ident = arg.Ident[:1]
					command.Args[i] = chain(arg.Pos, arg, fields)
				}
			}
		}
		if name := CalledBy(command); (name == "index" || name == "get") && len(command.Args) > 2 {
			command.Args[1] = callNeed(command.Pos, command.Args[1:])
		}
	})
}

func chain(pos parse.Pos, receiver parse.Node, fields []string) parse.Node {
	args := []parse.Node{receiver}
	for _, field := range fields {
		args = append(args, &parse.StringNode{NodeType: parse.NodeString, Pos: pos, Quoted: strconv.Quote(field), Text: field})
	}
	return &parse.ChainNode{NodeType: parse.NodeChain, Pos: pos, Node: callNeed(pos, args), Field: fields}
}

func callNeed(pos parse.Pos, args []parse.Node) parse.Node {
	args = append([]parse.Node{parse.NewIdentifier(needFunc).SetPos(pos)}, args...)
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: pos, Cmds: []*parse.CommandNode{{NodeType: parse.NodeCommand, Pos: pos, Args: args}}}
}
