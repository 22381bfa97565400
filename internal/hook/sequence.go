// Package hook runs the Helm hooks of one event, one after another, as far as they can come in a pass.
package hook

import (
	"context"
	"slices"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
)

// Sequence is the hooks of one event. It lasts for all the passes of a run.
type Sequence struct {
	addon string
	event object.HelmEvent
	hooks []*plan.Step

	progress inventory.Progress
	outcomes []outcome.Object
	// blocker is why it is not over, and failure what has ended it.
	blocker, failure       *outcome.Blocker
	tried, announced, over bool
	// job is the one that is awaited, as this run last saw it at work, and since is when it first did.
	job   *cluster.Live
	since time.Time
}

// New goes on from where an earlier run left off. After a failure, that is the start: the earlier hooks may have been deleted.
func New(addon string, event object.HelmEvent, hooks []*plan.Step, progress inventory.Progress) *Sequence {
	s := &Sequence{addon: addon, event: event, hooks: hooks, blocker: outcome.Block(plan.NotReached())}
	if !progress.Failed && progress.Ended <= len(hooks) {
		s.progress = progress
	}
	for _, h := range hooks {
		s.outcomes = append(s.outcomes, outcome.Object{
			Addon: addon, ID: h.ID, Version: h.Resource.Version, Pos: h.Source.Pos, Action: outcome.None, Hook: event.Name, Reason: outcome.Because(event.Name + " hook"),
		})
	}
	return s
}

// Advance returns nil once all have succeeded, and those are deleted that ask for it.
func (s *Sequence) Advance(ctx context.Context, r *Runner) *outcome.Blocker {
	if s.over {
		return s.blocker
	}
	s.tried = true
	b := s.advance(ctx, r)
	// A request that the deadline cut short says nothing new.
	if ctx.Err() == nil || b == nil || b.In(diag.Failed) {
		s.blocker = b
	}
	s.over = b == nil || b.In(diag.Failed)
	s.remember(r)
	return s.blocker
}

func (s *Sequence) advance(ctx context.Context, r *Runner) *outcome.Blocker {
	for s.failure == nil && s.progress.Ended < len(s.hooks) {
		at := s.progress.Ended
		switch b := s.step(ctx, r); {
		case b == nil && s.progress.Ended < at:
		case b == nil:
			s.progress = inventory.Progress{Ended: at + 1}
			s.job = nil
		case b.In(diag.Failed):
			s.failure = b
			s.progress.Failed = true
			s.progress.Job = s.hooks[at].ID
			r.tell(s.Outcomes()[at])
		default:
			return b
		}
	}
	if b := s.tidy(ctx, r); b != nil && (s.failure == nil || b.In(diag.Transient)) {
		return b
	}
	return s.failure
}

// tidy follows the delete policies. As under Helm, a hook that has succeeded stays until the last has ended.
func (s *Sequence) tidy(ctx context.Context, r *Runner) *outcome.Blocker {
	var spent []*plan.Step
	for i, h := range s.hooks {
		if (i < s.progress.Ended && h.Hook.DeleteOnSuccess) || (i == s.progress.Ended && h.Hook.DeleteOnFailure) {
			spent = append(spent, h)
		}
	}
	if len(spent) == 0 {
		return nil
	}
	// Once a Job is gone, only the inventory knows how it ended.
	if b := s.save(ctx, r); b != nil {
		return b
	}
	slices.Reverse(spent)
	return r.Remove(ctx, s.addon, spent)
}

func (s *Sequence) remember(r *Runner) {
	if s.event.Action != object.HelmTest {
		release := r.State.Store.Release(s.addon)
		release.Hooks = s.progress
		r.State.Store.SetRelease(s.addon, release)
	}
}

// save stores the progress, and names each hook before it can exist.
func (s *Sequence) save(ctx context.Context, r *Runner) *outcome.Blocker {
	for _, h := range s.hooks[s.progress.Ended:] {
		if !r.State.Recorded(s.addon, h.ID) && !r.ordinary(h) {
			r.State.Store.Put(s.addon, entryOf(h, nil))
		}
	}
	s.remember(r)
	// A test changes no release, and must not hold up a repair.
	r.State.Store.SetLocked(s.addon, s.event.Action != object.HelmTest)
	b := r.Save(ctx, s.addon)
	s.announced = b == nil
	return b
}

// Untouched reports whether this run has yet to try any of the hooks.
func (s *Sequence) Untouched() bool { return !s.tried }

// Hold keeps a sequence that has not begun from doing so in this pass.
func (s *Sequence) Hold(b *outcome.Blocker) { s.blocker = b }

// Blocker is nil once the sequence has succeeded.
func (s *Sequence) Blocker() *outcome.Blocker { return s.blocker }

// Failed names the hook that has failed, or is empty.
func (s *Sequence) Failed() string {
	if s.failure == nil {
		return ""
	}
	return s.describe(s.hooks[s.progress.Ended])
}

func (s *Sequence) describe(h *plan.Step) string {
	return "the " + s.event.Name + " hook " + h.ID.String()
}

// AwaitedLast returns the last hook if all that is left is to wait for it, and since when this run has.
func (s *Sequence) AwaitedLast() (*cluster.Live, time.Time) {
	if !s.progress.Last || !s.blocker.HasCode(diag.NotReady) {
		return nil, time.Time{}
	}
	return s.job, s.since
}

// Outcomes has one for each hook. Those that have ended are Omitted: they are no part of what the add-on runs.
func (s *Sequence) Outcomes() []outcome.Object {
	outcomes := slices.Clone(s.outcomes)
	for i := range outcomes {
		o := &outcomes[i]
		o.State = outcome.Applied
		switch at := s.progress.Ended; {
		case i < at && (i < len(outcomes)-1 || at < len(outcomes) || s.blocker == nil):
			o.Omitted = true
		case s.failure != nil && i > at:
			o.Action = outcome.Skipped
			*o = o.Blocked(s.Inherited())
		case s.failure != nil:
			*o = o.Blocked(s.failure)
		case !s.tried && s.blocker.In(diag.Failed):
			o.Action = outcome.Skipped
			*o = o.Blocked(s.blocker)
		default:
			*o = o.Blocked(s.blocker)
		}
		if !o.Omitted {
			o.Reason = outcome.Reason{}
		}
	}
	return outcomes
}

// Inherited is the Blocker of what waits for the sequence, or nil.
func (s *Sequence) Inherited() *outcome.Blocker {
	switch {
	case s.blocker == nil:
		return nil
	case s.failure != nil:
		return outcome.Block(diag.Needs(diag.Failed, diag.DependencyFailed, s.Failed()+", which failed"))
	default:
		return s.blocker.Inherited()
	}
}

// Preview gives each hook that has yet to start the Change that would make it, and ends the sequence.
func (s *Sequence) Preview() {
	for i, h := range s.hooks {
		if i > s.progress.Ended || (i == s.progress.Ended && s.progress.UID == "") {
			s.outcomes[i].Action = outcome.Created
			s.outcomes[i].Change = changeOf(h)
		}
	}
	s.progress.Ended = len(s.hooks)
	s.blocker = nil
	s.over = true
}
