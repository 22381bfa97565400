package helm

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/source"
)

// deepestDependency ends a cycle of charts that name each other's folders.
const deepestDependency = 10

// Gather asks the tree for the dependencies that a chart lacks in charts/. A chart that does not load is left for Render to report.
func Gather(ctx context.Context, tree *source.Tree, cache *Cache) diag.Problems {
	if seemsWhole(ctx, tree) {
		return nil
	}
	r := &renderer{Release: Release{Cache: cache}}
	c, problems := r.loadQuietly(tree)
	if len(problems) > 0 {
		return nil
	}
	return r.complete(ctx, tree, c, 0)
}

// seemsWhole spares most charts a second loading: each dependency has its folder or its archive in charts/.
func seemsWhole(ctx context.Context, tree *source.Tree) bool {
	read := func(name string) []byte {
		data, _ := tree.Read(ctx, filepath.Join(tree.Folder, name)) // Without Chart.yaml there is no name.
		return data
	}
	var metadata chart.Metadata
	if yaml.Unmarshal(read(source.ChartFile), &metadata) != nil || metadata.Name == "" || metadata.APIVersion != chart.APIVersionV2 {
		return false
	}
	if source.IsFile(filepath.Join(tree.Folder, "requirements.yaml")) {
		return false
	}
	if len(metadata.Dependencies) > 0 && loadPath(tree) == tree.Folder && mayHideSubcharts.Match(read(".helmignore")) {
		return false
	}
	return !slices.ContainsFunc(metadata.Dependencies, func(d *chart.Dependency) bool {
		if d == nil {
			return true
		}
		sub := filepath.Join(tree.Folder, "charts", d.Name)
		return !source.IsFile(filepath.Join(sub, source.ChartFile)) && !source.IsFile(sub+"-"+d.Version+".tgz")
	})
}

var mayHideSubcharts = regexp.MustCompile(`charts|tgz`)

// loadPath is a chart's archive, if it came as one, and else its folder.
func loadPath(tree *source.Tree) string {
	if archive := fetch.ArchiveOf(tree.Folder); tree.Root != "" && tree.Check(archive) == nil && source.IsFile(archive) {
		return archive
	}
	return tree.Folder
}

func (r *renderer) loadQuietly(tree *source.Tree) (*chart.Chart, diag.Problems) {
	from := loadPath(tree)
	if outside := tree.AdmitAll(from); len(outside) > 0 {
		return nil, outside
	}
	c, digest, err := r.Cache.load(from)
	r.digests = append(r.digests, digest)
	if err != nil {
		return nil, diag.Problems{{Pos: tree.Whole(), Message: redact.WithCause("the chart cannot be loaded", err, redact.Helm, redact.YAML), Hint: "Check it with `helm lint`."}}
	}
	return c, nil
}

// addDependencies does in memory what `helm dependency build` does on the disk.
func (r *renderer) addDependencies(ctx context.Context, c *chart.Chart) {
	r.Errors.Note(r.complete(ctx, r.Tree, c, 0)...)
}

func (r *renderer) complete(ctx context.Context, tree *source.Tree, c *chart.Chart, depth int) (problems diag.Problems) {
	packed := slices.Clone(c.Dependencies())
	for _, needed := range c.Metadata.Dependencies {
		if slices.ContainsFunc(packed, func(sub *chart.Chart) bool { return sub.Name() == needed.Name }) {
			continue
		}
		sub, faults := r.dependency(ctx, tree, asLocked(c, *needed), depth)
		problems.Note(faults...)
		// Aliases of one version share a chart.
		same := func(other *chart.Chart) bool {
			return other.Name() == sub.Name() && other.Metadata.Version == sub.Metadata.Version
		}
		if len(faults) == 0 && !slices.ContainsFunc(c.Dependencies(), same) {
			c.AddDependency(sub)
		}
	}
	return problems
}

// asLocked returns a dependency with the version of Chart.lock, unless Chart.yaml has been changed since.
func asLocked(c *chart.Chart, needed chart.Dependency) chart.Dependency {
	if name, found := strings.CutPrefix(needed.Repository, "alias:"); found {
		needed.Repository = "@" + name
	}
	if c.Lock == nil || strings.HasPrefix(needed.Repository, "file://") {
		return needed
	}
	for _, locked := range c.Lock.Dependencies {
		if locked == nil || locked.Name != needed.Name || !chartutil.IsCompatibleRange(cmp.Or(needed.Version, "*"), locked.Version) {
			continue
		}
		if strings.TrimRight(locked.Repository, "/") == strings.TrimRight(needed.Repository, "/") || strings.HasPrefix(needed.Repository, "@") {
			needed.Version = locked.Version
			needed.Repository = locked.Repository
			break
		}
	}
	return needed
}

func (r *renderer) dependency(ctx context.Context, tree *source.Tree, needed chart.Dependency, depth int) (*chart.Chart, diag.Problems) {
	fail := func(p diag.Problem) diag.Problems {
		return diag.Problems{p.Within(tree.At(source.ChartFile), "the dependency "+needed.Name)}
	}
	var from *source.Tree
	folder, local := strings.CutPrefix(needed.Repository, "file://")
	switch {
	case needed.Repository == "":
		return nil, fail(diag.Problem{Message: " is missing from charts/, and names no repository", Hint: "Put it there, or give it a repository."})
	case depth >= deepestDependency:
		return nil, fail(diag.Problem{Message: " leads back to itself", Hint: "Remove it from one of the charts."})
	case local:
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(tree.Folder, folder)
		}
		var err error
		from, err = tree.Sub(folder)
		if err != nil {
			return nil, fail(source.Unreadable(folder, err).Within(diag.Position{}, ": "))
		}
	default:
		var problem *diag.Problem
		from, problem = tree.Fetch(ctx, v1alpha1.Source{Helm: &v1alpha1.HelmSource{Repo: needed.Repository, Chart: needed.Name, Version: needed.Version}})
		if problem != nil {
			return nil, fail(problem.Within(diag.Position{}, ": "))
		}
	}
	sub, problems := r.loadQuietly(from)
	switch {
	case len(problems) > 0:
		return nil, problems
	case sub.Name() != needed.Name || !chartutil.IsCompatibleRange(cmp.Or(needed.Version, ">=0.0.0-0"), sub.Metadata.Version):
		// Helm would render such a subchart whatever its condition says.
		return nil, fail(diag.Problem{Message: " turns out to be " + sub.Name() + " " + sub.Metadata.Version, Hint: "Correct its name or version in Chart.yaml."})
	case local:
		problems = r.complete(ctx, from, sub, depth+1)
	}
	return sub, problems
}
