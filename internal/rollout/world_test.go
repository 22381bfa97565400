package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/rollout"
)

// The model has the real Decide, Begin and Judge, and stands in for the reconcilers, the clusters and the people around them.

const (
	tick    = 10 * time.Second
	soak    = 3 * tick
	timeout = 5 * tick
	// Pods start, and harm shows, within so many ticks. A harm that outlasts the soak is beyond any rollout.
	slowest = 2
)

// harm is what a revision does to the kinds of cluster that it is bad for.
type harm struct {
	kinds [3]bool
	// elsewhere breaks the pods of another set, and refused fails at the write.
	elsewhere, refused bool
}

func (h harm) any() bool { return h.kinds != [3]bool{} }

// site is a cluster as it really is.
type site struct {
	name        string
	kind, stage int
	member      bool
	nodes, dead int32
	down        bool
	paused      bool
	// hotFixed says that the command line has taken the add-on, and put something harmless in its place.
	hotFixed bool
	label    int

	// runs is the revision that it has, or 0, and usedLabel the label that it was rendered with.
	runs       int64
	usedLabel  int
	generation int64
	settlesAt  time.Time
	// wasRunning says that it was well when its turn began, and victim that this turn brought its present revision.
	wasRunning, victim bool
	// ran holds the revisions that it has run, and ranWell those that did no harm, or none that a good revision had not.
	ran     []int64
	ranWell map[int64]bool

	binding *v1alpha1.AddonBinding
}

type world struct {
	random *rand.Rand
	now    time.Time
	sites  []*site
	harms  map[int64]harm

	spec     v1alpha1.Rollout
	controls rollout.Controls
	limit    int
	// The rest is what a set stores.
	status v1alpha1.AddonSetStatus
	latest int64
	good   []int64
	// rolledBack holds the revisions that were given up by themselves.
	rolledBack []int64
	// movedAt is when something last happened.
	movedAt time.Time
	log     []string
}

func (w *world) note(format string, args ...any) {
	w.movedAt = w.now
	if w.log != nil {
		w.log = append(w.log, fmt.Sprintf("%4d ", int(w.now.Sub(epoch)/tick))+fmt.Sprintf(format, args...))
	}
}

func (w *world) terms() rollout.Terms {
	return rollout.Terms{Target: w.status.Revision, LastGood: w.status.LastGoodRevision, Soak: soak, Timeout: timeout}
}

// hurts reports whether the revision that a cluster runs is bad for it.
func (w *world) hurts(s *site) bool { return !s.hotFixed && w.harms[s.runs].kinds[s.kind] }

func (w *world) census(s *site) v1alpha1.Census {
	alive := s.nodes - s.dead
	own := v1alpha1.Workload{Name: "DaemonSet a/cni", Addon: "cni", Generation: s.generation, Wanted: s.nodes, Ready: alive}
	other := v1alpha1.Workload{Name: "Deployment a/dns", Addon: "dns", Generation: 1, Wanted: 2, Ready: min(2, alive)}
	settled, h := !w.now.Before(s.settlesAt), w.harms[s.runs]
	switch {
	case w.hurts(s) && h.elsewhere && settled:
		other.Ready = 0
	case (w.hurts(s) && !h.elsewhere && !h.refused) || (!settled && !h.elsewhere):
		own.Ready = 0
	}
	census := v1alpha1.Census{Workloads: []v1alpha1.Workload{other}, ReadyNodes: alive, UnreadyNodes: s.dead}
	if s.runs != 0 {
		census.Workloads = append(census.Workloads, own)
	}
	return census
}

func (w *world) setState(s *site, state v1alpha1.State) {
	if status := &s.binding.Status; status.State != state {
		status.State, status.Since = state, new(metav1.NewMicroTime(w.now))
	}
}

// keep is one reconcile of a cluster.
func (w *world) keep(s *site) {
	b := s.binding
	switch {
	case b == nil:
	case s.paused:
		w.setState(s, v1alpha1.StateSuspended)
	case s.down:
		w.setState(s, v1alpha1.StateUnreachable)
	case !rollout.Begun(b.Spec):
		rollout.Begin(b, w.census(s))
		s.wasRunning = s.runs != 0 && !w.hurts(s) && !w.now.Before(s.settlesAt)
	default:
		w.apply(s)
		w.report(s)
	}
}

func (w *world) apply(s *site) {
	b := s.binding
	unchecked := b.Spec.Turn == 0 && (b.Status.Revision == 0 || b.Status.Unchecked)
	newTurn := !rollout.Arrived(b)
	if newTurn {
		rollout.Arrive(b.Spec, &b.Status, w.now)
	}
	differs := s.runs != b.Spec.Revision || (s.usedLabel != s.label && (unchecked || (newTurn && !w.moved(s))))
	b.Status.Unchecked = unchecked && differs && s.runs != 0
	if !differs || b.Status.Unchecked || s.hotFixed || len(b.Spec.Deferred) > 0 {
		return
	}
	if s.runs != b.Spec.Revision {
		inTurn := b.Spec.Turn > 0 && w.controls.Pins[s.name] == 0
		// A rollback that puts a cluster back where it was is no new harm.
		s.victim = inTurn && s.wasRunning && (b.Spec.Revision > s.runs || !slices.Contains(s.ran, b.Spec.Revision))
		s.ran = append(s.ran, b.Spec.Revision)
		s.ranWell[b.Spec.Revision] = s.ranWell[b.Spec.Revision] || (b.Spec.Baseline != nil && slices.Contains(w.good, b.Spec.Baseline.From) && w.harms[b.Spec.Baseline.From].kinds[s.kind])
	}
	s.runs, s.usedLabel = b.Spec.Revision, s.label
	s.generation++
	s.settlesAt = w.now.Add(time.Duration(w.random.IntN(slowest+1)) * tick)
	b.Spec.Inputs = &v1alpha1.Inputs{Turn: b.Spec.Turn}
	w.note("%s runs %d", s.name, s.runs)
}

// moved is for a turn that has been applied, but whose status is lost.
func (w *world) moved(s *site) bool {
	return s.binding.Spec.Inputs != nil && s.binding.Spec.Inputs.Turn == s.binding.Spec.Turn
}

func (w *world) report(s *site) {
	b, census := s.binding, w.census(s)
	status := &b.Status
	if status.State == v1alpha1.StateSuspended {
		status.SoundChangedAt = nil
	}
	cni := v1alpha1.AddonStatus{Name: "cni", State: v1alpha1.StateReady, Ready: 1}
	own := census.Workloads[len(census.Workloads)-1]
	status.AwaitsTurn = nil
	var held []string
	switch {
	case s.hotFixed:
		held = []string{"cni"}
		cni = v1alpha1.AddonStatus{Name: "cni", State: v1alpha1.StateFailed, Unready: 1, Causes: []v1alpha1.Cause{{Code: "refused"}}}
		status.Unchecked = b.Spec.Turn == 0 && b.Spec.Inputs == nil
	case status.Unchecked || (len(b.Spec.Deferred) > 0 && s.runs != b.Spec.Revision):
		held = []string{"cni"}
		cni = v1alpha1.AddonStatus{Name: "cni", State: v1alpha1.StateWaiting, Unready: 1}
		status.AwaitsTurn = []string{"adoption"}
	case w.hurts(s) && w.harms[s.runs].refused:
		cni = v1alpha1.AddonStatus{Name: "cni", State: v1alpha1.StateFailed, Ready: 1, Unready: 1, Causes: []v1alpha1.Cause{{Code: "invalid", Object: "Service a/b"}}}
	case own.Ready < own.Wanted:
		cni = v1alpha1.AddonStatus{Name: "cni", State: v1alpha1.StateApplied, Unready: 1}
	}
	if s.usedLabel != s.label && !s.hotFixed && !status.Unchecked {
		status.AwaitsTurn = []string{"a label"}
	}
	status.Addons = []v1alpha1.AddonStatus{cni}
	w.setState(s, cni.State)
	if terms := w.terms(); terms.OnTrial(b.Spec) {
		terms.Judge(b.Spec, status, rollout.Observation{Census: census, At: w.now})
	} else {
		rollout.Acquit(status)
	}
	b.Spec.Deferred = rollout.Defer(b.Spec, status, held)
	if closed := w.terms().Close(b); closed != nil {
		b.Spec.Baseline = closed
	}
}

func (w *world) input() rollout.Input {
	in := rollout.Input{
		Terms: w.terms(), Good: w.good, Now: w.now, MaxUnavailable: w.limit, Stages: rollout.StagesOf(w.spec, w.controls, w.status.Revision, w.now),
		Halt: w.status.Halt, Halts: w.status.Halts, Lift: w.controls.Lift, Held: w.controls.Held,
	}
	for _, s := range w.sites {
		if s.member || s.binding != nil {
			c := rollout.Cluster{Name: s.name, Stage: s.stage, Paused: s.paused, Left: !s.member, Binding: s.binding}
			if s.member {
				c.Pin = w.controls.Pins[s.name]
			}
			in.Clusters = append(in.Clusters, c)
		}
	}
	return in
}

// carryOut is the rest of one reconcile of the set.
func (w *world) carryOut(d rollout.Decision) {
	if (d.Halt == nil) != (w.status.Halt == nil) || d.LastGood != w.status.LastGoodRevision {
		w.note("halt %v, last good %d", d.Halt, d.LastGood)
	}
	w.status.Rollout, w.status.Halt, w.status.Waiting = d.State, d.Halt, d.Waiting
	if d.Halt != nil {
		w.status.Halts = d.Halt.Number
	}
	if target := w.status.Revision; d.LastGood != target {
		w.good = slices.DeleteFunc(w.good, func(r int64) bool { return r == target })
	} else if !slices.Contains(w.good, target) {
		w.good = append(w.good, target)
	}
	w.status.LastGoodRevision = d.LastGood
	for _, s := range w.sites {
		if spec, assigned := d.Assign[s.name]; assigned {
			if s.binding == nil {
				s.binding = &v1alpha1.AddonBinding{}
			}
			s.binding.Spec = spec
			w.note("%s is given %d in turn %d", s.name, spec.Revision, spec.Turn)
		}
		if slices.Contains(d.Unbind, s.name) {
			s.binding, s.victim = nil, false
		}
	}
	if d.State == v1alpha1.RolloutHalted && w.spec.AutoRollback && d.LastGood != 0 && d.LastGood != w.status.Revision {
		w.note("rollback to %d", d.LastGood)
		w.rolledBack = append(w.rolledBack, w.status.Revision)
		w.status.Revision = d.LastGood
	}
}
