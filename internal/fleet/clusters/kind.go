package clusters

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/life"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/rollout"
)

// Kind is one kind of set, as far as the keeping of a cluster goes.
type Kind interface {
	// Name is the SetKind of its bindings.
	Name() string
	// Watch has a cluster reconciled when the sets that are bound to it change.
	Watch(*builder.Builder)
	// Find returns the set that a binding names, or nil.
	Find(context.Context, *v1alpha1.AddonBinding, member.Member) (Set, error)
	// Expected lists the sets that are bound to a cluster, or are about to be.
	Expected(context.Context, member.Member) []types.UID
	// UpdateStatus keeps any status that the kind has beside AddonBindings. It gets the cluster's bindings of every kind.
	UpdateStatus(context.Context, member.Member, *worker.Cluster, []*Binding) error
}

// Set is one set as it applies to one cluster.
type Set interface {
	Info() SetInfo
	// Open runs in the background, once for all clusters with the same CacheKey. It may put files in dir.
	Open(ctx context.Context, dir string) (Content, error)
	// Assign takes what Open returned, or no content if the add-ons are to be deleted. It returns nil if there is nothing to do.
	Assign(context.Context, Loaded) *worker.Assignment
}

// Staged is a Set whose changes take turns.
type Staged interface {
	Set
	Terms() rollout.Terms
	// At returns the set at another of its revisions.
	At(revision int64) Set
}

type SetInfo struct {
	Object client.Object
	Owner  revision.Owner
	// Place names the set in inventories, as its assignments' Owner does.
	Place string
	// CacheKey changes whenever Open would return something else.
	CacheKey  string
	Suspended bool
	// Identity is that of its assignments.
	Identity worker.Identity
	// Clears says that the set's add-ons are to be deleted along with this binding.
	Clears bool
	// Wide says that it is a ClusterAddonSet, and Listed then names the add-ons that the cluster may be about to get.
	Wide   bool
	Listed []string
	// OutOfReach says that the set does not pick the cluster's namespace. Whoever wrote the binding, the cluster gets nothing of its sources.
	OutOfReach bool
	// ReadyMessage, if set, replaces the usual message of a binding that is ready.
	ReadyMessage string
	// Life is what it asks of Cluster API's hooks.
	Life life.Request
	// WantsEvents copies the binding's Events to the set.
	WantsEvents bool
}

// Binding is an AddonBinding with its set, during one reconcile.
type Binding struct {
	*v1alpha1.AddonBinding
	Set Set
	// Assignment is set if the cluster is being kept at the binding's revision, or cleared. If not, state and cause may say why.
	Assignment *worker.Assignment

	info  SetInfo
	state v1alpha1.State
	cause *v1alpha1.Cause
	// inputs is set if the set is Staged.
	inputs *worker.Inputs
	// held names the add-ons that are not applied at all. It is nil if that is not known.
	held *[]string
	life life.Binding
}

func (b *Binding) leaving() bool { return b.DeletionTimestamp != nil }

// clearing reports whether the set's add-ons are to be deleted from the cluster now.
func (b *Binding) clearing() bool {
	return b.leaving() || (b.Spec.Leave && b.info.Clears && rollout.Begun(b.Spec))
}

// unchecked reports whether the cluster is new to a Staged set, and so may only be added to.
func (b *Binding) unchecked() bool {
	_, staged := b.Set.(Staged)
	return staged && b.Spec.Turn == 0 && b.Spec.Inputs == nil && (b.Status.Revision == 0 || b.Status.Unchecked)
}

func (b *Binding) stop(state v1alpha1.State, why diag.Problem) {
	b.Assignment = nil
	b.state = state
	b.cause = new(conditions.CauseOf(why.Code, why))
}

// Content is a set's add-ons, ready to apply. One that is not whole is opened again.
type Content interface{ Whole() bool }

// Loaded is a revision as far as it has been opened. At first it has neither content nor problem.
type Loaded struct {
	Content Content
	// Attempt rises each time that it is opened.
	Attempt int
	// Inputs is for the assignment of a Staged set.
	Inputs  *worker.Inputs
	problem *diag.Problem
}

// revisionCache opens each revision once, however many clusters have it.
type revisionCache struct {
	tasks *hub.Tasks
	wake  func(types.NamespacedName)

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	loaded Loaded
	users  map[types.NamespacedName]bool
	evict  context.CancelFunc
}

// get never waits. The cluster is woken when there is more to have.
func (c *revisionCache) get(cluster types.NamespacedName, key string, set Set) Loaded {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		e = &entry{users: map[types.NamespacedName]bool{}}
		e.evict = c.tasks.Go(func(ctx context.Context) { c.fill(ctx, e, set) })
		c.entries[key] = e
	}
	e.users[cluster] = true
	return e.loaded
}

// keepOnly ends a cluster's use of the other entries, and evicts those that have no user left.
func (c *revisionCache) keepOnly(cluster types.NamespacedName, keys []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if !slices.Contains(keys, key) {
			delete(e.users, cluster)
		}
		if len(e.users) == 0 {
			e.evict()
			delete(c.entries, key)
		}
	}
}

// fill opens a revision, again until that is whole, and keeps its files until ctx ends.
func (c *revisionCache) fill(ctx context.Context, e *entry, set Set) {
	dir := filepath.Join(os.TempDir(), "garboard-revision-"+rand.Text())
	defer func() { _ = os.RemoveAll(dir) }()
	for delay := time.Second; ctx.Err() == nil; delay = min(2*delay, hub.SourceTimeout) {
		content, err := hub.ReadSources(ctx, func(ctx context.Context) (Content, error) { return set.Open(ctx, dir) })
		problems, invalid := errors.AsType[diag.Problems](err)
		switch {
		case err == nil:
			c.publish(e, Loaded{Content: content})
		case invalid:
			c.publish(e, Loaded{problem: &diag.Problem{Code: "revision", Message: problems.For(diag.Set).Error()}})
		case revision.Unreadable(err):
			c.publish(e, Loaded{problem: &diag.Problem{Code: "revision", Message: err.Error()}})
		case ctx.Err() == nil:
			// A fault of the management cluster must not halt a rollout, or set off a rollback.
			log.FromContext(ctx).Error(err, "opening a revision")
		}
		if err == nil && content.Whole() {
			break
		}
		parallel.Sleep(ctx, delay)
	}
	<-ctx.Done()
}

func (c *revisionCache) publish(e *entry, next Loaded) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next.Attempt = e.loaded.Attempt + 1
	e.loaded = next
	for cluster := range e.users {
		c.wake(cluster)
	}
}
