package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/importer/argocd"
	"garboard.dev/garboard/internal/importer/flux"
	"garboard.dev/garboard/internal/importer/helm"
	"garboard.dev/garboard/internal/importer/helmfile"
	"garboard.dev/garboard/internal/source"
)

func importFluxCommand(streams Streams) *cobra.Command {
	return importRepository(streams, flux.Import, &cobra.Command{
		Use:   "flux [PATH]",
		Short: "Import the Kustomizations and HelmReleases of one cluster",
		Long: `Import the Kustomizations and HelmReleases of one cluster, from a checkout.
PATH is the folder that Flux syncs. It contacts no cluster.`,
		Example: "  garboard import flux clusters/production --into garboard/production",
	})
}

func importArgoCommand(streams Streams) *cobra.Command {
	return importRepository(streams, argocd.Import, &cobra.Command{
		Use:   "argocd [PATH]",
		Short: "Import Applications and ApplicationSets",
		Long: `Import Applications and ApplicationSets, with all that they make, from a checkout.
PATH is a file or a folder that holds them. It contacts no cluster.`,
		Example: "  garboard import argocd apps/root.yaml --into garboard",
	})
}

func importRepository(streams Streams, read func(context.Context, *importer.Checkout, string) (*importer.Import, diag.Problems), cmd *cobra.Command) *cobra.Command {
	in := &importing{connection: connection{Streams: streams}}
	cmd.Args = cobra.MaximumNArgs(1)
	root := cmd.Flags().String("root", "", "the `FOLDER` that the repository's paths start from (default: the top of the git work tree, or else the working folder)")
	in.addDestination(cmd)
	return in.addTo(cmd, asProblems, func(ctx context.Context, checkout *importer.Checkout, args []string) (*importer.Import, error) {
		path := in.absolute(append(args, ".")[0])
		if _, err := os.Stat(path); err != nil {
			return nil, diag.Problems{source.Unreadable(path, err)}
		}
		in.locate(ctx, checkout, path, *root)
		return imported(read(ctx, checkout, path))
	})
}

func imported(found *importer.Import, problems diag.Problems) (*importer.Import, error) {
	if len(problems) > 0 {
		return nil, problems
	}
	return found, nil
}

func importHelmfileCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "helmfile FILE",
		Short: "Import the output of `helmfile build`",
		Long: `Import the releases in the output of ` + "`helmfile build`" + `. FILE may be - for standard
input. Values files stay where they are. If any is a template, pass helmfile
--embed-values. It contacts no cluster.`,
		Example: "  helmfile -e prod build --embed-values | garboard import helmfile - --into garboard",
		Args:    cobra.ExactArgs(1),
	}
	in := &importing{connection: connection{Streams: streams}}
	in.addDestination(cmd)
	return in.addTo(cmd, asProblems, func(ctx context.Context, checkout *importer.Checkout, args []string) (*importer.Import, error) {
		input := helmfile.Input{Name: stdinName, Dir: in.here, Repositories: fetch.HelmRepositories()}
		var problems diag.Problems
		if args[0] == "-" {
			input.Data, problems = source.ReadStream(ctx, stdinName, streams.In)
		} else {
			input.Name = args[0]
			input.Data, problems = source.ReadFile(ctx, args[0])
		}
		if len(problems) > 0 {
			return nil, problems
		}
		return imported(helmfile.Import(ctx, checkout, input))
	})
}

func importHelmCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "helm [RELEASE...]",
		Short: "Import the releases of a live cluster",
		Long: `Import the Helm releases of a cluster: all of them, or those of -n, or those that
are named. It only reads from the cluster.

Helm does not record where a chart came from. Each is looked for in --from, and
then in the repositories of ` + "`helm repo add`" + `. One that is not found is copied out
of the release.`,
		Example: "  garboard import helm\n  garboard import helm -n edge web --from oci://example.com/charts --from ./charts",
	}
	in := &importing{connection: connection{Streams: streams}}
	from := cmd.Flags().StringArray("from", nil, "a `PLACE` to look for charts: the address of a repository, or a folder with charts or their archives")
	cmd.Flags().SortFlags = false
	in.addTo(cmd, problemsIn, func(ctx context.Context, checkout *importer.Checkout, names []string) (*importer.Import, error) {
		places := helm.Places{Repositories: fetch.HelmRepositories()}
		for _, place := range *from {
			if !strings.Contains(place, "://") {
				place = in.absolute(place)
				if _, err := os.Stat(place); err != nil {
					return nil, diag.Problems{source.Unreadable(place, err)}
				}
			}
			places.Given = append(places.Given, place)
		}
		stored, err := in.storedReleases(ctx, names)
		if err != nil {
			return nil, err
		}
		return helm.Import(ctx, checkout, stored, places), nil
	})
	in.kube = addKubeFlags(cmd)
	return cmd
}

// storedReleases reads Secrets, and the ConfigMaps of HELM_DRIVER=configmap where it may.
func (in *importing) storedReleases(ctx context.Context, names []string) (stored []helm.Stored, _ error) {
	cluster, _, err := in.typedClient()
	if err != nil {
		return nil, err
	}
	selector, _ := labels.Parse("owner=helm,status!=superseded") // It is well formed.
	options := &client.ListOptions{Namespace: *in.kube.Namespace, LabelSelector: selector}
	var secrets corev1.SecretList
	var configMaps corev1.ConfigMapList
	if err := cluster.List(ctx, &secrets, options); err != nil {
		return nil, err
	}
	if err := cluster.List(ctx, &configMaps, options); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	found := map[string]bool{}
	add := func(kind string, o client.Object, data []byte) {
		if name := o.GetLabels()["name"]; len(names) == 0 || slices.Contains(names, name) {
			found[name] = true
			stored = append(stored, helm.Stored{Place: kind + " " + o.GetNamespace() + "/" + o.GetName(), Data: data})
		}
	}
	for _, secret := range secrets.Items {
		add("Secret", &secret, secret.Data["release"])
	}
	for _, configMap := range configMaps.Items {
		add("ConfigMap", &configMap, []byte(configMap.Data["release"]))
	}
	const hint = "Check --context and -n; `helm list -A` lists the releases."
	if i := slices.IndexFunc(names, func(name string) bool { return !found[name] }); i >= 0 {
		return nil, diag.Problems{{Message: "the cluster has no Helm release " + names[i], Hint: hint}}
	}
	if len(stored) == 0 {
		return nil, diag.Problems{{Message: "the cluster has no Helm release", Hint: hint}}
	}
	return stored, nil
}
