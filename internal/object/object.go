// Package object holds a Kubernetes object, its identity, and the file and
// line it came from.
package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"garboard.dev/garboard/internal/diag"
)

// Object is one manifest. Its content holds JSON values only: map[string]any,
// []any, string, bool, int64, float64 and nil.
type Object struct {
	unstructured.Unstructured
	Pos diag.Position
	// FromCRDsFolder marks an object of a chart's crds/ folder.
	FromCRDsFolder bool
	// Literal marks values that are data from the cluster, in which nothing is a reference.
	Literal bool
	// Dollar, if set, stands in the content for each $ that is data and starts no reference, until the object is substituted.
	Dollar string

	// Locate returns the line of a field, or of its nearest ancestor that the
	// file holds, or 0. A path element is a key or a decimal list index. It
	// serves messages only, so it may be slow. It may be nil.
	Locate func(path ...string) int
}

// ID returns the identity as written, before the kind's scope is known.
func (o *Object) ID() ID {
	gvk := o.GroupVersionKind()
	return ID{Group: gvk.Group, Kind: gvk.Kind, Namespace: o.GetNamespace(), Name: o.GetName()}
}

// At returns the position of a field, or of the object if that is all that is known.
func (o *Object) At(path ...string) diag.Position {
	if o.Locate != nil {
		if line := o.Locate(path...); line > 0 {
			return diag.Position{File: o.Pos.File, Line: line}
		}
	}
	return o.Pos
}

// Copy returns an Object that shares no content with o.
func (o *Object) Copy() *Object {
	return &Object{Unstructured: *o.DeepCopy(), Pos: o.Pos, FromCRDsFolder: o.FromCRDsFolder, Locate: o.Locate}
}

// Skipped is an object of a source that is left out on purpose, and listed in the result.
type Skipped struct {
	*Object
	// Reason is a clause such as "it is a Helm test hook".
	Reason string
}
