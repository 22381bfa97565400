package dashboard

import (
	"strings"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
)

// These types are all that reaches the page. They are no public format.

// state is a binding's reason or an outcome.State in lower case, or one of the page's own.
type state string

const (
	stateFight   state = "fight"
	stateDrifted state = "drifted"
	// stateHarmed is a cluster at which a rollout has halted, and its add-ons that are not ready.
	stateHarmed state = "harmed"
	// stateUnloaded is an add-on whose source does not load.
	stateUnloaded state = "unloaded"
	// stateUnknown is an add-on on a cluster that is unreachable, suspended or stale.
	stateUnknown state = "unknown"
)

func stateOf[T v1alpha1.State | string](s T) state { return state(strings.ToLower(string(s))) }

// head is about the page as a whole.
type head struct {
	Title string `json:"title"`
	// View is "fleet" or "cluster".
	View string `json:"view"`
	// Namespace is where the sets or the inventories are. It is empty for all.
	Namespace string `json:"namespace,omitempty"`
	// Read is when a single cluster last answered.
	Read time.Time `json:"read,omitzero"`
	// Stale says why the entries may be out of date, and Notes what is missing from them.
	Stale string   `json:"stale,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

// set is one of any kind.
type set struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	Troubled  bool   `json:"troubled,omitempty"`
	// Cause is set for trouble that is the set's own, and no cluster's.
	Cause    *v1alpha1.Cause `json:"cause,omitempty"`
	NextStep string          `json:"nextStep,omitempty"`
	Waiting  bool            `json:"waiting,omitempty"`
	// Steering has a sentence each on the hold, the approvals and the pins.
	Steering []string                  `json:"steering,omitempty"`
	Revision int64                     `json:"revision,omitempty"`
	Rollout  v1alpha1.RolloutState     `json:"rollout,omitempty"`
	Addons   []string                  `json:"addons,omitempty"`
	Stages   []stage                   `json:"stages,omitempty"`
	History  []v1alpha1.RevisionStatus `json:"history,omitempty"`
}

// stage counts its clusters by how far the set's revision has come on them.
type stage struct {
	Name    string `json:"name"`
	Current bool   `json:"current,omitempty"`
	// Gate says what the stage needs or has been given, if anything.
	Gate     string `json:"gate,omitempty"`
	Clusters int    `json:"clusters"`
	Updated  int    `json:"updated"`
	Soaking  int    `json:"soaking"`
	Changing int    `json:"changing"`
	Harmed   int    `json:"harmed"`
}

// binding is one set on one cluster.
type binding struct {
	Set       string            `json:"set"`
	Namespace string            `json:"namespace"`
	Cluster   string            `json:"cluster"`
	Labels    map[string]string `json:"labels,omitempty"`
	Stage     string            `json:"stage,omitempty"`
	Revision  int64             `json:"revision"`
	Assigned  int64             `json:"assigned"`
	Leaving   bool              `json:"leaving,omitempty"`
	Pinned    bool              `json:"pinned,omitempty"`
	State     state             `json:"state"`
	// Health is the state that a halt hides, and Harm why the rollout has halted here.
	Health state           `json:"health,omitempty"`
	Harm   *v1alpha1.Cause `json:"harm,omitempty"`
	// Turn says what waits for the cluster's turn.
	Turn     *v1alpha1.Cause  `json:"turn,omitempty"`
	Since    time.Time        `json:"since,omitzero"`
	Cause    *v1alpha1.Cause  `json:"cause,omitempty"`
	Cells    []cell           `json:"cells,omitempty"`
	Fights   []v1alpha1.Cause `json:"fights,omitempty"`
	Repairs  []repair         `json:"repairs,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
}

// cell is one add-on on one cluster.
type cell struct {
	Addon   string `json:"addon"`
	State   state  `json:"state"`
	Version string `json:"version,omitempty"`
	Release int32  `json:"release,omitempty"`
	// Health is the state that a fight, a halt or drift hides.
	Health state `json:"health,omitempty"`
	// Last is what the binding says of the add-on, if that no longer counts.
	Last    state            `json:"last,omitempty"`
	Ready   int32            `json:"ready,omitempty"`
	Unready int32            `json:"unready,omitempty"`
	Causes  []v1alpha1.Cause `json:"causes,omitempty"`
	// BlockedBy is the first add-on that holds this one up.
	BlockedBy string `json:"blockedBy,omitempty"`
	// Objects are known only for a single cluster.
	Objects []item `json:"objects,omitempty"`
}

// item is one object of an add-on.
type item struct {
	Name    string   `json:"name"`
	State   state    `json:"state"`
	Reason  string   `json:"reason,omitempty"`
	Drifted bool     `json:"drifted,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// repair is drift that the controller has undone.
type repair struct {
	Addon   string    `json:"addon,omitempty"`
	Message string    `json:"message"`
	Count   int32     `json:"count"`
	Last    time.Time `json:"last"`
}
