package report

import (
	"fmt"
	"io"
	"strings"

	"garboard.dev/garboard/internal/plan"
)

// rendered calls each with every object as it would be sent, once and in order, without Secret values.
func rendered(pl *plan.Plan, each func(*plan.Step, map[string]any)) {
	for _, s := range pl.Steps {
		if pl.Find(s.ID) == s && s.Role != plan.Memory {
			each(s, s.Shown())
		}
	}
}

// RenderYAML writes the objects as YAML documents.
func RenderYAML(w io.Writer, pl *plan.Plan) (err error) {
	rendered(pl, func(s *plan.Step, body map[string]any) {
		if err == nil {
			_, err = fmt.Fprintf(w, "---\n# %s\n%s", inert(origin(s, ": ")), document(body))
		}
	})
	return err
}

// document is an object as YAML. The encoder cannot be made to escape a change of writing direction, but JSON is YAML too.
func document(body map[string]any) string {
	text := asYAML(body)
	if !strings.ContainsFunc(text, func(r rune) bool { return steers(r) && r != '\n' && r != '\t' }) {
		return text
	}
	var escaped strings.Builder
	_ = writeJSON(&escaped, body) // It holds JSON values only.
	return escaped.String()
}

// RenderJSON writes the objects as one List.
func RenderJSON(w io.Writer, pl *plan.Plan) error {
	items := []map[string]any{}
	rendered(pl, func(_ *plan.Step, body map[string]any) { items = append(items, body) })
	return writeJSON(w, map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
}
