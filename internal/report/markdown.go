package report

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
)

// GitHub takes 65,536 characters in a comment. These are in bytes, and leave room for a line that a pipeline adds.
const (
	commentSize  = 60_000
	problemsSize = 10_000
	// shortestDiff is as far as diffs are cut to make room for others.
	shortestDiff = 1_000
	longestLine  = 400
	mostRows     = 50
)

// actionsByHarm is the order of the columns and of the diffs, so that what is cut off matters least.
var actionsByHarm = []outcome.Action{outcome.Pruned, outcome.Recreated, outcome.Updated, outcome.Created}

// Markdown writes a dry run as a comment for a pull request. Text from files and clusters stands only in code, where it has no meaning.
func Markdown(w io.Writer, result *outcome.Result) error {
	var b strings.Builder
	b.WriteString("### Garboard: " + verdict(result) + "\n")
	b.WriteString(countsTable(result))
	problems := printed(func(p Printer) {
		p.Errors(result.Errors)
		p.Causes(result)
		p.Warnings(result.Warnings)
	})
	if problems != "" {
		b.WriteString("\n" + fenced("text", problems, problemsSize))
	}
	b.WriteString(foldedDiffs(result.Objects, commentSize-b.Len()))
	_, err := io.WriteString(w, b.String())
	return err
}

func printed(write func(Printer)) string {
	var b strings.Builder
	write(Printer{Out: &b})
	return strings.TrimLeft(b.String(), "\n")
}

func countOf(objects []outcome.Object, action outcome.Action) (n int) {
	for _, o := range objects {
		if o.Action == action && !o.Omitted {
			n++
		}
	}
	return n
}

func verdict(result *outcome.Result) string {
	var counts []string
	for _, action := range actionsByHarm {
		if n := countOf(result.Objects, action); n > 0 {
			counts = append(counts, fmt.Sprintf("%d would be %s", n, action))
		}
	}
	changes := strings.Join(counts, ", ")
	switch state := result.State(); {
	case state == outcome.Failed:
		return strings.TrimSuffix("the diff failed; "+changes, "; ")
	case state == outcome.Waiting:
		return strings.TrimSuffix("the diff is incomplete; "+changes, "; ")
	case changes == "" && Differs(result):
		return "only ownership would change"
	}
	return cmp.Or(changes, "no changes")
}

// countsTable has a row for each add-on that would change.
func countsTable(result *outcome.Result) string {
	var rows []string
	for _, addon := range result.Addons {
		part := result.Of(addon)
		if !Differs(part) {
			continue
		}
		cells := []string{codeSpan(addon)}
		for _, action := range append(slices.Clone(actionsByHarm), outcome.Unchanged) {
			cells = append(cells, strings.TrimPrefix(strconv.Itoa(countOf(part.Objects, action)), "0"))
		}
		rows = append(rows, "| "+strings.Join(cells, " | ")+" |\n")
	}
	if len(rows) == 0 {
		return ""
	}
	table := "\n| Add-on | Pruned | Recreated | Updated | Created | Unchanged |\n|---|--:|--:|--:|--:|--:|\n" + strings.Join(rows[:min(len(rows), mostRows)], "")
	if more := len(rows) - mostRows; more > 0 {
		table += "| and " + strconv.Itoa(more) + " more | | | | | |\n"
	}
	return table
}

// codeSpan spells out the two characters that would end it, or its cell.
func codeSpan(text string) string {
	const longestName = 120
	return "`" + clip(strings.NewReplacer("`", `\x60`, "|", `\x7c`).Replace(escapeText(text)), longestName) + "`"
}

// clip cuts text to about so many bytes, between two characters.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size] + "…"
}

// fenced returns whole lines of text, up to about size, in a fence that none of them can close.
func fenced(language, text string, size int) string {
	var body strings.Builder
	left := strings.Count(text, "\n")
	for line := range strings.Lines(text) {
		line = clip(strings.TrimSuffix(line, "\n"), longestLine) + "\n"
		if body.Len()+len(line) > size {
			fmt.Fprintf(&body, "# and %s, not shown\n", phrase.Count(left, "more line"))
			break
		}
		body.WriteString(line)
		left--
	}
	fence := "```"
	for strings.Contains(body.String(), fence) {
		fence += "`"
	}
	return fence + language + "\n" + body.String() + fence + "\n"
}

// fold is one object's diff, with what the run says about it.
type fold struct {
	outcome.Object
	text string
}

func (f fold) markdown(size int) string {
	name := html.EscapeString(clip(escapeText(f.Addon+": "+f.ID.String()), longestLine))
	action := f.Action
	if action == outcome.None {
		action = outcome.Unchanged
	}
	return fmt.Sprintf("\n<details><summary><b>%s</b> <code>%s</code></summary>\n\n%s\n</details>\n", action, name, fenced("diff", f.text, size))
}

// foldedDiffs fits the diffs into size. It first shortens the longest, and then leaves out the last.
func foldedDiffs(objects []outcome.Object, size int) string {
	var folds []fold
	for _, o := range objects {
		if text := printed(func(p Printer) { p.Diff(&outcome.Result{Objects: []outcome.Object{o}}) }); text != "" {
			folds = append(folds, fold{o, text})
		}
	}
	// What changes nothing comes last.
	rank := func(f fold) int { return slices.Index(append(slices.Clone(actionsByHarm), f.Action), f.Action) }
	slices.SortStableFunc(folds, func(a, b fold) int { return cmp.Compare(rank(a), rank(b)) })
	for each := size; ; each = each * 2 / 3 {
		text, shown := fit(folds, each, size)
		switch {
		case shown == len(folds):
			return text
		case each <= shortestDiff:
			return text + fmt.Sprintf("\nThere is no room for %s. `garboard diff` shows all.\n", phrase.Count(len(folds)-shown, "more object"))
		}
	}
}

func fit(folds []fold, each, size int) (text string, shown int) {
	var b strings.Builder
	for _, f := range folds {
		next := f.markdown(each)
		if b.Len()+len(next) > size {
			break
		}
		b.WriteString(next)
		shown++
	}
	return b.String(), shown
}
