package plan

import (
	"garboard.dev/garboard/internal/object"
)

// orderBackends puts what sends the API server to a Service after that
// Service's objects. It never waits for them to be ready: on day 0 every pod
// waits for the CNI, and many backends need their registration to exist first.
func (g *graph) orderBackends() {
	for _, s := range g.byKind[object.APIService] {
		g.afterBackend(s, object.Map(s.Content(), "spec", "service"), Applied)
	}
	for _, s := range g.Steps {
		if crd := g.crds[s.ID.GroupKind()]; crd != nil {
			g.afterBackend(s, object.Map(crd.Content(), "spec", "conversion", "webhook", "clientConfig", "service"), Settled)
		}
	}
}

func (g *graph) afterBackend(s *Step, serviceRef map[string]any, need Need) {
	service := g.byID[ServiceOf(serviceRef)]
	if service == nil {
		return
	}
	backend := []*Step{service}
	for _, kind := range Workloads() {
		for _, workload := range g.byKind[kind] {
			if workload.ID.Namespace == service.ID.Namespace && Selects(service.Content(), kind, workload.Content()) {
				backend = append(backend, workload)
				for _, edge := range workload.Needs {
					if edge.Need == Settled {
						backend = append(backend, edge.On)
					}
				}
			}
		}
	}
	for _, on := range backend {
		g.link(s, Edge{On: on, Need: need, Reason: "part of its backend", OnCreate: true})
	}
}

// ServiceOf reads the reference by which a webhook or APIService names its Service.
func ServiceOf(ref map[string]any) object.ID {
	return object.Service.ID(object.String(ref, "namespace"), object.String(ref, "name"))
}

// Workloads lists the kinds that can stand behind a Service.
func Workloads() []object.Kind {
	return []object.Kind{object.Deployment, object.DaemonSet, object.StatefulSet, object.Pod}
}

// Selects reports whether a Service's selector picks a workload's pods.
func Selects(service map[string]any, kind object.Kind, workload map[string]any) bool {
	spec := object.PodSpecPath(kind)
	labels := object.Map(workload, below(spec[:len(spec)-1], "metadata", "labels")...)
	selector := object.Map(service, "spec", "selector")
	for key := range selector {
		if !object.Has(labels, key) || object.String(labels, key) != object.String(selector, key) {
			return false
		}
	}
	return len(selector) > 0
}
