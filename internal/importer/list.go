package importer

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/phrase"
)

// HereName stands for the empty Destination on a command line.
const HereName = "in-cluster"

// keepTo drops the add-ons of every other cluster, and returns the one that is left. If none is wanted, it is the first.
func (im *Import) keepTo(wanted string) string {
	found := map[string]bool{}
	for _, a := range im.Addons {
		found[a.Destination] = true
	}
	all := slices.Sorted(maps.Keys(found))
	chosen := wanted
	if wanted == HereName {
		chosen = ""
	} else if wanted == "" && len(all) > 0 {
		chosen = all[0]
	}
	im.Addons = slices.DeleteFunc(im.Addons, func(a *Addon) bool {
		if a.Destination == chosen {
			return false
		}
		note := im.Hand
		if wanted != "" {
			note = im.Drop
		}
		note(a.Pos, "this is for another cluster. Import it with --destination %s, into a folder of its own.", phrase.Shorten(cmp.Or(a.Destination, HereName), 200))
		return true
	})
	return chosen
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// name gives each add-on a name of its own, which can also be a file's.
func (im *Import) name() {
	wishes := map[string]int{}
	for _, a := range im.Addons {
		a.Name = cmp.Or(strings.Trim(notInName.ReplaceAllString(a.Name, "-"), "-."), "addon")
		if a.IsChart {
			wishes[a.Name]++
		}
	}
	taken := map[string]bool{}
	claim := func(a *Addon, names ...string) {
		for i := 0; ; i++ {
			name := names[min(i, len(names)-1)]
			name = name[:min(len(name), config.MaxName-5)]
			if i >= len(names) {
				name += "-" + strconv.Itoa(i-len(names)+2)
			}
			if !taken[strings.ToLower(name)] {
				taken[strings.ToLower(name)] = true
				a.Name = name
				return
			}
		}
	}
	qualified := func(a *Addon) string {
		return strings.Trim(notInName.ReplaceAllString(a.Namespace, "-")+"-"+a.Name, "-")
	}
	for _, a := range im.Addons {
		if a.IsChart && wishes[a.Name] == 1 {
			claim(a, a.Name)
		}
	}
	for _, a := range im.Addons {
		if a.IsChart && wishes[a.Name] > 1 {
			claim(a, qualified(a))
		} else if !a.IsChart {
			claim(a, a.Name, a.Name+"-manifests", qualified(a)+"-manifests")
		}
	}
}

// link turns Needs into dependsOn, and sorts the add-ons so that each follows what it needs. The other
// tools wait for less than Garboard does, so their dependencies can form a cycle here.
func (im *Import) link() {
	listed := map[*Addon]bool{}
	for _, a := range im.Addons {
		listed[a] = true
	}
	var ordered []*Addon
	open, done := map[*Addon]bool{}, map[*Addon]bool{}
	var visit func(a *Addon)
	visit = func(a *Addon) {
		if done[a] {
			return
		}
		open[a] = true
		for _, needed := range a.Needs {
			switch {
			case !listed[needed]:
			case open[needed]:
				im.Hand(a.Pos, "%s does not wait for %s, as that would form a cycle. Check the dependsOn of both.", a.Name, needed.Name)
			default:
				visit(needed)
				a.DependsOn = append(a.DependsOn, needed.Name)
			}
		}
		open[a] = false
		done[a] = true
		ordered = append(ordered, a)
	}
	for _, a := range im.Addons {
		visit(a)
	}
	im.Addons = ordered
}
