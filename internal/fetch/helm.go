package fetch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"garboard.dev/garboard/api/v1alpha1"
)

// Helm's repo and getter packages take no context, keep a cache of their own
// and link a WebAssembly runtime. This uses only its rules for paths and versions.

const maxIndex = 256 << 20

func (a *attempt) helm(ctx context.Context, s v1alpha1.HelmSource) (Fetched, error) {
	var e entry
	var err error
	if strings.HasPrefix(s.Repo, "oci://") {
		e, err = a.ociChart(ctx, strings.TrimRight(s.Repo, "/")+"/"+s.Chart, s.Version)
	} else {
		e, err = a.classicChart(ctx, s)
	}
	if err != nil {
		return Fetched{}, err
	}
	if _, err := os.Stat(filepath.Join(e.root, e.Start, "Chart.yaml")); err != nil {
		return Fetched{}, &Error{Message: "this is not a Helm chart", Hint: "Use an oci source for other artifacts."}
	}
	// The chart's folder has its name, so its files read as REPO/CHART/FILE.
	return e.fetched(strings.TrimRight(label(s.Repo), "/"), "")
}

// ociChart takes a version, a range, or a digest with or without a version before it.
func (a *attempt) ociChart(ctx context.Context, address, version string) (entry, error) {
	repo, err := a.repository(ctx, address, helmRegistryConfig(), dockerConfig())
	if err != nil {
		return entry{}, err
	}
	_, inexact := semver.StrictNewVersion(version)
	switch _, sum, pinned := strings.Cut(version, "sha256:"); {
	case repo.Reference.Reference != "" && version == "":
		return a.artifact(ctx, repo)
	case pinned:
		version = asDigest(sum)
	case inexact != nil:
		var versions []string
		err := repo.Tags(ctx, "", func(tags []string) error {
			for _, tag := range tags {
				versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
			}
			return nil
		})
		if err != nil {
			return entry{}, repo.explain(err)
		}
		i, err := chooseVersion(versions, version)
		if err != nil {
			return entry{}, err
		}
		version = versions[i]
	}
	// A tag cannot hold a +.
	repo.Reference.Reference = strings.ReplaceAll(version, "+", "_")
	return a.artifact(ctx, repo)
}

// chooseVersion returns the index of want, or else of the newest version in that range.
func chooseVersion(versions []string, want string) (int, error) {
	if i := slices.Index(versions, want); i >= 0 && want != "" {
		return i, nil
	}
	constraint, err := semver.NewConstraint(cmp.Or(want, "*"))
	if err != nil {
		return 0, &Error{Message: fmt.Sprintf("%q is neither a version nor a range", want), Hint: `Write it as 1.2.3, ~1.2 or ">=1.2 <2".`}
	}
	var valid []*semver.Version
	for _, text := range versions {
		if v, err := semver.NewVersion(text); err == nil {
			valid = append(valid, v)
		}
	}
	slices.SortStableFunc(valid, func(a, b *semver.Version) int { return b.Compare(a) })
	var newestFirst []string
	for _, v := range valid {
		if constraint.Check(v) {
			return slices.Index(versions, v.Original()), nil
		}
		newestFirst = append(newestFirst, v.Original())
	}
	return 0, &Error{Message: fmt.Sprintf("no version matches %q", cmp.Or(want, "*")),
		Hint: "The repository has " + listing(newestFirst) + ". A pre-release matches only a range that names one."}
}

// release is one version of a chart in index.yaml.
type release struct {
	Version string   `yaml:"version"`
	Digest  string   `yaml:"digest"`
	URLs    []string `yaml:"urls"`
}

func (a *attempt) classicChart(ctx context.Context, s v1alpha1.HelmSource) (entry, error) {
	repo, err := parseHTTPS(s.Repo)
	if err != nil {
		return entry{}, err
	}
	settings := helmRepository(repo)
	if a.web.base.TLSClientConfig, err = settings.tls(); err != nil {
		return entry{}, err
	}
	a.web.logins[hostOf(repo)] = settings.login
	index := repo.JoinPath("index.yaml")
	chosen, err := a.release(ctx, index, s)
	if err != nil {
		return entry{}, err
	}
	if strings.HasPrefix(chosen.URLs[0], "oci://") {
		return a.ociChart(ctx, chosen.URLs[0], "")
	}
	chart, err := index.Parse(chosen.URLs[0])
	if err != nil {
		return entry{}, &Error{Message: "the chart's address in index.yaml is not valid", Hint: reportHint}
	}
	switch host := hostOf(chart); {
	case host == hostOf(repo):
		chart.RawQuery = cmp.Or(chart.RawQuery, repo.RawQuery)
	case settings.PassCredentialsAll:
		a.web.logins[host] = settings.login
	default:
		a.web.logins[host] = webLogin(chart)
	}
	return a.file(ctx, chart, asDigest(chosen.Digest), func(t *tree, d download) error { return d.read(t.unpackChart) })
}

// release finds the source's chart in the index. It has an address.
func (a *attempt) release(ctx context.Context, index *url.URL, s v1alpha1.HelmSource) (release, error) {
	d, err := a.get(ctx, index, "", http.Header{"Accept-Encoding": {"gzip"}})
	if err != nil {
		return release{}, err
	}
	var releases []release
	if err := d.read(func(r io.Reader) (err error) { releases, err = readIndex(r, s.Chart); return err }); err != nil {
		return release{}, err
	}
	versions := make([]string, len(releases))
	for i, r := range releases {
		versions[i] = r.Version
	}
	i, err := chooseVersion(versions, s.Version)
	if err != nil {
		return release{}, err
	}
	if len(releases[i].URLs) == 0 {
		return release{}, &Error{Message: fmt.Sprintf("index.yaml gives no address for version %q", versions[i]), Hint: reportHint}
	}
	return releases[i], nil
}

// readIndex decodes one chart's releases only, so that a fault in another's does no harm.
func readIndex(r io.Reader, chart string) ([]release, error) {
	r, err := inflate(r)
	if err != nil {
		return nil, damaged(err)
	}
	data, err := io.ReadAll(io.LimitReader(r, maxIndex+1))
	if err != nil {
		return nil, damaged(err)
	} else if len(data) > maxIndex {
		return nil, tooLarge("index.yaml", maxIndex)
	}
	var index struct {
		Entries map[string]yaml.Node `yaml:"entries"`
	}
	invalid := &Error{Message: "index.yaml is not the index of a Helm repository", Hint: "Give the address that `helm repo add` takes."}
	if yaml.Unmarshal(data, &index) != nil || index.Entries == nil {
		return nil, invalid
	}
	node, ok := index.Entries[chart]
	if !ok {
		return nil, &Error{Message: "the repository has no such chart", Hint: "It has " + listing(slices.Sorted(maps.Keys(index.Entries))) + "."}
	}
	var releases []release
	if node.Decode(&releases) != nil {
		return nil, invalid
	}
	return releases, nil
}
