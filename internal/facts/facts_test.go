package facts_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/test/testenv"
)

// known stands for a cluster with the given facts.
func known(m map[string]string) facts.Lookup {
	return func(name string) (string, error) {
		if value, ok := m[name]; ok {
			return value, nil
		}
		return "", &diag.Problem{Message: "${cluster." + name + "} is not defined", Hint: "Pass --fact."}
	}
}

func values() facts.Values {
	return facts.Values{
		Fact: known(map[string]string{"name": "edge", "labels.example.com/team": "net"}),
		Var:  facts.Map(map[string]any{"n": "3", "on": "true", "empty": "", "again": "${vars.n}", "yaml": "a: b\n", "pw": "CANARY"}),
	}
}

// parse returns the last object in text.
func parse(t *testing.T, text string) *object.Object {
	t.Helper()
	objects, findings := manifest.Parse("in.yaml", []byte(text))
	if len(findings.Errors) > 0 {
		t.Fatal(findings.Errors)
	}
	return objects[len(objects)-1]
}

// holding returns an object with text at spec.list[1], on line 7.
func holding(t *testing.T, text string) *object.Object {
	t.Helper()
	return parse(t, fmt.Sprintf("apiVersion: v1\nkind: K\nmetadata: {name: a}\nspec:\n  list:\n  - 0\n  - %q\n", text))
}

func TestSubstitute(t *testing.T) {
	for text, want := range map[string]any{
		"${cluster.name}-${vars.n}${vars.empty}.": "edge-3.",
		"${cluster.labels.example.com/team}":      "net",
		"${vars.n}":                               "3",
		"${vars.n:int}":                           int64(3),
		"${vars.on:bool}":                         true,
		"${vars.again}":                           "${vars.n}",
		"${vars.yaml}":                            "a: b\n",
		"$${vars.x} $${cluster.} ${vars.n}":       "${vars.x} ${cluster.} 3",
		"$$${vars.n}":                             "$${vars.n}",
		"${X:-${vars.n}}":                         "${X:-3}",
		"$$ $${X} ${vars} ${varsity.x} $vars.n $": "$$ $${X} ${vars} ${varsity.x} $vars.n $",
	} {
		o := holding(t, text)
		if problems := values().Substitute(o); len(problems) > 0 {
			t.Errorf("%q: %v", text, problems)
		}
		if got := object.List(o.Object, "spec", "list")[1]; got != want {
			t.Errorf("%q gave %#v, want %#v", text, got, want)
		}
	}
}

func TestProblemsGiveTheLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"CANARY ${vars.x}":     "${vars.x} is not defined in spec.list[1]. Variables come from vars in garboard.yaml or `--var x=VALUE`. To keep the text as it is, write $${vars.NAME}.",
		"${cluster.x}":         "${cluster.x} is not defined in spec.list[1]. Pass --fact.",
		"${vars.CANARY":        "malformed",
		"${vars.}":             "malformed",
		"${vars.n:-CANARY":     "malformed",
		"${vars.n:integer}":    "malformed",
		"CANARY ${vars.n:int}": "not the whole value",
		"${vars.pw:int}":       "not a whole number",
		"${vars.pw:bool}":      "not a boolean",
	} {
		o := holding(t, text)
		problems := values().Substitute(o)
		if got := problems.Error(); len(problems) != 1 || !strings.HasPrefix(got, "in.yaml:7: ") || !strings.Contains(got, want) || strings.Contains(got, "CANARY") {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
		if got := object.List(o.Object, "spec", "list")[1]; got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestProblemsComeTogetherAndHideASecretsKeys(t *testing.T) {
	o := parse(t, "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  CANARY: ${vars.b}${vars.a}${vars.a}\n  k: ${cluster.c}\n")
	var got []string
	for _, p := range values().Substitute(o) {
		got = append(got, p.Pos.String()+" "+p.Message)
	}
	want := []string{
		"in.yaml:5 ${vars.a} is not defined in stringData",
		"in.yaml:5 ${vars.b} is not defined in stringData",
		"in.yaml:6 ${cluster.c} is not defined in stringData",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestKeysStayAsTheyAre(t *testing.T) {
	o := parse(t, "apiVersion: v1\nkind: K\nmetadata: {name: a}\n${vars.n}: ${vars.n}\n")
	if problems := values().Substitute(o); len(problems) > 0 || o.Object["${vars.n}"] != "3" {
		t.Errorf("got %v, %v", o.Object, problems)
	}
}

func TestScriptIsKeptByteForByteAndCheaply(t *testing.T) {
	data, err := os.ReadFile(testenv.Shared(t, "cases", "parse-substitution", "v1.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	o, v := parse(t, string(data)), values()
	before := o.Copy()
	var problems diag.Problems
	if allocations := testing.AllocsPerRun(10, func() { problems = v.Substitute(o) }); allocations > 2 {
		t.Errorf("%v allocations for an object with no reference", allocations)
	}
	if diff := cmp.Diff(before.Object, o.Object); diff != "" || len(problems) > 0 {
		t.Error(diff, problems)
	}
}
