package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/work"
)

func deleteCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete ADDON...",
		Short: "Remove add-ons from a cluster",
		Long: `Remove add-ons from a cluster, in reverse order and under the rules of pruning.
Namespaces, CRDs, volumes, claims and objects that were there before stay, and
so does what helm uninstall would leave. A chart's delete hooks run as under Helm.
An add-on that another depends on is refused, unless both are deleted together.

Exit status: 0 done, 1 failed or declined, 2 wrong usage, 3 still waiting at the deadline.`,
		Example: "  garboard delete monitoring\n  garboard delete --orphan --yes calico",
		Args:    cobra.MinimumNArgs(1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	orphan := cmd.Flags().Bool("orphan", false, "forget the add-ons and leave their objects untouched")
	take := cmd.Flags().Bool("take-ownership", false, takeUsage)
	ignoreDependents := cmd.Flags().Bool("ignore-dependents", false, "delete although another add-on, or an object with a finalizer, needs the add-on")
	t := addTarget(cmd, streams, 10*time.Minute)
	cmd.Flags().BoolVar(&t.opts.NoHooks, "no-hooks", false, "do not run the add-ons' pre-delete and post-delete hooks")
	cmd.ValidArgsFunction = completing(t.addonNames)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		t.opts.Mode = work.Delete
		if *orphan {
			t.opts.Mode = work.Orphan
		}
		t.opts.Policies = map[string]work.Policy{}
		for _, name := range names {
			t.opts.Policies[name] = work.Policy{IgnoreDependents: *ignoreDependents, Writer: inventory.Writer{Take: *take}}
		}
		if !*yes {
			if err := t.confirm(cmd.Context(), names); err != nil {
				return err
			}
		}
		result := t.runNames(cmd.Context(), names)
		t.releaseClusters(cmd.Context(), result)
		return t.finish(result)
	}
	return cmd
}

// confirm shows what would happen, and asks.
func (t *target) confirm(ctx context.Context, names []string) error {
	if _, ok := terminal(t.In); !ok {
		return errors.New("standard input is not a terminal, so there is no one to ask; pass --yes")
	}
	t.opts.DryRun = true
	result := t.runNames(ctx, names)
	t.opts.DryRun = false
	if exitFor(result, exitFailed) != nil {
		return t.show(result, exitFailed, report.Printer.Causes)
	}
	question := fmt.Sprintf("Delete %d of its objects", printer(t.Err).DeletionPreview(result))
	if t.opts.Mode == work.Orphan {
		question = "Forget it and leave its objects"
	}
	printer(t.Err).Line("")
	printer(t.Err).Line("Add-on %s, on %s.", strings.Join(result.Addons, ", "), t.host)
	return t.ask(ctx, question)
}

// ask puts a question on the terminal, and fails unless the answer is yes. A signal counts as no.
func (s Streams) ask(ctx context.Context, question string) error {
	fmt.Fprint(s.Err, question+"? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(s.In).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		if line == "y" || line == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	printer(s.Err).Line("Nothing was changed.")
	return exitFailed
}
