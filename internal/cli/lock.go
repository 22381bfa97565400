package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/lock"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/report"
)

// locking is one run of lock or vendor.
type locking struct {
	connection
	sources *sourceFlags
	format  *choice
	vendor  bool
	update  bool
	// moving names the add-ons to update. If it is empty, all are.
	moving []string
}

func lockCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock [PATH] [--update [ADDON...]]",
		Short: "Pin every remote source in garboard.lock",
		Long: `Pin every remote source of a garboard.yaml to a version and a digest, in
garboard.lock beside it. Where that file exists, all commands obey it.

It pins what is new, drops what is no longer used, and leaves the rest as it is.
It covers every environment, and contacts no cluster.`,
		Example: "  garboard lock\n  garboard lock --update coredns   # to the newest that its source allows\n  garboard lock --update",
	}
	l := &locking{connection: connection{Streams: streams}}
	cmd.Flags().BoolVar(&l.update, "update", false, "look up the sources of the add-ons that are named, or of all, anew")
	return l.addTo(cmd)
}

func vendorCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "vendor [PATH]",
		Short: "Copy every remote source into garboard.vendor, for use without a network",
		Long: `Lock a garboard.yaml, and copy its remote sources into the folder garboard.vendor
beside it. Where that folder exists, all commands read from it, check it against
garboard.lock, and ask no server.`,
		Example: "  garboard vendor\n  garboard vendor clusters/edge",
	}
	return (&locking{connection: connection{Streams: streams}, vendor: true}).addTo(cmd)
}

func (l *locking) addTo(cmd *cobra.Command) *cobra.Command {
	l.sources = &sourceFlags{}
	cmd.Flags().StringArrayVarP(&l.sources.files, "filename", "f", nil, "the `PATH` of a garboard.yaml, or of its folder")
	cmd.Flags().StringArrayVar(&l.sources.vars, "var", nil, "`NAME=VALUE` for ${vars.NAME}")
	l.format = addChoice(cmd, "output", "o", "format of the results", "text", "json")
	l.addTimeout(cmd, 10*time.Minute)
	cmd.PreRunE = func(_ *cobra.Command, args []string) error {
		return errors.Join(l.parse(args), l.sources.parseValues())
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return l.within(cmd.Context(), exitFailed, asProblems, l.run)
	}
	return cmd
}

func (l *locking) parse(args []string) error {
	paths := l.sources.files
	for _, arg := range args {
		spelledAsPath := arg == "." || arg == ".." || arg == config.FileName || strings.ContainsAny(arg, `/\`)
		if l.update && (!spelledAsPath || listAt(arg) == "") {
			l.moving = append(l.moving, arg)
		} else {
			paths = append(paths, arg)
		}
	}
	switch {
	case len(paths) > 1:
		return errors.New("a lock belongs to one " + config.FileName + "; give one PATH")
	case len(paths) == 1 && listAt(paths[0]) == "":
		return fmt.Errorf("%s is not a %s and holds none; only a list has a lock", paths[0], config.FileName)
	case len(paths) == 0 && listAt(".") == "":
		return errors.New("there is no " + config.FileName + " here; name its folder, as in `-f PATH`")
	}
	return l.sources.parsePaths(paths)
}

func (l *locking) run(ctx context.Context) error {
	list := l.sources.paths[0].Path
	sources, problems := l.everySource(ctx, list)
	before, unreadable := lock.Open(ctx, filepath.Dir(list))
	if len(problems) == 0 {
		problems = l.checkMoving(sources)
	}
	problems = append(problems, unreadable...)
	if len(problems) > 0 {
		return problems
	}
	update := &lock.Update{From: before, Servers: &fetch.Fetcher{}, Moves: func(addon string) bool {
		return l.update && (len(l.moving) == 0 || slices.Contains(l.moving, addon))
	}}
	if problems := pinAll(ctx, update, sources); len(problems) > 0 {
		return problems
	}
	if err := update.Save(ctx, l.vendor); err != nil {
		return diag.Problems{{Message: "writing the lock: " + err.Error(), Hint: "Check that the folder can be written and has room."}}
	}
	return l.show(before, update.Pins())
}

// everySource returns the add-ons of a list, once for each environment that has them.
func (l *locking) everySource(ctx context.Context, name string) (sources []addon.Source, _ diag.Problems) {
	lists, problems := config.LoadEvery(ctx, name, l.sources.listOptions())
	for _, list := range lists {
		sources = append(sources, addon.Listed(list.Entries)...)
	}
	return sources, problems
}

func (l *locking) checkMoving(sources []addon.Source) (problems diag.Problems) {
	var names []string
	for _, s := range sources {
		names = append(names, s.Name)
	}
	for _, name := range l.moving {
		if slices.Contains(names, name) {
			continue
		}
		hint := "After --update come the names of add-ons. Give another list with -f."
		if meant := phrase.Closest(name, names); meant != "" {
			hint = fmt.Sprintf("Did you mean %q?", meant)
		}
		problems = append(problems, diag.Problem{Message: fmt.Sprintf("the list has no add-on %q", name), Hint: hint})
	}
	return problems
}

// pinAll fetches the add-ons side by side, and the variants of one in turn, so that they get one answer to one request.
func pinAll(ctx context.Context, update *lock.Update, sources []addon.Source) (all diag.Problems) {
	variants := map[string][]int{}
	for i, s := range sources {
		variants[s.Name] = append(variants[s.Name], i)
	}
	problems := make([]diag.Problems, len(sources))
	var wg sync.WaitGroup
	for name, indexes := range variants {
		wg.Go(func() {
			for _, i := range indexes {
				problems[i] = sources[i].Fetch(ctx, update.For(name))
			}
		})
	}
	wg.Wait()
	all.Note(slices.Concat(problems...)...)
	return all
}

func (l *locking) show(before *lock.Lock, pins lock.Pins) error {
	changes := lock.Changes(before.Pins, pins)
	if l.format.value == "json" {
		return l.written(report.LockJSON(l.Out, changes), exitFailed)
	}
	out := printer(l.Out)
	for _, change := range changes {
		out.Line("%s", change)
	}
	count := phrase.Count(len(slices.Concat(slices.Collect(maps.Values(pins))...)), "source")
	if before.Exists && len(changes) == 0 {
		out.Line("%s is unchanged, and pins %s.", before.File(), count)
	} else {
		out.Line("%s pins %s.", before.File(), count)
	}
	if len(pins) > 0 && (l.vendor || before.Vendored) {
		out.Line("%s holds a copy of each.", before.Vendor())
	}
	return nil
}

// findLock gives an entry the lock of the outermost list that has one, among its own and those that include it.
func (l *loading) findLock(ctx context.Context, f *sourceFlags, e config.Entry) {
	for _, list := range slices.Backward(e.Shared.Lists) {
		if pins := l.openLock(ctx, f, list.Dir); pins.Exists {
			l.locks[e.Name] = pins
			return
		}
	}
}

// openLock reads the lock of a folder once.
func (l *loading) openLock(ctx context.Context, f *sourceFlags, dir string) *lock.Lock {
	if pins := l.lockIn[dir]; pins != nil {
		return pins
	}
	if f.reading != nil {
		f.reading(filepath.Join(dir, lock.FileName))
	}
	pins, problems := lock.Open(ctx, dir)
	if pins.Vendored && !pins.Exists {
		problems.Note(diag.Problem{
			Pos: diag.Position{File: pins.File()}, Message: "the lock is missing, so " + lock.VendorName + " cannot be used", Hint: "Restore it, or run `garboard vendor`.",
		})
	}
	l.Errors = append(l.Errors, problems...)
	l.lockIn[dir] = pins
	return pins
}

func (l *loading) provider(s addon.Source) fetch.Provider {
	if pins, locked := l.locks[s.Name]; locked {
		return pins.For(s.Name, &fetch.Fetcher{})
	}
	return &fetch.Fetcher{}
}
