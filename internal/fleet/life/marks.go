package life

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/internal/member"
)

const (
	// upgradeHook keeps Cluster API from starting an upgrade. Its value is the last version that was let through, if that is known.
	upgradeHook = member.AnnotationUpgradeHook
	// machineHook keeps Cluster API from deleting a Machine's infrastructure.
	machineHook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/garboard"
	// annotationTimeout says on a Cluster that its Machines have machineHook, and for how long they wait.
	// The bindings could not: they go as soon as the Cluster is being deleted.
	annotationTimeout = "garboard.dev/delete-load-balancers"
	// annotationBegun is when that wait began.
	annotationBegun = "garboard.dev/delete-load-balancers-since"
)

// ReleaseCommand does by hand what Release does.
const ReleaseCommand = "kubectl annotate -A --all machines.cluster.x-k8s.io,clusters.cluster.x-k8s.io " + machineHook + "- " + upgradeHook + "- " + annotationTimeout + "-"

func machineKind() schema.GroupKind {
	return schema.GroupKind{Group: member.ClusterKind().Group, Kind: "Machine"}
}

func noMarks() map[string]*string {
	return map[string]*string{machineHook: nil, upgradeHook: nil, annotationTimeout: nil, annotationBegun: nil}
}

// Release takes every hook off a management cluster that has no controller any more. It counts the objects that had one.
func Release(ctx context.Context, api client.Client) (released int, failures error) {
	for _, kind := range []schema.GroupKind{machineKind(), member.ClusterKind()} {
		all, _, err := member.List(ctx, api, kind, "")
		failures = errors.Join(failures, err)
		for _, o := range all {
			bare, differs := withAnnotations(o, noMarks())
			if !differs {
				continue
			}
			if err := api.Patch(ctx, bare, client.MergeFrom(o)); client.IgnoreNotFound(err) != nil {
				failures = errors.Join(failures, fmt.Errorf("%s %s: %w", kind.Kind, client.ObjectKeyFromObject(o), err))
				continue
			}
			released++
		}
	}
	return released, failures
}

// withAnnotations returns a changed copy, unless there is nothing to change.
func withAnnotations(o *unstructured.Unstructured, changes map[string]*string) (changed *unstructured.Unstructured, differs bool) {
	// An empty map stays: to remove it would patch away what others have added, and what a cache has dropped.
	annotations := map[string]string{}
	maps.Copy(annotations, o.GetAnnotations())
	for key, value := range changes {
		if value == nil {
			delete(annotations, key)
		} else {
			annotations[key] = *value
		}
	}
	if maps.Equal(annotations, o.GetAnnotations()) {
		return o, false
	}
	changed = o.DeepCopy()
	changed.SetAnnotations(annotations)
	return changed, true
}
