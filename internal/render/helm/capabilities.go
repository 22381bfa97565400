package helm

import (
	"encoding/json"
	"fmt"
	"reflect"

	"helm.sh/helm/v4/pkg/chart/common"
)

// watchedCapabilities is a template's .Capabilities. It notes what is asked of it, so that a
// new CRD in the cluster is a new input only to the charts that look for it.
type watchedCapabilities struct {
	common.Capabilities
	// Note is exported because a template may deepCopy its dot.
	Note func(topic topic, apiVersion string) `toml:"-"`
}

// APIVersions hides the field of that name. A template that comes this way may do anything with the list.
func (c *watchedCapabilities) APIVersions() common.VersionSet {
	c.Note(allAPIs, "")
	return c.Capabilities.APIVersions
}

// whole is for a template that prints its capabilities.
func (c *watchedCapabilities) whole() *common.Capabilities {
	c.Note(allAPIs, "")
	return &c.Capabilities
}

func (c *watchedCapabilities) String() string { return fmt.Sprint(c.whole()) }

func (c *watchedCapabilities) MarshalJSON() ([]byte, error) { return json.Marshal(c.whole()) }

func (c *watchedCapabilities) MarshalYAML() (any, error) { return c.whole(), nil }

// apiQuestions stands in for APIVersions where a template goes straight on to Has.
type apiQuestions struct{ of *watchedCapabilities }

func (q apiQuestions) Has(apiVersion string) bool {
	q.of.Note(oneAPI, apiVersion)
	return q.of.Capabilities.APIVersions.Has(apiVersion)
}

// forQuestions is askFunc. Anything else that a template calls its Capabilities behaves as it would have.
func forQuestions(value reflect.Value) any {
	if !value.IsValid() {
		return nil
	}
	switch capabilities := value.Interface().(type) {
	case *watchedCapabilities:
		return map[string]any{"APIVersions": apiQuestions{capabilities}}
	case nil:
		return map[string]any{} // To go on from there is an error.
	default:
		return capabilities
	}
}
