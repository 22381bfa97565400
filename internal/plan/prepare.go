package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"garboard.dev/garboard/internal/object"
)

// Input is the prepared manifests of a run, in source order.
type Input struct {
	Addons    []string
	Manifests []*Manifest
}

// Prepare normalises, checks and digests every object. It takes the objects
// over and changes them. Those with errors are left out of the Input.
func Prepare(addons []Addon) (*Input, object.Findings) {
	in := &Input{}
	var all []*Manifest
	for _, addon := range addons {
		in.Addons = append(in.Addons, addon.Name)
		for _, o := range addon.Objects {
			all = append(all, &Manifest{Addon: addon.Name, Source: o, defaultNamespace: addon.Namespace})
		}
	}

	each := make([]object.Findings, len(all))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, m := range all {
		workers.Go(func() error {
			m.prepare(&each[i])
			return nil
		})
	}
	_ = workers.Wait()

	var findings object.Findings
	for i, m := range all {
		findings.Add(each[i])
		if len(each[i].Errors) == 0 {
			in.Manifests = append(in.Manifests, m)
		}
	}
	return in, findings
}

// checker reports on one object.
type checker struct {
	*object.Object
	kind     object.Kind
	findings *object.Findings
}

func (c checker) fail(path []string, message, hint string) {
	c.findings.Fail(c.At(path...), c.ID().String()+": "+message, hint)
}

func (c checker) warn(path []string, message, hint string) {
	c.findings.Warn(c.At(path...), c.ID().String()+": "+message, hint)
}

func at(path ...string) []string { return path }

func below(path []string, more ...string) []string {
	return append(path[:len(path):len(path)], more...)
}

func dotted(path []string) string { return strings.Join(path, ".") }

func (m *Manifest) prepare(findings *object.Findings) {
	c := checker{Object: m.Source, kind: m.Source.ID().Type(), findings: findings}
	if c.checkMetadata(); len(findings.Errors) > 0 {
		return // What follows reads labels and annotations as strings.
	}
	c.stripExported()
	c.foldStringData()
	c.dropControllerFields()
	c.checkListKeys()
	c.checkAddresses()
	m.Policy = c.readPolicy()
	if len(findings.Errors) > 0 {
		return
	}

	content, metadata := m.Content(), object.Map(m.Content(), "metadata")
	id := c.ID()
	m.statedNamespace = id.Namespace
	delete(metadata, "namespace")
	mark(metadata, "labels", object.LabelManaged, "true")

	if c.kind == object.Secret {
		content = object.HideValues(content)
	}
	encoded, err := json.Marshal(content)
	if err != nil {
		c.fail(nil, "cannot be written as JSON", "Check its numbers.")
		return
	}
	c.checkTypes(id, encoded)
	sum := sha256.Sum256(encoded)
	m.Digest, m.Size = hex.EncodeToString(sum[:16]), len(encoded)
	mark(metadata, "annotations", object.AnnotationDigest, m.Digest)
}

func mark(metadata map[string]any, field, key, value string) {
	if object.Map(metadata, field) == nil {
		metadata[field] = map[string]any{}
	}
	object.Map(metadata, field)[key] = value
}
