// Package apply decides what to do with each object of a plan, and does it.
package apply

import (
	"garboard.dev/garboard/internal/explain"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/release"
	"garboard.dev/garboard/internal/work"
)

// Desired is what the source asks for.
type Desired struct {
	Digest     string
	Role       plan.Role
	CreateOnly bool
}

// Presence says whether an object is in the cluster.
type Presence int

const (
	// Absent does not exist.
	Absent Presence = iota
	// Present does.
	Present
	// Finished is a Job or a Pod that has run to its end.
	Finished
	// Expiring is a Finished one that is deleting itself.
	Expiring
	// Terminating is being deleted by someone else.
	Terminating
	// Unchecked is a Service that this run has created, which may have drawn a reserved address.
	Unchecked
)

// Live is what the cluster has.
type Live struct {
	Presence Presence
	// Digest is that of the manifest from which it was last applied.
	Digest string
	// Intact says that it is exactly as our last apply of the desired manifest left it.
	Intact bool
	// Foreign says that it was there before us.
	Foreign bool
	Drift   work.Drift
	// LeftToOthers is set for an object of a chart's crds/ that is someone else's.
	LeftToOthers *outcome.Reason
	// Spared is set for a CRD that a rollback leaves as it is.
	Spared *outcome.Reason
}

// Policy is what the user has asked for. The fields are those of work.Options, and Adopt is work.State.Adopts.
type Policy struct{ Resend, Reapply, LeaveYielded, Adopt bool }

// Verb is what to do with an object.
type Verb int

const (
	// Leave sends nothing, since all is as it should be.
	Leave Verb = iota
	// Tolerate sends nothing, although someone has changed it.
	Tolerate
	// Skip leaves it out of this run on purpose.
	Skip
	// Create, Update and Replace write. An Update that the server refuses may still become a Replace.
	Create
	Update
	Replace
)

// Decision is a Verb, and the reason for one that could surprise.
type Decision struct {
	Verb   Verb
	Reason outcome.Reason
}

// Writes reports whether the object needs a request of its own.
func (d Decision) Writes() bool { return d.Verb >= Create }

// Decide says what to do with one object. It does no I/O.
func Decide(desired Desired, recorded inventory.Entry, live Live, policy Policy) Decision {
	switch {
	case live.Drift == work.Tolerated:
		return Decision{Verb: Tolerate}
	case live.LeftToOthers != nil:
		return Decision{Skip, *live.LeftToOthers}
	case live.Spared != nil:
		return Decision{Leave, *live.Spared}
	case !needsWrite(desired, recorded, live, policy):
		return Decision{Leave, whyLeft(desired, recorded, live)}
	case live.Presence == Absent:
		return Decision{Verb: Create}
	}
	// A Job that has finished can run again only as a new one.
	if live.Presence == Finished && !live.Foreign && live.Digest != "" && live.Digest != desired.Digest {
		return Decision{Verb: Replace}
	}
	return Decision{Verb: Update}
}

func needsWrite(desired Desired, recorded inventory.Entry, live Live, policy Policy) bool {
	switch {
	case live.Presence == Absent && recorded.Spent && recorded.Digest == desired.Digest:
		return false
	case live.Presence == Absent:
		// A Job that has deleted itself is not missing.
		return recorded.Job == "" || recorded.Digest != desired.Digest || policy.Reapply
	case live.Presence == Expiring:
		return live.Digest != desired.Digest || policy.Reapply
	case live.Presence == Terminating || live.Presence == Unchecked:
		return true
	case desired.CreateOnly:
		return false
	}
	// A yielded field may be free again, or the policy may have changed.
	retryYielded := recorded.Yielded && !policy.LeaveYielded
	return !live.Intact || retryYielded || policy.Resend || policy.Reapply || policy.Adopt
}

func whyLeft(desired Desired, recorded inventory.Entry, live Live) outcome.Reason {
	switch {
	case live.Presence == Absent && recorded.Spent:
		return outcome.Because("its chart states it only at install")
	case live.Presence == Absent:
		reason, _ := explain.GoneJob(recorded.Job)
		return reason
	case desired.CreateOnly && desired.Role == plan.Stated && !live.Intact && !recorded.Spent:
		return outcome.Because("it exists and is create-only")
	default:
		return outcome.Reason{}
	}
}

// DecideItem is Decide for an item that has been observed.
func DecideItem(state *work.State, it *work.Item) Decision {
	entry := state.Entry(it)
	desired := Desired{Digest: it.Digest, Role: it.Role, CreateOnly: it.CreateOnly || (entry.Spent && entry.Digest == it.Digest)}
	live := Live{Presence: presenceOf(it), Intact: it.Intact(entry), Foreign: it.Foreign, Drift: it.Drift, LeftToOthers: it.LeftToOthers, Spared: it.Spared}
	if it.Live != nil {
		live.Digest = it.Live.Annotations[object.AnnotationDigest]
	}
	return Decide(desired, entry, live, Policy{Resend: state.Resend, Reapply: state.Reapply, LeaveYielded: state.LeaveYielded, Adopt: state.Adopts(it)})
}

func presenceOf(it *work.Item) Presence {
	switch {
	case it.Live == nil:
		return Absent
	case it.Live.Terminating() && release.Expiring(it.Live.Unstructured()):
		return Expiring
	case it.Live.Terminating():
		return Terminating
	case mayHoldReserved(it):
		return Unchecked
	case release.JobFinished(it.Live.Unstructured()):
		return Finished
	default:
		return Present
	}
}
