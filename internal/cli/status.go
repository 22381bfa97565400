package cli

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/work"
)

func statusCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [ADDON...]",
		Short: "Show the health and drift of a cluster's add-ons",
		Long: `Show the health and drift of a cluster's add-ons. It needs no source files.

Exit status: 0 all ready, 1 something failed or drifted, 2 wrong usage, 3 something is not ready.`,
		Example: "  garboard status\n  garboard status calico -o json",
	}
	t := addTarget(cmd, streams, time.Minute)
	cmd.ValidArgsFunction = completing(t.addonNames)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		t.opts.Mode = work.Status
		result := t.runNames(cmd.Context(), names)
		err := t.show(result, exitFailed, func(out report.Printer, result *outcome.Result) {
			if len(result.Addons) == 0 && result.State() == outcome.Applied {
				out.Line("No add-ons are recorded in namespace %s.", t.inventoryNamespace)
			}
			out.Status(result)
		})
		if slices.ContainsFunc(result.Objects, func(o outcome.Object) bool { return o.Drifted }) {
			return exitFailed
		}
		return err
	}
	return cmd
}
