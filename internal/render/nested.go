package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/helm"
	"garboard.dev/garboard/internal/render/kustomize"
	"garboard.dev/garboard/internal/source"
)

// Gather fetches the sources that a source names itself. It needs no cluster, no values and no keys.
// It returns the problems of fetching, and leaves all others for Render.
func Gather(ctx context.Context, spec Spec, from fetch.Provider) (nested fetch.Nested, problems diag.Problems) {
	nested = fetch.Nested{}
	tree := &source.Tree{Path: spec.Path, Root: spec.Root, Label: spec.Label, Reading: spec.Reading, Remote: nested.Filling(from)}
	if spec.Files != nil || tree.Open() != nil {
		return nil, nil
	}
	cache := cmp.Or(spec.Charts, &helm.Cache{})
	// The libraries may log values, or panic on what is malformed.
	captureLog(func() {
		defer func() { _ = recover() }()
		switch tree.Format {
		case source.Plain:
		case source.Chart:
			problems = helm.Gather(ctx, tree, cache)
		case source.Kustomize:
			var charts []kustomize.Chart
			charts, problems = kustomize.Gather(ctx, tree)
			for _, chart := range charts {
				problems.Note(helm.Gather(ctx, chart.Tree, cache)...)
			}
		}
	})
	for i := range problems {
		problems[i].Pos.File = tree.Name(problems[i].Pos.File)
	}
	return nested, problems
}

// inflate renders an entry of a kustomization's helmCharts.
func (r *renderer) inflate(ctx context.Context, chart kustomize.Chart) []*object.Object {
	release := r.release(chart.Tree, cmp.Or(chart.ReleaseName, chart.NameTemplate, "release-name"), cmp.Or(chart.Namespace, r.namespace()), chart.Pos)
	for _, file := range chart.Values(ctx, &r.Findings) {
		data, _ := r.decrypt(file.Name, file.Data)
		release.Layers = append(release.Layers, helm.ParseValues(diag.Position{File: file.Name}, data, nil, &r.Findings))
	}
	release.Env.Cluster = r.capabilitiesFor(chart)
	release.Env.Values.Envsubst = false // It comes later, for all that the kustomization gives.
	// Two releases of one chart make the same calls, and must not share a password.
	scope := fmt.Sprintf("-%.4x", sha256.Sum256([]byte(release.Namespace+"/"+release.Name)))
	scoped := func(call generated.Call) generated.Call {
		call.Key += scope
		call.Slot += scope
		return call
	}
	if r.env.Generated != nil {
		release.Env.Generated = func(call generated.Call) (string, error) { return r.env.Generated(scoped(call)) }
	}
	out := helm.Render(ctx, release, &r.Findings)
	for _, value := range out.Values {
		value.Call = scoped(value.Call)
		r.out.Generated = append(r.out.Generated, value)
	}
	r.placeholders.unmask(out.Objects)
	r.traceCiphertext(out.Objects, release.Layers, out.Files)
	r.escapeReferences(out.Objects)
	return slices.DeleteFunc(out.Objects, func(o *object.Object) bool {
		return o.FromCRDsFolder && !chart.IncludeCRDs || chart.SkipHooks && len(object.HelmEvents(o.Object)) > 0
	})
}

// capabilitiesFor returns the cluster's, with what the kustomization states over them.
func (r *renderer) capabilitiesFor(chart kustomize.Chart) func() (helm.Capabilities, error) {
	return func() (found helm.Capabilities, err error) {
		if r.env.Cluster != nil {
			found, err = r.env.Cluster()
		}
		found.Version = cmp.Or(chart.KubeVersion, found.Version)
		if len(chart.ApiVersions) > 0 {
			if len(found.APIVersions) == 0 {
				found.APIVersions = common.DefaultVersionSet
			}
			found.APIVersions = slices.Concat(found.APIVersions, chart.ApiVersions)
		}
		return found, err
	}
}

var reference = regexp.MustCompile(`\$\{(?:cluster|vars)\.`)

// escapeReferences keeps a chart's output from being substituted with the rest of the kustomization, as its values were already.
func (r *renderer) escapeReferences(objects []*object.Object) {
	if r.spec.Substitute != nil && !*r.spec.Substitute {
		return
	}
	for _, o := range objects {
		object.EachString(o.Object, func(_ object.Trail, text string) any { return reference.ReplaceAllString(text, "$$$0") })
	}
}
