package work

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
)

// Task is what an object to apply and one to remove have in common.
type Task struct {
	Outcome outcome.Object
	// Blocker is nil once the work is done.
	Blocker *outcome.Blocker
	// Live is the object as last seen, or nil if it was absent.
	Live *cluster.Live
}

// NewTask is one that has not been reached.
func NewTask(addon string) Task {
	return Task{Outcome: outcome.Object{Addon: addon, Action: outcome.None}, Blocker: outcome.Block(plan.NotReached())}
}

// Open reports whether a later pass should try again.
func (t *Task) Open() bool { return t.Blocker != nil && t.Blocker.Phase != diag.Failed }

// Settle records the end of an attempt. A request that the deadline cut short
// says nothing new, so the cause found before it stands.
func (t *Task) Settle(ctx context.Context, b *outcome.Blocker) {
	if b == nil || b.Phase == diag.Failed || ctx.Err() == nil {
		t.Blocker = b
	}
}

// Report is the outcome so far, without health.
func (t *Task) Report() outcome.Object {
	o := t.Outcome
	o.State = outcome.Applied
	return o.Blocked(t.Blocker)
}

// Absence is what a run knows of an object's not being there.
type Absence int

const (
	// NeverAbsent was there at every look.
	NeverAbsent Absence = iota
	// FoundAbsent was not, so whatever is ours there now, this run created.
	FoundAbsent
	// MaybeCreated is FoundAbsent, and an earlier request to create it may still land.
	MaybeCreated
)

// Drift says whether someone else has changed or deleted what we applied.
type Drift int

// The states of drift. What is Tolerated is not repaired by this run.
const (
	NoDrift Drift = iota
	Drifted
	Tolerated
)

// Item is one step of the plan, remembered from pass to pass. During a pass it
// belongs to the worker that runs it; others read it only once that has ended.
type Item struct {
	Task
	*plan.Step
	// Rule is the user's health check, or nil.
	Rule *health.Rule

	// Barred is why the object cannot be written in this pass.
	Barred *outcome.Blocker
	// Foreign says that Live was there before us.
	Foreign bool
	// LeftToOthers is set for an object of a chart's crds/ that is someone else's.
	LeftToOthers *outcome.Reason
	// Spared is set for a CRD that a rollback leaves as it is.
	Spared *outcome.Reason
	// Migrate lists the versions that a CRD's objects must leave before it is applied.
	Migrate []string
	// SentOnce lists the fields whose change is no drift.
	SentOnce []object.Path
	// Filled lists the placeholders of a Secret that hold someone else's values.
	Filled  []object.Path
	Absence Absence
	Drift   Drift
	// DriftedTo is the object as someone else left it, or nil if they deleted it.
	DriftedTo *cluster.Live

	// Unset lists the nulls that are not sent.
	Unset []object.Path
	// Replacement is set once the object has been deleted in order to be made anew.
	Replacement *Replacement
	// Adoption is what was taken over. It outlasts an apply that must be tried again.
	Adoption fields.Adoption
	// HelmRelease is the release that it was adopted from, if any.
	HelmRelease types.NamespacedName
	// Drawn is the addresses that the allocator gave this Service, and it gave back.
	Drawn   []netip.Addr
	WroteAt time.Time
	// Earlier is what the run did with an earlier rendering of the object.
	Earlier outcome.Action
	// Settled is the object as it was when the item was done. A later look at its health may already show drift.
	Settled *cluster.Live

	// Judged says that its health was read. Unready is nil if that is good.
	Judged  bool
	Unready *outcome.Blocker
	// JudgedAt is when that was, and RecoveredAt when it was first ready after it had not been.
	JudgedAt, RecoveredAt time.Time
	// logged is the last Unready that had a log.
	logged *outcome.Blocker

	// fingerprint is that of fingerprinted. It is costly, and often asked for.
	fingerprint   string
	fingerprinted *cluster.Live
}

// Replacement is what a new object needs to know of the one that was deleted for it.
type Replacement struct {
	DeletedAt time.Time
	// Replicas is nil unless Scalers had set them, at Path.
	Replicas *int64
	Path     object.Path
	Scalers  fields.Managed
}

// Manager is the add-on's field manager.
func (it *Item) Manager() string { return object.Manager(it.Addon) }

// Fingerprint is that of our fields in Live.
func (it *Item) Fingerprint() string {
	if it.fingerprinted != it.Live {
		it.Excuse(it.Live.Managed().Without(it.Manager(), it.SentOnce).Fingerprint(it.Manager()))
	}
	return it.fingerprint
}

// SetSentOnce changes what Fingerprint leaves out.
func (it *Item) SetSentOnce(paths []object.Path) {
	it.SentOnce = paths
	it.fingerprinted = nil
}

// Excuse makes Live count as having this Fingerprint.
func (it *Item) Excuse(fingerprint string) {
	it.fingerprint = fingerprint
	it.fingerprinted = it.Live
}

// SameContent reports whether Live was last applied from the item's manifest.
func (it *Item) SameContent() bool {
	if it.Live.Annotations[object.AnnotationDigest] != it.Digest {
		return false
	}
	if !it.ID.Is(object.Secret) {
		return true
	}
	// No digest covers a Secret's values.
	for key, value := range object.Map(object.Without(it.Content(), slices.Concat(it.Ignore, it.Filled, it.SentOnce)), "data") {
		if !object.Has(it.Live.Content, "data", key) || value != object.String(it.Live.Content, "data", key) {
			return false
		}
	}
	return true
}

// Intact reports whether Live is exactly as our last apply of this manifest left it.
func (it *Item) Intact(entry inventory.Entry) bool {
	return it.Live != nil && entry.UID == it.Live.UID && entry.Digest == it.Digest &&
		entry.Fields == it.Fingerprint() && (entry.Yielded || it.SameContent())
}

// Restated reports whether it is a Secret that no one else has touched, and is to get other values.
func (it *Item) Restated(entry inventory.Entry) bool {
	return it.ID.Is(object.Secret) && it.Role == plan.Stated && !it.CreateOnly && !entry.Yielded && it.Live != nil &&
		entry.Fields == it.Fingerprint() && !it.SameContent()
}

// New reports whether this run is creating the object, or has.
func (it *Item) New() bool { return it.Absence != NeverAbsent && !it.Foreign }

// Borrowed reports whether it is an add-on's namespace that was there already. That is neither recorded nor reported.
func (it *Item) Borrowed() bool { return it.Role == plan.Implied && it.Foreign }

// Ready reports whether it is applied and known to be healthy.
func (it *Item) Ready() bool { return it.Blocker == nil && it.Judged && it.Unready == nil }

// Passes reports whether nothing need wait for it: it is Ready, or of a kind that no controller reports on.
func (it *Item) Passes() bool {
	return it.Ready() || (it.Blocker == nil && it.Judged && it.Unready.HasCode(diag.Unreported))
}

// Judge notes its health.
func (it *Item) Judge(unready *outcome.Blocker, now time.Time) {
	if it.Unready != nil && unready == nil {
		it.RecoveredAt = now
	}
	switch {
	case unready == nil:
		it.logged = nil
	case unready.Log != "":
		it.logged = unready
	case unready.HasCode(diag.Unhealthy) && it.logged != nil:
		// A Job's pod may go as the Job fails.
		unready.Detail = "Before that: " + it.logged.Message + "."
		unready.Log = it.logged.Log
	}
	it.Judged = true
	it.JudgedAt = now
	it.Unready = unready
}

// Action is what the whole run has done to the object.
func (it *Item) Action() outcome.Action {
	now := it.Outcome.Action
	if it.Earlier == outcome.Created || it.Earlier == outcome.Recreated || (it.Earlier == outcome.Updated && now != outcome.Recreated) {
		return it.Earlier
	}
	return now
}

// Result is the outcome of the whole run so far.
func (it *Item) Result(waitReady bool) outcome.Object {
	o := it.Report()
	o.Action = it.Action()
	switch {
	case !waitReady || it.Blocker != nil || o.Omitted:
	case !it.Judged:
		o = o.Blocked(outcome.Block(diag.Problem{Code: diag.NotReady, Phase: diag.Transient, Message: "its health has not been read yet"}))
	case !it.Unready.HasCode(diag.OutcomeUnknown):
		o = o.Judged(it.Unready)
	}
	return o
}

// Fate is what is to become of an object that has left its add-on's source.
type Fate int

const (
	// Undecided is for an object that could not be read. Unknown is not absent.
	Undecided Fate = iota
	Gone
	// Forget leaves the object as it is and drops its entry.
	Forget
	// Keep leaves both the object and its entry.
	Keep
	// KeepForPods is Keep until the next pass, which judges it again.
	KeepForPods
	// HandOver withdraws this add-on's fields from an object that another still wants.
	HandOver
	Destroy
)

// Progress is how far a deletion has come.
type Progress int

const (
	// Pending has not begun.
	Pending Progress = iota
	// Postponed was given up by this run, because something else failed.
	Postponed
	// Requested was sent, and may have been carried out.
	Requested
	// Deleting is under way. Finalizers may still hold the object.
	Deleting
)

// Verdict is the decision about a Removal.
type Verdict struct {
	Fate Fate
	// Why explains a Fate other than Destroy.
	Why outcome.Reason
	// Silent marks an entry that never stood for an object, or lives on under another identity.
	Silent bool
}

// Removal is a recorded object that its add-on's source no longer holds.
type Removal struct {
	Task
	Verdict
	Addon string
	ID    object.ID
	Entry inventory.Entry
	// Tombstone says that the source asks for the deletion.
	Tombstone bool
	// Unknown is why its Fate is Undecided.
	Unknown  *outcome.Blocker
	Progress Progress
}

// Briefly gives a run that is told to stop one more second to leave things in order.
func Briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, cancel) })
	return extended, func() {
		stop()
		cancel()
	}
}
