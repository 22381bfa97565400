package flux

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// variables is a Kustomization's postBuild.
type variables struct {
	pos diag.Position
	// stated, files and live are as an add-on has them.
	stated map[string]string
	files  []v1alpha1.File
	live   []v1alpha1.VarFrom

	// known holds the values that may be copied, and hidden the names of the rest.
	known  map[string]string
	hidden map[string]bool
	// open says that an object outside the repository may define any other name, and openSecret that it is a Secret.
	open, openSecret bool
}

var (
	// use matches $$ too, so that it does not start a reference.
	use      = regexp.MustCompile(`\$\$|\$\{#?([A-Za-z_]\w*)([^}]*)\}`)
	plainUse = regexp.MustCompile(`\$\{([A-Za-z_]\w*)(?::?[=-]([^${}]*))?\}`)
)

// variablesOf returns nil if Flux substitutes nothing.
func (r *reader) variablesOf(u *unit, postBuild importer.Fields) *variables {
	v := &variables{pos: postBuild.Pos(), stated: postBuild.Texts("substitute"), known: map[string]string{}, hidden: map[string]bool{}}
	sources := postBuild.Items("substituteFrom")
	if len(v.stated)+len(sources) == 0 {
		return nil
	}
	if u.parent != nil && u.parent.variables != nil && slices.ContainsFunc(slices.Collect(maps.Values(v.stated)), plainUse.MatchString) {
		v.inherit(u.parent.variables)
	}
	var inRepository []v1alpha1.VarFrom
	for _, item := range sources {
		live := v1alpha1.VarFrom{Kind: item.String("kind"), Object: u.GetNamespace() + "/" + item.String("name"), Optional: item.Bool("optional")}
		from := r.objects[ref{live.Kind, u.GetNamespace(), item.String("name")}]
		v.learn(from, live.Kind)
		inRepository = append(inRepository, live)
		if r.isOwnFile(from) {
			v.files = append(v.files, v1alpha1.File{Path: from.Pos.File})
			continue
		}
		// A file would override this one, so those before it are read from the cluster too.
		v.files = v.files[:len(v.files)-len(inRepository)+1]
		v.live = append(v.live, inRepository...)
		inRepository = nil
	}
	for name, value := range v.stated {
		v.hidden[name] = strings.Contains(value, "${vars.")
		v.known[name] = value
	}
	return v
}

// inherit lets the stated values use the variables of the Kustomization above, which could not be filled in.
func (v *variables) inherit(above *variables) {
	v.files = slices.Clone(above.files)
	v.live = slices.Clone(above.live)
	for name, value := range v.stated {
		v.stated[name] = plainUse.ReplaceAllStringFunc(value, func(text string) string {
			parts := plainUse.FindStringSubmatch(text)
			if known, isKnown := above.known[parts[1]]; isKnown && !above.hidden[parts[1]] {
				return cmp.Or(known, parts[2])
			}
			return strings.TrimSuffix("${vars."+parts[1]+":-"+parts[2], ":-") + "}"
		})
	}
}

func (v *variables) learn(from found, kind string) {
	isSecret := kind == string(object.Secret)
	if from.Object == nil {
		v.open = true
		v.openSecret = v.openSecret || isSecret
		return
	}
	for _, field := range []string{"data", "stringData"} {
		for name := range object.Map(from.Object.Object, field) {
			value := object.String(from.Object.Object, field, name)
			v.hidden[name] = isSecret || strings.HasPrefix(value, "ENC[") || strings.Contains(value, "${")
			v.known[name] = value
		}
	}
}

// isOwnFile reports whether an object's data is that of a local file that holds nothing else.
func (r *reader) isOwnFile(from found) bool {
	if from.Object == nil || !filepath.IsLocal(source.Relative(r.checkout.Root, from.Pos.File)) {
		return false
	}
	written, _ := importer.ReadObjects(r.ctx, from.Pos.File, "")
	if len(written) != 1 || (from.owner.variables != nil && len(usesIn(from.Object.Object)) > 0) {
		return false
	}
	same := func(field string) bool { return reflect.DeepEqual(written[0].Object[field], from.Object.Object[field]) }
	return same("data") && same("stringData")
}

// expand fills in the variables of one of Flux's own objects, except where its add-on will.
func (r *reader) expand(o *object.Object, v *variables) *object.Object {
	if v == nil || hasMark(o, "substitute", "disabled") {
		return o
	}
	o = o.Copy()
	object.EachString(o.Object, func(at object.Trail, text string) any {
		path := at.Path()
		field := path[min(1, len(path)-1)]
		later := o.GetKind() == "HelmRelease" && slices.Contains([]string{"values", "postRenderers", "commonMetadata"}, field)
		if later || !strings.Contains(text, "$") || slices.Contains([]string{"labels", "annotations"}, field) {
			return nil
		}
		if expanded, ok := v.expand(text); ok {
			return expanded
		}
		if field != "postBuild" || strings.Contains(plainUse.ReplaceAllString(text, ""), "${") {
			r.Hand(o.At(path...), "a variable here is secret or only in the cluster, so it is not filled in. Write ${vars.NAME} or the value in its place.")
		}
		return nil
	})
	return o
}

func (v *variables) expand(text string) (string, bool) {
	known := true
	expanded, err := envsubst.Eval(text, func(name string) (string, bool) {
		value, defined := v.known[name]
		known = known && !v.hidden[name] && (defined || !v.open)
		return value, true
	})
	return expanded, known && err == nil
}

// usesIn returns each reference in the keys and texts of some content: its text, its name, and what follows the name.
func usesIn(content any) (uses [][]string) {
	switch content := content.(type) {
	case string:
		return use.FindAllStringSubmatch(content, -1)
	case []any:
		for _, item := range content {
			uses = append(uses, usesIn(item)...)
		}
	case map[string]any:
		if hasMark(&object.Object{Unstructured: unstructured.Unstructured{Object: content}}, "substitute", "disabled") {
			return nil
		}
		for key, value := range content {
			uses = slices.Concat(uses, usesIn(key), usesIn(value))
		}
	}
	return uses
}

// unknownContent stands for content that could not be seen, or is encrypted, and so may use any variable.
const unknownContent = "$$"

// addVariables gives an add-on the variables, if its content uses any.
func (r *reader) addVariables(a *importer.Addon, v *variables, content []any) {
	uses := usesIn(content)
	if v == nil || len(uses) == 0 {
		return
	}
	a.Envsubst = true
	a.VarsFiles = slices.Clone(v.files)
	a.VarsFrom = append(a.VarsFrom, v.live...)
	a.Vars = map[string]v1alpha1.Value{}
	a.SecretVars = map[string]string{}
	for name, value := range v.stated {
		switch {
		case !importer.LooksSecret(name, value):
			a.Vars[name] = v1alpha1.Text(value)
		case v.mayUse(name, uses, content):
			a.SecretVars[name] = value
		}
	}
	for _, found := range uses {
		name, rest := found[1], strings.TrimPrefix(found[2], ":")
		_, defined := v.known[name]
		hasDefault := strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, "-")
		if name != "" && !defined && !v.open && !hasDefault && !strings.HasPrefix(rest, ".") {
			a.Vars[name] = v1alpha1.Text("")
			r.Drop(v.pos, "${%s} is not defined, which Flux takes for empty text, so the add-on defines it so", name)
		}
	}
}

// mayUse is false only if neither the content nor another variable can refer to a name.
func (v *variables) mayUse(name string, uses [][]string, content []any) bool {
	inUse := func(found []string) bool { return found[0] == unknownContent || strings.Contains(found[0], name) }
	return slices.ContainsFunc(uses, inUse) || strings.Contains(fmt.Sprint(content), "ENC[") || strings.Contains(fmt.Sprint(v.stated), "${vars."+name)
}

// namingVariables returns the secret variables that are part of an object's name, which cannot be masked.
func (r *reader) namingVariables(v *variables, objects []*object.Object) (names []string) {
	if v == nil {
		return nil
	}
	for _, o := range objects {
		for _, found := range usesIn([]any{o.GetName(), o.GetNamespace()}) {
			if _, defined := v.known[found[1]]; found[1] != "" && (v.hidden[found[1]] || !defined && v.openSecret) {
				names = append(names, found[1])
				r.Drop(o.At("metadata", "name"), "this name shows the secret variable %s, so it is under publicVars, and not masked for this add-on", found[1])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
