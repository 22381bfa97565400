// Command demo shows Garboard's main job on a real control plane, and fails if
// anything that it claims is untrue. It runs in the repository's root, after
// `make build`. Its one optional argument is a folder of manifests.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"garboard.dev/garboard/test/sandbox"
)

const (
	quickstart = "examples/quickstart"
	// headStart is how long Garboard is left facing a server that is not there.
	headStart = 2 * time.Second
)

const nextSteps = `
Try your own manifests:

  make demo DIR=path/to/manifests   the same two runs on your folder
  make sandbox                      a control plane that stays up, with kubectl
`

func main() {
	dir := quickstart
	if len(os.Args) > 1 {
		dir = os.Args[1]
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, dir)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
	fmt.Print(nextSteps)
}

type demo struct {
	cluster *sandbox.Cluster
	dir     string
}

func run(ctx context.Context, dir string) error {
	cluster, err := sandbox.Prepare(ctx, sandbox.Options{Audit: true, Controllers: sandbox.Housekeeping()})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	d := demo{cluster: cluster, dir: dir}
	if err := d.applyDuringBoot(ctx); err != nil {
		return err
	}
	// Another folder may hold files that Garboard skips and kubectl cannot read.
	if dir == quickstart {
		if err := d.askKubectl(ctx); err != nil {
			return err
		}
	}
	return d.applyAgain(ctx)
}

func (d demo) applyDuringBoot(ctx context.Context) error {
	say("Start Garboard. The cluster does not exist yet.")
	ctx, cancel := context.WithCancel(ctx)
	var applyErr error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		applyErr = d.apply(ctx)
	}()
	defer func() {
		cancel()
		<-ended
	}()
	select {
	case <-ended:
		return errors.Join(errors.New("garboard ended before the cluster was started"), applyErr)
	case <-time.After(headStart):
	}

	say("Start the cluster: a real etcd and API server, with no nodes.")
	if err := d.cluster.Start(ctx); err != nil {
		return err
	}
	if <-ended; applyErr != nil {
		return applyErr
	}
	writes, err := d.audit(sandbox.Mark{})
	if err == nil && len(writes) == 0 {
		return errors.New("the first run wrote nothing")
	}
	return err
}

func (d demo) askKubectl(ctx context.Context) error {
	say("Ask kubectl whether every object is there.")
	return show(d.cluster.KubectlCommand(ctx, "get", "-o", "name", "-f", d.dir))
}

func (d demo) applyAgain(ctx context.Context) error {
	say("Run the same command again.")
	mark := d.cluster.Mark()
	if err := d.apply(ctx); err != nil {
		return err
	}
	writes, err := d.audit(mark)
	if err == nil && len(writes) > 0 {
		return fmt.Errorf("the second run wrote to the cluster: %v", writes)
	}
	return err
}

func (d demo) apply(ctx context.Context) error {
	err := show(exec.CommandContext(ctx, "bin/garboard", "apply", "--kubeconfig", d.cluster.Kubeconfig(), "--timeout", "90s", d.dir))
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 3 {
		return fmt.Errorf("%w: something still waits (this cluster has no nodes, so no webhook or operator runs)", err)
	}
	return err
}

// audit prints what the server saw of Garboard since mark, and returns its writes.
func (d demo) audit(mark sandbox.Mark) (writes sandbox.Requests, err error) {
	all, err := d.cluster.RequestsSince(mark)
	if err != nil {
		return nil, err
	}
	requests := all.From("garboard/")
	if len(requests) == 0 {
		return nil, errors.New("the audit log holds no request from Garboard")
	}
	fmt.Printf("\nThe server's audit log shows %d requests from Garboard, %d of them writes.\n", len(requests), len(requests.Writes()))
	return requests.Writes(), nil
}

// show prints a command and runs it on this program's terminal.
func show(cmd *exec.Cmd) error {
	name := filepath.Base(cmd.Path)
	fmt.Printf("$ %s %s\n", name, strings.Join(cmd.Args[1:], " "))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("running %s: %w", name, err)
	}
	return nil
}

func say(step string) { fmt.Printf("\n== %s\n", step) }
