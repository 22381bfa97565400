package gotemplate

import (
	"context"
	"fmt"
	"text/template"
	"text/template/parse"

	"github.com/Masterminds/sprig/v3"

	"garboard.dev/garboard/internal/diag"
)

// mostSteps is far more than any real template takes. Unlike a deadline, it gives the same result on a busy machine.
const mostSteps = 1_000_000

const stepFunc = "garboardStep"

// Budget ends a rendering that loops without end, which text/template cannot be told to. It serves one goroutine.
type Budget struct {
	steps int
	// Spent is set once the budget is.
	Spent error
}

// Step counts some turns of a loop, or a call of a template.
func (b *Budget) Step(ctx context.Context, steps int) error {
	b.steps += min(max(steps, 0), mostSteps+1)
	if b.steps > mostSteps {
		b.Spent = &diag.Problem{Message: fmt.Sprintf("the template loops more than %d times", mostSteps), Hint: "Check what it ranges over, and which templates call each other."}
		return b.Spent
	}
	return ctx.Err()
}

// Funcs replaces the functions that make a list of any length.
func (b *Budget) Funcs(ctx context.Context) template.FuncMap {
	untilStep, _ := sprig.TxtFuncMap()["untilStep"].(func(start, stop, step int) []int)
	bounded := func(start, stop, step int) ([]int, error) {
		if step != 0 && (float64(stop)-float64(start))/float64(step) > mostSteps {
			return nil, b.Step(ctx, mostSteps+1)
		}
		return untilStep(start, stop, step), nil
	}
	return template.FuncMap{
		stepFunc:    func() (string, error) { return "", b.Step(ctx, 1) },
		"untilStep": bounded,
		"until": func(count int) ([]int, error) {
			if count < 0 {
				return bounded(0, count, -1)
			}
			return bounded(0, count, 1)
		},
	}
}

// countSteps has a template, and each turn of its loops, call stepFunc.
func countSteps(root *parse.ListNode) {
	count := func(list *parse.ListNode) {
		call := &parse.CommandNode{NodeType: parse.NodeCommand, Pos: list.Pos, Args: []parse.Node{parse.NewIdentifier(stepFunc).SetPos(list.Pos)}}
		pipe := &parse.PipeNode{NodeType: parse.NodePipe, Pos: list.Pos, Cmds: []*parse.CommandNode{call}}
		list.Nodes = append([]parse.Node{&parse.ActionNode{NodeType: parse.NodeAction, Pos: list.Pos, Pipe: pipe}}, list.Nodes...)
	}
	EachNode(root, func(node parse.Node) {
		if loop, ok := node.(*parse.RangeNode); ok {
			count(loop.List)
		}
	})
	count(root)
}
