// Command garboard puts add-ons on Kubernetes clusters and keeps them right.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"garboard.dev/garboard/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal ends the run with a report. A second one kills it.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
