package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"time"

	"garboard.dev/garboard/test/testenv"
)

// Assets returns a folder that holds etcd, kube-apiserver, kube-controller-manager
// and kubectl: the one that KUBEBUILDER_ASSETS names, or else a build of the module
// sandbox/ in the user's cache folder. It builds when there is none for the
// module's present content, and says so on standard error.
func Assets(ctx context.Context) (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return filepath.Abs(dir)
	}
	b, err := planBuild()
	if err == nil {
		err = b.ensure(ctx)
	}
	if err != nil {
		return "", fmt.Errorf("building the control plane: %w", err)
	}
	return b.dir, nil
}

// findPrograms resolves [Options.Assets]. A folder of servers may lack kubectl;
// the default one then stands in.
func findPrograms(ctx context.Context, given string) (assets, kubectl string, err error) {
	if given != "" {
		// The servers run in another working directory.
		if assets, err = filepath.Abs(given); err != nil {
			return "", "", err
		}
		if kubectl = filepath.Join(assets, "kubectl"); exists(kubectl) {
			return assets, kubectl, nil
		}
	}
	standard, err := Assets(ctx)
	if err != nil {
		return "", "", err
	}
	if given == "" {
		assets = standard
	}
	return assets, filepath.Join(standard, "kubectl"), nil
}

// build is the making of one version of the module sandbox/.
type build struct {
	source  string
	dir     string
	version string
	ldflags string
}

var kubernetesRequirement = regexp.MustCompile(`(?m)^\s*(?:require )?k8s\.io/kubernetes (v(\d+)\.(\d+)\S*)`)

func planBuild() (*build, error) {
	root, err := testenv.FindRoot()
	if err != nil {
		return nil, err
	}
	b := &build{source: filepath.Join(root, "sandbox")}
	mod, err := os.ReadFile(filepath.Join(b.source, "go.mod"))
	if err != nil {
		return nil, err
	}
	m := kubernetesRequirement.FindStringSubmatch(string(mod))
	if m == nil {
		return nil, errors.New("sandbox/go.mod does not require k8s.io/kubernetes")
	}
	b.version = m[1]
	// Without the stamp the servers report v0.0.0.
	b.ldflags = fmt.Sprintf("-s -w -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]s -X %[1]s.gitMinor=%[4]s",
		"k8s.io/component-base/version", m[1], m[2], m[3])
	key, err := b.key()
	if err != nil {
		return nil, err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	b.dir = filepath.Join(cache, "garboard", "sandbox", b.version+"-"+key)
	return b, nil
}

// key digests content, not paths or times, so that all checkouts share one build.
func (b *build) key() (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, runtime.GOOS, runtime.GOARCH, b.ldflags)
	source := os.DirFS(b.source)
	err := fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if ext := filepath.Ext(path); err != nil || entry.IsDir() || (ext != ".go" && ext != ".mod" && ext != ".sum") {
			return err
		}
		content, err := fs.ReadFile(source, path)
		fmt.Fprintf(sum, "%s %x\n", path, sha256.Sum256(content))
		return err
	})
	return fmt.Sprintf("%.6x", sum.Sum(nil)), err
}

func (b *build) ensure(ctx context.Context) error {
	program := filepath.Join(b.dir, "sandbox")
	if exists(program) {
		return nil
	}
	lock, err := b.lock(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if exists(program) {
		return nil
	}
	fmt.Fprintf(os.Stderr, "Building etcd and Kubernetes %s into %s.\nThis happens once and takes about 10 minutes on two cores.\n", b.version, b.dir)
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags", b.ldflags, "-o", program+".partial", ".")
	cmd.Dir, cmd.Stdout, cmd.Stderr = b.source, os.Stderr, os.Stderr
	cmd.Env = append(os.Environ(), "GOWORK=off", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"} {
		if err := os.Symlink("sandbox", filepath.Join(b.dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	// Last, because others take the program's presence to mean that all is there.
	return os.Rename(program+".partial", program)
}

// lock makes test packages, which run as separate processes, share one build.
func (b *build) lock(ctx context.Context) (*os.File, error) {
	if err := os.MkdirAll(b.dir, 0o750); err != nil {
		return nil, err
	}
	for first := true; ; first = false {
		lock, err := tryLock(b.dir)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return lock, err
		}
		if first {
			fmt.Fprintf(os.Stderr, "Waiting for another process to build Kubernetes %s into %s.\n", b.version, b.dir)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
