package sets

import (
	"fmt"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/phrase"
)

// verdict words the Ready condition of a status, and the next step.
type verdict struct {
	*scope
	status *v1alpha1.AddonSetStatus
	// clusters holds names by reason.
	clusters map[string][]string
}

// because is a cluster's own explanation, to end a sentence with.
func (s *scope) because(cluster string) string {
	if b := s.bindings[cluster]; b != nil && conditions.Ready(b.Status.Conditions).Message != "" {
		return ": " + conditions.Ready(b.Status.Conditions).Message
	}
	return ""
}

func (s *scope) command(verb string, more ...string) string {
	return strings.Join(append([]string{"garboard fleet", verb, s.set.Argument()}, more...), " ")
}

// halt is empty if there is none.
func (v verdict) halt() string {
	halt := v.status.Halt
	if halt == nil {
		return ""
	}
	if first := halt.Clusters[0]; strings.HasPrefix(halt.Message, "cluster "+first+" ") && conditions.ReasonOf(v.bindings[first]) != v1alpha1.ReasonReady {
		return halt.Message + v.because(first)
	}
	return halt.Message
}

// first describes the clusters with the first of some reasons that any has.
func (v verdict) first(reasons ...string) (reason, message string) {
	for _, reason := range reasons {
		if names := v.clusters[reason]; len(names) > 0 {
			why := v.because(names[0])
			if reason == v1alpha1.ReasonStale {
				why = ": no controller serves it"
			}
			return reason, fmt.Sprintf("%s on %d of %d clusters; %s%s", reason, len(names), v.status.Clusters, names[0], why)
		}
	}
	return "", ""
}

// worst gives the worst news, so that no healthy cluster hides a failing one.
func (v verdict) worst() (reason, message string) {
	status := v.status
	troubled, trouble := v.first(v1alpha1.ReasonStale, v1alpha1.ReasonFailed, v1alpha1.ReasonFight, v1alpha1.ReasonUnreachable)
	switch problems := v.resolver.last.problems.For(diag.Set); {
	case status.Rollout == v1alpha1.RolloutHalted:
		return v1alpha1.ReasonHalted, fmt.Sprintf("revision %d has halted: %s", status.Revision, v.halt())
	case len(problems) > 1:
		return v1alpha1.ReasonSourceError, fmt.Sprintf("%s (and %d more)", problems[0], len(problems)-1)
	case len(problems) == 1:
		return v1alpha1.ReasonSourceError, problems[0].String()
	case status.Rollout == v1alpha1.RolloutSuspended:
		return v1alpha1.ReasonSuspended, "spec.suspend is set"
	case status.Waiting != nil && !v.installing() && (troubled == "" || conditions.Troubled(status.Waiting.Reason)):
		return status.Waiting.Reason, status.Waiting.Message
	case troubled != "":
		return troubled, trouble
	case status.Clusters == 0:
		none := "no cluster in this namespace matches clusterSelector"
		if v.set.Wide() {
			none = "no cluster in the namespaces of namespaceSelector matches clusterSelector"
		}
		return v1alpha1.ReasonNoClusters, none + "; a cluster is a Cluster API Cluster, or a kubeconfig Secret labelled " + v1alpha1.LabelCluster + "=true"
	}
	return v.progress()
}

// installing reports whether the rollout only waits for proof of a first install, which holds no cluster back.
func (v verdict) installing() bool {
	status := v.status
	if status.Waiting == nil || status.Waiting.Reason != v1alpha1.ReasonUnproven || status.LastGoodRevision != 0 || status.ReadyClusters == status.Clusters {
		return false
	}
	for _, b := range v.bindings {
		if b.Spec.Revision != status.Revision {
			return false
		}
	}
	return true
}

// progress is for a set with no trouble.
func (v verdict) progress() (reason, message string) {
	status := v.status
	delayed, delay := v.first(v1alpha1.ReasonWaiting, v1alpha1.ReasonApplied, v1alpha1.ReasonSuspended, v1alpha1.ReasonPending)
	allReady := fmt.Sprintf("all %d clusters are ready", status.Clusters)
	if status.Clusters == 1 {
		allReady = "1 cluster is ready"
	}
	// Clusters that are back where they were need not soak for the set to say so.
	back := status.Revision == status.LastGoodRevision && status.Revision != v.latest() && status.UpdatedClusters == status.Clusters
	progressing := status.Rollout == v1alpha1.RolloutProgressing && !back
	switch {
	case delayed != "" && (!progressing || v.installing() || status.Revision == status.LastGoodRevision):
		return delayed, delay
	case progressing && status.UpdatedClusters < status.Clusters:
		return v1alpha1.ReasonProgressing, fmt.Sprintf("%d of %d clusters have revision %d", status.UpdatedClusters, status.Clusters, status.Revision)
	case progressing && len(v.bindings) > len(v.matching):
		return v1alpha1.ReasonProgressing, "clusters are leaving the set, each in its turn"
	case progressing:
		return v1alpha1.ReasonProgressing, fmt.Sprintf("every cluster has revision %d, and has yet to prove sound with it", status.Revision)
	case status.ReadyClusters < status.Clusters:
		return v1alpha1.ReasonProgressing, "a cluster is in a state that this release does not know"
	case status.Revision != v.latest():
		return v1alpha1.ReasonRolledBack, fmt.Sprintf("%s, but at revision %d in place of %d", allReady, status.Revision, v.latest())
	case len(status.RolledBack) > 0:
		return v1alpha1.ReasonRolledBack, fmt.Sprintf("%s at revision %d, which keeps %s rolled back", allReady, status.Revision, phrase.Some(status.RolledBack, conditions.MaxListed))
	case status.UpdatedClusters < status.Clusters:
		return v1alpha1.ReasonReady, fmt.Sprintf("%s, %d at revision %d and the others pinned", allReady, status.UpdatedClusters, status.Revision)
	}
	return v1alpha1.ReasonReady, fmt.Sprintf("%s at revision %d", allReady, status.Revision)
}

func (v verdict) nextStep(reason string) string {
	status := v.status
	lift := fmt.Sprintf("If the change is not at fault, mend the cluster, or go on with `%s`.", v.command("resume", "--lift-halt"))
	switch {
	case reason == v1alpha1.ReasonHalted && status.Revision == status.LastGoodRevision:
		return "Take back the label, fact or variable that was changed, or apply a fix. " + lift
	case reason == v1alpha1.ReasonHalted && status.LastGoodRevision == 0:
		return "Apply a fix; there is no good revision to go back to. " + lift
	case reason == v1alpha1.ReasonHalted:
		return fmt.Sprintf("Apply a fix, or go back to revision %d with `%s`. %s", status.LastGoodRevision, v.command("rollback"), lift)
	case reason == v1alpha1.ReasonStale:
		return conditions.StartShard
	case reason == v1alpha1.ReasonRolledBack:
		return "Correct the source of " + phrase.Some(status.RolledBack, conditions.MaxListed) + "; its next change is rolled out."
	case status.Waiting == nil || v.installing():
		return ""
	}
	approve := v.command("approve", "--stage", status.Waiting.Stage)
	return map[string]string{
		v1alpha1.ReasonHeld:             fmt.Sprintf("Go on with `%s`.", v.command("resume")),
		v1alpha1.ReasonAwaitingApproval: fmt.Sprintf("Let it in with `%s`.", approve),
		v1alpha1.ReasonUnproven:         fmt.Sprintf("Check the stage's selector and clusters, or mark it optional. To go on without proof, run `%s`.", approve),
		v1alpha1.ReasonMassPrune:        "Correct clusterSelector or the clusters' labels. If this is meant, set allowMassPrune.",
	}[status.Waiting.Reason]
}
