package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/internal/object"
)

func (c checker) checkMetadata() {
	id := c.ID()
	// Names become part of a URL.
	if id.Name == "." || id.Name == ".." || strings.ContainsAny(id.Name, "/%") {
		c.fail(at("metadata", "name"), "the name is not valid", `A name may not be "." or "..", or contain "/" or "%".`)
	}
	if id.Namespace != "" && len(validation.IsDNS1123Label(id.Namespace)) > 0 {
		c.fail(at("metadata", "namespace"), "the namespace is not a valid name",
			"Use at most 63 lower-case letters, digits and hyphens.")
	}
	c.checkStringMap("labels", validation.IsValidLabelValue)
	c.checkStringMap("annotations", func(string) []string { return nil })
	if object.Has(c.Object.Object, "metadata", "labels", object.LabelInventory) {
		c.fail(at("metadata", "labels"), "this is one of Garboard's own records", "Remove it from the add-on.")
	}
}

// checkStringMap exists because apimachinery reads a map with one bad value as no map at all.
func (c checker) checkStringMap(field string, checkValue func(string) []string) {
	content := c.Object.Object
	entries := object.Map(content, "metadata", field)
	if entries == nil && object.Has(content, "metadata", field) {
		c.fail(at("metadata", field), "metadata."+field+" is not a mapping", `Write it as "key: value" lines.`)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		path := at("metadata", field, key)
		name := fmt.Sprintf("%s %q", strings.TrimSuffix(field, "s"), key)
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			c.fail(path, name+" has an invalid key", `Use an optional DNS prefix and "/", then at most 63 letters, digits, "-", "_" and ".".`)
		}
		switch value := entries[key].(type) {
		case nil:
			entries[key] = ""
			c.warn(path, name+" has no value and becomes an empty string", `Write "" or remove it.`)
		case string:
			if len(checkValue(value)) > 0 {
				c.fail(path, name+" has an invalid value", `Use at most 63 letters, digits, "-", "_" and ".".`)
			}
		default:
			c.fail(path, name+" is not a string", "Put its value in quotes.")
		}
	}
}

// stripExported removes what a server wrote into a manifest that was saved
// from a cluster. Sent back, it fails the apply or harms the object: the
// garbage collector deletes an object whose owner's UID it cannot find.
func (c checker) stripExported() {
	content := c.Object.Object
	exported := object.Has(content, "metadata", "uid") || object.Has(content, "metadata", "resourceVersion") ||
		object.Has(content, "metadata", "creationTimestamp")

	var dropped []string
	drop := func(path ...string) {
		parent := content
		if len(path) > 1 {
			parent = object.Map(content, path[:len(path)-1]...)
		}
		if object.Has(content, path...) {
			dropped = append(dropped, object.Fields(path...).String())
		}
		delete(parent, path[len(path)-1])
	}
	for _, field := range at("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "selfLink", "managedFields") {
		drop("metadata", field)
	}
	drop("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	delete(object.Map(content, "metadata", "annotations"), object.AnnotationDigest)
	delete(object.Map(content, "metadata", "annotations"), object.AnnotationMasked)
	if exported {
		drop("status")
		drop("metadata", "ownerReferences")
		drop("metadata", "annotations", "deployment.kubernetes.io/revision")
		drop("metadata", "annotations", "deprecated.daemonset.template.generation")
		drop("metadata", "annotations", "pv.kubernetes.io/bind-completed")
	}
	if exported && c.kind == object.Volume {
		drop("spec", "claimRef", "uid")
		drop("spec", "claimRef", "resourceVersion")
	}
	if exported && c.kind == object.Job && !object.Bool(content, "spec", "manualSelector") {
		drop("spec", "selector")
		for _, label := range at("controller-uid", "batch.kubernetes.io/controller-uid") {
			drop("metadata", "labels", label)
			drop("spec", "template", "metadata", "labels", label)
		}
	}
	for _, field := range at("labels", "annotations") {
		if len(object.Map(content, "metadata", field)) == 0 {
			delete(object.Map(content, "metadata"), field) // So that it equals a manifest without one.
		}
	}
	if len(dropped) > 0 {
		c.warn(nil, "not sending what a cluster wrote into it: "+strings.Join(dropped, ", "), "")
	}
}
