package sets

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/revision"
)

const (
	progressVersion = 1
	// arrivalGrace is how long the revisions of a set that was moved or restored are waited for, once no cluster is paused.
	arrivalGrace = time.Minute
)

// progress is the content of AnnotationProgress. Neither clusterctl nor a restore brings a status along.
type progress struct {
	Version int `json:"version"`
	// Set is the UID in the names of the revisions.
	Set      types.UID `json:"set"`
	Revision int64     `json:"revision"`
	Latest   int64     `json:"latest"`
	LastGood int64     `json:"lastGood,omitempty"`
	// Outcomes has the revisions whose rollouts have ended.
	Outcomes map[int64]v1alpha1.RolloutState `json:"outcomes,omitempty"`
	Halt     *v1alpha1.Halt                  `json:"halt,omitempty"`
	Halts    int64                           `json:"halts,omitempty"`
	Selector string                          `json:"selector,omitempty"`
	// Suspects names the add-ons whose sources hold a change that has halted, or was rolled back.
	Suspects []string `json:"suspects,omitempty"`
}

// past is what follows from revisions that the set has had, and lacks.
type past struct {
	// latest is the highest of their numbers.
	latest int64
	// awaited says that they may still come. held says that the sources must not be rolled out as they are.
	awaited, held bool
	suspects      []string
}

func (s *scope) progressOf(status *v1alpha1.AddonSetStatus) progress {
	p := progress{
		Version: progressVersion, Set: s.set.UID, Revision: status.Revision, LastGood: status.LastGoodRevision,
		Outcomes: map[int64]v1alpha1.RolloutState{}, Halt: status.Halt, Halts: status.Halts, Selector: status.Selector, Suspects: status.RolledBack,
	}
	for _, entry := range status.History {
		p.Latest = entry.Revision
		if entry.Rollout == v1alpha1.RolloutComplete || entry.Rollout == v1alpha1.RolloutRolledBack || entry.Rollout == v1alpha1.RolloutHalted {
			p.Outcomes[entry.Revision] = entry.Rollout
		}
		if status.Halt != nil && entry.Revision > status.LastGoodRevision {
			p.Suspects = slices.Concat(p.Suspects, entry.Changed)
		}
	}
	p.Suspects = slices.Compact(slices.Sorted(slices.Values(p.Suspects)))
	return p
}

// remember brings the annotation in line with a status that is about to be written.
func (s *scope) remember(ctx context.Context, status *v1alpha1.AddonSetStatus) error {
	text, _ := json.Marshal(s.progressOf(status)) // It is plain data.
	if status.Revision == 0 || s.set.Annotations[v1alpha1.AnnotationProgress] == string(text) {
		return nil
	}
	return s.patch(ctx, func(set *addonset.Set) error {
		before := set.DeepCopy()
		metav1.SetMetaDataAnnotation(set.ObjectMeta, v1alpha1.AnnotationProgress, string(text))
		return set.Patch(ctx, s.hub.Client, before)
	})
}

// recall takes up what a set that was moved or restored has brought along, and finds out what it lacks.
func (s *scope) recall(ctx context.Context) error {
	p := s.progressOf(s.set.Status)
	var noted progress
	text, isNoted := s.set.Annotations[v1alpha1.AnnotationProgress]
	unreadable := isNoted && (json.Unmarshal([]byte(text), &noted) != nil || noted.Version != progressVersion)
	from, _ := revision.Marked(s.set, v1alpha1.AnnotationRollbackFrom)
	to, rolledBack := revision.Marked(s.set, v1alpha1.AnnotationRollbackTo)
	foreign := isNoted && !unreadable && noted.Set != s.set.UID
	kept := func(number int64) bool { return number == 0 || s.find(number).Number != 0 }
	// A whole status counts for more than the annotation, of which someone may have applied an old copy.
	whole := p.Revision != 0 && kept(p.Revision) && kept(p.Latest)
	switch {
	case whole:
	case foreign || (isNoted && !unreadable && p.Revision == 0):
		p = noted
	case p.Revision == 0:
		p = progress{Revision: to, Latest: max(from, to)}
	}
	if foreign {
		if err := s.importRevisions(ctx, noted.Set); err != nil {
			return err
		}
	}
	if whole || (kept(p.Revision) && kept(p.Latest) && kept(p.LastGood) && !unreadable) {
		if !whole {
			s.restore(p)
		}
		return cmp.Or(s.dropArrival(ctx), s.adoptStrays(ctx, foreign))
	}
	// To lift this hold, a person removes the annotations.
	return s.notePast(ctx, p, foreign, rolledBack || unreadable || (isNoted && (p.Halt != nil || len(p.Suspects) > 0)))
}

// notePast is for a set that lacks revisions which it has had.
func (s *scope) notePast(ctx context.Context, p progress, foreign, suspect bool) error {
	s.past = past{latest: p.Latest, suspects: p.Suspects}
	changed := slices.ContainsFunc(s.revisions, func(info revision.Info) bool { return info.Number > p.Latest && info.Purpose != revision.Arrival })
	s.past.held = !changed && suspect
	if foreign && !changed && !s.past.held {
		end := s.set.CreationTimestamp.Add(arrivalGrace)
		s.past.awaited = s.now.Before(end) || (len(s.matching) > 0 && !slices.ContainsFunc(s.matching, func(m member.Member) bool { return !m.Paused }))
		if s.now.Before(end) {
			s.requeueAt(end)
		}
	}
	if s.past.held || changed {
		return nil
	}
	return s.dropArrival(ctx)
}

// importRevisions copies those that came along to names of this set's own.
func (s *scope) importRevisions(ctx context.Context, from types.UID) error {
	earlier := s.owner
	earlier.Ref.UID = from
	all, err := revision.List(ctx, s.hub.Client, earlier)
	for _, info := range all {
		if s.find(info.Number).Number != 0 {
			continue
		}
		snapshot, err := revision.Load(ctx, s.hub.Live, earlier, info.Number)
		if revision.Unreadable(err) {
			continue // Some of its parts may be on their way.
		} else if err != nil {
			return err
		}
		return cmp.Or(revision.Save(ctx, s.hub.Client, s.owner, snapshot, info), info.Delete(ctx, s.hub.Client), hub.ErrBehind)
	}
	return err
}

// restore fills a status in that is not this set's own.
func (s *scope) restore(p progress) {
	status := s.set.Status
	if p.Version == 0 {
		return
	}
	status.Revision, status.LastGoodRevision = p.Revision, p.LastGood
	status.Halt, status.Halts, status.Selector = p.Halt, p.Halts, p.Selector
	status.History = nil
	for _, info := range s.revisions {
		status.History = append(status.History, v1alpha1.RevisionStatus{Revision: info.Number, Created: info.Created, Changed: info.Changed, Rollout: p.Outcomes[info.Number]})
	}
}

// dropArrival deletes a newest revision that only noted the sources, once they need no watching.
func (s *scope) dropArrival(ctx context.Context) error {
	if len(s.revisions) == 0 || s.find(s.latest()).Purpose != revision.Arrival {
		return nil
	}
	s.resolver.abandon()
	s.resolver = resolver{}
	return cmp.Or(s.find(s.latest()).Delete(ctx, s.hub.Client), hub.ErrBehind)
}

// adoptStrays keeps the bindings that a restore has brought back without their owner. They say what each cluster has.
func (s *scope) adoptStrays(ctx context.Context, foreign bool) error {
	var orphans []*v1alpha1.AddonBinding
	for _, b := range s.strays {
		if foreign && b.DeletionTimestamp == nil && s.find(b.Spec.Revision).Number != 0 {
			b = b.DeepCopy()
			b.OwnerReferences = s.owner.Meta("").OwnerReferences
			orphans = append(orphans, b)
		}
	}
	if len(orphans) == 0 {
		return nil
	}
	return cmp.Or(s.bind(ctx, orphans), hub.ErrBehind)
}

func (s *scope) holdForPast(ctx context.Context) error {
	message := "it has come without its revisions, and its sources may hold a change that halted or was rolled back, so nothing is written"
	if problems := s.resolver.last.problems; len(problems) > 0 {
		message += "; " + problems[0].String()
	}
	return s.refuse(ctx, v1alpha1.ReasonHalted, message, fmt.Sprintf(
		"Restore its Secrets of type garboard.dev/revision, or correct the sources: the next change is rolled out. To roll them out as they are, run `%s`.", s.command("resume", "--lift-halt")))
}
