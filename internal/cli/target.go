package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/engine"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/report"
)

// target is what the commands that run the engine share.
type target struct {
	*connection
	output *choice
	opts   engine.Options

	// early is the warnings from before the run, which are printed at once.
	early object.Problems
	// host is the server of the last run.
	host string
}

func addTarget(cmd *cobra.Command, streams Streams, timeout time.Duration) *target {
	output := addChoice(cmd, "output", "o", "format of the results", "text", "json")
	t := &target{output: output, connection: addConnection(cmd, streams, timeout)}
	t.completeName(cmd)
	return t
}

// runNames runs add-ons that are known by their records alone.
func (t *target) runNames(ctx context.Context, names []string) (*engine.Result, error) {
	ctx, cancel, err := t.deadline(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	client, err := t.connect()
	if err != nil {
		return &engine.Result{Addons: names, Errors: unconnected(err), Done: true}, nil
	}
	defer client.Close()
	return t.run(ctx, client, &plan.Input{Addons: names}, t.opts), nil
}

func (t *target) run(ctx context.Context, client *cluster.Client, input *plan.Input, opts engine.Options) *engine.Result {
	t.host = client.Host()
	progress := report.StartProgress(printer(t.Err), screen(t.Err), t.host, input.Addons)
	defer progress.Stop()
	opts.InventoryNamespace, opts.Connected = t.inventoryNamespace, progress.Connected
	if !opts.DryRun {
		opts.Progress = progress.Object
	}
	return engine.New(client, input, opts).Converge(ctx, progress.Pass)
}

// show writes a result: as JSON, or with text.
func (t *target) show(result *engine.Result, failure exit, text func(report.Printer, *engine.Result)) error {
	printer(t.Err).Warnings(result.Warnings)
	printer(t.Err).Errors(result.Errors)
	if t.output.value == "json" {
		result.Warnings = slices.Concat(t.early, result.Warnings)
		return t.written(report.JSON(t.Out, result), failure)
	}
	text(printer(t.Out), result)
	return nil
}

func exitFor(result *engine.Result, failure exit) error {
	switch result.State() {
	case engine.Failed:
		return failure
	case engine.Waiting:
		return exitWaiting
	default:
		return nil
	}
}
