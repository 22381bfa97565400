package manifest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/manifest"
)

// aliasTower expands to 10 to the power of levels values.
func aliasTower(levels int) string {
	var text strings.Builder
	text.WriteString(header + "l0: &l0 x\n")
	for i := range levels {
		fmt.Fprintf(&text, "l%d: &l%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d,", i), 10))
	}
	return text.String()
}

func nested(levels int, inner string) string {
	return strings.Repeat("[", levels) + inner + strings.Repeat("]", levels)
}

func TestLimitsRefuse(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"file size":           {strings.Repeat(" ", manifest.MaxFileSize+1), "0: limit of 64 MiB"},
		"documents":           {strings.Repeat(header+"---\n", manifest.MaxObjects+1), "0: more objects"},
		"items":               {"[" + strings.Repeat("{},", manifest.MaxObjects) + "{}]", "0: more objects"},
		"JSON values":         {strings.Repeat("{}", 2*manifest.MaxObjects), "0: more objects"},
		"depth":               {header + "a: " + nested(manifest.MaxDepth, ""), "4: nesting"},
		"depth of the parser": {header + "a: " + nested(20_000, ""), "4: nesting"},
		"depth in JSON":       {strings.Repeat(`{"a":`, 20_000), "1: nesting"},
		"depth by alias":      {header + "a: &a " + nested(150, "") + "\nb: " + nested(150, "*a"), "5: nesting"},
		"aliases":             {aliasTower(30), "10: aliases expand"},
		"aliases of a string": {header + "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 1<<11) + "]", "5: aliases expand"},
		"aliases together":    {strings.Repeat(aliasTower(5)+"---\n", 100), "0: aliases expand"},
	} {
		t.Run(name, func(t *testing.T) {
			objects, findings := parse(t, c.text)
			wantObjects(t, objects, "")
			wantProblems(t, findings.Errors, c.want)
		})
	}
}

func TestFilesShareTheSizeLimit(t *testing.T) {
	files := slices.Repeat([]manifest.File{{Name: "a", Data: make([]byte, 1<<20)}}, manifest.MaxTotalSize>>20+1)
	_, findings := manifest.ParseFiles(t.Context(), "dir", files)
	wantProblems(t, findings.Errors, "0: files together")
}

func TestInputAtTheLimitsLoads(t *testing.T) {
	wantEqual(t, len(parseClean(t, strings.Repeat(namedJSON("a")+"\n", manifest.MaxObjects))), manifest.MaxObjects)
	wantEqual(t, len(parseClean(t, strings.Repeat(header+"---\n", 10_000))), 10_000)
	wantObjects(t, parseClean(t, header+"a: "+nested(manifest.MaxDepth-1, "x")), "a:1")
}
