package rollout_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/rollout"
)

// decideFunc is rollout.Decide, or that with a rule broken.
type decideFunc func(rollout.Input) rollout.Decision

func newWorld(seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 18))
	w := &world{random: random, now: epoch, harms: map[int64]harm{}, limit: 1 + random.IntN(3), latest: 1}
	w.status.Revision = 1
	w.controls.Pins = map[string]int64{}
	w.spec.AutoRollback = random.IntN(2) == 0
	for i := range random.IntN(3) {
		w.spec.Stages = append(w.spec.Stages, v1alpha1.Stage{Name: fmt.Sprint("s", i), Approval: random.IntN(6) == 0})
	}
	for range 2 + random.IntN(7) {
		w.addSite()
	}
	return w
}

func (w *world) addSite() {
	stage := w.random.IntN(len(w.spec.Stages) + 1)
	s := &site{name: fmt.Sprint("c", len(w.sites)), kind: stage, stage: stage, member: true, nodes: 2 + w.random.Int32N(3), ranWell: map[int64]bool{}}
	if w.random.IntN(5) == 0 {
		s.kind = w.random.IntN(3)
	}
	w.sites = append(w.sites, s)
	w.note("%s of kind %d joins stage %d", s.name, s.kind, s.stage)
}

func (w *world) release(harmful bool) {
	w.latest++
	w.status.Revision = w.latest
	if harmful {
		h := harm{elsewhere: w.random.IntN(3) == 0}
		h.refused = !h.elsewhere && w.random.IntN(3) == 0
		for !h.any() {
			h.kinds = [3]bool{w.random.IntN(2) == 0, w.random.IntN(2) == 0, w.random.IntN(2) == 0}
		}
		w.harms[w.latest] = h
	}
	w.note("revision %d: %+v", w.latest, w.harms[w.latest])
}

// disturb does one thing that the world or its people do. No one lifts a halt or waives a stage, which is consent to harm.
func (w *world) disturb() {
	s := w.sites[w.random.IntN(len(w.sites))]
	events := []struct {
		name string
		do   func()
	}{
		{"release", func() { w.release(w.random.IntN(3) > 0) }},
		{"node dies or returns", func() { s.dead = 1 - s.dead }},
		{"outage begins or ends", func() { s.down = !s.down }},
		{"outage of a stage begins or ends", func() { w.cutOff(s.stage, !s.down) }},
		{"pause begins or ends", func() { s.paused = !s.paused }},
		{"hot-fix begins or ends", func() { w.hotFix(s, !s.hotFixed) }},
		{"pin or unpin", func() { w.pin(s) }},
		{"another stage", func() { s.stage = w.random.IntN(len(w.spec.Stages) + 1) }},
		{"leaves or returns", func() { s.member = !s.member }},
		{"another label", func() { s.label++ }},
		{"hold or resume", func() { w.controls.Held = !w.controls.Held }},
		{"approval", w.approve},
		{"restart", w.restart},
		{"move", w.move},
		{"new cluster", w.addSite},
	}
	event := events[w.random.IntN(len(events))]
	w.note("%s: %s", s.name, event.name)
	event.do()
}

func (w *world) cutOff(stage int, down bool) {
	for _, s := range w.sites {
		if s.stage == stage {
			s.down = down
		}
	}
}

func (w *world) hotFix(s *site, begins bool) {
	if begins == s.hotFixed || (begins && s.runs == 0) {
		return
	}
	s.hotFixed, s.victim = begins, false
	s.generation++
	if begins {
		s.runs = -1
	}
}

func (w *world) pin(s *site) {
	switch {
	case w.controls.Pins[s.name] != 0:
		delete(w.controls.Pins, s.name)
	case s.binding != nil && w.random.IntN(2) == 0:
		w.controls.Pins[s.name] = s.binding.Spec.Revision
	default:
		w.controls.Pins[s.name] = max(w.status.LastGoodRevision, 1)
	}
}

func (w *world) approve() {
	if wait := w.status.Waiting; wait != nil && wait.Reason == v1alpha1.ReasonAwaitingApproval {
		w.controls.Approved = append(w.controls.Approved, rollout.StageMark(w.status.Revision, wait.Stage))
	}
}

// restart lets time pass in which nothing is looked at.
func (w *world) restart() { w.now = w.now.Add(tick * time.Duration(w.random.IntN(30))) }

// move keeps what clusterctl does: specs and annotations, and no status of a binding.
func (w *world) move() {
	for _, s := range w.sites {
		if s.binding != nil {
			s.binding.Status = v1alpha1.AddonBindingStatus{}
		}
	}
	w.restart()
}

// step lets one tick pass. The reconcilers run in any order, and some lag.
func (w *world) step(decide decideFunc, lagging bool) error {
	w.now = w.now.Add(tick)
	for _, s := range w.sites {
		if s.runs > 0 && !w.hurts(s) && !w.now.Before(s.settlesAt) {
			s.ranWell[s.runs] = true
		}
	}
	for _, i := range w.random.Perm(len(w.sites) + 1) {
		if lagging && w.random.IntN(5) == 0 {
			continue
		}
		if i < len(w.sites) {
			w.keep(w.sites[i])
			continue
		}
		d := decide(w.input())
		if err := w.checkStages(d); err != nil {
			return err
		}
		w.carryOut(d)
	}
	return w.checkLimit()
}

var (
	errPassed   = errors.New("a revision passed a stage that had not shown it to be harmless")
	errTooMany  = errors.New("a revision has harmed more than maxUnavailable clusters at once")
	errLastGood = errors.New("a harmful revision stays the last good one")
	errStuck    = errors.New("a harmless revision does not complete")
)

// checkStages looks at the truth about the stages before one that is given a revision which has yet to complete.
func (w *world) checkStages(d rollout.Decision) error {
	target := w.status.Revision
	if target == w.status.LastGoodRevision || !w.harms[target].any() {
		return nil
	}
	entered := -1
	for _, s := range w.sites {
		// A cluster that is harmed already may go ahead of its stage, in place of one that is well.
		if spec, is := d.Assign[s.name]; is && s.binding != nil && !s.binding.Status.Broken && spec.Turn > s.binding.Spec.Turn && spec.Revision == target && s.binding.Spec.Revision != target && w.controls.Pins[s.name] == 0 {
			entered = max(entered, s.stage)
		}
	}
	for stage := range entered {
		inStage := func(is func(*site) bool) bool {
			return slices.ContainsFunc(w.sites, func(s *site) bool { return s.member && s.stage == stage && w.controls.Pins[s.name] == 0 && is(s) })
		}
		// The controller may be a moment behind a hot-fix on a cluster that had run the revision.
		proved := func(s *site) bool { return s.ranWell[target] }
		if !inStage(proved) || inStage(func(s *site) bool { return s.victim && s.runs == target && w.shows(s) }) {
			return fmt.Errorf("%w: %d, stage %d", errPassed, target, stage)
		}
	}
	return nil
}

// shows reports whether a cluster is the worse for its revision. If what it breaks was broken before, it is not.
func (w *world) shows(s *site) bool { return w.hurts(s) && !w.now.Before(s.settlesAt) }

func (w *world) checkLimit() error {
	victims := map[int64]int{}
	for _, s := range w.sites {
		if s.member && s.victim && w.shows(s) && w.controls.Pins[s.name] == 0 {
			victims[s.runs]++
			if victims[s.runs] > w.limit {
				return fmt.Errorf("%w: %d", errTooMany, s.runs)
			}
		}
	}
	return nil
}

// calm ends every disturbance, and runs until nothing more happens.
func (w *world) calm(decide decideFunc) error {
	w.note("all is calm")
	w.controls.Held = false
	clear(w.controls.Pins)
	for _, s := range w.sites {
		s.dead, s.down, s.paused, s.member = 0, false, false, true
		w.hotFix(s, false)
	}
	for range (len(w.sites) + 3) * 12 {
		w.approve()
		if err := w.step(decide, false); err != nil {
			return err
		}
		atRest := func(s *site) bool {
			return s.binding != nil && s.binding.Spec.Revision == w.status.Revision && s.binding.Status.State == v1alpha1.StateReady && !w.terms().OnTrial(s.binding.Spec)
		}
		done := w.status.Rollout == v1alpha1.RolloutComplete && !slices.ContainsFunc(w.sites, func(s *site) bool { return !atRest(s) })
		if done || w.now.Sub(w.movedAt) > 2*timeout+soak {
			break
		}
	}
	return nil
}

// history runs one random history, and returns the first promise that it breaks.
func (w *world) history(decide decideFunc) error {
	if err := w.calm(decide); err != nil {
		return err
	}
	w.release(w.random.IntN(4) > 0)
	for range 30 + w.random.IntN(60) {
		if w.random.IntN(4) == 0 {
			w.disturb()
		}
		if err := w.step(decide, true); err != nil {
			return err
		}
	}
	if err := w.calm(decide); err != nil {
		return err
	}
	if slices.ContainsFunc(w.sites, func(s *site) bool { return s.victim && s.runs == w.status.LastGoodRevision && w.shows(s) }) {
		return fmt.Errorf("%w: %d", errLastGood, w.status.LastGoodRevision)
	}

	// A stage that has lost all its clusters is meant to stop everything, so someone takes those out.
	for i := range w.spec.Stages {
		w.spec.Stages[i].Optional = !slices.ContainsFunc(w.sites, func(s *site) bool { return s.stage == i })
	}
	w.release(false)
	if err := w.calm(decide); err != nil {
		return err
	}
	if w.status.LastGoodRevision != w.latest || slices.ContainsFunc(w.sites, func(s *site) bool { return s.runs != w.latest || s.usedLabel != s.label }) {
		return fmt.Errorf("%w: %s, %v, %v", errStuck, w.status.Rollout, w.status.Halt, w.status.Waiting)
	}
	return nil
}

func TestRandomHistoriesKeepThePromises(t *testing.T) {
	t.Parallel()
	histories := uint64(2000)
	if os.Getenv("GARBOARD_ALL_FAULTS") != "" {
		histories = 100_000
	}
	var next, halts, rollbacks atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed := next.Add(1); seed <= histories; seed = next.Add(1) {
				w := newWorld(seed)
				if err := w.history(rollout.Decide); err != nil {
					t.Errorf("seed %d: %v\n%s", seed, err, retell(seed))
					return
				}
				halts.Add(uint64(w.status.Halts))
				rollbacks.Add(uint64(len(w.rolledBack)))
			}
		})
	}
	workers.Wait()
	t.Logf("%d histories had %d halts and %d rollbacks", min(next.Load(), histories), halts.Load(), rollbacks.Load())
	if halts.Load() < histories/4 || rollbacks.Load() < histories/10 {
		t.Error("too few histories meet any harm")
	}
}

func retell(seed uint64) string {
	w := newWorld(seed)
	w.log = []string{fmt.Sprintf("limit %d, %d stages, autoRollback %t", w.limit, len(w.spec.Stages), w.spec.AutoRollback)}
	for _, s := range w.sites {
		w.note("%s is of kind %d in stage %d", s.name, s.kind, s.stage)
	}
	_ = w.history(rollout.Decide)
	return strings.Join(w.log, "\n")
}

// Each of these does what a rollout would without one of its rules.
func TestTheModelFindsBrokenRules(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		decide decideFunc
		want   error
	}{
		"a stage that proves nothing is skipped": {func(in rollout.Input) rollout.Decision {
			for i := range in.Stages {
				in.Stages[i].Waived = true
			}
			return rollout.Decide(in)
		}, errPassed},
		"a paused cluster is forgotten, and its halt with it": {func(in rollout.Input) rollout.Decision {
			in.Halt = nil
			in.Clusters = slices.DeleteFunc(in.Clusters, func(c rollout.Cluster) bool { return c.Paused })
			return rollout.Decide(in)
		}, errTooMany},
		"a cluster that returns cannot take the title of last good": {func(in rollout.Input) rollout.Decision {
			d := rollout.Decide(in)
			d.LastGood = max(d.LastGood, in.LastGood)
			return d
		}, errLastGood},
		"a new revision does not end a halt": {func(in rollout.Input) rollout.Decision {
			if in.Halt != nil {
				in.Halt = in.Halt.DeepCopy()
				in.Halt.Revision = in.Target
			}
			return rollout.Decide(in)
		}, errStuck},
	} {
		var seed uint64
		for seed < 20_000 && !errors.Is(newWorld(seed).history(c.decide), c.want) {
			seed++
		}
		if seed == 20_000 {
			t.Errorf("%s: no history finds that %v", name, c.want)
		}
		t.Logf("%s: found by seed %d", name, seed)
	}
}
