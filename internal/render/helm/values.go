package helm

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// ParseValues returns one layer of values. Locate is for values that stand inside another file, and is nil for a file of their own.
func ParseValues(pos diag.Position, data []byte, locate func(path ...string) int, findings *diag.Findings) *object.Object {
	layer := &object.Object{Pos: pos, Locate: locate}
	var documents []source.Document
	var err error
	if locate == nil {
		// Helm's reader counts lines from the start of a document, not of the file.
		documents, err = source.ParseYAML(data)
	}
	if len(documents) == 1 {
		layer.Locate = documents[0].Locate
	}
	if err == nil {
		layer.Object, err = loader.LoadValues(bytes.NewReader(data))
	}
	if err != nil {
		problem := source.InvalidYAML(pos.File, "the values", data, err)
		problem.Pos.Line = max(problem.Pos.Line, pos.Line)
		findings.Errors.Note(problem)
	} else if object.Has(layer.Object, "sops", "mac") {
		findings.Fail(layer.At("sops"), "the values are encrypted with SOPS", "Decrypt them first.")
	}
	return layer
}

// mergeValues substitutes only the values that no later layer overrides, so
// that the add-on never waits for a name that it does not use.
func (r *renderer) mergeValues() map[string]any {
	merged := map[string]any{}
	for i, layer := range r.Layers {
		for _, later := range r.Layers[i+1:] {
			dropOverridden(layer.Object, later.Object)
		}
		r.Errors = append(r.Errors, r.Env.Values.Substitute(layer)...)
		merged = loader.MergeMaps(merged, layer.Object)
	}
	return merged
}

func dropOverridden(values, later map[string]any) {
	for key, override := range later {
		inner, isMap := values[key].(map[string]any)
		if innerLater, bothMaps := override.(map[string]any); isMap && bothMaps {
			dropOverridden(inner, innerLater)
		} else if _, present := values[key]; present {
			values[key] = nil // It still cuts off the layers before it.
		}
	}
}

// checkSchemas validates as Helm does, with Helm's validator library. Helm's own
// function downloads references, reads local files, and quotes values in its errors.
func (r *renderer) checkSchemas(c *chart.Chart, values map[string]any, prefix []string) {
	if c.Schema != nil {
		pos := diag.Position{File: r.enginePath(c.ChartFullPath() + "/values.schema.json")}
		schema := r.Cache.schemas.Get(string(c.Schema), func() compiledSchema { return compileSchema(c.Schema) })
		if schema.external {
			r.Warn(pos, "the schema refers to other documents, which are not fetched", "The values that those describe go unchecked.")
		}
		if schema.Schema == nil {
			r.Fail(pos, "this is not a valid JSON Schema", "Check the chart with `helm lint`.")
		} else if failure, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
			problems := r.violations(failure, prefix)
			slices.SortFunc(problems, func(a, b diag.Problem) int { return strings.Compare(a.Message, b.Message) })
			for _, problem := range problems {
				r.Errors.Note(problem.WithHint("See " + pos.File + "."))
			}
		}
	}
	for _, sub := range c.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			r.checkSchemas(sub, own, slices.Concat(prefix, []string{sub.Name()}))
		}
	}
}

// compiledSchema has no Schema if that is not valid.
type compiledSchema struct {
	*jsonschema.Schema
	// external says that it is without its references to other documents.
	external bool
}

func compileSchema(data []byte) compiledSchema {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return compiledSchema{}
	}
	compile := func() (*jsonschema.Schema, error) {
		const address = "file:///values.schema.json"
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(jsonschema.SchemeURLLoader{})
		if err := compiler.AddResource(address, document); err != nil {
			return nil, err
		}
		return compiler.Compile(address)
	}
	schema, err := compile()
	_, external := errors.AsType[*jsonschema.LoadURLError](err)
	if external {
		dropReferences(document)
		schema, _ = compile()
	}
	return compiledSchema{schema, external}
}

func dropReferences(schema any) {
	switch schema := schema.(type) {
	case []any:
		for _, item := range schema {
			dropReferences(item)
		}
	case map[string]any:
		maps.DeleteFunc(schema, func(key string, value any) bool {
			dropReferences(value)
			address, ok := value.(string)
			return ok && (key == "$ref" && !strings.HasPrefix(address, "#") || key == "$schema" && !strings.Contains(address, "//json-schema.org/"))
		})
	}
}

func (r *renderer) violations(failure *jsonschema.ValidationError, prefix []string) diag.Problems {
	var rule string
	switch k := failure.ErrorKind.(type) {
	case *kind.Type:
		rule = "must be of type " + strings.Join(k.Want, " or ") + ", not " + k.Got
	case *kind.Required:
		rule = "must have " + strings.Join(k.Missing, " and ")
	case *kind.AdditionalProperties:
		rule = "cannot have " + strings.Join(slices.Sorted(slices.Values(k.Properties)), " or ")
	case *kind.Enum:
		rule = fmt.Sprintf("must be one of %v", k.Want)
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		var problems diag.Problems
		for _, cause := range failure.Causes {
			problems = append(problems, r.violations(cause, prefix)...)
		}
		return problems
	default:
		rule = strings.TrimSpace("must meet the schema's rule " + strings.Join(k.KeywordPath(), "."))
	}
	path := slices.Concat(prefix, failure.InstanceLocation)
	return diag.Problems{{Pos: r.WhereSet(path), Message: strings.Join(append([]string{"values"}, path...), ".") + " " + rule}}
}

// WhereSet returns the place of a value in the last layer that states it.
func (r Release) WhereSet(path []string) diag.Position {
	for _, layer := range slices.Backward(r.Layers) {
		for depth := 1; depth <= len(path); depth++ {
			// A list is set whole, so its items come from the same layer.
			if object.List(layer.Object, path[:depth]...) != nil || depth == len(path) && object.Has(layer.Object, path...) {
				return layer.At(path...)
			}
		}
	}
	return r.ValuesAt
}
