package report

import (
	"cmp"
	"encoding/json"
	"io"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
)

// jsonVersion changes only if a field is removed or changes its meaning.
const jsonVersion = "garboard.dev/v1alpha1"

// These types are the public format. They are apart from the engine's, so that those can change.
type (
	jsonHeader struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
	}
	jsonResult struct {
		jsonHeader
		State    outcome.State `json:"state"`
		Addons   []jsonAddon   `json:"addons"`
		Blocked  diag.Problem  `json:"blocked,omitzero"`
		Errors   diag.Problems `json:"errors,omitempty"`
		Warnings diag.Problems `json:"warnings,omitempty"`
		// RolledBack is the result of --rollback-on-failure.
		RolledBack *jsonResult `json:"rolledBack,omitempty"`
		Fights     []jsonFight `json:"fights,omitempty"`
	}
	jsonFight struct {
		Addon string `json:"addon"`
		object.ID
		jsonDrift
		Message string `json:"message"`
		Hint    string `json:"hint"`
	}
	jsonDrift struct {
		Deleted  bool     `json:"deleted,omitempty"`
		Fields   string   `json:"fields,omitempty"`
		Managers []string `json:"managers,omitempty"`
	}
	jsonAddon struct {
		Name    string        `json:"name"`
		State   outcome.State `json:"state"`
		Cause   diag.Problem  `json:"cause,omitzero"`
		Release jsonRelease   `json:"release,omitzero"`
		Objects []jsonObject  `json:"objects"`
	}
	jsonRelease struct {
		Number  int    `json:"number"`
		Version string `json:"version,omitempty"`
		Action  string `json:"action"`
		Outcome string `json:"outcome"`
		Notes   string `json:"notes,omitempty"`
	}
	jsonObject struct {
		object.ID
		Version   string         `json:"version"`
		Action    outcome.Action `json:"action"`
		State     outcome.State  `json:"state"`
		Reason    string         `json:"reason"`
		Cause     diag.Problem   `json:"cause,omitzero"`
		Hook      string         `json:"hook,omitempty"`
		Notes     []string       `json:"notes,omitempty"`
		Drifted   bool           `json:"drifted,omitempty"`
		Repaired  *jsonDrift     `json:"repaired,omitempty"`
		Diff      string         `json:"diff,omitempty"`
		Unchecked string         `json:"unchecked,omitempty"`
		Source    diag.Position  `json:"source,omitzero"`
	}
)

func JSON(w io.Writer, result *outcome.Result) error { return WriteJSON(w, newJSONResult(result)) }

func newJSONResult(result *outcome.Result) jsonResult {
	out := jsonResult{
		jsonHeader: jsonHeader{jsonVersion, "Result"}, State: result.State(), Addons: []jsonAddon{},
		Blocked: result.Blocked.For(diag.Command), Errors: result.Errors.For(diag.Command), Warnings: result.Warnings.For(diag.Command),
	}
	for _, name := range result.Addons {
		part := result.Of(name)
		addon := jsonAddon{Name: name, State: part.State(), Objects: []jsonObject{}}
		r := result.Releases[name]
		addon.Release = jsonRelease{r.Number, r.Version, r.Action, r.Outcome, r.Notes}
		for _, o := range part.Objects {
			addon.Objects = append(addon.Objects, newJSONObject(o))
		}
		for _, held := range part.Held {
			addon.Cause = held.Cause.For(diag.Command)
		}
		out.Addons = append(out.Addons, addon)
	}
	return out
}

func newJSONObject(o outcome.Object) jsonObject {
	out := jsonObject{
		ID: o.ID, Version: o.Version, Action: o.Action, State: o.State, Reason: cmp.Or(o.Cause.Message, o.Reason.String()),
		Cause: o.Cause.For(diag.Command), Hook: o.Hook, Notes: o.Notes, Drifted: o.Drifted, Source: o.Pos,
	}
	if d := o.Drift; d != nil && !d.Tolerated {
		out.Repaired = &jsonDrift{d.Deleted, d.Fields, d.Managers}
	}
	if o.Change != nil {
		out.Diff = unified(o)
		out.Unchecked = o.Change.Unchecked
	}
	return out
}

// WriteJSON writes a value that is a public format as it stands.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(JSONWriter{w})
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
