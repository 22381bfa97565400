package helm

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/helmpath"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/source"
)

// Places says where to look for charts.
type Places struct {
	// Given are addresses of repositories, and absolute paths that hold charts. They come first.
	Given []string
	// Repositories are those of `helm repo add`, by their names.
	Repositories map[string]string
}

type search struct {
	ctx      context.Context
	checkout *importer.Checkout
	Places
	// local holds the charts below the paths that are given.
	local map[string]*chart.Chart
}

func newSearch(ctx context.Context, checkout *importer.Checkout, places Places) *search {
	s := &search{ctx: ctx, checkout: checkout, Places: places, local: map[string]*chart.Chart{}}
	isChart := func(folder string) bool { return source.IsFile(filepath.Join(folder, source.ChartFile)) }
	for _, place := range places.Given {
		paths := []string{place}
		if strings.Contains(place, "://") {
			continue
		} else if !isChart(place) {
			paths = importer.Walk(place, []string{".tgz"}, isChart)
		}
		for _, path := range paths {
			if loaded, err := loader.Load(path); err == nil {
				s.local[path] = loaded
			}
		}
	}
	return s
}

// find returns the source of a release's chart, or nil.
func (s *search) find(wanted *chart.Chart) *v1alpha1.Source {
	for _, path := range slices.Sorted(maps.Keys(s.local)) {
		if isSame(s.local[path], wanted) {
			return &v1alpha1.Source{Path: path}
		}
	}
	addresses := slices.DeleteFunc(slices.Clone(s.Given), func(place string) bool { return !strings.Contains(place, "://") })
	for _, name := range slices.Sorted(maps.Keys(s.Repositories)) {
		if mayHave(name, wanted.Name()) {
			addresses = append(addresses, s.Repositories[name])
		}
	}
	for _, address := range addresses {
		candidate := v1alpha1.Source{Helm: &v1alpha1.HelmSource{Repo: address, Chart: wanted.Name(), Version: wanted.Metadata.Version}}
		folder := s.checkout.Fetch(s.ctx, candidate)
		if folder.Unseen != nil {
			continue
		}
		if loaded, err := loader.Load(fetch.ArchiveOf(folder.Path)); err == nil && isSame(loaded, wanted) {
			return &candidate
		}
	}
	return nil
}

// mayHave spares the download of an index, by the list of names that `helm repo update` leaves.
func mayHave(repository, name string) bool {
	names, err := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("HELM_REPOSITORY_CACHE"), helmpath.CachePath("repository")), helmpath.CacheChartsFile(repository)))
	return err != nil || slices.Contains(strings.Fields(string(names)), name)
}

// isSame compares the templates too, because two publishers may use one name and version.
func isSame(a, b *chart.Chart) bool {
	templates := func(c *chart.Chart) map[string][]byte {
		byName := map[string][]byte{}
		for _, file := range c.Templates {
			byName[file.Name] = file.Data
		}
		return byName
	}
	return a.Name() == b.Name() && a.Metadata.Version == b.Metadata.Version && maps.EqualFunc(templates(a), templates(b), bytes.Equal)
}
