package facts

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Lookup gives the value of a name. It is called only for names that are used,
// because an answer may cost a request.
type Lookup func(name string) (string, error)

// Error is a fault of the input, which trying again does not cure.
type Error struct {
	Message string
	// Hint is the next step, as a sentence.
	Hint string
	// Absent says that a fact's name is good, but that nothing gives its value.
	Absent bool
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + ". " + e.Hint
}

// Map looks names up in m. The scope, "cluster" or "vars", is for messages.
func Map(scope string, m map[string]string) Lookup {
	return func(name string) (string, error) {
		if value, ok := m[name]; ok {
			return value, nil
		}
		hint := fmt.Sprintf("Variables come from vars in garboard.yaml or `--var %s=VALUE`.", name)
		if scope == clusterScope {
			hint = "No cluster facts are known here."
			if len(m) > 0 {
				hint = "The cluster facts are " + strings.Join(slices.Sorted(maps.Keys(m)), ", ") + "."
			}
		}
		return "", &Error{
			Message: reference{scope: scope, name: name}.String() + " is not defined",
			Hint:    hint + " " + escapeHint(scope),
			Absent:  scope == clusterScope,
		}
	}
}

func (l Lookup) get(scope, name string) (string, error) {
	if l == nil {
		l = Map(scope, nil)
	}
	return l(name)
}

// asError splits any error into a message and a hint.
func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Message: err.Error()}
}
