package addon

import (
	"encoding/base64"

	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
)

// memoryType marks the Secret that keeps what a chart generated, and names its format.
const memoryType = "garboard.dev/generated.v1"

func (a *attempt) memoryID() object.ID {
	return object.Secret.ID(a.settings.InventoryNamespace, inventory.Name(a.Name)+".generated")
}

// memory returns the Secret that keeps a chart's passwords from run to run, or nil.
func (a *attempt) memory(generated map[string]string) *object.Object {
	if len(generated) == 0 {
		return nil
	}
	data := make(map[string]any, len(generated))
	for key, value := range generated {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	id := a.memoryID()
	secret := &object.Object{Pos: a.Position()}
	secret.Object = map[string]any{
		"apiVersion": "v1", "kind": id.Kind, "type": memoryType, "data": data,
		"metadata": map[string]any{"namespace": id.Namespace, "name": id.Name},
	}
	return secret
}

// remembered reads that Secret.
func (a *attempt) remembered() (map[string]string, error) {
	id := a.memoryID()
	secret, err := a.reader.Lookup(a.ctx, "v1", id.Kind, id.Namespace, id.Name)
	if err = a.answer(err); err != nil || len(secret) == 0 {
		return nil, err
	}
	if kind := object.String(secret, "type"); kind != memoryType {
		return nil, &facts.Error{
			Message: id.String() + " should keep what the chart generated, but is of type " + kind,
			Hint:    "Upgrade Garboard if a newer release wrote it. Otherwise rename the add-on.",
		}
	}
	generated := map[string]string{}
	for key := range object.Map(secret, "data") {
		value, _ := base64.StdEncoding.DecodeString(object.String(secret, "data", key)) // The server encoded it.
		generated[key] = string(value)
	}
	return generated, nil
}
