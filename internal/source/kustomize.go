package source

import (
	"context"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"

	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
)

func (r *renderer) kustomize(ctx context.Context) (objects []*object.Object) {
	top, err := realPath(r.folder)
	if err != nil {
		r.Errors = append(r.Errors, unreadable(r.folder, err))
		return nil
	}
	files := newKustomizeFiles(ctx, r, top)
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // as the command has it
	r.useLibraries(func() {
		defer files.resetSchema()
		built, err := krusty.MakeKustomizer(options).Run(files, top)
		switch {
		case r.failed(): // A file was refused, which says more than err does.
		case err != nil:
			r.Errors = append(r.Errors, files.explain(err))
		default:
			origins := origins{files: files, parsed: map[string][]*object.Object{}}
			for _, res := range built.Resources() {
				objects = append(objects, r.fromResource(res, origins)...)
			}
		}
	})
	return objects
}

func (r *renderer) fromResource(res *resource.Resource, origins origins) []*object.Object {
	source := origins.find(res)
	var data []byte
	var err error
	if !origins.files.wantsOrigins {
		err = res.SetOrigin(nil)
	}
	if err == nil {
		data, err = res.MarshalJSON()
	}
	if err != nil {
		r.Fail(source.Pos, withCause("the object cannot be written as JSON", err, yamlCause), "Check for keys that are repeated or are not strings.")
		return nil
	}
	objects, findings := manifest.Parse(source.Pos.File, data)
	for _, problems := range []object.Problems{findings.Errors, findings.Warnings} {
		for i := range problems {
			problems[i].Pos = source.Pos
		}
	}
	r.Add(findings)
	for _, o := range objects {
		o.Pos, o.Locate = source.Pos, source.Locate
	}
	return objects
}

// origins finds where Kustomize's objects were written.
type origins struct {
	files  *kustomizeFiles
	parsed map[string][]*object.Object
}

// find returns an object of which only the position is of use.
func (s origins) find(res *resource.Resource) *object.Object {
	origin, err := res.GetOrigin()
	if err != nil || origin == nil {
		return &object.Object{Pos: s.files.position(kustomizationIn(s.files.top))}
	}
	if origin.Path == "" {
		return &object.Object{Pos: s.files.position(filepath.Join(s.files.top, origin.ConfiguredIn))}
	}
	path := filepath.Join(s.files.top, origin.Path)
	best := &object.Object{Pos: s.files.position(path)}
	if _, done := s.parsed[path]; !done {
		resolved, _ := realPath(path)
		s.parsed[path], _ = manifest.Parse(best.Pos.File, s.files.read[resolved])
	}
	// Kustomize adds prefixes and suffixes, and does not tell the old name.
	bestScore, kind, name, namespace := -1, res.GetKind(), res.GetName(), res.GetNamespace()
	for _, o := range s.parsed[path] {
		if o.GetKind() != kind {
			continue
		}
		score := 0
		if strings.Contains(name, o.GetName()) {
			score = 2 * len(o.GetName())
		}
		if o.GetNamespace() == namespace {
			score++
		}
		if score > bestScore {
			best, bestScore = o, score
		}
	}
	return best
}
