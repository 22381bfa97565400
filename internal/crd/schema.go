// Package crd reads the schemas of CustomResourceDefinitions: what a change drops, and which objects use that.
// It does no I/O.
package crd

import (
	"maps"
	"reflect"
	"slices"

	"garboard.dev/garboard/internal/object"
)

// node is one level of a schema, as the server reads it when it prunes an object.
type node struct {
	schema map[string]any
	// open keeps the keys that the schema does not list.
	open bool
	// resource keeps apiVersion, kind and metadata, whatever the schema says.
	resource bool
}

func nodeOf(schema map[string]any) node {
	return node{
		schema:   schema,
		open:     object.Bool(schema, "x-kubernetes-preserve-unknown-fields"),
		resource: object.Bool(schema, "x-kubernetes-embedded-resource"),
	}
}

// anything is the node that keeps a value whole.
func anything() node { return node{open: true} }

func (n node) isAnything() bool { return n.open && n.schema == nil }

// Version returns one of a CRD's versions, or nil.
func Version(crd map[string]any, name string) map[string]any {
	for _, v := range object.Maps(crd, "spec", "versions") {
		if object.String(v, "name") == name {
			return v
		}
	}
	return nil
}

// Established reports whether the server has ever served a live CRD. Before that, it has no objects.
func Established(live map[string]any) bool {
	return slices.ContainsFunc(object.Maps(live, "status", "conditions"), func(condition map[string]any) bool {
		return object.String(condition, "type") == "Established" && object.String(condition, "status") == "True"
	})
}

// ListableAs returns a CRD's resource at a version if that is served, and else at one that is. With none, Version is empty.
func ListableAs(crd map[string]any, preferred string) object.Resource {
	resource := object.DefinedBy(crd)
	for _, v := range object.Maps(crd, "spec", "versions") {
		if name := object.String(v, "name"); object.Bool(v, "served") && (resource.Version == "" || name == preferred) {
			resource.Version = name
		}
	}
	return resource
}

func root(crd map[string]any, name string) node {
	if object.Bool(crd, "spec", "preserveUnknownFields") {
		return anything()
	}
	n := nodeOf(object.Map(Version(crd, name), "schema", "openAPIV3Schema"))
	n.resource = true
	return n
}

// keys lists the keys that have a rule of their own.
func (n node) keys() []string {
	keys := slices.Collect(maps.Keys(object.Map(n.schema, "properties")))
	if n.resource {
		keys = append(keys, "apiVersion", "kind", "metadata")
	}
	return keys
}

// field returns the node of a key, and whether the server keeps that key.
func (n node) field(key string) (node, bool) {
	switch {
	case n.resource && (key == "apiVersion" || key == "kind" || key == "metadata"):
		return anything(), true
	case object.Has(n.schema, "properties", key):
		return nodeOf(object.Map(n.schema, "properties", key)), true
	default:
		return n.unlisted()
	}
}

// unlisted is field for any key that is not among keys.
func (n node) unlisted() (node, bool) {
	if object.Has(n.schema, "additionalProperties") {
		return nodeOf(object.Map(n.schema, "additionalProperties")), true
	}
	return anything(), n.open
}

func (n node) items() node {
	items := nodeOf(object.Map(n.schema, "items"))
	items.open = items.open || n.open
	return items
}

// isDefault reports whether the server would fill in this very value.
func (n node) isDefault(value any) bool {
	return object.Has(n.schema, "default") && reflect.DeepEqual(value, n.filled(n.schema["default"]))
}

// filled returns value with the defaults of all that lies below n.
func (n node) filled(value any) any {
	switch value := value.(type) {
	case map[string]any:
		out := maps.Clone(value)
		for key := range object.Map(n.schema, "properties") {
			if property := object.Map(n.schema, "properties", key); out[key] == nil && object.Has(property, "default") {
				out[key] = property["default"]
			}
		}
		for key, inner := range out {
			field, _ := n.field(key)
			out[key] = field.filled(inner)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = n.items().filled(item)
		}
		return out
	}
	return value
}

// NullIsUnset reports whether a null at path stands for no value. Where the
// schema allows null, or says nothing of the field, null is a value like any other.
func NullIsUnset(crd map[string]any, version string, path object.Path) bool {
	if path[0].Field == "metadata" {
		return true
	}
	n := root(crd, version)
	for _, step := range path {
		if step.Field == "" {
			n = n.items()
		} else {
			n, _ = n.field(step.Field)
		}
	}
	return n.schema != nil && !object.Bool(n.schema, "nullable")
}
