package engine

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

const longestMessage = 400

// hider keeps Secret values out of text that a server wrote.
//
// About a Secret, the server's free text is never passed on, because a webhook
// may quote a value in part or re-encoded. In text about anything else, the
// values of the run's Secrets are masked.
type hider struct {
	replacer func() *strings.Replacer
	// masked holds the objects that have a variable from a Secret in them. They count as Secrets.
	masked map[object.ID]bool
}

func (h *hider) secret(id object.ID) bool { return id.Is(object.Secret) || h.masked[id] }

func newHider(input *plan.Input) *hider {
	return &hider{masked: map[object.ID]bool{}, replacer: sync.OnceValue(func() *strings.Replacer {
		values := slices.DeleteFunc(slices.Clone(input.Hidden), func(value string) bool { return len(value) < object.ShortestHidden })
		for _, m := range input.Manifests {
			if !m.Source.ID().Is(object.Secret) {
				continue
			}
			for key := range object.Map(m.Content(), "data") {
				encoded := object.String(m.Content(), "data", key)
				if plain, _ := base64.StdEncoding.DecodeString(encoded); len(plain) >= object.ShortestHidden {
					values = append(values, encoded, string(plain), strings.Trim(strconv.Quote(string(plain)), `"`))
				}
			}
		}
		slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
		var pairs []string
		for _, value := range values {
			pairs = append(pairs, value, object.Hidden)
		}
		return strings.NewReplacer(pairs...)
	})}
}

func (h *hider) scrub(text string) string { return h.replacer().Replace(text) }

// outcome strikes variables from Secrets out of Garboard's own words, which name addresses and dependencies.
func (h *hider) outcome(o Outcome) Outcome {
	if len(h.masked) > 0 {
		o.Cause.Message, o.Cause.Detail, o.Cause.Hint = h.scrub(o.Cause.Message), h.scrub(o.Cause.Detail), h.scrub(o.Cause.Hint)
		o.Notes = slices.Clone(o.Notes)
		for i, note := range o.Notes {
			o.Notes[i] = h.scrub(note)
		}
		if o.Drift != nil {
			o.Drift = new(*o.Drift)
			o.Drift.Fields = h.scrub(o.Drift.Fields)
		}
	}
	return o
}

// reason cuts a verdict on a masked object short where controllers' own words begin.
func (h *hider) reason(live *cluster.Live, text string) string {
	if head, rest, cut := strings.Cut(text, ": "); cut && isMasked(live.Content) && rest != health.NoNodes {
		return head + " (the rest is not shown, because it may quote a Secret)"
	}
	return h.scrub(text)
}

func isMasked(content map[string]any) bool {
	return object.Has(content, "metadata", "annotations", object.AnnotationMasked)
}

func (h *hider) warning(id object.ID, text string) string {
	if h.secret(id) {
		return "the server sent a warning, which is not shown because it may quote the Secret"
	}
	return h.scrub(text)
}

// The start of a message that names the object, which the report does anyway.
var namesObject = regexp.MustCompile(`^(Internal error occurred: )?(failed to create typed patch object( \(.*?\))?: |\S+ "[^"]*" is invalid: )?`)

// message returns a fault's text, short and fit to show.
func (h *hider) message(id object.ID, fault cluster.Fault) string {
	if h.secret(id) {
		if text, replaced := secretMessage(fault); replaced {
			return text
		}
	}
	return shorten(h.scrub(namesObject.ReplaceAllString(fault.Message, "")))
}

// shorten keeps both ends of a message, which may quote a whole pod template in between.
func shorten(text string) string {
	if runes := []rune(text); len(runes) > longestMessage {
		text = string(runes[:longestMessage/2]) + " … " + string(runes[len(runes)-longestMessage/2:])
	}
	return text
}

var accessDenied = regexp.MustCompile(`^[\w.-]+(?: "[^"]*")? is forbidden: User "[^"]*" cannot \w+ resource "\w+"[\w ."-]*`)

func secretMessage(fault cluster.Fault) (text string, replaced bool) {
	const withheld = " (its message is not shown, because it may quote the Secret)"
	switch fault.Class {
	case cluster.Unreachable:
		return "", false // These are the transport's words.
	case cluster.Denied:
		return fault.Subject + " denied it" + withheld, true
	case cluster.Forbidden:
		return cmp.Or(accessDenied.FindString(fault.Message), "the server forbade it"+withheld), true
	}
	var problems []string
	for _, cause := range fault.Causes {
		if fault.Class == cluster.Invalid && cause.Field != "" {
			problems = append(problems, cause.Field+": "+causeName(field.ErrorType(cause.Type)))
		}
	}
	if match := undeclaredField.FindString(fault.Message); match != "" && fault.Class == cluster.Invalid {
		problems = append(problems, match)
	}
	return cmp.Or(strings.Join(problems, ", "), "the server refused it"+withheld), true
}

func causeName(kind field.ErrorType) string {
	switch kind {
	case field.ErrorTypeRequired:
		return "required"
	case field.ErrorTypeTooLong:
		return "too long"
	case field.ErrorTypeForbidden:
		return "may not change"
	default:
		return "invalid"
	}
}
