package explain

import (
	"context"
	"strings"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/release"
)

// statusGrace is how long a controller that may not exist is given to write an object's first status.
const statusGrace = 30 * time.Second

const longestReason = 600

// Health is nil for an object that is ready. The rule is the user's, or nil. Since is when a controller could first have seen the object.
func (e *Explainer) Health(ctx context.Context, live *cluster.Live, rule *health.Rule, since time.Time) *outcome.Blocker {
	var verdict health.Verdict
	var err error
	if rule != nil {
		verdict = rule.Of(live.Unstructured())
	} else {
		verdict, err = e.Verdict(ctx, live)
	}
	switch {
	case err != nil:
		return e.Other(ctx, err)
	case verdict.State == health.Ready:
		return nil
	// The server's clock may be far ahead of ours.
	case verdict.State == health.Unreported && time.Since(since).Abs() >= statusGrace:
		return outcome.Block(diag.Problem{Code: diag.Unreported, Message: "no controller has reported on it, so its health is not known"})
	default:
		return outcome.Block(e.word(ctx, live, verdict))
	}
}

// Verdict is the built-in judgement. It reads more for an object that is not plainly ready, or has only just become so.
func (e *Explainer) Verdict(ctx context.Context, live *cluster.Live) (health.Verdict, error) {
	whole := live.Unstructured()
	verdict := health.Of(whole, health.Surroundings{})
	if now := time.Now(); verdict.State == health.Ready && health.KeepsPods(whole) && (e.FirstLook || health.JustReady(whole, now)) {
		if settling, is := health.Settling(whole, e.around.somePods(ctx, whole), now); is {
			return settling, nil
		}
	}
	if verdict.State == health.Ready || live.Terminating() {
		return verdict, nil
	}
	around, err := e.around.of(ctx, whole, verdict)
	return health.Of(whole, around), err
}

// CanStart reports whether a Job or Pod has started, or is known to have a node that could start it.
func (e *Explainer) CanStart(ctx context.Context, live *cluster.Live) bool {
	whole := live.Unstructured()
	started := release.Running(whole) || object.Int(live.Content, "status", "failed")+object.Int(live.Content, "status", "succeeded") > 0
	return started || health.Placeable(whole, e.around.ofWorkload(ctx, whole).Nodes)
}

// word strikes secrets out of a verdict, and adds the log that it points to.
func (e *Explainer) word(ctx context.Context, live *cluster.Live, verdict health.Verdict) diag.Problem {
	problem := diag.Problem{Code: diag.NotReady, Phase: diag.Waiting, Hint: strings.TrimSpace(verdict.Next)}
	if verdict.State == health.Failed {
		problem.Code = diag.Unhealthy
		problem.Phase = diag.Failed
	}
	if verdict.Detail != "" && !verdict.LacksNodes() {
		secrets := []*redact.Values{e.Hider.Within(idOf(live.Unstructured()), live.Content)}
		hide := func(text string) string { return e.Hider.Quoted(text, secrets...) }
		if verdict.Pod != nil {
			given, unknown := e.givenTo(ctx, verdict.Cause, redact.IsMasked(live.Content))
			secrets = append(secrets, given)
			switch {
			case !e.Logs || (verdict.Log == health.Log{} && verdict.Output == ""):
			case unknown != "":
				problem.Detail = "What it wrote is not shown: " + unknown + ", so a value from there could not be struck out."
			default:
				problem.Log = e.output(ctx, verdict.Cause, hide)
			}
		}
		verdict.Detail = phrase.Shorten(hide(verdict.Detail), longestReason)
		problem.Hint = hide(problem.Hint)
	}
	problem.Message = verdict.Reason()
	return problem
}

// NeedsReady holds up what waits for an object that is not ready.
func NeedsReady(id object.ID, unready *outcome.Blocker) *outcome.Blocker {
	problem := diag.Needs(unready.Phase, diag.NotReady, id.String()+" to be ready")
	problem.Detail = strings.TrimSpace(phrase.Sentence(unready.Message) + " " + unready.Detail)
	problem.Log = unready.Log
	return outcome.Block(problem.WithHint(unready.Hint).WithRemedy(unready.Remedy))
}

// GoneJob says what became of a Job that has deleted itself. The Blocker is nil if it was seen to complete.
func GoneJob(state inventory.JobState) (outcome.Reason, *outcome.Blocker) {
	problem := diag.Problem{Code: diag.OutcomeUnknown, Message: "outcome unknown: it deleted itself before its end was seen"}
	switch state {
	case inventory.JobCompleted:
		return outcome.Because("it completed and deleted itself"), nil
	case inventory.JobFailed:
		problem = diag.Problem{Code: diag.Unhealthy, Message: "it failed and deleted itself"}
	case inventory.JobStarted:
	}
	return outcome.Reason{Text: problem.Message, Aside: diag.Reapply}, outcome.Block(problem.WithRemedy(diag.Remedy{Kind: diag.Reapply}))
}

// NoteHandEdits tells of the fields that people have added to an object.
func NoteHandEdits(o *outcome.Object, live *cluster.Live) {
	edits := live.Managed().HandEdits(object.Manager(o.Addon))
	switch {
	case len(edits) == 0:
	case live.Annotations[object.AnnotationMasked] == redact.MaskedKeys:
		o.Note("also has fields that were set by hand (they are not named, because a key may come from a Secret)")
	default:
		o.Note("also has " + edits.String())
	}
}
