package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/lint"
	"garboard.dev/garboard/internal/pipeline"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/preflight"
	"garboard.dev/garboard/internal/report"
)

// inspection is a command that looks at add-ons, and writes nothing to the cluster.
type inspection struct {
	*connection
	*loading
	format  *choice
	offline bool
	// client and kinds are nil unless the cluster is asked.
	client *cluster.Client
	kinds  *cluster.Kinds
}

// inspect adds the flags and the run function of such a command. With always, it asks the cluster even if no add-on needs that.
func inspect(cmd *cobra.Command, streams Streams, always bool, formats []string, show func(context.Context, *inspection) error) *cobra.Command {
	sources := addSourceFlags(cmd)
	in := &inspection{format: addChoice(cmd, "output", "o", "format of the results", formats...)}
	cmd.Flags().BoolVar(&in.offline, "offline", false, "do not contact the cluster")
	in.connection = addConnection(cmd, streams, time.Minute)
	cmd.PersistentPreRunE = in.prepare
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), in.timeout)
		defer cancel()
		in.loading = in.load(ctx, sources)
		if len(in.Errors) == 0 && (always || len(in.input.Unloaded) > 0) {
			in.loadFromCluster(ctx)
		}
		if in.client != nil {
			defer in.client.Close()
		}
		for _, name := range in.input.Addons {
			// Only a warning: the path may be wrong, but a chart may also be switched off on purpose.
			if len(in.Errors) == 0 && in.input.Loaded(name) && in.input.Empty(name) {
				in.Warnings = append(in.Warnings, preflight.NoObjects(name))
			}
		}
		printer(streams.Err).Warnings(in.newWarnings())
		printer(streams.Err).Errors(in.Errors)
		return show(ctx, in)
	}
	return cmd
}

// loadFromCluster loads the add-ons that ask about the cluster.
func (in *inspection) loadFromCluster(ctx context.Context) {
	err := errNoCluster
	if !in.offline {
		in.client, err = in.connect()
	}
	if errors.Is(err, errNoCluster) {
		in.order(in.loader.Offline(ctx), plan.Offline)
		return
	} else if err != nil {
		in.Errors = unconnected(err)
		return
	}
	in.kinds, err = in.client.Discover(ctx)
	if err != nil {
		in.Fail(diag.Position{}, "cannot ask the cluster at "+in.client.Host()+": "+apierror.Classify(err).Message, "Check the context, or pass --offline.")
		return
	}
	in.order(in.loader.Live(ctx, in.client, in.kinds, pipeline.Pasts(ctx, in.client, in.inventoryNamespace)), in.kinds.Find)
	for _, name := range in.input.Addons {
		if why := in.input.Unloaded[name]; why != nil && in.input.Errors(name) == nil {
			in.Errors = append(in.Errors, why[0].Within(diag.Position{}, "add-on "+name+" "))
		}
	}
}

// showPlan adapts a command that shows a plan, and nothing if there is an error.
func showPlan(show func(in *inspection) error) func(context.Context, *inspection) error {
	return func(_ context.Context, in *inspection) error {
		if len(in.Errors) > 0 {
			return exitFailed
		}
		return in.written(show(in), exitFailed)
	}
}

const asksWhenNeeded = `

It contacts the cluster only if an add-on asks about it (a fact, varsFrom or a
chart) and one is configured, and never with --offline.`

func planCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan [PATH...]",
		Short:   "Show the order in which objects are applied, and why",
		Long:    "Show the order in which objects are applied, and the reason for each edge." + asksWhenNeeded,
		Example: "  garboard plan calico/ coredns/\n  garboard plan -o mermaid > order.mmd",
	}
	return inspect(cmd, streams, false, []string{"text", "mermaid", "json"}, showPlan(func(in *inspection) error {
		switch in.format.value {
		case "json":
			return report.PlanJSON(in.Out, in.plan)
		case "mermaid":
			printer(in.Out).Mermaid(in.plan)
		default:
			printer(in.Out).Plan(in.plan)
		}
		return nil
	}))
}

func renderCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "render [PATH...]",
		Short:   "Print the objects as apply would send them",
		Long:    "Print the objects as apply would send them, in order, with Secret values hidden." + asksWhenNeeded,
		Example: "  garboard render charts/coredns\n  garboard render --offline --fact dnsIP=10.96.0.10",
	}
	return inspect(cmd, streams, false, []string{"yaml", "json"}, showPlan(func(in *inspection) error {
		if in.format.value == "json" {
			return report.RenderJSON(in.Out, in.plan, in.input.Secrets())
		}
		return report.RenderYAML(in.Out, in.plan, in.input.Secrets())
	}))
}

func checkCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Find what applies cleanly but is wrong",
		Long: `Find what applies cleanly but is wrong. It asks the cluster, if one is configured.

  placeholder              a leftover such as __DNS_SERVER__ or {{ .Image }}
  service-address          a fixed address outside the Service range, or claimed twice
  openstack-cluster-name   a cloud controller whose cluster name is "kubernetes"
  webhook-lockout          a webhook that would lock out its own pods or the CNI
  missing-service-account  a binding to a service account that nothing creates
  api-version              an API version that the cluster no longer serves

Exit status: 0 no error (there may be warnings), 1 an error, 2 wrong usage.`,
		Example: "  garboard check\n  garboard check --offline --fact serviceCIDR=10.96.0.0/12 addons/*",
	}
	return inspect(cmd, streams, true, []string{"text", "json"}, func(ctx context.Context, in *inspection) (err error) {
		var findings []lint.Finding
		if len(in.Errors) == 0 {
			findings = pipeline.Check(ctx, in.input, in.client, in.kinds, in.settings.Overrides)
		}
		if in.format.value == "json" {
			err = in.written(report.FindingsJSON(in.Out, findings, in.Errors, in.printed), exitFailed)
		} else if len(in.Errors) == 0 {
			printer(in.Out).Findings(findings, len(in.plan.Steps), in.client != nil)
		}
		if len(in.Errors) > 0 || slices.ContainsFunc(findings, func(f lint.Finding) bool { return f.Severity == lint.Error }) {
			return exitFailed
		}
		return err
	})
}
