package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/variables"
)

// plainName is what a variable may be called. Any other key is not shown, because
// a slip such as {password:hunter2} turns a value into a key.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// decode fills out from n. It walks the Go types itself, because a trip
// through JSON loses lines, turns 1.10 into 1.1, and stops at the first error.
func (r *reader) decode(n manifest.Node, out reflect.Value, at path) {
	// A list or mapping whose entries are all commented out is null.
	if kind := out.Kind(); (kind == reflect.Slice || kind == reflect.Map) && n.IsNull() {
		return
	}
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	if r.fill(n, out, at) {
		return
	}
	want, hint := describe(out.Type(), at)
	if n.IsNull() {
		r.fail(at, at.String()+" has no value", "Give it "+want+", or remove it.")
	} else {
		r.fail(at, at.String()+" must be "+want, hint)
	}
	r.unread[at.String()] = true
}

// fill reports whether n has the shape that out needs.
func (r *reader) fill(n manifest.Node, out reflect.Value, at path) bool {
	switch target := out.Addr().Interface().(type) {
	case *bool:
		value, ok := n.Value().(bool)
		*target = value
		return ok
	case *json.RawMessage:
		values, ok := n.Value().(map[string]any)
		*target, _ = json.Marshal(values) // Value returns JSON values only.
		return ok
	case *map[string]string:
		fields, ok := n.Fields()
		*target = r.stringMap(fields, at)
		return ok
	case *map[string]v1alpha1.Value:
		fields, ok := n.Fields()
		*target = r.valueMap(fields, at)
		return ok
	case *map[string]v1alpha1.Environment:
		fields, ok := n.Fields()
		*target = r.environmentMap(fields, at)
		return ok
	case *v1alpha1.File:
		return r.fileEntry(n, target, at)
	case *v1alpha1.Switch:
		text, _ := n.Text()
		if on, isBool := n.Value().(bool); isBool {
			text = strconv.FormatBool(on)
		}
		*target = v1alpha1.Switch(text)
		return text != ""
	}
	if out.Kind() == reflect.String {
		text, ok := n.Text()
		out.SetString(text)
		return ok
	}
	if out.Kind() == reflect.Struct {
		fields, ok := n.Fields()
		r.structure(fields, out, at)
		return ok
	}
	items, ok := n.Items()
	out.Set(reflect.MakeSlice(out.Type(), len(items), len(items)))
	for i, item := range items {
		r.decode(item, out.Index(i), at.index(i))
	}
	return ok
}

func (r *reader) stringMap(fields []manifest.Field, at path) map[string]string {
	entries := make(map[string]string, len(fields))
	for _, field := range fields {
		text, ok := field.Value.Text()
		switch {
		case ok:
			entries[field.Key] = text
		case field.Value.IsNull():
			r.noValue(field, at)
		default:
			r.failAt(field.Line, "an entry of "+at.String()+" is a list or a mapping, not a string", "Put the value in quotes.")
		}
	}
	return entries
}

func (r *reader) noValue(field manifest.Field, at path) {
	r.failAt(field.Line, "an entry of "+at.String()+" has no value",
		`Put a space after the colon, write "" for an empty value, and quote a value that is null or starts with #.`)
}

func (r *reader) valueMap(fields []manifest.Field, at path) map[string]v1alpha1.Value {
	entries := make(map[string]v1alpha1.Value, len(fields))
	for _, field := range fields {
		if field.Value.IsNull() {
			r.noValue(field, at)
			continue
		}
		encoded, _ := json.Marshal(variables.Of(field.Value)) // It is made of JSON values.
		entries[field.Key] = v1alpha1.Value{JSON: encoded}
	}
	return entries
}

// environmentMap takes a name with nothing under it for an environment that overrides nothing.
func (r *reader) environmentMap(fields []manifest.Field, at path) map[string]v1alpha1.Environment {
	entries := make(map[string]v1alpha1.Environment, len(fields))
	for _, field := range fields {
		var e v1alpha1.Environment
		if !field.Value.IsNull() {
			r.decode(field.Value, reflect.ValueOf(&e).Elem(), at.key(field.Key))
		}
		entries[field.Key] = e
	}
	return entries
}

func (r *reader) fileEntry(n manifest.Node, out *v1alpha1.File, at path) (ok bool) {
	fields, isMapping := n.Fields()
	if !isMapping {
		out.Path, ok = n.Text()
		return ok
	}
	var long v1alpha1.FileMapping
	r.structure(fields, reflect.ValueOf(&long).Elem(), at)
	*out = v1alpha1.File(long)
	return true
}

func (r *reader) structure(fields []manifest.Field, out reflect.Value, at path) {
	keys := keysOf(out.Type())
	for _, field := range fields {
		if i := slices.Index(keys, field.Key); i >= 0 {
			r.stated[at.key(field.Key).String()] = true
			r.decode(field.Value, out.Field(i), at.key(field.Key))
		}
	}
	for _, field := range fields {
		if !slices.Contains(keys, field.Key) {
			r.unknown(field, out.Type(), at)
		}
	}
}

func (r *reader) unknown(field manifest.Field, in reflect.Type, at path) {
	message := "a key is not known"
	if plainName.MatchString(field.Key) {
		message = fmt.Sprintf("the key %.60q is not known", field.Key)
	}
	if len(at) > 0 {
		message += " in " + at.String()
	}
	keys := keysOf(in)
	hint := "Check its indentation. The keys here are " + strings.Join(keys, ", ") + "."
	before, _, joined := strings.Cut(field.Key, ":")
	meant := phrase.Closest(before, keys)
	switch {
	case joined:
		hint = "Put a space after the colon."
	case in == reflect.TypeFor[v1alpha1.Addon]() && field.Key == "alternatives":
		message, meant = "alternatives are only for the add-ons of a set", field.Key
		hint = "Here, write a variable in the source, as in `version: ${vars.version}`, and give it a value in each environment."
	case in == reflect.TypeFor[v1alpha1.Addon]() && field.Key == "beforeUpgrade":
		message, hint, meant = "beforeUpgrade is only for the add-ons of a set", "Remove it.", ""
	case meant != "":
		hint = fmt.Sprintf("Did you mean %q?", meant)
	}
	r.failAt(field.Line, message, hint)
	if name := at.key(meant).String(); meant != "" && !r.stated[name] {
		r.unread[name] = true
	}
}

// keysOf returns a struct's keys, in the order of its fields. Those that only an AddonSet has come last, and are left out.
func keysOf(t reflect.Type) (keys []string) {
	for field := range t.Fields() {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Tag.Get("jsonschema") != "-" {
			keys = append(keys, key)
		}
	}
	return keys
}

// describe says what a type looks like in the file, and how to write it.
func describe(t reflect.Type, at path) (want, hint string) {
	switch {
	case t == reflect.TypeFor[v1alpha1.Source]():
		return "a mapping", sourceHint
	case t == reflect.TypeFor[json.RawMessage]():
		return "a mapping", "Write `key: value` lines below it, or name a file under valuesFiles."
	case t == reflect.TypeFor[v1alpha1.File]():
		return "a path", "For a file that may be missing, write {path: FILE, optional: true}."
	case t == reflect.TypeFor[v1alpha1.Switch]():
		return "true, false or a reference", "A reference is written as in ${vars.monitoring:bool}."
	case t.Kind() == reflect.Map:
		return "a mapping", "Write `name: value` lines below it, without dashes."
	case t.Kind() == reflect.Struct:
		return "a mapping", "Its keys are " + strings.Join(keysOf(t), ", ") + "."
	case t.Kind() == reflect.Slice:
		return "a list", "Start each item with a dash, or put the items in [brackets]."
	case t.Kind() == reflect.Bool:
		return "true or false", "Write it without quotes."
	case at[len(at)-1] == "patch":
		return "a string", "Write `patch: |`, with the patch indented below it."
	default:
		return "a string", "Give one value, and quote it if it starts with [ or {."
	}
}
