package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/object"
)

// Writer changes a cluster. A Client does so for real, and a dry run has one that imagines it.
type Writer interface {
	Apply(context.Context, Write) (Written, error)
	SetManaged(context.Context, Write, *Live, fields.Managed) (*Live, error)
	Withdraw(ctx context.Context, resource object.Resource, live *Live, manager string) error
	Delete(context.Context, object.Resource, *Live, metav1.DeletionPropagation) error
	CheckCreate(context.Context, Write) error
	// Reread and Remaining see the cluster as the writes have left it.
	Reread(context.Context, object.Resource, *Live) (*Live, error)
	Remaining(context.Context, object.Resource, object.ID) (*Live, error)
	// NeedsServedKind reports whether a write has to wait until the object's kind is served.
	NeedsServedKind() bool
}

// Write is one request that stores an object.
type Write struct {
	Resource object.Resource
	ID       object.ID
	Body     map[string]any
	Manager  string
	// Force takes the stated fields that other managers hold. Only Apply reads it.
	Force  bool
	DryRun bool
	// Strict makes Create and Replace refuse unknown fields, as Apply always does.
	Strict bool
	View   View
}

// Written is the server's answer to a Write.
type Written struct {
	*Live
	Created  bool
	Warnings []string
}

// Apply does a server-side apply.
func (c *Client) Apply(ctx context.Context, w Write) (Written, error) {
	request := c.request(http.MethodPatch, w.Resource, w.ID.Namespace, w.ID.Name)
	if w.Force {
		request.Param("force", "true")
	}
	// An apply refuses unknown fields whatever this says. All that it spares is a second
	// parse of the body in search of repeated keys, which ours cannot have.
	request.Param("fieldValidation", metav1.FieldValidationIgnore)
	return c.send(ctx, request, string(types.ApplyYAMLPatchType), w)
}

// Create makes an object that does not exist.
func (c *Client) Create(ctx context.Context, w Write) (Written, error) {
	return c.send(ctx, c.request(http.MethodPost, w.Resource, w.ID.Namespace, ""), "application/json", w)
}

// Replace overwrites an object, guarded by the body's resourceVersion. It
// erases other managers' fields, so it is for our own records and dry runs only.
func (c *Client) Replace(ctx context.Context, w Write) (Written, error) {
	return c.send(ctx, c.request(http.MethodPut, w.Resource, w.ID.Namespace, w.ID.Name), "application/json", w)
}

// SetManaged rewrites who owns an object's fields, if the object is still as live shows it.
func (c *Client) SetManaged(ctx context.Context, w Write, live *Live, managed fields.Managed) (*Live, error) {
	w.Body = map[string]any{"metadata": map[string]any{"resourceVersion": live.ResourceVersion, "managedFields": managed}}
	return c.Merge(ctx, w)
}

// Merge sends the body as a JSON merge patch.
func (c *Client) Merge(ctx context.Context, w Write) (*Live, error) {
	written, err := c.send(ctx, c.request(http.MethodPatch, w.Resource, w.ID.Namespace, w.ID.Name), string(types.MergePatchType), w)
	return written.Live, err
}

// SetStatus merges fields into an object's status, if the object is still as live shows it.
func (c *Client) SetStatus(ctx context.Context, w Write, live *Live, status map[string]any) (*Live, error) {
	w.Body = map[string]any{"metadata": map[string]any{"resourceVersion": live.ResourceVersion}, "status": status}
	written, err := c.send(ctx, c.request(http.MethodPatch, w.Resource, w.ID.Namespace, w.ID.Name).Suffix("status"), string(types.MergePatchType), w)
	return written.Live, err
}

func (c *Client) send(ctx context.Context, request *rest.Request, contentType string, w Write) (Written, error) {
	body, err := object.JSON(w.Body)
	if err != nil {
		return Written{}, fmt.Errorf("encoding %s: %w", w.ID, err)
	}
	request.SetHeader("Content-Type", contentType).Param("fieldManager", w.Manager).Body(body)
	if w.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	if w.Strict {
		request.Param("fieldValidation", metav1.FieldValidationStrict)
	}
	a, err := c.do(ctx, w.View.accept(request, asObject))
	if err != nil {
		return Written{}, err
	}
	live, err := decode(a.body, w.Resource, w.View)
	return Written{Live: live, Created: a.status == http.StatusCreated, Warnings: a.warnings}, err
}

// Delete deletes an object if it is the very one that live shows, at that
// resourceVersion if live has one. Finalizers may keep it for a while yet.
func (c *Client) Delete(ctx context.Context, resource object.Resource, live *Live, propagation metav1.DeletionPropagation) error {
	options := metav1.DeleteOptions{PropagationPolicy: &propagation, Preconditions: &metav1.Preconditions{UID: &live.UID}}
	if live.ResourceVersion != "" {
		options.Preconditions.ResourceVersion = &live.ResourceVersion
	}
	body, err := json.Marshal(options)
	if err != nil {
		return fmt.Errorf("encoding delete options: %w", err)
	}
	request := c.request(http.MethodDelete, resource, live.Namespace, live.Name).SetHeader("Content-Type", "application/json").Body(body)
	_, err = c.do(ctx, Metadata.accept(request, asObject))
	if apierror.IsAbsent(err, live.Name) {
		return nil
	}
	return err
}

// Withdraw applies nothing, which removes the fields that only this manager stated.
func (c *Client) Withdraw(ctx context.Context, resource object.Resource, live *Live, manager string) error {
	metadata := map[string]any{"name": live.Name, "uid": string(live.UID), "resourceVersion": live.ResourceVersion}
	body := map[string]any{"apiVersion": resource.GroupVersion().String(), "kind": resource.Kind, "metadata": metadata}
	_, err := c.Apply(ctx, Write{Resource: resource, ID: resource.ID(live.Namespace, live.Name), Body: body, Manager: manager})
	return err
}

// CheckCreate has the server check a creation. It validates and admits before it notices that the name is taken.
func (c *Client) CheckCreate(ctx context.Context, w Write) error {
	w.DryRun, w.Strict = true, true
	_, err := c.Create(ctx, w)
	if apierror.Is(err, apierror.AlreadyExists) {
		return nil
	}
	return err
}

// Reread returns the whole of an object, or nil if it has gone.
func (c *Client) Reread(ctx context.Context, resource object.Resource, live *Live) (*Live, error) {
	return c.Get(ctx, resource, resource.ID(live.Namespace, live.Name), Full)
}

// Remaining returns what is left after a Delete, or nil.
func (c *Client) Remaining(ctx context.Context, resource object.Resource, id object.ID) (*Live, error) {
	return c.Get(ctx, resource, id, Metadata)
}

// NeedsServedKind implements Writer.
func (c *Client) NeedsServedKind() bool { return true }
