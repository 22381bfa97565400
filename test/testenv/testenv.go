// Package testenv finds what tests need outside their own package, and decides
// what happens when it is missing: a skip on a developer's machine, a failure in CI.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// Skip skips a test that lacks something. With GARBOARD_NO_SKIP set it fails the
// test instead, so that CI cannot pass by running less.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("GARBOARD_NO_SKIP") != "" {
		t.Fatalf("%s (GARBOARD_NO_SKIP forbids skipping)", reason)
	} else {
		t.Skip(reason)
	}
}

// Root returns a path in the repository, or its root when elem is empty.
func Root(t testing.TB, elem ...string) string {
	t.Helper()
	root, err := FindRoot()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(root, filepath.Join(elem...))
}

// Shared returns a path under ../shared, the folder of third-party test data
// beside the repository. Without it the test skips, or fails as with [Skip].
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	path, err := shared(t, elem...)
	switch {
	case err != nil && mustHaveShared():
		Skip(t, "%v", err)
	case err != nil:
		t.Skip(err)
	}
	return path
}

func shared(t testing.TB, elem ...string) (string, error) {
	const lack = "needs test data from beside the repository"
	if os.Getenv("GARBOARD_WITHOUT_SHARED") != "" {
		return "", errors.New(lack + " (GARBOARD_WITHOUT_SHARED is set)")
	}
	path := filepath.Join(Root(t, "..", "shared"), filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s: %w", lack, err)
	}
	return path, nil
}

// mustHaveShared holds in CI, except for a public checkout.
func mustHaveShared() bool {
	return os.Getenv("GARBOARD_NO_SKIP") != "" && os.Getenv("GARBOARD_WITHOUT_SHARED") == ""
}

// FindRoot returns the repository's root, for programs that have no testing.TB.
// It searches upwards from the working directory, past nested modules.
func FindRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("finding the repository: %w", err)
	}
	for !holdsMainModule(dir) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("finding the repository: the working directory is not inside a Garboard checkout")
		}
		dir = parent
	}
	return dir, nil
}

func holdsMainModule(dir string) bool {
	mod, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && mainModule.Match(mod)
}

var mainModule = regexp.MustCompile(`(?m)^module garboard\.dev/garboard\s*$`)
