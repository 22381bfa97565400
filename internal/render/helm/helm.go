// Package helm renders a chart as `helm template` does, but with generated values that can be repeated.
package helm

import (
	"bytes"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	valueutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/render/gotemplate"
	"garboard.dev/garboard/internal/source"
)

// Env is what rendering may ask about the cluster.
// Its functions are called one at a time, and must return once the context has ended.
// Their errors must be *diag.Problem, and reach the findings with nothing lost.
type Env struct {
	// Values is asked only for the references that the source holds.
	Values facts.Values
	// Decrypt returns a file as it is, unless it is encrypted. It may be nil.
	Decrypt func(name string, data []byte) ([]byte, error)
	// LiveValues reads an entry of valuesFrom.
	LiveValues func(v1alpha1.ValuesFrom) (map[string]any, error)
	// Cluster is asked for a chart. If it is nil, Helm's defaults apply.
	Cluster func() (Capabilities, error)
	// Revision is asked for a chart that is an add-on's source. If it is nil, that is a first install.
	Revision func() (revision int, isUpgrade bool)
	// Lookup is Helm's lookup. An empty name lists, and what is absent gives
	// an empty map. If it is nil, everything is absent.
	Lookup func(apiVersion, kind, namespace, name string) (map[string]any, error)
	// Generated is asked each time that a chart generates something. It may be nil.
	Generated generated.Recall
	// Decoys says that what is generated anew is only compared, and never applied.
	Decoys bool
	// Memo may be nil.
	Memo *Memo
	// TemplatesLater leaves the templates of a chart that must wait for the cluster unchecked.
	TemplatesLater bool
}

// Capabilities is what a chart may know about the API server. For a field that
// is empty, Helm's default applies.
type Capabilities struct {
	// Version is the git version, such as v1.34.3.
	Version string
	// APIVersions holds "group/version" and "group/version/Kind".
	APIVersions []string
}

// Release is a chart, and all that it is rendered with.
type Release struct {
	Tree *source.Tree
	// Cache must be the source's own.
	Cache           *Cache
	Name, Namespace string
	// Revision is 1 if it is not set.
	Revision  int
	IsUpgrade bool
	// Layers come from ParseValues, and the last one wins. Render fills in their references.
	Layers []*object.Object
	// ValuesAt is the position for a value that no layer states.
	ValuesAt diag.Position
	// Mask, if set, changes each text before it is parsed. Env then has no Memo.
	Mask func([]byte) []byte
	Env  Env
}

// Output is what a chart gave, and what from.
type Output struct {
	generated.Rendering
	// Merged is the values as the templates got them, with the chart's defaults.
	Merged map[string]any
	// Files are those of the chart and its subcharts.
	Files []manifest.File
	Chart Chart
}

// Chart is what a rendering tells besides objects.
type Chart struct {
	Version string
	// ReadsRelease says that its text asks whether it is being installed, or at which revision. Any other may find that out too.
	ReadsRelease bool
	// Given and Merged are digests of the user's values, and of those with the chart's defaults.
	Given, Merged string
	// Notes is its NOTES.txt, with nothing hidden.
	Notes string
	// Runs are those that it took.
	Runs []*Run
}

// renderer is the state of one call of Render.
type renderer struct {
	*diag.Findings
	Release
	// digests has one for each folder or archive that the chart was loaded from.
	digests []string
	// values is the layers, merged. Their references can be filled in only once.
	values map[string]any
	// The chart's APIVersions are clusterAPIs, those of its crds/, and brought. Served is the first two.
	clusterAPIs, served, brought []string
	// templates holds those of the chart and its subcharts, as they are written.
	templates []*common.File
}

func (r *renderer) failed() bool { return len(r.Errors) > 0 }

// Render takes the steps of `helm template`. Helm's own action for that would bring its storage
// and its cluster client along. If findings has an error already, it only checks that the chart loads.
func Render(ctx context.Context, release Release, findings *diag.Findings) Output {
	first := &renderer{Findings: findings, Release: release}
	out := first.render(ctx)
	brought := first.askedForButBrought(out.Objects)
	if len(brought) == 0 || first.failed() {
		return out
	}
	// The next run would find the CRDs among its templates, and change the release at once.
	second := &renderer{Findings: &diag.Findings{}, Release: release, values: first.values, brought: brought}
	settled := second.render(ctx)
	if second.failed() || len(second.askedForButBrought(settled.Objects)) != len(brought) {
		return out // It leaves a CRD out once that is there.
	}
	settled.Chart.Runs = append(settled.Chart.Runs, out.Chart.Runs...)
	return settled
}

// askedForButBrought lists the APIs that the cluster lacks, the objects define, and a template may ask about.
func (r *renderer) askedForButBrought(objects []*object.Object) []string {
	asking := sync.OnceValue(func() []*common.File {
		return slices.DeleteFunc(slices.Clone(r.templates), func(file *common.File) bool { return !bytes.Contains(file.Data, []byte("APIVersions")) })
	})
	return slices.DeleteFunc(servedBy(objects), func(apiVersion string) bool {
		group, _, _ := strings.Cut(apiVersion, "/")
		asks := func(template *common.File) bool { return bytes.Contains(template.Data, []byte(`"`+group+"/")) }
		return slices.Contains(r.served, apiVersion) || !slices.ContainsFunc(asking(), asks)
	})
}

func (r *renderer) render(ctx context.Context) (out Output) {
	c, top := r.prepare(ctx)
	if r.failed() {
		return out
	}
	// Templates can change the values, and even make them hold themselves.
	merged, _ := top["Values"].(common.Values)
	out.Merged = copyValues(merged)
	out.Chart = Chart{Version: c.Metadata.Version, Given: valuesDigest(r.values), Merged: valuesDigest(out.Merged)}
	eachChart(c, func(c *chart.Chart) {
		r.templates = append(r.templates, c.Templates...)
		for _, file := range c.Raw {
			out.Files = append(out.Files, manifest.File{Name: r.enginePath(c.ChartFullPath() + "/" + file.Name), Data: file.Data})
		}
	})
	capabilities, _ := top["Capabilities"].(*common.Capabilities)
	key := r.key(capabilities.KubeVersion.Version)
	run := r.Env.Memo.find(r.Cache, key, r.repeats)
	if run == nil {
		run = &Run{Key: key, ReadsRelease: r.readsRelease(c, out.Merged)}
		r.run(ctx, c, top, run)
	}
	r.served = slices.Concat(r.clusterAPIs, run.Served)
	for _, warning := range run.Warnings {
		warning.Pos.File = r.Tree.At(warning.Pos.File).File
		r.Warnings = append(r.Warnings, warning)
	}
	out.Rendering = generated.Rendering{Objects: r.objectsOf(run.documents), Values: run.values()}
	out.Chart.ReadsRelease = run.ReadsRelease
	out.Chart.Notes = run.Notes
	out.Chart.Runs = []*Run{run}
	return out
}

// prepare returns the chart, and the dot of its templates.
func (r *renderer) prepare(ctx context.Context) (c *chart.Chart, top common.Values) {
	c = r.load(ctx)
	if !r.failed() {
		top = r.configure(c)
	}
	waits := !slices.ContainsFunc(r.Errors, func(p diag.Problem) bool { return p.Phase == diag.Failed })
	if c != nil && r.failed() && (!waits || !r.Env.TemplatesLater) {
		r.checkTemplates(c)
	}
	return c, top
}

// configure switches subcharts on and off, and returns the dot of the templates.
func (r *renderer) configure(c *chart.Chart) (top common.Values) {
	if r.values == nil {
		r.values = r.mergeValues()
	}
	if r.failed() {
		return nil
	}
	values := copyValues(r.values)
	capabilities := r.capabilities(c)
	if r.failed() {
		return nil
	}
	r.clusterAPIs = capabilities.APIVersions
	release := common.ReleaseOptions{Name: r.Name, Namespace: r.Namespace, IsInstall: !r.IsUpgrade, IsUpgrade: r.IsUpgrade, Revision: max(r.Revision, 1)}
	err := chartutil.ProcessDependencies(c, values)
	if err == nil {
		top, err = valueutil.ToRenderValuesWithSchemaValidation(c, values, release, capabilities, true)
	}
	if err != nil {
		r.Fail(r.ValuesAt, redact.WithCause("the values do not fit the chart", err, redact.Helm), "A subchart's values must be a mapping.")
		return nil
	}
	return top
}

func (r *renderer) load(ctx context.Context) *chart.Chart {
	from := loadPath(r.Tree)
	if outside := r.Tree.AdmitAll(from); len(outside) > 0 {
		r.Errors.Note(outside...)
		return nil
	}
	c, digest, err := r.Cache.load(from)
	r.digests = append(r.digests, digest)
	pos := r.Tree.At(source.ChartFile)
	switch {
	case err != nil:
		r.Errors = append(r.Errors, r.loadProblem(ctx, err))
		return nil
	case c.Metadata.APIVersion != chart.APIVersionV1 && c.Metadata.APIVersion != chart.APIVersionV2:
		r.Fail(pos, "the chart's apiVersion is not supported", "Use a chart with apiVersion v1 or v2.")
	case c.Metadata.Type == "library":
		r.Fail(pos, "this is a library chart, which has no objects", "Name a chart that depends on it.")
	case c.Metadata.Deprecated:
		r.Warn(pos, "the chart is deprecated", "Look for its successor.")
	}
	r.addDependencies(ctx, c)
	eachChart(c, dropRepeatedTemplates)
	return c
}

// checkTemplates leaves subcharts for their turn: one that is switched off may be broken.
func (r *renderer) checkTemplates(c *chart.Chart) {
	for i, template := range r.Cache.instrumentAll(c) {
		if file := c.Templates[i]; template.broken {
			_, err := gotemplate.ParseTrees(file.Name, string(file.Data))
			at := r.Tree.At(file.Name)
			r.Errors.Note(gotemplate.Files{file.Name: {Name: at.File, Data: file.Data}}.Problem(err, at))
		}
	}
}

// dropRepeatedTemplates keeps the last template of each name, which is the one that Helm
// renders. `helm package` writes a subchart twice if charts/ has its folder and its archive.
func dropRepeatedTemplates(c *chart.Chart) {
	last := map[string]*common.File{}
	for _, file := range c.Templates {
		last[file.Name] = file
	}
	c.Templates = slices.DeleteFunc(c.Templates, func(file *common.File) bool { return last[file.Name] != file })
}

var unloadable = regexp.MustCompile(`^cannot load (\w+\.(?:yaml|lock)):`)

func (r *renderer) loadProblem(ctx context.Context, err error) diag.Problem {
	if m := unloadable.FindStringSubmatch(err.Error()); m != nil {
		data, _ := r.Tree.Read(ctx, filepath.Join(r.Tree.Folder, m[1])) // A packaged chart has no such file.
		return source.InvalidYAML(r.Tree.At(m[1]).File, "the file", data, err)
	}
	return diag.Problem{Pos: r.Tree.Whole(), Message: redact.WithCause("the chart cannot be loaded", err, redact.Helm, redact.YAML), Hint: "Check it with `helm lint`."}
}

// enginePath names a file in positions. The engine's name for it starts with the chart's.
func (r *renderer) enginePath(name string) string {
	_, rest, _ := strings.Cut(filepath.ToSlash(name), "/")
	return r.Tree.At(rest).File
}

func (r *renderer) capabilities(c *chart.Chart) *common.Capabilities {
	capabilities := common.DefaultCapabilities.Copy()
	if r.Env.Cluster != nil {
		cluster, err := r.Env.Cluster()
		if err != nil {
			r.Errors.Note(diag.From(err).Within(r.Tree.Whole(), ""))
			return nil
		}
		if cluster.Version != "" {
			version, err := common.ParseKubeVersion(cluster.Version)
			if err != nil {
				r.Fail(r.Tree.Whole(), "reading the cluster's version: "+err.Error(), "Correct that, and try again.")
				return nil
			}
			capabilities.KubeVersion = *version
		}
		if len(cluster.APIVersions) > 0 {
			capabilities.APIVersions = slices.Clone(cluster.APIVersions)
		}
	}
	if want, have := c.Metadata.KubeVersion, capabilities.KubeVersion.String(); want != "" && !chartutil.IsCompatibleRange(want, have) {
		r.Fail(r.Tree.At(source.ChartFile), "the chart needs Kubernetes "+want+", not "+have, "Use another version of the chart.")
	}
	return capabilities
}

func eachChart(c *chart.Chart, visit func(*chart.Chart)) {
	visit(c)
	// The loader lists them in no fixed order.
	byName := func(a, b *chart.Chart) int { return strings.Compare(a.Name(), b.Name()) }
	for _, sub := range slices.SortedFunc(slices.Values(c.Dependencies()), byName) {
		eachChart(sub, visit)
	}
}
