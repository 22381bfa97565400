// Package source is the confined file tree that an add-on is read from, whatever its format.
// It finds the files, reads them within limits, and notices when they change.
package source

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
)

// Format is the way in which a source's files become objects.
type Format string

const (
	Plain     Format = "plain manifests"
	Chart     Format = "a Helm chart"
	Kustomize Format = "a kustomization"
)

// ChartFile makes its folder a chart.
const ChartFile = "Chart.yaml"

// FormatOf returns the format that a file of this name gives to its folder.
func FormatOf(name string) Format {
	switch {
	case name == ChartFile:
		return Chart
	case slices.Contains(konfig.RecognizedKustomizationFileNames(), name):
		return Kustomize
	}
	return Plain
}

// StandsForFolder reports whether a file of this name makes its folder a chart or a kustomization.
func StandsForFolder(name string) bool { return FormatOf(name) != Plain }

// KustomizationIn returns the path of a folder's kustomization, or "".
func KustomizationIn(folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if path := join(folder, name); IsFile(path) {
			return path
		}
	}
	return ""
}

// IsFile reports whether there is something other than a folder at path.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// ErrOutside is the error for a path that leaves a Tree's Root.
var ErrOutside = errors.New("it leads outside the source")

// Tree is the files of one source. The zero value reads the whole disk.
type Tree struct {
	// Path is the file or folder that was named.
	Path string
	// Nothing outside Root can be read, if it is set. Label replaces it in positions.
	Root, Label string
	// Reading, if set, is told of each file and folder before it is read.
	Reading func(path string)
	// Remote gives the sources that this one names. If it is nil, there are none.
	Remote fetch.Provider

	// Decrypt, if set, is for a reader to pass each file through. It reports its own errors.
	Decrypt func(name string, data []byte, isManifest bool) []byte

	// Open sets these two. Folder is Path, the folder of the file at Path, or a chart's archive.
	Format Format
	Folder string
}

// Open finds out what is at Path.
func (t *Tree) Open() error {
	if err := t.Admit(t.Path); err != nil {
		return err
	}
	info, err := os.Stat(t.Path)
	if err != nil {
		return err
	}
	t.Folder = t.Path
	switch {
	case !info.IsDir() && !strings.HasSuffix(t.Path, ".tgz"):
		t.Format = FormatOf(info.Name())
		t.Folder = filepath.Dir(t.Path)
	case !info.IsDir() || IsFile(join(t.Path, ChartFile)):
		t.Format = Chart
	case KustomizationIn(t.Path) != "":
		t.Format = Kustomize
	default:
		t.Format = Plain
	}
	return nil
}

// Check returns ErrOutside if path leaves Root. It judges a path that does not exist by
// the nearest folder that does, so that its error does not tell which files there are outside.
func (t *Tree) Check(path string) error {
	if t.Root == "" {
		return nil
	}
	root, err := RealPath(t.Root)
	if err != nil {
		return err
	}
	resolved, err := RealPath(path)
	if parent := filepath.Dir(path); err != nil && parent != path && errors.Is(t.Check(parent), ErrOutside) {
		return ErrOutside
	}
	if err == nil && resolved != root && !strings.HasPrefix(resolved, join(root, "")) {
		return ErrOutside
	}
	return err
}

// Admit is Check for a path that is about to be read. It tells Reading, unless the path is outside.
func (t *Tree) Admit(path string) error {
	err := t.Check(path)
	if !errors.Is(err, ErrOutside) {
		t.note(path)
	}
	return err
}

func (t *Tree) note(path string) {
	if t.Reading != nil {
		t.Reading(path)
	}
}

// AdmitAll admits all that is below path, for a library that follows links and cannot be
// given a file system. It leaves what is unreadable for that library to report.
func (t *Tree) AdmitAll(path string) (outside diag.Problems) {
	seen := map[string]bool{}
	var admit func(path string)
	admit = func(path string) {
		if errors.Is(t.Admit(path), ErrOutside) {
			outside.Note(Unreadable(path, ErrOutside))
			return
		}
		resolved, err := RealPath(path)
		if err != nil || seen[resolved] {
			return
		}
		seen[resolved] = true
		entries, _ := os.ReadDir(path) // A file has none.
		for _, entry := range entries {
			// A checkout's history is not worth watching, but a fetched source could hide a link there.
			if entry.Name() != ".git" || t.Root != "" {
				admit(join(path, entry.Name()))
			}
		}
	}
	admit(path)
	return outside
}

// Name is how positions name a file: for a fetched source by where it came from, not by its place in the cache.
func (t *Tree) Name(path string) string {
	rel, err := filepath.Rel(t.Root, path)
	switch {
	case t.Root == "" || t.Label == "" || err != nil || !filepath.IsLocal(rel):
		return path
	case rel == ".":
		return t.Label
	}
	return strings.TrimSuffix(t.Label, "/") + "/" + filepath.ToSlash(rel)
}

func (t *Tree) Whole() diag.Position { return diag.Position{File: t.Name(t.Path)} }

func (t *Tree) At(name string) diag.Position {
	return diag.Position{File: t.Name(filepath.Join(t.Folder, name))}
}

// Within is the inverse of At.
func (t *Tree) Within(pos diag.Position) string {
	folder := t.Name(t.Folder)
	if rest, ok := strings.CutPrefix(pos.File, strings.TrimSuffix(folder, "/")+"/"); ok {
		return rest
	}
	return Relative(folder, pos.File)
}

// Relative returns path as seen from folder, with forward slashes.
func Relative(folder, path string) string {
	if rel, err := filepath.Rel(folder, path); err == nil {
		path = rel
	}
	return filepath.ToSlash(path)
}

// join keeps the folder as the user spelled it. filepath.Join would clean it,
// which also changes the meaning of "link/..".
func join(folder, name string) string {
	if os.IsPathSeparator(folder[len(folder)-1]) {
		return folder + name
	}
	return folder + string(filepath.Separator) + name
}

// RealPath returns an absolute path without links.
func RealPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = join(cwd, path)
	}
	return filepath.EvalSymlinks(path)
}
