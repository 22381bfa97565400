package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/retry"

	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/preview"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/revision"
)

func fleetCommand(streams Streams) *cobra.Command {
	return group("fleet", "Look at and steer the AddonSets and ClusterAddonSets of a management cluster", "  garboard fleet status\n  garboard fleet diff base.yaml",
		fleetStatusCommand(streams), fleetDiffCommand(streams), fleetHistoryCommand(streams), fleetRollbackCommand(streams),
		holdCommand(streams), resumeCommand(streams), approveCommand(streams), pinCommand(streams), unpinCommand(streams))
}

func fleetStatusCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [SET...]",
		Short: "Show each set's clusters by add-ons, and why any is not ready",
		Long: `Show each set's clusters by add-ons, and why any is not ready.

Exit status: 0 all ready, 1 something failed, halted, is fought over, is unreachable
or is served by no controller, 2 wrong usage, 3 something is not ready.`,
		Example: "  garboard fleet status\n  garboard fleet status base -n prod -o json\n  garboard fleet status clusteraddonset/platform",
	}
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "show the sets of every namespace")
	m := addManagement(cmd, streams, exitFailed, func(ctx context.Context, m *management, names []string) error {
		where := "namespace " + m.namespace + "; -A looks in all"
		if *everywhere {
			m.namespace = ""
			where = "any namespace"
		}
		// A management cluster that has lost its etcd takes requests, and never answers.
		asking, cancel := context.WithTimeout(ctx, conditions.BeatLifetime)
		defer cancel()
		if cmd.Flags().Changed("timeout") {
			asking = ctx
		}
		sets, err := m.sets(asking, names)
		switch {
		case err != nil && asking.Err() != nil && ctx.Err() == nil:
			return refusal("the management cluster has not answered for "+conditions.BeatLifetime.String()+", so the fleet's state is not known", "Check its API server and its etcd.")
		case err != nil:
			return err
		case m.output.value == "json":
			err = m.written(report.FleetJSON(m.Out, sets), exitFailed)
		case len(sets) == 0:
			printer(m.Out).Line("There are no AddonSets in %s.", where)
		default:
			printer(m.Out).Fleet(sets)
		}
		switch {
		case err != nil || slices.ContainsFunc(sets, func(s report.Set) bool { return conditions.Troubled(s.Ready().Reason) }):
			return exitFailed
		case slices.ContainsFunc(sets, func(s report.Set) bool { return s.Ready().Status != "True" }):
			return exitWaiting
		}
		return nil
	})
	cmd.ValidArgsFunction = completing(m.setNames)
	return cmd
}

func fleetHistoryCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history SET",
		Short:   "List a set's revisions, and what became of each",
		Example: "  garboard fleet history base",
		Args:    cobra.ExactArgs(1),
	}
	m := addManagement(cmd, streams, exitFailed, func(ctx context.Context, m *management, names []string) error {
		sets, err := m.sets(ctx, names)
		if err != nil {
			return err
		}
		if m.output.value == "json" {
			return m.written(report.FleetJSON(m.Out, sets), exitFailed)
		}
		printer(m.Out).History(sets[0])
		return nil
	})
	cmd.ValidArgsFunction = completing(m.setNames)
	return cmd
}

func fleetRollbackCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback SET",
		Short: "Take a set's add-ons back to an earlier revision, until they change again",
		Long: `Take the add-ons that have changed since an earlier revision back to it. Each stays
there until its own source changes. Secrets among the manifests keep their present values,
unless nothing else has changed. The set and its sources stay as they are.

Clusters go back to the last good revision at once; any other is rolled out like
a change. --to with the revision that was rolled back ends a rollback.`,
		Example: "  garboard fleet rollback base\n  garboard fleet rollback base --to 3",
		Args:    cobra.ExactArgs(1),
	}
	wanted := cmd.Flags().Int64("to", 0, "the `REVISION` (default: the last good one before the current)")
	m := addManagement(cmd, streams, exitFailed, func(ctx context.Context, m *management, names []string) error {
		var set *addonset.Set
		var to int64
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
			set, err = m.set(ctx, names[0])
			if err != nil {
				return err
			}
			to, err = revision.Pick(set, *wanted)
			if err != nil {
				return diag.Problems{{Message: err.Error(), Hint: fmt.Sprintf("See `garboard fleet history %s`, and name one with --to.", set.Argument())}}
			}
			return revision.RollBack(ctx, m.client, set, set.Status.History[len(set.Status.History)-1].Revision, to)
		})
		switch {
		case err != nil:
			return err
		case m.output.value == "json":
			return m.written(report.RollbackJSON(m.Out, set, to), exitFailed)
		case set.Spec.Suspend:
			printer(m.Err).Warnings(diag.Problems{{Message: "the set is suspended, so nothing changes yet", Hint: "Unset spec.suspend."}})
		}
		printer(m.Out).Line("%s is going from revision %d to %d. Follow it with `garboard fleet status %s`.", set.Name, set.Status.Revision, to, set.Argument())
		return nil
	})
	cmd.ValidArgsFunction = completing(m.setNames)
	return cmd
}

func fleetDiffCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff FILE...",
		Short: "Show what changed sets or sources would do to each cluster, and write nothing",
		Long: `Show what changed sets or sources would do to each cluster, and write nothing.

The files hold sets of either kind, ConfigMaps and Secrets that sets use, and clusters' entries.
They stand in for those in the management cluster. Clusters with the same result are shown once.
It asks the clusters itself, so you must be able to read their kubeconfigs.

Exit status: 0 no difference, 1 differences, above 1 an error.`,
		Example: `  garboard fleet diff base.yaml
  kubectl create configmap calico --from-file=calico.yaml --dry-run=client -o yaml | garboard fleet diff -`,
	}
	files := cmd.Flags().StringArrayP("filename", "f", nil, "a `FILE`, as with kubectl")
	var plugins []member.Plugin
	addPluginFlag(cmd, &plugins)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args)+len(*files) == 0 {
			return errors.New("name a file with an AddonSet or its sources, or - for standard input")
		}
		return nil
	}
	addManagement(cmd, streams, exitDiffFailed, func(ctx context.Context, m *management, args []string) error {
		var objects []*object.Object
		err := m.readFiles(ctx, slices.Concat(*files, args), func(name string, data []byte) diag.Findings {
			found, findings := manifest.Parse(name, data)
			objects = append(objects, found...)
			return findings
		})
		if err != nil {
			return err
		}
		draft, err := preview.NewDraft(ctx, m.client, m.namespace, objects)
		if err != nil {
			return err
		}
		previewer := preview.Previewer{Reader: draft, UserAgent: userAgent(), Plugins: plugins}
		var groups []report.DiffGroup
		for _, set := range draft.Sets {
			results, err := previewer.AddonSet(ctx, set.Set, set.File)
			if err != nil {
				return err
			}
			groups = append(groups, report.GroupDiffs(set.Object, results)...)
		}
		if m.output.value == "json" {
			err = m.written(report.FleetDiffJSON(m.Out, groups), exitDiffFailed)
		} else {
			printer(m.Out).FleetDiff(groups)
		}
		return cmp.Or(err, exitForDiffs(groups))
	})
	return cmd
}

func exitForDiffs(groups []report.DiffGroup) error {
	some := func(is func(*outcome.Result) bool) bool {
		return slices.ContainsFunc(groups, func(g report.DiffGroup) bool { return g.Result != nil && is(g.Result) })
	}
	switch {
	case some(func(r *outcome.Result) bool { return r.State() == outcome.Failed }):
		return exitDiffFailed
	case some(func(r *outcome.Result) bool { return r.State() == outcome.Waiting }):
		return exitWaiting
	case some(report.Differs):
		return exitDiffers
	}
	return nil
}
