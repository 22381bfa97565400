package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/tools/clientcmd"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/engine"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/report"
)

// target is what the commands that talk to a cluster share.
type target struct {
	Streams
	kube    *genericclioptions.ConfigFlags
	output  *choice
	timeout time.Duration
	opts    engine.Options

	// early is the warnings from before the run, which are printed at once.
	early object.Problems
	// host is the server of the last run.
	host string
}

func addKubeFlags(cmd *cobra.Command) *genericclioptions.ConfigFlags {
	kube := genericclioptions.NewConfigFlags(true)
	kube.CacheDir = nil // Nothing is cached.
	kube.AddFlags(cmd.Flags())
	return kube
}

func addTarget(cmd *cobra.Command, streams Streams, timeout time.Duration) *target {
	t := &target{Streams: streams}
	cmd.Flags().SortFlags = false
	t.output = addChoice(cmd, "output", "o", "format of the results", "text", "json")
	cmd.Flags().DurationVar(&t.timeout, "timeout", timeout, "how long the whole run may take")
	cmd.Flags().StringVar(&t.opts.InventoryNamespace, "inventory-namespace", inventory.DefaultNamespace, "where the add-ons' records are kept")
	t.kube = addKubeFlags(cmd)
	return t
}

// deadline bounds a whole run.
func (t *target) deadline(ctx context.Context) (context.Context, context.CancelFunc, error) {
	if t.timeout <= 0 {
		return nil, nil, errors.New("--timeout must be above zero")
	}
	if len(validation.IsDNS1123Label(t.opts.InventoryNamespace)) > 0 {
		return nil, nil, fmt.Errorf("--inventory-namespace %q is not a namespace's name", t.opts.InventoryNamespace)
	}
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	return ctx, cancel, nil
}

// defaultNamespace follows kubectl. A kubeconfig that cannot be read is reported by whoever needs more of it.
func defaultNamespace(kube *genericclioptions.ConfigFlags) (string, error) {
	namespace, _, err := kube.ToRawKubeConfigLoader().Namespace()
	if *kube.Namespace != "" || err != nil {
		namespace = *kube.Namespace
	}
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", fmt.Errorf("%q is not a namespace's name", namespace)
	}
	return namespace, nil
}

func (t *target) connect() (*cluster.Client, error) {
	loader := t.kube.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	raw, _ := loader.RawConfig()
	// With no configuration, client-go falls back on a server that no one has run for years.
	fallback := err == nil && config.Host == clientcmd.ClusterDefaults.Server && *t.kube.APIServer == "" && raw.CurrentContext == "" && *t.kube.Context == ""
	if fallback || clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %s", withoutContent(err))
	}
	config.UserAgent = "garboard/" + version()
	return cluster.New(config)
}

// withoutContent cuts a decoder's error short, because it can quote the credentials.
func withoutContent(err error) string {
	if text := err.Error(); strings.HasPrefix(text, "error loading config file") {
		file, _, _ := strings.Cut(text, `": `)
		return file + `": it is not a valid kubeconfig`
	}
	return err.Error()
}

// runSources loads add-ons and runs them. Its error is about usage.
func (t *target) runSources(ctx context.Context, sources *sourceFlags) (*engine.Result, error) {
	ctx, cancel, err := t.deadline(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	namespace, err := defaultNamespace(t.kube)
	if err != nil {
		return nil, err
	}
	loaded, findings := sources.load(ctx, namespace)
	t.early = findings.Warnings
	printer(t.Err).Warnings(t.early)
	if len(findings.Errors) > 0 {
		return &engine.Result{Addons: loaded.Input.Addons, Errors: findings.Errors, Done: true}, nil
	}
	return t.run(ctx, loaded.Input), nil
}

// runNames runs add-ons that are known by their records alone.
func (t *target) runNames(ctx context.Context, names []string) (*engine.Result, error) {
	ctx, cancel, err := t.deadline(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	return t.run(ctx, &plan.Input{Addons: slices.Compact(slices.Sorted(slices.Values(names)))}), nil
}

func (t *target) run(ctx context.Context, input *plan.Input) *engine.Result {
	client, err := t.connect()
	if err != nil {
		problem := object.Problem{Message: err.Error(), Hint: "Check --kubeconfig, --context and KUBECONFIG."}
		return &engine.Result{Addons: input.Addons, Errors: object.Problems{problem}, Done: true}
	}
	defer client.Close()
	t.host = client.Host()
	progress := report.StartProgress(printer(t.Err), screen(t.Err), t.host, input.Addons)
	defer progress.Stop()
	opts := t.opts
	opts.Connected = progress.Connected
	if !opts.DryRun {
		opts.Progress = progress.Object
	}
	return addon.Converge(ctx, engine.New(client, input, opts), progress.Pass)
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
