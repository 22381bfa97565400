package fleet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/engine"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/object"
)

const longestText = 2000

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len("…")], "") + "…"
}

func worst(a, b v1alpha1.State) v1alpha1.State {
	order := []v1alpha1.State{v1alpha1.StateReady, v1alpha1.StateApplied, v1alpha1.StateWaiting, v1alpha1.StateFailed}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// addonStatus takes the part of a result that is about one add-on.
func addonStatus(name string, r *engine.Result) v1alpha1.AddonStatus {
	a := v1alpha1.AddonStatus{Name: name, State: v1alpha1.StateReady}
	for _, o := range r.Objects {
		if o.State == engine.Ready && !health.Inert(o.ID.Type()) {
			a.Ready++
		}
	}
	type ranked struct {
		state v1alpha1.State
		cause v1alpha1.Cause
	}
	var causes []ranked
	for _, problem := range r.Errors {
		causes = append(causes, ranked{v1alpha1.StateFailed, v1alpha1.Cause{Code: "inventory", Message: problem.Message, Hint: forSets(problem.Hint)}})
	}
	for _, group := range r.ByCause() {
		state := v1alpha1.StateWaiting
		if group.State == engine.Failed {
			state = v1alpha1.StateFailed
		} else if len(group.Outcomes) > 0 && !slices.ContainsFunc(group.Outcomes, func(o engine.Outcome) bool { return !o.Unhealthy() }) {
			state = v1alpha1.StateApplied
		}
		causes = append(causes, ranked{state, causeOf(group)})
		a.Unready += int32(len(group.Outcomes))
	}
	for _, state := range []v1alpha1.State{v1alpha1.StateFailed, v1alpha1.StateWaiting, v1alpha1.StateApplied} {
		for _, c := range causes {
			if c.state == state && len(a.Causes) < mostListed {
				a.State, a.Causes = worst(a.State, state), append(a.Causes, c.cause)
			}
		}
	}
	return a
}

func causeOf(group *engine.Group) v1alpha1.Cause {
	c := v1alpha1.Cause{
		Code: group.Cause.Code, Message: clip(group.Cause.Message, longestText),
		Detail: clip(group.Cause.Detail, longestText), Hint: clip(forSets(group.Cause.Hint), longestText),
	}
	if len(group.Outcomes) > 0 && group.Outcomes[0].ID.Kind != "" {
		c.Object, c.Source, c.Others = group.Outcomes[0].ID.String(), group.Outcomes[0].Pos.String(), int32(len(group.Outcomes)-1)
	}
	// Objects share a cause, but not always the add-on through which it reaches them.
	for _, o := range group.Outcomes {
		c.BlockedBy = cmp.Or(c.BlockedBy, o.BlockedBy)
	}
	return c
}

func gateCause(r *engine.Result) *v1alpha1.Cause {
	if len(r.Errors) > 0 {
		return &v1alpha1.Cause{Code: "refused", Message: clip(r.Errors[0].Message, longestText), Hint: forSets(r.Errors[0].Hint)}
	}
	return new(causeOf(&engine.Group{Cause: r.Blocked}))
}

// sentence puts a cause on one line.
func sentence(c v1alpha1.Cause) string {
	text := c.Message
	switch {
	case c.Others > 0:
		text = fmt.Sprintf("%s and %d more: %s", c.Object, c.Others, text)
	case c.Object != "":
		text = c.Object + ": " + text
	}
	return strings.TrimSuffix(text+". "+c.Detail, ". ")
}

func summary(problems object.Problems) string {
	first := problems[0]
	if first.Hint = forSets(first.Hint); len(problems) > 1 {
		return fmt.Sprintf("%s (and %d more)", first, len(problems)-1)
	}
	return first.String()
}

var (
	flag = regexp.MustCompile(`(^|[^-])--[a-z]`)
	// Each turns the advice to pass a flag into what a set has in its place.
	flagAdvice = []struct {
		pattern *regexp.Regexp
		instead string
	}{
		{regexp.MustCompile("`--api-endpoint[^.]*"), "`" + v1alpha1.AnnotationFact + "apiHost` and `apiPort` as annotations on the cluster"},
		{regexp.MustCompile("`--fact ([^=]+)=VALUE`"), "`" + v1alpha1.AnnotationFact + "$1` as an annotation on the cluster"},
		{regexp.MustCompile("`" + regexp.QuoteMeta(v1alpha1.AnnotationFact) + "labels\\.([^`]+)` as an annotation"), "`$1` as a label"},
		{regexp.MustCompile("garboard.yaml or `--var [^`]*`"), "the set"},
		{regexp.MustCompile(",? or (pass|state the value with) `?--(var|fact|inventory-namespace)[^.]*"), ""},
		{regexp.MustCompile(`^.*--allow-mass-prune.*$`), "If this is meant, set allowMassPrune; garboard fleet diff shows what would go."},
		{regexp.MustCompile(`^Remove it with .garboard delete.*$`), "With deletionPolicy: Delete, it would go."},
		{regexp.MustCompile(`Pass --on-conflict=take`), "Set onConflict: take"},
		{regexp.MustCompile(`(pass|run apply with) --adopt`), "set adopt"},
		{regexp.MustCompile(`pass --dns-ip`), "annotate the cluster with " + v1alpha1.AnnotationFact + "dnsIP"},
	}
)

// forSets rewrites a hint for someone who has a set and no command line.
func forSets(hint string) string {
	if flag.MatchString(hint) {
		for _, advice := range flagAdvice {
			hint = advice.pattern.ReplaceAllString(hint, advice.instead)
		}
	}
	return hint
}
