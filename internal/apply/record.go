package apply

import (
	"cmp"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// entryOf returns an item's entry as the last run left it, brought up to date with what was observed.
func entryOf(state *work.State, it *work.Item) inventory.Entry {
	entry := state.Entry(it)
	takenAt := entry.TakenAt
	if _, recorded := state.Store.Get(it.Addon, it.ID); !recorded && it.Live != nil && state.Store.Release(it.Addon).Upgrading() {
		takenAt = state.Store.Release(it.Addon).Number
	}
	switch {
	case it.Barred != nil:
	case it.LeftToOthers != nil:
		entry = inventory.Entry{Dormant: true, Digest: it.Digest}
	case it.Live == nil && DecideItem(state, it).Writes():
		entry = inventory.Entry{}
	case it.Live != nil && it.Live.UID != entry.UID:
		entry = inventory.Entry{UID: it.Live.UID, Foreign: it.Foreign}
	case it.Live != nil:
		entry.Foreign = it.Foreign
	}
	entry.ID = it.ID
	entry.TakenAt = takenAt
	entry.Version = it.Resource.Version
	entry.Plural = it.Resource.Plural
	entry.Kept = it.Once.LookedUp
	entry.Hook = false
	entry.Upgrade = false
	entry.Spent = it.Once.Whole || (entry.Spent && entry.Digest == it.Digest)
	entry.UsedBy = ""
	entry.CreateOnly = it.CreateOnly || entry.Spent
	entry.Bundled = it.Source.FromCRDsFolder && !it.ID.Is(object.CRD)
	entry.ReadyIf, entry.FailedIf = it.Rule.Expressions()
	if earlier := state.Policies[it.Addon].Predecessor; earlier != nil && it.Live != nil {
		entry.Predecessor = earlier.Manager
	} else if it.Live != nil && state.Adopts(it) {
		entry.Predecessor = cmp.Or(it.Live.Managed().EmbeddedHelm(), entry.Predecessor)
	}
	return entry
}

func put(state *work.State, it *work.Item, entry inventory.Entry) {
	if it.Borrowed() {
		state.Store.Drop(it.Addon, it.ID)
	} else {
		state.Store.Put(it.Addon, entry)
	}
}

// Announce puts into the inventory what is about to be written.
func Announce(state *work.State, it *work.Item) {
	refused := it.Barred != nil && it.Barred.Code == diag.Owned
	if !it.Open() || it.Drift == work.Tolerated || refused || it.Barred.In(diag.Transient) {
		return
	}
	entry := entryOf(state, it)
	// The repair of drift needs no word beforehand: the entry already names the object and its manifest.
	repair := !entry.Behind && entry.Digest == it.Digest && (!it.ID.Is(object.Secret) || it.Drift != work.NoDrift)
	changes := !repair && !it.Intact(state.Entry(it)) && DecideItem(state, it).Writes()
	// Discovery may lag behind a CRD. An object that was applied as it is stated lacks nothing because of that.
	unseen := repair && entry.UID != "" && it.Barred.In(diag.Waiting) && it.Barred.HasCode(apierror.KindMissing.Code())
	entry.Behind = (it.Barred != nil && !unseen) || changes
	put(state, it, entry)
}

// BarUnannounced keeps an item from being written while its inventory cannot be, unless the one
// in the cluster already proves what it must. That lets a run repair a webhook that refuses the inventory.
func BarUnannounced(state *work.State, it *work.Item, unsaved *outcome.Blocker) {
	if unsaved == nil || !it.Open() || it.Barred != nil || !DecideItem(state, it).Writes() {
		return
	}
	entry, saved := state.Store.Saved(it.Addon, it.ID)
	proven := (entry.UID == "" && !it.Foreign) || (it.Live != nil && entry.UID == it.Live.UID)
	if !saved || !proven {
		it.Barred = unsaved
	}
}

// remember records the object as it is now that the item is done.
func remember(state *work.State, it *work.Item, entry inventory.Entry) {
	entry.Behind = false
	if it.Live != nil {
		entry.Job = release.JobState(it.Live.Unstructured())
	}
	it.Settled = it.Live
	put(state, it, entry)
}

// writtenEntry is entryOf for an object that has just been applied.
func writtenEntry(state *work.State, it *work.Item, yielded bool) inventory.Entry {
	entry := entryOf(state, it)
	entry.Digest = it.Digest
	entry.Fields = it.Fingerprint()
	entry.Yielded = yielded
	entry.Once = fields.List(it.SentOnce)
	return entry
}
