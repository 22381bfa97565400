package crd

import (
	"maps"
	"slices"

	"garboard.dev/garboard/internal/object"
)

// Drop is a field or a version that a CRD has, and would not have after a change.
type Drop struct {
	// Name is the version, or the field's path in the schema. In a path, * stands for the keys that the schema does not list.
	Name string
	// Version is the one at which objects show the field, or the one that goes.
	Version string
	// Stored says that any object may be stored in Version. Otherwise only those that were written in it are concerned.
	Stored bool

	// route leads from the root to the field. It is empty for a version.
	route []step
}

// step goes down to one key, to every item of a list, or to the keys that a schema does not list.
type step struct {
	kind   stepKind
	key    string
	listed []string
	// to is the old schema of what it reaches.
	to node
}

type stepKind int

const (
	toKey stepKind = iota
	toItems
	toUnlisted
)

func (d Drop) IsVersion() bool { return len(d.route) == 0 }

// Drops compares a live CRD with the manifest that is to replace it.
func Drops(live, next map[string]any) []Drop {
	var drops []Drop
	oldStorage, storage := StorageVersion(live), StorageVersion(next)
	converts := object.String(next, "spec", "conversion", "strategy") == "Webhook"
	for _, old := range object.Maps(live, "spec", "versions") {
		name := object.String(old, "name")
		stored := slices.Contains(object.Strings(live, "status", "storedVersions"), name)
		served := object.Bool(old, "served")
		kept := Version(next, name)
		if kept == nil && stored {
			drops = append(drops, Drop{Name: name, Version: name, Stored: true})
		} else if served && !object.Bool(kept, "served") {
			drops = append(drops, Drop{Name: name, Version: name})
		}
		if !served && !stored {
			continue
		}
		var routes [][]step
		if kept != nil {
			routes = narrowed(nil, root(live, name), root(next, name))
		}
		// With no webhook to convert it, an object is cut to the storage version's schema at its next write.
		if !converts && storage != "" && storage != name && (name == oldStorage || (stored && storage != oldStorage)) {
			routes = append(routes, narrowed(nil, root(live, name), root(next, storage))...)
		}
		for _, route := range routes {
			drops = append(drops, Drop{Name: nameOf(route), Version: name, Stored: stored, route: route})
		}
	}
	return drops
}

func StorageVersion(crd map[string]any) string {
	for _, v := range object.Maps(crd, "spec", "versions") {
		if object.Bool(v, "storage") {
			return object.String(v, "name")
		}
	}
	return ""
}

// narrowed returns the routes to what old keeps and next prunes.
func narrowed(route []step, old, next node) [][]step {
	if next.isAnything() {
		return nil
	}
	var routes [][]step
	follow := func(s step, after node, kept bool) {
		longer := append(slices.Clone(route), s)
		if kept {
			routes = append(routes, narrowed(longer, s.to, after)...)
		} else {
			routes = append(routes, longer)
		}
	}
	listed := slices.Concat(old.keys(), next.keys())
	slices.Sort(listed)
	listed = slices.Compact(listed)
	for _, key := range listed {
		if before, had := old.field(key); had {
			after, kept := next.field(key)
			follow(step{kind: toKey, key: key, to: before}, after, kept)
		}
	}
	if before, had := old.unlisted(); had {
		after, kept := next.unlisted()
		follow(step{kind: toUnlisted, listed: listed, to: before}, after, kept)
	}
	switch {
	case object.Has(old.schema, "items") || (old.open && object.Has(next.schema, "items")):
		follow(step{kind: toItems, to: old.items()}, next.items(), true)
	case old.open && !next.open && object.String(old.schema, "type") == "":
		// A value of any type may be a list, whose items now lose all their keys.
		routes = append(routes, append(slices.Clone(route), step{kind: toItems}, step{kind: toUnlisted}))
	}
	return routes
}

func nameOf(route []step) string {
	path := make(object.Path, len(route))
	for i, s := range route {
		path[i].Field = s.key
		if s.kind == toUnlisted {
			path[i].Field = "*"
		}
	}
	return path.String()
}

// FieldsIn lists the fields that an object would lose. What is there only as the old schema's default is no loss.
func (d Drop) FieldsIn(content map[string]any) []object.Path {
	return reached(nil, d.route, content)
}

func reached(at object.Path, route []step, value any) []object.Path {
	if len(route) == 0 {
		return []object.Path{at}
	}
	var found []object.Path
	s := route[0]
	enter := func(key string, inner any) {
		if inner != nil && !s.to.isDefault(inner) {
			found = append(found, reached(append(slices.Clone(at), object.Selector{Field: key}), route[1:], inner)...)
		}
	}
	mapping, _ := value.(map[string]any)
	switch s.kind {
	case toKey:
		enter(s.key, mapping[s.key])
	case toUnlisted:
		for _, key := range slices.Sorted(maps.Keys(mapping)) {
			if !slices.Contains(s.listed, key) {
				enter(key, mapping[key])
			}
		}
	case toItems:
		list, _ := value.([]any)
		for _, item := range list {
			enter("", item)
		}
	}
	return found
}
