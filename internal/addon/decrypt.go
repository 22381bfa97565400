package addon

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/redact"
)

// decrypter returns the function that opens encrypted files, or nil if the add-on has no keys. Their values go through secret.
func (a *attempt) decrypter(secret func(string) string) func(name string, data []byte) ([]byte, error) {
	if a.Keys == nil {
		return nil
	}
	return func(name string, data []byte) ([]byte, error) {
		plain, err := a.Keys.Decrypt(a.ctx, name, data, secret)
		if plain.Salt != "" {
			a.salts[plain.Salt] = true
		}
		return plain.Data, err
	}
}

// fileSalt is empty unless something was decrypted.
func (a *attempt) fileSalt() string { return strings.Join(slices.Sorted(maps.Keys(a.salts)), "") }

var kustomizeHash = regexp.MustCompile(`-[245-9bcdfghkmt]{10}$`)

// matchGenerated gives Kustomize's generated objects among the stand-ins their true names. Those end in a hash of the content, and have to be shown.
func matchGenerated(objects, standIns []*object.Object) {
	stem := func(o *object.Object) (id object.ID, hashed bool) {
		id = o.ID()
		id.Name = kustomizeHash.ReplaceAllString(id.Name, "")
		return id, id.Name != o.GetName() && (id.Is(object.Secret) || id.Is(object.ConfigMap))
	}
	trueNames := map[object.ID]string{}
	for _, o := range objects {
		if id, hashed := stem(o); hashed {
			trueNames[id] = o.GetName()
		}
	}
	renamed := map[string]any{}
	for _, o := range standIns {
		if id, hashed := stem(o); hashed && trueNames[id] != "" {
			renamed[o.GetName()] = trueNames[id]
		}
	}
	for _, o := range standIns {
		object.EachString(o.Object, func(_ object.Trail, text string) any { return renamed[text] })
	}
}

// maskConditional hides all but the name of an object that the stand-ins switch off, as a file that is encrypted throughout often does.
// One that they may have renamed is left without public words, and so is refused.
func maskConditional(mask *redact.Mask, objects, standIns []*object.Object) {
	rendered, strays := map[object.ID]bool{}, map[object.Kind]bool{}
	for _, o := range objects {
		rendered[o.ID()] = true
	}
	for _, o := range standIns {
		strays[o.ID().Type()] = strays[o.ID().Type()] || !rendered[o.ID()]
	}
	for id := range rendered {
		if mask.HidesName(id) && !strays[id.Type()] {
			mask.Public[id] = object.Words{}
		}
	}
}
