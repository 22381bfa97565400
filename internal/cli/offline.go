package cli

import (
	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/report"
)

// offline completes a command that shows a plan and needs no cluster.
func offline(cmd *cobra.Command, streams Streams, formats []string, show func(format string, p *plan.Plan) error) *cobra.Command {
	cmd.Flags().SortFlags = false
	sources := addSourceFlags(cmd)
	output := addChoice(cmd, "output", "o", "format of the results", formats...)
	kube := addKubeFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		namespace, err := defaultNamespace(kube)
		if err != nil {
			return err
		}
		loaded, findings := sources.load(cmd.Context(), namespace)
		printer(streams.Err).Warnings(findings.Warnings)
		if printer(streams.Err).Errors(findings.Errors); len(findings.Errors) > 0 {
			return exitFailed
		}
		return streams.written(show(output.value, loaded.Plan), exitFailed)
	}
	return cmd
}

func planCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan PATH...",
		Short: "Show the order in which objects are applied, and why",
		Long:  "Show the order in which objects are applied, and the reason for each edge. It does not contact the cluster.",
	}
	return offline(cmd, streams, []string{"text", "mermaid", "json"}, func(format string, p *plan.Plan) error {
		switch format {
		case "json":
			return report.PlanJSON(streams.Out, p)
		case "mermaid":
			printer(streams.Out).Mermaid(p)
		default:
			printer(streams.Out).Plan(p)
		}
		return nil
	})
}

func renderCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render PATH...",
		Short: "Print the objects as apply would send them",
		Long:  "Print the objects as apply would send them, in order, with Secret values hidden. It does not contact the cluster.",
	}
	return offline(cmd, streams, []string{"yaml", "json"}, func(format string, p *plan.Plan) error {
		if format == "json" {
			return report.RenderJSON(streams.Out, p)
		}
		return report.RenderYAML(streams.Out, p)
	})
}
