package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/work"
)

// policyFlags are the flags that apply and diff share, so that diff shows what apply would do.
type policyFlags struct {
	prune, adopt, allowMassPrune, reapply, take, switchEnv bool
	onConflict                                             *choice
	allowLoss                                              []string
	// given reports whether a flag is on the command line, and so overrides garboard.yaml.
	given func(name string) bool
}

func addPolicyFlags(cmd *cobra.Command) *policyFlags {
	flags := cmd.Flags()
	f := &policyFlags{given: flags.Changed}
	flags.BoolVar(&f.prune, "prune", true, "delete what an add-on no longer holds")
	flags.BoolVar(&f.allowMassPrune, "allow-mass-prune", false, "prune even if the source looks empty, wrong or cut off")
	flags.BoolVar(&f.adopt, "adopt", false, "take over objects that kubectl, Helm, Flux or Argo CD installed")
	flags.Func("allow-loss", "let a CRD drop the field or version `CRD:NAME` although objects use it", func(value string) error {
		if crd, name, _ := strings.Cut(value, ":"); crd == "" || name == "" {
			return errors.New("write a CRD and one of its fields or versions, such as routes.example.com:spec.host")
		}
		f.allowLoss = append(f.allowLoss, value)
		return nil
	})
	flags.BoolVar(&f.reapply, "reapply", false, "send unchanged objects too, and rerun Jobs that have deleted themselves")
	flags.BoolVar(&f.take, "take-ownership", false, takeUsage)
	flags.BoolVar(&f.switchEnv, "switch-env", false, "go ahead although the cluster had another environment")
	f.onConflict = addChoice(cmd, "on-conflict", "", "what to do with a stated field that another manager holds",
		string(v1alpha1.ConflictTake), string(v1alpha1.ConflictYield), string(v1alpha1.ConflictFail))
	return f
}

const takeUsage = "go ahead although the add-on belongs to a controller, a list or another application"

func (f *policyFlags) set(opts *work.Options, stated map[string]work.Policy) {
	opts.Reapply = f.reapply
	opts.Policies = map[string]work.Policy{}
	for name, policy := range stated {
		if f.given("prune") {
			policy.NoPrune = !f.prune
		}
		if f.given("adopt") {
			policy.Adopt = f.adopt
		}
		if f.given("on-conflict") {
			policy.OnConflict = v1alpha1.OnConflict(f.onConflict.value)
		}
		policy.Writer.Take = f.take
		policy.Writer.SwitchEnvironment = f.switchEnv
		policy.AllowMassPrune = f.allowMassPrune
		policy.AllowLoss = f.allowLoss
		opts.Policies[name] = policy
	}
}

func applyCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Put add-ons on a cluster, even one that is still booting",
		Long: `Put add-ons on a cluster, even one that is still booting.

Each PATH is one add-on: a file, a folder, a chart, a kustomization, or - for
standard input. A garboard.yaml lists add-ons, and ./garboard.yaml is the default.
Garboard checks everything, waits for the API server, applies in dependency
order, and prunes what an add-on no longer holds. With --watch it then keeps
them right until it is stopped, or until a --timeout that you give.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 still waiting at the deadline.`,
		Example: `  garboard apply calico/ coredns/ monitoring/
  garboard apply --wait=ready --timeout=5m addons/*
  garboard apply --watch addons/*
  helm template dns ./chart | garboard apply --name dns -`,
	}
	sources, policy := addSourceFlags(cmd), addPolicyFlags(cmd)
	wait := addChoice(cmd, "wait", "", "how far objects must come", "applied", "ready")
	watch := cmd.Flags().Bool("watch", false, "stay running: repair drift, and apply again when a file or a fact changes")
	undo := cmd.Flags().Bool("rollback-on-failure", false, "return an add-on whose upgrade fails or times out to its last deployed release; implies --wait=ready")
	cmd.MarkFlagsMutuallyExclusive("watch", "rollback-on-failure")
	var reserved []netip.Addr
	cmd.Flags().Func("reserve-ip", "a Service `IP` that someone else will claim later", func(list string) error {
		for text := range strings.SplitSeq(list, ",") {
			ip, err := netip.ParseAddr(strings.TrimSpace(text))
			if err != nil {
				return fmt.Errorf("%q is not an IPv4 or IPv6 address", text)
			}
			reserved = append(reserved, ip.Unmap())
		}
		return nil
	})
	t := addTarget(cmd, streams, 10*time.Minute)
	cmd.PersistentPreRunE = t.prepare
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		t.opts.WaitReady = wait.value == "ready" || (*undo && !policy.given("wait"))
		t.opts.PostHooksWait = t.opts.WaitReady
		t.opts.ReserveIPs = reserved
		t.opts.DNSIP = sources.settings.Overrides.DNSIP()
		t.opts.Witness = work.NewWitness()
		t.opts.NeedsHistory = *undo
		if *watch {
			return t.watch(cmd.Context(), sources, policy)
		}
		result := t.runSources(cmd.Context(), sources, policy)
		if *undo {
			return t.finishOrUndo(cmd.Context(), result, policy)
		}
		return t.finish(result)
	}
	return cmd
}

func diffCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show what apply would change, and write nothing",
		Long: `Show what apply would change, prunes included, and write nothing.

Exit status: 0 no difference, 1 differences, above 1 an error.`,
		Example: "  garboard diff calico/ coredns/\n  garboard diff --adopt\n  garboard diff --env prod -o markdown > comment.md",
	}
	sources, policy := addSourceFlags(cmd), addPolicyFlags(cmd)
	t := addTarget(cmd, streams, time.Minute, "markdown")
	cmd.PersistentPreRunE = t.prepare
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		t.opts.DryRun = true
		return t.showDiff(t.runSources(cmd.Context(), sources, policy))
	}
	return cmd
}

// showDiff ends a command with the result of a dry run.
func (t *target) showDiff(result *outcome.Result) error {
	err := t.show(result, exitDiffFailed, func(out report.Printer, result *outcome.Result) {
		out.Diff(result)
		printer(t.Err).Causes(result)
	})
	if err == nil && report.Differs(result) {
		return exitDiffers
	}
	return err
}
