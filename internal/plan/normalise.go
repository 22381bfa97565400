package plan

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/internal/object"
)

// foldStringData moves stringData into data. Server-side apply tracks the two
// apart, so a key dropped from stringData would stay in the Secret for ever.
// Values end in the server's own encoding, which lets them be compared.
func (c checker) foldStringData() {
	if c.kind != object.Secret {
		return
	}
	content := c.Object.Object
	data := map[string]any{}
	for _, field := range at("data", "stringData") {
		values := object.Map(content, field)
		if values == nil && object.Has(content, field) {
			c.fail(at(field), field+" is not a mapping", `Write it as "key: value" lines.`)
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			plain, ok := c.secretValue(field, key, values[key])
			if ok {
				data[key] = base64.StdEncoding.EncodeToString(plain)
			}
		}
		delete(content, field)
	}
	if len(data) > 0 {
		content["data"] = data
	}
}

func (c checker) secretValue(field, key string, value any) ([]byte, bool) {
	path := at(field, key)
	text, isText := value.(string)
	switch {
	case value == nil:
		// "{password:hunter2}" and "{a: x,y}" put a value where the key belongs.
		c.fail(path, "a key of "+field+" has no value", `Put a space after its colon and the value in quotes, or write "" for none.`)
	case !isText:
		c.fail(path, field+"."+key+" is not a string", "Put its value in quotes.")
	case field == "stringData":
		return []byte(text), true
	default:
		plain, err := base64.StdEncoding.DecodeString(text)
		if err == nil {
			return plain, true
		}
		c.fail(path, field+"."+key+" is not base64", "Encode it, or move it to stringData.")
	}
	return nil, false
}

// dropControllerFields leaves out the stand-ins for what a controller fills
// in. Stating them would wipe its work on every apply.
func (c checker) dropControllerFields() {
	content := c.Object.Object
	if c.kind == object.ClusterRole && object.Has(content, "aggregationRule") {
		if len(object.List(content, "rules")) > 0 {
			c.warn(at("rules"), "not sending rules, which the cluster fills in from aggregationRule", "")
		}
		delete(content, "rules")
	}
	for _, client := range object.WebhookClients(c.kind, content) {
		bundle, err := base64.StdEncoding.DecodeString(object.String(client, "caBundle"))
		if err != nil || strings.Contains(string(bundle), "-----BEGIN") {
			continue
		}
		if strings.TrimSpace(string(bundle)) != "" {
			c.warn(nil, "not sending a caBundle that holds no certificate", "")
		}
		delete(client, "caBundle")
	}
}

// checkListKeys finds the repeated list keys that client-side apply lets
// through and server-side apply answers with a 500.
func (c checker) checkListKeys() {
	content := c.Object.Object
	if c.kind == object.Service {
		c.checkPorts(object.Map(content, "spec"), at("spec"), "port")
	}
	spec := object.PodSpecPath(c.kind)
	if spec == nil {
		return
	}
	for _, list := range at("initContainers", "containers") {
		for i, container := range object.Maps(content, below(spec, list)...) {
			path := below(spec, list, strconv.Itoa(i))
			c.checkPorts(container, path, "containerPort")
			c.dedupeEnv(container, path)
		}
	}
}

func (c checker) checkPorts(parent map[string]any, path []string, number string) {
	ports := object.Maps(parent, "ports")
	first := map[string]int{}
	for i, port := range ports {
		key := fmt.Sprintf("%d/%s", object.Int(port, number), cmp.Or(object.String(port, "protocol"), "TCP"))
		j, repeated := first[key]
		if !repeated {
			first[key] = i
		} else if object.Int(port, number) != 0 {
			c.fail(below(path, "ports", strconv.Itoa(i)),
				fmt.Sprintf("port %s is listed twice: as %q here, and as %q at %s", key, object.String(port, "name"),
					object.String(ports[j], "name"), c.At(below(path, "ports", strconv.Itoa(j))...)),
				"Remove one, or give them different numbers or protocols.")
		}
	}
}

// dedupeEnv keeps the last entry of each name, which is the one that a
// container sees, unless something reads the earlier one first.
func (c checker) dedupeEnv(container map[string]any, path []string) {
	env := object.Maps(container, "env")
	kept := make([]any, 0, len(env))
	for i, entry := range env {
		name := object.String(entry, "name")
		later := env[i+1:]
		next := slices.IndexFunc(later, func(e map[string]any) bool { return object.String(e, "name") == name })
		if next < 0 || name == "" {
			kept = append(kept, object.List(container, "env")[i])
			continue
		}
		here := below(path, "env", strconv.Itoa(i))
		twice := fmt.Sprintf("env %s of container %s is set twice", name, object.String(container, "name"))
		if slices.ContainsFunc(later[:next+1], func(e map[string]any) bool {
			return strings.Contains(object.String(e, "value"), "$("+name+")")
		}) {
			c.fail(here, twice+", and $("+name+") reads the first value", "Rename one of them: server-side apply allows each name once.")
		} else {
			c.warn(here, twice+"; keeping the last", "Remove this one.")
		}
	}
	if len(kept) < len(env) {
		container["env"] = kept
	}
}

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
		c.fail(at("metadata", "labels"), "this is one of Garboard's own inventories", "Remove it from the add-on.")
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
		if object.Has(content, path...) {
			dropped = append(dropped, object.Fields(path...).String())
		}
		delete(object.Map(content, path[:len(path)-1]...), path[len(path)-1])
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
