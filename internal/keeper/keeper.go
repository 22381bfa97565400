// Package keeper keeps one cluster's add-ons right for as long as it runs. It
// decides when the pipeline runs again: for drift, a changed fact, a retry or the backstop.
package keeper

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/drift"
	"garboard.dev/garboard/internal/engine"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/pipeline"
	"garboard.dev/garboard/internal/status"
)

const (
	// Eagerness is how long after it becomes known a cluster may still be booting.
	Eagerness = 15 * time.Minute
	// DefaultBackstop is slow, because it costs a request for each object.
	DefaultBackstop = time.Hour
)

// Keeper looks after one cluster. Keep must not be called twice at once.
type Keeper struct {
	Client *cluster.Client
	// Audience is who reads the reports.
	Audience diag.Audience
	// EagerUntil is how long a server that does not answer is asked three times a second. After that the pauses grow.
	EagerUntil time.Time
	// Backstop is roughly how often every object is sent, changed or not. Zero is never.
	Backstop time.Duration

	// begun says that a run has got as far as writing, after which one faulty add-on stops no other.
	begun   bool
	written map[object.ID]time.Time
	// backstopAt outlasts a call of Keep, or a job that changes every few minutes would put it off for ever.
	backstopAt time.Time
}

// Report is where a cluster stands.
type Report struct {
	*outcome.Result
	// Run counts the runs of this job. The Result covers the current one.
	Run int
	// Gated says that the server does not answer, or has refused us.
	Gated bool
	// Forbidden says that it is Gated only because the identity lacks a right.
	Forbidden bool
	// Transient says that some of what waits should pass by itself within moments.
	Transient bool
	// Repairs is the drift that has been repaired since the last report.
	Repairs []outcome.Object
	Fights  []drift.Fight
}

// session is the state of one call of Keep.
type session struct {
	keeper   *Keeper
	job      pipeline.Job
	report   func(Report)
	watcher  *drift.Watcher
	fights   drift.Fights
	schedule *schedule

	// run is nil while the keeper rests. Then monitor, unless it is nil, follows health.
	run     *pipeline.Run
	monitor *status.Monitor
	last    Report
	// warnings is what the last pass warned of, and carried what an earlier run did that this one stands in for.
	warnings, carried diag.Problems
}

// Keep reports after each pass and when a fight ends, and returns when ctx ends. To change the job, end it and call Keep again.
// A panic is reported as a failure and tried again, so that it costs no other cluster its keeper.
func (k *Keeper) Keep(ctx context.Context, job pipeline.Job, report func(Report)) {
	for pause := firstRetry; ctx.Err() == nil; pause = min(2*pause, longestRetry) {
		crash := parallel.Catch(func() { k.keep(ctx, job, report) })
		if crash == nil {
			return
		}
		job.Options.Reapply = false
		report(Report{Result: outcome.Crashed(crash)})
		parallel.Sleep(ctx, pause)
	}
}

func (k *Keeper) keep(ctx context.Context, job pipeline.Job, report func(Report)) {
	ctx, endWatches := context.WithCancel(ctx)
	s := &session{keeper: k, job: job, report: report, watcher: drift.NewWatcher(ctx, k.Client)}
	s.schedule = newSchedule(time.Now(), k.EagerUntil, job.Options.WaitReady)
	defer s.watcher.Wait()
	defer endWatches()
	if k.backstopAt.IsZero() {
		k.setBackstop()
	}
	for next := restart; next != none; next = s.wait(ctx) {
		if next == resume && s.monitor != nil {
			looked := s.look(ctx)
			if looked {
				continue
			}
		}
		if next != resume || s.run == nil {
			s.start(next)
		}
		s.pass(ctx)
		// One that was cut short is still due in the next call.
		if next == resend && ctx.Err() == nil {
			k.setBackstop()
		}
	}
}

// The jitter keeps a fleet's clusters apart.
func (k *Keeper) setBackstop() {
	if k.Backstop > 0 {
		k.backstopAt = time.Now().Add(k.Backstop*3/4 + rand.N(k.Backstop/2+1))
	}
}

func (s *session) start(why step) {
	job := s.job
	job.Options.Written = s.keeper.written
	job.Options.Isolate = job.Options.Isolate || s.keeper.begun
	s.carried = nil
	if why == resume {
		job.Options.LeaveYielded = true
		s.carried = s.warnings
	}
	if why >= reload {
		job.Loader.Forget()
		s.watcher.Acknowledge()
	}
	if why == resend {
		job.Options.Resend = true
		s.watcher.Retry()
	}
	s.run = pipeline.New(s.keeper.Client, job)
	s.monitor = nil
	s.last.Run++
	// It is for the first run alone, or every repair would rerun the Jobs.
	s.job.Options.Reapply = false
}

func (s *session) pass(ctx context.Context) {
	s.run.Tolerated = s.fights.Tolerated(time.Now())
	s.run.Watched = s.watcher.Versions()
	result := s.run.Pass(ctx)
	now := time.Now()
	result.Address(s.keeper.Audience)
	s.warnings = slices.Clone(s.carried)
	s.warnings.Note(result.Warnings...)
	result.Warnings = slices.Clone(s.warnings)
	report := Report{Result: result, Run: s.last.Run, Gated: s.run.Gated(), Forbidden: s.run.Forbidden(), Transient: s.run.Pace().Transient}
	if !report.Gated {
		if s.last.Gated {
			s.watcher.Retry()
		}
		if result.Done {
			s.job.Loader.Rest()
		}
		s.keeper.begun = s.keeper.begun || (len(result.Errors) == 0 && result.Blocked.Code == "")
		report.Repairs = s.fights.Note(result.Objects, now)
		s.expect(now)
	}
	s.schedule.passed(now, summarise(report, s.run.Pace()))
	report.Fights = s.fights.Open(now)
	if blind := s.watcher.Blind(); len(blind) > 0 {
		result.Warnings = append(result.Warnings, diag.Problem{
			Message: "cannot watch " + strings.Join(blind, ", ") + ", so changes there are noticed only by the backstop",
			Hint:    "Allow this identity to list and watch them.",
		})
	}
	s.last = report
	if ctx.Err() == nil {
		s.report(report)
	}
	// A finished run holds every object's metadata, and the whole of those that have a health.
	if result.Done && !report.Gated && result.State() != outcome.Failed {
		s.monitor = s.run.Monitor(result)
		s.run = nil
	}
}

// look has the monitor judge what has changed. It reports false if that takes a new run.
func (s *session) look(ctx context.Context) bool {
	watched := s.watcher.Versions()
	result := s.monitor.Look(ctx, watched)
	if result == nil {
		return false
	}
	// What the monitor does not follow has no health to judge.
	maps.Copy(watched, s.monitor.Versions())
	s.watcher.Judged(watched)
	s.last = Report{Result: result, Run: s.last.Run, Fights: s.last.Fights}
	summary := summarise(s.last, engine.Pace{Delay: shortestLook})
	summary.unready = slices.ContainsFunc(result.Objects, func(o outcome.Object) bool { return o.State == outcome.Waiting })
	s.schedule.passed(time.Now(), summary)
	s.report(s.last)
	return true
}

func summarise(r Report, pace engine.Pace) passSummary {
	unapplied := func(o outcome.Object) bool { return o.State == outcome.Failed && !o.Unhealthy() }
	return passSummary{
		delay: pace.Delay, polling: pace.Polling, unready: len(pace.Watch) > 0, gated: r.Gated, done: r.Done, knewServer: r.Owners != nil,
		failed:    r.State() == outcome.Failed && !r.Gated,
		retriable: len(r.Errors) > 0 || slices.ContainsFunc(r.Held, unapplied) || slices.ContainsFunc(r.Objects, unapplied),
	}
}

func (s *session) expect(now time.Time) {
	seen := s.run.Seen()
	s.watcher.Expect(seen, s.run.Reads())
	s.keeper.written = map[object.ID]time.Time{}
	for _, o := range seen {
		if now.Sub(o.WroteAt) < time.Minute {
			s.keeper.written[o.ID] = o.WroteAt
		}
	}
}

// wait sleeps until a step is due. It returns none when ctx ends.
func (s *session) wait(ctx context.Context) step {
	for ctx.Err() == nil {
		s.watcher.Repanic()
		// Behind a load balancer, an upgrade of Kubernetes shows in nothing else.
		if s.watcher.TakeResumed() && !s.last.Gated && s.keeper.Client.VersionMayDiffer(ctx) {
			return reload
		}
		now := time.Now()
		if fights := s.fights.Open(now); len(fights) != len(s.last.Fights) {
			s.last.Fights = fights
			s.last.Repairs = nil
			s.report(s.last)
		}
		repairAt, fightOverAt := s.fights.Next()
		due, wake := s.schedule.next(now, s.watcher.Has, repairAt, s.keeper.backstopAt)
		if due != none {
			return due
		}
		var timer <-chan time.Time
		if at := drift.Earliest(wake, fightOverAt); !at.IsZero() {
			timer = time.After(at.Sub(now))
		}
		select {
		case <-ctx.Done():
		case <-s.watcher.Poked():
		case <-timer:
		}
	}
	return none
}
