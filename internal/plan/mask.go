package plan

import (
	"maps"

	"garboard.dev/garboard/internal/object"
)

// Mask tells which values of an add-on came from a Secret: those that change
// when it is rendered with stand-ins. Searching for the values would miss one
// that a template encodes, and garble all that resembles a short one.
type Mask struct {
	// Public holds each object's words in that rendering. It is nil if that failed, and then nothing is public.
	Public map[object.ID]object.Words
	// Key goes into digests, so that the value cannot be guessed from one. Only readers of the Secrets know it.
	Key string
	// Values are the variables themselves, to be struck from what a server says.
	Values []string
}

// readMask returns nothing for an object that holds no such value. A Secret hides its values anyway.
func (c checker) readMask(mask *Mask) (public object.Words, key string) {
	if mask == nil {
		return nil, ""
	}
	id := c.ID()
	public, found := mask.Public[id]
	if !found && mask.Public != nil {
		c.findings.Errors = append(c.findings.Errors, SecretName(c.Object))
	}
	content := c.Object.Object
	if c.kind == object.Secret {
		content = map[string]any{"metadata": content["metadata"]}
	}
	for word := range object.WordsOf(content) {
		if !public[word] {
			all := object.Words{"true": true, c.GetAPIVersion(): true, id.Kind: true, id.Namespace: true, id.Name: true}
			maps.Copy(all, public)
			return all, mask.Key
		}
	}
	return nil, ""
}

// Shown returns what to apply, without any value from a Secret.
func (s *Step) Shown() map[string]any {
	body := s.Body()
	if s.Public != nil {
		body = object.Reword(body, func(word string) string {
			if s.Public[word] || word == s.ID.Namespace || word == s.Digest {
				return word
			}
			return object.Hidden
		})
	}
	if s.ID.Is(object.Secret) {
		body = object.HideValues(body)
	}
	return body
}

// SecretName is the error for an object whose identity comes from a Secret.
func SecretName(o *object.Object) object.Problem {
	return object.Problem{
		Pos:     o.Pos,
		Message: "the name of a " + o.GetKind() + ", or whether it is there at all, depends on a variable from a Secret",
		Hint:    "Names cannot be masked. Take that variable from a ConfigMap.",
	}
}
