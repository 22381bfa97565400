package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"garboard.dev/garboard/internal/object"
)

// hook is one webhooks[] entry, or one admission policy binding.
type hook struct {
	step       *Step
	name       string
	policy     *Step
	failClosed bool
	service    map[string]any
	// matches must all hold: a binding narrows its policy.
	matches []match
}

// match says which requests reach a hook. What cannot be judged without the
// cluster, such as CEL conditions, counts as matching.
type match struct {
	rules, excluded     []map[string]any
	everyResource       bool
	exact               bool
	namespaces, objects labels.Selector
}

func newMatch(from map[string]any, rulesField string) match {
	return match{
		rules:      object.Maps(from, rulesField),
		excluded:   object.Maps(from, "excludeResourceRules"),
		exact:      object.String(from, "matchPolicy") == "Exact",
		namespaces: selector(object.Map(from, "namespaceSelector")),
		objects:    selector(object.Map(from, "objectSelector")),
	}
}

func selector(content map[string]any) labels.Selector {
	if parsed, valid := object.LabelSelector(content); valid {
		return parsed
	}
	return labels.Everything() // The server will refuse it.
}

// request is the writing of one object.
type request struct {
	Resource object.Resource
	Known    bool
	ID       object.ID
	labels   map[string]string
}

// Interceptor is a fail-closed webhook.
type Interceptor struct {
	Step *Step
	// Name is that of the webhooks[] entry.
	Name    string
	Service object.ID
}

// Interceptors lists the plan's fail-closed webhooks that would be called for writing an object.
func (p *Plan) Interceptors(resource object.Resource, id object.ID, labels map[string]string) []Interceptor {
	var found []Interceptor
	for _, h := range p.closed {
		if h.name != "" && h.intercepts(request{resource, true, id, labels}, p) {
			found = append(found, Interceptor{h.step, h.name, ServiceOf(h.service)})
		}
	}
	return found
}

func (h hook) intercepts(s request, p *Plan) bool {
	// The server exempts these, so that a broken hook can always be removed.
	if s.ID.Group == object.ValidatingWebhooks.GroupKind().Group {
		return false
	}
	for _, m := range h.matches {
		covers := func(rule map[string]any) bool { return m.covers(rule, s) }
		if (!m.everyResource && !slices.ContainsFunc(m.rules, covers)) || slices.ContainsFunc(m.excluded, covers) ||
			!m.objects.Matches(labels.Set(s.labels)) || !m.selectsNamespace(s, p) {
			return false
		}
	}
	return true
}

func (m match) covers(rule map[string]any, s request) bool {
	lists := func(field string, values ...string) bool {
		return slices.ContainsFunc(object.Strings(rule, field), func(v string) bool { return v == "*" || slices.Contains(values, v) })
	}
	scope := object.String(rule, "scope")
	names := object.Strings(rule, "resourceNames")
	// The plural of a kind that is not known yet is a guess, so any main resource may be it.
	unknown := !s.Known && slices.ContainsFunc(object.Strings(rule, "resources"), func(r string) bool { return !strings.Contains(r, "/") })
	return lists("operations", "CREATE", "UPDATE") && lists("apiGroups", s.ID.Group) &&
		(!m.exact || lists("apiVersions", s.Resource.Version)) &&
		(unknown || lists("resources", s.Resource.Plural, s.Resource.Plural+"/*", "*/*")) &&
		(len(names) == 0 || slices.Contains(names, s.ID.Name)) &&
		(scope == "" || scope == "*" || (scope == "Namespaced") == (s.ID.Namespace != ""))
}

func (m match) selectsNamespace(s request, p *Plan) bool {
	name := s.ID.Namespace
	if s.ID.Is(object.Namespace) {
		name = s.ID.Name
	}
	if name == "" {
		return true
	}
	known := labels.Set{corev1.LabelMetadataName: name}
	if namespace := p.Find(object.Namespace.ID("", name)); namespace != nil {
		return m.namespaces.Matches(labels.Merge(namespace.Source.GetLabels(), known))
	}
	requirements, _ := m.namespaces.Requirements()
	return !slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return r.Key() == corev1.LabelMetadataName && !r.Matches(known)
	})
}
