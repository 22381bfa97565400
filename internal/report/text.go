package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
)

// mostListed is how many objects are named under one heading.
const mostListed = 10

// Result writes a line for each add-on, and then each cause once, with the objects that it holds up.
func (p Printer) Result(result *outcome.Result) { p.result(result, false) }

// Status is Result with each add-on's release.
func (p Printer) Status(result *outcome.Result) { p.result(result, true) }

func (p Printer) result(result *outcome.Result, withReleases bool) {
	if all := slices.Concat(result.Objects, result.Held); len(all) > 0 || result.State() == outcome.Applied {
		rows := summary(result.Addons, all, "no objects")
		for i, addon := range result.Addons {
			if withReleases {
				rows[i] = append(rows[i], describeRelease(result.Releases[addon]))
			}
		}
		p.table("", rows)
	}
	p.groups(result.Objects, cyan, func(o outcome.Object) []string {
		var headings []string
		switch {
		case o.Drifted:
			headings = []string{"Drifted: " + o.Reason.String()}
		case o.Reason.Text != "" && o.State != outcome.Waiting:
			headings = []string{heading(o.Action) + ": " + o.Reason.String()}
		case o.Action == outcome.Pruned || o.Action == outcome.Recreated:
			headings = []string{heading(o.Action) + ":"}
		}
		if o.Cause.Code == diag.Unreported {
			headings = append(headings, "Note: "+o.Cause.Message)
		}
		for _, note := range o.Notes {
			headings = append(headings, "Note: "+note)
		}
		return headings
	})
	p.notes(result)
	p.Causes(result)
}

func heading(action outcome.Action) string {
	if action == outcome.None {
		return "Note"
	}
	return strings.ToUpper(string(action[:1])) + string(action[1:])
}

// summary returns a row of counts for each add-on, or empty if it has no objects.
func summary(addons []string, outcomes []outcome.Object, empty string) [][]string {
	type tally struct{ addon, word string }
	counts := map[tally]int{}
	whole := map[string]string{}
	for _, o := range outcomes {
		if isAddon(o) {
			whole[o.Addon] = string(o.State)
		}
		counts[tally{o.Addon, string(o.State)}]++
		if o.State == outcome.Applied || (o.Action != outcome.Skipped && o.Action != outcome.Kept) {
			counts[tally{o.Addon, string(o.Action)}]++
		}
		if o.Drifted {
			counts[tally{o.Addon, "drifted"}]++
		}
	}
	rows := make([][]string, len(addons))
	for i, addon := range addons {
		var parts []string
		for _, word := range []string{
			"created", "updated", "recreated", "unchanged", "pruned", "kept", "orphaned", "skipped", "ready", "drifted", "waiting", "failed",
		} {
			if n := counts[tally{addon, word}]; n > 0 {
				parts = append(parts, fmt.Sprint(n, " ", word))
			}
		}
		rows[i] = []string{addon, cmp.Or(whole[addon], strings.Join(parts, ", "), empty)}
	}
	return rows
}

// isAddon reports whether an outcome stands for a whole add-on, which is not loaded.
func isAddon(o outcome.Object) bool { return o.ID.Kind == "" }

func subject(o outcome.Object) string {
	if isAddon(o) {
		return "add-on " + o.Addon
	}
	return o.ID.String()
}

// groups lists each object under each of its headings.
func (p Printer) groups(outcomes []outcome.Object, s style, headings func(outcome.Object) []string) {
	var order []string
	members := map[string][]outcome.Object{}
	for _, o := range outcomes {
		for _, h := range headings(o) {
			if members[h] == nil {
				order = append(order, h)
			}
			members[h] = append(members[h], o)
		}
	}
	for _, h := range order {
		p.Line("")
		p.line(s, "%s", h)
		most := len(members[h])
		if members[h][0].Omitted {
			most = mostListed
		}
		p.objects(members[h], most)
	}
}

func (p Printer) objects(outcomes []outcome.Object, most int) {
	var rows [][]string
	for _, o := range outcomes[:min(len(outcomes), most)] {
		row := []string{subject(o), cmp.Or(o.Pos.String(), o.Addon)}
		if isAddon(o) {
			row[1] = ""
		}
		rows = append(rows, row)
	}
	p.table("  ", rows)
	if len(outcomes) > most {
		p.Line("  and %d more (-o json lists all)", len(outcomes)-most)
	}
}

func headline(h *outcome.Group) (style, string) {
	s, word := yellow, "Waiting"
	if h.State == outcome.Failed {
		s, word = red, "Failed"
	}
	text := h.Cause.Message
	if need := h.Cause.Need; need != "" {
		var who []string
		objects := 0
		for _, o := range h.Objects {
			if isAddon(o) {
				who = append(who, subject(o))
			} else {
				objects++
			}
		}
		if objects > 0 {
			who = append(who, phrase.Count(objects, "object"))
		}
		if len(h.Objects) > 1 {
			text = "need " + need
		}
		text = cmp.Or(strings.Join(who, " and "), "the run") + " " + text
	}
	return s, word + ": " + text
}

// Causes writes why objects wait or failed.
func (p Printer) Causes(result *outcome.Result) {
	for _, h := range result.ByCause() {
		p.Line("")
		s, text := headline(h)
		p.line(s, "%s", text)
		if h.Cause != result.Blocked {
			p.objects(h.Objects, mostListed)
		}
		p.indented(h.Cause.Detail)
		p.log(h.Cause.Log)
		p.indented(h.Cause.Advice())
	}
}

// log sets a container's lines apart, so that none can pass for one of ours.
func (p Printer) log(text string) {
	for line := range strings.Lines(text) {
		p.Line("  | %s", strings.TrimSuffix(line, "\n"))
	}
}

func (p Printer) indented(texts ...string) {
	for _, text := range texts {
		if text != "" {
			p.Line("  %s", text)
		}
	}
}

// DeletionPreview lists what a previewed deletion would remove and leave, and returns how many would go.
func (p Printer) DeletionPreview(result *outcome.Result) int {
	going := 0
	p.groups(result.Objects, bold, func(o outcome.Object) []string {
		switch o.Action {
		case outcome.Pruned:
			going++
			return []string{"To delete:"}
		case outcome.Created:
			return []string{"To run: " + o.Reason.String()}
		case outcome.Kept, outcome.Orphaned:
			return []string{"To leave in the cluster: " + cmp.Or(o.Reason.String(), "--orphan")}
		default:
			return nil
		}
	})
	return going
}
