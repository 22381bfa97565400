package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/phrase"
)

// checkDependencies finds the names in dependsOn that are unknown, and cycles.
func checkDependencies(entries []Entry, fail func(e Entry, at path, message, hint string)) {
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
			case !known && unknown > maxErrors: // Suggestions cost time.
			case !known:
				unknown++
				fail(e, at, fmt.Sprintf("dependsOn names %.100q, which is not an add-on in this file", name), unknownHint(name, names))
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

func unknownHint(name string, names []string) string {
	if meant := phrase.Closest(name, names); meant != "" {
		return fmt.Sprintf("Did you mean %q?", meant)
	}
	return "Add it to this file or to one that it includes, or remove it here."
}
