// Package render turns an add-on's files and values into objects. It hands each format to its
// renderer, and then does what is the same for all: substituting, patching and choosing.
package render

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render/gotemplate"
	"garboard.dev/garboard/internal/render/helm"
	"garboard.dev/garboard/internal/render/kustomize"
	"garboard.dev/garboard/internal/source"
)

// Spec is an add-on whose source is at hand. Addon.Source is not read, and
// package config must have accepted the other options.
type Spec struct {
	v1alpha1.Addon
	// Path is a local file or folder, or the name of Files.
	Path string
	// Files, if it is not nil, is plain manifests that are not on the disk.
	Files []manifest.File
	// Root and Label are set for a fetched source. The source can read nothing
	// outside Root, and Label replaces Root in positions.
	Root, Label string
	// Nested holds what Gather has fetched.
	Nested fetch.Nested
	// Charts, if set, keeps the source's charts as they were first read.
	Charts *helm.Cache
	// BaseDir is what values files and patch files are relative to.
	BaseDir string
	// BaseRoot, if it is set, is a folder that those files must lie within. Set
	// it when the author of the add-on may not read this machine's files.
	BaseRoot string
	// DefaultNamespace is the release namespace when Addon.Namespace is empty.
	DefaultNamespace string
	// AnyName reads every file of plain manifests, whatever its name. The keys of a ConfigMap need no extension.
	AnyName bool
	// Raw gives the objects as the source has them: nothing is substituted, patched or refused.
	Raw bool
	// Reading, if set, is told of each file and folder before it is read.
	Reading func(path string)
	// At returns the position of a key of this add-on in garboard.yaml. It may be nil.
	At func(path ...string) diag.Position
}

type Rendered struct {
	Objects []*object.Object
	Skipped []object.Skipped
	// Generated holds the passwords, certificates and times that a chart asked for.
	Generated []generated.Value
	// LocalSecrets are those that Kustomize drops. Objects may hold copies of their values.
	LocalSecrets []*object.Object
	// Files are those that a kustomization read. Only a Raw rendering has them.
	Files []manifest.File
	// Chart is set if the source is one.
	Chart helm.Chart
}

// Render returns an add-on's objects. After an error it returns at most those
// that are sound, for further checks. It changes neither its arguments nor any
// file, so it can be repeated.
//
// It returns when ctx ends, and never calls env or spec.Reading after it has returned.
func Render(ctx context.Context, spec Spec, env Env) (Rendered, diag.Findings) {
	g := &guard{ctx: ctx}
	spec.Charts = cmp.Or(spec.Charts, &helm.Cache{})
	r := &renderer{spec: spec, env: g.wrap(env), guard: g}
	r.tree = &source.Tree{Path: spec.Path, Root: spec.Root, Label: spec.Label, Reading: g.wrapReading(spec.Reading), Remote: spec.Nested}
	r.env.Values.Envsubst = spec.Envsubst
	r.mark = gotemplate.NewMark()
	done := make(chan struct{})
	// Neither Kustomize nor text/template can be interrupted, so this can
	// outlive the call until it next reads a file or calls one of our functions.
	go func() {
		defer close(done)
		defer r.survivePanic()
		for _, line := range captureLog(func() { r.run(ctx) }) {
			r.warnOfLogged(line)
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		g.drain()
		var findings diag.Findings
		findings.Fail(r.tree.Whole(), "reading was interrupted: "+err.Error(), "Run the command again.")
		return Rendered{}, findings
	}
	for _, problems := range []diag.Problems{r.Errors, r.Warnings} {
		for i := range problems {
			problems[i].Pos.File = r.tree.Name(problems[i].Pos.File)
		}
	}
	if r.failed() && !r.independent() {
		return Rendered{}, r.Findings
	}
	return r.out, r.Findings
}

// renderer is the state of one call of Render.
type renderer struct {
	diag.Findings
	spec  Spec
	env   Env
	guard *guard
	tree  *source.Tree
	out   Rendered

	excludes     excludes
	placeholders *placeholders
	// mark is for the output of templates.
	mark gotemplate.Mark
}

// run does what needs no lookup first, so that a mistake shows at once even
// while the cluster is down.
func (r *renderer) run(ctx context.Context) {
	if r.spec.Files != nil {
		r.tree.Format = source.Plain
		r.tree.Folder = filepath.Dir(r.spec.Path)
	} else if err := r.tree.Open(); err != nil {
		r.Errors.Note(source.Unreadable(r.spec.Path, err))
		return
	}
	r.checkOptions()
	r.excludes = newExcludes(r.spec.Exclude)
	r.placeholders = newPlaceholders(r.spec.Replace)
	patches := r.readPatches(ctx)
	if r.failed() {
		return
	}
	for _, step := range []func(){
		func() { r.out.Objects = r.load(ctx, patches) },
		r.dropEmptyNamespaces,
		// An excluded object needs no variable. It is looked for again in choose, by its final name.
		func() { r.skip(r.excluded) },
		r.substitute,
		r.replace,
		r.checkIdentities,
		func() { r.applyPatches(ctx, patches) },
		r.changeImages,
		r.choose,
		r.labelNamespace,
		r.refuseCiphertext,
	} {
		step()
		if (r.failed() && !r.independent()) || ctx.Err() != nil || r.spec.Raw {
			return
		}
	}
}

// independent reports whether a fault in one object leaves the others as they should be.
func (r *renderer) independent() bool {
	return r.tree.Format != source.Chart && len(r.spec.Replace)+len(r.spec.Patches) == 0
}

func (r *renderer) load(ctx context.Context, patches []kustomize.Patch) []*object.Object {
	switch r.tree.Format {
	case source.Chart:
		return r.loadChart(ctx)
	case source.Kustomize:
		return r.loadKustomization(ctx, patches)
	default:
		return r.loadPlain(ctx)
	}
}

func (r *renderer) release(tree *source.Tree, name, namespace string, valuesAt diag.Position) helm.Release {
	release := helm.Release{Tree: tree, Cache: r.spec.Charts, Name: name, Namespace: namespace, ValuesAt: valuesAt, Env: r.env}
	if r.placeholders != nil {
		release.Mask = r.placeholders.mask
	}
	// Placeholders and a kustomization both rewrite strings in place, wherever they are.
	if r.placeholders != nil || tree != r.tree {
		release.Env.Memo = nil
	}
	return release
}

func (r *renderer) loadChart(ctx context.Context) []*object.Object {
	release := r.release(r.tree, cmp.Or(r.spec.ReleaseName, r.spec.Name), r.namespace(), r.at("values"))
	release.Layers = r.readValues(ctx)
	if r.env.Revision != nil {
		release.Revision, release.IsUpgrade = r.env.Revision()
	}
	out := helm.Render(ctx, release, &r.Findings)
	r.out.Chart = out.Chart
	r.out.Generated = out.Values
	r.placeholders.unmask(out.Objects)
	r.checkChartValues(release, out)
	r.traceCiphertext(out.Objects, release.Layers, out.Files)
	return out.Objects
}

func (r *renderer) loadPlain(ctx context.Context) []*object.Object {
	files := slices.Clone(r.spec.Files)
	if files == nil {
		var findings diag.Findings
		files, findings = r.tree.Manifests(ctx, source.Filter{AnyName: r.spec.AnyName, Excludes: r.excludes.dropsFile})
		r.Add(findings)
	}
	for i, file := range files {
		plain, encrypted := r.decrypt(file.Name, file.Data)
		if encrypted && r.spec.Template {
			plain = asTemplateText(plain)
		}
		files[i].Data = plain
	}
	if r.spec.Template || r.placeholders != nil {
		for i, file := range files {
			text, problems := manifest.DecodeText(file.Name, file.Data)
			if len(problems) > 0 {
				r.Errors.Note(problems...)
				text = ""
			}
			files[i].Data = r.placeholders.mask([]byte(text))
		}
	}
	// Only substitution takes a mark out again.
	if !r.spec.Template || r.spec.Raw || (r.spec.Substitute != nil && !*r.spec.Substitute) {
		r.mark = ""
	}
	if r.spec.Template {
		gotemplate.Execute(ctx, files, r.env.Values, r.mark, &r.Findings)
		if r.failed() {
			return nil
		}
	}
	objects, findings := manifest.ParseFiles(ctx, r.tree.Whole().File, files)
	r.Add(findings)
	for _, o := range objects {
		r.mark.Protect(o)
	}
	r.placeholders.unmask(objects)
	return objects
}

func (r *renderer) applyPatches(ctx context.Context, patches []kustomize.Patch) {
	for _, p := range patches {
		r.Errors.Note(p.Substitute(r.env.Values)...)
	}
	if len(patches) > 0 && !r.failed() {
		r.out.Objects = kustomize.Apply(ctx, patches, r.out.Objects, r.namespace(), &r.Findings)
		r.dropEmptyNamespaces()
		r.checkIdentities()
	}
}

func (r *renderer) checkOptions() {
	check := func(key string, set bool, hint string) {
		if set && r.tree.Format != source.Chart {
			r.Fail(r.at(key), key+" is for "+string(source.Chart)+", but the source is "+string(r.tree.Format), hint)
		}
	}
	const instead = "Use vars, replace or patches instead."
	if r.spec.Template && r.tree.Format == source.Kustomize {
		r.Fail(r.at("template"), "template is for plain manifests and charts, but the source is "+string(r.tree.Format), "Remove it.")
	}
	check("releaseName", r.spec.ReleaseName != "", "Remove it.")
	check("valuesFrom", len(r.spec.ValuesFrom) > 0, instead)
	check("values", len(r.spec.Values) > 0 && string(r.spec.Values) != "null", instead)
	check("valuesTemplate", r.spec.ValuesTemplate != "", instead)
	check("valuesFiles", len(r.spec.ValuesFiles) > 0, instead)
}

func (r *renderer) keepSound(check func(*object.Object)) {
	r.out.Objects = slices.DeleteFunc(r.out.Objects, func(o *object.Object) bool {
		before := len(r.Errors)
		check(o)
		return len(r.Errors) > before
	})
}

// dropEmptyNamespaces tells a namespace that is written as "", which means
// none, from one that a variable leaves empty, which is a mistake.
func (r *renderer) dropEmptyNamespaces() {
	for _, o := range r.out.Objects {
		if metadata := object.Map(o.Object, "metadata"); metadata["namespace"] == "" {
			delete(metadata, "namespace")
		}
	}
}

func (r *renderer) checkIdentities() {
	const hint = "Check the variable, placeholder or patch that sets it."
	r.keepSound(func(o *object.Object) {
		for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
			if object.String(o.Object, path...) != "" || path[len(path)-1] == "namespace" && !object.Has(o.Object, path...) {
				continue
			}
			r.Fail(o.At(path...), strings.Join(path, ".")+" has become empty, or is no longer a string", hint)
		}
	})
}

// survivePanic is there because Kustomize panics on some malformed input. The
// panic's text is dropped, as it can quote a manifest.
func (r *renderer) survivePanic() {
	if recover() != nil {
		r.Fail(r.tree.Whole(), "rendering crashed on this source", "Look for malformed patches or metadata, and report this as a bug.")
	}
}

func (r *renderer) failed() bool { return len(r.Errors) > 0 }

func (r *renderer) at(path ...string) diag.Position {
	if r.spec.At == nil {
		return r.tree.Whole()
	}
	return r.spec.At(path...)
}

func (r *renderer) namespace() string {
	return cmp.Or(r.spec.Namespace, r.spec.DefaultNamespace, "default")
}

func (r *renderer) readPatches(ctx context.Context) (patches []kustomize.Patch) {
	for i, entry := range r.spec.Patches {
		if entry.Path == "" {
			patches = append(patches, kustomize.ParsePatch(r.at("patches", strconv.Itoa(i)), []byte(entry.Patch), entry, &r.Findings)...)
		} else if pos, data, ok := r.readPatch(ctx, entry.Path, r.at("patches", strconv.Itoa(i))); ok {
			patches = append(patches, kustomize.ParsePatch(pos, data, entry, &r.Findings)...)
		}
	}
	return patches
}

func (r *renderer) readPatch(ctx context.Context, path string, at diag.Position) (pos diag.Position, data []byte, ok bool) {
	pos, data, ok = r.readOwn(ctx, v1alpha1.File{Path: path}, at)
	data, _ = r.decrypt(pos.File, data)
	return pos, data, ok && !r.failed()
}
