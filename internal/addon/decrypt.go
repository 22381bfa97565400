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

// maskChosen hides all but the name of an object that a value only switches on, such as architecture: replication in a file that is encrypted throughout.
// A name that is made of a value differs between two sets of stand-ins. Its object is left without public words, and so is refused.
func (a *attempt) maskChosen(mask *redact.Mask, objects, standIns []*object.Object) {
	unmatched := slices.DeleteFunc(slices.Clone(objects), func(o *object.Object) bool { return !mask.HidesName(o.ID()) })
	if len(unmatched) == 0 {
		return
	}
	again := *a
	again.standIn = func(text string) string { return redact.StandIn(redact.StandIn(text)) }
	others, trial := again.render(again.env(true))
	if len(trial.Errors) > 0 {
		return
	}
	matchGenerated(standIns, others.Objects)
	varying := map[object.Kind]bool{}
	for _, o := range others.Objects {
		varying[o.ID().Type()] = varying[o.ID().Type()] || mask.HidesName(o.ID())
	}
	for _, o := range unmatched {
		if !varying[o.ID().Type()] && len(a.secretNames([]*object.Object{o})) == 0 {
			mask.Public[o.ID()] = object.Words{}
		}
	}
}
