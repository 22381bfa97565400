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
