package facts

import (
	"errors"
	"fmt"
)

// Lookup gives the value of a name. It is called only for names that are used,
// because an answer may cost a request.
type Lookup func(name string) (string, error)

// Error is a fault of the input, which trying again does not cure.
type Error struct {
	Message string
	// Hint is the next step, as a sentence.
	Hint string
	// Absent says that the name of a fact or a variable is good, but that nothing here gives its value.
	Absent bool
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + ". " + e.Hint
}

// Map looks variables up in m.
func Map(m map[string]string) Lookup {
	return func(name string) (string, error) {
		if value, ok := m[name]; ok {
			return value, nil
		}
		return "", &Error{
			Message: reference{scope: varsScope, name: name}.String() + " is not defined",
			Hint:    fmt.Sprintf("Variables come from vars in garboard.yaml or `--var %s=VALUE`. %s", name, escapeHint(varsScope)),
		}
	}
}

// asError splits any error into a message and a hint.
func asError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Message: err.Error()}
}
