package diag

// Code names a cause for programs. Codes are public contract. An API server's errors have their apierror.Class as the code.
type Code string

// Why an add-on is not loaded.
const (
	Source          Code = "source"
	NoSuchFile      Code = "no-such-file"
	InvalidYAML     Code = "invalid-yaml"
	WrongChecksum   Code = "checksum"
	FactMissing     Code = "fact-missing"
	VariableMissing Code = "variable-missing"
	// ValueMissing is a value that the management cluster does not have for this cluster, or not yet.
	ValueMissing Code = "management-value-missing"
	// OtherSet is an add-on that waits for one of another set.
	OtherSet Code = "other-set"
	// Turn is a change that waits for its cluster's turn in a rollout.
	Turn       Code = "turn"
	KeyMissing Code = "key-missing"
	// NoAlternative is an add-on of a set that has no source for a cluster.
	NoAlternative Code = "no-alternative"
	// Unknown is a fact or a variable whose name is good, but whose value nothing gives.
	Unknown Code = "value-unknown"
	// TooEarly is one that only the cluster could give, but that is needed before it is asked.
	TooEarly Code = "value-too-early"
)

// Why a run does not start or go on.
const (
	APIServer  Code = "api-server"
	Refused    Code = "refused"
	Inventory  Code = "inventory"
	NotReached Code = "not-reached"
	// Locked is an add-on that another run is changing, and Superseded one that another has changed under a watch.
	Locked     Code = "locked"
	Superseded Code = "superseded"
)

// Why an object is not applied.
const (
	DependencyFailed Code = "dependency-failed"
	// NotBegun is kept back with the rest of an upgrade, of which the server would refuse some part.
	NotBegun          Code = "not-begun"
	SlowKind          Code = "slow-kind"
	APIGroupDown      Code = "api-group-down"
	Owned             Code = "owned"
	Immutable         Code = "immutable"
	Terminating       Code = "terminating"
	HookStarting      Code = "hook-starting"
	HookRunning       Code = "hook-running"
	HookFailed        Code = "hook-failed"
	Migrating         Code = "migrating"
	KubernetesService Code = "kubernetes-service"
	ReservedAddress   Code = "reserved-address"
	NotApplied        Code = "not-applied"
)

// Why an applied object is not ready.
const (
	NotReady       Code = "not-ready"
	Unhealthy      Code = "unhealthy"
	Deleted        Code = "deleted"
	OutcomeUnknown Code = "outcome-unknown"
	// Unreported holds nothing up: no controller has reported on the object, and none may ever.
	Unreported Code = "unreported"
)
