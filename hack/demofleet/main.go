// Command demofleet shows a staged rollout, a halt and a repair on real control planes,
// and fails if anything that it claims is untrue. It runs in the repository's root, after `make build`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"garboard.dev/garboard/test/fleetlab"
)

const (
	binary  = "bin/garboard"
	example = "examples/fleet/base.yaml"
	// refused is a manifest that only a server finds fault with.
	refused = `    ---
    apiVersion: v1
    kind: Service
    metadata: {name: banner, namespace: kube-public}
    spec: {ports: [{port: 800000}]}
`
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

// demo stops at its first error: each step does nothing after one.
type demo struct {
	*fleetlab.Lab
	ctx context.Context
	err error
}

func run(ctx context.Context) error {
	text, err := os.ReadFile(example)
	if err != nil {
		return err
	}
	version := func(v string) string { return strings.Replace(string(text), "at v1", "at "+v, 1) }
	d := &demo{ctx: ctx}
	d.say("Start a management cluster, the controller, and three clusters with no nodes.")
	d.Lab, d.err = fleetlab.Start(ctx, binary, 3)
	defer d.Stop()
	for i, name := range []string{"canary", "east", "west"} {
		d.do(func() error {
			return d.Register(ctx, name, d.Clusters[i].Kubeconfig(), map[string]string{"env": "prod", "canary": strconv.FormatBool(i == 0)})
		})
	}

	d.say("Apply " + example + ". A first install goes everywhere at once.")
	d.apply(version("v1"), 1, "Ready")
	d.garboard(0, "", "status")

	d.say("Change the source. The canary gets it first, and the others follow one by one.")
	d.garboard(1, version("v2"), "diff", "-")
	d.apply(version("v2"), 2, "Progressing")
	for _, banners := range []string{"v2 v1 v1", "v2 v2 v1", "v2 v2 v2"} {
		d.awaitBanners(banners)
	}
	d.do(func() error { return d.Await(ctx, "base", 2, "Ready") })

	d.say("Add a Service that the servers refuse. The rollout halts at the canary, before anything changes there.")
	d.apply(version("v3")+refused, 3, "Halted")
	d.garboard(1, "", "status")
	d.awaitBanners("v2 v2 v2")
	d.garboard(0, "", "rollback", "base")
	d.do(func() error { return d.Await(ctx, "base", 2, "RolledBack") })
	d.garboard(0, "", "history", "base")

	d.say("Delete the ConfigMap from west by hand. It is repaired.")
	d.do(func() error {
		return d.show(d.Clusters[2].KubectlCommand(ctx, "delete", "configmap", "banner", "-n", "kube-public", "--wait=false"), "", 0)
	})
	d.awaitBanners("v2 v2 v2")
	return d.err
}

func (d *demo) do(step func() error) {
	if d.err == nil {
		d.err = step()
	}
}

func (d *demo) say(step string) {
	if d.err == nil {
		fmt.Printf("\n== %s\n", step)
	}
}

func (d *demo) apply(manifests string, revision int64, reason string) {
	d.do(func() error { return d.show(d.Management.KubectlCommand(d.ctx, "apply", "-f", "-"), manifests, 0) })
	d.do(func() error { return d.Await(d.ctx, "base", revision, reason) })
}

func (d *demo) garboard(status int, input string, args ...string) {
	d.do(func() error {
		cmd := exec.CommandContext(d.ctx, binary, append([]string{"fleet"}, args...)...)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+d.Management.Kubeconfig())
		return d.show(cmd, input, status)
	})
}

func (*demo) show(cmd *exec.Cmd, input string, status int) error {
	fmt.Printf("\n$ %s %s\n", filepath.Base(cmd.Path), strings.Join(cmd.Args[1:], " "))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != status {
		return errors.Join(fmt.Errorf("that should have ended with status %d", status), err)
	}
	return nil
}

// awaitBanners asks the clusters themselves.
func (d *demo) awaitBanners(versions string) {
	d.do(func() error {
		var ends []string
		err := fleetlab.Until(d.ctx, func() bool {
			ends = nil
			for _, c := range d.Clusters {
				banner, _ := kubernetes.NewForConfigOrDie(c.Config()).CoreV1().ConfigMaps("kube-public").Get(d.ctx, "banner", metav1.GetOptions{})
				_, end, _ := strings.Cut(banner.Data["text"], " is at ")
				ends = append(ends, end)
			}
			return strings.Join(ends, " ") == versions
		})
		fmt.Println("canary, east and west have", strings.Join(ends, ", "))
		if err != nil {
			return fmt.Errorf("they should be at %s", versions)
		}
		return nil
	})
}
