package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	runLevel      = regexp.MustCompile(`^0000_(\d{1,9})_[^_]+_`)
	numericPrefix = regexp.MustCompile(`^(\d{1,9})[-_]`)
)

// ladder is steps by their number.
type ladder map[int][]*Step

func (l ladder) add(number string, s *Step) ladder {
	if l == nil {
		l = ladder{}
	}
	n, _ := strconv.Atoi(number) // The patterns allow nothing else.
	l[n] = append(l[n], s)
	return l
}

// climb puts the steps of each number after those of all lower ones.
func (g *graph) climb(l ladder, name string, need Need, edge Edge) {
	var lower []*Step
	numbers := slices.Sorted(maps.Keys(l))
	for i, n := range numbers[:max(len(numbers)-1, 0)] {
		edge.On = g.barrier(l[n][0].Addon, fmt.Sprintf(name, n), need, append(lower, l[n]...))
		g.behind(l[numbers[i+1]], edge)
		lower = []*Step{edge.On}
	}
}

// orderRunLevels follows OpenShift's file names. On a first install they would deadlock, as every pod waits for the CNI.
func (g *graph) orderRunLevels() {
	levels := map[string]ladder{}
	for _, s := range g.Steps {
		if match := runLevel.FindStringSubmatch(filepath.Base(s.Source.Pos.File)); match != nil && !s.skipRunLevels {
			levels[s.Addon] = levels[s.Addon].add(match[1], s)
		}
	}
	for _, addon := range g.Addons {
		g.climb(levels[addon], "every run level up to %02d", Ready, Edge{Reason: "an upgrade goes level by level", OnUpgrade: true})
	}
}

// orderPrefixes follows the numbers that start the names of a folder's files and folders.
func (g *graph) orderPrefixes() {
	folders := map[string]ladder{}
	for _, s := range g.Steps {
		parts := strings.Split(filepath.ToSlash(s.Source.Pos.File), "/")
		for i, name := range parts {
			if match := numericPrefix.FindStringSubmatch(name); match != nil && !runLevel.MatchString(name) {
				folder := strings.Join(parts[:i], "/")
				folders[folder] = folders[folder].add(match[1], s)
			}
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		name := "everything numbered up to %d in " + strings.ReplaceAll(cmp.Or(folder, "."), "%", "%%")
		g.climb(folders[folder], name, Settled, Edge{Reason: "its number is higher"})
	}
}
