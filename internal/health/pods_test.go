package health

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestOnlyPodsOfThePresentTemplateCount(t *testing.T) {
	const deployment, daemonSet = "kind: Deployment, spec: {replicas: 3}, status: {observedGeneration: 2, ", "kind: DaemonSet, status: {observedGeneration: 2, desiredNumberScheduled: 3, "
	for text, want := range map[string]Pods{
		deployment + "replicas: 3, updatedReplicas: 3, availableReplicas: 2}":                                      {Wanted: 3, Ready: 2},
		deployment + "replicas: 6, updatedReplicas: 3, availableReplicas: 3}":                                      {Wanted: 3},
		daemonSet + "updatedNumberScheduled: 1, numberAvailable: 2}":                                               {Wanted: 3, Ready: 1},
		daemonSet + "numberAvailable: 3}, spec: {updateStrategy: {type: OnDelete}}":                                {Wanted: 3, Ready: 3, Manual: true},
		"kind: Deployment, status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}": {Wanted: 1},
	} {
		live := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: apps/v1, metadata: {generation: 2}, "+text+"}"), live); err != nil {
			t.Fatal(err)
		}
		if got := PodsOf(live); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}
