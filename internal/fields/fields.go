// Package fields reads and rewrites managedFields: who owns what, whether that
// has changed, and how ownership must move for an apply to converge.
// It does no I/O, and reads the clock only to date an entry that it adds.
package fields

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/phrase"
)

// Managed is an object's managedFields.
type Managed []metav1.ManagedFieldsEntry

func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 == nil || set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return fieldpath.NewSet()
	}
	return set
}

func applies(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func (m Managed) index(manager string) int {
	return slices.IndexFunc(m, func(e metav1.ManagedFieldsEntry) bool { return applies(e, manager) })
}

func (m Managed) owned(manager string) *fieldpath.Set {
	if i := m.index(manager); i >= 0 {
		return setOf(m[i])
	}
	return fieldpath.NewSet()
}

// Has reports whether manager has applied the object and still owns some of it.
func (m Managed) Has(manager string) bool { return m.index(manager) >= 0 }

func (m Managed) Owns(manager string, path object.Path) bool {
	return slices.ContainsFunc(paths(m.owned(manager)), path.Covers)
}

// Holders names the managers that own the field at path, a part of it, or an atomic value around it.
func (m Managed) Holders(path object.Path) []string {
	overlaps := func(leaf object.Path) bool { return path.Covers(leaf) || (leaf.Covers(path) && !isOpenMap(leaf)) }
	var holders []string
	for _, entry := range m {
		if slices.ContainsFunc(paths(asData(setOf(entry)).Leaves()), overlaps) {
			holders = append(holders, entry.Manager)
		}
	}
	return holders
}

// WritersIn names the managers whose last write was in an API version.
func (m Managed) WritersIn(apiVersion string) []string {
	var writers []string
	for _, entry := range m {
		if entry.APIVersion == apiVersion {
			writers = append(writers, entry.Manager)
		}
	}
	return writers
}

// Addons lists the add-ons that own fields of the object.
func (m Managed) Addons() []string {
	var addons []string
	for _, entry := range m {
		if addon, ours := object.AddonOf(entry.Manager); ours && applies(entry, entry.Manager) {
			addons = append(addons, addon)
		}
	}
	return addons
}

// OnlyOurs reports whether no one but Garboard has written more than status.
func (m Managed) OnlyOurs() bool {
	return !slices.ContainsFunc(m, func(e metav1.ManagedFieldsEntry) bool {
		_, ours := object.AddonOf(e.Manager)
		return !ours && e.Subresource == ""
	})
}

// CreatedByAnother reports whether someone else wrote the object in the second
// of its creation, and before manager did.
func (m Managed) CreatedByAnother(manager string, created metav1.Time) bool {
	i := m.index(manager)
	return i < 0 || slices.ContainsFunc(m, func(e metav1.ManagedFieldsEntry) bool {
		_, ours := object.AddonOf(e.Manager)
		return !ours && e.Subresource == "" && e.Time.Before(m[i].Time) && !created.Before(e.Time)
	})
}

// Fingerprint identifies the set of fields that manager owns. The server takes
// a field out of that set when anyone else changes or removes it, so an equal
// fingerprint means that our fields still hold our values. With ceded
// fields, none of which may lie in a list, it is the one from before others wrote those.
//
// Inventories store it: its method may change only with their format.
func (m Managed) Fingerprint(manager string, ceded ...object.Path) string {
	theirs := fieldpath.NewSet()
	for _, path := range ceded {
		elements := make(fieldpath.Path, len(path))
		for i, step := range path {
			elements[i] = fieldpath.FieldNameElement(step.Field)
		}
		theirs.Insert(elements)
	}
	owned := m.owned(manager)
	if !theirs.Empty() {
		owned = owned.Union(theirs)
	}
	lines := phrase.Strings(paths(owned))
	// Applying stringData changes a Secret's data without moving its ownership.
	for _, entry := range m {
		hasStringData := entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:stringData"`))
		if hasStringData && entry.Time != nil && !dataKeys(setOf(entry)).Intersection(owned).Difference(theirs).Empty() {
			lines = append(lines, entry.Manager+entry.Time.UTC().Format(time.RFC3339))
		}
	}
	slices.Sort(lines)
	sum := sha256.Sum256(fmt.Append(nil, lines))
	return hex.EncodeToString(sum[:8])
}

// asData adds, for each stringData key in set, the data key that it became.
func asData(set *fieldpath.Set) *fieldpath.Set {
	out := set.Copy()
	for path := range set.All() {
		if len(path) == 2 && path[0].FieldName != nil && *path[0].FieldName == "stringData" {
			out.Insert(append(fieldpath.MakePathOrDie("data"), path[1]))
		}
	}
	return out
}

// dataKeys returns the data keys that set holds through stringData alone.
func dataKeys(set *fieldpath.Set) *fieldpath.Set { return asData(set).Difference(set) }

func paths(set *fieldpath.Set) []object.Path {
	var out []object.Path
	for path := range set.All() {
		out = append(out, convert(path))
	}
	return out
}

func convert(path fieldpath.Path) object.Path {
	out := make(object.Path, len(path))
	for i, element := range path {
		switch {
		case element.FieldName != nil:
			out[i].Field = *element.FieldName
		case element.Key != nil:
			out[i].Keys = map[string]string{}
			for _, key := range *element.Key {
				out[i].Keys[key.Name] = fmt.Sprint(key.Value.Unstructured())
			}
		case element.Value != nil:
			out[i].Keys = map[string]string{object.SetItem: fmt.Sprint((*element.Value).Unstructured())}
		}
	}
	return out
}

// outermost drops each path that lies below another, and our own marks.
func outermost(all []object.Path) []object.Path {
	return slices.DeleteFunc(slices.Clone(all), func(path object.Path) bool {
		return path[len(path)-1].Field == object.AnnotationDigest ||
			slices.ContainsFunc(all, func(other object.Path) bool { return len(other) < len(path) && other.Covers(path) })
	})
}

// stated lists what a set really holds: leaves and whole list items, without
// the enclosing mappings that an update owns by having been first.
func stated(set *fieldpath.Set) []object.Path {
	leaves := set.Leaves()
	for path := range set.All() {
		if path[len(path)-1].Key != nil {
			leaves.Insert(path)
		}
	}
	return outermost(paths(leaves))
}

// Without returns m as if manager had never owned some fields.
func (m Managed) Without(manager string, roots []object.Path) Managed {
	if len(roots) == 0 {
		return m
	}
	rest, _ := m.Release(manager, roots)
	return rest
}
