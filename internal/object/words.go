package object

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Words is a set of scalars as text. A string with several lines counts as its lines.
type Words map[string]bool

func WordsOf(content map[string]any) Words {
	words := Words{}
	words.addScalars(content)
	return words
}

func (w Words) addScalars(value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, child := range value {
			w.addScalars(child)
		}
	case []any:
		for _, item := range value {
			w.addScalars(item)
		}
	case string:
		for line := range strings.SplitSeq(value, "\n") {
			if line != "" {
				w[line] = true
			}
		}
	default:
		w[fmt.Sprint(value)] = true
	}
}

// Reword returns a copy of content in which each word is what change makes of it.
func Reword(content map[string]any, change func(word string) string) map[string]any {
	return Rescalar(content, func(value any) any {
		if text, ok := value.(string); ok {
			lines := strings.Split(text, "\n")
			for i, line := range lines {
				if line != "" {
					lines[i] = change(line)
				}
			}
			return strings.Join(lines, "\n")
		}
		word := fmt.Sprint(value)
		if changed := change(word); changed != word {
			return changed
		}
		return value
	})
}

// Rescalar returns a copy of content in which each scalar but null is what change makes of it.
func Rescalar(content map[string]any, change func(value any) any) map[string]any {
	out := make(map[string]any, len(content))
	for key, value := range content {
		out[key] = rescalar(value, change)
	}
	return out
}

func rescalar(value any, change func(any) any) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		return Rescalar(value, change)
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = rescalar(item, change)
		}
		return out
	default:
		return change(value)
	}
}

// KeysOf collects the keys in content, at any depth.
func KeysOf(content map[string]any) Words {
	keys := Words{}
	keys.addKeys(content)
	return keys
}

func (w Words) addKeys(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			w[key] = true
			w.addKeys(child)
		}
	case []any:
		for _, item := range value {
			w.addKeys(item)
		}
	}
}

// Rekey returns a copy of content in which each key is what change makes of it. Parent is the keys that lead to it.
func Rekey(content map[string]any, change func(parent []string, key string) string) map[string]any {
	out, _ := rekey(nil, content, change).(map[string]any)
	return out
}

func rekey(parent []string, value any, change func([]string, string) string) any {
	switch value := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			out[FreeKey(out, change(parent, key))] = rekey(append(slices.Clip(parent), key), value[key], change)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = rekey(parent, item, change)
		}
		return out
	default:
		return value
	}
}

// FreeKey returns key, with a number if the mapping has it already. Hidden keys all look alike.
func FreeKey(mapping map[string]any, key string) string {
	free := key
	for n := 2; ; n++ {
		if _, taken := mapping[free]; !taken {
			return free
		}
		free = fmt.Sprint(key, " ", n)
	}
}

// Hidden stands for a Secret's value in output. It is not base64, so a server
// refuses it if the output is applied by mistake.
const Hidden = "(hidden)"

// ShortestHidden is the shortest value that is struck from text. To strike a
// shorter one, such as "true", would garble messages and give the value away.
const ShortestHidden = 6

// HideValues returns a Secret without its data, as it is digested. Content stays as it is. Output needs redact.HideSecret.
func HideValues(secret map[string]any) map[string]any {
	secret = maps.Clone(secret)
	if data := Map(secret, "data"); data != nil {
		hidden := make(map[string]any, len(data))
		for key := range data {
			hidden[key] = Hidden
		}
		secret["data"] = hidden
	}
	return secret
}
