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

// row returns a package's place in the order, or -1. A package may import only
// packages in rows above its own, so those in one row cannot import each other.
func row(pkg string) int {
	return slices.IndexFunc([][]string{
		{"api/v1alpha1", "deploy"},
		{"internal/object"},
		{"internal/manifest"},
		// Up here, the load balancer controller cannot import the engine.
		{"internal/octavia/config"},
		{"internal/octavia/model"},
		{"internal/octavia/cloud", "internal/octavia/kube", "internal/octavia/audit"},
		{"internal/octavia/controller", "internal/octavia/admin"},
		{"internal/facts"},
		{"internal/config", "internal/fetch", "internal/source"},
		{"internal/plan"},
		{"internal/health", "internal/fields", "internal/lint"},
		{"internal/cluster"},
		{"internal/discover", "internal/inventory"},
		{"internal/engine"},
		{"internal/addon", "internal/drift"},
		{"internal/keeper", "internal/member"},
		{"internal/revision", "internal/rollout"},
		{"internal/crs"},
		{"internal/fleet"},
		{"internal/report"},
		{"internal/dashboard"},
		{"internal/cli"},
		{"cmd/garboard"},
	}, func(row []string) bool { return slices.Contains(row, pkg) })
}

// Test files are exempt: a test may build its input with any package.
func TestPackagesImportOnlyPackagesAbove(t *testing.T) {
	repo := os.DirFS(testenv.Root(t))
	files := productFiles(t, repo)
	if len(files) == 0 {
		t.Fatal("found no product code")
	}
	for _, file := range files {
		pkg := path.Dir(file)
		if row(pkg) < 0 {
			t.Errorf("%s: package %s is not in this test's table; give it a row", file, pkg)
			continue
		}
		for _, imported := range ownImports(t, repo, file) {
			switch {
			case row(imported) < 0:
				t.Errorf("%s imports %s, which is not product code in this test's table", file, imported)
			case row(imported) >= row(pkg):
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
