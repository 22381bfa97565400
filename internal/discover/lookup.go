package discover

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// Capabilities returns the server's version, and each "group/version" and
// "group/version/Kind" that it serves. Offline it returns only the version
// that was stated, if any, so that a chart can get Helm's defaults.
func (r *Reader) Capabilities(ctx context.Context) (version string, apiVersions []string, err error) {
	if r.offline() {
		return r.overrides.Facts[factVersion], nil, nil
	}
	version, err = r.Fact(ctx, factVersion)
	return version, r.server.kinds.APIVersions(), err
}

// Lookup is Helm's lookup: an object, or without a name a list with items. It
// is an empty map for an absent object, for a kind that is not served, and
// offline. Each call asks the server, and the result is the caller's to change.
func (r *Reader) Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || gv.Version == "" || !isSegment(namespace) || !isSegment(name) {
		return nil, &diag.Problem{Message: fmt.Sprintf("lookup %q %q %q %q names no object", apiVersion, kind, namespace, name),
			Hint: "Give it an API version, a kind, a namespace and a name; the last two may be empty."}
	}
	if r.offline() {
		return map[string]any{}, nil
	}
	resource, served, err := r.server.resource(gv.WithKind(kind))
	if !resource.Namespaced {
		namespace = ""
	}
	switch {
	case err != nil:
		return nil, err
	case !served || (resource.Namespaced && namespace == "" && name != ""):
		return map[string]any{}, nil
	case name == "":
		return r.server.list(ctx, cluster.Query{Resource: resource, Namespace: namespace, View: cluster.Full})
	}
	live, err := r.server.one(ctx, resource, resource.ID(namespace, name))
	if err != nil {
		return nil, err
	} else if live == nil {
		return map[string]any{}, nil
	}
	return live.Content, nil
}

func (s *server) list(ctx context.Context, q cluster.Query) (map[string]any, error) {
	all, err := s.every(ctx, q)
	if err != nil {
		return nil, err
	}
	items := make([]any, len(all))
	for i, live := range all {
		items[i] = live.Content
	}
	apiVersion, kind := q.Resource.ToAPIVersionAndKind()
	return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": map[string]any{}, "items": items}, nil
}

// isSegment keeps a name from leading to another path on the server.
func isSegment(name string) bool { return len(rest.IsValidPathSegmentName(name)) == 0 }

// Value is a variable that was read from a live object.
type Value struct {
	Text string
	// Secret says that Text must be masked in all output.
	Secret bool
	UID    types.UID
	// Absent says that there is no value, and no need to wait for one.
	Absent bool
}

// Var reads a scalar field of a live object. Each call asks the server. An
// absent kind, object or field is a problem that waits, and so is an empty field. No error
// quotes a value. Package config must have accepted v, except that an entry without a field
// asks for the key of its name, which may be absent, and one without a name is for a chart's values.
func (r *Reader) Var(ctx context.Context, v v1alpha1.VarFrom) (Value, error) {
	if v.From == v1alpha1.FromManagement {
		return r.managed(ctx, v)
	}
	q := parseVar(v)
	if r.offline() && v.Optional {
		return Value{Absent: true}, nil
	} else if r.offline() {
		return Value{}, &diag.Problem{Message: fmt.Sprintf("cannot read %s from %s", q.subject(), q.id), Code: diag.Unknown, Hint: "No cluster is asked here.", Remedy: q.remedy("")}
	}
	resource, served, err := r.server.resource(q.gvk)
	switch {
	case err != nil:
		return Value{}, err
	case !served && v.Optional:
		return Value{Absent: true}, nil
	case !served:
		return Value{}, q.pending(fmt.Sprintf("%s, but the cluster does not serve that kind in %s", q.id, q.gvk.GroupVersion()))
	case resource.Namespaced && q.id.Namespace == "":
		return Value{}, q.fault("names a "+q.id.Kind+" without a namespace", `Write its object as "namespace/name".`)
	case !resource.Namespaced && q.id.Namespace != "":
		return Value{}, q.fault("names a "+q.id.Kind+" with a namespace, but that kind has none", `Write its object as "name".`)
	}
	live, err := r.server.one(ctx, resource, q.id)
	if err != nil {
		return Value{}, err
	}
	return Select(v, cmp.Or(live, &cluster.Live{}).Content)
}

// Select is Var for an object that has been read. Its content is nil if it does not exist.
func Select(v v1alpha1.VarFrom, content map[string]any) (Value, error) {
	q := parseVar(v)
	switch {
	case content == nil && v.Optional:
		return Value{Absent: true}, nil
	case content == nil:
		return Value{}, q.pending(q.id.String() + ", which does not exist yet")
	case q.mayLack && len(q.path.Values(content)) == 0:
		return Value{Absent: true}, nil
	}
	text, err := q.read(content)
	if err != nil {
		return Value{}, err
	}
	secret := q.id.Is(object.Secret) || object.String(content, "metadata", "annotations", object.AnnotationMasked) != ""
	return Value{Text: text, Secret: secret, UID: types.UID(object.String(content, "metadata", "uid"))}, nil
}

type varQuery struct {
	name string
	gvk  schema.GroupVersionKind
	id   object.ID
	path object.Path
	// mayLack says that an absent or empty field is an answer.
	mayLack bool
}

func parseVar(v v1alpha1.VarFrom) varQuery {
	gvk := schema.FromAPIVersionAndKind(cmp.Or(v.APIVersion, "v1"), v.Kind)
	id := object.ID{Group: gvk.Group, Kind: v.Kind, Name: v.Object}
	if namespace, name, ok := strings.Cut(v.Object, "/"); ok {
		id.Namespace, id.Name = namespace, name
	}
	paths, _ := object.ParsePaths(cmp.Or(v.Field, fmt.Sprintf("data[%q]", v.Name)))
	return varQuery{name: v.Name, gvk: gvk, id: id, path: paths[0], mayLack: v.Optional || v.Field == ""}
}

func (q varQuery) subject() string {
	if q.name == "" {
		return "a chart's values"
	}
	return "${vars." + q.name + "}"
}

func (q varQuery) remedy(or string) diag.Remedy {
	if q.name == "" {
		return diag.Remedy{}
	}
	return diag.Remedy{Kind: diag.StateVariable, Subject: q.name, Or: or}
}

func (q varQuery) fault(what, hint string) error {
	return &diag.Problem{Message: "the entry for " + q.subject() + " " + what, Hint: hint}
}

func (q varQuery) pending(what string) error {
	// Another add-on of this run may be what makes it.
	problem := diag.Needs(diag.Waiting, diag.VariableMissing, what)
	problem.Hint = q.subject() + " comes from it."
	if q.name == "" {
		problem.Hint = "A chart's values come from it. If nothing will provide it, correct valuesFrom."
	}
	problem.Remedy = q.remedy("if nothing will provide it, correct varsFrom")
	return &problem
}

func (q varQuery) read(content map[string]any) (string, error) {
	found := q.path.Values(content)
	if len(found) > 1 {
		return "", q.fault(fmt.Sprintf("selects %d values of %s", len(found), q.id), "Select one list item, as in [name=https].")
	}
	if len(found) == 0 || found[0] == "" && !q.mayLack {
		return "", q.pending(fmt.Sprintf("%s of %s, which is not set yet", q.path, q.id))
	}
	switch value := found[0].(type) {
	case map[string]any, []any:
		return "", q.fault("selects a mapping or a list in "+q.id.String(), "Select a string, a number or a boolean within it.")
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), nil
	}
	text := fmt.Sprint(found[0])
	if !q.id.Is(object.Secret) || q.path[0].Field != "data" {
		return text, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil || !utf8.Valid(decoded) {
		return "", q.fault("selects binary data in "+q.id.String(), "A variable holds text. Have the pod mount the Secret instead.")
	}
	return string(decoded), nil
}
