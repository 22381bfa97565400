package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/origin"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/variables"
)

func (f *sourceFlags) addListFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.environment, "env", "", "the `NAME` of the environment in garboard.yaml")
	cmd.Flags().StringSliceVar(&f.only, "only", nil, "take only the add-ons of this `NAME`, and leave the rest as they are")
	// This is the one hook that runs before the kubeconfig is read.
	cmd.Args = func(cmd *cobra.Command, args []string) error { return f.useContext(cmd, slices.Concat(f.files, args)) }
	_ = cmd.RegisterFlagCompletionFunc("env", f.completeFromLists(func(list *config.List) []string { return list.Environments }))
	_ = cmd.RegisterFlagCompletionFunc("only", f.completeFromLists(func(list *config.List) (names []string) {
		for _, e := range list.Entries {
			names = append(names, e.Name)
		}
		return names
	}))
}

func (f *sourceFlags) listOptions() config.Options {
	return config.Options{Environment: f.environment, Vars: f.settings.Vars, Facts: f.settings.Overrides.Facts, Reading: f.reading}
}

// peek returns the sound lists among paths. The command itself reports what is wrong with the others, and with the flags.
func (f *sourceFlags) peek(ctx context.Context, paths []string) (lists []*config.List) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	_ = f.parseValues()
	for _, path := range paths {
		if name := listAt(path); name != "" {
			list, _ := config.Load(ctx, name, f.listOptions())
			lists = append(lists, list)
		}
	}
	return slices.DeleteFunc(lists, func(list *config.List) bool { return list == nil })
}

func (f *sourceFlags) completeFromLists(names func(*config.List) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (all []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, list := range f.peek(cmd.Context(), slices.Concat(f.files, args)) {
			all = append(all, names(list)...)
		}
		return all, cobra.ShellCompDirectiveNoFileComp
	}
}

// useContext takes the environment's context, unless a flag says which cluster is meant.
func (f *sourceFlags) useContext(cmd *cobra.Command, paths []string) error {
	flags := cmd.Flags()
	if flags.Changed("env") && f.environment == "" {
		return needsValue(flags.Lookup("env"))
	}
	if flags.Changed("only") && (len(f.only) == 0 || slices.Contains(f.only, "")) {
		return needsValue(flags.Lookup("only"))
	}
	if flags.Lookup("context") == nil || flags.Changed("context") || flags.Changed("server") {
		return nil
	}
	var chosen string
	for _, list := range f.peek(cmd.Context(), paths) {
		if chosen != "" && list.Context != "" && list.Context != chosen {
			return fmt.Errorf("the lists name two contexts for environment %s, %s and %s; apply them one by one, or pass --context", list.Environment, chosen, list.Context)
		}
		if list.Context != "" {
			chosen = list.Context
		}
	}
	return flags.Lookup("context").Value.Set(chosen)
}

func (l *loading) addList(ctx context.Context, path string, f *sourceFlags) {
	list, findings := config.Load(ctx, path, f.listOptions())
	l.Add(findings)
	if list == nil {
		return
	}
	known := len(l.Errors)
	for _, e := range list.Entries {
		l.findLock(ctx, f, e)
		if e.Disabled {
			l.disabled = append(l.disabled, disabledEntry{e, list.Environment})
		}
	}
	if len(l.Errors) > known {
		return // Nothing is fetched past a lock that cannot be used.
	}
	l.lists = append(l.lists, list)
	place := origin.Of(filepath.Dir(path))
	for _, s := range addon.Listed(list.Entries) {
		s.Origin.List, s.Environment = place, list.Environment
		if s.Path != "" {
			s.Origin.Source = locate(s.Path)
		}
		l.add(s)
	}
	l.reserved = append(l.reserved, addon.Addresses(list.ReserveIPs)...)
}

// choose checks --env against all the lists, and sets aside what --only leaves out.
func (l *loading) choose(f *sourceFlags) {
	if len(l.Errors) == 0 {
		l.checkChoice(f)
	}
	if len(f.only) > 0 {
		named := func(s addon.Source) bool { return slices.Contains(f.only, s.Name) }
		l.leftOut = slices.DeleteFunc(slices.Clone(l.sources), named)
		l.sources = slices.DeleteFunc(l.sources, func(s addon.Source) bool { return !named(s) })
	}
}

func (l *loading) checkChoice(f *sourceFlags) {
	var names, disabled []string
	hasEnvironments := false
	for _, list := range l.lists {
		hasEnvironments = hasEnvironments || list.Environment != ""
		for _, e := range list.Entries {
			if e.Disabled {
				disabled = append(disabled, e.Name)
			}
		}
	}
	if f.environment != "" && f.environment != variables.DefaultEnvironment && !hasEnvironments {
		l.Errors.Note(variables.NoSuchEnvironment(f.environment, nil).WithHint("Define it under environments in garboard.yaml, or leave --env out."))
	}
	for _, s := range l.sources {
		names = append(names, s.Name)
	}
	if len(names) == 0 && len(f.only) == 0 {
		l.Fail(diag.Position{}, "no add-on is enabled", "Check --env, and the variables that enabled names.")
	}
	for _, name := range f.only {
		switch meant := phrase.Closest(name, names); {
		case slices.Contains(names, name):
		case slices.Contains(disabled, name):
			l.Fail(diag.Position{}, "--only names add-on "+name+", which is not enabled", "Check --env, and the variables that enabled names.")
		case meant != "":
			l.Fail(diag.Position{}, fmt.Sprintf("--only names %q, which is no add-on here", name), fmt.Sprintf("Did you mean %q?", meant))
		default:
			l.Fail(diag.Position{}, fmt.Sprintf("--only names %q, which is no add-on here", name), "The add-ons are "+phrase.Some(names, 20)+".")
		}
	}
}
