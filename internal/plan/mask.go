package plan

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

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
		c.findings.Fail(c.Pos, "the name of a "+id.Kind+", or whether it is there at all, depends on a variable from a Secret",
			"Names cannot be masked. Take that variable from a ConfigMap.")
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

// shortestGenerated keeps a random digit from being taken for a password.
const shortestGenerated = 6

// findGenerated marks the keys of Secrets that hold what the add-on's Memory keeps.
func findGenerated(manifests []*Manifest) {
	i := slices.IndexFunc(manifests, func(m *Manifest) bool { return m.Role == Memory })
	if i < 0 {
		return
	}
	var generated []string
	for _, text := range plainData(manifests[i]) {
		var value any
		_ = json.Unmarshal([]byte(text), &value) // What is not JSON has no words.
		for word := range object.WordsOf(map[string]any{"": value}) {
			if len(word) >= shortestGenerated && !strings.HasPrefix(word, "-----") {
				generated = append(generated, word)
			}
		}
	}
	for _, m := range manifests {
		if m.Role != Stated || !m.Source.ID().Is(object.Secret) {
			continue
		}
		for key, text := range plainData(m) {
			if slices.ContainsFunc(generated, func(word string) bool { return strings.Contains(text, word) }) {
				m.Generated = append(m.Generated, key)
			}
		}
		slices.Sort(m.Generated)
	}
}

func plainData(secret *Manifest) map[string]string {
	data := map[string]string{}
	for key := range object.Map(secret.Content(), "data") {
		plain, _ := base64.StdEncoding.DecodeString(object.String(secret.Content(), "data", key)) // Prepare encoded it.
		data[key] = string(plain)
	}
	return data
}
