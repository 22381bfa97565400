package addon

import (
	"path/filepath"
	"slices"

	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/variables"
)

// Listed returns the add-ons of a list, but for those that are disabled.
func Listed(entries []config.Entry) []Source {
	var names, disabled []string
	for _, e := range entries {
		names = append(names, e.Name)
		if e.Disabled {
			disabled = append(disabled, e.Name)
		}
	}
	sources := make([]Source, len(entries))
	for i, e := range entries {
		path := e.Source.Path
		if path != "" && !filepath.IsAbs(path) {
			path = filepath.Join(e.Dir(), path)
		}
		sources[i] = Source{Spec: render.Spec{Addon: e.Addon, Path: path, BaseDir: e.Dir(), At: e.At}, Shared: e.Shared, List: names}
	}
	return without(sources, disabled)
}

// EnabledOn returns those of a set's add-ons that are enabled on a cluster, of which these facts are known.
// One for which that cannot be told fails to load: to leave it out could delete it.
func EnabledOn(sources []Source, facts map[string]string) []Source {
	sources = slices.Clone(sources)
	var disabled []string
	for i, s := range sources {
		enabled, err := variables.Early(s.Shared, variables.Level{Stated: s.Vars, From: s.VarsFrom}, variables.Stated(facts, true)).Enabled(s.Enabled)
		if err != nil {
			sources[i].Spoil(diag.Problems{diag.From(err).Within(s.Position("enabled"), "")})
		} else if !enabled {
			disabled = append(disabled, s.Name)
		}
	}
	return without(sources, disabled)
}

// without takes add-ons out of a list, as if they had never been in it.
func without(sources []Source, names []string) []Source {
	if len(names) == 0 {
		return sources
	}
	gone := func(name string) bool { return slices.Contains(names, name) }
	sources = slices.DeleteFunc(sources, func(s Source) bool { return gone(s.Name) })
	for i, s := range sources {
		sources[i].List = slices.DeleteFunc(slices.Clone(s.List), gone)
		sources[i].DependsOn = slices.DeleteFunc(slices.Clone(s.DependsOn), gone)
		sources[i].Disabled = names
	}
	return sources
}
