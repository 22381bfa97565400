package helm

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/template/parse"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/render/gotemplate"
)

// The functions that instrument puts into templates.
const (
	enterFunc   = "garboardEnter"
	leaveFunc   = "garboardLeave"
	includeFunc = "garboardInclude"
	askFunc     = "garboardAsk"

	rangeFunc    = "garboardRange"
	itemFunc     = "garboardItem"
	rangeEndFunc = "garboardRangeEnd"
)

// site is a call in a template's text. It has no line, so that it survives edits around it.
type site struct {
	template string // the file, or the name that is defined
	call     string // the function and its literal arguments
	ordinal  int    // among equal calls in the template
}

// edit replaces old, which starts at pos.
type edit struct {
	pos      int
	old, new string
}

// instrumented is a template with calls that tell generators where it is. They print nothing and shift no line.
type instrumented struct {
	file *common.File
	// broken says that it does not parse, and so is as it was.
	broken bool
	// includes and calls go by the numbers that its text has for them.
	includes map[int]site
	calls    map[int]generatorCall
}

type generatorCall struct {
	function string
	at       site
}

// instrumentAll returns a chart's own templates, in their order.
func (c *Cache) instrumentAll(of *chart.Chart) []*instrumented {
	all := make([]*instrumented, len(of.Templates))
	parallel.EachIndex(len(all), runtime.GOMAXPROCS(0), func(i int) {
		key := templateKey{path.Join(of.ChartFullPath(), of.Templates[i].Name), of.Templates[i]}
		all[i] = c.templates.Get(key, func() *instrumented { return instrument(key.name, key.file, c.nextSite) })
	})
	return all
}

func instrument(name string, file *common.File, number func() int) *instrumented {
	text := string(file.Data)
	trees, err := gotemplate.ParseTrees(name, text)
	if err != nil {
		return &instrumented{file: file, broken: true}
	}
	t := &instrumented{includes: map[int]site{}, calls: map[int]generatorCall{}}
	edits := markRanges(text, trees)
	for name, tree := range trees {
		edits = slices.Concat(edits, t.markSites(name, tree, number), markQuestions(text, tree))
	}
	t.file = &common.File{Name: file.Name, Data: []byte(edited(name, text, edits))}
	return t
}

func edited(file, text string, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Compare(a.pos, b.pos) })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		out.WriteString(text[done:e.pos] + e.new)
		done = e.pos + len(e.old)
	}
	text = out.String() + text[done:]
	if strings.HasPrefix(path.Base(file), "_") {
		return text
	}
	leave := "{{" + leaveFunc + "}}"
	if strings.HasSuffix(text, "{") {
		leave = " {{- " + leaveFunc + "}}" // Three braces would open the action too early.
	}
	return fmt.Sprintf("{{%s %q}}%s%s", enterFunc, file, text, leave)
}

// markSites gives each call of a generator a function of its own, and has each
// include of a literal name announce itself.
func (t *instrumented) markSites(template string, tree *parse.Tree, number func() int) []edit {
	var edits []edit
	counts, wrapped := map[string]int{}, generated.Functions()
	next := func(call string) site {
		counts[call]++
		return site{template, call, counts[call]}
	}
	gotemplate.EachCommand(tree.Root, func(command *parse.CommandNode) {
		if gotemplate.CalledBy(command) == "include" && len(command.Args) > 1 {
			if name, ok := command.Args[1].(*parse.StringNode); ok {
				n := number()
				edits = append(edits, edit{int(name.Pos), name.Quoted, fmt.Sprintf("(%s %d %s)", includeFunc, n, name.Quoted)})
				t.includes[n] = next("include " + name.Text)
			}
		}
		for i, arg := range command.Args {
			function, ok := arg.(*parse.IdentifierNode)
			if !ok || !slices.Contains(wrapped, function.Ident) {
				continue
			}
			call := function.Ident
			if i == 0 {
				call += literalArguments(command)
			}
			n := number()
			t.calls[n] = generatorCall{function.Ident, next(call)}
			edits = append(edits, edit{int(function.Pos), function.Ident, ownName(function.Ident, n)})
		}
	})
	return edits
}

func ownName(function string, number int) string { return fmt.Sprintf("%s_%d", function, number) }

// markQuestions has each plain .Capabilities.APIVersions.Has say what it asks for.
func markQuestions(text string, tree *parse.Tree) (edits []edit) {
	const question = ".APIVersions.Has"
	gotemplate.EachCommand(tree.Root, func(command *parse.CommandNode) {
		if kind := command.Args[0].Type(); kind != parse.NodeField && kind != parse.NodeVariable {
			return
		}
		old := command.Args[0].String()
		if strings.HasSuffix(old, ".Capabilities"+question) && strings.HasPrefix(text[command.Pos:], old) {
			edits = append(edits, edit{int(command.Pos), old, "(" + askFunc + " " + strings.TrimSuffix(old, question) + ")" + question})
		}
	})
	return edits
}

func literalArguments(command *parse.CommandNode) string {
	var text strings.Builder
	for _, arg := range command.Args[1:] {
		if arg.Type() == parse.NodeNumber || arg.Type() == parse.NodeString {
			text.WriteString(" " + arg.String())
		}
	}
	return text.String()
}

// blockAction matches a whole comment, the start of an action that opens a block, or the whole action that ends one.
var blockAction = regexp.MustCompile(`\{\{(?:-\s+)?(?:/\*(?s:.*?)\*/(?:\s-)?\}\}|\s*(if|with|range|block|define)\b|\s*(end)\s*-?\}\})`)

// markRanges has each range announce its start, its items and its end, so that a generator knows the item that it runs for.
func markRanges(text string, trees map[string]*parse.Tree) []edit {
	var ranges []*parse.RangeNode
	// The tree does not say where a block ends, so the text must. Without its strings, which may look like actions.
	code := []byte(text)
	for _, tree := range trees {
		gotemplate.EachNode(tree.Root, func(node parse.Node) {
			switch node := node.(type) {
			case *parse.RangeNode:
				ranges = append(ranges, node)
			case *parse.StringNode:
				clear(code[int(node.Pos):][:len(node.Quoted)])
			}
		})
	}
	if len(ranges) == 0 {
		return nil
	}
	slices.SortFunc(ranges, func(a, b *parse.RangeNode) int { return int(a.Pos - b.Pos) })
	spans := rangeSpans(code)
	if len(spans) != len(ranges) {
		return nil // A template that is defined twice has one tree only.
	}
	var edits []edit
	for i, node := range ranges {
		key := "nil"
		if len(node.Pipe.Decl) == 2 {
			key = node.Pipe.Decl[0].String()
		}
		end := "{{" + rangeEndFunc + "}}"
		if strings.HasSuffix(text[:spans[i].end], "-}}") {
			end = "{{" + rangeEndFunc + " -}}"
		}
		edits = append(edits,
			insertAction(text, spans[i].start, rangeFunc),
			insertAction(text, int(node.List.Pos), itemFunc+" "+key+" ."),
			edit{pos: spans[i].end, new: end})
	}
	return edits
}

// insertAction puts an action in front of whatever is at pos, and trims the white space that that would.
func insertAction(text string, pos int, action string) edit {
	open := "{{"
	if strings.HasPrefix(text[pos:], "{{-") {
		open = "{{- "
	}
	return edit{pos: pos, new: open + action + "}}"}
}

// span is a block, from the first brace of its opening action to the last of its end.
type span struct{ start, end int }

// rangeSpans lists the ranges of a sound template in the order in which they start.
func rangeSpans(code []byte) []span {
	var spans []span
	var open []int // for each open block, its index in spans, or -1
	for _, match := range blockAction.FindAllSubmatchIndex(code, -1) {
		opens, ends := match[2] >= 0, match[4] >= 0
		switch {
		case opens && string(code[match[2]:match[3]]) == "range":
			open = append(open, len(spans))
			spans = append(spans, span{start: match[0]})
		case opens:
			open = append(open, -1)
		case ends && len(open) > 0:
			if i := open[len(open)-1]; i >= 0 {
				spans[i].end = match[1]
			}
			open = open[:len(open)-1]
		}
	}
	return spans
}
