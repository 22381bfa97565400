package gotemplate

import (
	"crypto/rand"
	"strings"
	"text/template/parse"

	"garboard.dev/garboard/internal/object"
)

// Mark keeps what a template prints from being taken for a reference afterwards. It stands for each $
// that the template's author wrote, until the output has been parsed. To escape the printed text instead
// would miss a $ that YAML spells as \x24, or a reference that two values make between them.
// The zero Mark does nothing.
type Mark string

func NewMark() Mark { return Mark("x" + strings.ToLower(rand.Text()) + "d") }

const ownFunc = "garboardOwn"

// markOwn marks the text of a template, and has each action mark those of its constants that it prints as they are.
func (m Mark) markOwn(root parse.Node) {
	if m == "" {
		return
	}
	EachNode(root, func(node parse.Node) {
		switch node := node.(type) {
		case *parse.TextNode:
			node.Text = []byte(m.mark(string(node.Text)))
		case *parse.ActionNode:
			var own []parse.Node
			EachNode(node.Pipe, func(inner parse.Node) {
				if text, isText := inner.(*parse.StringNode); isText && strings.Contains(text.Text, "${") && strings.HasSuffix(text.Text, "}") {
					own = append(own, text)
				}
			})
			for _, text := range own {
				if len(node.Pipe.Decl) == 0 {
					node.Pipe.Cmds = append(node.Pipe.Cmds, call(node.Pos, ownFunc, text).Cmds[0])
				}
			}
		}
	})
}

func (m Mark) mark(text string) string { return strings.ReplaceAll(text, "$", string(m)) }

func (m Mark) own(constant string, printed any) any {
	if text, isText := printed.(string); isText {
		return strings.ReplaceAll(text, constant, m.mark(constant))
	}
	return printed
}

// Swap gives the author's $ back to a string of the output, and marks every other.
func (m Mark) Swap(text string) string {
	parts := strings.Split(text, string(m))
	for i, part := range parts {
		parts[i] = m.mark(part)
	}
	return strings.Join(parts, "$")
}

// Protect swaps all through an object that was parsed from the output. Substitution then takes the marks out.
func (m Mark) Protect(o *object.Object) {
	if m == "" {
		return
	}
	o.Object = object.Rekey(o.Object, func(_ []string, key string) string { return m.Swap(key) })
	object.EachString(o.Object, func(_ object.Trail, text string) any { return m.Swap(text) })
	o.Dollar = string(m)
}
