package v1alpha1

// ConditionReady is true when every object is applied and healthy.
const ConditionReady = "Ready"

// The reasons of a binding's Ready condition. A set gives the worst of its bindings'. Readers must accept new ones.
const (
	ReasonReady       = string(StateReady)
	ReasonApplied     = string(StateApplied)
	ReasonWaiting     = string(StateWaiting)
	ReasonFailed      = string(StateFailed)
	ReasonUnreachable = string(StateUnreachable)
	ReasonSuspended   = string(StateSuspended)
	ReasonPending     = string(StatePending)
	// ReasonFight says that another writer keeps changing an object.
	ReasonFight = "Fight"
	// ReasonStale says that no controller serves a cluster or a set. A binding never states it: see the set's Heartbeats.
	ReasonStale = "Stale"
)

// The reasons that only a set has.
const (
	ReasonHalted      = "Halted"
	ReasonSourceError = "SourceError"
	ReasonInvalidSpec = "InvalidSpec"
	ReasonProgressing = "Progressing"
	ReasonRolledBack  = "RolledBack"
	ReasonNoClusters  = "NoClusters"
	ReasonDeleting    = "Deleting"
)

// The reasons of a set whose rollout waits.
const (
	ReasonHeld             = "Held"
	ReasonAwaitingApproval = "AwaitingApproval"
	ReasonOutsideWindow    = "OutsideWindow"
	// ReasonUnproven says that no cluster of a stage has proved the revision.
	ReasonUnproven = "Unproven"
	// ReasonMassPrune says that most clusters would lose their add-ons.
	ReasonMassPrune = "MassPrune"
)
