package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/phrase"
)

// OpenShift's annotations that mean the same here.
const (
	annotationCreateOnly = "release.openshift.io/create-only"
	annotationDelete     = "release.openshift.io/delete"
)

// Policy is what an object's annotations ask for.
type Policy struct {
	// CreateOnly creates the object if it is absent and never changes it.
	CreateOnly bool
	// Recreate allows deleting the object for a change that cannot be made in place.
	Recreate bool
	// AllowLoss names the fields and versions that a CRD may drop although objects use them.
	AllowLoss []string
	// Ignore lists the fields that are sent on creation and then left to others.
	Ignore []object.Path
	// DependsOn lists the objects that must be ready first, as written.
	DependsOn []object.ID
	// Tombstone asks for the object's deletion.
	Tombstone bool
	// InjectsEndpoint says that the API server's address is put into its pods.
	InjectsEndpoint bool
	Hook            Hook
}

// readPolicy is strict, because a misspelt "prune: false" protects nothing.
func (c checker) readPolicy() Policy {
	var policy Policy
	annotations := c.GetAnnotations()
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		value := annotations[key]
		path := at("metadata", "annotations", key)
		oneOf := func(allowed ...string) {
			if !slices.Contains(allowed, value) {
				c.fail(path, fmt.Sprintf("%s cannot be %q", key, value), `Write "`+strings.Join(allowed, `" or "`)+`".`)
			}
		}
		switch key {
		case object.AnnotationPolicy:
			oneOf("create-only")
			policy.CreateOnly = true
		case object.AnnotationRecreate:
			oneOf("true", "false")
			policy.Recreate = value == "true"
		case object.AnnotationPrune:
			oneOf("true", "false")
		case object.AnnotationIgnoreFields:
			policy.Ignore = c.readIgnored(path, value)
		case object.AnnotationAllowLoss:
			policy.AllowLoss = c.readAllowedLosses(path, value)
		case object.AnnotationDependsOn:
			policy.DependsOn = c.readDependencies(path, value)
		case facts.AnnotationInjectEndpoint:
			policy.InjectsEndpoint = value != "false"
		case annotationCreateOnly:
			policy.CreateOnly = policy.CreateOnly || value == "true"
		case annotationDelete:
			oneOf("true")
			policy.Tombstone = true
		default:
			if strings.HasPrefix(key, "garboard.dev/") {
				c.fail(path, "unknown annotation "+key, "Garboard reads allow-ciphertext, allow-loss, depends-on, ignore-fields, inject-api-endpoint, policy, prune and recreate.")
			}
		}
	}
	policy.Hook = readHook(c.Object.Object)
	return policy
}

func (c checker) readIgnored(path []string, value string) []object.Path {
	const hint = `Write paths such as spec.replicas, webhooks[*].failurePolicy, spec.template.spec.containers[name=app].resources or data["a.conf"].`
	paths, err := object.ParsePaths(value)
	if err != nil {
		c.fail(path, object.AnnotationIgnoreFields+": "+err.Error(), hint)
	}
	needed := []object.Path{
		object.Fields("apiVersion"), object.Fields("kind"), object.Fields("metadata", "name"), object.Fields("metadata", "namespace"),
		object.Fields("metadata", "labels", object.LabelManaged), object.Fields("metadata", "annotations", object.AnnotationDigest),
	}
	for _, ignored := range paths {
		if ignored[0].Field == "stringData" {
			ignored[0].Field = "data"
		}
		if slices.ContainsFunc(needed, ignored.Covers) {
			c.fail(path, fmt.Sprintf("%s cannot be ignored, because Garboard tracks the object by it", ignored), "Name single keys below it.")
		} else if !ignored.In(c.Object.Object) {
			c.warn(path, fmt.Sprintf("ignored field %s is not in the manifest", ignored), "Check its spelling. A field that is not stated is left alone anyway.")
		}
	}
	return paths
}

func (c checker) readAllowedLosses(path []string, value string) []string {
	if c.kind != object.CRD {
		c.fail(path, object.AnnotationAllowLoss+" is for CRDs only", "Remove it.")
	}
	paths, err := object.ParsePaths(value)
	if err != nil {
		c.fail(path, object.AnnotationAllowLoss+": "+err.Error(), "Write fields and versions as the refusal names them, such as spec.size, v1beta1.")
	}
	return phrase.Strings(paths)
}

func (c checker) readDependencies(path []string, value string) []object.ID {
	var ids []object.ID
	for ref := range strings.FieldsSeq(strings.ReplaceAll(value, ",", " ")) {
		parts := strings.Split(ref, "/")
		if len(parts) == 2 {
			parts = at(parts[0], "", parts[1])
		}
		if len(parts) != 3 || parts[0] == "" || parts[2] == "" {
			c.fail(path, fmt.Sprintf("%s: cannot read %q", object.AnnotationDependsOn, ref),
				"Write Kind/name or Kind/namespace/name, with Kind.group for a kind outside this run.")
			continue
		}
		ids = append(ids, object.Kind(parts[0]).ID(parts[1], parts[2]))
	}
	return ids
}
