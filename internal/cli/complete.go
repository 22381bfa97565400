package cli

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
)

// completionTimeout is how long a shell may freeze on a cluster that does not answer.
const completionTimeout = 2 * time.Second

// plainWord keeps shell syntax out of completions: names come from clusters, and some completion scripts expand them.
var plainWord = regexp.MustCompile(`^[\pL\pN][\pL\pN._+@:/-]*$`)

// lister finds candidates. After a failure it has none: an error would land in the middle of a command line.
type lister func(context.Context) []string

// completing offers the names that are not among the arguments yet, if the command takes one more.
func completing(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if cmd.ValidateArgs(append(slices.Clone(args), prefix)) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names, directive := list.complete(cmd, args, prefix)
		return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) }), directive
	}
}

func (list lister) complete(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	names := slices.DeleteFunc(list(ctx), func(name string) bool { return !strings.HasPrefix(name, prefix) || !plainWord.MatchString(name) })
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (c *connection) addonNames(ctx context.Context) []string {
	client, err := c.connectUnattended()
	if err != nil {
		return nil
	}
	defer client.Close()
	store, err := inventory.Load(ctx, client, c.inventoryNamespace)
	if err != nil {
		return nil
	}
	return store.Addons()
}

// setNames avoids typedClient, whose discovery ignores the deadline.
func (c *connection) setNames(ctx context.Context) (names []string) {
	namespace, err := c.defaultNamespace()
	if err != nil {
		return nil
	}
	client, err := c.connectUnattended()
	if err != nil {
		return nil
	}
	defer client.Close()
	addonSets := object.Resource{GroupVersionKind: v1alpha1.GroupVersion().WithKind(v1alpha1.KindAddonSet), Plural: "addonsets", Namespaced: true}
	sets, _ := client.List(ctx, cluster.Query{Resource: addonSets, Namespace: cmp.Or(namespace, "default")})
	for _, set := range sets {
		names = append(names, set.Name)
	}
	wide, _ := client.List(ctx, cluster.Query{Resource: object.Resource{GroupVersionKind: v1alpha1.GroupVersion().WithKind(v1alpha1.KindClusterAddonSet), Plural: "clusteraddonsets"}})
	for _, set := range wide {
		names = append(names, addonset.WidePrefix+set.Name)
	}
	return names
}

// connectUnattended keeps a credential plugin from reading the keys that are meant for the shell.
func (c *connection) connectUnattended() (*cluster.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
	}
	return cluster.New(config)
}
