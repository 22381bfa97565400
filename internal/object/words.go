package object

import (
	"fmt"
	"strings"
)

// Words is a set of scalars as text. A string with several lines counts as its lines.
type Words map[string]bool

// WordsOf collects the scalars in content.
func WordsOf(content map[string]any) Words {
	words := Words{}
	Reword(content, func(word string) string {
		words[word] = true
		return word
	})
	return words
}

// Reword returns a copy of content in which each word is what change makes of it.
func Reword(content map[string]any, change func(word string) string) map[string]any {
	out := make(map[string]any, len(content))
	for key, value := range content {
		out[key] = reword(value, change)
	}
	return out
}

func reword(value any, change func(string) string) any {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		return Reword(value, change)
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = reword(item, change)
		}
		return out
	case string:
		lines := strings.Split(value, "\n")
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
}
