package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"garboard.dev/garboard/internal/octavia/config"
)

// Removal is how a Service's resources go.
type Removal struct {
	KeepFloatingIP, Cascade bool
}

// RemovalOf reads no more than it needs, so that a Service with bad annotations can
// be deleted. In doubt it keeps the address, which could not be had again.
func RemovalOf(service *corev1.Service, conf *config.Balancer) Removal {
	keep, set := service.Annotations[annotationKeep]
	return Removal{KeepFloatingIP: set && keep != "false", Cascade: conf.Cascade}
}

// RemovalOfOrphan goes by what was recorded in the cloud while the Service existed.
func RemovalOfOrphan(seen *Resources, conf *config.Balancer) Removal {
	keep := slices.ContainsFunc(seen.FloatingIPs, func(ip FloatingIP) bool { return slices.Contains(ip.Marks(), markKeep) })
	return Removal{KeepFloatingIP: keep, Cascade: conf.Cascade}
}

// Teardown returns what removes an owner's resources. Nothing goes while any of its load balancers is in doubt.
func Teardown(owner Owner, seen *Resources, c Custody, how Removal, why string) Decision {
	d := Decision{Trusted: c.Trusted}
	for _, b := range seen.Balancers {
		if b.Status.Pending() {
			d.Wait(&b)
		} else if strangers := owner.Strangers(&b, c); d.mayTouch(owner, &b, c) && len(strangers) > 0 {
			d.block(ReasonCollision, "load balancer %s is not deleted, because it holds what this Service did not put there: %s. Remove that", b.ID, Some(strangers))
		}
	}
	if d.Waiting != "" || len(d.Blocks) > 0 {
		return d
	}
	if b := seen.Serving(); b != nil {
		d.Trusted = c.trust(b, nil) // The nodes may be going too.
	}
	for _, ip := range seen.FloatingIPs {
		switch {
		case !owner.Owns(ip.Marks()):
		case ip.PortID == "" || slices.ContainsFunc(seen.Balancers, func(b Balancer) bool { return b.PortID == ip.PortID }):
			d.add(release(ip, how.KeepFloatingIP, why))
		default:
			d.warn(ReasonCollision, "floating IP %s is in use on port %s, and is left there. Detach it for gc to remove it, or clear its description to keep it", ip.Address, ip.PortID)
		}
	}
	for _, group := range owner.groupsIn(seen.Groups) {
		d.removeGroup(group, why)
	}
	// The load balancer goes last, because its members are the proof that the rest is ours.
	if len(d.Steps) == 0 {
		for _, b := range seen.Balancers {
			d.removeBalancer(&b, how.Cascade, why)
		}
	}
	return d
}

func (d *Decision) removeBalancer(b *Balancer, cascade bool, why string) {
	step := Step{Verb: Delete, Kind: KindBalancer, Target: b.Meta, Why: why}
	switch {
	case cascade || b.Status == Failed: // Nothing in a failed one can be deleted by itself.
		step.Cascade = true
	case len(b.Listeners) > 0:
		step.Kind, step.Target = KindListener, b.Listeners[0].Meta
	case len(b.Pools) > 0:
		step.Kind, step.Target = KindPool, b.Pools[0].Meta
	}
	d.change(b, step)
}
