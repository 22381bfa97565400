package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/phrase"
)

// contents says why deleting a Namespace or a CRD would destroy more than
// itself. It is empty if nothing would be lost, and for any other kind.
func (p *pass) contents(ctx context.Context, id object.ID, live *cluster.Live) (string, *hold) {
	var queries []cluster.Query
	var holds func(object.ID) bool
	switch id.Type() {
	case object.Namespace:
		if failed := p.kinds.Failed(); len(failed) > 0 {
			return fmt.Sprintf("its contents cannot be listed: the API %s does not answer", failed[0]), nil
		}
		for _, resource := range p.kinds.InNamespaces() {
			if resource.Kind != "Event" {
				queries = append(queries, cluster.Query{Resource: resource, Namespace: id.Name})
			}
		}
		holds = func(other object.ID) bool { return other.Namespace == id.Name }
	case object.CRD:
		kind := object.DefinedBy(live.Content).GroupKind()
		resource, served := p.kinds.Find(kind)
		if !served {
			return "its objects cannot be listed: no version is served", nil
		}
		queries = []cluster.Query{{Resource: resource}}
		holds = func(other object.ID) bool { return other.GroupKind() == kind }
	default:
		return "", nil
	}
	for _, s := range p.plan.Steps {
		if holds(s.ID) {
			return fmt.Sprintf("it holds %s, which add-on %s wants", s.ID, s.Addon), nil
		}
	}

	found, err := p.listAll(ctx, queries)
	if err != nil {
		if h := p.explain(ctx, &task{}, err); h.standing == early {
			return "", h
		}
		return "its contents cannot be listed: " + p.hider.message(object.ID{}, cluster.Classify(err)), nil
	}
	var left []string
	for _, id := range p.survivors(found) {
		left = append(left, id.String())
	}
	if len(left) > 0 {
		return "it holds " + phrase.Some(left, 1), nil
	}
	return "", nil
}

func (p *pass) listAll(ctx context.Context, queries []cluster.Query) (map[object.ID]*cluster.Live, error) {
	var mu sync.Mutex
	var failure error
	found := map[object.ID]*cluster.Live{}
	each(queries, func(query cluster.Query) {
		list, err := p.client.List(ctx, query)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failure = err
		}
		for _, live := range list {
			found[query.Resource.ID(live.Namespace, live.Name)] = live
		}
	})
	return found, failure
}

// survivors lists what would stay if the container did: not what the cluster
// puts in every Namespace, nor what goes anyway with an owner that this run deleted.
func (p *pass) survivors(found map[object.ID]*cluster.Live) []object.ID {
	byUID := map[types.UID]*cluster.Live{}
	for _, live := range found {
		byUID[live.UID] = live
	}
	var going func(uid types.UID, depth int) bool
	going = func(uid types.UID, depth int) bool {
		live := byUID[uid]
		if p.removed[uid] || live == nil || depth > len(found) {
			return p.removed[uid]
		}
		owners := live.OwnerReferences
		return len(owners) > 0 && !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return !going(o.UID, depth+1) })
	}
	var left []object.ID
	for id, live := range found {
		service := found[object.Service.ID(id.Namespace, id.Name)]
		endpoints := id.Kind == "Endpoints" && service != nil && p.removed[service.UID]
		if !automatic(id) && !going(live.UID, 0) && !live.Terminating() && !endpoints {
			left = append(left, id)
		}
	}
	slices.SortFunc(left, object.ID.Compare)
	return left
}

func automatic(id object.ID) bool {
	switch id.Type() {
	case object.ServiceAccount:
		return id.Name == "default"
	case object.ConfigMap:
		return id.Name == "kube-root-ca.crt" || id.Name == "openshift-service-ca.crt"
	}
	return false
}
