package report

import (
	"fmt"
	"io"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"go.yaml.in/yaml/v2"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
)

// rendered returns every object as it would be sent, once and in order, without Secret values.
func rendered(pl *plan.Plan, hooks []*plan.Step, secrets *redact.Values) ([]*plan.Step, []map[string]any) {
	steps := slices.DeleteFunc(slices.Clone(pl.Steps), func(s *plan.Step) bool { return pl.Find(s.ID) != s || s.Role == plan.Memory })
	steps = append(steps, hooks...)
	bodies := make([]map[string]any, len(steps))
	// Someone who sees an object and its digest could guess a hidden value, so that digest is hidden too.
	for i, s := range steps {
		bodies[i] = secrets.Object(s.Shown())
		// A masked object, which has Public, is safe: its digest is keyed.
		if s.Public == nil && !reflect.DeepEqual(digested(s), bodies[i]) {
			bodies[i] = object.Reword(bodies[i], func(word string) string { return strings.ReplaceAll(word, s.Digest, object.Hidden) })
		}
	}
	return steps, bodies
}

// digested returns as much of an object as its digest covers.
func digested(s *plan.Step) map[string]any {
	if s.ID.Is(object.Secret) {
		return object.HideValues(s.Body())
	}
	return s.Body()
}

func RenderYAML(w io.Writer, pl *plan.Plan, secrets *redact.Values) error {
	steps, bodies := rendered(pl, pl.ApplyHooks(), secrets)
	for i, s := range steps {
		if _, err := fmt.Fprintf(w, "---\n# %s\n%s", escapeText(origin(s, ": ")), document(bodies[i])); err != nil {
			return err
		}
	}
	return nil
}

// document is an object as YAML. The YAML encoder leaves bidirectional control characters raw,
// so an object that has one is written as JSON, which is YAML too.
func document(body map[string]any) string {
	text := asYAML(body)
	if !strings.ContainsFunc(text, func(r rune) bool { return (r < ' ' || r > '~') && r != '\n' && r != '\t' && isControl(r) }) {
		return text
	}
	var escaped strings.Builder
	_ = WriteJSON(&escaped, body) // It holds JSON values only.
	return escaped.String()
}

// RenderJSON writes the objects as one List.
func RenderJSON(w io.Writer, pl *plan.Plan, secrets *redact.Values) error {
	_, items := rendered(pl, pl.ApplyHooks(), secrets)
	return WriteJSON(w, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
}

func asYAML(content map[string]any) string {
	if content == nil {
		return ""
	}
	text, _ := yaml.Marshal(content) // It holds JSON values only.
	return string(text)
}

func unified(o outcome.Object) string {
	name := path.Join(o.Addon, string(o.ID.Type()), o.ID.Ref())
	from, to := "live/"+name, "applied/"+name
	if o.Change.Before == nil {
		from = "/dev/null"
	}
	if o.Change.After == nil {
		to = "/dev/null"
	}
	return udiff.Unified(escapeText(from), escapeText(to), asYAML(o.Change.Before), asYAML(o.Change.After))
}

// Differs reports whether a dry run found anything that apply would change.
func Differs(result *outcome.Result) bool {
	return slices.ContainsFunc(result.Objects, func(o outcome.Object) bool { return o.Change != nil })
}

// Diff writes a dry run as a unified diff. Lines that start with # explain it.
func (p Printer) Diff(result *outcome.Result) {
	for _, o := range result.Objects {
		if o.Change != nil || (o.Reason.Text != "" && !o.Omitted) {
			fate := "would be " + string(o.Action)
			if o.Action == outcome.Unchanged || o.Action == outcome.None {
				fate = "unchanged"
			}
			p.line(bold, "# %s: %s", o.ID, strings.TrimSuffix(fate+": "+o.Reason.String(), ": "))
		}
		for _, note := range o.Notes {
			p.line(yellow, "# %s %s", o.ID, note)
		}
		if o.Change == nil {
			continue
		}
		if o.Change.Unchecked != "" {
			p.line(yellow, "# not checked by the server: %s", o.Change.Unchecked)
		}
		for line := range strings.Lines(unified(o)) {
			p.line(diffStyle(line), "%s", strings.TrimSuffix(line, "\n"))
		}
	}
}

func diffStyle(line string) style {
	if strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ") {
		return bold
	}
	return map[byte]style{'@': cyan, '-': red, '+': green}[line[0]]
}
