package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/variables"
)

const varNameHint = "Use letters, digits, _, - and . only."

func (r *reader) environments() {
	file := r.file
	names := slices.Sorted(maps.Keys(file.Environments))
	for _, name := range names {
		at, e := path{"environments", name}, file.Environments[name]
		if !plainName.MatchString(name) || len(name) > MaxName {
			r.fail(at, "a key of environments is not a valid name for an environment", varNameHint)
			continue
		}
		if r.file.inSet && (e.Context != "" || len(e.VarsFiles) > 0) {
			r.fail(at, at.String()+" has a context or varsFiles, which a set cannot use", "Remove them. An add-on's own varsFiles may lie in its source.")
		}
		r.variables(at, e.Vars, e.VarsFiles, e.VarsFrom)
	}
	picked := file.Environment
	if picked != "" && picked != variables.DefaultEnvironment && !facts.HasReference(picked) && !slices.Contains(names, picked) {
		problem := variables.NoSuchEnvironment(picked, names)
		r.fail(path{"environment"}, problem.Message, problem.Hint)
	}
}

func (r *reader) files(at path, files []v1alpha1.File) {
	for i, file := range files {
		if !r.anyUnread(at.index(i), "path") {
			r.require(at.index(i), file.Path, "Name a file, or remove the item.")
		}
	}
}

func (r *reader) variables(level path, vars map[string]v1alpha1.Value, files []v1alpha1.File, from []v1alpha1.VarFrom) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		r.variable(level.key("vars"), name, vars[name])
	}
	r.files(level.key("varsFiles"), files)
	seen := map[string]bool{}
	for i, v := range from {
		at := level.key("varsFrom").index(i)
		elsewhere := r.elsewhere(at, v)
		if v.Name == "" && v.Field == "" && holdsKeys(v.Kind) && cmp.Or(v.APIVersion, "v1") == "v1" {
			if !elsewhere {
				r.namespacedObject(at.key("object"), v.Object)
			}
			continue
		}
		r.varFrom(at, v)
		_, inVars := vars[v.Name]
		switch name := at.key("name"); {
		case !r.require(name, v.Name, "Name the variable."):
		case !plainName.MatchString(v.Name):
			r.fail(name, name.String()+" is not a valid name for a variable", varNameHint)
		case inVars:
			r.fail(name, fmt.Sprintf("the variable %q is in both vars and varsFrom", v.Name), "Remove one of them.")
		case seen[v.Name]:
			r.fail(name, fmt.Sprintf("the variable %q is in varsFrom twice", v.Name), "Remove or rename one of them.")
		}
		seen[v.Name] = true
	}
}

func (r *reader) variable(at path, name string, value v1alpha1.Value) {
	if !plainName.MatchString(name) {
		r.fail(at.key(name), "a key of "+at.String()+" is not a valid name for a variable", varNameHint)
		return
	}
	switch value.Decode().(type) {
	case string, []any, map[string]any:
	default:
		// Only a set can have one. On its way to the server, 1.10 has become 1.1, and no has become false.
		r.fail(at.key(name), at.key(name).String()+" is not text, a list or a map", "Put it in quotes.")
	}
}

func holdsKeys(kind string) bool {
	return kind == string(object.ConfigMap) || kind == string(object.Secret)
}

func (r *reader) valuesFrom(at path, from v1alpha1.ValuesFrom) {
	elsewhere := r.elsewhere(at, v1alpha1.VarFrom{From: from.From, Kind: from.Kind, Object: from.Object})
	if elsewhere {
		return
	}
	if !holdsKeys(from.Kind) {
		r.fail(at.key("kind"), at.key("kind").String()+" must be ConfigMap or Secret", "Write one of them.")
	}
	r.namespacedObject(at.key("object"), from.Object)
}

func (r *reader) namespacedObject(at path, text string) {
	if parts := strings.Split(text, "/"); len(parts) != 2 || slices.ContainsFunc(parts, notAName) {
		r.fail(at, at.String()+" does not name an object", "Write NAMESPACE/NAME.")
	}
}

func (r *reader) varFrom(at path, v v1alpha1.VarFrom) {
	const (
		objectHint = "Write NAMESPACE/NAME, or NAME for an object at cluster scope."
		fieldHint  = `Write one path, such as status.url, data["ca.crt"] or spec.ports[name=https].port.`
	)
	r.require(at.key("kind"), v.Kind, "Name the kind of the object to read, such as ConfigMap.")
	gv, err := schema.ParseGroupVersion(cmp.Or(v.APIVersion, "v1"))
	if at := at.key("apiVersion"); err != nil || gv.Version == "" {
		r.fail(at, at.String()+" is malformed", "Write a version, or a group and a version, such as v1 or apps/v1.")
	}
	if at := at.key("object"); v.From == "" && r.require(at, v.Object, objectHint) {
		if parts := strings.Split(v.Object, "/"); len(parts) > 2 || slices.ContainsFunc(parts, notAName) {
			r.fail(at, at.String()+" does not name an object", objectHint)
		}
	}
	if at := at.key("field"); r.require(at, v.Field, fieldHint) {
		if paths, err := object.ParsePaths(v.Field); err != nil {
			r.fail(at, at.String()+": "+err.Error(), fieldHint)
		} else if len(paths) != 1 {
			r.fail(at, at.String()+" is not one path", fieldHint)
		} else if gv.WithKind(v.Kind).GroupKind() == object.Secret.GroupKind() && paths[0][0].Field == "stringData" {
			r.fail(at, at.String()+" names stringData, which a live Secret never has", "Write data; it is decoded.")
		}
	}
}

// notAName reports whether text would lead to another path on the server.
func notAName(text string) bool { return text == "" || len(content.IsPathSegmentName(text)) > 0 }
