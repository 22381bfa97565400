package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"garboard.dev/garboard/internal/octavia/audit"
	"garboard.dev/garboard/internal/octavia/model"
)

// Orphan is what is left of a Service that this cluster no longer has.
type Orphan struct {
	Owner model.Owner
	// Resources describes each thing that would go.
	Resources []string
	// Refusal says why it must stay, if so.
	Refusal error
	// Stays says why a part of it would be left when the rest has gone.
	Stays []string
}

const orphaned = "its Service no longer exists"

// Orphans finds this cluster's. reclaim lists load balancers that may go although they serve none of its nodes.
func (a *Admin) Orphans(ctx context.Context, reclaim []string) ([]Orphan, error) {
	// The cloud is read first, so that a Service made meanwhile cannot seem to be missing.
	all, err := a.Cloud.Everything(ctx)
	if err != nil {
		return nil, err
	}
	cluster, err := ReadCluster(ctx, a.Kube, a.ClusterID)
	if err != nil {
		return nil, err
	}
	var orphans []Orphan
	byService := all.ByService(cluster.ID)
	for _, uid := range slices.Sorted(maps.Keys(byService)) {
		owner, found := byService[uid].Owner, &byService[uid].Resources
		if wanted(&cluster, owner) {
			continue
		}
		d := a.decide(owner, found, &cluster, reclaim)
		orphan := Orphan{Owner: owner, Resources: found.Describe()}
		switch {
		case len(d.Blocks) > 0:
			orphan.Refusal = d.Blocks[0]
		case d.Waiting != "":
			orphan.Refusal = errors.New(d.Waiting + ". Try again later")
		default:
			for _, warning := range d.Warnings {
				orphan.Stays = append(orphan.Stays, warning.Message)
			}
		}
		orphans = append(orphans, orphan)
	}
	return orphans, nil
}

func wanted(cluster *audit.Cluster, owner model.Owner) bool {
	return slices.ContainsFunc(cluster.Services, func(s corev1.Service) bool { return audit.Holds(&s, owner) })
}

func (a *Admin) decide(owner model.Owner, found *model.Resources, cluster *audit.Cluster, reclaim []string) model.Decision {
	d := model.Teardown(owner, found, model.Custody{Nodes: cluster.Nodes, Reclaim: reclaim}, model.RemovalOfOrphan(found, &a.Defaults), orphaned)
	for i, block := range d.Blocks {
		if block.Reason == model.ReasonCloned {
			d.Blocks[i].Message = fmt.Sprintf("its load balancer serves no running node of this cluster, so it may belong to a cluster that this one is a clone of, or the reverse. "+
				"If you are sure that it does not, pass --reclaim %s", found.Serving().ID)
		}
	}
	if d.Settled() {
		// What a Service's deletion may leave with a warning is still an orphan, so gc is not done.
		d.Blocks = append(d.Blocks, d.Warnings...)
	}
	return d
}

// Collect removes an orphan. It reads everything again, because the question to the operator may have stood for long.
func (a *Admin) Collect(ctx context.Context, owner model.Owner, reclaim []string) error {
	return a.drive(ctx, func() (d model.Decision, err error) {
		found, err := a.Cloud.Owned(ctx, owner)
		if err != nil {
			return d, err
		}
		cluster, err := ReadCluster(ctx, a.Kube, a.ClusterID)
		if err != nil {
			return d, err
		} else if wanted(&cluster, owner) {
			return d, errors.New("its Service asks for a load balancer again")
		}
		return a.decide(owner, found, &cluster, reclaim), nil
	})
}
