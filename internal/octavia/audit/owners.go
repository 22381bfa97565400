package audit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"garboard.dev/garboard/internal/octavia/model"
)

func byOCCM(service *corev1.Service) bool {
	return model.Classless(service) && (model.HeldByOCCM(service) || !slices.Contains(service.Finalizers, model.Finalizer))
}

// uses reports whether OCCM has given a load balancer to a Service. Early releases wrote no annotation.
func (a *auditor) uses(c claim, b *model.Balancer) bool {
	if !byOCCM(c.service) {
		return false
	}
	if id := c.service.Annotations[model.AnnotationID]; id != "" {
		return id == b.ID
	}
	_, named := b.OCCMCluster(c.service)
	return b.HasLegacyName(c.service) || named && a.cloud.Reaches(model.Published(c.service), b)
}

// separate has this order because a renamed OCCM takes whatever load balancer an annotation names.
const separate = "In the cluster that does not own it: stop OCCM, remove the Service's load-balancer-id annotation, and start OCCM with a unique --cluster-name."

// occms judges a load balancer without Garboard's tags, and returns the Services that use it.
func (a *auditor) occms(b *model.Balancer) []claim {
	claims := a.where(func(c claim) bool { return a.uses(c, b) })
	served := slices.IndexFunc(a.clusters, func(c Cluster) bool { return c.custody().Serves(b) })
	switch {
	case slices.ContainsFunc(claims, func(c claim) bool { return c.cluster != claims[0].cluster }):
		a.find(Collision, b.ID, separate, "load balancer %s is claimed by %s, and deleting one deletes it for all", b.ID, list(claims))
	case len(claims) > 0 && claims[0].cluster.custody().Elsewhere(b):
		a.find(Collision, b.ID, separate, "load balancer %s is claimed by %s, but serves no node of that cluster", b.ID, list(claims))
	case len(claims) > 0 || !b.ByOCCM() || b.Status.Pending():
	case served >= 0:
		a.find(Orphan, b.ID, "Delete it in OpenStack.", "load balancer %s (%s) points to nodes of %s, but no Service there uses it", b.ID, b.Name, a.clusters[served].Name)
	default:
		a.find(Unclaimed, b.ID, "It is an orphan, unless a cluster that was not given uses it.", "no Service uses load balancer %s (%s)", b.ID, b.Name)
	}
	return claims
}

// Holds reports whether a Service still wants, or is still removing, the resources that have its UID.
func Holds(service *corev1.Service, owner model.Owner) bool {
	return string(service.UID) == owner.Service &&
		(service.Spec.Type == corev1.ServiceTypeLoadBalancer || slices.Contains(service.Finalizers, model.Finalizer))
}

// garboards judges a load balancer with Garboard's tags, and returns the Services that they name.
func (a *auditor) garboards(b *model.Balancer, owner model.Owner) []claim {
	claims := a.where(func(c claim) bool { return c.cluster.ID == owner.Cluster && Holds(c.service, owner) })
	if !b.Marks().Readable() {
		a.find(NewerFormat, b.ID, "Audit it with that release.", "load balancer %s (%s) has the tags of a newer Garboard", b.ID, b.Name)
		return claims
	}
	intruders := a.where(func(c claim) bool { return a.uses(c, b) && !Holds(c.service, owner) })
	switch {
	case len(claims) > 1:
		a.find(Collision, b.ID, "Give the clone a --cluster-id of its own.", "load balancer %s is claimed by %s, which are clones of one cluster", b.ID, list(claims))
	case len(claims) == 1 && claims[0].cluster.custody().Elsewhere(b):
		a.find(Collision, b.ID, "See the Service's conditions.", "load balancer %s has the tags of %s, but serves no node of that cluster", b.ID, list(claims))
	case len(claims) == 0 && b.Status != model.Deleting:
		a.abandoned(b.ID, "load balancer "+b.ID+" ("+b.Name+")", owner)
	}
	if len(intruders) > 0 {
		a.find(Collision, b.ID, separate, "OCCM can rewrite Garboard's load balancer %s, because its id is in an annotation of %s", b.ID, list(intruders))
	} else if strangers := owner.Strangers(b, model.Custody{}); len(strangers) > 0 && !b.Status.Pending() {
		a.find(Collision, b.ID, "Remove that, or finish the adoption.", "load balancer %s holds what Garboard did not put there: %s", b.ID, model.Some(strangers))
	}
	return claims
}

// abandoned reports a resource of a given cluster whose Service is gone.
func (a *auditor) abandoned(id, what string, owner model.Owner) {
	i := slices.IndexFunc(a.clusters, func(c Cluster) bool { return c.ID == owner.Cluster })
	if i >= 0 && len(a.where(func(c claim) bool { return c.cluster.ID == owner.Cluster && Holds(c.service, owner) })) == 0 {
		a.find(Orphan, id, "Run 'garboard openstack gc' on that cluster.", "%s belongs to a Service that %s no longer has", what, a.clusters[i].Name)
	}
}

// lost finds Services whose load balancer is gone, which is how most collisions end.
func (a *auditor) lost() {
	for _, c := range a.where(func(c claim) bool { return byOCCM(c.service) }) {
		id := c.service.Annotations[model.AnnotationID]
		if id != "" && !slices.ContainsFunc(a.cloud.Balancers, func(b model.Balancer) bool { return b.ID == id }) {
			a.find(Collision, id, "Another cluster may have deleted it. Remove the load-balancer-id annotation to get a new one.",
				"%s names load balancer %s, which is not in the project", c, id)
		}
	}
}

func (a *auditor) leftovers() {
	for _, ip := range a.cloud.FloatingIPs {
		wanted := func(c claim) bool { return c.service.Spec.LoadBalancerIP == ip.Address }
		if owner, marked := ip.Marks().Owner(); marked {
			a.abandoned(ip.ID, "floating IP "+ip.Address, owner)
		} else if ip.ByOCCM() && ip.PortID == "" && !slices.ContainsFunc(a.services, wanted) {
			a.find(Orphan, ip.ID, "Delete it in OpenStack, unless it was kept on purpose.", "floating IP %s was made by OCCM and leads nowhere", ip.Address)
		}
	}
	for _, group := range a.cloud.Groups {
		if owner, marked := group.Marks().Owner(); marked {
			a.abandoned(group.ID, "security group "+group.Name, owner)
		}
	}
}
