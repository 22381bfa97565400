package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

const (
	// DefaultNamespace exists from a cluster's first moment.
	DefaultNamespace = "kube-system"
	manager          = "garboard"
	// attempts bounds the merges with other runs in one Flush.
	attempts = 8
)

// Store is one run's view of a cluster's records: as they were loaded, plus the
// run's own changes. It is safe for concurrent use.
type Store struct {
	client    *cluster.Client
	namespace string

	mu     sync.Mutex
	addons map[string]*state
	// unreadable holds, by ConfigMap name, the records that must not be overwritten.
	unreadable map[string]error
	writers    map[string]Writer
	inMemory   bool
	overtaken  bool
}

type state struct {
	view    map[object.ID]Entry
	unsaved map[object.ID]change
	// release and locked are what the next write is to store.
	release Release
	locked  bool

	// saving keeps writes apart. The rest is what the cluster held when it was last read or written, and changes only under both mutexes.
	saving sync.Mutex
	stored record
	live   *cluster.Live
	// sent is the release of the last write, whose answer may have been lost.
	sent Release
}

func core(kind, plural string, namespaced bool) object.Resource {
	return object.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: kind}, Plural: plural, Namespaced: namespaced}
}

func configMaps() object.Resource { return core("ConfigMap", "configmaps", true) }

func records(namespace string, view cluster.View) cluster.Query {
	return cluster.Query{Resource: configMaps(), Namespace: namespace, Labels: object.LabelInventory + "=true", View: view}
}

// Load reads every record in a namespace.
func Load(ctx context.Context, client *cluster.Client, namespace string) (*Store, error) {
	list, err := client.List(ctx, records(namespace, cluster.Full))
	if err != nil {
		return nil, err
	}
	s := &Store{client: client, namespace: namespace, writers: map[string]Writer{}, addons: map[string]*state{}, unreadable: map[string]error{}}
	for _, live := range list {
		if r, err := s.read(live); err != nil {
			s.unreadable[live.Name] = err
		} else if live.Name == Name(r.addon) { // Under any other name it is someone's copy.
			s.addons[r.addon] = &state{view: maps.Clone(r.entries), unsaved: map[object.ID]change{}, release: r.release, stored: r, live: live}
		}
	}
	return s, nil
}

func (s *Store) read(live *cluster.Live) (record, error) {
	r, err := decode(live.Content)
	if err == nil {
		return r, nil
	}
	problem := refusal(fmt.Sprintf("cannot read the inventory in ConfigMap %s/%s: %v", s.namespace, live.Name, err), "Upgrade Garboard.")
	if !errors.Is(err, errNewer) {
		problem.Hint = "Restore it, or delete it."
		problem.Remedy = diag.Remedy{Kind: diag.Readopt}
	}
	return r, problem
}

// refusal is an inventory that this run must not or cannot write.
func refusal(message, hint string) *diag.Problem {
	return &diag.Problem{Code: diag.Inventory, Message: message, Hint: hint}
}

// state returns an empty one for an add-on that has no inventory. The caller holds mu.
func (s *Store) state(addon string) *state { return cmp.Or(s.addons[addon], &state{}) }

// open is state for a caller that is going to change it.
func (s *Store) open(addon string) *state {
	if s.addons[addon] == nil {
		s.addons[addon] = &state{view: map[object.ID]Entry{}, unsaved: map[object.ID]change{}, stored: record{addon: addon}}
	}
	return s.addons[addon]
}

// Scratch returns a copy that is kept in memory.
func (s *Store) Scratch() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	scratch := &Store{namespace: s.namespace, addons: map[string]*state{}, unreadable: s.unreadable, writers: map[string]Writer{}, inMemory: true}
	for addon, st := range s.addons {
		scratch.addons[addon] = &state{view: maps.Clone(st.view), unsaved: map[object.ID]change{}, release: st.release, stored: st.stored, live: st.live}
	}
	return scratch
}

// Sign says who writes an add-on's inventory from now on.
func (s *Store) Sign(addon string, w Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers[addon] = w
}

// KeepInMemory makes Flush and Remove do nothing, for a dry run.
func (s *Store) KeepInMemory() { s.inMemory = true }

// Check returns a *diag.Problem if an add-on's inventory is unreadable, or not that writer's.
func (s *Store) Check(addon string, w Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if st := s.state(addon); st.live != nil {
		return checkOwner(st.stored, w)
	}
	return s.unreadable[Name(addon)]
}

func checkOwner(r record, w Writer) error {
	wide := func(owner string) bool { return strings.HasPrefix(owner, v1alpha1.KindClusterAddonSet+" ") }
	outranked := wide(r.writer.Owner) && !wide(w.Owner) && w.Owner != CLI
	if r.writer.Owner == w.Owner || (w.Take && !outranked) {
		return nil
	}
	problem := refusal(fmt.Sprintf("add-on %s belongs to %s", r.addon, r.writer.Owner), "")
	if outranked {
		problem.Hint = "Use another name. No AddonSet can take it, until it is given up with `garboard delete --orphan --take-ownership " + r.addon + "`."
		return problem
	}
	problem.Remedy = diag.Remedy{Kind: diag.TakeOwnership, Or: "remove it there, use another name"}
	if w.Owner == CLI {
		problem.Remedy.Or = "change it there, use another name"
	} else if r.writer.Owner == CLI {
		problem.Message = fmt.Sprintf("add-on %s was applied from the command line", r.addon)
		problem.Remedy.Or = "use another name"
	}
	return problem
}

// Writer returns who last wrote an add-on's record.
func (s *Store) Writer(addon string) Writer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state(addon).stored.writer
}

// Versions returns a query for the records, and the resourceVersion of each that these add-ons have.
func (s *Store) Versions(addons []string) (cluster.Query, map[object.ID]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	versions := map[object.ID]string{}
	for _, addon := range addons {
		if st := s.state(addon); st.live != nil {
			versions[s.id(addon)] = st.live.ResourceVersion
		}
	}
	return records(s.namespace, cluster.Metadata), versions
}

// Unreadable returns a *diag.Problem for each record that could not be read.
func (s *Store) Unreadable() []error {
	var all []error
	for _, name := range slices.Sorted(maps.Keys(s.unreadable)) {
		all = append(all, s.unreadable[name])
	}
	return all
}

func (s *Store) Addons() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.addons))
}

// Knows reports whether an add-on has a record, readable or not.
func (s *Store) Knows(addon string) bool {
	return slices.Contains(s.Addons(), addon) || s.unreadable[Name(addon)] != nil
}

// Claims reports whether an add-on still wants an object, or may for all that can be read.
func (s *Store) Claims(addon string, id object.ID) bool {
	entry, listed := s.Get(addon, id)
	return (listed && !entry.Kept && !entry.CreateOnly) || s.unreadable[Name(addon)] != nil
}

func (s *Store) Entries(addon string) []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sorted(s.state(addon).view)
}

func (s *Store) Get(addon string, id object.ID) (Entry, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, ok := s.state(addon).view[id]
	return entry, ok
}

// Saved returns an entry as the cluster holds it.
func (s *Store) Saved(addon string, id object.ID) (Entry, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry, ok := s.state(addon).stored.entries[id]
	return entry, ok
}

// Put sets an entry, until Flush in memory only.
func (s *Store) Put(addon string, entry Entry) { s.set(addon, entry.ID, &entry) }

// Drop removes an entry, until Flush in memory only.
func (s *Store) Drop(addon string, id object.ID) { s.set(addon, id, nil) }

func (s *Store) set(addon string, id object.ID, to *Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.open(addon)
	old, exists := st.view[id]
	if (to == nil && !exists) || (to != nil && *to == old) {
		return
	}
	c, changed := st.unsaved[id]
	if !changed {
		c.seen = old.UID
	}
	c.to = to
	st.unsaved[id] = c
	delete(st.view, id)
	if to != nil {
		st.view[id] = *to
	}
}

// NoSuchAddon is the error about a name that has no inventory.
func (s *Store) NoSuchAddon(addon string) diag.Problem {
	problem := diag.Problem{Message: fmt.Sprintf("no add-on named %s is recorded in namespace %s", addon, s.namespace)}
	if known := s.Addons(); len(known) > 0 {
		return problem.WithHint("Give a name, not a path, from these: " + strings.Join(known, ", ") + ".")
	}
	return problem.WithRemedy(diag.Remedy{Kind: diag.MoveInventory, Or: "check the context"})
}
