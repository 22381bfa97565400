package helmfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
)

// addValues keeps helmfile's order: values, secrets, set, and setString.
func (r *reader) addValues(a *importer.Addon, s state, f importer.Fields) {
	optional := cmp.Or(f.String("missingFileHandler"), s.String("missingFileHandler"), "Error") != "Error"
	prefix := f.String("valuesPathPrefix")
	f.Skip("missingFileHandlerConfig")
	for _, field := range []string{"values", "secrets"} {
		for _, item := range f.Items(field) {
			values := item.Map()
			r.reportReferences(a, item, values)
			switch name := item.String(); {
			case name != "":
				r.addFiles(a, item, s, prefix+name, optional)
			case field == "secrets" && len(values) > 0:
				a.Layers = append(a.Layers, importer.Layer{Values: values, AllSecret: true})
			default:
				a.AddValues(values)
			}
		}
	}
	for _, field := range []string{"set", "setString"} {
		for _, item := range f.Items(field) {
			r.set(a, s, item, field == "setString")
		}
	}
}

func (r *reader) addFiles(a *importer.Addon, item importer.Fields, s state, name string, optional bool) {
	switch {
	case strings.HasSuffix(name, ".gotmpl"):
		r.Disable(a, item.Pos(), "only helmfile can run this template. Import the output of `helmfile build --embed-values`, or add its values by hand.")
		return
	case strings.HasPrefix(name, "https://"):
		remote := r.checkout.Fetch(r.ctx, v1alpha1.Source{URL: name})
		r.AddFile(r.ctx, a, item.Pos(), remote, remote.Path, optional)
		return
	case strings.Contains(name, "://"):
		r.Disable(a, item.Pos(), "only helmfile can fetch this file. Import the output of `helmfile build --embed-values`, or add its values by hand.")
		return
	}
	files, _ := filepath.Glob(s.path(name)) // A malformed pattern is a missing file.
	if len(files) == 0 {
		files = []string{s.path(name)}
	}
	for _, file := range files {
		if file != s.path(name) && strings.HasSuffix(file, ".gotmpl") {
			r.addFiles(a, item, s, file, optional)
			continue
		}
		r.AddFile(r.ctx, a, item.Pos(), s.folder(), file, optional)
		alone := importer.Addon{Layers: []importer.Layer{{Path: file}}}
		r.reportReferences(a, item, alone.Merged(r.ctx))
	}
}

func (s state) folder() importer.Folder {
	return importer.Folder{Source: v1alpha1.Source{Path: s.dir}, Path: s.dir}
}

var valsReference = regexp.MustCompile(`ref\+\w+://`)

// reportReferences finds the values that helmfile would get from a vault.
func (r *reader) reportReferences(a *importer.Addon, item importer.Fields, values map[string]any) {
	object.EachString(values, func(at object.Trail, text string) any {
		if valsReference.MatchString(text) {
			r.Disable(a, item.Pos(at.Path()...), "%.200s is a ref+ address, which Garboard does not look up. Encrypt the value with SOPS, or read it with varsFrom.", strings.Join(at.Path(), "."))
		}
		return nil
	})
}

func (r *reader) set(a *importer.Addon, s state, item importer.Fields, asText bool) {
	escape := strings.NewReplacer("{", `\{`, "}", `\}`, ",", `\,`).Replace
	name, value, file := escape(item.String("name")), item.String("value"), item.String("file")
	var list []string
	for _, element := range item.Items("values") {
		list = append(list, escape(fmt.Sprint(element.Value())))
	}
	r.reportReferences(a, item, map[string]any{"value": value + strings.Join(list, " ")})
	switch {
	case value != "":
		r.Set(r.ctx, a, item.Pos(), name+"="+escape(value), asText)
	case file != "":
		data, problem := s.folder().Read(r.ctx, s.path(file))
		if problem != nil {
			r.Disable(a, item.Pos("file"), "the file is not carried over: %s", problem)
			return
		}
		r.SetValue(r.ctx, a, item.Pos(), name, string(data))
		r.Drop(item.Pos("file"), "this file's text is copied into the values, and will not follow the file")
	case len(list) > 0:
		r.Set(r.ctx, a, item.Pos(), name+"={"+strings.Join(list, ",")+"}", asText)
	}
}

func (r *reader) addPatches(a *importer.Addon, s state, f importer.Fields) {
	for _, item := range f.Items("strategicMergePatches") {
		switch name := item.String(); {
		case strings.HasSuffix(name, ".gotmpl"):
			r.Disable(a, item.Pos(), "only helmfile can run this template, so the patch is missing. Add it to patches.")
		case name != "":
			a.Patches = append(a.Patches, v1alpha1.Patch{Path: s.path(name)})
		case len(item.Map()) > 0:
			a.Patches = append(a.Patches, v1alpha1.Patch{Patch: importer.YAML(item.Map())})
		}
	}
	for _, item := range f.Items("jsonPatches") {
		if item.Has("patch") {
			a.Patches = append(a.Patches, importer.Patches([]types.Patch{{Patch: importer.YAML(item.Value("patch")), Target: importer.Decode[*types.Selector](item, "target")}})...)
		}
	}
}
