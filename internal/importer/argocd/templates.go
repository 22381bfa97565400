package argocd

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
)

// templates fills in an ApplicationSet's parameters, in either of its two syntaxes.
type templates struct {
	isGo    bool
	options []string
}

func (t templates) application(template map[string]any, patch string, p parameters) (map[string]any, error) {
	content, err := t.fill(template, p)
	if err != nil || patch == "" {
		return content, err
	}
	patch, err = t.text(patch, p)
	if err != nil {
		return nil, err
	}
	var changes map[string]any
	err = kubeyaml.Unmarshal([]byte(patch), &changes)
	return loader.MergeMaps(content, changes), err
}

// fill returns a copy in which each key and each text is filled in.
func (t templates) fill(content map[string]any, p parameters) (_ map[string]any, failure error) {
	fill := func(text string) string {
		filled, err := t.text(text, p)
		failure = cmp.Or(failure, err)
		return filled
	}
	filled := object.Rescalar(content, func(value any) any {
		if text, isText := value.(string); isText {
			return fill(text)
		}
		return value
	})
	filled = object.Rekey(filled, func(_ []string, key string) string { return fill(key) })
	return filled, failure
}

var placeholder = regexp.MustCompile(`\{\{([^{}]*)\}\}`)

func (t templates) text(text string, p parameters) (string, error) {
	if !strings.Contains(text, "{{") {
		return text, nil
	}
	if !t.isGo {
		flat := flatten(p)
		return placeholder.ReplaceAllStringFunc(text, func(use string) string {
			if value, known := flat[strings.TrimSpace(use[2:len(use)-2])]; known {
				return value
			}
			return use
		}), nil
	}
	parsed := template.New("").Funcs(sprig.HermeticTxtFuncMap()).Funcs(template.FuncMap{
		"normalize":     normalize,
		"toYaml":        func(value any) string { return strings.TrimSuffix(importer.YAML(value), "\n") },
		"fromYaml":      fromYAML[map[string]any],
		"fromYamlArray": fromYAML[[]any],
	})
	if slices.Contains(t.options, "missingkey=error") {
		parsed.Option("missingkey=error")
	}
	if _, err := parsed.Parse(text); err != nil {
		return "", err
	}
	var out strings.Builder
	err := parsed.Execute(&out, p)
	return out.String(), err
}

func fromYAML[T any](text string) (value T, err error) {
	err = kubeyaml.Unmarshal([]byte(text), &value)
	return value, err
}

// flatten names each scalar by its path, as the older syntax does.
func flatten(p parameters) map[string]string {
	flat := map[string]string{}
	var add func(name string, value any)
	add = func(name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, below := range value {
				add(name+"."+key, below)
			}
		case []any:
			for i, below := range value {
				add(name+"."+strconv.Itoa(i), below)
			}
		default:
			flat[name] = fmt.Sprint(value)
		}
	}
	for key, value := range p {
		add(key, value)
	}
	return flat
}
