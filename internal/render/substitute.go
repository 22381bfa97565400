package render

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// substitute leaves a chart's output alone: its values were substituted, and
// what they put in must not be expanded twice.
func (r *renderer) substitute() {
	if r.tree.Format == source.Chart || r.spec.Substitute != nil && !*r.spec.Substitute {
		return
	}
	sets := r.sets()
	r.keepSound(func(o *object.Object) {
		var problems diag.Problems
		if set, ok := sets[r.idOf(o)]; ok && r.spec.Substitute == nil {
			problems = facts.Values{Fact: refuseFacts(set), Var: r.env.Values.Var}.Substitute(passedOn(o))
		}
		if len(problems) == 0 {
			problems = r.env.Values.Substitute(o)
		}
		r.Errors = append(r.Errors, problems...)
	})
	for _, secret := range r.out.LocalSecrets {
		// A reference that no object has asked for was not copied, and may stay.
		_ = facts.Values{Fact: facts.Map(r.guard.facts), Var: facts.Map(r.guard.vars), Envsubst: r.spec.Envsubst}.Substitute(secret)
	}
}

func (r *renderer) idOf(o *object.Object) object.ID {
	id := o.ID()
	id.Namespace = cmp.Or(id.Namespace, r.namespace())
	return id
}

// sets names the AddonSet that each object is, or is a source of.
func (r *renderer) sets() map[object.ID]string {
	sets := map[object.ID]string{}
	for _, o := range r.out.Objects {
		for _, id := range object.SetAndSources(r.idOf(o), o.Object) {
			sets[id] = o.GetName()
		}
	}
	return sets
}

// passedOn copies the part of a set or its source that the controller fills in for each cluster.
func passedOn(o *object.Object) *object.Object {
	part := o.Copy()
	delete(part.Object, "metadata")
	maps.DeleteFunc(object.Map(part.Object, "spec"), func(key string, _ any) bool {
		return !slices.Contains([]string{"addons", "vars", "environments", "environment"}, key)
	})
	return part
}

// refuseFacts keeps the management cluster's facts from reaching a whole fleet unnoticed.
func refuseFacts(set string) facts.Lookup {
	return func(question string) (string, error) {
		_, name := facts.CutAsk(question)
		reference := "${cluster." + name + "}"
		return "", &diag.Problem{
			Message: "all clusters of AddonSet " + set + " would get this one's value for " + reference,
			Hint:    "To give each its own, apply the file with kubectl, or give this add-on `substitute: false` in garboard.yaml. `substitute: true` fills it in here.",
		}
	}
}

// placeholders are the keys of an add-on's replace option.
//
// Values go into parsed strings, where they cannot change the structure. But
// `key: {{NAME}}` does not parse, and parsing forgets that `replicas: __N__` had
// no quotes. So such a placeholder crosses the parser as a token.
type placeholders struct {
	pattern *regexp.Regexp // any placeholder, longest first
	// textToken and bareToken map a placeholder to its tokens. A bare one
	// stands for a whole unquoted scalar.
	textToken, bareToken map[string]string
	bare                 map[string]string // the inverse of bareToken
	restore              *strings.Replacer
}

func newPlaceholders(replace map[string]string) *placeholders {
	if len(replace) == 0 {
		return nil
	}
	p := &placeholders{textToken: map[string]string{}, bareToken: map[string]string{}, bare: map[string]string{}}
	var quoted, pairs []string
	prefix := "x" + strings.ToLower(rand.Text())
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) }
	for i, name := range slices.SortedFunc(maps.Keys(replace), longestFirst) {
		text, bare := prefix+strconv.Itoa(i)+"t", prefix+strconv.Itoa(i)+"b"
		p.textToken[name], p.bareToken[name] = text, bare
		p.bare[bare] = name
		quoted = append(quoted, regexp.QuoteMeta(name))
		pairs = append(pairs, text, name, bare, name)
	}
	p.pattern = regexp.MustCompile(strings.Join(quoted, "|"))
	p.restore = strings.NewReplacer(pairs...)
	return p
}

var (
	scalarOpens  = regexp.MustCompile(`(?:[:-][ \t]+|[\[,][ \t]*)$`)
	scalarCloses = regexp.MustCompile(`^(?:[ \t]*(?:[\r\n,\]}]|$)|[ \t]+#)`)
	yamlSyntax   = regexp.MustCompile(`["'\\\r\n]|:\s|\s#|^\s|\s$|^\W$`)
)

// mask puts tokens into YAML text. One that lands inside a longer string does
// no harm, as unmask takes it out again.
func (p *placeholders) mask(data []byte) []byte {
	if p == nil {
		return data
	}
	const reach = 64
	var out bytes.Buffer
	done := 0
	for _, span := range p.pattern.FindAllIndex(data, -1) {
		start, end := span[0], span[1]
		token := string(data[start:end])
		switch {
		case yamlSyntax.MatchString(token):
		case scalarOpens.Match(data[max(0, start-reach):start]) && scalarCloses.Match(data[end:]):
			token = p.bareToken[token]
		case strings.ContainsAny(token[:1], "{[%@*&!|>`"):
			token = p.textToken[token]
		}
		out.Write(data[done:start])
		out.WriteString(token)
		done = end
	}
	return append(out.Bytes(), data[done:]...)
}

// unmask takes the tokens out, but for those that are a whole value.
func (p *placeholders) unmask(objects []*object.Object) {
	if p == nil {
		return
	}
	for _, o := range objects {
		rewrite(o.Object, nil, p.restore.Replace, func(text string, _ []string) any {
			if p.bare[text] != "" {
				return text
			}
			return p.restore.Replace(text)
		})
	}
}

// unmaskAll takes every token out of an object that will get no values.
func (p *placeholders) unmaskAll(o *object.Object) {
	if p != nil {
		rewrite(o.Object, nil, nil, func(text string, _ []string) any { return p.restore.Replace(text) })
	}
}

func (r *renderer) replace() {
	p := r.placeholders
	if p == nil {
		return
	}
	values := map[string]string{}
	var inserted insertions
	valueOf := func(name string) string {
		if _, known := values[name]; !known {
			var err error
			values[name], err = r.env.Values.Expand(r.spec.Replace[name])
			if err != nil {
				r.Errors.Note(diag.From(err).Within(r.at("replace", name), ""))
			}
		}
		err := inserted.add(values[name])
		if err == nil {
			return values[name]
		}
		if !r.failed() {
			r.Errors.Note(diag.From(err).Within(r.at("replace", name), ""))
		}
		return ""
	}
	for _, o := range r.out.Objects {
		rewrite(o.Object, nil, nil, func(text string, path []string) any {
			name := cmp.Or(p.bare[text], text)
			value, whole := r.spec.Replace[name]
			stated := strings.HasSuffix(value, ":int}") || strings.HasSuffix(value, ":bool}")
			if whole && (stated || name != text && !facts.HoldsText(path)) {
				return typed(valueOf(name))
			}
			return p.pattern.ReplaceAllStringFunc(name, valueOf)
		})
	}
	for _, secret := range r.out.LocalSecrets {
		rewrite(secret.Object, nil, nil, func(text string, _ []string) any {
			return p.pattern.ReplaceAllStringFunc(text, func(name string) string { return values[name] })
		})
	}
	for _, name := range slices.Sorted(maps.Keys(r.spec.Replace)) {
		if _, used := values[name]; !used {
			r.Warn(r.at("replace", name), "the placeholder "+name+" occurs in no value", "Check its spelling, or remove it.")
		}
	}
}

func typed(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(n, 10) == text {
		return n
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}

// rewrite changes the strings in value, in place, and the keys unless onKey is
// nil. The path that onText gets holds keys, but no list indexes.
func rewrite(value any, path []string, onKey func(string) string, onText func(text string, path []string) any) any {
	switch value := value.(type) {
	case string:
		return onText(value, path)
	case []any:
		for i, item := range value {
			value[i] = rewrite(item, path, onKey, onText)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			item := value[key]
			if onKey != nil {
				delete(value, key)
				key = onKey(key)
			}
			value[key] = rewrite(item, append(path, key), onKey, onText)
		}
	}
	return value
}
