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

	"garboard.dev/garboard/internal/object"
)

// barrier adds a step that is done when all its members have come as far as need says.
func (g *graph) barrier(addon, name string, need Need, members []*Step) *Step {
	b := &Step{Manifest: &Manifest{Addon: addon}, Barrier: name, Members: need}
	for _, member := range members {
		edge := Edge{On: member, Need: need, Reason: "part of it"}
		if member.Barrier != "" {
			edge.Need = Applied
		}
		b.Needs = append(b.Needs, edge)
	}
	g.Barriers = append(g.Barriers, b)
	return b
}

// behind makes steps wait for edge.On, except those that it needs itself, and those that findFirst has found.
func (g *graph) behind(steps []*Step, edge Edge) {
	needed := map[*Step]bool{}
	reaches(edge.On, nil, needed)
	edge.Need = Applied
	for _, s := range steps {
		if !needed[s] && !g.first[s] {
			s.Needs = append(s.Needs, edge)
		}
	}
}

// stage is steps that may start together, and how far they must come before the next stage starts.
type stage struct {
	name  string
	need  Need
	steps []*Step
}

// inSequence puts each stage after all earlier ones.
func (g *graph) inSequence(stages []stage, edge Edge) {
	for _, next := range stages {
		if len(next.steps) == 0 {
			continue
		}
		members := next.steps
		if edge.On != nil {
			g.behind(next.steps, edge)
			members = append([]*Step{edge.On}, next.steps...)
		}
		edge.On = g.barrier(next.steps[0].Addon, next.name, next.need, members)
	}
}

// numbered holds steps by their run level or the number in their file's name.
type numbered map[int][]*Step

// stages lists them from the lowest number up. Each is named by format with its number, followed by where.
func (n numbered) stages(need Need, format, where string) []stage {
	var stages []stage
	for _, number := range slices.Sorted(maps.Keys(n)) {
		stages = append(stages, stage{fmt.Sprintf(format, number) + where, need, n[number]})
	}
	return stages
}

// findFirst collects the Services with a fixed address or node port, and what they cannot exist without.
func (g *graph) findFirst() {
	g.first = map[*Step]bool{}
	for _, s := range g.Steps {
		if s.Addresses().Fixed() {
			reaches(s, nil, g.first)
		}
	}
}

func (g *graph) stepsOf(addon string) []*Step {
	return slices.DeleteFunc(slices.Clone(g.Steps), func(s *Step) bool { return s.Addon != addon })
}

func (g *graph) orderAddons(dependsOn map[string][]string) {
	barriers := map[string]*Step{}
	g.addonBarriers = barriers
	for _, addon := range g.Addons {
		for _, other := range dependsOn[addon] {
			if barriers[other] == nil {
				barriers[other] = g.barrier(other, "add-on "+other, Ready, g.stepsOf(other))
				barriers[other].WholeAddon = true
			}
			g.behind(g.stepsOf(addon), Edge{On: barriers[other], Reason: "dependsOn"})
		}
	}
}

// orderMemories stores a generated password before anything uses it. Otherwise a crash would lose it.
func (g *graph) orderMemories() {
	for _, memory := range g.byKind[object.Secret] {
		if memory.Role == Memory {
			g.behind(g.stepsOf(memory.Addon), Edge{On: memory, Reason: "keeps what the chart generated"})
		}
	}
}

var (
	runLevel      = regexp.MustCompile(`^0000_(\d{1,9})_[^_]+_`)
	numericPrefix = regexp.MustCompile(`^(\d{1,9})[-_]`)
)

// add files a step under the number that a pattern has matched.
func (n numbered) add(digits string, s *Step) {
	number, _ := strconv.Atoi(digits) // The patterns allow nothing else.
	n[number] = append(n[number], s)
}

// orderRunLevels follows OpenShift's file names. On a first install they would deadlock, as every pod waits for the CNI.
func (g *graph) orderRunLevels() {
	for _, addon := range g.Addons {
		levels := numbered{}
		for _, s := range g.stepsOf(addon) {
			if match := runLevel.FindStringSubmatch(filepath.Base(s.Source.Pos.File)); match != nil && !s.skipRunLevels {
				levels.add(match[1], s)
			}
		}
		g.inSequence(levels.stages(Ready, "every run level up to %02d", ""), Edge{Reason: "an upgrade goes level by level", OnUpgrade: true})
	}
}

// orderPrefixes follows the numbers that start the names of a folder's files and folders.
func (g *graph) orderPrefixes() {
	folders := map[string]numbered{}
	for _, s := range g.Steps {
		parts := strings.Split(filepath.ToSlash(s.Source.Pos.File), "/")
		for i, name := range parts {
			match := numericPrefix.FindStringSubmatch(name)
			if match == nil || runLevel.MatchString(name) {
				continue
			}
			folder := strings.Join(parts[:i], "/")
			if folders[folder] == nil {
				folders[folder] = numbered{}
			}
			folders[folder].add(match[1], s)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		stages := folders[folder].stages(Settled, "everything numbered up to %d in ", cmp.Or(folder, "."))
		g.inSequence(stages, Edge{Reason: "its number is higher"})
	}
}
