package controller

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/internal/octavia/cloud"
	"garboard.dev/garboard/internal/octavia/kube"
	"garboard.dev/garboard/internal/octavia/model"
)

// pass is one look at one Service. It takes the steps that can be taken now, and never waits.
type pass struct {
	*reconciler
	*memory
	service *corev1.Service
	owner   model.Owner
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	service := &corev1.Service{}
	err := r.kube.Get(ctx, request.NamespacedName, service)
	var again time.Duration
	if err == nil {
		p := &pass{r, r.recall(service), service, model.OwnerFor(r.ClusterID, service)}
		again, err = p.run(ctx)
	}
	switch {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: soon}, nil // The cache is behind.
	case client.IgnoreNotFound(err) != nil:
		return reconcile.Result{}, err
	case again == 0 || err != nil:
		r.forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: wait.Jitter(again, 0.1)}, nil
}

// run returns when to look again, or 0 for a Service that is no concern of ours.
func (p *pass) run(ctx context.Context) (time.Duration, error) {
	s := p.service
	live := s.DeletionTimestamp == nil && s.Spec.Type == corev1.ServiceTypeLoadBalancer
	switch held := slices.Contains(s.Finalizers, model.Finalizer); {
	case live && model.Classless(s) && (!p.DefaultClass || model.HeldByOCCM(s)):
		notices := p.leftToOCCM(ctx, held)
		if held {
			return p.Resync, p.report(ctx, &model.Decision{Blocks: notices}, nil)
		}
		p.announce(ctx, notices)
		return p.Resync, nil
	case live && (model.Classless(s) || *s.Spec.LoadBalancerClass == model.Class):
		return p.ensure(ctx)
	case held && s.DeletionTimestamp != nil:
		return p.remove(ctx, "Service "+p.owner.Name+" is being deleted")
	case held:
		return p.remove(ctx, "Service "+p.owner.Name+" has changed its type or class")
	}
	return 0, nil
}

func (p *pass) ensure(ctx context.Context) (time.Duration, error) {
	// The finalizer comes first, so that nothing is made that could outlive the Service.
	if err := kube.Patch(ctx, p.kube, p.service, func(s *corev1.Service) { controllerutil.AddFinalizer(s, model.Finalizer) }); err != nil {
		return 0, err
	}
	custody, err := p.custody(ctx)
	if err != nil {
		return 0, err
	}
	spec, seen, err := p.observe(ctx, custody.Nodes)
	if err != nil {
		return p.cannotSee(ctx, err)
	}
	d := model.Next(spec, seen, custody)
	if slices.Contains(p.service.Finalizers, model.OCCMFinalizer) {
		d.Warnings = append(d.Warnings, model.Noticef(model.ReasonUnprotected,
			"the Service has OCCM's finalizer %s, so on its deletion OCCM would delete any load balancer of its name. Remove that finalizer", model.OCCMFinalizer))
	}
	again := p.carryOut(ctx, &d)
	var ingress []corev1.LoadBalancerIngress
	// Trouble with one port or with the security group does not hide an address that the rest answers on.
	if d.Address != "" && (d.Settled() || p.failures >= persistent && len(seen.Serving().Members()) > 0) {
		ingress = append(ingress, spec.Ingress(d.Address))
		err = kube.Patch(ctx, p.kube, p.service, func(s *corev1.Service) {
			kube.Annotate(s, model.AnnotationAddress, d.Address)
			if d.Settled() {
				delete(s.Annotations, model.AnnotationReclaim) // Left there, it would let the next clone in.
			}
		})
	}
	if err != nil {
		return 0, err
	}
	return again, p.report(ctx, &d, ingress)
}

func (p *pass) custody(ctx context.Context) (model.Custody, error) {
	nodes, err := kube.Nodes(ctx, p.kube)
	return model.Custody{Nodes: nodes, Trusted: p.trusted, Reclaim: []string{p.service.Annotations[model.AnnotationReclaim]}}, err
}

func (p *pass) observe(ctx context.Context, nodes []model.Node) (*model.Spec, *model.Observed, error) {
	found, err := p.Cloud.Owned(ctx, p.owner)
	if err != nil {
		return nil, nil, err
	}
	env := model.Env{Cluster: p.ClusterID, Defaults: p.Defaults, Minor: p.Cloud.Minor, Nodes: nodes}
	if b := found.Serving(); b != nil {
		env.Provider = b.Provider
	}
	spec := model.Want(p.service, env)
	seen, err := p.Cloud.Surround(ctx, spec, found)
	return spec, seen, err
}

func (p *pass) cannotSee(ctx context.Context, err error) (time.Duration, error) {
	if ctx.Err() != nil {
		return soon, nil // The controller is stopping.
	}
	d := model.Decision{Blocks: []model.Notice{cloud.Explain(err)}}
	p.trouble = d.Blocks
	return p.backOff(), p.report(ctx, &d, nil)
}

func (p *pass) remove(ctx context.Context, why string) (time.Duration, error) {
	custody, err := p.custody(ctx)
	if err != nil {
		return 0, err
	}
	found, err := p.Cloud.Owned(ctx, p.owner)
	if err != nil {
		return p.cannotSee(ctx, err)
	}
	d := model.Teardown(p.owner, found, custody, model.RemovalOf(p.service, &p.Defaults), why)
	if again := p.carryOut(ctx, &d); !d.Settled() || len(d.Blocks) > 0 {
		return again, p.report(ctx, &d, nil)
	}
	if err := p.clearStatus(ctx); err != nil {
		return 0, err
	}
	p.announce(ctx, d.Warnings)
	p.events.Eventf(p.service, nil, corev1.EventTypeNormal, "Deleted", "Delete", "the load balancer is gone")
	return 0, kube.Patch(ctx, p.kube, p.service, func(s *corev1.Service) {
		controllerutil.RemoveFinalizer(s, model.Finalizer)
		for _, key := range []string{model.AnnotationAddress, model.AnnotationReclaim, model.AnnotationAdoptedFrom} {
			delete(s.Annotations, key)
		}
	})
}

// carryOut takes a decision's steps, adds their failures to it, and returns when to look again.
func (p *pass) carryOut(ctx context.Context, d *model.Decision) time.Duration {
	p.trusted = d.Trusted
	var taken []model.Step
	p.Cloud.Take(ctx, d.Steps, func(o cloud.Outcome) {
		p.record(ctx, o)
		switch {
		case o.Err == nil:
			taken = append(taken, o.Step)
		case !cloud.Stale(o.Err) && ctx.Err() == nil:
			d.Blocks = append(d.Blocks, cloud.Explain(o.Err))
		}
	})
	return p.pace(d, taken, p.Resync)
}

// record logs every change, and every attempt at one, with its reason.
func (p *pass) record(ctx context.Context, o cloud.Outcome) {
	logger := log.FromContext(ctx).WithValues("verb", o.Verb, "kind", o.Kind, "id", o.Target.ID, "reason", o.Why)
	if o.Err != nil {
		logger.Error(o.Err, "failed to "+o.String())
		return
	}
	logger.Info(o.String())
	p.Metrics.changes.WithLabelValues(string(o.Verb), string(o.Kind)).Inc()
	if o.Kind == model.KindBalancer && o.Verb != model.Update {
		reason := map[model.Verb]string{model.Create: "Creating", model.Delete: "Deleting"}[o.Verb]
		p.events.Eventf(p.service, nil, corev1.EventTypeNormal, reason, "Reconcile", "%s: %s", o, o.Why)
	}
}
