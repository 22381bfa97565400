package kustomize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/source"
)

// mostVisits bounds kustomizations that name each other many times over.
const mostVisits = 10_000

// survey walks the kustomizations as a build will, and finds what they need from elsewhere.
// It comes first because nothing may wait for a server or a cluster while a build holds the lock.
type survey struct {
	ctx  context.Context
	tree *source.Tree
	top  string

	// remotes is by address.
	remotes map[string]*source.Tree
	// charts holds, by a kustomization's folder, its charts for each time that it is entered.
	charts   map[string][][]Chart
	order    []Chart
	visits   int
	problems diag.Problems
}

// Gather asks the tree for each remote base, file and chart, and returns the charts to inflate.
// What does not parse is left for Build to report.
func Gather(ctx context.Context, tree *source.Tree) ([]Chart, diag.Problems) {
	top, err := source.RealPath(tree.Folder)
	if err != nil {
		return nil, nil
	}
	s := newSurvey(ctx, tree, top)
	return s.order, s.problems
}

func newSurvey(ctx context.Context, tree *source.Tree, top string) *survey {
	s := &survey{ctx: ctx, tree: tree, top: top, remotes: map[string]*source.Tree{}, charts: map[string][][]Chart{}}
	s.visit(top, "", nil)
	return s
}

// treeOf returns the tree whose bounds and name hold for a path.
func (s *survey) treeOf(path string) *source.Tree {
	found := s.tree
	for _, remote := range s.remotes {
		// Two refs can lead to one commit, and a position must not depend on the map's order.
		if remote.Holds(path) && !remote.Holds(s.top) && (found == s.tree || remote.Label < found.Label) {
			found = remote
		}
	}
	return found
}

func (s *survey) position(path string) diag.Position {
	if tree := s.treeOf(path); tree != s.tree {
		return diag.Position{File: tree.Name(path)}
	}
	return s.tree.At(source.Relative(s.top, path))
}

// visit takes a folder's real path, the namespace of the nearest kustomization above that has one, and the folders above.
func (s *survey) visit(folder, namespace string, above []string) {
	file := source.KustomizationIn(folder)
	if file == "" || slices.Contains(above, folder) || s.ctx.Err() != nil {
		return
	}
	s.visits++
	if s.visits > mostVisits {
		s.problems.Note(diag.Problem{Pos: s.tree.Whole(), Message: fmt.Sprintf("kustomizations are entered more than the limit of %d times", mostVisits), Hint: "Split the add-on."})
		return
	}
	var k types.Kustomization
	data, err := s.treeOf(folder).Read(s.ctx, file)
	if err != nil || len(manifest.CheckLimits(file, data)) > 0 || k.Unmarshal(data) != nil {
		return
	}
	k.FixKustomization()
	at := func(text string) diag.Position { return lineWith(s.position(file), data, text) }
	namespace = cmp.Or(k.Namespace, namespace)
	s.charts[folder] = append(s.charts[folder], s.findCharts(folder, namespace, &k, at))
	for _, ref := range references(&k) {
		if next := s.follow(folder, ref, at); next != "" && ref.folder {
			s.visit(next, namespace, append(slices.Clip(above), folder))
		}
	}
}

// follow returns the real path that a reference leads to, or "".
func (s *survey) follow(folder string, ref reference, at func(string) diag.Position) string {
	if ref.isRemote() && !s.onlyLooksRemote(folder, ref) {
		remote, problem := s.fetch(ref)
		if problem != nil {
			s.problems.Note(problem.Within(at(ref.path()), "the kustomization names a remote base or file: "))
			return ""
		}
		s.remotes[ref.path()] = remote
		return remote.Path
	}
	path := filepath.Join(folder, ref.path())
	if !ref.folder || s.treeOf(folder).Check(path) != nil {
		return ""
	}
	resolved, _ := source.RealPath(path)
	return resolved
}

// fetch returns the problem of the likeliest meaning, if none works.
func (s *survey) fetch(ref reference) (*source.Tree, *diag.Problem) {
	candidates := []v1alpha1.Source{{URL: ref.path()}}
	if ref.folder {
		candidates = Sources(ref.path())
	}
	var first *diag.Problem
	for _, candidate := range candidates {
		remote, problem := s.tree.Fetch(s.ctx, candidate)
		// A repository's address may give a page that asks for a login.
		if problem == nil && (first == nil || s.holdsObjects(remote)) {
			return remote, nil
		}
		first = cmp.Or(first, problem)
	}
	return nil, first
}

func (s *survey) holdsObjects(file *source.Tree) bool {
	data, _ := file.Read(s.ctx, file.Path) // A folder has none.
	objects, _ := manifest.Parse(file.Path, data)
	return len(objects) > 0
}

func (s *survey) onlyLooksRemote(folder string, ref reference) bool {
	if !ref.folder || !ambiguousBase.MatchString(ref.path()) {
		return false
	}
	path := filepath.Join(folder, ref.path())
	return !scpBase.MatchString(ref.path()) || s.treeOf(folder).Check(path) == nil && source.IsFile(path)
}

// leavesTree reports whether a local reference leads out of the source that holds it.
func (s *survey) leavesTree(folder, entry string) bool {
	return errors.Is(s.treeOf(folder).Check(filepath.Join(folder, entry)), source.ErrOutside)
}
