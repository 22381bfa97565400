package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"garboard.dev/garboard/internal/phrase"
)

// MaxName leaves room for a prefix in a field manager, which takes 128 bytes.
const MaxName = 100

// ValidName reports whether text can name an add-on.
func ValidName(name string) bool {
	return len(name) <= MaxName && utf8.ValidString(name) && !strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) })
}

// names checks the add-ons' names, and returns the index of each.
func (r *reader) names() map[string]int {
	index := map[string]int{}
	for i, addon := range r.file.Addons.Addons {
		at := addonPath(i).key("name")
		first, repeated := index[addon.Name]
		switch {
		case !r.require(at, addon.Name, "Give the add-on a name."):
			continue
		case repeated:
			line := r.file.At(addonPath(first).key("name")...).Line
			r.fail(at, fmt.Sprintf("the name %.100q is taken by the add-on on line %d", addon.Name, line), "Rename one of them.")
			continue
		case len(addon.Name) > MaxName:
			r.fail(at, fmt.Sprintf("%s is longer than %d bytes", at, MaxName), "Shorten it.")
		case !ValidName(addon.Name):
			r.fail(at, fmt.Sprintf("the name %q holds a character that does not print", addon.Name), "Type the name again.")
		}
		index[addon.Name] = i
	}
	return index
}

// dependencies checks that dependsOn names add-ons and forms no cycle.
func (r *reader) dependencies(index map[string]int) {
	addons, names := r.file.Addons.Addons, slices.Sorted(maps.Keys(index))
	done := make([]bool, len(addons))
	var trail []string
	var visit func(i int)
	visit = func(i int) {
		trail = append(trail, addons[i].Name)
		for j, name := range addons[i].DependsOn {
			at := addonPath(i).key("dependsOn").index(j)
			if next, known := index[name]; !known {
				r.unknownAddon(at, name, names)
			} else if start := slices.Index(trail, name); start >= 0 {
				r.fail(at, "dependsOn forms a cycle: "+strings.Join(trail[start:], " -> ")+" -> "+name, "Remove one of these dependencies.")
			} else if !done[next] {
				visit(next)
			}
		}
		trail, done[i] = trail[:len(trail)-1], true
	}
	for i := range addons {
		if !done[i] {
			visit(i)
		}
	}
}

func (r *reader) unknownAddon(at path, name string, names []string) {
	if len(r.findings.Errors) > maxErrors {
		return // Suggestions cost time.
	}
	hint := "Add it to this file, or remove it here."
	if meant := phrase.Closest(name, names); meant != "" {
		hint = fmt.Sprintf("Did you mean %q?", meant)
	}
	r.fail(at, fmt.Sprintf("dependsOn names %.100q, which is not an add-on in this file", name), hint)
}
