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

// maxIndex is low because a parsed index takes many times its size in memory.
const maxIndex = 64 << 20

// pin is the version of a chart that is wanted, or was found. Either part may be empty.
type pin struct{ version, digest string }

// parsePin takes a version or a range, which @sha256:HEX may follow.
func parsePin(text string) pin {
	version, sum, ok := strings.Cut(text, "sha256:")
	if !ok {
		return pin{version: text}
	}
	return pin{strings.TrimSuffix(version, "@"), "sha256:" + strings.ToLower(sum)}
}

func (a *attempt) helm(ctx context.Context, s v1alpha1.Source) (Fetched, error) {
	helm := *s.Helm
	get := a.classicChart
	if strings.HasPrefix(helm.Repo, "oci://") {
		get = a.ociChart
	}
	e, version, err := get(ctx, helm.Repo, helm.Chart, parsePin(helm.Version))
	if err != nil {
		return Fetched{}, err
	}
	if _, err := os.Stat(filepath.Join(e.root, e.Start, "Chart.yaml")); err != nil {
		return Fetched{}, &Error{Message: "this is not a Helm chart", Hint: "Use an oci source for other artifacts."}
	}
	helm.Version, s.Helm = version+"@"+e.digest, &helm
	// The chart's folder has its name, so its files read as REPO/CHART/FILE.
	return e.fetched(s, strings.TrimRight(label(helm.Repo), "/"), "")
}

// ociChart returns a chart and its version. If chart is empty, address names it.
func (a *attempt) ociChart(ctx context.Context, address, chart string, want pin) (entry, string, error) {
	repo, err := a.repository(ctx, strings.TrimSuffix(strings.TrimRight(address, "/")+"/"+chart, "/"), true)
	if err != nil {
		return entry{}, "", err
	}
	// A tag cannot hold a +, so Helm writes _.
	tag := strings.ReplaceAll(want.version, "+", "_")
	if _, inexact := semver.StrictNewVersion(want.version); inexact != nil && want.digest == "" && (tag != "" || repo.Reference.Reference == "") {
		if tag, err = repo.chooseTag(ctx, want.version); err != nil {
			return entry{}, "", err
		}
	}
	repo.Reference.Reference = cmp.Or(want.digest, tag, repo.Reference.Reference)
	e, err := a.artifact(ctx, repo)
	return e, strings.ReplaceAll(tag, "_", "+"), err
}

func (r repository) chooseTag(ctx context.Context, want string) (string, error) {
	var versions []string
	err := r.Tags(ctx, "", func(tags []string) error {
		for _, tag := range tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		return nil
	})
	if err != nil {
		return "", r.explain(err)
	}
	i, err := chooseVersion(versions, want)
	if err != nil {
		return "", err
	}
	return strings.ReplaceAll(versions[i], "+", "_"), nil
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

// classicChart returns a chart and its version.
func (a *attempt) classicChart(ctx context.Context, address, chart string, want pin) (entry, string, error) {
	// With a record under the chart's name, a pinned chart needs no index.
	name := fmt.Sprintf("chart %q in %s", chart, address)
	if e, ok := a.cache.lookup(key{name, want.digest}); ok {
		return e, want.version, nil
	}
	repo, err := parseHTTPS(address)
	if err != nil {
		return entry{}, "", err
	}
	settings := a.access.helmRepository(repo)
	if err := settings.secure(a.web.base.TLSClientConfig); err != nil {
		return entry{}, "", err
	}
	a.web.logins[hostOf(repo)] = settings.login
	chosen, err := a.release(ctx, repo, chart, want.version)
	if err != nil {
		return entry{}, "", err
	}
	var e entry
	if link := chosen.URLs[0]; strings.HasPrefix(link, "oci://") {
		e, _, err = a.ociChart(ctx, link, "", pin{digest: want.digest})
	} else {
		e, err = a.packagedChart(ctx, repo, settings, link, cmp.Or(want.digest, asDigest(chosen.Digest)))
	}
	if err != nil {
		return entry{}, "", err
	}
	return e, chosen.Version, a.remember(key{name, e.digest}, e)
}

// packagedChart downloads what a link in the index leads to.
func (a *attempt) packagedChart(ctx context.Context, repo *url.URL, settings helmSettings, link, digest string) (entry, error) {
	chart, err := repo.JoinPath("index.yaml").Parse(link)
	if err != nil {
		return entry{}, &Error{Message: "the chart's address in index.yaml is not valid", Hint: reportHint}
	}
	switch host := hostOf(chart); {
	case host == hostOf(repo):
		chart.RawQuery = cmp.Or(chart.RawQuery, repo.RawQuery)
	case settings.PassCredentialsAll:
		a.web.logins[host] = settings.login
	default:
		a.web.logins[host] = a.access.webLogin(chart)
	}
	return a.file(ctx, chart, digest, func(t *tree, d download) error { return d.read(t.unpackChart) })
}

// release finds a chart in the index. It has an address.
func (a *attempt) release(ctx context.Context, repo *url.URL, chart, version string) (release, error) {
	d, err := a.get(ctx, repo.JoinPath("index.yaml"), "", http.Header{"Accept-Encoding": {"gzip"}})
	if err != nil {
		return release{}, err
	}
	var releases []release
	if err := d.read(func(r io.Reader) (err error) { releases, err = readIndex(r, chart); return err }); err != nil {
		return release{}, err
	}
	versions := make([]string, len(releases))
	for i, r := range releases {
		versions[i] = r.Version
	}
	i, err := chooseVersion(versions, version)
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
