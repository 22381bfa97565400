package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
)

// longestName leaves room for "garboard/" in a field manager's 128 bytes.
const longestName = 100

// sourceFlags say which add-ons to read.
type sourceFlags struct {
	files []string
	name  string
	vars  []string

	sources []addon.Source
	values  facts.Values
}

func addSourceFlags(cmd *cobra.Command) *sourceFlags {
	f := &sourceFlags{}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "a `PATH`, as with kubectl")
	flags.StringVar(&f.name, "name", "", "the add-on's name, for a single PATH (default: its base name)")
	flags.StringArrayVar(&f.vars, "var", nil, "`NAME=VALUE` for ${vars.NAME}")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error { return f.parse(args, cmd.InOrStdin()) }
	return f
}

func (f *sourceFlags) parse(args []string, stdin io.Reader) error {
	paths := slices.Concat(f.files, args)
	switch {
	case len(paths) == 0:
		return errors.New("name a file or folder of manifests, or - for standard input")
	case f.name != "" && len(paths) > 1:
		return errors.New("--name names a single add-on; give one PATH, or leave it out")
	}
	for _, path := range paths {
		source := addon.Source{Name: f.name, Path: path}
		if path == "-" {
			source.Path, source.Stream = "<stdin>", stdin
		}
		if source.Name == "" {
			if source.Name = nameOf(path); source.Name == "" {
				return fmt.Errorf("%s needs --name, which says what add-on it is", source.Path)
			}
		}
		if len(source.Name) > longestName || !utf8.ValidString(source.Name) || strings.ContainsFunc(source.Name, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf("%q cannot name an add-on; pass --name with at most %d printable characters", source.Name, longestName)
		}
		if i := slices.IndexFunc(f.sources, func(s addon.Source) bool { return s.Name == source.Name }); i >= 0 {
			return fmt.Errorf("%s and %s would both be add-on %s; rename one, or apply it by itself with --name", f.sources[i].Path, path, source.Name)
		}
		f.sources = append(f.sources, source)
	}
	vars := map[string]string{}
	for i, pair := range f.vars {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return fmt.Errorf("--var number %d is not NAME=VALUE", i+1) // It may be a password.
		}
		vars[name] = value
	}
	f.values.Var = facts.Map("vars", vars)
	return nil
}

// nameOf is a file's base name without its extension, or a folder's whole base name. A stream has none.
func nameOf(path string) string {
	info, err := os.Stat(path)
	if path == "-" || (err == nil && !info.IsDir() && !info.Mode().IsRegular()) {
		return ""
	}
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	base := filepath.Base(path)
	if err == nil && info.IsDir() {
		return base
	}
	return strings.TrimSuffix(base, filepath.Ext(base))
}

func (f *sourceFlags) load(ctx context.Context, namespace string) (addon.Loaded, object.Findings) {
	return addon.Load(ctx, f.sources, namespace, f.values)
}
