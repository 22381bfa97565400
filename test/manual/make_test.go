package manual_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/test/testenv"
)

var (
	makeCall = regexp.MustCompile(`(?m)(?:^|[|;(]|&&) *(?:\$ )?(?:sudo )?(?:\w+=\S+ )*make +([^|;&>)#\n]+)`)
	quoted   = regexp.MustCompile(`'[^'\n]*'|"[^"\n]*"`)
)

// makeWords returns the targets and the NAME=VALUE settings that some lines of shell give to make.
func makeWords(script string) (all []string) {
	for _, match := range makeCall.FindAllStringSubmatch(quoted.ReplaceAllString(script, ""), -1) {
		all = append(all, strings.Fields(match[1])...)
	}
	return all
}

func readMakefile(t *testing.T) (knows func(word string) bool) {
	t.Helper()
	data, err := os.ReadFile(testenv.Root(t, "Makefile"))
	if err != nil {
		t.Fatal(err)
	}
	return func(word string) bool {
		if name, _, setting := strings.Cut(word, "="); setting {
			return strings.Contains(string(data), "\n"+name+" :=")
		}
		return strings.Contains(string(data), "\n"+word+":")
	}
}

func TestMakeTargetsInPagesExist(t *testing.T) {
	knows, words := readMakefile(t), 0
	for _, p := range allPages(t) {
		scripts := spans(p.prose)
		for _, b := range p.blocks {
			if b.language == "sh" {
				scripts = append(scripts, b.text)
			}
		}
		for _, word := range makeWords(strings.Join(scripts, "\n")) {
			if words++; !knows(word) {
				t.Errorf("%s gives make %s, which the Makefile does not know", p.name, word)
			}
		}
	}
	if words == 0 {
		t.Error("found no call of make")
	}
}

func TestWrongMakeLinesAreCaught(t *testing.T) {
	knows := readMakefile(t)
	for _, line := range []string{"make dmeo", "make dem # short", "make build && make tset", "A=b make test lnit", "make dist RELEASE=v1"} {
		if !slices.ContainsFunc(makeWords(line), func(word string) bool { return !knows(word) }) {
			t.Errorf("%s passed", line)
		}
	}
}
