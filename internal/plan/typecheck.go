package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"garboard.dev/garboard/internal/object"
)

// checkTypes finds a value of the wrong type in a built-in kind, so that it
// gets a line and stops the run before any write. Unknown fields are left to
// the server, which may be newer than this program.
func (c checker) checkTypes(id object.ID, encoded []byte) {
	typed := object.Typed(c.GroupVersionKind())
	if typed == nil {
		return
	}
	if id.Is(object.Secret) {
		// Its values are checked already, and are hidden here.
		encoded = bytes.ReplaceAll(encoded, []byte(strconv.Quote(object.Hidden)), []byte(`""`))
	}
	var mismatch *json.UnmarshalTypeError
	if err := kjson.Unmarshal(encoded, typed); !errors.As(err, &mismatch) {
		return
	}
	path := pathAt(encoded, mismatch.Offset)
	want, hint := "a mapping", "Check its indentation."
	switch mismatch.Type.Kind() {
	case reflect.String:
		want, hint = "a string", "Put the value in quotes."
	case reflect.Bool:
		want, hint = "true or false", "Write it without quotes."
	case reflect.Int32, reflect.Int64:
		want, hint = "a whole number in range", "Write it in digits, without quotes."
	case reflect.Slice:
		want, hint = "a list", `Start each item with "- ".`
	}
	field := dotted(path)
	if len(mismatch.Field) > 0 && (len(path) == 0 || !strings.HasPrefix(mismatch.Field, path[0])) {
		// A type that decodes itself counts its offset from its own start.
		path, field = nil, mismatch.Field
	}
	c.findings.Fail(c.At(path...), id.String()+": "+field+" must be "+want, hint)
}

// pathAt returns the path of the value that a decoder had reached at offset.
// The decoder's own error leaves out map keys and list indexes.
func pathAt(encoded []byte, offset int64) []string {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	var walk func(path []string) ([]string, bool)
	walk = func(path []string) ([]string, bool) {
		token, err := decoder.Token()
		if err != nil || decoder.InputOffset() >= offset {
			return path, true
		}
		open, nested := token.(json.Delim)
		if !nested {
			return nil, false
		}
		for i := 0; decoder.More(); i++ {
			step := strconv.Itoa(i)
			if open == '{' {
				key, _ := decoder.Token()
				step, _ = key.(string)
			}
			if found, ok := walk(below(path, step)); ok {
				return found, true
			}
		}
		_, _ = decoder.Token()
		return nil, false
	}
	path, _ := walk(nil)
	return path
}
