// Package layout_test keeps the repository's dependencies pointing one way.
package layout_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"garboard.dev/garboard/test/testenv"
)

const module = "garboard.dev/garboard/"

// rows reads each package's place, from 1, out of the manual's table. A package may import
// only packages in rows above its own, so those in one row cannot import each other.
func rows(t *testing.T, repo fs.FS) map[string]int {
	t.Helper()
	page, err := fs.ReadFile(repo, "docs/contributing.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Package | Its job |\n|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]int{}
	for i, line := range strings.Split(table, "\n") {
		names, _, _ := strings.Cut(strings.TrimPrefix(line, "| "), " | ")
		for name := range strings.SplitSeq(names, ", ") {
			rows[strings.Trim(name, "`")] = i + 1
		}
	}
	return rows
}

// Test files are exempt: a test may build its input with any package.
func TestPackagesImportOnlyPackagesAbove(t *testing.T) {
	repo := os.DirFS(testenv.Root(t))
	files, row := productFiles(t, repo), rows(t, repo)
	for pkg := range row {
		if !slices.ContainsFunc(files, func(file string) bool { return path.Dir(file) == pkg }) {
			t.Errorf("the table in docs/contributing.md has %q, which is no package", pkg)
		}
	}
	for _, file := range files {
		pkg := path.Dir(file)
		if row[pkg] == 0 {
			t.Errorf("%s: package %s is not in the table in docs/contributing.md; give it a row", file, pkg)
			continue
		}
		for _, imported := range ownImports(t, repo, file) {
			switch {
			case row[imported] == 0:
				t.Errorf("%s imports %s, which is not product code", file, imported)
			case row[imported] >= row[pkg]:
				t.Errorf("%s imports %s, which is not above %s", file, imported, pkg)
			}
		}
	}
}

func TestMainModuleReplacesNothing(t *testing.T) {
	mod, err := os.ReadFile(testenv.Root(t, "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	if regexp.MustCompile(`(?m)^\s*replace\b`).Match(mod) {
		t.Error("go.mod has a replace line, which breaks `go install`")
	}
}

// productFiles reads the tree itself. `go list` would miss files for other
// platforms, and `go test` would cache the result past a change.
func productFiles(t *testing.T, repo fs.FS) (files []string) {
	t.Helper()
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		top, _, _ := strings.Cut(name, "/")
		product := slices.Contains([]string{"api", "cmd", "deploy", "internal"}, top)
		switch {
		case entry.IsDir() && (!product || entry.Name() == "testdata"):
			return fs.SkipDir
		case product && strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files = append(files, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// ownImports returns what a file imports from this module, relative to its root.
func ownImports(t *testing.T, repo fs.FS, file string) (packages []string) {
	t.Helper()
	source, err := fs.ReadFile(repo, file)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range parsed.Imports {
		if pkg, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, "\"`"), module); ok {
			packages = append(packages, pkg)
		}
	}
	return packages
}
