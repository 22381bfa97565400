package redact

import (
	"maps"
	"reflect"
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// Mask tells which values of an add-on came from a Secret: those that change
// when it is rendered with stand-ins. Searching for the values would miss one
// that a template encodes, and garble all that resembles a short one.
type Mask struct {
	// Public holds each object's words in that rendering. It is nil if that failed, and then nothing is public.
	Public map[object.ID]object.Words
	// SecretKeys holds the keys of mappings that came from a Secret.
	SecretKeys object.Words
	// Key goes into digests, so that the value cannot be guessed from one. Only readers of the Secrets know it.
	Key string
	// Values are the variables themselves, to be struck from what a server says.
	Values []string
	// Derived lists, by "namespace/name" as stated, the keys of Secrets whose values came from other Secrets.
	Derived map[string][]string

	// alike holds the CRDs that every rendering has as they are. Their words are most of a chart's, and are not listed in Public.
	alike map[object.ID]bool
}

// NoteDerived sets Derived, once the mask is complete.
func (m *Mask) NoteDerived(objects []*object.Object) {
	m.Derived = map[string][]string{}
	for _, o := range objects {
		id := o.ID()
		if !id.Is(object.Secret) {
			continue
		}
		for _, field := range []string{"data", "stringData"} {
			for key, value := range object.Map(o.Object, field) {
				words := slices.Collect(maps.Keys(object.WordsOf(map[string]any{key: value})))
				if slices.ContainsFunc(words, func(word string) bool { return !m.Public[id][word] }) {
					m.Derived[id.Ref()] = append(m.Derived[id.Ref()], key)
				}
			}
		}
	}
}

// MaskedKeys is the value of AnnotationMasked on an object that has a key from a Secret. Otherwise it is "true".
const MaskedKeys = "keys"

// IsMasked reports whether a manifest or a live object has something that came from a Secret.
func IsMasked(content map[string]any) bool {
	return object.Has(content, "metadata", "annotations", object.AnnotationMasked)
}

// Masked makes a part of an object count as masked, for Live.
func Masked(spec map[string]any) map[string]any {
	return map[string]any{"metadata": map[string]any{"annotations": map[string]any{object.AnnotationMasked: "true"}}, "spec": spec}
}

func hasMaskedKeys(content map[string]any) bool {
	return object.String(content, "metadata", "annotations", object.AnnotationMasked) == MaskedKeys
}

// MaskAll hides all but names and keys, for lack of a rendering to compare with.
func MaskAll(objects []*object.Object, secrets []string) *Mask {
	return &Mask{Values: secrets, SecretKeys: secretKeys(objects, nil, secrets)}
}

// MaskDifferences hides what is otherwise in a rendering with stand-ins for the secrets.
func MaskDifferences(objects, withStandIns []*object.Object, secrets []string) *Mask {
	mask := &Mask{Values: secrets, Public: map[object.ID]object.Words{}, alike: alikeCRDs(objects, withStandIns)}
	mask.SecretKeys = secretKeys(objects, withStandIns, secrets)
	for _, o := range withStandIns {
		if id := o.ID(); mask.alike[id] {
			mask.Public[id] = nil
		} else {
			mask.Public[id] = object.WordsOf(o.Object)
		}
	}
	return mask
}

// alikeCRDs is quick, since renderings of a chart share their schemas. It has no CRD that differs from a namesake.
func alikeCRDs(objects, others []*object.Object) map[object.ID]bool {
	alike := map[object.ID]bool{}
	rendered, otherOf := byID(objects), byID(others)
	for id := range rendered {
		if id.Is(object.CRD) && otherOf[id] != nil {
			alike[id] = true
		}
	}
	for _, o := range slices.Concat(objects, others) {
		if id := o.ID(); alike[id] && o != rendered[id] && !reflect.DeepEqual(o.Object, rendered[id].Object) {
			delete(alike, id)
		}
	}
	return alike
}

// Narrow also hides what is otherwise among decoys: the objects of a rendering with other generated and looked-up values.
// A word stays public only if a decoy shows it, so a rendering that has failed masks all but the names.
func (m *Mask) Narrow(objects, decoys []*object.Object, secrets []string) {
	maps.Copy(m.SecretKeys, secretKeys(objects, decoys, secrets))
	rendered := byID(objects)
	// An object with a random name, as hook Jobs often have, has its decoy among the strays.
	strays := object.Words{}
	for _, decoy := range decoys {
		if rendered[decoy.ID()] == nil {
			maps.Copy(strays, object.WordsOf(decoy.Object))
		}
	}
	stillAlike := alikeCRDs(objects, decoys)
	for id := range m.alike {
		if !stillAlike[id] {
			m.Public[id] = object.WordsOf(rendered[id].Object)
			delete(m.alike, id)
		}
	}
	decoyOf := byID(decoys)
	for id, public := range m.Public {
		if m.alike[id] {
			continue
		}
		words := strays
		if decoy := decoyOf[id]; decoy != nil {
			words = object.WordsOf(decoy.Object)
		}
		maps.DeleteFunc(public, func(word string, _ bool) bool { return !words[word] && word != id.Name })
	}
}

// SecretsDiffer reports whether some Secret has other values among decoys. Without a decoy, any may.
func SecretsDiffer(objects, decoys []*object.Object) bool {
	decoyOf := byID(decoys)
	return slices.ContainsFunc(objects, func(o *object.Object) bool {
		id := o.ID()
		for _, field := range []string{"data", "stringData"} {
			for key := range object.Map(o.Object, field) {
				if id.Is(object.Secret) && (decoyOf[id] == nil || object.String(o.Object, field, key) != object.String(decoyOf[id].Object, field, key)) {
					return true
				}
			}
		}
		return false
	})
}

func byID(objects []*object.Object) map[object.ID]*object.Object {
	index := make(map[object.ID]*object.Object, len(objects))
	for _, o := range objects {
		index[o.ID()] = o
	}
	return index
}

func keysOf(objects []*object.Object) object.Words {
	keys := object.Words{}
	for _, o := range objects {
		maps.Copy(keys, object.KeysOf(o.Object))
	}
	return keys
}

// secretKeys returns the keys that came from secrets: those that a rendering with stand-ins has others for.
// If it has none, it has failed or left something out, and only a key in which a secret can be seen counts.
func secretKeys(objects, withStandIns []*object.Object, secrets []string) object.Words {
	alike := alikeCRDs(objects, withStandIns)
	isAlike := func(o *object.Object) bool { return alike[o.ID()] }
	keys := keysOf(slices.DeleteFunc(slices.Clone(objects), isAlike))
	public := keysOf(slices.DeleteFunc(slices.Clone(withStandIns), isAlike))
	if maps.Equal(keys, public) {
		return object.Words{}
	}
	common := keysOf(slices.DeleteFunc(slices.Clone(objects), func(o *object.Object) bool { return !isAlike(o) }))
	maps.Copy(keys, common)
	maps.Copy(public, common)
	replaced := slices.ContainsFunc(slices.Collect(maps.Keys(public)), func(key string) bool { return !keys[key] })
	values := Find(nil, secrets, nil)
	maps.DeleteFunc(keys, func(key string, _ bool) bool {
		return public[key] || (!replaced && values.Text(key) == key && !slices.Contains(secrets, key))
	})
	return keys
}

// keyWord is how the public words hold a key.
func keyWord(key string) string { return key + ":" }

// HidesName reports whether an object's identity came from a Secret.
func (m *Mask) HidesName(id object.ID) bool {
	_, found := m.Public[id]
	return !found && m.Public != nil
}

// NamesHint is the way on for a name that depends on a secret.
const NamesHint = "Names cannot be masked. Keep that value in the clear, or list the variable in the add-on's publicVars."

// SecretName is the error for such an object.
func SecretName(o *object.Object) diag.Problem {
	return diag.Problem{
		Pos:     o.Pos,
		Message: "the name of a " + o.GetKind() + ", or whether it is there at all, depends on a variable from a Secret, or on an encrypted value",
		Hint:    NamesHint,
	}
}

// PublicWords returns all that may be shown of an object, or nil if it holds nothing to hide. A Secret hides its values anyway.
func (m *Mask) PublicWords(o *object.Object) (public object.Words, hasSecretKey bool) {
	id := o.ID()
	if m.alike[id] {
		return nil, false
	}
	same := m.Public[id]
	public = object.Words{"true": true, MaskedKeys: true, o.GetAPIVersion(): true, id.Kind: true, id.Namespace: true, id.Name: true}
	maps.Copy(public, same)
	content := o.Object
	if len(m.SecretKeys) > 0 {
		for key := range object.KeysOf(content) {
			hasSecretKey = hasSecretKey || m.SecretKeys[key]
			public[keyWord(key)] = !m.SecretKeys[key]
		}
	}
	if id.Is(object.Secret) {
		content = map[string]any{"metadata": content["metadata"]}
	}
	for word := range object.WordsOf(content) {
		if hasSecretKey || !same[word] {
			return public, hasSecretKey
		}
	}
	return nil, false
}
