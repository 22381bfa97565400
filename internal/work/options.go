package work

import (
	"net/netip"
	"slices"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/health"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
)

// Mode is what a run is for.
type Mode int

const (
	// Apply makes the cluster match the input.
	Apply Mode = iota
	// Delete removes the named add-ons, under the rules of pruning.
	Delete
	// Orphan forgets the named add-ons and touches none of their objects.
	Orphan
	// Status reads the named add-ons, or all, from their inventories.
	Status
	// Test runs the test hooks of the named add-ons.
	Test
)

// Policy is what can differ from add-on to add-on.
type Policy struct {
	NoPrune bool
	// AllowMassPrune prunes even if the source looks empty, wrong or cut off.
	AllowMassPrune bool
	// AllowLoss names, as CRD:NAME, the fields and versions that CRDs may drop although objects use them.
	AllowLoss  []string
	Adopt      bool
	OnConflict v1alpha1.OnConflict
	// Checks replace the built-in health rules. The first that matches an object wins.
	Checks []*health.Rule
	// PostHooksWait, if set, overrides that of the Options.
	PostHooksWait *bool
	// MayBeEmpty accepts a source with no objects.
	MayBeEmpty bool
	// OnlyAdds makes the add-on wait if it would change or prune an object.
	OnlyAdds bool
	// IgnoreDependents deletes the add-on although another depends on it.
	IgnoreDependents bool
	// Protected names the add-ons whose objects this one may not state.
	Protected []string
	// Predecessor, if set, applied the add-on before us.
	Predecessor *Predecessor
	// Writer signs the inventory. Its Owner defaults to the command line.
	Writer inventory.Writer
}

// Predecessor is a tool whose field manager has a name that others use too, so that its fields can be told only by its manifests.
type Predecessor struct {
	Manager string
	// Stated is the manifests that it was given.
	Stated map[object.ID]map[string]any
	// OwnerPrefix picks the owners of the other add-ons that it applied. Among those, as under it, the last to write an object has it.
	OwnerPrefix string
}

// Retirement deletes an owner's add-ons that are in the cluster, and neither in the input nor spared.
type Retirement struct {
	Owner  string
	Spared []string
	// IgnoreDependents is as in Policy.
	IgnoreDependents bool
	// Orphan deletes nothing. An add-on only gives up the objects that one in the input has too.
	Orphan bool
}

// Covers reports whether an add-on with that owner is to go.
func (r Retirement) Covers(addon, owner string) bool {
	return owner == r.Owner && !slices.Contains(r.Spared, addon)
}

// Options shape a run. The zero value applies, prunes and does not wait for readiness.
type Options struct {
	// NeedsHistory refuses an identity that could not roll back.
	NeedsHistory bool
	Mode         Mode
	// DryRun writes nothing, and gives each object's outcome the Change that would be made.
	DryRun    bool
	WaitReady bool
	// PostHooksWait keeps post hooks back until their add-on's objects are ready. NoHooks deletes add-ons without their hooks.
	PostHooksWait, NoHooks bool
	// HoldLocks is for a run that ends: it keeps an add-on's lock from pass to pass. One that may wait for days locks only within a pass.
	HoldLocks bool
	// Witness, if set, stops the run where someone else has made a release since the last one.
	Witness *Witness
	// CheckOnly ends a pass after the checks before the first write.
	CheckOnly bool
	// Logs adds the last lines of a container's log to the causes that they explain. It is for output that only its user sees.
	Logs bool
	// Resend sends unchanged objects too. Reapply also reruns the Jobs that have deleted themselves.
	Resend, Reapply bool
	// LeaveYielded does not send an object just to see whether its yielded fields are free again.
	LeaveYielded bool
	Policies     map[string]Policy
	Retire       []Retirement
	// Written is when earlier runs wrote objects, which a server may still be taking up.
	Written map[object.ID]time.Time

	// ReserveIPs and DNSIP are kept from dynamic Services. DNSIP is discovered if it is not set.
	ReserveIPs []netip.Addr
	DNSIP      netip.Addr

	// DefaultNamespace, if set, is one that the caller may have got by a slip. Objects do not move into it unless mass pruning is allowed.
	DefaultNamespace string
	// InventoryNamespace defaults to kube-system.
	InventoryNamespace string
	// Isolate lets the other add-ons go ahead when one is faulty. Otherwise nothing is written.
	Isolate bool
}
