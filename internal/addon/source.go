package addon

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/origin"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/render/helm"
	"garboard.dev/garboard/internal/sops"
	"garboard.dev/garboard/internal/variables"
	"garboard.dev/garboard/internal/work"
)

// Source is one add-on, and where its files are. A remote one has no Path until it is fetched.
type Source struct {
	render.Spec
	// Shared is the variables of the list that it comes from.
	Shared variables.Shared
	// List names the add-ons of that list, and Disabled those that are left out of it.
	List, Disabled []string
	// Environment is the one that the command line has picked, if the list has any.
	Environment string
	// Origin is set for an add-on of the command line.
	Origin origin.Origin
	// Keys, if set, open the files that SOPS has encrypted.
	Keys *sops.Keys
	// Secret is set if the files come from a Secret, and is known only to its readers. All in them but names is masked.
	Secret string

	// Screen, if set, decides which facts and variables it is rendered with.
	Screen Screen

	// version is what a remote source was pinned to. Stored is set in place of files.
	version string
	stored  *stored
	// lease keeps a fetched source in the cache: it is rendered again for as long as it is applied.
	lease fetch.Lease
	// loaded is the outcome for every cluster, if there is one.
	loaded *load
	// choice is set in place of files if the add-on has alternatives, and isAlternative in each of those.
	choice        *choice
	isAlternative bool
	// pool has the objects that are the same on several clusters.
	pool *plan.Pool
}

// makeCaches gives it what all copies that are made from now on will share.
func (s *Source) makeCaches() {
	s.Charts = cmp.Or(s.Charts, &helm.Cache{})
	s.pool = cmp.Or(s.pool, &plan.Pool{})
}

// Prerender loads the add-on as far as it can without a cluster, and returns its errors.
// If it asks nothing of one, every Loader will share that rendering.
func (s *Source) Prerender(ctx context.Context, settings Settings) diag.Problems {
	s.makeCaches()
	l := newAttempt(ctx, *s, settings, target{reader: discover.New(nil, nil, discover.Overrides{}), early: true}).load()
	if !l.asked {
		s.loaded = &l
	}
	return l.input.Errors(s.Name)
}

// HasChart reports whether Prerender has met a chart, in any of the add-on's alternatives.
func (s Source) HasChart() bool {
	if s.choice != nil {
		return slices.ContainsFunc(s.choice.candidates, func(c candidate) bool { return c.source.HasChart() })
	}
	return s.Charts.HasChart()
}

// Spoil makes the add-on fail to load, or wait, with at least one problem.
func (s *Source) Spoil(problems diag.Problems) {
	s.loaded = &load{input: plan.Unloaded(s.Name, problems...), spoiled: true}
	s.choice = nil
}

// Position returns the place of one of the add-on's keys in its list, or else its path.
func (s Source) Position(path ...string) diag.Position {
	if s.At == nil {
		return diag.Position{File: s.Path}
	}
	return s.At(path...)
}

// Fetch makes a remote source local, and those that the source names itself. After a problem, the source has no Path.
func (s *Source) Fetch(ctx context.Context, fetcher fetch.Provider) diag.Problems {
	s.makeCaches()
	problems := s.fetchOwn(ctx, fetcher)
	if len(problems) == 0 {
		s.Nested, problems = render.Gather(ctx, s.Spec, fetcher)
	}
	if len(problems) > 0 {
		s.Path = ""
	}
	return problems
}

func (s *Source) fetchOwn(ctx context.Context, fetcher fetch.Provider) diag.Problems {
	if s.Path != "" {
		return nil
	}
	fetched, err := fetcher.Fetch(ctx, s.Source)
	if err != nil {
		return diag.Problems{err.Within(s.Position("source"), "")}
	}
	s.Path, s.Root, s.Label, s.Source = fetched.Path, fetched.Root, fetched.Label, fetched.Pinned
	s.lease = fetched.Lease
	s.version = versionOf(fetched.Pin)
	return nil
}

// versionOf reads "REF@DIGEST", with the start of the digest, or just that where the source states no other name for it.
func versionOf(pin fetch.Pin) string {
	digest := fmt.Sprintf("%.12s", strings.TrimPrefix(pin.Digest, "sha256:"))
	if pin.Wanted == "" || strings.Contains(pin.Wanted, digest) {
		return digest
	}
	return pin.Wanted + "@" + digest
}

// Policy returns what the add-on asks of the engine.
func (s Source) Policy() (work.Policy, diag.Problems) {
	policy := work.Policy{NoPrune: isOff(s.Prune), Adopt: s.Adopt, OnConflict: s.OnConflict, PostHooksWait: s.PostHooksWait}
	policy.Writer = inventory.Writer{List: s.List, Disabled: s.Disabled, Environment: s.Environment, DependsOn: s.DependsOn, Origin: s.Origin}
	policy.Writer.Sourceless = s.stored != nil
	var problems diag.Problems
	for i, check := range s.HealthChecks {
		rule, err := health.Compile(check)
		if err != nil {
			problems = append(problems, diag.Problem{
				Pos: s.Position("healthChecks", strconv.Itoa(i)), Message: "the health check is not valid CEL: " + err.Error(), Hint: "Correct the expression.",
			})
			continue
		}
		policy.Checks = append(policy.Checks, rule)
	}
	return policy, problems
}

func isOff(option *bool) bool { return option != nil && !*option }

// Addresses parses a list's reserveIPs, which have been validated.
func Addresses(texts []string) []netip.Addr {
	var ips []netip.Addr
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil {
			ips = append(ips, ip.Unmap())
		}
	}
	return ips
}

// longestBlank is the size up to which a file is read to see whether it is blank. A shell leaves a line end or a byte order mark.
const longestBlank = 64

// blankFiles says of each file that a source has read whether it was blank.
type blankFiles map[string]bool

// note looks at a file that is about to be read, or has been.
func (f blankFiles) note(path string) {
	info, err := os.Stat(path)
	// A file such as .gitkeep is meant to be empty.
	if err != nil || !info.Mode().IsRegular() || strings.HasSuffix(path, "keep") {
		return
	}
	var data []byte
	if info.Size() <= longestBlank {
		data, err = os.ReadFile(path)
	}
	f[path] = f[path] || (data != nil && err == nil && isBlank(data))
}

// isBlank also holds for what a failed query prints.
func isBlank(data []byte) bool {
	if len(data) > longestBlank {
		return false
	}
	text, _ := manifest.DecodeText("", data) // What is not text is not blank.
	return !slices.ContainsFunc(strings.Fields(text), func(word string) bool {
		return !slices.Contains([]string{"---", "...", "null", "~"}, word)
	})
}

func (f blankFiles) list(s Source) []plan.File {
	var files []plan.File
	for _, file := range s.Files {
		files = append(files, plan.File{Key: fileKey(filepath.Base(file.Name)), Name: file.Name, Blank: isBlank(file.Data)})
	}
	for _, path := range slices.Sorted(maps.Keys(f)) {
		f.note(path) // It may have been emptied between the first look and the reading.
		file := plan.File{Name: path, Blank: f[path]}
		inSource, _ := filepath.Rel(s.Path, path)
		file.Key = fileKey(inSource)
		// A fetched source is somewhere else in each version, and the files of its list are not.
		if inRoot, fetched := strings.CutPrefix(path, s.Root); s.Root != "" && fetched {
			file.Name = s.Label + inRoot
		} else if inList, err := filepath.Rel(s.BaseDir, path); s.BaseDir != "" && err == nil && !filepath.IsLocal(inSource) {
			file.Key = fileKey("list:" + inList)
		}
		files = append(files, file)
	}
	return files
}

func fileKey(name string) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(filepath.ToSlash(name))))
}
