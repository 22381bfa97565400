package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/source"
	"garboard.dev/garboard/internal/variables"
)

// Options are what a command line adds to a list.
type Options struct {
	// Environment is empty for the default one.
	Environment string
	Vars, Facts map[string]string
	// Reading, if set, is told of each file before it is read.
	Reading func(path string)
}

// List is a garboard.yaml with all that it includes, in one environment.
type List struct {
	// Entries have the variables in their sources filled in, unless they are Disabled.
	Entries    []Entry
	ReserveIPs []string
	// Environments names all that are defined. If there are any, Environment is the one in use, and Context its context.
	Environments         []string
	Environment, Context string
}

// Entry is an add-on of a list.
type Entry struct {
	v1alpha1.Addon
	Shared   variables.Shared
	Disabled bool

	file  *File
	index int
	// scope is kept for Enable.
	scope *variables.Scope
}

// Dir is what the entry's paths are relative to.
func (e Entry) Dir() string { return filepath.Dir(e.file.name) }

// At returns the position of one of the entry's fields.
func (e Entry) At(field ...string) diag.Position {
	return e.file.At(slices.Concat(addonPath(e.index), field)...)
}

// Entries returns the file's own add-ons, as they are written.
func (f *File) Entries() []Entry { return f.entriesWith(shared([]*File{f}, f.Environment)) }

func (f *File) entriesWith(s variables.Shared) []Entry {
	entries := make([]Entry, len(f.Addons.Addons))
	for i, addon := range f.Addons.Addons {
		entries[i] = Entry{Addon: addon, Shared: s, file: f, index: i}
	}
	return entries
}

// shared takes a file and those that include it, from the innermost.
func shared(files []*File, environment string) variables.Shared {
	s := variables.Shared{Environment: environment, Environments: map[string][]variables.Level{}}
	for _, f := range files {
		dir := filepath.Dir(f.name)
		s.Lists = append(s.Lists, variables.Level{Stated: f.Vars, Files: f.VarsFiles, From: f.VarsFrom, Dir: dir})
		for name, e := range f.Environments {
			s.Environments[name] = append(s.Environments[name], variables.Level{Stated: e.Vars, Files: e.VarsFiles, From: e.VarsFrom, Dir: dir})
		}
	}
	return s
}

// loader is the state of one Load.
type loader struct {
	Options
	diag.Findings
	ctx  context.Context
	list List
	// anyCluster keeps the add-ons that a fact switches on or off.
	anyCluster bool
	// files holds all that have been read, each before those that it includes, and seen their real paths.
	files []*File
	seen  map[string]bool
}

// Load reads a garboard.yaml and the lists that it includes. The List is nil if there is an error.
func Load(ctx context.Context, name string, opts Options) (*List, diag.Findings) {
	l := &loader{Options: opts, ctx: ctx}
	list := l.load(name)
	return list, l.Findings
}

// LoadEvery is Load for each environment, with every add-on that some cluster may get.
func LoadEvery(ctx context.Context, name string, opts Options) (lists []*List, problems diag.Problems) {
	names := []string{variables.DefaultEnvironment}
	for i := 0; i < len(names); i++ {
		opts.Environment = names[i]
		l := &loader{Options: opts, ctx: ctx, anyCluster: true}
		if list := l.load(name); list != nil {
			lists = append(lists, list)
		}
		defined := l.environments()
		for _, other := range defined {
			if !slices.Contains(names, other) {
				names = append(names, other)
			}
		}
		// A list may leave variables to its environments, and then cannot be used without one.
		implied := len(defined) > 0 && !slices.Contains(defined, opts.Environment)
		for _, problem := range l.Errors {
			if !implied || problem.Remedy.Kind != diag.DefineVariable {
				problems.Note(problem)
			}
		}
	}
	return lists, problems
}

func (l *loader) load(name string) *List {
	l.seen = map[string]bool{}
	l.Environment = cmp.Or(l.Environment, variables.DefaultEnvironment)
	for _, step := range []func(){
		func() { l.read(name, nil) },
		l.pickEnvironment,
		l.checkTogether,
		l.resolve,
	} {
		step()
		if len(l.Errors) > 0 {
			return nil
		}
	}
	return &l.list
}

func (l *loader) readFile(name string) ([]byte, error) {
	data, err := (&source.Tree{Reading: l.Reading}).Read(l.ctx, name)
	if err != nil {
		return nil, new(source.Unreadable(name, err))
	}
	return data, nil
}

func (l *loader) scope(s variables.Shared, own variables.Level) *variables.Scope {
	// Whether the list has this environment is known only once all its files are read.
	if s.Environments[l.Environment] == nil {
		s.Environments[l.Environment] = []variables.Level{}
	}
	// Labels are those of the Cluster that has the stated name, so without a name there are none to find.
	scope := variables.Early(s, own, variables.Stated(l.Facts, l.Facts["name"] == "" && !l.anyCluster))
	scope.Given, scope.Read = l.Vars, l.readFile
	return scope
}

func (l *loader) read(name string, includers []*File) {
	data, err := l.readFile(name)
	if err != nil {
		l.Errors.Note(diag.From(err))
		return
	}
	resolved, _ := source.RealPath(name)
	l.seen[resolved] = true
	file, findings := parse(name, data, len(includers) > 0)
	l.Add(findings)
	if file == nil {
		return
	}
	l.files = append(l.files, file)
	chain := append([]*File{file}, includers...)
	s := shared(chain, l.Environment)
	scope := l.scope(s, variables.Level{})
	for i, included := range file.Include {
		l.include(included, file.At(path{"include"}.index(i)...), scope, chain)
	}
	l.list.Entries = append(l.list.Entries, file.entriesWith(s)...)
	l.list.ReserveIPs = append(l.list.ReserveIPs, file.ReserveIPs...)
}

func (l *loader) include(included v1alpha1.File, at diag.Position, scope *variables.Scope, chain []*File) {
	name, err := scope.Values().Expand(included.Path)
	if err != nil {
		l.Errors.Note(diag.From(err).Within(at, ""))
		return
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(at.File), name)
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		name = filepath.Join(name, FileName)
	}
	_, err = l.readFile(name)
	resolved, _ := source.RealPath(name)
	switch {
	case err != nil && included.Optional && diag.From(err).Code == diag.NoSuchFile:
	case err != nil:
		l.Errors.Note(diag.From(err).Within(at, name+": "))
	case l.seen[resolved]:
		l.Fail(at, name+" is part of this list already", "Include each list once, and none within itself.")
	default:
		l.read(name, chain)
	}
}

func (l *loader) environments() (names []string) {
	for _, f := range l.files {
		names = slices.AppendSeq(names, maps.Keys(f.Environments))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *loader) pickEnvironment() {
	defined := l.environments()
	if len(defined) == 0 {
		return
	}
	for _, f := range l.files {
		l.list.Context = cmp.Or(l.list.Context, f.Environments[l.Environment].Context)
	}
	l.list.Environments, l.list.Environment = defined, l.Environment
	if !slices.Contains(defined, l.Environment) && l.Environment != variables.DefaultEnvironment {
		l.Errors.Note(variables.NoSuchEnvironment(l.Environment, l.list.Environments).Within(l.files[0].At("environments"), ""))
	}
}

// checkTogether has the checks that no single file can answer.
func (l *loader) checkTogether() {
	if len(l.files[0].Include) == 0 {
		return
	}
	if len(l.list.Entries) == 0 {
		l.Fail(l.files[0].At("include"), "the file and those that it includes list no add-on", noAddonHint)
	}
	first := map[string]Entry{}
	for _, e := range l.list.Entries {
		if other, taken := first[e.Name]; taken {
			l.Fail(e.At("name"), fmt.Sprintf("the name %.100q is taken by the add-on at %s", e.Name, other.At("name")), "Rename one of them.")
		}
		first[e.Name] = e
	}
	checkDependencies(l.list.Entries, nil, func(e Entry, at path, message, hint string) { l.Fail(e.file.At(at...), message, hint) })
}

func (l *loader) resolve() {
	for i := range l.list.Entries {
		e := &l.list.Entries[i]
		scope := l.scope(e.Shared, e.Own())
		enabled, err := scope.Enabled(e.Enabled)
		if err != nil && l.anyCluster && diag.From(err).Code == diag.TooEarly {
			enabled, err = true, nil
		}
		e.Disabled = !enabled
		if e.Disabled {
			e.scope = scope
		}
		if err != nil {
			l.Errors.Note(diag.From(err).Within(e.At("enabled"), ""))
		} else if enabled {
			l.Errors.Note(scope.Check()...)
			l.Errors.Note(e.resolveSource(scope)...)
		}
	}
}
