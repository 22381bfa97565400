package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// startTimeout is far above the usual few seconds, because test packages start
// their servers at the same time on few cores.
const startTimeout = 3 * time.Minute

// process is a running server. A nil process is one that was never started.
type process struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// startProcess runs assets/name in dir, and appends its output to dir/name.out
// and its log to dir/name.log.
func startProcess(assets, name, dir string, flags []string) (*process, error) {
	stdout, err := openAppend(filepath.Join(dir, name+".out"))
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	stderr, err := openAppend(filepath.Join(dir, name+".log"))
	if err != nil {
		return nil, err
	}
	defer stderr.Close()

	cmd := exec.Command(filepath.Join(assets, name), flags...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, stderr
	// Inherit nothing: a proxy setting or a cloud credential could lead off this host.
	cmd.Env = []string{"HOME=" + dir}
	cmd.SysProcAttr = dieWithParent()

	p := &process{cmd: cmd, logPath: stderr.Name(), exited: make(chan struct{})}
	started := make(chan error)
	go p.supervise(started)
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) supervise(started chan<- error) {
	// Linux sends the parent-death signal when the forking thread ends, and Go
	// may end any thread that is not locked to a live goroutine.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // await reports the exit status.
	}
}

// await polls ready until it returns nil, the process exits or time runs out.
func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("%w (last check: %w)", ctx.Err(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// kill does not ask nicely: a graceful stop takes seconds and saves nothing of value.
func (p *process) kill() {
	if p.running() {
		_ = p.cmd.Process.Kill() // It fails only if the process has just ended.
		<-p.exited
	}
}

func (p *process) logTail() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

func openAppend(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
