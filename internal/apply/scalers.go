package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/work"
)

// Scalers finds out whose an object's replicas are.
type Scalers struct {
	State *work.State
	Read  *cluster.Reader
}

// scaling says whether an object's replicas are someone else's to set.
type scaling struct {
	scaled bool
	// note explains that, where no autoscaler object does.
	note string
}

// of looks for whoever scales a live object.
func (s Scalers) of(ctx context.Context, resource object.Resource, live *cluster.Live) (scaling, error) {
	id := resource.ID(live.Namespace, live.Name)
	if s.planned(id) {
		return scaling{scaled: true}, nil
	}
	staying, leaving, err := s.countAutoscalers(ctx, id)
	// The mark of an autoscaler that this run prunes says nothing about the future.
	if err != nil || staying > 0 || leaving > 0 {
		return scaling{scaled: staying > 0}, err
	}
	managed := live.Managed()
	path := managed.ReplicasPath()
	if scaler := managed.Scaler(); scaler != "" {
		return scaling{scaled: true, note: fmt.Sprintf("leaves %s to %q, which scales it", path, scaler)}, nil
	}
	if len(managed) == 0 || len(managed.Holders(path)) > 0 {
		return scaling{}, nil
	}
	// A scale to zero leaves no name behind: the server reads it as the field's removal.
	live, err = s.Read.Client.Get(ctx, resource, id, cluster.Full)
	if err != nil || live == nil || !slices.Equal(path.Values(live.Content), []any{int64(0)}) {
		return scaling{}, err
	}
	return scaling{scaled: true, note: "it has been scaled to zero, and stays so (kubectl scale starts it again)"}, nil
}

// planned reports whether the run holds an autoscaler for an object.
func (s Scalers) planned(id object.ID) bool {
	return slices.ContainsFunc(s.State.Items, func(it *work.Item) bool {
		return (it.ID.Is(object.Autoscaler) || it.ID.Is(object.ScaledObject)) && it.ID.Namespace == id.Namespace && scales(it.Content(), id)
	})
}

// countAutoscalers counts those in the cluster that target an object, by whether this run prunes them.
func (s Scalers) countAutoscalers(ctx context.Context, id object.ID) (staying, leaving int, _ error) {
	doomedOwner := func(owner metav1.OwnerReference) bool {
		return s.State.Doomed(object.ScaledObject.ID(id.Namespace, owner.Name))
	}
	for _, kind := range []object.Kind{object.Autoscaler, object.ScaledObject} {
		if _, served := s.Read.Kinds.Find(kind.GroupKind()); !served || id.Namespace == "" {
			continue
		}
		autoscalers, err := s.Read.List(ctx, kind, id.Namespace, "")
		switch {
		case err == nil:
		case !apierror.Is(err, apierror.Forbidden):
			return 0, 0, err
		case kind == object.Autoscaler:
			s.State.Warn(diag.Problem{Message: "this identity may not list autoscalers, so stated replicas are applied as they are"})
		}
		for _, live := range autoscalers {
			switch {
			case !scales(live.Content, id):
			case s.State.Doomed(kind.ID(live.Namespace, live.Name)) || slices.ContainsFunc(live.OwnerReferences, doomedOwner):
				leaving++
			default:
				staying++
			}
		}
	}
	return staying, leaving, nil
}

func scales(autoscaler map[string]any, id object.ID) bool {
	target := object.Map(autoscaler, "spec", "scaleTargetRef")
	// A ScaledObject may leave the kind out.
	return cmp.Or(object.String(target, "kind"), "Deployment") == id.Kind && object.String(target, "name") == id.Name
}

// OnlyCededChanged reports whether all that has happened to our fields since the last apply is a controller's right:
// it has filled a placeholder, or set the replicas. That is no drift, and needs no write.
func (s Scalers) OnlyCededChanged(ctx context.Context, o *outcome.Object, entry inventory.Entry, resource object.Resource, live *cluster.Live) bool {
	manager := object.Manager(o.Addon)
	managed := live.Managed().Without(manager, entry.OncePaths())
	if entry.Placeholders != "" {
		return managed.Fingerprint(manager, recordedPlaceholders(entry)...) == entry.Fields
	}
	if managed.Fingerprint(manager, managed.ReplicasPath()) != entry.Fields {
		return false
	}
	found, _ := s.of(ctx, resource, live) // It then counts as drift, and the repair meets the error again.
	if found.note != "" {
		o.Note(found.note)
	}
	return found.scaled
}
