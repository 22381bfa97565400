package inventory

import (
	"context"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// Flush writes an add-on's changes, if there are any. Entries are merged into whatever another
// run has written meanwhile, so neither loses one. If that run has made a release or holds the lock, it fails with Overtaken.
func (s *Store) Flush(ctx context.Context, addon string) error {
	return s.save(ctx, addon, false)
}

// Remove is Flush, but deletes the record if that leaves it empty.
func (s *Store) Remove(ctx context.Context, addon string) error {
	return s.save(ctx, addon, true)
}

// update is what one write is to change.
type update struct {
	writer        Writer
	changes       map[object.ID]change
	release       Release
	locked        bool
	removeIfEmpty bool
}

func (u update) changesNothing(stored record) bool {
	// A lock that its holder has left behind goes with the first write, so that the next run need not wait for it.
	sameLock := stored.lock == Lock{} && !u.locked || stored.lock.Holder == Self() && u.locked
	return len(u.changes) == 0 && !u.removeIfEmpty && u.release == stored.release && sameLock
}

func (s *Store) save(ctx context.Context, addon string, removeIfEmpty bool) error {
	s.mu.Lock()
	st := s.addons[addon]
	s.mu.Unlock()
	if st == nil || s.inMemory {
		return nil
	}
	st.saving.Lock()
	defer st.saving.Unlock()

	s.mu.Lock()
	u := update{writer: s.writers[addon], changes: st.unsaved, release: st.release, locked: st.locked, removeIfEmpty: removeIfEmpty}
	st.unsaved = map[object.ID]change{}
	s.mu.Unlock()
	if u.changesNothing(st.stored) && (st.live == nil || !u.writer.over(st.stored.writer).outdates(st.stored.writer)) {
		return nil
	}

	err := s.merge(ctx, st, u)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		for id, earlier := range u.changes {
			if later, ok := st.unsaved[id]; ok {
				earlier.to = later.to
			}
			st.unsaved[id] = earlier
		}
	}
	return err
}

func (s *Store) merge(ctx context.Context, st *state, u update) (err error) {
	for range attempts {
		next := record{addon: st.stored.addon, writer: u.writer.over(st.stored.writer), release: u.release, entries: map[object.ID]Entry{}}
		if u.locked {
			next.lock = Lock{Holder: Self(), Renewed: time.Now().Unix()}
		}
		maps.Copy(next.entries, st.stored.entries)
		for id, c := range u.changes {
			next.apply(id, c)
		}
		err = s.write(ctx, st, next, u.removeIfEmpty && len(next.entries) == 0)
		if err == nil {
			return nil
		}
		switch apierror.Classify(err).Class {
		case apierror.Stale, apierror.AlreadyExists, apierror.KindMissing:
			if err := s.reload(ctx, st, u.writer); err != nil {
				return err
			}
		case apierror.NamespaceMissing:
			if s.namespace == DefaultNamespace {
				return err // The server is about to create it.
			}
			if err := s.createNamespace(ctx); err != nil {
				return err
			}
		default:
			st.sent = u.release
			return err
		}
	}
	return err
}

func (s *Store) setStored(st *state, r record, live *cluster.Live) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st.stored = r
	st.live = live
}

func (s *Store) write(ctx context.Context, st *state, next record, remove bool) error {
	if remove {
		if st.live == nil {
			return nil
		}
		err := s.client.Delete(ctx, configMaps(), st.live, metav1.DeletePropagationBackground)
		if err == nil {
			s.setStored(st, record{addon: next.addon}, nil)
			s.SetRelease(next.addon, Release{})
		}
		return err
	}
	body, err := next.encode()
	if err != nil {
		return refusal(fmt.Sprintf("cannot write the inventory of add-on %s: %v", next.addon, err), "Split it into smaller add-ons.")
	}
	send := s.client.Create
	if st.live != nil {
		// Backup tools and people mark ConfigMaps too.
		metadata := object.Map(body, "metadata")
		metadata["resourceVersion"], metadata["labels"] = st.live.ResourceVersion, st.live.Labels
		metadata["annotations"], metadata["finalizers"] = st.live.Annotations, st.live.Finalizers
		send = s.client.Replace
	}
	written, err := send(ctx, cluster.Write{Resource: configMaps(), ID: s.id(next.addon), Body: body, Manager: manager})
	if err == nil {
		s.setStored(st, next, written.Live)
	}
	return err
}

func (s *Store) id(addon string) object.ID { return object.ConfigMap.ID(s.namespace, Name(addon)) }

func (s *Store) reload(ctx context.Context, st *state, w Writer) error {
	id := s.id(st.stored.addon)
	live, err := s.client.Get(ctx, configMaps(), id, cluster.Full)
	if err != nil {
		return err
	}
	if live == nil && st.live != nil && st.stored.lock.Holder != Self() {
		return s.overtake() // Another run may have deleted the add-on.
	}
	if live == nil {
		// Someone deleted it under our lock. What it held is still in the cluster, so it is written again.
		s.setStored(st, st.stored, nil)
		return nil
	}
	if live.Labels[object.LabelInventory] != "true" {
		problem := refusal(id.String()+" exists and is not an inventory", "")
		problem.Remedy = diag.Remedy{Kind: diag.MoveInventory, Or: "rename the add-on"}
		return problem
	}
	r, err := s.read(live)
	if err == nil {
		err = checkOwner(r, w)
	}
	if err != nil {
		return err
	}
	lockedByAnother := r.lock != Lock{} && r.lock != st.stored.lock && r.lock.Holder != Self()
	if lockedByAnother || (r.release != st.stored.release && r.release != st.sent) {
		return s.overtake()
	}
	s.setStored(st, r, live)
	return nil
}

func (s *Store) createNamespace(ctx context.Context) error {
	_, err := s.client.Create(ctx, cluster.Write{
		Resource: core("Namespace", "namespaces", false), ID: object.Namespace.ID("", s.namespace), Manager: manager,
		Body: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": s.namespace}},
	})
	if apierror.Is(err, apierror.AlreadyExists) {
		return nil
	}
	return err
}
