package report_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/report"
)

func changed(addon, name string, action outcome.Action, text string) outcome.Object {
	return outcome.Object{
		Addon: addon, ID: object.ConfigMap.ID("ns", name), Action: action, State: outcome.Applied,
		Change: &outcome.Change{Before: map[string]any{"same": text}, After: map[string]any{"same": text, "new": text}},
	}
}

func markdown(t testing.TB, result *outcome.Result) string {
	t.Helper()
	var b strings.Builder
	if err := report.Markdown(&b, result); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

// page renders a comment as GitHub would, but lets all HTML through. It returns the tags, with nothing of what is in code.
func page(t testing.TB, text string) string {
	t.Helper()
	var b strings.Builder
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(text), &b); err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(<code[^>]*>)[^<]*`).ReplaceAllString(b.String(), "$1")
}

func FuzzMarkdown(f *testing.F) {
	for _, seed := range []string{"```\n# a\n```", "\n````\n</details><img src=x>", "`|@team *a* [b](c) www.example.com", "</code></summary>\n\n# a", "a\r```\r<b>", `\`, "~~~\n/close"} {
		f.Add(seed)
	}
	with := func(text string) *outcome.Result {
		o := changed("a"+text, "b"+text, outcome.Updated, text)
		o.Notes = []string{text}
		return &outcome.Result{Addons: []string{o.Addon}, Objects: []outcome.Object{o}, Warnings: diag.Problems{{Message: text}}, Done: true}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, want := page(t, markdown(t, with(text))), page(t, markdown(t, with("plain"))); got != want {
			t.Errorf("%q changes the page to\n%s\nfrom\n%s", text, got, want)
		}
	})
}

func TestMarkdownFitsACommentAndShowsTheHarmFirst(t *testing.T) {
	long := strings.Repeat("é `a line`\n", 20_000)
	many := &outcome.Result{Done: true, Warnings: slices.Repeat(diag.Problems{{Message: long[:900]}}, 500)}
	for i := range 2000 {
		many.Addons = append(many.Addons, fmt.Sprint(strings.Repeat("|", 90), i))
		many.Objects = append(many.Objects, changed(many.Addons[i], "a", outcome.Created, long[:2400]))
	}
	many.Objects[1999].Action = outcome.Pruned
	for name, c := range map[string]struct {
		result *outcome.Result
		want   []string
	}{
		"no change": {&outcome.Result{Done: true}, []string{"### Garboard: no changes\n"}},
		"an error":  {outcome.Refusal(nil, diag.Problem{Message: "wrong"}), []string{"the diff failed\n", "Error: wrong"}},
		"a wait":    {&outcome.Result{Blocked: diag.Needs(diag.Waiting, diag.APIServer, "the API server")}, []string{"the diff is incomplete\n", "the API server"}},
		"one that is long": {
			&outcome.Result{Done: true, Addons: []string{"a"}, Objects: []outcome.Object{changed("a", "big", outcome.Updated, long), changed("a", "small", outcome.Updated, "whole")}},
			[]string{"| `a` |  |  | 2 |  |  |", "more lines, not shown", "+new: whole"},
		},
		"many": {many, []string{"1 would be pruned, 1999 would be created", "and 1950 more", "```\n\n<details><summary><b>pruned</b>", "There is no room for 19"}},
	} {
		got := markdown(t, c.result)
		if len(got) > 65_536 || !utf8.ValidString(got) || strings.Count(got, "<details>") != strings.Count(page(t, got), "</details>") {
			t.Errorf("%s: %d bytes, or cut in the wrong place", name, len(got))
		}
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s lacks %q:\n%.2000s", name, want, got)
			}
		}
	}
}
