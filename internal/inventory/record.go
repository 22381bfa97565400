// Package inventory keeps the record of what each add-on owns: one ConfigMap
// in the target cluster, which holds no manifest and nothing derived from a
// Secret's values.
package inventory

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/object"
)

// Entry is one object of an add-on.
type Entry struct {
	object.ID
	// Version and Plural say how the object was last addressed.
	Version string `json:"version"`
	Plural  string `json:"resource"`

	// UID is empty from the moment the object is seen to be absent until its creation is recorded.
	UID types.UID `json:"uid,omitempty"`
	// Digest and Fields are the manifest's digest and our fingerprint after the last apply.
	Digest string `json:"digest,omitempty"`
	Fields string `json:"fields,omitempty"`

	// Foreign marks an object that was there before us. It is never deleted.
	Foreign bool `json:"foreign,omitempty"`
	// TakenAt is the release that took up an object which existed already. A rollback past it deletes nothing that it did not make.
	TakenAt int `json:"takenAt,omitempty"`
	// Inherited lists the paths of such an object's fields that we overwrote. They are never removed.
	Inherited string `json:"inherited,omitempty"`
	// Placeholders lists the paths of a Secret's keys that were sent empty. Filling one is no drift.
	Placeholders string `json:"placeholders,omitempty"`
	// Predecessor is the field manager of a tool that applied the add-on before us, and may still hold defaults within our fields.
	Predecessor string `json:"predecessor,omitempty"`
	// Behind marks an object that a run set out to write and has not written.
	Behind bool `json:"behind,omitempty"`
	// Kept marks an object that has left the source and stays in the cluster.
	Kept bool `json:"kept,omitempty"`
	// UsedBy lists, for a ConfigMap or Secret that has left the source, the workloads that named it then, as "Kind/name".
	UsedBy string `json:"usedBy,omitempty"`
	// Bundled marks an object of a chart's crds/ folder that is no CRD.
	Bundled bool `json:"bundled,omitempty"`
	// Yielded marks an object of which stated fields were left to another manager.
	Yielded bool `json:"yielded,omitempty"`
	// CreateOnly marks an object that others may change without that being drift.
	CreateOnly bool `json:"createOnly,omitempty"`
	// Job is set for a Job that deletes itself, whose absence is no drift.
	Job JobState `json:"job,omitempty"`
	// Dormant marks what a chart's crds/ leaves to someone else. Digest is then the one that it was passed over with.
	Dormant bool `json:"dormant,omitempty"`
	// Hook marks a Helm hook, which exists only if it has run and was not deleted afterwards. One that must stay is also CreateOnly.
	Hook bool `json:"hook,omitempty"`
	// Once lists the paths of the fields that were sent once, which Fields leaves out. Spent marks a whole object that was.
	Once  string `json:"once,omitempty"`
	Spent bool   `json:"spent,omitempty"`
	// Upgrade is found only in an inventory without a release. It marks an object that is Behind in an upgrade.
	Upgrade bool `json:"upgrade,omitempty"`
	// ReadyIf and FailedIf are the user's health check, so that status needs no source.
	ReadyIf  string `json:"readyIf,omitempty"`
	FailedIf string `json:"failedIf,omitempty"`
}

// JobState is the last thing seen of a Job that deletes itself when it ends.
type JobState string

const (
	JobStarted   JobState = "started"
	JobCompleted JobState = "completed"
	JobFailed    JobState = "failed"
)

// Proves reports whether the entry is about this very object. An entry without
// a UID was written when the object was absent, just before the add-on applied it.
func (e Entry) Proves(addon string, live *cluster.Live) bool {
	return e.UID == live.UID || e.Restored(addon, live) || ((e.UID == "" || e.Hook) && MadeBy(addon, live))
}

// MadeBy reports whether an object's field managers say that an add-on created it.
func MadeBy(addon string, live *cluster.Live) bool {
	return !live.Managed().CreatedByAnother(object.Manager(addon), live.CreationTimestamp)
}

// Restored reports whether an object has come back from a backup: with a new UID, and with our field manager.
func (e Entry) Restored(addon string, live *cluster.Live) bool {
	return e.UID != "" && e.UID != live.UID && live.Managed().Owns(object.Manager(addon), object.Fields("metadata", "annotations", object.AnnotationDigest))
}

// OncePaths parses Once.
func (e Entry) OncePaths() []object.Path {
	paths, _ := object.ParsePaths(e.Once) // We wrote them.
	return paths
}

// Look addresses the object, or returns nil if its kind is not served.
func (e Entry) Look(kinds *cluster.Kinds, view cluster.View) *cluster.Look {
	resource, served := kinds.Nearest(e.GVK())
	if !served || resource.Namespaced != (e.Namespace != "") {
		return nil
	}
	return &cluster.Look{Resource: resource, ID: e.ID, View: view, Labelled: e.Fields != ""}
}

// GVK returns the kind at the version that was last applied.
func (e Entry) GVK() schema.GroupVersionKind { return e.GroupKind().WithVersion(e.Version) }

type record struct {
	addon   string
	writer  Writer
	release Release
	lock    Lock
	entries map[object.ID]Entry
}

// change is what one run decided about one entry, and what it saw there first.
type change struct {
	seen types.UID
	// to is nil to remove the entry.
	to *Entry
}

// apply makes a change to a record that another run may have written since.
// It never lets a guess replace the other run's knowledge.
func (r record) apply(id object.ID, c change) {
	latest, exists := r.entries[id]
	overtaken := exists && latest.UID != c.seen
	switch {
	case c.to == nil:
		if !overtaken {
			delete(r.entries, id)
		}
	case c.to.UID == "":
		if !overtaken {
			r.entries[id] = *c.to
		}
	default:
		entry := *c.to
		// Of two runs that race to create an object, only one is told that it did.
		if latest.UID == entry.UID && !latest.Foreign {
			entry.Foreign = false
		}
		r.entries[id] = entry
	}
}
