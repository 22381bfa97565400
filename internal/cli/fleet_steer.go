package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/report"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
)

// steering is one try at changing a set's controls.
type steering struct {
	*management
	set      *addonset.Set
	controls rollout.Controls
	args     []string
}

// addSteering makes a command change the controls of the set that it names first. Steer returns what to tell the user.
func addSteering(cmd *cobra.Command, streams Streams, steer func(context.Context, *steering) (string, error)) *cobra.Command {
	m := addManagement(cmd, streams, exitFailed, func(ctx context.Context, m *management, args []string) error {
		var s *steering
		var done string
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
			s = &steering{management: m, args: args[1:]}
			s.set, err = m.set(ctx, args[0])
			if err != nil {
				return err
			}
			before := s.set.DeepCopy()
			s.controls, err = rollout.ControlsOf(s.set.Annotations)
			if err != nil {
				return refusal(err.Error(), "Correct it with `kubectl annotate --overwrite`.")
			}
			done, err = steer(ctx, s)
			if err != nil {
				return err
			}
			if s.set.Annotations == nil {
				s.set.Annotations = map[string]string{}
			}
			s.controls.WriteTo(s.set.Annotations)
			return s.set.Patch(ctx, m.client, before)
		})
		if err != nil {
			return err
		}
		if m.output.value == "json" {
			return m.written(report.ControlsJSON(m.Out, s.set), exitFailed)
		}
		printer(m.Out).Line("%s", done)
		return nil
	})
	cmd.ValidArgsFunction = completing(m.setNames)
	return cmd
}

func refusal(message, hint string) error { return diag.Problems{{Message: message, Hint: hint}} }

func holdCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold SET",
		Short: "Stop a set's rollout, while repairs and new clusters go on",
		Long: `Stop a set's rollout. No cluster begins a change until "garboard fleet resume".
Drift is still repaired, a new cluster still gets the last good revision, and
rollbacks and pins still take effect.`,
		Example: "  garboard fleet hold base --reason freeze",
		Args:    cobra.ExactArgs(1),
	}
	reason := cmd.Flags().String("reason", "", "`WORDS` for those who see the hold")
	return addSteering(cmd, streams, func(_ context.Context, s *steering) (string, error) {
		s.controls.Held = true
		s.controls.Why = cmp.Or(*reason, s.controls.Why)
		return fmt.Sprintf("%s is on hold. Go on with `garboard fleet resume %s`.", s.set.Name, s.set.Argument()), nil
	})
}

func resumeCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resume SET",
		Short: "End a hold, or lift a halt",
		Long: `End a hold. With --lift-halt, also go on with a rollout that has halted: the harmed
clusters then count as if they had proved the revision. More harm halts it again.`,
		Example: "  garboard fleet resume base\n  garboard fleet resume base --lift-halt",
		Args:    cobra.ExactArgs(1),
	}
	lift := cmd.Flags().Bool("lift-halt", false, "go on although the change has done harm")
	return addSteering(cmd, streams, func(_ context.Context, s *steering) (string, error) {
		status, held := s.set.Status, s.controls.Held
		halted := status.Halt != nil || conditions.Ready(status.Conditions).Reason == v1alpha1.ReasonHalted
		s.controls.Held = false
		switch {
		case *lift && !halted:
			return "", refusal("set "+s.set.Name+" has no halt to lift", "Leave --lift-halt out.")
		case *lift && status.Halt != nil:
			s.controls.Lift = status.Halt.Number
			return fmt.Sprintf("%s goes on with revision %d, despite the harm to %s.", s.set.Name, status.Halt.Revision, phrase.Some(status.Halt.Clusters, 5)), nil
		case *lift:
			// It has come without its revisions.
			for _, key := range []string{v1alpha1.AnnotationProgress, v1alpha1.AnnotationRollbackTo, v1alpha1.AnnotationRollbackFrom} {
				delete(s.set.Annotations, key)
			}
			return s.set.Name + " goes on with its sources as they are.", nil
		case halted && !held:
			return "", refusal("set "+s.set.Name+" is not on hold, but has halted", status.NextStep)
		case halted:
			return s.set.Name + " is no longer on hold, but it has halted. " + status.NextStep, nil
		case !held:
			return s.set.Name + " was not on hold.", nil
		}
		return s.set.Name + " goes on.", nil
	})
}

func approveCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve SET",
		Short: "Let the current revision into a stage, or past one that has proved nothing",
		Long: `Let the current revision into a stage that has "approval: true". If the rollout waits
at the stage because none of its clusters has proved the revision, let it go on without
that proof. Either holds for this revision only.`,
		Example: "  garboard fleet approve base\n  garboard fleet approve base --stage prod --revision 7",
		Args:    cobra.ExactArgs(1),
	}
	stage := cmd.Flags().String("stage", "", "the `STAGE` (default: the one at which the rollout waits)")
	wanted := cmd.Flags().Int64("revision", 0, "refuse unless this `REVISION` is the current one")
	return addSteering(cmd, streams, func(_ context.Context, s *steering) (string, error) {
		status := s.set.Status
		waiting := cmp.Or(status.Waiting, &v1alpha1.Wait{})
		name := cmp.Or(*stage, waiting.Stage)
		current := func(marks []string) (kept []string) {
			for _, stage := range slices.Compact(slices.Sorted(slices.Values(append(rollout.StagesIn(marks, status.Revision), name)))) {
				kept = append(kept, rollout.StageMark(status.Revision, stage))
			}
			return kept
		}
		see := fmt.Sprintf("See `garboard fleet status %s`.", s.set.Argument())
		switch {
		case *wanted != 0 && *wanted != status.Revision:
			return "", refusal(fmt.Sprintf("set %s is at revision %d, not %d", s.set.Name, status.Revision, *wanted), see)
		case waiting.Reason == v1alpha1.ReasonUnproven && waiting.Stage == name:
			s.controls.Waived = current(s.controls.Waived)
			return fmt.Sprintf("Revision %d of %s passes stage %s without proof.", status.Revision, s.set.Name, name), nil
		case slices.ContainsFunc(s.set.Spec.Rollout.Stages, func(stage v1alpha1.Stage) bool { return stage.Name == name && stage.Approval }):
			s.controls.Approved = current(s.controls.Approved)
			return fmt.Sprintf("Revision %d of %s may enter stage %s.", status.Revision, s.set.Name, name), nil
		case *stage == "":
			return "", refusal("set "+s.set.Name+" waits for no approval", "To approve a stage in advance, name it with --stage.")
		}
		return "", refusal(fmt.Sprintf("set %s has no stage %q that needs approval", s.set.Name, name), see)
	})
}

func pinCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pin SET CLUSTER",
		Short: "Keep one cluster at a revision",
		Long: `Keep one cluster at a revision, which it gets at once. Rollouts pass it by, and it
proves nothing for them. Its drift is still repaired.`,
		Example: "  garboard fleet pin base east\n  garboard fleet pin base east --to 8\n  garboard fleet pin clusteraddonset/platform team-a/east",
		Args:    cobra.ExactArgs(2),
	}
	to := cmd.Flags().Int64("to", 0, "the `REVISION` (default: the one that the cluster has)")
	return addSteering(cmd, streams, func(ctx context.Context, s *steering) (string, error) {
		var bindings v1alpha1.AddonBindingList
		if err := s.client.List(ctx, &bindings, client.InNamespace(s.set.Namespace), client.MatchingLabels{v1alpha1.LabelSet: s.set.Name}); err != nil {
			return "", err
		}
		cluster := s.args[0]
		i := slices.IndexFunc(bindings.Items, func(b v1alpha1.AddonBinding) bool {
			return addonset.KeyOf(&b) == s.set.Key() && s.set.ClusterOf(&b) == cluster
		})
		if i < 0 {
			return "", refusal(fmt.Sprintf("set %s has no cluster %q", s.set.Name, cluster), fmt.Sprintf("`garboard fleet status %s` lists its clusters.", s.set.Argument()))
		}
		number, err := revision.Pick(s.set, cmp.Or(*to, bindings.Items[i].Status.Revision, bindings.Items[i].Spec.Revision))
		if err != nil {
			return "", refusal(err.Error(), fmt.Sprintf("See `garboard fleet history %s`, and name one with --to.", s.set.Argument()))
		}
		s.controls.Pins[cluster] = number
		return fmt.Sprintf("%s is pinned at revision %d of %s. End that with `garboard fleet unpin %s`.", cluster, number, s.set.Name, s.set.Argument(cluster)), nil
	})
}

func unpinCommand(streams Streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unpin SET CLUSTER",
		Short:   "Let a pinned cluster follow its set again, in its turn",
		Example: "  garboard fleet unpin base east",
		Args:    cobra.ExactArgs(2),
	}
	return addSteering(cmd, streams, func(_ context.Context, s *steering) (string, error) {
		cluster := s.args[0]
		if s.controls.Pins[cluster] == 0 {
			return "", refusal(fmt.Sprintf("set %s has no pin for %q", s.set.Name, cluster), fmt.Sprintf("`garboard fleet status %s` lists its pins.", s.set.Argument()))
		}
		delete(s.controls.Pins, cluster)
		return fmt.Sprintf("%s follows %s again, in its turn.", cluster, s.set.Name), nil
	})
}
