package sets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
)

const (
	defaultInterval = 10 * time.Minute
	sourceRetry     = 20 * time.Second
	// debounce lets the edits of one kubectl apply become one revision.
	debounce = 250 * time.Millisecond
)

// resolver reads a set's sources in the background, one reading at a time.
type resolver struct {
	// version is that of the set and its sources when the last reading began.
	version string
	cancel  context.CancelFunc
	// pending delivers the reading that is under way, and is nil if none is.
	pending chan reading
	last    reading
}

type reading struct {
	generation int64
	at         time.Time
	// latest is the newest revision, or 0.
	latest    int64
	problems  diag.Problems
	unloaded  []string
	abandoned bool
}

func (r *resolver) abandon() {
	if r.cancel != nil {
		r.cancel()
	}
}

// resolve collects a reading that has ended, and starts another if anything has changed or is due.
func (s *scope) resolve(ctx context.Context) error {
	version, err := s.hub.Version(ctx, s.set, s.set.SourceNamespace(), revision.References(s.set))
	if err != nil {
		return err
	}
	version += fmt.Sprint(" ", s.set.Annotations[v1alpha1.AnnotationRollbackTo], " ", s.set.Annotations[v1alpha1.AnnotationRollbackFrom], s.past)
	version += fmt.Sprint(Provided(s.set, s.hub.Sets(ctx, s.set.Namespace)))
	r := &s.resolver
	select {
	case done := <-r.pending:
		r.pending = nil
		if done.abandoned {
			r.version = ""
		} else {
			r.last = done
		}
	default:
	}
	lacking := s.find(r.last.latest).Number != r.last.latest
	due := nextReading(s.set, r.last)
	switch {
	case lacking && s.now.Sub(r.last.at) < cacheLag:
		return hub.ErrBehind
	case r.pending != nil && version != r.version:
		r.abandon()
	case r.pending != nil:
	case version != r.version || lacking || (!due.IsZero() && !s.now.Before(due)):
		r.version = version
		r.pending, r.cancel = s.startReading(s.set.DeepCopy(), s.past, len(s.revisions) == 0)
	default:
		s.requeueAt(due)
	}
	return nil
}

func isRemote(s v1alpha1.Source) bool { return s.ConfigMap == nil && s.Secret == nil }

func nextReading(set *addonset.Set, last reading) time.Time {
	interval := max(cmp.Or(set.Spec.Interval, &metav1.Duration{Duration: defaultInterval}).Duration, time.Second) // Kubernetes 1.24 lets less through.
	switch {
	case len(last.problems) > 0:
		return last.at.Add(min(interval, sourceRetry))
	case slices.ContainsFunc(set.Spec.Addons, func(a v1alpha1.Addon) bool { return slices.ContainsFunc(a.Sources(), isRemote) }):
		return last.at.Add(interval)
	}
	return time.Time{}
}

func (r *reconciler) startReading(set *addonset.Set, past past, first bool) (chan reading, context.CancelFunc) {
	pending := make(chan reading, 1)
	return pending, r.hub.Tasks.Go(func(ctx context.Context) {
		if !first {
			parallel.Sleep(ctx, debounce)
		}
		done, err := hub.ReadSources(ctx, func(ctx context.Context) (reading, error) { return read(ctx, r.hub, set, past) })
		if err != nil {
			done.problems = append(done.problems, diag.From(err))
		}
		done.generation = set.Generation
		done.at = time.Now()
		// A rollback may have taken the number.
		done.abandoned = ctx.Err() != nil || apierrors.IsAlreadyExists(err)
		pending <- done
		r.waker.Wake(set.Key())
	})
}

// read makes a revision if the set or a source has changed.
func read(ctx context.Context, h *hub.Hub, set *addonset.Set, past past) (r reading, _ error) {
	owner := revision.OwnerOf(set)
	all, err := revision.List(ctx, h.Live, owner)
	var base *revision.Snapshot
	if len(all) > 0 {
		r.latest = all[len(all)-1].Number
		base, err = inForce(ctx, h, set, r.latest)
	}
	if err != nil && !errors.Is(err, revision.ErrLost) {
		return r, err
	}
	file, problems := revision.Validate(set, set.Place(), nil)
	if len(problems) == 0 {
		problems = file.CheckOutside(Provided(set, h.Sets(ctx, set.Namespace)))
	}
	if len(problems) > 0 {
		return reading{latest: r.latest, problems: problems}, nil
	}
	taken := h.Sources.Take(ctx, set, file, base)
	next := taken.Over(base)
	r.problems, r.unloaded = taken.Problems, taken.Unloaded()
	info := revision.Info{Number: nextNumber(set, max(r.latest, past.latest))}
	switch arrives := past.held && r.latest <= past.latest; {
	// A source that has yet to be moved would pass for a change when it comes.
	case ctx.Err() != nil || (past.held && len(r.problems) > 0):
		return r, nil
	case arrives:
		next = taken.Over(nil).Without(past.suspects)
		info.Purpose = revision.Arrival
	case !next.Supersedes(base):
		return r, nil
	}
	info.Changed = next.Changed(base)
	if err := save(ctx, h, set, next, info); err != nil {
		return r, err
	}
	r.latest = info.Number
	return r, nil
}

// inForce returns the latest revision, with a rollback that the set is marked with carried out.
func inForce(ctx context.Context, h *hub.Hub, set *addonset.Set, latest int64) (*revision.Snapshot, error) {
	snapshot, err := revision.Load(ctx, h.Live, revision.OwnerOf(set), latest)
	to, rolledBack := revision.Marked(set, v1alpha1.AnnotationRollbackTo)
	if from, hasFrom := revision.Marked(set, v1alpha1.AnnotationRollbackFrom); err != nil || !rolledBack || (hasFrom && from < latest) {
		return snapshot, err
	}
	earlier, err := revision.Load(ctx, h.Live, revision.OwnerOf(set), to)
	if errors.Is(err, revision.ErrLost) {
		return snapshot, nil
	} else if err != nil {
		return nil, err
	}
	return snapshot.Back(earlier), nil
}

// nextNumber never gives a number twice, even if its Secret has been deleted.
func nextNumber(set *addonset.Set, latest int64) int64 {
	controls, _ := rollout.ControlsOf(set.Annotations)
	number := max(latest, set.Status.Revision, set.Status.LastGoodRevision)
	for _, entry := range set.Status.History {
		number = max(number, entry.Revision)
	}
	// A set that is made anew from a copy may have approvals from its last life.
	if latest == 0 {
		number = max(number, controls.Highest())
	}
	return number + 1
}

func save(ctx context.Context, h *hub.Hub, set *addonset.Set, snapshot *revision.Snapshot, info revision.Info) error {
	if err := revision.Save(ctx, h.Client, revision.OwnerOf(set), snapshot, info); err != nil {
		return err
	}
	note := fmt.Sprintf("revision %d changes %s", info.Number, cmp.Or(strings.Join(info.Changed, ", "), "no add-on"))
	if kept := snapshot.RolledBack(); len(kept) > 0 {
		note += ", and keeps " + strings.Join(kept, ", ") + " rolled back"
	}
	if info.Purpose != revision.Arrival {
		h.Emit(set.Object, hub.Event{Reason: "NewRevision", Note: note})
	}
	return nil
}
