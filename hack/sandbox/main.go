// Command sandbox keeps a control plane running until it is interrupted, for
// trying things by hand.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"garboard.dev/garboard/test/sandbox"
)

func main() {
	opts := sandbox.Options{Controllers: sandbox.Housekeeping()}
	buildOnly := flag.Bool("build-only", false, "build the control plane if it is not in the cache, print its folder, and start nothing")
	flag.StringVar(&opts.Assets, "assets", "", "`folder` of server binaries to run, for another Kubernetes version")
	flag.StringVar(&opts.ServiceRange, "service-range", "", "`CIDR` for Services, or two with a comma (default 10.96.0.0/16)")
	flag.Func("controllers", "comma-separated `names` of controllers (default "+strings.Join(opts.Controllers, ",")+")", func(names string) error {
		opts.Controllers = strings.FieldsFunc(names, func(r rune) bool { return r == ',' })
		return nil
	})
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	if *buildOnly {
		var folder string
		folder, err = sandbox.Assets(ctx)
		fmt.Println(folder)
	} else {
		err = serve(ctx, opts)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func serve(ctx context.Context, opts sandbox.Options) error {
	c, err := sandbox.Prepare(ctx, opts)
	if err != nil {
		return err
	}
	defer c.Stop()
	if err := c.Start(ctx); err != nil {
		return err
	}
	fmt.Printf(`Kubernetes 1.%d is serving at %s. It has no nodes, so no pod will run.
In another terminal:

  export KUBECONFIG=%q
  alias kubectl=%q
  bin/garboard apply examples/quickstart
  kubectl get services -A

The servers' logs are in %s.
Ctrl-C stops the cluster and deletes it.
`, c.Minor(), c.URL(), c.Kubeconfig(), c.Kubectl(), filepath.Dir(c.Kubeconfig()))
	<-ctx.Done()
	return nil
}
