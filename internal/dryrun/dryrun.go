// Package dryrun has a cluster.Writer that changes nothing.
package dryrun

import (
	"context"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

// Writer asks the server for a dry run, and merges by itself where the server
// cannot: after an imagined change of ownership, on an empty cluster, or with a webhook down.
type Writer struct {
	Client *cluster.Client
	// VerdictOnly says that nobody will see the changes, so an object is read only to merge into it.
	VerdictOnly bool

	objects parallel.Memo[object.ID, *Object]
}

// Object is one object as the Writer imagines it. Only one goroutine at a time may use it.
type Object struct {
	// Live is nil for an object that is absent or deleted.
	Live *cluster.Live
	// Local rules the server out from the start.
	Local bool
	// Unchecked is why the server could not check a write, if it could not.
	Unchecked error

	// diverged says that the server's object is not Live, so its dry run would mislead.
	diverged bool
}

// Object returns the one with that identity, which the caller may set up before a write.
func (v *Writer) Object(id object.ID) *Object {
	return v.objects.Get(id, func() *Object { return &Object{} })
}

// Apply implements cluster.Writer.
func (v *Writer) Apply(ctx context.Context, w cluster.Write) (cluster.Written, error) {
	o := v.Object(w.ID)
	w.DryRun = true
	w.View = cluster.Full
	if !o.diverged && !o.Local {
		written, err := v.Client.Apply(ctx, w)
		if err == nil || !apierror.Unverifiable(err) {
			return written, err
		}
		o.Unchecked = err
	}
	if o.Live == nil {
		return cluster.Written{Live: &cluster.Live{Content: w.Body}, Created: true}, nil
	}
	whole, err := v.whole(ctx, w.Resource, o.Live)
	if err != nil {
		return cluster.Written{}, err
	}
	live := maps.Clone(whole.Content)
	live["apiVersion"] = w.Body["apiVersion"]
	merged, err := fields.Merge(live, w.Body, w.Manager, w.Force)
	if apierror.Is(err, apierror.FieldConflict) {
		return cluster.Written{}, err
	}
	if err != nil {
		return cluster.Written{}, apierrors.NewBadRequest(err.Error()) // As the server would answer.
	}
	if o.Unchecked == nil && !o.Local {
		// The server can still default and check the result.
		w.Body = merged
		written, err := v.Client.Replace(ctx, w)
		if err == nil || !apierror.Unverifiable(err) {
			return written, err
		}
		o.Unchecked = err
	}
	return cluster.Written{Live: &cluster.Live{ObjectMeta: whole.ObjectMeta, Content: merged}}, nil
}

// SetManaged implements cluster.Writer.
func (v *Writer) SetManaged(ctx context.Context, w cluster.Write, live *cluster.Live, managed fields.Managed) (*cluster.Live, error) {
	live, err := v.whole(ctx, w.Resource, live)
	if err != nil {
		return nil, err
	}
	changed := *live
	changed.ManagedFields = managed
	changed.Content = runtime.DeepCopyJSON(live.Content)
	changed.Unstructured().SetManagedFields(managed)
	v.diverge(w.ID, &changed)
	return &changed, nil
}

// Delete implements cluster.Writer.
func (v *Writer) Delete(_ context.Context, resource object.Resource, live *cluster.Live, _ metav1.DeletionPropagation) error {
	v.diverge(resource.ID(live.Namespace, live.Name), nil)
	return nil
}

func (v *Writer) diverge(id object.ID, live *cluster.Live) {
	o := v.Object(id)
	o.Live = live
	o.diverged = true
}

// CheckCreate takes what the server cannot check for sound.
func (v *Writer) CheckCreate(ctx context.Context, w cluster.Write) error {
	if err := v.Client.CheckCreate(ctx, w); err != nil && !apierror.Unverifiable(err) {
		return err
	}
	return nil
}

// Reread keeps the ownership that has only been imagined.
func (v *Writer) Reread(ctx context.Context, resource object.Resource, live *cluster.Live) (*cluster.Live, error) {
	if live.Content != nil {
		return live, nil
	}
	return v.Client.Reread(ctx, resource, live)
}

// whole fails as a write would if the object has gone, or has been replaced.
func (v *Writer) whole(ctx context.Context, resource object.Resource, live *cluster.Live) (*cluster.Live, error) {
	whole, err := v.Reread(ctx, resource, live)
	if err == nil && (whole == nil || whole.UID != live.UID) {
		err = apierrors.NewConflict(schema.GroupResource{Group: resource.Group, Resource: resource.Plural}, live.Name, errors.New("it has gone since it was read"))
	}
	return whole, err
}

// Withdraw has nothing to show: the object stays.
func (v *Writer) Withdraw(context.Context, object.Resource, *cluster.Live, string) error { return nil }

// Remaining is nothing, since no finalizer holds up an imagined deletion.
func (v *Writer) Remaining(context.Context, object.Resource, object.ID) (*cluster.Live, error) {
	return nil, nil //nolint:nilnil // Absence is an answer.
}

// NeedsServedKind is false, so that a diff on an empty cluster shows custom resources too.
func (v *Writer) NeedsServedKind() bool { return false }
