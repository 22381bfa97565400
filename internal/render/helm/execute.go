package helm

import (
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/gotemplate"
)

// chartFailure matches how the engine reports fail and required.
var chartFailure = regexp.MustCompile(`(?s)^execution error at \(.*?:\d+\): (.*)`)

// run fills a Run in. After an error it has at most what was sound.
func (r *renderer) run(ctx context.Context, c *chart.Chart, top common.Values, run *Run) {
	r.checkTemplates(c)
	if r.failed() {
		return
	}
	warned := len(r.Warnings)
	// Helm installs crds/ before it asks what the cluster serves.
	crds := r.parseCRDs(ctx, c)
	r.Add(crds.findings)
	run.Served = crds.served
	merged, _ := top["Values"].(common.Values)
	r.checkSchemas(c, merged, nil)
	if r.failed() {
		return
	}
	texts, imagined := r.execute(ctx, c, top, run)
	if r.failed() {
		return
	}
	run.Notes = texts[path.Join(c.Name(), "templates", "NOTES.txt")]
	run.documents = slices.Clone(crds.documents)
	r.parse(ctx, texts, run)
	memo := r.Env.Memo
	if memo == nil || r.failed() || ctx.Err() != nil {
		return
	}
	if len(imagined) > 0 && memo.ignoring.Get(run.Key, func() bool { return r.ignoresBookkeeping(ctx, run, texts) }) {
		for i, answer := range imagined {
			run.Questions[i].Topic, run.Questions[i].Answer = lookedUpContent, answer
		}
	}
	for _, warning := range r.Warnings[warned:] {
		warning.Pos.File = r.Tree.Within(warning.Pos)
		run.Warnings = append(run.Warnings, warning)
	}
	r.Warnings = r.Warnings[:warned]
	memo.add(run)
}

// note adds a question about the cluster's APIs, unless the run has it.
func (r *renderer) note(run *Run, q question) {
	if !slices.ContainsFunc(run.Questions, func(asked question) bool { return asked.Topic == q.Topic && asked.APIVersion == q.APIVersion }) {
		q.Answer, _ = r.answer(q, slices.Concat(r.clusterAPIs, run.Served, r.brought))
		run.Questions = append(run.Questions, q)
	}
}

// instrument puts in place of each template the one that talks to g, and returns the originals.
func (r *renderer) instrument(c *chart.Chart, g *generators) gotemplate.Files {
	files := gotemplate.Files{}
	eachChart(c, func(c *chart.Chart) {
		// Aliases of one subchart share the slice and its files.
		c.Templates = slices.Clone(c.Templates)
		for i, template := range r.Cache.instrumentAll(c) {
			name := path.Join(c.ChartFullPath(), template.file.Name)
			if _, done := files[name]; !done {
				files[name] = manifest.File{Name: r.enginePath(name), Data: c.Templates[i].Data}
				c.Templates[i] = template.file
				g.serve(template)
			}
		}
	})
	return files
}

// execute returns the output of each template, by the engine's name for it, and adds their questions to the run.
// Imagined holds, by index, the answers that those about imagined objects would have as lookedUpContent.
func (r *renderer) execute(ctx context.Context, c *chart.Chart, top common.Values, run *Run) (texts map[string]string, imagined map[int]string) {
	g := newGenerators(ctx, r.Env.Generated, func(v generated.Value) {
		run.Questions = append(run.Questions, question{Topic: generatedValue, Call: &v.Call, Answer: v.JSON})
	})
	g.decoys = r.Env.Decoys
	files := r.instrument(c, g)
	maps.Copy(g.funcs, gotemplate.OrderedFuncs())
	capabilities, _ := top["Capabilities"].(*common.Capabilities)
	capabilities.APIVersions = slices.Concat(r.clusterAPIs, run.Served, r.brought)
	top["Capabilities"] = &watchedCapabilities{*capabilities, func(t topic, apiVersion string) { r.note(run, question{Topic: t, APIVersion: apiVersion}) }}
	g.funcs[askFunc] = forQuestions
	// The engine flattens errors into text, so ours are kept aside.
	var lookupErr error
	imagined = map[int]string{}
	g.funcs["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		q := question{Topic: lookedUp, Lookup: object.Lookup{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}}
		found, err := r.lookUp(q.Lookup)
		lookupErr = err
		q.Answer = lookupAnswer(found)
		if isImagined(found) {
			imagined[len(run.Questions)] = lookupAnswer(asStated(found))
		}
		run.Questions = append(run.Questions, q)
		if err != nil || found == nil {
			return map[string]any{}, err
		}
		return runtime.DeepCopyJSON(found), nil // Templates can change what they are given.
	}
	output, err := engine.Engine{CustomTemplateFuncs: g.funcs}.RenderWithContext(ctx, c, top)
	if err == nil {
		return output, imagined
	}
	problem := files.Problem(err, r.Tree.Whole())
	if own := cmp.Or(lookupErr, g.recallErr, g.budget.Spent); own != nil {
		problem = diag.From(own).Within(problem.Pos, "")
	} else if failure := chartFailure.FindStringSubmatch(err.Error()); failure != nil {
		problem.Message = "the chart refuses its values" + files.OwnWords(failure[1])
		problem.Hint = "Change the add-on's values or valuesFiles, in garboard.yaml or in its set."
	}
	r.Errors.Note(problem)
	return nil, nil
}
