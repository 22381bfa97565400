package gotemplate

import (
	"fmt"
	"slices"
	"strconv"
	"text/template/parse"

	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
)

// scope is the dot, .cluster, .cluster.labels or .vars. It is not a map, because
// its names cannot be listed: ranging over it must fail, not come out short.
type scope func(name string) (any, error)

// detail is a field of one of Cluster API's objects that has not been read yet. Only what a
// template prints or tests is read, so that a change to the rest of the object is no change to the add-on.
type detail struct{ name string }

// rootScope never parses a name, which a template may have from the cluster.
func rootScope(values facts.Values) scope {
	vars := scope(func(name string) (any, error) {
		value, err := values.Var(name)
		if text, isText := facts.Text(value); isText {
			return text, err
		}
		return wholeNumbers(value), err
	})
	labels := scope(func(key string) (any, error) { return values.Fact("labels." + key) })
	cluster := scope(func(name string) (any, error) {
		switch {
		case name == "labels":
			return labels, nil
		case facts.IsDetail(name):
			return detail{name}, nil
		}
		return values.Cluster(name, facts.Required)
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

const needFunc, readFunc = "garboardNeed", "garboardRead"

// need returns a stand-in for receiver in which the path of names can be followed.
func need(receiver any, names []any) (any, error) {
	if len(names) == 0 {
		return receiver, nil
	}
	name, isKey := names[0].(string)
	if _, isDetail := receiver.(detail); !isKey && !isDetail {
		return receiver, nil
	}
	var child any
	var err error
	switch receiver := receiver.(type) {
	case detail:
		child = detail{fmt.Sprint(receiver.name, ".", names[0])}
	case scope:
		child, err = receiver(name)
		if err != nil {
			return nil, err
		}
	case map[string]any:
		var has bool
		child, has = receiver[name]
		if !has {
			return receiver, nil
		}
	default:
		return receiver, nil
	}
	child, err = need(child, names[1:])
	if !isKey {
		return map[any]any{names[0]: child}, err
	}
	return map[string]any{name: child}, err
}

// use is what a template does with a value.
type use string

const (
	// needed prints it or computes with it, so a detail that is not set is waited for.
	needed use = "needed"
	// tolerated gives it to a function that knows what to do with nothing.
	tolerated use = "tolerated"
	// tested is the whole condition of if or with.
	tested use = "tested"
	// ranged needs a list or a map, whose items are details again.
	ranged use = "ranged"
	// kept only passes it on.
	kept use = "kept"
)

// read returns any value but a detail as it is.
func read(values facts.Values, how use, value any) (any, error) {
	d, isDetail := value.(detail)
	if !isDetail {
		return value, nil
	}
	found, err := values.Cluster(d.name, map[use]facts.Ask{needed: facts.Required, ranged: facts.Required, tolerated: facts.IfAny, tested: facts.Truth}[how])
	if how == tested && found == true {
		return d, err
	}
	found = wholeNumbers(found)
	if how == ranged {
		d.deferItems(found)
	}
	return found, err
}

// deferItems lets a loop test an item for a field that it lacks.
func (d detail) deferItems(collection any) {
	deferred := func(key, item any) any {
		if _, isMap := item.(map[string]any); isMap {
			return detail{fmt.Sprint(d.name, ".", key)}
		}
		return item
	}
	switch items := collection.(type) {
	case []any:
		for i, item := range items {
			items[i] = deferred(i, item)
		}
	case map[string]any:
		for key, item := range items {
			items[key] = deferred(key, item)
		}
	}
}

// ofArgument is the use that a function makes of an argument, when its own result has use u.
func (u use) ofArgument(function string, last bool) use {
	passedOn := needed
	if u == tolerated || u == tested {
		passedOn = tolerated
	}
	switch function {
	case "not", "empty", "eq", "ne", "hasKey", "kindIs":
		return tolerated
	case "default", "ternary", "dig":
		if last {
			return tolerated
		}
		return passedOn
	case "or", "coalesce":
		if last {
			return passedOn
		}
		return tolerated
	case "and":
		return passedOn
	}
	return needed
}

// deferLookups turns .a.b into (read USE (need . "a" "b").a.b). Collecting names from the
// tree instead would look up those in branches that are not taken, and miss
// those that are reached through with or a variable.
func deferLookups(root parse.Node) {
	EachNode(root, func(node parse.Node) {
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) > 0 {
				deferInPipe(node.Pipe, kept)
			} else {
				deferInPipe(node.Pipe, needed)
			}
		case *parse.IfNode:
			deferInPipe(node.Pipe, tested)
		case *parse.WithNode:
			deferInPipe(node.Pipe, tested)
		case *parse.RangeNode:
			deferInPipe(node.Pipe, ranged)
		case *parse.TemplateNode:
			if node.Pipe != nil {
				deferInPipe(node.Pipe, kept)
			}
		}
	})
}

func deferInPipe(pipe *parse.PipeNode, u use) {
	for i, command := range slices.Backward(pipe.Cmds) {
		function := CalledBy(command)
		deferInCommand(command, u, i > 0)
		u = u.ofArgument(function, true)
	}
}

func deferInCommand(command *parse.CommandNode, u use, piped bool) {
	args := command.Args
	if len(args) == 1 && !piped {
		args[0] = deferInOperand(args[0], u)
		return
	}
	function := CalledBy(command)
	indexes := (function == "index" || function == "get") && len(args) > 2
	for i, arg := range args {
		if i == 0 || (i == 1 && indexes && !piped) {
			args[i] = deferInOperand(arg, kept)
		} else {
			args[i] = deferInOperand(arg, u.ofArgument(function, i == len(args)-1 && !piped))
		}
	}
	if indexes {
		args[1] = call(command.Pos, needFunc, args[1:]...)
	}
	if indexes && !piped {
		command.Args = []parse.Node{u.read(call(command.Pos, function, args[1:]...))}
	}
}

func deferInOperand(operand parse.Node, u use) parse.Node {
	switch node := operand.(type) {
	case *parse.PipeNode:
		deferInPipe(node, u)
	case *parse.DotNode:
		return u.read(node)
	case *parse.FieldNode:
		return u.read(chain(node.Pos, &parse.DotNode{NodeType: parse.NodeDot, Pos: node.Pos}, node.Ident))
	case *parse.ChainNode:
		return u.read(chain(node.Pos, deferInOperand(node.Node, kept), node.Field))
	case *parse.VariableNode:
		fields := node.Ident[1:]
		if len(fields) == 0 {
			return u.read(node)
		}
		node.Ident = node.Ident[:1]
		return u.read(chain(node.Pos, node, fields))
	}
	return operand
}

func (u use) read(node parse.Node) parse.Node {
	if u == kept {
		return node
	}
	return call(node.Position(), readFunc, constant(node.Position(), string(u)), node)
}

func chain(pos parse.Pos, receiver parse.Node, fields []string) parse.Node {
	args := []parse.Node{receiver}
	for _, field := range fields {
		args = append(args, constant(pos, field))
	}
	return &parse.ChainNode{NodeType: parse.NodeChain, Pos: pos, Node: call(pos, needFunc, args...), Field: fields}
}

func constant(pos parse.Pos, text string) parse.Node {
	return &parse.StringNode{NodeType: parse.NodeString, Pos: pos, Quoted: strconv.Quote(text), Text: text}
}

func call(pos parse.Pos, function string, args ...parse.Node) *parse.PipeNode {
	args = append([]parse.Node{parse.NewIdentifier(function).SetPos(pos)}, args...)
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: pos, Cmds: []*parse.CommandNode{{NodeType: parse.NodeCommand, Pos: pos, Args: args}}}
}
