package object

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Path selects fields of an object, as in
// spec.containers[name=app].resources or metadata.labels["example.com/team"].
// List items are selected by their keys, because an index means nothing once
// another manager has added an item.
type Path []Selector

// Selector is one step of a Path: a field, or else the list items that have
// all of Keys. With neither, it selects every item.
type Selector struct {
	Field string
	Keys  map[string]string
}

const quoted = `"(?:[^"\\]|\\.)*"`

var (
	pathStep = regexp.MustCompile(`^(?:\.([^.\[\]",=\s]+)|\[(` + quoted + `)\]|\[((?:` + quoted + `|[^\]"])+)\])`)
	pathKey  = regexp.MustCompile(`^\s*(\w+)=(` + quoted + `|[^,"]+)(?:,|$)`)
)

func Fields(names ...string) Path {
	path := make(Path, len(names))
	for i, name := range names {
		path[i].Field = name
	}
	return path
}

// ParsePaths reads paths that are separated by commas or white space.
func ParsePaths(text string) ([]Path, error) {
	const separators = ", \t\n"
	var paths []Path
	for text = strings.TrimLeft(text, separators); text != ""; text = strings.TrimLeft(text, separators) {
		if text[0] == '/' {
			return nil, errors.New("a path is written with dots, not slashes")
		}
		text = "." + strings.TrimPrefix(text, ".")
		var path Path
		for text != "" && !strings.ContainsAny(text[:1], separators) {
			step := pathStep.FindStringSubmatch(text)
			if step == nil {
				return nil, fmt.Errorf("cannot read the path at %q", text)
			}
			selector, err := parseSelector(step[1], step[2], step[3])
			if err != nil {
				return nil, err
			}
			path = append(path, selector)
			text = text[len(step[0]):]
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func parseSelector(field, quotedField, keys string) (Selector, error) {
	if keys == "" {
		return Selector{Field: field + unquote(quotedField)}, nil
	}
	selector := Selector{Keys: map[string]string{}}
	for rest := keys; rest != "" && keys != "*"; {
		key := pathKey.FindStringSubmatch(rest)
		if key == nil {
			return Selector{}, fmt.Errorf("[%s] is neither [*] nor [key=value]", keys)
		}
		selector.Keys[key[1]] = unquote(key[2])
		rest = rest[len(key[0]):]
	}
	return selector, nil
}

func unquote(text string) string {
	if plain, err := strconv.Unquote(text); err == nil {
		return plain
	}
	return text
}

// String gives the form that ParsePaths reads.
func (p Path) String() string {
	var b strings.Builder
	for _, s := range p {
		switch {
		case isPlain(s.Field):
			b.WriteString("." + s.Field)
		case s.Field != "":
			fmt.Fprintf(&b, "[%q]", s.Field)
		case len(s.Keys) == 0:
			b.WriteString("[*]")
		default:
			var keys []string
			for _, key := range slices.Sorted(maps.Keys(s.Keys)) {
				value := s.Keys[key]
				if !isPlain(value) {
					value = strconv.Quote(value)
				}
				keys = append(keys, key+"="+value)
			}
			b.WriteString("[" + strings.Join(keys, ",") + "]")
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

func isPlain(word string) bool { return word != "" && !strings.ContainsAny(word, ".[]\",= \t\n\f\r") }

// Covers reports whether other is p or lies below it.
func (p Path) Covers(other Path) bool {
	return len(p) <= len(other) && slices.EqualFunc(p, other[:len(p)], func(a, b Selector) bool {
		for key, value := range a.Keys {
			if b.Keys[key] != value {
				return false
			}
		}
		return a.Field == b.Field
	})
}

// SetItem is the key that selects an item of a list of scalars by its value.
const SetItem = "value"

func (s Selector) selects(item any) bool {
	fields, ok := item.(map[string]any)
	if !ok {
		fields = map[string]any{SetItem: item}
	}
	for key, want := range s.Keys {
		got, stated := fields[key]
		if !stated && key == "protocol" {
			got = "TCP" // The server keys a port by its default protocol.
		}
		if fmt.Sprint(got) != want {
			return false
		}
	}
	return s.Field == ""
}

// In reports whether content holds anything at p.
func (p Path) In(content map[string]any) bool {
	_, found := p.without(content)
	return found
}

// Values returns every value that p selects in value, nulls aside.
func (p Path) Values(value any) (found []any) {
	if value == nil {
		return nil
	} else if len(p) == 0 {
		return []any{value}
	}
	switch value := value.(type) {
	case map[string]any:
		return p[1:].Values(value[p[0].Field])
	case []any:
		for _, item := range value {
			if p[0].selects(item) {
				found = append(found, p[1:].Values(item)...)
			}
		}
	}
	return found
}

// Without returns content less whatever p selects, and any field that this empties.
// It leaves content as it is, and shares the untouched parts with it.
func (p Path) Without(content map[string]any) map[string]any {
	rest, _ := p.without(content)
	return rest.(map[string]any) //nolint:forcetypeassert // without keeps its argument's type.
}

func (p Path) without(value any) (rest any, found bool) {
	switch value := value.(type) {
	case map[string]any:
		child, found := value[p[0].Field]
		if found && len(p) > 1 {
			child, found = p[1:].without(child)
		}
		if !found {
			return value, false
		}
		value = maps.Clone(value)
		// A manager that states an empty mapping owns it, which then looks like one atomic value.
		inner, isMapping := child.(map[string]any)
		value[p[0].Field] = child
		if len(p) == 1 || (isMapping && len(inner) == 0) {
			delete(value, p[0].Field)
		}
		return value, true
	case []any:
		kept := make([]any, 0, len(value))
		for _, item := range value {
			hit := p[0].selects(item)
			if hit && len(p) > 1 {
				item, hit = p[1:].without(item)
			}
			found = found || hit
			if !hit || len(p) > 1 {
				kept = append(kept, item)
			}
		}
		return kept, found
	}
	return value, false
}

// Without returns content without these paths. It does not change content.
func Without(content map[string]any, paths []Path) map[string]any {
	for _, path := range paths {
		content = path.Without(content)
	}
	return content
}
