package hook

import (
	"context"
	"strings"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/phrase"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/release"
)

// step takes the next hook as far as it can come. It returns nil if that has succeeded, or has set the sequence back to its start.
func (s *Sequence) step(ctx context.Context, r *Runner) *outcome.Blocker {
	h := s.hooks[s.progress.Ended]
	if r.ordinary(h) {
		return nil
	}
	live, b := r.read(ctx, h)
	started := s.progress.Job == h.ID && (s.progress.UID != "" || (live != nil && r.owns(s.addon, h, live)))
	switch {
	case b != nil:
		return b
	case !started:
		return s.start(ctx, r, h, live)
	case live == nil && s.job != nil:
		// One with a TTL of 0 is gone a moment after it ends.
		live = r.Explain.Cluster.Client.FinalState(ctx, h.Resource, s.job)
		if live != nil && !release.JobFinished(live.Unstructured()) {
			return s.fail(h, diag.Problem{Message: "someone deleted it before it had ended"})
		}
	}
	if live == nil {
		return s.lose(ctx, r, h)
	}
	return s.judge(ctx, r, h, live)
}

// start makes a hook, in place of whatever an earlier run has left.
func (s *Sequence) start(ctx context.Context, r *Runner, h *plan.Step, earlier *cluster.Live) *outcome.Blocker {
	o := &s.outcomes[s.progress.Ended]
	if earlier != nil && h.CreateOnly {
		o.Action = outcome.Unchanged
		return nil
	}
	if b := r.Unmet(ctx, h); b != nil {
		return b
	}
	if !s.announced || (s.event.Action != object.HelmTest && r.State.Store.LockOn(s.addon).Holder != inventory.Self()) {
		if b := s.save(ctx, r); b != nil {
			return b
		}
	}
	staying, b := r.makeRoom(ctx, s.addon, h, earlier)
	if b != nil {
		return b
	}
	if h.RunsOnce() {
		s.progress.Job = h.ID
		s.progress.Last = s.progress.Ended == len(s.hooks)-1
		if b := s.save(ctx, r); b != nil {
			return b
		}
	}
	live, b := r.Create(ctx, s.addon, h, staying)
	if b != nil {
		return b
	}
	o.Action = outcome.Created
	if staying != nil {
		o.Action = outcome.Updated
	}
	o.State = outcome.Applied
	r.tell(*o)
	if !h.RunsOnce() {
		return nil
	}
	s.job = live
	s.since = time.Now()
	return s.judge(ctx, r, h, live)
}

// judge is nil for a Job or Pod that has succeeded.
func (s *Sequence) judge(ctx context.Context, r *Runner, h *plan.Step, live *cluster.Live) *outcome.Blocker {
	s.progress.UID = live.UID
	// Its being deleted says nothing about how it has ended.
	ended := *live
	ended.DeletionTimestamp = nil
	ended.Content = object.Fields("metadata", "deletionTimestamp").Without(live.Content)
	unready := r.Explain.Health(ctx, &ended, r.State.RuleFor(h), live.CreationTimestamp.Time)
	switch {
	case unready == nil:
		return nil
	case unready.HasCode(diag.Unhealthy) && s.job == nil && s.isAwaited():
		// It failed under an earlier run, and this one is the next try.
		return s.restart(ctx, r)
	case unready.HasCode(diag.Unhealthy):
		return s.fail(h, unready.Problem)
	case !unready.HasCode(diag.NotReady):
		return unready
	}
	if s.job == nil {
		s.since = time.Now()
	}
	s.job = live
	problem := diag.Needs(diag.Waiting, diag.NotReady, s.describe(h)+" to finish")
	problem.Detail = strings.TrimSpace(phrase.Sentence(unready.Message) + " " + unready.Detail)
	problem.Log = unready.Log
	return outcome.Block(problem.WithHint(unready.Hint).WithRemedy(s.wayPast()))
}

// isAwaited reports whether no run ends well before the hooks have. A post hook may be left running, so its failure may be news.
func (s *Sequence) isAwaited() bool {
	return s.event.Pre || s.event.Action == object.HelmDelete || s.event.Action == object.HelmTest
}

func (s *Sequence) restart(ctx context.Context, r *Runner) *outcome.Blocker {
	at := s.progress.Ended
	s.progress = inventory.Progress{}
	s.job = nil
	if at > 0 {
		return nil
	}
	return s.step(ctx, r)
}

// lose handles a Job that has gone before its end was seen. What objects wait for must be known to have run; an install's work must not be done twice.
func (s *Sequence) lose(ctx context.Context, r *Runner, h *plan.Step) *outcome.Blocker {
	if s.job != nil && s.isAwaited() {
		return s.fail(h, diag.Problem{Message: "it was deleted before its end was seen"})
	}
	if s.isAwaited() || r.State.Reapply {
		return s.restart(ctx, r)
	}
	s.outcomes[s.progress.Ended].Note("outcome unknown: it was deleted before its end was seen")
	return nil
}

func (s *Sequence) fail(h *plan.Step, cause diag.Problem) *outcome.Blocker {
	cause.Code = diag.HookFailed
	cause.Phase = diag.Failed
	cause.Message = s.describe(h) + " failed: " + cause.Message
	cause.Remedy = diag.Remedy{Kind: diag.RunAgain, Subject: "to try the hook again"}
	if s.event.Action == object.HelmDelete {
		cause.Remedy = s.wayPast()
	}
	return outcome.Block(cause)
}

func (s *Sequence) wayPast() diag.Remedy {
	if s.event.Action == object.HelmDelete {
		return diag.Remedy{Kind: diag.SkipDeleteHooks, Subject: s.addon}
	}
	return diag.Remedy{}
}

// stillRunning holds a hook up while its namesake of an earlier release is at work.
func stillRunning(id object.ID) *outcome.Blocker {
	return explain.Waits(diag.HookRunning, "the earlier run of "+id.String()+" to end", "Wait for it, or delete it.")
}
