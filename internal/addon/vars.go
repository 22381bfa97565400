package addon

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/source"
)

// variables looks in the run's variables, the add-on's and the list's, in that
// order. A stated one may use facts, and the variables of the level below it.
func (a *attempt) variables(standIns bool) facts.Lookup {
	lookup := facts.Map("vars", a.settings.Vars)
	for _, level := range []Variables{a.Shared, {a.Vars, a.VarsFrom}} {
		below := lookup
		lookup = func(name string) (string, error) {
			if value, given := a.settings.Vars[name]; given {
				return value, nil
			}
			if text, stated := level.Stated[name]; stated {
				return facts.Values{Fact: a.fact, Var: below}.Expand(text)
			}
			if i := slices.IndexFunc(level.From, func(v v1alpha1.VarFrom) bool { return v.Name == name }); i >= 0 {
				return a.read(level.From[i], standIns)
			}
			return below(name)
		}
	}
	return lookup
}

func (a *attempt) read(from v1alpha1.VarFrom, standIns bool) (string, error) {
	key := fmt.Sprint(from)
	value, known := a.values[key]
	if !known {
		var err error
		value, err = a.reader.Var(a.ctx, from)
		if pending, ok := errors.AsType[*discover.Pending](err); ok {
			// Another add-on of this run may be what makes it.
			a.asked = true
			return "", a.await(plan.Obstacle{Code: "variable-missing", Message: pending.Message, Hint: pending.Hint})
		}
		if err = a.answer(err); err != nil {
			return "", err
		}
		a.values[key] = value
	}
	if value.Secret && standIns {
		return standIn(value.Text), nil
	}
	return value.Text, nil
}

// standIn differs from text, and is of the same type.
func standIn(text string) string {
	options := []string{"stand-in", "other"}
	if _, err := strconv.ParseInt(text, 10, 64); err == nil {
		options = []string{"7919", "7907"}
	} else if truth, err := strconv.ParseBool(text); err == nil {
		return strconv.FormatBool(!truth)
	}
	if text == options[0] {
		return options[1]
	}
	return options[0]
}

func (a *attempt) secrets() []string {
	var texts []string
	for _, value := range a.values {
		if value.Secret {
			texts = append(texts, value.Text)
		}
	}
	return texts
}

// mask renders again with stand-ins, if a variable came from a Secret.
func (a *attempt) mask(rendered source.Rendered) *plan.Mask {
	mask := &plan.Mask{Values: a.secrets()}
	if len(mask.Values) == 0 {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(a.values)) {
		if value := a.values[key]; value.Secret {
			mask.Key += string(value.UID)
		}
	}
	env := a.env(true)
	env.Generated = func() (map[string]string, error) { return rendered.Generated, nil }
	if public, findings := a.render(env); len(findings.Errors) == 0 {
		mask.Public = map[object.ID]object.Words{}
		for _, o := range public.Objects {
			mask.Public[o.ID()] = object.WordsOf(o.Object)
		}
	}
	return mask
}

// scrub strikes values from Secrets out of findings, some of which quote an annotation or an address.
func scrub(problems object.Problems, secrets []string) {
	for i := range problems {
		for _, secret := range secrets {
			hide := strings.NewReplacer(strconv.Quote(secret), object.Hidden)
			if len(secret) >= object.ShortestHidden {
				hide = strings.NewReplacer(strconv.Quote(secret), object.Hidden, secret, object.Hidden)
			}
			problems[i].Message, problems[i].Hint = hide.Replace(problems[i].Message), hide.Replace(problems[i].Hint)
		}
	}
}
