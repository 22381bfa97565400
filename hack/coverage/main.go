// Command coverage merges the profiles that it is given, and prints how many of each package's statements they cover.
// With -floor it prints only the code that decides, and fails if any part of that is too low.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// deciding lists the packages of internal/ that decide, and the files that do in packages that also have I/O.
const deciding = `apply/decide.go crd diag drift fields generated health keeper/schedule.go
	octavia/model origin outcome plan prune/decide.go release rotate rollout variables work`

func main() {
	floor := flag.Float64("floor", 0, "the percentage that each part of the code that decides must reach")
	flag.Parse()
	if err := run(flag.Args(), *floor); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(files []string, floor float64) error {
	merged := profile{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		if err := merged.add(string(text)); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	if floor > 0 {
		return merged.check(os.Stdout, strings.Fields(deciding), floor)
	}
	packages := map[string]bool{}
	for b := range merged {
		packages[path.Dir(b.file)] = true
	}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		merged.report(os.Stdout, name)
	}
	return nil
}

type block struct {
	file, span string
	statements int
}

// profile says of each block whether it has run.
type profile map[block]bool

// add reads lines of the form "FILE:SPAN STATEMENTS RUNS".
func (p profile) add(text string) error {
	for line := range strings.Lines(text) {
		file, rest, _ := strings.Cut(strings.TrimPrefix(line, "garboard.dev/garboard/"), ":")
		if file == "mode" {
			continue
		}
		b := block{file: file}
		var runs int
		if _, err := fmt.Sscan(rest, &b.span, &b.statements, &runs); err != nil {
			return fmt.Errorf("reading %q: %w", line, err)
		}
		p[b] = p[b] || runs > 0
	}
	return nil
}

// report prints the percentage of a package or a file, and returns it. One that the profile lacks has 0.
func (p profile) report(out io.Writer, name string) float64 {
	var covered, all int
	for b, ran := range p {
		if b.file != name && path.Dir(b.file) != name {
			continue
		}
		all += b.statements
		if ran {
			covered += b.statements
		}
	}
	percent := 100 * float64(covered) / float64(max(all, 1))
	fmt.Fprintf(out, "%-30s %5.1f%% of %d statements\n", name, percent, all)
	return percent
}

func (p profile) check(out io.Writer, parts []string, floor float64) error {
	var faults []error
	for _, part := range parts {
		percent := p.report(out, "internal/"+part)
		if percent < floor {
			faults = append(faults, fmt.Errorf("internal/%s is covered to less than %g%%: add tests, or if it has moved, correct the list in hack/coverage", part, floor))
		}
	}
	return errors.Join(faults...)
}
