package facts

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// A detail is a fact that is a field of one of these, as in ${cluster.controlPlane.spec.version}.
// A Lookup gives it as JSON, so that it takes the same way as every other fact.
const (
	ClusterObject     = "object"
	ControlPlane      = "controlPlane"
	Infrastructure    = "infrastructure"
	TopologyVariables = "variables"
)

// These facts tell one tenant's clusters from another's, so nothing that a tenant writes may state them.
const (
	Namespace  = "namespace"
	UniqueName = "uniqueName"
)

// IsDetail reports whether a fact's name leads into one of Cluster API's objects.
func IsDetail(name string) bool {
	root, _, _ := strings.Cut(name, ".")
	return slices.Contains([]string{ClusterObject, ControlPlane, Infrastructure, TopologyVariables}, root)
}

// Ask says what is wanted of a detail. It goes before the name that a Lookup gets.
type Ask string

const (
	// Required waits for a detail that is not set.
	Required Ask = ""
	// IfAny takes null for one that is not set.
	IfAny Ask = "?"
	// Truth asks only whether it counts as true in a template, so that no other change to it is news.
	Truth Ask = "!"
)

// CutAsk takes apart what a Lookup gets.
func CutAsk(question string) (_ Ask, name string) {
	for _, ask := range []Ask{IfAny, Truth} {
		if name, has := strings.CutPrefix(question, string(ask)); has && IsDetail(name) {
			return ask, name
		}
	}
	return Required, question
}

// Answer returns what a Lookup says of a detail with this value.
func (a Ask) Answer(value any) string {
	if a == Truth {
		value, _ = template.IsTrue(Plain(value))
	}
	encoded, _ := json.Marshal(value) // It came from JSON.
	return string(encoded)
}

// DecodeDetail takes what is not JSON for text, as a flag or an annotation states it.
func DecodeDetail(text string) any {
	if !json.Valid([]byte(text)) {
		return text
	}
	return v1alpha1.Value{JSON: []byte(text)}.Decode()
}

// Cluster returns the value of ${cluster.NAME}. It is text, but for a detail or a list of ranges.
func (v Values) Cluster(name string, ask Ask) (any, error) {
	root, item, _ := strings.Cut(name, ".")
	switch {
	case root == "podCIDRs" || root == "serviceCIDRs":
		return v.ranges(root, item)
	case !IsDetail(name):
		return v.Fact(name)
	}
	text, err := v.Fact(string(ask) + name)
	if err != nil && ask != Required && diag.From(err).Code == diag.Unknown {
		return DecodeDetail(ask.Answer(nil)), nil
	}
	return DecodeDetail(text), err
}

// ranges splits the fact that joins them with commas. Item, if set, is the index of one.
func (v Values) ranges(name, item string) (any, error) {
	joined, err := v.Fact(strings.TrimSuffix(name, "s"))
	if err != nil {
		return nil, err
	}
	var all []any
	for one := range strings.SplitSeq(joined, ",") {
		all = append(all, strings.TrimSpace(one))
	}
	if item == "" {
		return all, nil
	}
	if i, err := strconv.Atoi(item); err == nil && i >= 0 && i < len(all) {
		return all[i], nil
	}
	return nil, &diag.Problem{Code: diag.Unknown, Message: "the cluster has no ${cluster." + name + "." + item + "}", Hint: "Ranges count from 0. Give the reference a default."}
}
