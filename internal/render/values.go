package render

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/gotemplate"
	"garboard.dev/garboard/internal/render/helm"
	"garboard.dev/garboard/internal/source"
)

// templateSuffix makes a values file a template, as in helmfile.
const templateSuffix = ".gotmpl"

// readValues returns a chart's values, from the layer that yields to all others.
func (r *renderer) readValues(ctx context.Context) (layers []*object.Object) {
	for i, from := range r.spec.ValuesFrom {
		layer := &object.Object{Pos: r.at("valuesFrom", strconv.Itoa(i))}
		values, err := r.env.LiveValues(from)
		if err != nil {
			r.Errors.Note(diag.From(err).Within(layer.Pos, ""))
		}
		layer.Object, layer.Literal = values, true
		layers = append(layers, layer)
	}
	for i, file := range r.spec.ValuesFiles {
		pos, data, ok := r.readOwn(ctx, file, r.at("valuesFiles", strconv.Itoa(i)))
		data, encrypted := r.decrypt(pos.File, data)
		var mark gotemplate.Mark
		if ok && (r.spec.Template && !encrypted || strings.HasSuffix(pos.File, templateSuffix)) {
			mark = r.mark
			data, ok = r.execute(ctx, manifest.File{Name: pos.File, Data: data}, 0)
		}
		if ok {
			layer := helm.ParseValues(pos, data, nil, &r.Findings)
			mark.Protect(layer)
			layers = append(layers, layer)
		}
	}
	if r.spec.ValuesTemplate != "" {
		layers = append(layers, r.templatedValues(ctx))
	}
	if len(r.spec.Values) > 0 {
		layers = append(layers, r.statedValues(ctx))
	}
	return layers
}

// templatedValues counts lines from the start of the template, as a set has no others.
func (r *renderer) templatedValues(ctx context.Context) *object.Object {
	pos := diag.Position{File: r.at("valuesTemplate").String() + ": valuesTemplate"}
	data, ok := r.execute(ctx, manifest.File{Name: pos.File, Data: []byte(r.spec.ValuesTemplate)}, 0)
	if !ok {
		return &object.Object{Pos: pos}
	}
	layer := helm.ParseValues(pos, data, nil, &r.Findings)
	r.mark.Protect(layer)
	return layer
}

// statedValues has been parsed with its list, so there each string is a template by itself.
func (r *renderer) statedValues(ctx context.Context) *object.Object {
	locate := func(path ...string) int { return r.at(append([]string{"values"}, path...)...).Line }
	layer := helm.ParseValues(r.at("values"), r.spec.Values, locate, &r.Findings)
	object.EachString(layer.Object, func(at object.Trail, text string) any {
		if !r.spec.Template || !strings.Contains(text, "{{") {
			return nil
		}
		data, _ := r.execute(ctx, manifest.File{Name: layer.Pos.File, Data: []byte(text)}, locate(at.Path()...))
		layer.Dollar = string(r.mark)
		return r.mark.Swap(string(data))
	})
	return layer
}

// execute runs one template. Line, unless it is 0, is where its faults are reported.
func (r *renderer) execute(ctx context.Context, file manifest.File, line int) (_ []byte, ok bool) {
	var findings diag.Findings
	files := []manifest.File{file}
	gotemplate.Execute(ctx, files, r.env.Values, r.mark, &findings)
	for _, problem := range findings.Errors {
		if line > 0 {
			problem.Pos.Line = line
		}
		r.Errors.Note(problem)
	}
	return files[0].Data, len(findings.Errors) == 0
}

// readOwn reads a text file that garboard.yaml names at a position. It is the user's, so it
// may lie outside a fetched source.
func (r *renderer) readOwn(ctx context.Context, file v1alpha1.File, at diag.Position) (pos diag.Position, data []byte, ok bool) {
	path, err := r.env.Values.Expand(file.Path)
	if err == nil && r.spec.BaseRoot != "" {
		err = facts.CheckPath(file.Path, path)
	}
	if err != nil {
		r.Errors.Note(diag.From(err).Within(at, ""))
		return pos, nil, false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.spec.BaseDir, path)
	}
	own := source.Tree{Root: r.spec.BaseRoot, Reading: r.tree.Reading}
	data, err = own.Read(ctx, path)
	if err != nil {
		// A link that points to nothing is there, and broken.
		if _, linkErr := os.Lstat(path); !file.Optional || !errors.Is(err, fs.ErrNotExist) || linkErr == nil {
			r.Errors.Note(source.Unreadable(path, err))
		}
		return pos, nil, false
	}
	text, problems := manifest.DecodeText(path, data)
	problems = append(problems, manifest.CheckLimits(path, data)...)
	r.Errors.Note(problems...)
	return diag.Position{File: path}, []byte(text), len(problems) == 0
}
