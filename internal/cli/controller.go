package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/keeper"
	"garboard.dev/garboard/internal/member"
)

func controllerCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Keep AddonSets on a fleet of clusters",
		Long: `Keep AddonSets on a fleet of clusters. It runs against the management cluster,
and needs no agent in the others. It serves every namespace, or the one that -n names.`,
		Example: `  garboard install --crds-only && garboard controller --log-format=text
  garboard controller --leader-elect --shards=4 --shard=0 --allowed-source-hosts='*.example.com'`,
		Args: cobra.NoArgs,
	}
	opts := hub.Options{UserAgent: userAgent()}
	flags := cmd.Flags()
	flags.StringSliceVar(&opts.AllowedHosts, "allowed-source-hosts", []string{"*"}, "the `HOSTS` that sources may come from: HOST or *.DOMAIN, with :PORT unless it is 443 or 22; empty for none")
	addPluginFlag(cmd, &opts.Plugins)
	flags.IntVar(&opts.Shards, "shards", 1, "how many controllers share the clusters")
	flags.IntVar(&opts.Shard, "shard", 0, "which of them this is, from 0")
	flags.DurationVar(&opts.Backstop, "backstop", keeper.DefaultBackstop, "roughly how often every object is sent, changed or not; 0 for never")
	s := addServer(cmd, streams)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if opts.Shard < 0 || opts.Shard >= opts.Shards {
			return errors.New("--shard counts from 0, and must be below --shards")
		}
		defer keepHeapSmall()()
		opts.Namespace = *s.kube.Namespace
		return s.serve(cmd.Context(), member.Scheme(), opts.ManagerOptions(), func(m manager.Manager) error {
			// The caches would retry for ever what a person has to put right.
			err := m.GetAPIReader().List(cmd.Context(), &v1alpha1.AddonBindingList{}, client.InNamespace(opts.Namespace), client.Limit(1))
			switch {
			case meta.IsNoMatchError(err):
				return errors.New("this cluster lacks Garboard's CRDs; check --context, or run `garboard install --crds-only`")
			case err != nil && cmd.Context().Err() == nil:
				return problemsIn(err)
			}
			return fleet.Setup(cmd.Context(), m, opts)
		})
	}
	return cmd
}

func addPluginFlag(cmd *cobra.Command, plugins *[]member.Plugin) {
	const usage = "let the kubeconfigs of some namespaces get tokens from a program: `NAMESPACES:COMMAND`; can be repeated"
	cmd.Flags().Func("credential-plugin", usage, func(text string) error {
		plugin, err := member.ParsePlugin(text)
		*plugins = append(*plugins, plugin)
		return err
	})
}
