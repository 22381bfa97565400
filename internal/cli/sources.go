package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/origin"
	"garboard.dev/garboard/internal/source"
)

// sourceFlags say which add-ons to read, and with what values.
type sourceFlags struct {
	files, vars, facts       []string
	name, clusterName, dnsIP string
	environment              string
	only                     []string

	settings addon.Settings
	// paths holds a source for each PATH. One that is a list has no name.
	paths []addon.Source
	stdin io.Reader
	// reading, if set, is told of each file before it is read.
	reading func(path string)
}

const stdinName = "<stdin>"

func addSourceFlags(cmd *cobra.Command) *sourceFlags {
	f := &sourceFlags{}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "a `PATH`, as with kubectl")
	flags.StringVar(&f.name, "name", "", "the add-on's name, for a single PATH (default: its base name)")
	f.addListFlags(cmd)
	flags.StringArrayVar(&f.vars, "var", nil, "`NAME=VALUE` for ${vars.NAME}")
	flags.StringArrayVar(&f.facts, "fact", nil, "`NAME=VALUE` for ${cluster.NAME}, in place of discovery")
	flags.StringVar(&f.clusterName, "cluster-name", "", "the value of ${cluster.name}")
	flags.StringVar(&f.dnsIP, "dns-ip", "", "the value of ${cluster.dnsIP}, which apply reserves (default: the `IP` that the kubelet's configuration or the DNS Service has, or else the tenth of the Service range)")
	flags.StringVar(&f.settings.Overrides.APIEndpoint, "api-endpoint", "", "`HOST:PORT` at which nodes reach the API server, or \"kubeconfig\" for the address in use")
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		f.stdin = cmd.InOrStdin()
		return errors.Join(f.parsePaths(slices.Concat(f.files, args)), f.parseValues())
	}
	return f
}

func (f *sourceFlags) parsePaths(paths []string) error {
	switch {
	case len(paths) == 0 && listAt(".") == "":
		if _, err := os.Stat("garboard.yml"); err == nil {
			return errors.New("there is a garboard.yml here, but only " + config.FileName + " lists add-ons; rename it")
		}
		return errors.New("there is no " + config.FileName + " here; name a file or folder of manifests, or - for standard input")
	case len(paths) == 0:
		paths = []string{"."}
	case f.name != "" && len(paths) > 1:
		return errors.New("--name names a single add-on; give one PATH, or leave it out")
	}
	for _, path := range paths {
		var s addon.Source
		s.Path = listAt(path)
		var err error
		if s.Path == "" {
			s, err = f.single(path)
		} else if f.name != "" {
			err = fmt.Errorf("%s names its add-ons itself; leave --name out", s.Path)
		}
		if err != nil {
			return err
		}
		f.paths = append(f.paths, s)
	}
	return nil
}

var remoteAddress = regexp.MustCompile(`^(https?|oci|ssh)://`)

func (f *sourceFlags) single(path string) (s addon.Source, err error) {
	if remoteAddress.MatchString(path) {
		// The address is not quoted, because it may hold a password.
		return s, errors.New("a PATH is a local file or folder; list a remote source in garboard.yaml, as in `source: {url: ADDRESS}`")
	}
	s.Name = cmp.Or(f.name, nameOf(path))
	s.Path = path
	if path == "-" {
		s.Path = stdinName
		s.Files = []manifest.File{{Name: stdinName}}
	}
	s.Origin = origin.Origin{Source: locate(path), Named: f.name != ""}
	if s.Name == "" {
		return s, fmt.Errorf("%s needs --name, which says what add-on it is", s.Path)
	}
	if !config.ValidName(s.Name) {
		return s, fmt.Errorf("%q cannot name an add-on; pass --name with at most %d printable characters", s.Name, config.MaxName)
	}
	if i := slices.IndexFunc(f.paths, func(other addon.Source) bool { return other.Name == s.Name }); i >= 0 {
		return s, fmt.Errorf("%s and %s would both be add-on %s; rename one, or apply it by itself with --name", f.paths[i].Path, path, s.Name)
	}
	return s, nil
}

func locate(path string) origin.Location {
	switch {
	case path == "-":
		return origin.Stream()
	case source.StandsForFolder(filepath.Base(path)):
		return origin.Of(filepath.Dir(path))
	}
	return origin.Of(path)
}

// listAt returns the garboard.yaml that path is or holds, or "".
func listAt(path string) string {
	if filepath.Base(path) != config.FileName {
		path = filepath.Join(path, config.FileName)
		if _, err := os.Lstat(path); err != nil {
			return ""
		}
	}
	return path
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
	if source.StandsForFolder(filepath.Base(path)) {
		return filepath.Base(filepath.Dir(path))
	}
	base := filepath.Base(path)
	if err == nil && info.IsDir() {
		return base
	}
	return strings.TrimSuffix(base, filepath.Ext(base))
}

// read reads the lists and fetches what is remote. All errors come together.
func (l *loading) read(ctx context.Context, f *sourceFlags) {
	for _, s := range f.paths {
		if s.Name == "" {
			l.addList(ctx, s.Path, f)
			continue
		}
		if s.Files != nil && f.stdin != nil {
			var problems diag.Problems
			s.Files[0].Data, problems = source.ReadStream(ctx, stdinName, f.stdin)
			f.stdin = nil
			l.Errors = append(l.Errors, problems...)
		}
		l.add(s)
	}
	l.choose(f)
	problems := make([]diag.Problems, len(l.sources))
	var wg sync.WaitGroup
	for i := range l.sources {
		l.sources[i].Reading = f.reading
		wg.Go(func() { problems[i] = l.sources[i].Fetch(ctx, l.provider(l.sources[i])) })
	}
	wg.Wait()
	l.Errors = append(l.Errors, slices.Concat(problems...)...)
}

func (l *loading) add(s addon.Source) {
	if _, taken := l.policies[s.Name]; taken {
		l.Fail(s.Position(), "another PATH also has an add-on named "+s.Name, "Rename one of them.")
		return
	}
	s.Keys = l.keys
	policy, problems := s.Policy()
	l.sources = append(l.sources, s)
	l.policies[s.Name] = policy
	l.Errors = append(l.Errors, problems...)
}

func (f *sourceFlags) parseValues() (err error) {
	f.settings.Vars, err = pairs("--var", f.vars)
	if err != nil {
		return err
	}
	f.settings.Overrides.Facts, err = pairs("--fact", f.facts)
	if err != nil {
		return err
	}
	for name, value := range map[string]string{"name": f.clusterName, "dnsIP": f.dnsIP} {
		if _, stated := f.settings.Overrides.Facts[name]; !stated && value != "" {
			f.settings.Overrides.Facts[name] = value
		}
	}
	return f.settings.Overrides.Check()
}

func pairs(flag string, given []string) (map[string]string, error) {
	values := map[string]string{}
	for i, pair := range given {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("%s number %d is not NAME=VALUE", flag, i+1) // It may be a password.
		}
		values[name] = value
	}
	return values, nil
}
