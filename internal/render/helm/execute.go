package helm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/gotemplate"
)

// chartFailure matches how the engine reports fail and required.
var chartFailure = regexp.MustCompile(`(?s)^execution error at \(.*?:\d+\): (.*)`)

// execute returns the output of each template, by the engine's name for it, and what they generated.
func (r *renderer) execute(ctx context.Context, c *chart.Chart, top common.Values) (map[string]string, []generated.Value) {
	g := newGenerators(ctx, r.Env.Generated)
	files := gotemplate.Files{}
	eachChart(c, func(c *chart.Chart) {
		// Aliases of one subchart share the slice and its files.
		c.Templates = slices.Clone(c.Templates)
		for i, file := range c.Templates {
			name := path.Join(c.ChartFullPath(), file.Name)
			if _, done := files[name]; !done {
				files[name] = manifest.File{Name: r.enginePath(name), Data: file.Data}
				c.Templates[i] = &common.File{Name: file.Name, Data: []byte(g.instrument(name, string(file.Data)))}
			}
		}
	})
	maps.Copy(g.funcs, gotemplate.OrderedFuncs())
	// The engine flattens errors into text, so ours are kept aside.
	var lookupErr error
	if r.Env.Lookup != nil {
		g.funcs["lookup"] = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
			found, err := r.Env.Lookup(apiVersion, kind, namespace, name)
			lookupErr = err
			if err != nil || found == nil {
				return map[string]any{}, err
			}
			return runtime.DeepCopyJSON(found), nil // Templates can change what they are given.
		}
	}
	output, err := engine.Engine{CustomTemplateFuncs: g.funcs}.RenderWithContext(ctx, c, top)
	if err == nil {
		return output, g.values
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

// helmSeparator is looser than YAML's, and charts that trim white space rely on it.
var helmSeparator = regexp.MustCompile(`(?m)^---[ \t]*`)

func (r *renderer) parseCRDs(ctx context.Context, c *chart.Chart) []*object.Object {
	crds := c.CRDObjects()
	slices.SortFunc(crds, func(a, b chart.CRD) int { return strings.Compare(a.Filename, b.Filename) })
	var files []manifest.File
	for _, crd := range crds {
		// Each alias of a subchart brings the same files.
		file := manifest.File{Name: r.enginePath(crd.Filename), Data: r.Mask(crd.File.Data)}
		if !slices.ContainsFunc(files, func(f manifest.File) bool { return bytes.Equal(f.Data, file.Data) }) {
			files = append(files, file)
		}
	}
	objects, findings := manifest.ParseFiles(ctx, r.Tree.Whole().File, files)
	r.Add(findings)
	for _, o := range objects {
		o.FromCRDsFolder = true
	}
	return objects
}

// servedBy lists what some CRDs add to a cluster's capabilities.
func servedBy(objects []*object.Object) (apiVersions []string) {
	for _, o := range objects {
		for _, version := range object.Maps(o.Object, "spec", "versions") {
			if o.ID().Is(object.CRD) && object.Bool(version, "served") {
				groupVersion := object.String(o.Object, "spec", "group") + "/" + object.String(version, "name")
				apiVersions = append(apiVersions, groupVersion, groupVersion+"/"+object.String(o.Object, "spec", "names", "kind"))
			}
		}
	}
	return apiVersions
}

// parse returns the objects of the crds/ folders, and then those of the templates.
func (r *renderer) parse(ctx context.Context, output map[string]string) []*object.Object {
	objects := r.crds
	for _, name := range slices.Sorted(maps.Keys(output)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		line := 0
		for _, document := range helmSeparator.Split(output[name], -1) {
			trimmed := strings.TrimLeft(document, " \t\r\n")
			skipped := strings.Count(document[:len(document)-len(trimmed)], "\n")
			if trimmed != "" && ctx.Err() == nil {
				objects = append(objects, r.parseDocument(r.enginePath(name), r.Mask([]byte(trimmed)), line+skipped)...)
			}
			line += strings.Count(document, "\n")
		}
		if len(objects) > manifest.MaxObjects {
			r.Fail(r.Tree.Whole(), fmt.Sprintf("the chart has more than %d objects", manifest.MaxObjects), "Check the values that it loops over.")
			return nil
		}
	}
	return objects
}

// parseDocument reads one document. Its lines are not the template's, so
// positions name the file only.
func (r *renderer) parseDocument(file string, document []byte, linesBefore int) []*object.Object {
	objects, findings := manifest.Parse(file, document)
	if len(findings.Errors) > 0 && manifest.CheckLimits(file, document) == nil {
		// Helm lets some slips pass, such as a repeated key, and the user of a chart cannot correct them.
		if lenient, err := yaml.YAMLToJSON(document); err == nil {
			if again, rest := manifest.Parse(file, lenient); len(rest.Errors) == 0 {
				objects = again
				findings = diag.Findings{Warnings: findings.Errors}
			}
		}
	}
	for _, problems := range []diag.Problems{findings.Errors, findings.Warnings} {
		for i := range problems {
			if p := &problems[i]; p.Pos.Line > 0 {
				*p = p.Within(diag.Position{File: file}, fmt.Sprintf("line %d of its output: ", linesBefore+p.Pos.Line))
			}
		}
	}
	r.Add(findings)
	for _, o := range objects {
		o.Pos.Line, o.Locate = 0, nil
		if o.ID().Is(object.Secret) {
			emptyNulls(object.Map(o.Object, "data"))
			emptyNulls(object.Map(o.Object, "stringData"))
		}
	}
	return objects
}

// emptyNulls reads a value that a template has left empty as the server does. Under a key that is not valid, it is a slip.
func emptyNulls(data map[string]any) {
	for key, value := range data {
		if value == nil && len(validation.IsConfigMapKey(key)) == 0 {
			data[key] = ""
		}
	}
}
