// Package facts puts what is known about a cluster, and the user's variables,
// into manifests.
package facts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// Values holds what ${cluster.NAME} and ${vars.NAME} stand for.
type Values struct {
	Fact Lookup
	Var  Variable
	// Envsubst makes Substitute also fill in ${NAME}, as Flux does.
	Envsubst bool
}

// Lookup gives the value of a name. It is called only for names that are used,
// because an answer may cost a request.
type Lookup func(name string) (string, error)

// Variable is a Lookup whose values are JSON's. Their numbers may be json.Number, which keeps 1.10 apart from 1.1.
type Variable func(name string) (any, error)

func Map[T any](m map[string]T) func(name string) (T, error) {
	return func(name string) (T, error) {
		value, ok := m[name]
		if !ok {
			return value, Undefined(name)
		}
		return value, nil
	}
}

// Undefined is the error of a Variable for a name that nothing defines.
func Undefined(name string) *diag.Problem {
	return &diag.Problem{Message: reference{scope: varsScope, name: name}.String() + " is not defined", Remedy: diag.Remedy{Kind: diag.DefineVariable, Subject: name}}
}

// IsUndefined is false for a variable that is defined, by way of another that is not.
func IsUndefined(err error, name string) bool {
	return err != nil && diag.From(err).Remedy == Undefined(name).Remedy
}

// Substitute replaces the references in o's string values, in place. Keys stay
// as they are but for Envsubst, and so does a string with a problem. It removes escapes, so it
// must run once only on an object.
//
// A problem names the reference, but never quotes the string around it or a
// variable's value: either could be a Secret's. Every error of a Lookup becomes
// a problem, so a caller that would retry some must note them in its Lookup.
func (v Values) Substitute(o *object.Object) diag.Problems {
	if o.Literal {
		return nil
	}
	defer restoreDollars(o)
	var problems diag.Problems
	envsubst := v.envsubsts(o)
	if envsubst {
		problems = v.envsubstKeys(o)
	}
	object.EachString(o.Object, func(at object.Trail, text string) any {
		var result any
		var faults []error
		switch {
		case envsubst && strings.Contains(text, "$"):
			result, faults = v.expand(text, v.envsubst)
			if filled, isText := result.(string); isText && filled != text && !HasReference(text) {
				result = reread(text, filled, o.GetKind() != "" && HoldsText(keysIn(at)))
			}
		case HasReference(text):
			result, faults = v.expand(text, asItIs)
		default:
			return nil
		}
		if len(faults) == 0 {
			return Plain(result)
		}
		pos := o.At(at.Path()...)
		for _, fault := range faults {
			problem := diag.From(fault).Within(pos, "")
			// One with a place of its own is about a file of variables, not about this field.
			if diag.From(fault).Pos.File == "" {
				problem.Message += " in " + fieldName(o, at)
			}
			problems = append(problems, problem)
		}
		return nil
	})
	// Maps are walked in no fixed order.
	slices.SortFunc(problems, func(a, b diag.Problem) int {
		return cmp.Or(cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}

func restoreDollars(o *object.Object) {
	if o.Dollar == "" {
		return
	}
	restore := strings.NewReplacer(o.Dollar, "$").Replace
	o.Object = object.Rekey(o.Object, func(_ []string, key string) string { return restore(key) })
	object.EachString(o.Object, func(_ object.Trail, text string) any { return restore(text) })
	o.Dollar = ""
}

// fieldName stops at the top-level field of a Secret, because a slip there can turn a value into a key.
func fieldName(o *object.Object, at object.Trail) string {
	switch {
	case o.GetKind() != "Secret":
		return at.String()
	case slices.Contains([]string{"metadata", "data", "stringData", "type"}, at[0].Key):
		return at[0].Key
	}
	return "a Secret"
}

// Text returns a scalar as text, and false for a list or a map.
func Text(value any) (string, bool) {
	switch value := value.(type) {
	case map[string]any, []any:
		return "", false
	case nil:
		return "", true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	}
	return fmt.Sprint(value), true
}

// Plain returns a copy of a variable's value with numbers as a manifest has them.
func Plain(value any) any {
	return object.Rescalar(map[string]any{"": value}, func(scalar any) any {
		number, isNumber := scalar.(json.Number)
		if !isNumber {
			return scalar
		}
		if n, err := number.Int64(); err == nil {
			return n
		}
		if f, err := number.Float64(); err == nil {
			return f
		}
		return number.String()
	})[""]
}

// Size is about how many bytes a variable's value takes.
func Size(value any) (size int) {
	const overhead = 16
	switch value := value.(type) {
	case string:
		return len(value)
	case []any:
		for _, item := range value {
			size += overhead + Size(item)
		}
	case map[string]any:
		for key, item := range value {
			size += overhead + len(key) + Size(item)
		}
	}
	return size
}
