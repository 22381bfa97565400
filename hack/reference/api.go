package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// schema is the part of JSON Schema that the page shows. A CRD's has the same form.
type schema struct {
	Ref         string             `json:"$ref"`
	Definitions map[string]*schema `json:"$defs"`
	IntOrString bool               `json:"x-kubernetes-int-or-string"`

	Type, Description    string
	Properties           map[string]*schema
	Required             []string
	Items                *schema
	AnyOf                []*schema
	AdditionalProperties entries
	Enum                 []string
	Const, Default       any
	Minimum, Maximum     *int
	MaxItems             *int
	MaxLength            *int
}

// entries is what a mapping's values may be.
type entries struct{ AnyOf []*schema }

// UnmarshalJSON passes over false, which a mapping with fixed keys has here.
func (e *entries) UnmarshalJSON(data []byte) error {
	type plain entries
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, (*plain)(e))
}

type crd struct {
	Spec struct {
		Names    struct{ Kind string }
		Versions []struct {
			Schema struct{ OpenAPIV3Schema *schema }
		}
	}
}

func read[T any](name string) (value T, _ error) {
	data, err := os.ReadFile(filepath.Join(root, name))
	if err == nil {
		err = yaml.Unmarshal(data, &value)
	}
	return value, err
}

func apiPage() (*page, error) {
	p := newPage("API reference", "api/v1alpha1")
	p.block("All four kinds have `apiVersion: garboard.dev/v1alpha1`. `[]` stands for each item of a list. " +
		"[garboard.yaml](configuration.md) and [Fleets](fleet.md) show them in use.")
	list, err := read[schema]("schema/garboard.schema.json")
	if err != nil {
		return nil, err
	}
	listed := list.fields("", list.Definitions)
	p.block("## garboard.yaml")
	p.table(listed, "Field", "Type", "Meaning")

	for _, plural := range []string{"addonsets", "addonbindings"} {
		resource, err := read[crd]("deploy/crds/garboard.dev_" + plural + ".yaml")
		if err != nil {
			return nil, err
		}
		kind, s := resource.Spec.Names.Kind, resource.Spec.Versions[0].Schema.OpenAPIV3Schema
		p.block("## " + kind)
		p.block(prose(s.Description))
		spec := s.Properties["spec"].fields("spec.", nil)
		own := slices.DeleteFunc(slices.Clone(spec), func(row []string) bool {
			return strings.Contains(row[0], "[]") && slices.ContainsFunc(listed, func(other []string) bool { return other[0] == strings.Replace(row[0], "spec.", "", 1) })
		})
		p.block(prose(strings.Replace(s.Properties["spec"].Description, kind+"Spec", code("spec"), 1)))
		if len(own) < len(spec) {
			p.block("The fields within `addons` and `varsFrom` are those of [garboard.yaml](#garboardyaml), but for the sources below, and no `source.path`.")
		}
		p.table(own, "Field", "Type", "Meaning")
		p.block(prose(strings.Replace(s.Properties["status"].Description, kind+"Status", code("status"), 1)))
		p.table(s.Properties["status"].fields("status.", nil), "Field", "Type", "Meaning")
	}
	return p, addClusterSet(p)
}

// addClusterSet lists only what an AddonSet lacks.
func addClusterSet(p *page) error {
	resource, err := read[crd]("deploy/crds/garboard.dev_clusteraddonsets.yaml")
	if err != nil {
		return err
	}
	s := resource.Spec.Versions[0].Schema.OpenAPIV3Schema
	spec := s.Properties["spec"]
	maps.DeleteFunc(spec.Properties, func(name string, _ *schema) bool { return name != "namespaceSelector" && name != "sourceNamespace" })
	p.block("## " + resource.Spec.Names.Kind)
	p.block(prose(s.Description) + " It has the fields of an [AddonSet](#addonset), and two more.")
	p.table(spec.fields("spec.", nil), "Field", "Type", "Meaning")
	return nil
}

// fields returns a row for each field at any depth. A shape that recurs is spelled out once.
func (s *schema) fields(prefix string, definitions map[string]*schema) [][]string {
	w := walk{definitions: definitions, seen: map[string]string{}}
	w.object(s, prefix)
	return w.rows
}

type walk struct {
	definitions map[string]*schema
	// seen maps the names of an object's fields to where it was first met.
	seen map[string]string
	rows [][]string
}

func (w *walk) resolve(s *schema) *schema { return cmp.Or(w.definitions[path.Base(s.Ref)], s) }

// object lists an object's own fields before those within them.
func (w *walk) object(s *schema, prefix string) {
	deeper := map[string]*schema{}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field, at := w.resolve(s.Properties[name]), prefix+name
		meaning := prose(withoutSubject(name, s.Properties[name].Description))
		kind, inner, within := field.typeName(), field, at
		if field.Items != nil {
			inner, within = w.resolve(field.Items), at+"[]"
			kind = "list of " + strings.ReplaceAll(inner.typeName(), " or ", "s or ") + "s"
		}
		if forms := field.AdditionalProperties.AnyOf; len(forms) > 0 && forms[0].Ref != "" {
			inner, within = w.resolve(forms[0]), at+".NAME"
		}
		shape := strings.Join(slices.Sorted(maps.Keys(inner.Properties)), " ")
		first, again := w.seen[shape]
		if again {
			meaning += " It has the fields of " + code(first) + "."
		}
		w.rows = append(w.rows, []string{code(at), strings.Join(append([]string{kind}, field.limits(slices.Contains(s.Required, name))...), ", "), meaning})
		if !again && inner.typeName() == "object" && len(inner.Properties) > 0 {
			if len(inner.Properties) > 1 {
				w.seen[shape] = within
			}
			deeper[within+"."] = inner
		}
	}
	for _, within := range slices.Sorted(maps.Keys(deeper)) {
		w.object(deeper[within], within)
	}
}

var subject = regexp.MustCompile(`(?s)^(\w+)(?:,| is| are)? (\w)(.*)`)

// withoutSubject drops the Go name that a field's comment starts with, since the row has it.
// A comment that starts otherwise is that of the field's type, and says nothing about the field.
func withoutSubject(name, comment string) string {
	match := subject.FindStringSubmatch(comment)
	switch {
	case match == nil || !strings.EqualFold(match[1], name):
		return ""
	case strings.HasPrefix(comment, match[1]+" of "):
		return comment
	}
	return strings.ToUpper(match[2]) + match[3]
}

// typeName names Kubernetes' own types, whose fields its documentation has.
func (s *schema) typeName() string {
	switch {
	case len(s.AnyOf) == 2 && !s.IntOrString:
		return s.AnyOf[0].Type + " or " + s.AnyOf[1].Type
	case s.IntOrString:
		return "integer or string"
	case s.Properties["matchLabels"] != nil:
		return "label selector"
	case s.Properties["lastTransitionTime"] != nil:
		return "condition"
	}
	return s.Type
}

func (s *schema) limits(required bool) (all []string) {
	if required {
		all = append(all, "required")
	}
	if s.Const != nil {
		all = append(all, code(fmt.Sprint(s.Const)))
	}
	if len(s.Enum) > 0 {
		all = append(all, code(strings.Join(s.Enum, "` or `")))
	}
	if s.Default != nil {
		all = append(all, "default "+code(fmt.Sprint(s.Default)))
	}
	if s.Minimum != nil {
		all = append(all, fmt.Sprint("at least ", *s.Minimum))
	}
	if most := cmp.Or(s.Maximum, s.MaxItems); most != nil {
		all = append(all, fmt.Sprint("at most ", *most))
	}
	if s.MaxLength != nil {
		all = append(all, fmt.Sprintf("at most %d characters", *s.MaxLength))
	}
	return all
}
