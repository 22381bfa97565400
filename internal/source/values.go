package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"go.yaml.in/yaml/v3"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"garboard.dev/garboard/internal/object"
)

// readValues returns the values files and then the values, each as an Object
// that knows its lines.
func (r *renderer) readValues(ctx context.Context) []*object.Object {
	var layers []*object.Object
	add := func(layer *object.Object, data []byte) {
		var err error
		if layer.Object, err = loader.LoadValues(bytes.NewReader(data)); err != nil {
			problem := yamlProblem(layer.Pos.File, "the values", err)
			problem.Pos.Line = max(problem.Pos.Line, layer.Pos.Line)
			r.Errors = append(r.Errors, problem)
		}
		layers = append(layers, layer)
	}
	for _, path := range r.spec.ValuesFiles {
		name, data, ok := r.readOwn(ctx, path)
		if !ok {
			continue
		}
		layer := &object.Object{Pos: object.Position{File: name}}
		var document yaml.Node
		if yaml.Unmarshal(data, &document) == nil && len(document.Content) > 0 {
			layer.Locate = locator(document.Content[0])
		}
		add(layer, data)
	}
	if len(r.spec.Values) > 0 {
		locate := func(path ...string) int { return r.at(append([]string{"values"}, path...)...).Line }
		add(&object.Object{Pos: r.at("values"), Locate: locate}, r.spec.Values)
	}
	return layers
}

// mergeValues substitutes only the values that no later layer overrides, so
// that the add-on never waits for a name that it does not use.
func (r *renderer) mergeValues(layers []*object.Object) map[string]any {
	merged := map[string]any{}
	for i, layer := range layers {
		for _, later := range layers[i+1:] {
			dropOverridden(layer.Object, later.Object)
		}
		r.Errors = append(r.Errors, r.env.Values.Substitute(layer)...)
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
		pos := object.Position{File: r.enginePath(c.ChartFullPath() + "/values.schema.json")}
		schema, err := r.compileSchema(pos, c.Schema)
		if err != nil {
			r.Fail(pos, "this is not a valid JSON Schema", "Check the chart with `helm lint`.")
		} else if failure, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
			problems := r.violations(failure, prefix)
			slices.SortFunc(problems, func(a, b object.Problem) int { return strings.Compare(a.Message, b.Message) })
			for _, problem := range slices.Compact(problems) {
				r.Fail(problem.Pos, problem.Message, "See "+pos.File+".")
			}
		}
	}
	for _, sub := range c.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			r.checkSchemas(sub, own, slices.Concat(prefix, []string{sub.Name()}))
		}
	}
}

func (r *renderer) compileSchema(pos object.Position, data []byte) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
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
	if _, external := errors.AsType[*jsonschema.LoadURLError](err); !external {
		return schema, err
	}
	r.Warn(pos, "the schema refers to other documents, which are not fetched", "The values that those describe go unchecked.")
	dropReferences(document)
	return compile()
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

func (r *renderer) violations(failure *jsonschema.ValidationError, prefix []string) object.Problems {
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
		var problems object.Problems
		for _, cause := range failure.Causes {
			problems = append(problems, r.violations(cause, prefix)...)
		}
		return problems
	default:
		rule = strings.TrimSpace("must meet the schema's rule " + strings.Join(k.KeywordPath(), "."))
	}
	path := slices.Concat([]string{"values"}, prefix, failure.InstanceLocation)
	return object.Problems{{Pos: r.at(path...), Message: strings.Join(path, ".") + " " + rule}}
}
