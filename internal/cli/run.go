package cli

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/lock"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/pipeline"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/sops"
	"garboard.dev/garboard/internal/work"
)

// loading is a command's add-ons on their way from files to a plan.
type loading struct {
	diag.Findings
	lists []*config.List
	// sources are the add-ons of the run, and leftOut those that --only does not name.
	sources, leftOut []addon.Source
	// disabled holds the entries that are switched off.
	disabled []disabledEntry
	policies map[string]work.Policy
	keys     *sops.Keys
	reserved []netip.Addr
	// locks holds the lock of each add-on whose list has one, and lockIn that of each list's folder.
	locks, lockIn map[string]*lock.Lock
	settings      addon.Settings
	loader        *addon.Loader
	// input and plan hold what is loaded so far. Errors stop the command.
	input   *plan.Input
	plan    *plan.Plan
	printed diag.Problems
}

// load reads, renders and orders as much as it can without a cluster.
func (c *connection) load(ctx context.Context, sources *sourceFlags) *loading {
	l := &loading{settings: sources.settings, policies: map[string]work.Policy{}}
	l.locks, l.lockIn = map[string]*lock.Lock{}, map[string]*lock.Lock{}
	l.keys = sops.Local()
	l.settings.Namespace = c.namespace
	l.settings.InventoryNamespace = c.inventoryNamespace
	if l.settings.Overrides.APIEndpoint != "" {
		if config, err := c.config(); err == nil {
			l.settings.Overrides.KubeconfigHost = config.Host
		}
	}
	l.read(ctx, sources)
	l.loader = addon.NewLoader(slices.DeleteFunc(slices.Clone(l.sources), func(s addon.Source) bool { return s.Path == "" }), l.settings)
	l.order(l.loader.Early(ctx), plan.Offline)
	return l
}

// order plans the add-ons that are loaded so far.
func (l *loading) order(input *plan.Input, served plan.Served) {
	var problems diag.Problems
	l.plan, problems = l.loader.Order(input, served)
	l.input = input
	l.Errors = append(l.Errors, problems...)
}

func (l *loading) newWarnings() diag.Problems {
	all := slices.Concat(l.Warnings, l.loader.Warnings())
	fresh := all[len(l.printed):]
	l.printed = all
	return fresh
}

func (t *target) runSources(ctx context.Context, sources *sourceFlags, policy *policyFlags) *outcome.Result {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	client, connectErr := t.connect()
	if connectErr == nil {
		defer client.Close()
		go client.Warm(ctx)
	}
	sources.settings.Adopt = policy.adopt
	sources.settings.TemplatesLater = connectErr == nil
	l := t.load(ctx, sources)
	if len(l.Errors) > 0 {
		l.Errors.Note(l.loader.CheckTemplates(ctx)...)
	}
	printer(t.Err).Warnings(l.newWarnings())
	if len(l.Errors) == 0 && connectErr != nil {
		l.Errors = unconnected(connectErr)
	}
	t.earlyWarnings = l.printed
	if len(l.Errors) > 0 {
		return l.refusal()
	}

	known := len(l.Warnings)
	waiting := report.StartProgress(printer(t.Err), report.Screen{}, client.Host(), nil)
	waiting.Connected() // Only a try that fails is worth a line here.
	job := l.spareMoved(ctx, client, t.job(l, policy), waiting.Pass)
	waiting.Stop()
	result := t.run(ctx, client, job)
	result.Warnings = append(result.Warnings, l.Warnings[known:]...)
	result.Warnings = slices.DeleteFunc(result.Warnings, func(warning diag.Problem) bool { return slices.Contains(l.printed, warning) })
	return result
}

func (l *loading) refusal() *outcome.Result {
	names := make([]string, len(l.sources))
	for i, s := range l.sources {
		names[i] = s.Name
	}
	return outcome.Refusal(names, l.Errors...)
}

func (t *target) job(l *loading, policy *policyFlags) pipeline.Job {
	opts := t.opts
	policy.set(&opts, l.policies)
	opts.DefaultNamespace = cmp.Or(l.settings.Namespace, "default")
	opts.ReserveIPs = slices.Concat(opts.ReserveIPs, l.reserved)
	opts.InventoryNamespace = t.inventoryNamespace
	return pipeline.Job{Loader: l.loader, Names: l.input.Addons, Options: opts, Linter: &pipeline.Linter{Overrides: l.settings.Overrides}}
}

// target is what the commands that run the engine share.
type target struct {
	*connection
	output *choice
	opts   work.Options
	// admit is pipeline.Job.Admit.
	admit func(context.Context) error

	// earlyWarnings is the warnings from before the run, which are printed at once.
	earlyWarnings diag.Problems
	// host is the server of the last run.
	host string
}

func addTarget(cmd *cobra.Command, streams Streams, timeout time.Duration, moreFormats ...string) *target {
	output := addChoice(cmd, "output", "o", "format of the results", append([]string{"text", "json"}, moreFormats...)...)
	t := &target{output: output, connection: addConnection(cmd, streams, timeout), opts: work.Options{Logs: true}}
	_ = cmd.RegisterFlagCompletionFunc("name", lister(t.addonNames).complete) // Not every command has it.
	return t
}

// runNames runs add-ons from their inventories, with no source files.
func (t *target) runNames(ctx context.Context, names []string) *outcome.Result {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	client, err := t.connect()
	if err != nil {
		return outcome.Refusal(names, unconnected(err)...)
	}
	defer client.Close()
	return t.run(ctx, client, pipeline.Job{Names: names, Options: t.opts})
}

func (t *target) run(ctx context.Context, client *cluster.Client, job pipeline.Job) *outcome.Result {
	t.host = client.Host()
	progress := report.StartProgress(printer(t.Err), screen(t.Err), t.host, job.Names)
	defer progress.Stop()
	job.Options.InventoryNamespace = t.inventoryNamespace
	job.Admit = t.admit
	job.Connected = progress.Connected
	if !job.Options.DryRun {
		job.Progress = progress.Object
	}
	return pipeline.New(client, job).Converge(ctx, progress.Pass)
}

// show writes a result, as JSON, as Markdown or with text, and returns its exit status.
func (t *target) show(result *outcome.Result, failure exit, text func(report.Printer, *outcome.Result)) error {
	printer(t.Err).Warnings(result.Warnings)
	printer(t.Err).Errors(result.Errors)
	if t.output.value == "json" {
		result.Warnings = slices.Concat(t.earlyWarnings, result.Warnings)
		return cmp.Or(t.written(report.JSON(t.Out, result), failure), exitFor(result, failure))
	}
	if t.output.value == "markdown" {
		printer(t.Err).Causes(result)
		result.Warnings = slices.Concat(t.earlyWarnings, result.Warnings)
		return cmp.Or(t.written(report.Markdown(t.Out, result), failure), exitFor(result, failure))
	}
	text(printer(t.Out), result)
	return exitFor(result, failure)
}

// finish ends a command with the result of its run.
func (t *target) finish(result *outcome.Result) error {
	return t.show(result, exitFailed, report.Printer.Result)
}

func exitFor(result *outcome.Result, failure exit) error {
	switch result.State() {
	case outcome.Failed:
		return failure
	case outcome.Waiting:
		return exitWaiting
	default:
		return nil
	}
}
