package inventory

import (
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// Release is one numbered change to an add-on. An inventory has the newest, so that hooks need no right to Secrets.
type Release struct {
	Number int    `json:"number"`
	Action Action `json:"action"`
	// Target is the release that a rollback returns to.
	Target int `json:"target,omitempty"`
	// Time is when it began, in seconds since 1970.
	Time int64  `json:"time"`
	By   Holder `json:"by"`

	// These are as in plan.Source.
	Version   string         `json:"version,omitempty"`
	Digest    string         `json:"digest"`
	Rendering plan.Rendering `json:"rendering"`

	Stage Stage    `json:"stage"`
	Hooks Progress `json:"hooks,omitzero"`
	// Failure says what has failed. It names objects, and quotes nothing.
	Failure string `json:"failure,omitempty"`

	// OwesInstall says that the add-on's post-install hooks have never run to their end.
	OwesInstall bool `json:"owesInstall,omitempty"`
	// Mending says that the release was done, and its post-upgrade hooks run again for an object that was made anew.
	Mending        bool `json:"mending,omitempty"`
	HasDeleteHooks bool `json:"hasDeleteHooks,omitempty"`
	// Unkept says that its writer was not allowed to put it into the history.
	Unkept bool `json:"unkept,omitempty"`
}

// Action is what a release does.
type Action string

// The actions. They are public contract. All but Adopt are Helm's too.
const (
	Install  Action = "install"
	Upgrade  Action = "upgrade"
	Rollback Action = "rollback"
	// Adopt takes an add-on as it is found, and runs no hook.
	Adopt  Action = "adopt"
	Delete Action = "delete"
)

// Stage is how far a release has come.
type Stage string

// The stages, in order.
const (
	PreHooks  Stage = "pre-hooks"
	Objects   Stage = "objects"
	PostHooks Stage = "post-hooks"
	// Settling has been applied, and its run waits for it to be ready.
	Settling Stage = "settling"
	Done     Stage = "done"
)

// Progress is how far the hooks of a stage have come.
type Progress struct {
	// Ended counts those that have succeeded.
	Ended int `json:"ended,omitempty"`
	// Job is set from the moment that no earlier object has the next one's name, if that is a Job or a Pod. UID is set once it is created.
	Job object.ID `json:"job,omitzero"`
	UID types.UID `json:"uid,omitempty"`
	// Last says that no hook follows it.
	Last   bool `json:"last,omitempty"`
	Failed bool `json:"failed,omitempty"`
}

// Outcome is a release's state in one word.
type Outcome string

// The outcomes. They are public contract.
const (
	Deployed Outcome = "deployed"
	Pending  Outcome = "pending"
	Failed   Outcome = "failed"
)

// Outcome is Pending also for a release that was cut short.
func (r Release) Outcome() Outcome {
	switch {
	case r.Stage == Done || r.Mending:
		return Deployed
	case r.Failure != "":
		return Failed
	default:
		return Pending
	}
}

// Unfinished reports whether there is a release, and it has something left to do.
func (r Release) Unfinished() bool { return r.Stage != "" && r.Stage != Done }

// HooksOver reports whether its post hooks have run.
func (r Release) HooksOver() bool { return r.Stage == Settling || r.Stage == Done }

// Upgrading reports whether an installed add-on is on its way to other objects.
func (r Release) Upgrading() bool {
	return (r.Action == Upgrade || r.Action == Rollback) && (r.Stage == PreHooks || r.Stage == Objects) && !r.Mending
}

// Release returns an add-on's newest, or the zero value.
func (s *Store) Release(addon string) Release {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state(addon).release
}

// SetRelease is in memory only, until Flush.
func (s *Store) SetRelease(addon string, r Release) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open(addon).release = r
}
