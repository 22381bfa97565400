package variables

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/facts"
)

// definitions yields the trees that the levels have for a name, from the one that wins. A tree is a leaf or a map of trees.
func (s *Scope) definitions(name string, levels []*Level, v view) iter.Seq2[any, error] {
	var places []func() (any, error)
	for _, level := range levels {
		places = append(places, func() (any, error) {
			return s.plant(level.states(name), leaf{definition: definition{level: level, name: name}}), nil
		})
		if i := slices.IndexFunc(level.From, func(from v1alpha1.VarFrom) bool { return from.Name == name }); i >= 0 {
			places = append(places, func() (any, error) { return s.inObject(level.From[i]) })
		}
		for _, entry := range slices.Backward(level.Files) {
			if v.files {
				places = append(places, func() (any, error) { return s.inFile(name, level, entry) })
			}
		}
	}
	return func(yield func(any, error) bool) {
		for _, place := range places {
			tree, err := place()
			if (tree != nil || err != nil) && !yield(tree, err) {
				return
			}
		}
	}
}

func (l Level) states(name string) any {
	return descend(name, func(key string) any { return l.Stated[key].Decode() })
}

// Within returns what a name such as db.port leads to in a map, or nil.
func Within(content map[string]any, name string) any {
	return descend(name, func(key string) any { return content[key] })
}

// descend finds a name such as db.port among the entries that get returns. A key may hold dots too, and the longest goes first.
func descend(name string, get func(key string) any) any {
	if value := get(name); value != nil {
		return value
	}
	for dot := strings.LastIndex(name, "."); dot >= 0; dot = strings.LastIndex(name[:dot], ".") {
		parent := get(name[:dot])
		if parent == nil {
			continue
		}
		if value := descend(name[dot+1:], func(key string) any { return entry(parent, key) }); value != nil {
			return value
		}
	}
	return nil
}

func entry(parent any, key string) any {
	switch parent := parent.(type) {
	case map[string]any:
		return parent[key]
	case []any:
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(parent) {
			return parent[i]
		}
	}
	return nil
}

// plant makes a tree of what a place defines. A definition that names itself means the one that it overrides, and so has none.
func (s *Scope) plant(value any, like leaf) any {
	if value == nil || s.busy[like.definition] {
		return nil
	}
	return grow(value, like)
}

func grow(value any, like leaf) any {
	branch, isMap := value.(map[string]any)
	if !isMap {
		like.value = value
		return like
	}
	tree := make(map[string]any, len(branch))
	for key, inner := range branch {
		below := like
		below.name += "." + key
		tree[key] = grow(inner, below)
	}
	return tree
}

// merge lays one tree over another, which it may change. Only maps are merged.
func merge(under, over any) any {
	lower, lowerIsMap := under.(map[string]any)
	upper, upperIsMap := over.(map[string]any)
	switch {
	case over == nil:
		return under
	case !lowerIsMap || !upperIsMap:
		return over
	}
	for key, value := range upper {
		lower[key] = merge(lower[key], value)
	}
	return lower
}

// withGiven puts what is given as db.port into the map db. A number or a boolean stays one if it can.
func (s *Scope) withGiven(name string, tree any) any {
	branch, isMap := tree.(map[string]any)
	if !isMap {
		return tree
	}
	for given, text := range s.Given {
		key, within := strings.CutPrefix(given, name+".")
		first, _, _ := strings.Cut(key, ".")
		if _, deeper := branch[first].(map[string]any); !within || deeper && first != key {
			continue
		}
		replaced, _ := branch[key].(leaf)
		branch[key] = leaf{value: likeType(text, replaced.value), literal: true}
	}
	for key, inner := range branch {
		branch[key] = s.withGiven(name+"."+key, inner)
	}
	return branch
}

func likeType(text string, model any) any {
	_, isBool := model.(bool)
	_, isNumber := model.(json.Number)
	var number json.Number
	switch {
	case isBool && (text == "true" || text == "false"):
		return text == "true"
	case isNumber && json.Unmarshal([]byte(text), &number) == nil:
		return number
	}
	return text
}

func (s *Scope) inObject(from v1alpha1.VarFrom) (any, error) {
	found, err := s.Live(from)
	if err != nil || found.Absent {
		return nil, err
	}
	return leaf{definition: definition{name: from.Name}, value: found.Text, literal: true, secret: found.Secret}, nil
}

// inObjects looks among the keys of whole objects. They come last, or every name would need the cluster.
func (s *Scope) inObjects(name string, levels []*Level) (any, error) {
	for _, level := range levels {
		for _, from := range slices.Backward(level.From) {
			if from.Name != "" {
				continue
			}
			from.Name = name
			tree, err := s.inObject(from)
			if tree != nil || err != nil {
				return tree, err
			}
		}
	}
	return nil, nil //nolint:nilnil // No tree is no definition.
}

// eachScalar returns a copy of value in which each scalar is what change makes of it.
func eachScalar(value any, change func(any) (any, error)) (_ any, err error) {
	switch value := value.(type) {
	case map[string]any:
		changed := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			changed[key], err = eachScalar(value[key], change)
			if err != nil {
				return nil, err
			}
		}
		return changed, nil
	case []any:
		changed := make([]any, len(value))
		for i, item := range value {
			changed[i], err = eachScalar(item, change)
			if err != nil {
				return nil, err
			}
		}
		return changed, nil
	}
	return change(value)
}

// Conceal returns a copy of value in which each text and number has been through secret.
func Conceal(value any, secret func(text string) string) any {
	concealed, _ := eachScalar(value, func(scalar any) (any, error) {
		text, _ := facts.Text(scalar)
		if _, isBool := scalar.(bool); isBool || text == "" {
			return scalar, nil
		}
		other := secret(text)
		if other == text {
			return scalar, nil
		}
		if _, isText := scalar.(string); isText {
			return other, nil
		}
		return facts.Plain(likeType(other, json.Number(""))), nil
	})
	return concealed
}
