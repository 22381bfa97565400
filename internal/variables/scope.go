// Package variables decides what ${vars.NAME} stands for, among flags, an add-on, its environment and its lists.
package variables

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/phrase"
)

// DefaultEnvironment applies when none is picked. It need not be defined.
const DefaultEnvironment = "default"

// Level is the variables of one list, environment or add-on.
type Level struct {
	Stated map[string]v1alpha1.Value
	Files  []v1alpha1.File
	From   []v1alpha1.VarFrom
	// Dir is what Files are relative to.
	Dir string
}

// Shared is what an add-on gets from its lists. Later levels override earlier ones, and the environment's override the lists'.
type Shared struct {
	Lists        []Level
	Environments map[string][]Level
	// Environment is a name, or a reference that gives one.
	Environment string
}

// Scope is the variables of one add-on. It reads a file or an object only when a name leads there.
// It is not safe for concurrent use.
type Scope struct {
	Shared
	Own Level
	// Given overrides everything.
	Given map[string]string
	// Public names the variables that are not passed to Secret.
	Public []string

	Fact facts.Lookup
	// Confined keeps references from leading the names of files up a folder.
	Confined bool
	// Read returns the content of a file. Its error is a *diag.Problem.
	Read func(path string) ([]byte, error)
	// Live reads an object. An entry without a field asks for the key that has its name.
	Live func(v1alpha1.VarFrom) (Found, error)
	// Decrypt returns the plain text of a file. Secret is told of each secret text that is used, and returns the one to use.
	// If they are nil, a secret variable is an error.
	Decrypt func(path string, data []byte) ([]byte, error)
	Secret  func(text string) string

	files map[string]*file
	// busy holds the definitions that are being evaluated.
	busy map[definition]bool
	// spent is the work for one name so far.
	spent int
}

// Found is what a live object holds for a variable.
type Found struct {
	Text           string
	Secret, Absent bool
}

// definition is one place that defines a name: a level's own variables, or one of its files.
type definition struct {
	level      *Level
	file, name string
}

// leaf is a value that is no map, and is yet to be evaluated.
type leaf struct {
	definition
	value any
	// literal says that the value is data, whose references are not filled in.
	literal, secret bool
}

// view is the levels that a lookup may see.
type view struct{ own, environment, files bool }

// Values returns the scope for substitution.
func (s *Scope) Values() facts.Values {
	return s.seenFrom(view{own: true, environment: true, files: true})
}

func (s *Scope) seenFrom(v view) facts.Values {
	return facts.Values{Fact: s.Fact, Var: func(name string) (any, error) {
		if len(s.busy) == 0 {
			s.spent = 0
		}
		return s.lookup(name, v)
	}}
}

func (s *Scope) lookup(name string, v view) (any, error) {
	if text, given := s.Given[name]; given {
		return text, nil
	}
	levels, err := s.levels(name, v)
	if err != nil {
		return nil, err
	}
	var tree any
	for candidate, err := range s.definitions(name, levels, v) {
		if err != nil {
			return nil, err
		}
		tree = merge(candidate, tree)
		if _, isMap := candidate.(map[string]any); !isMap {
			break
		}
	}
	if tree == nil {
		tree, err = s.inObjects(name, levels)
		if err != nil {
			return nil, err
		}
	}
	value, err := s.evaluate(s.withGiven(name, tree), v)
	if err == nil && value == nil {
		return nil, s.undefined(name)
	}
	return value, err
}

// levels returns those in view, from the one that wins.
func (s *Scope) levels(name string, v view) ([]*Level, error) {
	var environment []Level
	// A name that no environment has is the same on every cluster, and so needs no fact.
	if v.environment && len(s.environmentsWith(name, true)) > 0 {
		picked, err := s.pick()
		if err != nil {
			return nil, err
		}
		environment = s.Environments[picked]
	}
	var all []*Level
	for _, levels := range [][]Level{s.Lists, environment} {
		for i := range levels {
			all = append(all, &levels[i])
		}
	}
	if v.own {
		all = append(all, &s.Own)
	}
	slices.Reverse(all)
	return all, nil
}

func (s *Scope) pick() (string, error) {
	name, err := s.seenFrom(view{}).Expand(s.Environment)
	name = cmp.Or(name, DefaultEnvironment)
	if err != nil {
		return "", err
	}
	if _, defined := s.Environments[name]; !defined && name != DefaultEnvironment {
		return "", new(NoSuchEnvironment(name, slices.Sorted(maps.Keys(s.Environments))))
	}
	return name, nil
}

// NoSuchEnvironment is the error about a name that is not among those defined.
func NoSuchEnvironment(name string, defined []string) diag.Problem {
	hint := "The environments are " + phrase.Some(defined, 20) + "."
	if meant := phrase.Closest(name, defined); meant != "" {
		hint = fmt.Sprintf("Did you mean %q?", meant)
	} else if len(defined) == 0 {
		hint = "Define it under environments."
	}
	return diag.Problem{Message: fmt.Sprintf("there is no environment %.70q", name), Hint: hint}
}

// environmentsWith lists those that state a name, and with perhaps also those that have files or objects.
func (s *Scope) environmentsWith(name string, perhaps bool) (names []string) {
	for environment, levels := range s.Environments {
		if slices.ContainsFunc(levels, func(l Level) bool { return l.states(name) != nil || perhaps && len(l.Files)+len(l.From) > 0 }) {
			names = append(names, environment)
		}
	}
	slices.Sort(names)
	return names
}

func (s *Scope) undefined(name string) error {
	problem := facts.Undefined(name)
	for d := range s.busy {
		if d.name == name {
			problem.Message = "the definition of ${vars." + name + "} leads back to itself"
			return problem
		}
	}
	if others := s.environmentsWith(name, false); len(others) > 0 {
		problem.Hint = "It is defined only for " + phrase.Plural(len(others), "environment") + " " + phrase.Some(others, 5) + "."
	}
	return problem
}

// Without a limit, ten definitions that each name the next ten times would never end.
const (
	mostSpent  = 64 << 20
	lookupCost = 512
)

func (s *Scope) evaluate(tree any, v view) (any, error) {
	branch, isMap := tree.(map[string]any)
	if !isMap {
		l, _ := tree.(leaf)
		return s.evaluateLeaf(l, v)
	}
	result := make(map[string]any, len(branch))
	for _, key := range slices.Sorted(maps.Keys(branch)) {
		var err error
		result[key], err = s.evaluate(branch[key], v)
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (s *Scope) evaluateLeaf(l leaf, v view) (any, error) {
	switch {
	case l.secret:
		return s.reveal(l)
	case l.literal || l.value == nil:
		return l.value, nil
	case s.busy[l.definition]:
		return nil, s.undefined(l.name)
	case s.busy == nil:
		s.busy = map[definition]bool{}
	}
	s.busy[l.definition] = true
	defer delete(s.busy, l.definition)
	values := facts.Values{Fact: s.Fact, Var: func(name string) (any, error) { return s.referred(name, l.level, v) }}
	return eachScalar(l.value, func(scalar any) (any, error) {
		if text, isText := scalar.(string); isText {
			return values.Evaluate(text)
		}
		return scalar, nil
	})
}

// referred looks up a name in a definition. A list's cannot see an add-on's, and an add-on's sees the list's first.
func (s *Scope) referred(name string, from *Level, v view) (value any, err error) {
	s.spent += lookupCost
	if s.spent > mostSpent {
		return nil, &diag.Problem{Message: "the variables refer to each other too often, or grow too large", Hint: "Simplify their definitions."}
	}
	v.own = false
	value, err = s.lookup(name, v)
	if from == &s.Own && facts.IsUndefined(err, name) {
		v.own = true
		value, err = s.lookup(name, v)
	}
	s.spent += facts.Size(value)
	return value, err
}

func (s *Scope) isPublic(name string) bool {
	return slices.ContainsFunc(s.Public, func(public string) bool { return name == public || strings.HasPrefix(name, public+".") })
}

// reveal passes a secret value through Secret. A boolean is left as it is: it may decide which objects there are.
func (s *Scope) reveal(l leaf) (any, error) {
	switch {
	case s.Secret == nil:
		return nil, notHere(l.name)
	case s.isPublic(l.name):
		return l.value, nil
	}
	return Conceal(l.value, s.Secret), nil
}

func notHere(name string) error {
	return &diag.Problem{Message: "${vars." + name + "} is secret, and cannot be masked here", Hint: "Use a variable that is not from a Secret, and not encrypted."}
}
