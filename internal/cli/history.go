package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/work"
)

// records is what a cluster keeps about its add-ons.
type records struct {
	inventories *inventory.Store
	histories   *history.Store
}

func (t *target) readRecords(ctx context.Context, client *cluster.Client) (r records, err error) {
	r.inventories, err = inventory.Load(ctx, client, t.inventoryNamespace)
	if err == nil {
		r.histories, err = history.Load(ctx, client, t.inventoryNamespace)
	}
	return r, err
}

// releases lists an add-on's, the oldest first. There is at least one.
func (r records) releases(addon string) ([]history.Record, error) {
	if err := r.inventories.Check(addon, inventory.Writer{Take: true}); err != nil {
		return nil, err
	}
	if problem := r.histories.Check(addon); problem != nil {
		return nil, problem
	}
	all := r.histories.With(addon, r.inventories.Release(addon))
	switch {
	case len(all) > 0:
		return all, nil
	case r.inventories.Knows(addon):
		return nil, &diag.Problem{Message: "add-on " + addon + " has no release yet, because an earlier Garboard applied it", Hint: "Apply it once, unchanged."}
	default:
		return nil, new(r.inventories.NoSuchAddon(addon))
	}
}

// recordProblems converts an error from reading records.
func recordProblems(err error) diag.Problems {
	if problem, ok := errors.AsType[*diag.Problem](err); ok {
		return diag.Problems{*problem}
	}
	fault := apierror.Classify(err)
	problem := diag.Problem{Message: "cannot read the add-on's records: " + fault.Message, Hint: "Check --context, --inventory-namespace and this identity's rights."}
	if fault.Class == apierror.Credentials {
		problem.Hint = fault.CredentialsHint()
	}
	return diag.Problems{problem}
}

func historyCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history ADDON",
		Short: "List an add-on's releases",
		Long: `List an add-on's last ten releases. It needs no source files.

Exit status: 0 done, 1 an error, 2 wrong usage.`,
		Example: "  garboard history monitoring\n  garboard history monitoring -o json",
		Args:    cobra.ExactArgs(1),
	}
	t := addTarget(cmd, streams, time.Minute)
	cmd.ValidArgsFunction = completing(t.addonNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return t.within(cmd.Context(), exitFailed, recordProblems, func(ctx context.Context) error {
			client, err := t.connect()
			if err != nil {
				return unconnected(err)
			}
			defer client.Close()
			found, err := t.readRecords(ctx, client)
			if err != nil {
				return err
			}
			releases, err := found.releases(args[0])
			if err != nil {
				return err
			}
			if t.output.value == "json" {
				return t.written(report.HistoryJSON(t.Out, args[0], releases), exitFailed)
			}
			printer(t.Out).Releases(releases)
			return nil
		})
	}
	return cmd
}

func testCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test ADDON...",
		Short: "Run the test hooks of installed charts",
		Long: `Run the test hooks of each add-on's newest release, one after another, as helm test does.
It needs no source files.

Exit status: 0 all passed, 1 one failed, 2 wrong usage, 3 still waiting at the deadline.`,
		Example: "  garboard test grafana",
		Args:    cobra.MinimumNArgs(1),
	}
	t := addTarget(cmd, streams, 5*time.Minute)
	cmd.ValidArgsFunction = completing(t.addonNames)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		t.opts.Mode = work.Test
		return t.show(t.runNames(cmd.Context(), names), exitFailed, report.Printer.Tests)
	}
	return cmd
}
