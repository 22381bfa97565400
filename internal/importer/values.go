package importer

import (
	"bytes"
	"context"
	"reflect"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// Layer is one values file. It has one of Path, Text and Values.
type Layer struct {
	// Path is a file that stays where it is.
	Path     string
	Optional bool
	// Text is copied, with its comments.
	Text   []byte
	Values map[string]any
	// AllSecret says that the other tool keeps these values encrypted.
	AllSecret bool
}

// Integer is a number that a chart must get as an integer, as it does from --set. From a file it would get a
// float, which a template prints as 1e+06.
type Integer int64

// Reference is a value such as ${vars.NAME}, which is written with no escape.
type Reference string

// FirstExponent is the lowest whole float that a template prints with an exponent.
const FirstExponent = 1_000_000

// AddValues adds a layer, unless it is empty.
func (a *Addon) AddValues(values map[string]any) {
	if len(values) == 0 {
		return
	}
	if last := len(a.Layers) - 1; last >= 0 && a.Layers[last].Values != nil && !a.Layers[last].AllSecret {
		a.Layers[last].Values = loader.MergeMaps(a.Layers[last].Values, values)
		return
	}
	a.Layers = append(a.Layers, Layer{Values: values})
}

// Merged returns a copy of the values as the chart gets them. A file that cannot be read adds nothing.
func (a *Addon) Merged(ctx context.Context) map[string]any {
	merged := map[string]any{}
	for _, layer := range a.Layers {
		values, text := layer.Values, layer.Text
		if layer.Path != "" {
			text, _ = source.ReadFile(ctx, layer.Path)
		}
		if values == nil {
			values, _ = loader.LoadValues(bytes.NewReader(text))
		}
		merged = loader.MergeMaps(merged, values)
	}
	delete(merged, "sops") // An encrypted file has that key besides its values.
	return clone(merged)
}

func clone(values map[string]any) map[string]any {
	return object.Rescalar(values, func(value any) any { return value })
}

const nameless = "this value has no name that is text, and is not carried over. YAML reads a bare n, y, on or off as a boolean. Put the value in a values file."

// Set does what Helm's --set does with an expression such as a.b[0]=c. With asText, it is --set-string.
func (im *Import) Set(ctx context.Context, a *Addon, pos diag.Position, expression string, asText bool) {
	if strings.HasPrefix(expression, "=") {
		im.Disable(a, pos, nameless)
		return
	}
	im.change(ctx, a, pos, func(values map[string]any) error {
		if asText {
			return strvals.ParseIntoString(expression, values)
		}
		return strvals.ParseInto(expression, values)
	})
}

// SetValue puts any value at a path such as a.b[0].
func (im *Import) SetValue(ctx context.Context, a *Addon, pos diag.Position, path string, value any) {
	if path == "" {
		im.Disable(a, pos, nameless)
		return
	}
	im.change(ctx, a, pos, func(values map[string]any) error {
		return strvals.ParseIntoFile(path+"=value", values, func([]rune) (any, error) { return value, nil })
	})
}

// change works on the merged values, because --set changes one item of a list where a file replaces the list.
func (im *Import) change(ctx context.Context, a *Addon, pos diag.Position, apply func(map[string]any) error) {
	before := a.Merged(ctx)
	after := clone(before)
	if apply(after) != nil {
		im.Disable(a, pos, "Helm cannot set this value, as its name is malformed or does not fit the other values. Put it in a values file.")
		return
	}
	a.AddValues(differences(before, after))
}

func differences(before, after map[string]any) map[string]any {
	changed := map[string]any{}
	for key, value := range after {
		old, had := before[key]
		oldMap, wasMap := old.(map[string]any)
		newMap, isMap := value.(map[string]any)
		switch {
		case had && reflect.DeepEqual(old, value):
		case wasMap && isMap:
			changed[key] = differences(oldMap, newMap)
		default:
			changed[key] = value
		}
	}
	return object.Rescalar(changed, func(value any) any {
		if n, isWhole := value.(int64); isWhole && (n >= FirstExponent || n <= -FirstExponent) {
			return Integer(n)
		}
		return value
	})
}

// EscapeReferences keeps text from being taken for one of Garboard's references.
func EscapeReferences(text string) string {
	return strings.NewReplacer("${vars.", "$${vars.", "${cluster.", "$${cluster.").Replace(text)
}

var dollarsBeforeReference = regexp.MustCompile(`\$+\{(?:vars|cluster)\.`)

// escape is EscapeReferences, except for what Flux's $$ has escaped already: that means the same here.
func (a *Addon) escape(text string) string {
	return dollarsBeforeReference.ReplaceAllStringFunc(text, func(start string) string {
		if a.Envsubst && strings.Count(start, "$")%2 == 0 {
			return start
		}
		return "$" + start
	})
}

// reportReferences names the lines of a file that stays in place which Garboard would read differently.
func (im *Import) reportReferences(file string, data []byte) {
	for i, line := range strings.Split(string(data), "\n") {
		if EscapeReferences(line) != line && !strings.HasPrefix(strings.TrimSpace(line), "#") {
			im.Hand(diag.Position{File: file, Line: i + 1}, "Garboard takes ${vars.NAME} and ${cluster.NAME} for references. To keep this text, put another $ before it when you hand over.")
		}
	}
}
