package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/lifecycle"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/pipeline"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/work"
)

func rollbackCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback ADDON [RELEASE]",
		Short: "Return an add-on to an earlier release",
		Long: `Return an add-on to an earlier release, by default the last one that was deployed.
That makes a new release, and runs its rollback hooks. It needs no source files.
Credentials that have been rotated since stay rotated, and a CRD keeps what objects use.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 still waiting at the deadline. With --dry-run, that of diff.`,
		Example: "  garboard rollback monitoring\n  garboard rollback monitoring 4 --dry-run",
		Args:    cobra.RangeArgs(1, 2),
	}
	wait := addChoice(cmd, "wait", "", "how far objects must come", "applied", "ready")
	take := cmd.Flags().Bool("take-ownership", false, "go ahead although the add-on belongs to a controller")
	t := addTarget(cmd, streams, 10*time.Minute)
	cmd.Flags().BoolVar(&t.opts.DryRun, "dry-run", false, "show the changes as a diff, and write nothing")
	cmd.ValidArgsFunction = completing(t.addonNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		number := 0
		if len(args) == 2 {
			var err error
			number, err = strconv.Atoi(args[1])
			if err != nil || number < 1 {
				return fmt.Errorf("%q is not the number of a release; `garboard history %s` lists them", args[1], args[0])
			}
		}
		t.opts.WaitReady = wait.value == "ready" && !t.opts.DryRun
		t.opts.PostHooksWait = t.opts.WaitReady
		result := t.rollBack(cmd.Context(), args[:1], *take, func(releases []history.Record) (history.Record, error) { return pickRelease(args[0], releases, number) })
		if t.opts.DryRun {
			return t.showDiff(result)
		}
		return t.finish(result)
	}
	return cmd
}

// pickRelease takes 0 for the last one that was deployed before the newest.
func pickRelease(name string, releases []history.Record, number int) (history.Record, error) {
	newest := releases[len(releases)-1]
	// One that was cut short is taken up again.
	if number == 0 && newest.Action == inventory.Rollback && newest.Outcome() != inventory.Deployed {
		number = newest.Target
	}
	picked := history.LastDeployed(releases, newest.Number)
	if number == 0 && picked.Number > 0 {
		return picked, checkSkipped(name, releases, picked)
	}
	var kept []string
	for _, r := range releases {
		if r.Parts > 0 && r.Number == number {
			return r, nil
		} else if r.Parts > 0 {
			kept = append(kept, strconv.Itoa(r.Number))
		}
	}
	switch {
	case len(kept) == 0:
		return picked, new(lifecycle.NoHistory(name, false))
	case number == 0 && len(kept) == 1:
		return picked, &diag.Problem{Message: fmt.Sprintf("add-on %s has no release before %d in its history", name, newest.Number), Hint: "Apply the source that you want."}
	case number == 0:
		return picked, &diag.Problem{Message: fmt.Sprintf("add-on %s has no deployed release before %d", name, newest.Number), Hint: "Name one from `garboard history " + name + "`, or apply a source."}
	default:
		return picked, &diag.Problem{Message: fmt.Sprintf("add-on %s has no release %d to return to", name, number), Hint: "It has " + phrase.Some(kept, history.Kept) + "."}
	}
}

// checkSkipped fails if the release after the picked one was never kept, since that may be the one that is meant.
func checkSkipped(name string, releases []history.Record, picked history.Record) error {
	listed := slices.ContainsFunc(releases, func(r history.Record) bool { return r.Number == picked.Number+1 })
	if listed || len(releases) >= history.Kept {
		return nil
	}
	return &diag.Problem{
		Message: fmt.Sprintf("release %d of add-on %s is not in its history, and may have been deployed", picked.Number+1, name),
		Hint:    fmt.Sprintf("To go further back, run `garboard rollback %s %d`.", name, picked.Number),
	}
}

func (t *target) rollBack(ctx context.Context, names []string, take bool, pick func([]history.Record) (history.Record, error)) *outcome.Result {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	client, err := t.connect()
	if err != nil {
		return outcome.Refusal(names, unconnected(err)...)
	}
	defer client.Close()
	sources, err := t.earlierReleases(ctx, client, names, pick)
	if err != nil {
		return outcome.Refusal(names, recordProblems(err)...)
	}
	job := pipeline.Job{Names: names, Options: t.opts, Loader: addon.NewLoader(sources, addon.Settings{InventoryNamespace: t.inventoryNamespace})}
	job.Options.Policies = map[string]work.Policy{}
	for _, s := range sources {
		policy, _ := s.Policy() // Its health checks have been compiled before.
		policy.Writer.Take = take
		job.Options.Policies[s.Name] = policy
	}
	return t.run(ctx, client, job)
}

func (t *target) earlierReleases(ctx context.Context, client *cluster.Client, names []string, pick func([]history.Record) (history.Record, error)) ([]addon.Source, error) {
	found, err := t.readRecords(ctx, client)
	if err != nil {
		return nil, err
	}
	var sources []addon.Source
	for _, name := range names {
		releases, err := found.releases(name)
		if err != nil {
			return nil, err
		}
		if found.histories.Forbidden {
			return nil, new(lifecycle.NoHistory(name, true))
		}
		picked, err := pick(releases)
		if err != nil {
			return nil, err
		}
		content, err := found.histories.Content(ctx, name, picked)
		if err != nil {
			return nil, err
		}
		// Only a flag's value needs the newest, which may be the very thing that is broken.
		var newest history.Content
		if kept := found.histories.Records(name); len(content.Provenance.Credentials) > 0 {
			newest, err = found.histories.Content(ctx, name, kept[len(kept)-1])
		}
		if err != nil {
			return nil, err
		}
		printer(t.Err).Line("Add-on %s returns to release %d%s.", name, picked.Number, strings.TrimSuffix(", version "+picked.Version, ", version "))
		sources = append(sources, addon.Rollback(name, picked.Number, content, newest))
	}
	return sources, nil
}

// finishOrUndo rolls back the add-ons whose release a run has not brought to its end. The command fails either way.
func (t *target) finishOrUndo(ctx context.Context, result *outcome.Result, policy *policyFlags) error {
	failed := t.undoable(result)
	// Whoever interrupts a run wants it to stop.
	if len(failed) == 0 || ctx.Err() != nil {
		return t.finish(result)
	}
	if t.output.value != "json" {
		_ = t.finish(result)
		printer(t.Out).Line("")
		printer(t.Err).Line("The upgrade of add-on %s has failed or is not ready in time, so it is rolled back.", phrase.Some(failed, 5))
	}
	undone := t.rollBack(ctx, failed, policy.take, func(releases []history.Record) (history.Record, error) {
		newest := releases[len(releases)-1]
		picked := history.LastDeployed(releases, newest.Number)
		ours := slices.ContainsFunc(failed, func(name string) bool { return result.Releases[name].Number == newest.Number })
		if !ours {
			return picked, &diag.Problem{Message: fmt.Sprintf("nothing is rolled back, because %s has made release %d since", newest.By, newest.Number)}
		}
		return picked, nil
	})
	if t.output.value == "json" {
		result.Warnings = slices.Concat(t.earlyWarnings, result.Warnings)
		return cmp.Or(t.written(report.RolledBackJSON(t.Out, result, undone), exitFailed), error(exitFailed))
	}
	problem := diag.Problem{Message: "the upgrade of add-on " + phrase.Some(failed, 5) + " has failed, and is rolled back"}
	if t.finish(undone) != nil {
		problem.Message = "the upgrade of add-on " + phrase.Some(failed, 5) + " has failed, and its rollback has not come to its end"
		problem.Hint = "See what stops it, above. `garboard rollback` takes it up again."
	}
	printer(t.Err).Errors(diag.Problems{problem})
	return exitFailed
}

// undoable lists the add-ons that have an unfinished release of this run, and a deployed one to return to. It warns of the others.
func (t *target) undoable(result *outcome.Result) (names []string) {
	for _, name := range result.Addons {
		r := result.Releases[name]
		switch state := result.Of(name).State(); {
		case !r.Current || r.Outcome == string(inventory.Deployed) || (state != outcome.Failed && state != outcome.Waiting):
		// It has only waited for another, so its rollback hooks would undo what was never done.
		case r.New && r.Outcome == string(inventory.Pending) && !slices.ContainsFunc(result.Of(name).Objects, outcome.Object.Changed):
		case r.Fallback == 0:
			result.Warnings = append(result.Warnings, diag.Problem{Addon: name, Message: "add-on " + name + " has no deployed release in its history to return to, and stays as it is"})
		default:
			names = append(names, name)
		}
	}
	return names
}
