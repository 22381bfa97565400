package helm

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

// splitDocuments splits at "---" at the start of any line. That is looser than YAML, and charts that trim white space rely on it.
func splitDocuments(text string) []string {
	documents := strings.Split("\n"+text, "\n---")
	for i := range documents {
		if i < len(documents)-1 {
			documents[i] += "\n"
		}
		if i > 0 {
			documents[i] = strings.TrimLeft(documents[i], " \t")
		}
	}
	documents[0] = documents[0][1:]
	return documents
}

// parsed is the outcome of some text. Nothing changes it.
type parsed struct {
	documents []*document
	findings  diag.Findings
	// served is set for crds/.
	served []string
}

func (r *renderer) parsedFrom(objects []*object.Object, findings diag.Findings) parsed {
	p := parsed{findings: findings}
	for _, o := range objects {
		p.documents = append(p.documents, r.documentOf(o))
	}
	return p
}

func (r *renderer) masked(text []byte) []byte {
	if r.Mask == nil {
		return text
	}
	return r.Mask(text)
}

func (r *renderer) parseCRDs(ctx context.Context, c *chart.Chart) parsed {
	crds := c.CRDObjects()
	slices.SortFunc(crds, func(a, b chart.CRD) int { return strings.Compare(a.Filename, b.Filename) })
	var files []manifest.File
	key := slices.Clone(r.digests)
	for _, crd := range crds {
		// Each alias of a subchart brings the same files.
		file := manifest.File{Name: r.enginePath(crd.Filename), Data: r.masked(crd.File.Data)}
		if !slices.ContainsFunc(files, func(f manifest.File) bool { return bytes.Equal(f.Data, file.Data) }) {
			files = append(files, file)
			key = append(key, file.Name)
		}
	}
	parse := func(ctx context.Context) parsed {
		objects, findings := manifest.ParseFiles(ctx, r.Tree.Whole().File, files)
		for _, o := range objects {
			o.FromCRDsFolder = true
		}
		p := r.parsedFrom(objects, findings)
		p.served = servedBy(objects)
		return p
	}
	if r.Mask != nil {
		return parse(ctx)
	}
	// Other clusters get this result, so the end of this one's run must not cut it short.
	return r.Cache.crds.Get(digestOf(key), func() parsed { return parse(context.WithoutCancel(ctx)) })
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

// text is one document of a template's output.
type text struct {
	textKey
	data        []byte
	linesBefore int
	parsed
}

type textKey struct {
	template string
	digest   [sha256.Size]byte
}

func splitOutput(output map[string]string) (texts []text) {
	for _, name := range slices.Sorted(maps.Keys(output)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		line := 0
		for _, document := range splitDocuments(output[name]) {
			trimmed := strings.TrimLeft(document, " \t\r\n")
			skipped := strings.Count(document[:len(document)-len(trimmed)], "\n")
			if trimmed != "" {
				texts = append(texts, text{textKey: textKey{template: name}, data: []byte(trimmed), linesBefore: line + skipped})
			}
			line += strings.Count(document, "\n")
		}
	}
	return texts
}

// parse adds the objects of the templates to a run. A document that an earlier run had too is not parsed again.
func (r *renderer) parse(ctx context.Context, output map[string]string, run *Run) {
	earlier := r.Env.Memo.known(r.Cache)
	run.texts = map[textKey]parsed{}
	// In batches, so that a flood is refused before all of it is parsed.
	for texts := range slices.Chunk(splitOutput(output), 1024) {
		parallel.EachIndex(len(texts), runtime.GOMAXPROCS(0), func(i int) {
			if ctx.Err() == nil {
				r.parseText(&texts[i], earlier)
			}
		})
		for _, t := range texts {
			r.Add(t.findings)
			run.documents = append(run.documents, t.documents...)
			// A finding names its line, which may be another next time.
			if len(t.findings.Errors)+len(t.findings.Warnings) == 0 {
				run.texts[t.textKey] = t.parsed
			}
		}
		if len(run.documents) > manifest.MaxObjects {
			r.Fail(r.Tree.Whole(), fmt.Sprintf("the chart has more than %d objects", manifest.MaxObjects), "Check the values that it loops over.")
			run.documents = nil
			return
		}
	}
}

func (r *renderer) parseText(t *text, earlier []*Run) {
	t.digest = sha256.Sum256(t.data)
	for _, run := range earlier {
		if known, found := run.texts[t.textKey]; found {
			t.parsed = known
			return
		}
	}
	t.parsed = r.parsedFrom(parseDocument(r.enginePath(t.template), r.masked(t.data), t.linesBefore))
}

// parseDocument reads one document. Its lines are not the template's, so
// positions name the file only.
func parseDocument(file string, document []byte, linesBefore int) ([]*object.Object, diag.Findings) {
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
	for _, o := range objects {
		o.Pos.Line, o.Locate = 0, nil
		if o.ID().Is(object.Secret) {
			emptyNulls(object.Map(o.Object, "data"))
			emptyNulls(object.Map(o.Object, "stringData"))
		}
	}
	return objects, findings
}

// emptyNulls reads a value that a template has left empty as the server does. Under a key that is not valid, it is a slip.
func emptyNulls(data map[string]any) {
	for key, value := range data {
		if value == nil && len(validation.IsConfigMapKey(key)) == 0 {
			data[key] = ""
		}
	}
}
