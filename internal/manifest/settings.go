package manifest

import (
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"

	"garboard.dev/garboard/internal/diag"
)

// Settings is a file of one document that is not a Kubernetes object. Its
// reader knows the types, and so can take a scalar as it was written.
type Settings struct {
	Root Node
	c    converter
}

// Node is a value in Settings. Reading it can add to the file's findings, so
// only Line is safe for concurrent use.
type Node struct {
	file *Settings
	node *yaml.Node
}

// Field is an entry of a mapping, with its key as it was written.
type Field struct {
	Key   string
	Line  int
	Value Node
}

// ParseSettings reads data by the rules and limits of Parse. It returns either
// the file or what makes it unreadable, and neither if the file is empty.
func ParseSettings(file string, data []byte) (*Settings, diag.Problems) {
	text, problems := readText(File{Name: file, Data: data})
	if len(problems) > 0 {
		return nil, problems
	}
	var s *Settings
	for doc := range split(file, text) {
		out := &reporter{doc: doc}
		roots, problems := doc.parse()
		for _, root := range roots {
			if s != nil {
				problems = []*diag.Problem{atLine(root.Line, "a second document starts here, but this file takes only one", "Merge the two, or move this one to a file of its own.")}
				break
			}
			if _, err := new(sizer).measure(root, 0); err != nil {
				problems = append(problems, err)
			}
			s = &Settings{c: converter{out: out, bareTags: bareTags(doc.text)}}
			s.Root = Node{s, root}
			// Below a root of no known kind, findings show no key and advise no ---.
			unknown := step{parent: &yaml.Node{Kind: yaml.MappingNode}}
			s.c.path = fieldPath{unknown, unknown}
		}
		if len(problems) > 0 {
			out.fail(problems...)
			return nil, out.findings.Errors
		}
	}
	return s, nil
}

// Findings returns what reading the nodes has found so far.
func (s *Settings) Findings() diag.Findings { return s.c.out.sorted() }

// Line returns the line of the field at path, or of its nearest ancestor.
func (n Node) Line(path ...string) int {
	return n.file.c.out.doc.fileLine(LineOf(n.node, path...))
}

// Value returns the node as JSON values, as kubectl would read it.
func (n Node) Value() any { return n.file.c.value(n.node) }

// Verbatim is Value, but with keys as they were written, and so numbers too, as json.Number: 1.10 stays 1.10.
func (n Node) Verbatim() any {
	if fields, isMapping := n.Fields(); isMapping {
		entries := make(map[string]any, len(fields))
		for _, field := range fields {
			entries[field.Key] = field.Value.Verbatim()
		}
		return entries
	}
	if items, isList := n.Items(); isList {
		values := make([]any, len(items))
		for i, item := range items {
			values[i] = item.Verbatim()
		}
		return values
	}
	node := unalias(n.node)
	switch value := n.file.c.scalar(node); value.(type) {
	case string, bool, nil:
		return value
	}
	if json.Valid([]byte(node.Value)) {
		return json.Number(node.Value)
	}
	encoded, _ := json.Marshal(n.Value()) // Value returns JSON values only.
	return json.Number(encoded)
}

// IsNull reports whether the node is empty or null.
func (n Node) IsNull() bool {
	node := unalias(n.node)
	return node.Kind == yaml.ScalarNode && n.file.c.scalar(node) == nil
}

// Text returns a scalar other than null as it was written: 1.10 stays "1.10".
func (n Node) Text() (string, bool) {
	node := unalias(n.node)
	if node.Kind != yaml.ScalarNode {
		return "", false
	}
	value := n.file.c.scalar(node)
	if text, ok := value.(string); ok {
		return text, true
	}
	return node.Value, value != nil
}

func (n Node) Items() ([]Node, bool) {
	node := unalias(n.node)
	if node.Kind != yaml.SequenceNode {
		return nil, false
	}
	items := make([]Node, len(node.Content))
	for i, item := range node.Content {
		items[i] = Node{n.file, item}
	}
	return items, true
}

// Fields returns the entries of a mapping, each key once, with merged ones last.
func (n Node) Fields() ([]Field, bool) {
	node := unalias(n.node)
	if node.Kind != yaml.MappingNode {
		return nil, false
	}
	var fields, merged []Field
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		name := unalias(key).Value
		switch {
		case unalias(key).Kind != yaml.ScalarNode:
			n.file.c.fail(key, "a key in %s is a list or a mapping", "Quote a key or value that starts with [ or {.")
		case seen[name]:
			n.file.c.repeated(node, key, name)
		case isMerge(key):
			merged = n.merged(pair[1])
		default:
			fields = append(fields, Field{name, Node{n.file, key}.Line(), Node{n.file, pair[1]}})
		}
		seen[name] = true
	}
	for _, field := range merged {
		if !seen[field.Key] {
			fields = append(fields, field)
			seen[field.Key] = true
		}
	}
	return fields, true
}

func (n Node) merged(value *yaml.Node) (all []Field) {
	for _, source := range mergeSources(value) {
		fields, ok := Node{n.file, source}.Fields()
		if !ok {
			n.file.c.merge(map[string]any{}, source) // It words the error.
		}
		all = append(all, fields...)
	}
	return all
}
