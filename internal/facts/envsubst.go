package facts

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// fluxSwitch, as a label or an annotation with the value disabled, keeps an object from Envsubst.
const fluxSwitch = "kustomize.toolkit.fluxcd.io/substitute"

func (v Values) envsubsts(o *object.Object) bool {
	return v.Envsubst && object.String(o.Object, "metadata", "labels", fluxSwitch) != "disabled" &&
		object.String(o.Object, "metadata", "annotations", fluxSwitch) != "disabled"
}

// envsubst fills in ${NAME} and its relatives. Unlike Flux, it refuses a name that has neither a value nor a default.
func (v Values) envsubst(text string) (string, error) {
	if !strings.Contains(text, "$") {
		return text, nil
	}
	var missing string
	var fault error
	result, err := envsubst.Eval(text, func(name string) (string, bool) {
		value, err := v.Expand(reference{scope: varsScope, name: name}.String())
		if IsUndefined(err, name) {
			missing = name
			return "", false
		}
		fault = cmp.Or(fault, err)
		return value, true
	})
	const escape = "To keep the text as it is, write $${NAME}, or annotate the object with " + fluxSwitch + ": disabled."
	switch {
	case fault != nil:
		return "", fault
	case err != nil && missing != "":
		return "", &diag.Problem{Message: "${" + missing + "} is not defined", Hint: "Add it to vars, or give it a default, as in ${NAME:=DEFAULT}. " + escape}
	case err != nil:
		return "", &diag.Problem{Message: "a ${NAME} reference is malformed", Hint: escape}
	}
	return result, nil
}

func (v Values) envsubstKeys(o *object.Object) (problems diag.Problems) {
	o.Object = object.Rekey(o.Object, func(_ []string, key string) string {
		changed, err := v.envsubst(key)
		if err != nil {
			problems.Note(diag.From(err).Within(o.Pos, ""))
			return key
		}
		return changed
	})
	return problems
}

// reread gives a result the type that it has in Flux, which substitutes in YAML text: `replicas: ${N}` is a number.
// What Flux would cut short or misread, such as a password with " #", stays text.
func reread(written, result string, wantsText bool) any {
	asYAML, _ := yaml.Marshal(written) // A string always can be.
	if result == "" || strings.Contains(result, "\n") || strings.Contains(result, " #") || strings.ContainsAny(string(asYAML[:1]), `"'|>`) {
		return result
	}
	var value any
	if kubeyaml.Unmarshal([]byte(result), &value) != nil {
		return result
	}
	var taken bool
	switch value.(type) {
	case string:
		taken = strings.ContainsAny(result[:1], `"'`)
	case bool, int64, float64:
		taken = !wantsText
	case []any, map[string]any:
		taken = !wantsText && strings.ContainsAny(result[:1], "[{")
	}
	if taken {
		return value
	}
	return result
}

// HoldsText reports whether Kubernetes wants a string at a path of keys, even if it reads like a number.
func HoldsText(path []string) bool {
	in := func(key string, keys ...string) bool { return slices.Contains(keys, key) }
	last, parent := path[len(path)-1], path[max(0, len(path)-2)]
	return in(path[0], "metadata", "data", "stringData") || in(last, "args", "command", "name") ||
		in(parent, "labels", "annotations", "matchLabels", "selector", "nodeSelector", "env")
}

func keysIn(at object.Trail) (keys []string) {
	for _, step := range at {
		if step.Index < 0 {
			keys = append(keys, step.Key)
		}
	}
	return keys
}
