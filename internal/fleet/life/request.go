package life

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/lint"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/rollout"
)

const defaultTimeout = 10 * time.Minute

// Request is what a set asks for one of its clusters. The zero value asks for nothing.
type Request struct {
	// BeforeUpgrade names the add-ons that go before Kubernetes.
	BeforeUpgrade []string
	RemovedAPIs   bool
	// LoadBalancers is how long the Machines wait for them, or 0.
	LoadBalancers time.Duration

	// Revision is the one that the cluster is due to have. Unread says that the set states something newer, which is no revision yet.
	Revision int64
	Unread   bool
	Terms    rollout.Terms
}

// RequestOf takes a cluster by the name that the set has for it.
func RequestOf(set *addonset.Set, cluster string) Request {
	r := Request{RemovedAPIs: set.Spec.Lifecycle.HoldForRemovedAPIs, Revision: set.Status.Revision, Terms: rollout.TermsOf(set.Spec.Rollout, set.Status)}
	for _, a := range set.Spec.Addons {
		if a.BeforeUpgrade {
			r.BeforeUpgrade = append(r.BeforeUpgrade, a.Name)
		}
	}
	// A suspended set deletes nothing.
	if stated := set.Spec.Lifecycle.DeleteLoadBalancers; stated != nil && !set.Spec.Suspend {
		r.LoadBalancers = defaultTimeout
		if stated.Timeout != nil {
			r.LoadBalancers = max(stated.Timeout.Duration, time.Second) // Kubernetes 1.24 lets less through.
		}
	}
	reason := conditions.Ready(set.Status.Conditions).Reason
	unloaded := reason == v1alpha1.ReasonSourceError && (len(set.Status.Unloaded) == 0 || slices.ContainsFunc(set.Status.Unloaded, r.concerns))
	r.Unread = set.Status.ObservedGeneration != set.Generation || reason == v1alpha1.ReasonInvalidSpec || unloaded
	controls, _ := rollout.ControlsOf(set.Annotations) // The set reports a fault.
	if pinned := controls.Pins[cluster]; pinned != 0 {
		r.Revision, r.Unread = pinned, false
	}
	return r
}

// Asks reports whether the set wants any hook.
func (r Request) Asks() bool { return r.holds() || r.deletes() }

func (r Request) holds() bool   { return len(r.BeforeUpgrade) > 0 || r.RemovedAPIs }
func (r Request) deletes() bool { return r.LoadBalancers > 0 }

func (r Request) concerns(addon string) bool {
	return r.RemovedAPIs || slices.Contains(r.BeforeUpgrade, addon)
}

// Binding is a set's Request, and how its add-ons stand on the cluster.
type Binding struct {
	Request
	Object *v1alpha1.AddonBinding
	// Result is the last report on what the binding assigns now. It is nil if there is none, and then Cause may say why.
	Result *outcome.Result
	Cause  *v1alpha1.Cause
	Addons []v1alpha1.AddonStatus
	// Awaiting names the add-ons that get another source, or are enabled, with the cluster's next turn.
	Awaiting []string

	// Notes is for the binding's status.
	Notes []v1alpha1.Cause
}

// blocker is a reason to hold an upgrade, with what to do about it.
type blocker struct{ why, object, hint string }

const seeRollout = "`garboard fleet status` says what the set waits for."

// blockers says why the set is not fit for an upgrade. That takes a report on the cluster as it is now: silence holds the upgrade too.
func (b *Binding) blockers(from, to *version.Version) (all []blocker) {
	spec := b.Object.Spec
	switch {
	case !b.holds():
		return nil
	case b.Cause != nil:
		return []blocker{{why: "the add-ons cannot be checked: " + b.Cause.Message, hint: b.Cause.Hint}}
	case b.Unread:
		return []blocker{{why: "the set's sources are not loaded", hint: seeRollout}}
	case spec.Revision != b.Revision:
		return []blocker{{why: fmt.Sprintf("revision %d has yet to reach the cluster", b.Revision), hint: seeRollout}}
	case b.Result == nil:
		return []blocker{{why: "the add-ons have yet to be checked"}}
	}
	for _, name := range b.Awaiting {
		if b.concerns(name) {
			all = append(all, blocker{why: "add-on " + name + " waits for the cluster's turn", hint: seeRollout})
		}
	}
	for _, a := range b.Addons {
		unloaded := slices.ContainsFunc(b.Result.Held, func(o outcome.Object) bool { return o.Addon == a.Name })
		if a.State != v1alpha1.StateReady && (slices.Contains(b.BeforeUpgrade, a.Name) || (b.RemovedAPIs && unloaded)) {
			all = append(all, unready(a))
		}
	}
	if b.RemovedAPIs {
		all = append(all, b.removed(from, to)...)
	}
	passed := rollout.Arrived(b.Object) && b.Object.Status.Passed
	if len(all) == 0 && spec.Turn > 0 && b.Terms.OnTrial(spec) && !passed {
		all = append(all, blocker{why: "the cluster has yet to prove sound with its last change", hint: seeRollout})
	}
	return all
}

func unready(a v1alpha1.AddonStatus) blocker {
	b := blocker{why: "add-on " + a.Name + " is not ready"}
	if len(a.Causes) > 0 {
		b.why += ": " + a.Causes[0].Message
		b.object, b.hint = a.Causes[0].Object, a.Causes[0].Hint
	}
	return b
}

// removed has one blocker for each API that an add-on uses and the upgrade removes.
func (b *Binding) removed(from, to *version.Version) (all []blocker) {
	for _, o := range b.Result.Objects {
		own := slices.ContainsFunc(b.Addons, func(a v1alpha1.AddonStatus) bool { return a.Name == o.Addon })
		if !own || o.Omitted || o.Action == outcome.Pruned || o.Action == outcome.Kept {
			continue
		}
		api := schema.GroupVersion{Group: o.ID.Group, Version: o.Version}
		minor, hint := lint.Removal(api.WithKind(o.ID.Kind))
		if minor <= int(from.Minor()) || minor > int(to.Minor()) {
			continue
		}
		why := fmt.Sprintf("add-on %s uses %s %s, which Kubernetes 1.%d removes", o.Addon, api, o.ID.Kind, minor)
		if !slices.ContainsFunc(all, func(earlier blocker) bool { return earlier.why == why }) {
			all = append(all, blocker{why: why, object: o.ID.String(), hint: hint})
		}
	}
	return all
}
