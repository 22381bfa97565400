// Package outcome says what a run did, and where each of its objects stands.
package outcome

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// Action is what a run did to an object.
type Action string

// The actions. They are public contract.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Recreated Action = "recreated"
	Unchanged Action = "unchanged"
	Pruned    Action = "pruned"
	// Kept has left the source and stays in the cluster, in some add-on's care.
	Kept Action = "kept"
	// Orphaned stays in the cluster and is no longer in an inventory.
	Orphaned Action = "orphaned"
	// Skipped was left out on purpose, or because something that it needs failed.
	Skipped Action = "skipped"
	None    Action = "none"
)

// State is where an object stands.
type State string

// The states. They are public contract.
const (
	Ready   State = "ready"
	Applied State = "applied"
	Waiting State = "waiting"
	Failed  State = "failed"
)

// Object is what became of one object of one add-on.
type Object struct {
	Addon   string
	ID      object.ID
	Version string
	Pos     diag.Position
	Action  Action
	State   State
	Reason  Reason
	// Cause is set while the State is Waiting or Failed, and if no controller has reported on it.
	// Objects that one thing holds up have equal Causes, so that it can be named once.
	Cause diag.Problem
	// BlockedBy is another add-on of the run that keeps it back, if one does.
	BlockedBy string
	// Notes tell of other managers' fields.
	Notes []string
	// Hook is the event that it runs at, if it is a Helm hook.
	Hook string
	// Omitted marks an object that is left out on purpose, and so says nothing about readiness.
	Omitted bool
	// Drifted is set by status when the object is no longer as it was applied.
	Drifted bool
	// Drift is set by a run that has repaired or tolerated someone else's change.
	Drift *Drift
	// Change is set by a dry run.
	Change *Change
}

// Reason explains an action that needs it.
type Reason struct {
	Text string
	// Aside says how to have another action.
	Aside diag.RemedyKind
}

// Because is a Reason with no Aside.
func Because(text string) Reason { return Reason{Text: text} }

// For puts the Aside into words.
func (r Reason) For(audience diag.Audience) Reason {
	if r.Aside == 0 {
		return r
	}
	return Because(r.Text + " (" + diag.Remedy{Kind: r.Aside}.Clause(audience) + ")")
}

func (r Reason) String() string { return r.For(diag.Command).Text }

// Changed reports whether the run wrote or deleted the object.
func (o Object) Changed() bool {
	return o.Action == Created || o.Action == Updated || o.Action == Recreated || o.Action == Pruned
}

// Unhealthy reports whether an object is applied, and waits or has failed only for its own health.
func (o Object) Unhealthy() bool {
	return o.Action != None && o.Action != Skipped && (o.Cause.Code == diag.NotReady || o.Cause.Code == diag.Unhealthy)
}

// Note adds a note, once.
func (o *Object) Note(text string) {
	if !slices.Contains(o.Notes, text) {
		o.Notes = append(o.Notes, text)
	}
}

// Blocked returns the object as one that waits or has failed, unless b is nil.
func (o Object) Blocked(b *Blocker) Object {
	if b == nil {
		return o
	}
	o.Cause = b.Cause()
	o.State = Waiting
	if b.Phase == diag.Failed {
		o.State = Failed
	}
	if b.By != o.Addon {
		o.BlockedBy = b.By
	}
	if b.Pos.Line > 0 {
		o.Pos = b.Pos
	}
	return o
}

// Judged returns an applied object with its health, which is good if unready is nil.
func (o Object) Judged(unready *Blocker) Object {
	o.State = Ready
	o.Cause = diag.Problem{}
	o = o.Blocked(unready)
	if unready.HasCode(diag.Unreported) {
		o.State = Applied
	}
	return o
}

// Blocker is a problem that keeps an object from being done. Its Pos is the field at fault, if the server named one.
type Blocker struct {
	diag.Problem
	// By is the add-on of the run that it waits for, if there is one.
	By string
	// InTheWay is the object whose deletion would end it, if there is one.
	InTheWay object.ID
}

// Block makes a Blocker of a problem.
func Block(problem diag.Problem) *Blocker { return &Blocker{Problem: problem} }

// Fail is a Blocker that needs a person.
func Fail(code diag.Code, message, hint string) *Blocker {
	return Block(diag.Problem{Code: code, Message: message, Hint: hint})
}

// Cause is the problem without what differs among the objects that it holds up.
func (b *Blocker) Cause() diag.Problem {
	cause := b.Problem
	cause.Pos = diag.Position{}
	cause.Phase = 0
	return cause
}

// Inherited is the Blocker of an object that waits for this one's. Its Cause is the same, so that the root is named once.
func (b *Blocker) Inherited() *Blocker {
	inherited := &Blocker{Problem: b.Problem, By: b.By}
	inherited.Pos = diag.Position{}
	return inherited
}

// In reports whether there is a Blocker, and it is in that phase.
func (b *Blocker) In(phase diag.Phase) bool { return b != nil && b.Phase == phase }

// HasCode reports whether there is a Blocker, and it has that code.
func (b *Blocker) HasCode(code diag.Code) bool { return b != nil && b.Code == code }

// Change is an object before and after a run. It holds no Secret value.
type Change struct {
	// Before is nil for a creation, and After for a deletion.
	Before, After map[string]any
	// Unchecked says why the server could not check After, if it could not.
	Unchecked string
}

// Drift is someone else's change to what Garboard had applied.
type Drift struct {
	// Tolerated says that it was left as it is. Nothing more is known then.
	Tolerated bool
	// RepairedAt is when it was put right.
	RepairedAt time.Time
	// Deleted says that the object was gone.
	Deleted bool
	// Fields lists what had changed, and Managers who held that. Whoever removes a field leaves no name.
	Fields   string
	Managers []string
}

// Who names the managers, in quotes.
func (d Drift) Who() string {
	if len(d.Managers) == 0 {
		return "someone"
	}
	return `"` + strings.Join(d.Managers, `", "`) + `"`
}

// String says what had happened.
func (d Drift) String() string {
	if d.Deleted {
		return "someone had deleted it"
	}
	return d.Who() + " had changed " + cmp.Or(d.Fields, "it")
}
