package manual_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/testenv"
)

// shell is a reader's terminal: a folder with the examples, garboard, kubectl and a cluster.
// It knows nothing of the developer's own clusters and credentials.
type shell struct {
	dir, bin string
	env      []string
}

func newShell(t *testing.T, c *sandbox.Cluster) *shell {
	t.Helper()
	sh := &shell{dir: t.TempDir(), bin: t.TempDir()}
	sh.env = []string{"PATH=" + sh.bin + ":/usr/bin:/bin", "HOME=" + t.TempDir(), "KUBECONFIG=" + c.Kubeconfig(), "KUBERC=off"}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	sh.install(t, "garboard", self)
	sh.install(t, "kubectl", c.Kubectl())
	if err := os.CopyFS(filepath.Join(sh.dir, "examples"), os.DirFS(testenv.Root(t, "examples"))); err != nil {
		t.Fatal(err)
	}
	return sh
}

// checkOut adds as much of a checkout as a kustomization beside it needs.
func (sh *shell) checkOut(t *testing.T) {
	t.Helper()
	if err := os.CopyFS(filepath.Join(sh.dir, "garboard", "deploy"), os.DirFS(testenv.Root(t, "deploy"))); err != nil {
		t.Fatal(err)
	}
}

func (sh *shell) install(t *testing.T, name, program string) {
	t.Helper()
	if err := os.Symlink(program, filepath.Join(sh.bin, name)); err != nil {
		t.Fatal(err)
	}
}

func (sh *shell) save(t *testing.T, name, text string) {
	t.Helper()
	name = filepath.Join(sh.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func (sh *shell) command(t *testing.T, line string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", line)
	cmd.Dir, cmd.Env = sh.dir, sh.env
	return cmd
}

// A terminal shows these as a live table, which is gone at the end.
var progress = regexp.MustCompile(`(?m)^((created|updated|recreated|pruned|kept|orphaned|skipped) \w+ \S+|Waiting(:| for the API server ).*)\n`)

// run returns what stays on a terminal: warnings and errors, and then results.
func (sh *shell) run(t *testing.T, line string) (output string, status int) {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := sh.command(t, line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return progress.ReplaceAllString(stderr.String(), "") + stdout.String(), cmd.ProcessState.ExitCode()
}

func (sh *shell) must(t *testing.T, line string) string {
	t.Helper()
	output, status := sh.run(t, line)
	if status != 0 {
		t.Fatalf("$ %s\n%sexit status %d", line, output, status)
	}
	return output
}

// start runs a command until the test ends, and returns a way to read what it has printed.
func (sh *shell) start(t *testing.T, line string) (printed func() string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := sh.command(t, "exec "+line)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it.
	return func() string {
		data, err := os.ReadFile(log.Name())
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
}

// soon polls. Its limit only ends a test that has failed.
func soon(holds func() bool) bool {
	for end := time.Now().Add(30 * time.Second); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
