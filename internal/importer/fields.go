package importer

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	strict "sigs.k8s.io/json"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// Fields reads a part of another tool's object, and remembers what has been read. Rest reports all else,
// so a field that an importer does not know, or that has the wrong type, is never lost without a word.
type Fields struct {
	object *object.Object
	path   []string
	value  any
	read   map[string]bool
}

func Read(o *object.Object) Fields {
	return Fields{object: o, value: o.Object, read: map[string]bool{}}
}

// Get goes to a field without reading it.
func (f Fields) Get(keys ...string) Fields {
	for _, key := range keys {
		mapping, _ := f.value.(map[string]any)
		f = f.below(key, mapping[key])
	}
	return f
}

func (f Fields) below(key string, value any) Fields {
	f.path = append(slices.Clip(f.path), key)
	f.value = value
	return f
}

func (f Fields) key() string { return strings.Join(f.path, "\x00") + "\x00" }

func (f Fields) Pos(keys ...string) diag.Position { return f.object.At(slices.Concat(f.path, keys)...) }

func (f Fields) Has(keys ...string) bool { return f.Get(keys...).value != nil }

// Value reads a field whole, whatever it holds.
func (f Fields) Value(keys ...string) any {
	f = f.Get(keys...)
	f.read[f.key()] = true
	return f.value
}

// Skip counts fields as read.
func (f Fields) Skip(keys ...string) {
	for _, key := range keys {
		f.Value(key)
	}
}

func typed[T any](f Fields, keys []string) T {
	value, ok := f.Get(keys...).value.(T)
	if ok {
		f.Value(keys...)
	}
	return value
}

// String takes a whole number too. Any other number may have lost a digit, as 1.10 has, and is left for Rest.
func (f Fields) String(keys ...string) string {
	if _, isWhole := f.Get(keys...).value.(int64); isWhole {
		return strconv.FormatInt(typed[int64](f, keys), 10)
	}
	return typed[string](f, keys)
}

func (f Fields) Bool(keys ...string) bool { return typed[bool](f, keys) }

// IsFalse reports whether a field is stated, and false.
func (f Fields) IsFalse(keys ...string) bool { return f.Get(keys...).value == false }

func (f Fields) Map(keys ...string) map[string]any { return typed[map[string]any](f, keys) }

// Items returns the items of a list, each yet to be read.
func (f Fields) Items(keys ...string) []Fields {
	f = f.Get(keys...)
	list, _ := f.value.([]any)
	items := make([]Fields, len(list))
	for i, item := range list {
		items[i] = f.below(strconv.Itoa(i), item)
	}
	return items
}

func (f Fields) Strings(keys ...string) (all []string) {
	for _, item := range f.Items(keys...) {
		if text := item.String(); text != "" {
			all = append(all, text)
		}
	}
	return all
}

// Texts reads a mapping of scalars.
func (f Fields) Texts(keys ...string) map[string]string {
	f = f.Get(keys...)
	mapping, _ := f.value.(map[string]any)
	texts := map[string]string{}
	for key, value := range mapping {
		switch value.(type) {
		case string, int64:
			texts[key] = f.String(key)
		case bool:
			texts[key] = strconv.FormatBool(f.Bool(key))
		}
	}
	return texts
}

// Decode reads a field into a type that has all of its keys, or else leaves it for Rest.
func Decode[T any](f Fields, keys ...string) (decoded T) {
	data, _ := json.Marshal(f.Get(keys...).value) // It holds JSON values only.
	unknown, err := strict.UnmarshalStrict(data, &decoded)
	if err == nil && len(unknown) == 0 {
		f.Value(keys...)
	}
	return decoded
}

// Reasons says why the add-ons work without a field. Its keys are paths such as install.remediation, with no indexes.
type Reasons map[string]string

// Because returns the reasons with one more, for paths that are separated by spaces.
func (r Reasons) Because(reason, paths string) Reasons {
	for path := range strings.FieldsSeq(paths) {
		r[path] = reason
	}
	return r
}

// Rest adds a note for each field below f that has not been read and is not empty. One without a reason needs a hand.
func (im *Import) Rest(f Fields, reasons Reasons) { im.rest(f, "", reasons) }

func (im *Import) rest(f Fields, name string, reasons Reasons) {
	if f.read[f.key()] || isEmpty(f.value) {
		return
	}
	if reason, harmless := reasons[name]; harmless {
		im.Drop(f.Pos(), "%s: %s", name, reason)
		return
	}
	switch value := f.value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			im.rest(f.Get(key), strings.TrimPrefix(name+"."+key, "."), reasons)
		}
	case []any:
		for _, item := range f.Items() {
			im.rest(item, name, reasons)
		}
	case float64:
		im.Hand(f.Pos(), "%.80s is a number, and is not carried over. If it is text, such as a version, put it in quotes.", name)
	default:
		im.Hand(f.Pos(), "%.80s is not carried over, and may change what is deployed.", name)
	}
}

func isEmpty(value any) bool {
	return value == nil || value == "" || value == false || value == int64(0)
}
