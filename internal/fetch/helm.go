package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// Helm's repo and getter packages take no context, keep a cache of their own and link a
// WebAssembly runtime. So the requests are ours, and Helm reads the archive and chooses the version.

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
	// A chart's dependency may name its repository so.
	if name, isAlias := strings.CutPrefix(helm.Repo, "@"); isAlias {
		helm.Repo = a.access.helmAliases()[name]
		if helm.Repo == "" {
			return Fetched{}, &diag.Problem{Message: "no Helm repository has that name", Hint: "Write its address in Chart.yaml. On the command line, `helm repo add` does too."}
		}
	}
	get := a.classicChart
	if strings.HasPrefix(helm.Repo, "oci://") {
		get = a.ociChart
	}
	e, version, err := get(ctx, helm.Repo, helm.Chart, parsePin(helm.Version))
	if err != nil {
		return Fetched{}, err
	}
	if _, err := os.Stat(filepath.Join(e.root, e.Start, chartFile)); err != nil {
		return Fetched{}, &diag.Problem{Message: "this is not a Helm chart", Hint: "Use an oci source for other artifacts."}
	}
	return e.answer(s, version)
}

// ociChart returns a chart and its version. If chart is empty, address names it.
func (a *attempt) ociChart(ctx context.Context, address, chart string, want pin) (entry, string, error) {
	repo, err := a.repository(ctx, asTag(strings.TrimSuffix(strings.TrimRight(address, "/")+"/"+chart, "/")), true)
	if err != nil {
		return entry{}, "", err
	}
	tag := asTag(want.version)
	if want.digest == "" && (tag != "" || repo.Reference.Reference == "") {
		tag, err = repo.chooseTag(ctx, want.version)
		if err != nil {
			return entry{}, "", err
		}
	}
	repo.Reference.Reference = cmp.Or(want.digest, tag, repo.Reference.Reference)
	e, err := a.artifact(ctx, repo)
	return e, asVersion(tag), err
}

// classicChart returns a chart and its version.
func (a *attempt) classicChart(ctx context.Context, address, chart string, want pin) (entry, string, error) {
	// With a descriptor under the chart's name, a pinned chart needs no index.
	// It holds the version, or a new version with the old checksum would yield the old chart.
	named := func(version, digest string) key {
		return key{fmt.Sprintf("chart %q %q in %s", chart, version, address), digest}
	}
	if e, ok := a.cache.lookup(named(want.version, want.digest)); ok {
		return e, want.version, nil
	}
	repo, err := parseHTTPS(address)
	if err != nil {
		return entry{}, "", err
	}
	settings := a.access.helmRepository(repo)
	if err := settings.configureTLS(a.web.base.TLSClientConfig); err != nil {
		return entry{}, "", err
	}
	a.web.logins[hostOf(repo)] = settings.login
	chosen, err := a.release(ctx, repo, chart, want.version)
	if err != nil {
		return entry{}, "", err
	}
	var e entry
	if link := chosen.URLs[0]; strings.HasPrefix(link, "oci://") {
		if !strings.Contains(path.Base(link), ":") {
			link += ":" + chosen.Version
		}
		e, _, err = a.ociChart(ctx, link, "", pin{digest: want.digest})
	} else {
		e, err = a.packagedChart(ctx, repo, settings, chosen, want.digest)
	}
	if err != nil {
		return entry{}, "", err
	}
	return e, chosen.Version, errors.Join(a.remember(named(chosen.Version, e.digest), e), a.remember(named(want.version, e.digest), e))
}

// packagedChart downloads a release. The user's digest, if there is one, overrides that of the index.
func (a *attempt) packagedChart(ctx context.Context, repo *url.URL, settings helmSettings, r release, digest string) (entry, error) {
	chart, err := repo.JoinPath("index.yaml").Parse(r.URLs[0])
	if err != nil {
		return entry{}, &diag.Problem{Message: "the chart's address in index.yaml is not valid", Hint: reportHint}
	}
	switch host := hostOf(chart); {
	case host == hostOf(repo):
		chart.RawQuery = cmp.Or(chart.RawQuery, repo.RawQuery)
	case settings.PassCredentialsAll:
		a.web.logins[host] = settings.login
	default:
		a.web.logins[host] = a.access.webLogin(chart)
	}
	// Without this, some servers describe the file in JSON.
	accept := http.Header{"Accept": {"application/gzip,application/octet-stream"}}
	e, err := a.file(ctx, chart, cmp.Or(digest, asDigest(r.Digest)), accept, (*tree).addChart)
	if wrong, ok := errors.AsType[*diag.Problem](err); ok && wrong.Code == diag.WrongChecksum && digest == "" {
		wrong.Message += ", which index.yaml states"
		wrong.Hint = fmt.Sprintf("Tell whoever publishes it. If you trust the archive, write `version: %s@%s`.", r.Version, e.digest)
	}
	return e, err
}
