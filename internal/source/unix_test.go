//go:build unix

package source_test

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"testing"
)

func TestPipeInAFolderIsNotOpened(t *testing.T) {
	tree(t, "d/a.yaml")
	must(t, syscall.Mkfifo("d/pipe.yaml", 0o644))
	must(t, syscall.Mkfifo("d/other", 0o644))
	_, findings := load(t.Context(), "d")
	wantProblems(t, findings.Errors, "d/pipe.yaml: this is a pipe")
}

func TestProcessSubstitution(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	_, err = w.WriteString(configMap)
	must(t, err)
	must(t, w.Close())
	path := fmt.Sprintf("/dev/fd/%d", r.Fd())
	wantFiles(t, loadClean(t, path), path)
}

func TestSilentPipeEndsWithTheContext(t *testing.T) {
	tree(t)
	must(t, syscall.Mkfifo("pipe", 0o644))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		// This returns once Load has opened the other end.
		if w, err := os.OpenFile("pipe", os.O_WRONLY, 0); err == nil {
			t.Cleanup(func() { _ = w.Close() })
		}
	}()
	_, findings := load(ctx, "pipe")
	wantProblems(t, findings.Errors, "interrupted")
}

func TestUnreadableFileIsAnError(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read every file")
	}
	tree(t, "a.yaml")
	must(t, os.Chmod("a.yaml", 0))
	_, findings := load(t.Context(), ".")
	wantProblems(t, findings.Errors, "a.yaml: cannot be read: permission denied")
}
