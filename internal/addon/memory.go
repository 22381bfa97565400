package addon

import (
	"crypto/rand"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

const (
	// memoryType marks the Secret that keeps what a chart generated, and names its format.
	memoryType = "garboard.dev/generated.v1"
	// A decoy is another result of the same call. It is kept too, so that what is masked never varies by chance.
	decoyPrefix = "decoy."
	saltKey     = "salt"
)

func (a *attempt) memoryID() object.ID {
	return object.Secret.ID(a.settings.InventoryNamespace, inventory.Name(a.Name)+".generated")
}

// recall reads that Secret, once.
func (a *attempt) recall() (map[string]string, error) {
	if a.memory != nil {
		return a.memory, nil
	}
	id := a.memoryID()
	secret, err := a.reader.Lookup(a.ctx, "v1", id.Kind, id.Namespace, id.Name)
	if err = a.answer(err); err != nil {
		return nil, err
	}
	if kind := object.String(secret, "type"); len(secret) > 0 && kind != memoryType {
		return nil, &facts.Error{
			Message: id.String() + " should keep what the chart generated, but is of type " + kind,
			Hint:    "Upgrade Garboard if a newer release wrote it. Otherwise rename the add-on.",
		}
	}
	a.memory = map[string]string{}
	for key := range object.Map(secret, "data") {
		value, _ := base64.StdEncoding.DecodeString(object.String(secret, "data", key)) // The server encoded it.
		a.memory[key] = string(value)
	}
	return a.memory, nil
}

// remember adds a render's values to the memory, and returns the keys of the
// new passwords. It forgets nothing: an unused value may still guard a volume.
func (a *attempt) remember(rendered source.Rendered) (fresh []string) {
	for key, value := range rendered.Generated {
		if a.memory[key] == "" && source.IsRandom(key) {
			fresh = append(fresh, key)
		}
		a.memory[key] = value
	}
	if len(a.memory) > 0 && a.memory[saltKey] == "" {
		a.memory[saltKey] = rand.Text()
	}
	return fresh
}

// renderDecoys renders with other results for the calls that swap picks. It returns nil if that fails.
func (a *attempt) renderDecoys(env source.Env, swap func(key string) bool) map[object.ID]*object.Object {
	values := map[string]string{}
	for key, value := range a.memory {
		if call, decoy := strings.CutPrefix(key, decoyPrefix); decoy == swap(call) {
			values[call] = value
		}
	}
	env.Generated = func() (map[string]string, error) { return values, nil }
	rendered, findings := a.render(env)
	if len(findings.Errors) > 0 {
		return nil
	}
	for key, value := range rendered.Generated {
		if swap(key) && a.memory != nil { // It is nil if it may not be read, and then must not be written.
			a.memory[decoyPrefix+key] = value
		}
	}
	objects := map[object.ID]*object.Object{}
	for _, o := range rendered.Objects {
		objects[o.ID()] = o
	}
	return objects
}

// differingKeys lists, for each Secret, the keys that have other values among decoys. Without a decoy, any may.
func differingKeys(objects []*object.Object, decoys map[object.ID]*object.Object) map[object.ID][]string {
	differing := map[object.ID][]string{}
	for _, o := range objects {
		id := o.ID()
		if !id.Is(object.Secret) {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			for _, key := range slices.Sorted(maps.Keys(object.Map(o.Object, field))) {
				if decoys[id] == nil || object.String(o.Object, field, key) != object.String(decoys[id].Object, field, key) {
					differing[id] = append(differing[id], key)
				}
			}
		}
	}
	return differing
}

// memorySecret is nil if the chart has never generated anything.
func (a *attempt) memorySecret() *object.Object {
	if len(a.memory) == 0 {
		return nil
	}
	data := make(map[string]any, len(a.memory))
	for key, value := range a.memory {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	id := a.memoryID()
	secret := &object.Object{Pos: a.Position()}
	secret.Object = map[string]any{
		"apiVersion": "v1", "kind": id.Kind, "type": memoryType, "data": data,
		// Volumes outlive an add-on, and so must their passwords.
		"metadata": map[string]any{"namespace": id.Namespace, "name": id.Name, "annotations": map[string]any{object.AnnotationPrune: "false"}},
	}
	return secret
}
