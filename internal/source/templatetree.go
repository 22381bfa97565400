package source

import "text/template/parse"

// eachCommand visits the commands of a template, each after those in its
// arguments, so that visit may replace the arguments.
func eachCommand(root parse.Node, visit func(*parse.CommandNode)) {
	eachNode(root, func(node parse.Node) {
		if command, ok := node.(*parse.CommandNode); ok {
			visit(command)
		}
	})
}

// eachNode visits each node after its children.
func eachNode(node parse.Node, visit func(parse.Node)) {
	var children []parse.Node
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			children = node.Nodes
		}
	case *parse.PipeNode:
		for i := 0; node != nil && i < len(node.Cmds); i++ {
			children = append(children, node.Cmds[i])
		}
	case *parse.ActionNode:
		children = []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		children = []parse.Node{node.Pipe}
	case *parse.ChainNode:
		children = []parse.Node{node.Node}
	case *parse.IfNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.RangeNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.WithNode:
		children = []parse.Node{node.Pipe, node.List, node.ElseList}
	case *parse.CommandNode:
		children = node.Args
	}
	for _, child := range children {
		eachNode(child, visit)
	}
	visit(node)
}

// calledBy returns the name of a command's function, or "".
func calledBy(command *parse.CommandNode) string {
	if function, ok := command.Args[0].(*parse.IdentifierNode); ok {
		return function.Ident
	}
	return ""
}

// parseTrees returns a file's template and those that it defines, by name.
func parseTrees(name, text string) (map[string]*parse.Tree, error) {
	trees := map[string]*parse.Tree{}
	tree := parse.New(name)
	tree.Mode = parse.SkipFuncCheck
	_, err := tree.Parse(text, "", "", trees)
	return trees, err
}
