package testenv

import (
	"os/exec"
	"testing"
)

// Program returns the path of a program on PATH that a test compares Garboard
// with, such as helm or kustomize. It calls [Skip] when there is none.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, "needs the program %s on PATH", name)
	}
	return path
}
