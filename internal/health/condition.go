package health

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/object"
)

// condition is one entry of a list of conditions. An absent one is nil, and is
// neither true nor false.
type condition map[string]any

func conditionOf(live *unstructured.Unstructured, name string) condition {
	return conditionIn(object.Map(live.Object, "status"), name)
}

func conditionIn(status map[string]any, name string) condition {
	for _, c := range object.Maps(status, "conditions") {
		if object.String(c, "type") == name {
			return c
		}
	}
	return nil
}

func (c condition) isTrue() bool    { return object.String(c, "status") == "True" }
func (c condition) isFalse() bool   { return object.String(c, "status") == "False" }
func (c condition) reason() string  { return object.String(c, "reason") }
func (c condition) message() string { return object.String(c, "message") }

// why returns the condition's own explanation.
func (c condition) why() string { return quote(cmp.Or(c.message(), c.reason())) }
