package simulated

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// podStart is how long a workload is without ready pods after each write.
const podStart = 2 * time.Second

func (o *stored) isWorkload() bool {
	return slices.Contains([]string{"apps/deployments", "apps/daemonsets"}, o.plural)
}

func (c *cluster) startPods(o *stored) {
	if !o.isWorkload() {
		return
	}
	time.AfterFunc(podStart, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.objects[o.key] == o {
			c.setReady(o, true)
		}
	})
}

func (c *cluster) setReady(o *stored, ready bool) {
	u := &unstructured.Unstructured{}
	_ = u.UnmarshalJSON(o.full) // We encoded it.
	setStatus(u, ready)
	c.put(c.encoded(o.key, u))
}

// SetReady gives all of a cluster's workloads their pods, or takes them away.
func (s *Server) SetReady(name string, ready bool) {
	c := s.cluster(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, o := range c.objects {
		if o.isWorkload() {
			c.setReady(o, ready)
		}
	}
}

func (c *cluster) allocateAddress(u *unstructured.Unstructured) {
	spec, _ := u.Object["spec"].(map[string]any)
	if u.GetKind() == "Service" && spec["clusterIP"] == nil {
		address := fmt.Sprintf("10.96.%d.%d", 1+c.version/250, 1+c.version%250)
		spec["clusterIP"], spec["clusterIPs"] = address, []any{address}
	}
}

// setStatus does the work of the controllers. Only workloads are ever not ready.
func setStatus(u *unstructured.Unstructured, ready bool) {
	pods := json.Number("1")
	if replicas, stated, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "replicas"); stated {
		pods = json.Number(fmt.Sprint(replicas))
	}
	available := json.Number("0")
	if ready {
		available = pods
	}
	switch u.GetKind() {
	case "Deployment":
		u.Object["status"] = map[string]any{
			"observedGeneration": u.GetGeneration(), "replicas": pods, "updatedReplicas": pods, "readyReplicas": available, "availableReplicas": available,
			"conditions": []any{condition("Available", "MinimumReplicasAvailable", ready), condition("Progressing", "NewReplicaSetAvailable", true)},
		}
	case "DaemonSet":
		u.Object["status"] = map[string]any{
			"observedGeneration": u.GetGeneration(), "desiredNumberScheduled": pods, "currentNumberScheduled": pods, "updatedNumberScheduled": pods,
			"numberReady": available, "numberAvailable": available,
		}
	case "Service":
		u.Object["status"] = map[string]any{"loadBalancer": map[string]any{"ingress": []any{map[string]any{"ip": "192.0.2.1"}}}}
	case "APIService":
		u.Object["status"] = map[string]any{"conditions": []any{condition("Available", "Passed", true)}}
	case "CustomResourceDefinition":
		u.Object["status"] = map[string]any{"conditions": []any{condition("Established", "InitialNamesAccepted", true)}}
	}
}

func condition(name, reason string, holds bool) map[string]any {
	return map[string]any{"type": name, "reason": reason, "status": map[bool]string{true: "True", false: "False"}[holds]}
}
