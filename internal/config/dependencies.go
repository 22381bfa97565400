package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/phrase"
)

// checkDependencies finds the names in dependsOn that are unknown, and cycles. Elsewhere names the add-ons that others provide.
func checkDependencies(entries []Entry, elsewhere []string, fail func(e Entry, at path, message, hint string)) {
	index := map[string]int{}
	for i, e := range slices.Backward(entries) {
		index[e.Name] = i
	}
	delete(index, "")
	names := slices.Sorted(maps.Keys(index))
	done := make([]bool, len(entries))
	var stack []string
	unknown := 0
	var visit func(i int)
	visit = func(i int) {
		e := entries[i]
		stack = append(stack, e.Name)
		for j, name := range e.DependsOn {
			at := addonPath(e.index).key("dependsOn").index(j)
			next, known := index[name]
			start := slices.Index(stack, name)
			switch {
			case !known && slices.Contains(elsewhere, name):
			case !known && unknown > maxErrors: // Suggestions cost time.
			case !known:
				unknown++
				where, hint := "in this file", "Add it to this file or to one that it includes, or remove it here."
				if e.file.inSet {
					where, hint = "of this set, or of one that it may depend on", "Apply the set that has it, or remove it here."
				}
				if meant := phrase.Closest(name, names); meant != "" {
					hint = fmt.Sprintf("Did you mean %q?", meant)
				}
				fail(e, at, fmt.Sprintf("dependsOn names %.100q, which is not an add-on %s", name, where), hint)
			case start >= 0:
				fail(e, at, "dependsOn forms a cycle: "+strings.Join(stack[start:], " -> ")+" -> "+name, "Remove one of these dependencies.")
			case !done[next]:
				visit(next)
			}
		}
		stack = stack[:len(stack)-1]
		done[i] = true
	}
	for i := range entries {
		if !done[i] {
			visit(i)
		}
	}
}

// Outside lists the names in dependsOn that are none of the add-ons'.
func Outside(addons []v1alpha1.Addon) (names []string) {
	for _, a := range addons {
		for _, name := range a.DependsOn {
			if !slices.ContainsFunc(addons, func(other v1alpha1.Addon) bool { return other.Name == name }) {
				names = append(names, name)
			}
		}
	}
	return names
}

// CheckOutside refuses the names in a set's dependsOn that are neither its own nor provided by another set.
func (f *File) CheckOutside(provided []string) (problems diag.Problems) {
	checkDependencies(f.Entries(), provided, func(_ Entry, at path, message, hint string) {
		problems.Note(diag.Problem{Pos: f.At(at...), Message: message, Hint: hint})
	})
	return problems
}
