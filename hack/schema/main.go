// Command schema writes the JSON Schema of garboard.yaml, from the types and their comments.
package main

import (
	"encoding/json"
	"log"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/invopop/jsonschema"

	"garboard.dev/garboard/api/v1alpha1"
)

// It runs in api/v1alpha1.
const output = "../../schema/garboard.schema.json"

func main() {
	r := jsonschema.Reflector{ExpandedStruct: true, Anonymous: true, Mapper: special}
	if err := r.AddGoComments(reflect.TypeFor[v1alpha1.Addons]().PkgPath(), ".", jsonschema.WithFullComment()); err != nil {
		log.Fatal(err)
	}
	// A line that starts with + is for the generator of CRDs.
	markers := regexp.MustCompile(`(?m)^\+.*$`)
	for key, comment := range r.CommentMap {
		r.CommentMap[key] = strings.Join(strings.Fields(markers.ReplaceAllString(comment, "")), " ")
	}
	r.CommentMap[reflect.TypeFor[v1alpha1.Source]().PkgPath()+".Source"] = "Source is where an add-on comes from. It has exactly one of path, url, git, oci and helm."
	schema := r.Reflect(&v1alpha1.Addons{})
	schema.Title = "garboard.yaml"
	schema.Properties.Value("apiVersion").Const = v1alpha1.APIVersion
	schema.Properties.Value("kind").Const = v1alpha1.KindAddons
	schema.Definitions["Addon"].Properties.Value("onConflict").Enum = []any{v1alpha1.ConflictTake, v1alpha1.ConflictYield, v1alpha1.ConflictFail}
	// Only a set's add-on may have alternatives in its place.
	addon := schema.Definitions["Addon"]
	addon.Required = []string{"name", "source"}
	addon.Properties.Value("source").Description = "Source is where its manifests, chart or kustomization come from."
	for _, key := range []string{"path", "url", "git", "oci", "helm"} {
		source := schema.Definitions["Source"]
		source.OneOf = append(source.OneOf, &jsonschema.Schema{Required: []string{key}})
	}
	// An environment that overrides nothing is just its name.
	schema.Properties.Value("environments").AdditionalProperties = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Ref: "#/$defs/Environment"}, {Type: "null"}}}
	text, err := json.MarshalIndent(schema, "", "  ")
	if err == nil {
		err = os.WriteFile(output, append(text, '\n'), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func special(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[json.RawMessage]():
		return &jsonschema.Schema{Type: "object"}
	case reflect.TypeFor[map[string]v1alpha1.Value]():
		return &jsonschema.Schema{Type: "object", AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{Type: "null"}}}
	case reflect.TypeFor[v1alpha1.Switch]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "boolean"}, {Type: "string"}}}
	case reflect.TypeFor[v1alpha1.File]():
		long := (&jsonschema.Reflector{DoNotReference: true, Anonymous: true}).Reflect(v1alpha1.FileMapping{})
		long.Version, long.Required = "", []string{"path"}
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, long}}
	case reflect.TypeFor[map[string]string]():
		// Garboard takes a number or a boolean as it is written.
		scalar := &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}}
		return &jsonschema.Schema{Type: "object", AdditionalProperties: scalar}
	}
	return nil
}
