package redact

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
)

// Text returns a message without the values.
func (v *Values) Text(text string) string { return v.find(text, alone).replace(text, hidden) }

// Problems strikes the values out of each problem, in place.
func (v *Values) Problems(problems diag.Problems) {
	for i, p := range problems {
		problems[i] = p.Redacted(v.Text)
	}
}

// Object returns content without the values, in its keys as well. It changes nothing in place.
func (v *Values) Object(content map[string]any) map[string]any { return v.object(content, hidden) }

// Diff is Object for both sides of a diff. It marks the values that only the second has.
func (v *Values) Diff(before, after map[string]any) (shownBefore, shownAfter map[string]any) {
	earlier := map[string]bool{}
	shownBefore = v.object(before, func(found string) string {
		earlier[found] = true
		return object.Hidden
	})
	shownAfter = v.object(after, func(found string) string {
		if before == nil || earlier[found] {
			return object.Hidden
		}
		return Changed
	})
	return hideReplaced(shownBefore, shownAfter), shownAfter
}

// hideReplaced hides what a changed secret takes the place of. That is its earlier value, which no Secret may hold any more.
func hideReplaced(before, after map[string]any) map[string]any {
	if before == nil || after == nil {
		return before
	}
	// A list's items may have moved, so they share their list's path.
	lines := map[string][]string{}
	eachText("", after, func(path, text string) string {
		lines[path] = append(lines[path], strings.Split(text, "\n")...)
		return text
	})
	shown, _ := eachText("", before, func(path, text string) string {
		old := strings.Split(text, "\n")
		for i, line := range old {
			if strings.Contains(line, object.Hidden) || slices.Contains(lines[path], line) {
				continue
			}
			for _, now := range lines[path] {
				if start, _, changed := strings.Cut(now, Changed); changed && strings.HasPrefix(old[i], start) {
					old[i] = start + object.Hidden
				}
			}
		}
		return strings.Join(old, "\n")
	}).(map[string]any)
	return shown
}

// eachText returns a copy of a value in which each string is what change makes of it.
func eachText(path string, value any, change func(path, text string) string) any {
	switch value := value.(type) {
	case string:
		return change(path, value)
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, inner := range value {
			out[key] = eachText(path+"."+key, inner, change)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = eachText(path, item, change)
		}
		return out
	default:
		return value
	}
}

func hidden(string) string { return object.Hidden }

func (v *Values) object(content map[string]any, mark func(found string) string) map[string]any {
	if content == nil || len(v.forms) == 0 || !v.mayBeIn(content) {
		return content
	}
	content = object.Rescalar(content, func(value any) any {
		text := fmt.Sprint(value)
		if found := v.find(text, alone); found != nil {
			return found.replace(text, mark)
		}
		return value
	})
	return object.Rekey(content, func(parent []string, key string) string {
		// Elsewhere a key that is an ordinary word is the name of a field.
		least := anywhere
		if len(parent) > 0 && slices.Contains([]string{"data", "binaryData", "labels", "annotations"}, parent[len(parent)-1]) {
			least = alone
		}
		return v.find(key, least).replace(key, mark)
	})
}

// mayBeIn searches all the texts of an object at once, which is much quicker than each by itself.
func (v *Values) mayBeIn(content map[string]any) bool {
	shortestBlock := math.MaxInt
	for _, block := range v.blocks {
		shortestBlock = min(shortestBlock, len(block))
	}
	var all strings.Builder
	var add func(value any)
	add = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, child := range value {
				add(key)
				add(child)
			}
		case []any:
			for _, item := range value {
				add(item)
			}
		case string:
			all.WriteString(value)
			if len(value) >= shortestBlock {
				all.WriteString(squeeze(value))
			}
		default:
			fmt.Fprint(&all, value)
		}
	}
	add(content)
	found := func(form string) bool { return strings.Contains(all.String(), form) }
	return slices.ContainsFunc(slices.Collect(maps.Keys(v.forms)), found) || slices.ContainsFunc(v.blocks, found)
}

// find looks for the forms that have at least this reach.
func (v *Values) find(text string, least reach) spans {
	var found spans
	for form, r := range v.forms {
		if r < least {
			continue
		}
		for from := 0; ; {
			i := strings.Index(text[from:], form)
			if i < 0 {
				break
			}
			found = found.addCopy(text, from+i, from+i+len(form), r)
			from += i + 1
		}
	}
	var squeezed string
	for _, block := range v.blocks {
		if len(text) < len(block) {
			continue
		}
		if squeezed == "" {
			squeezed = squeeze(text)
		}
		if strings.Contains(squeezed, block) && !strings.Contains(text, block) {
			return found.add(text, 0, len(text))
		}
	}
	return found
}

// spans says of each byte of a text whether it is struck. It is nil if none is. All values are
// found before any is replaced: one may hold or overlap another, whose rest would then show.
type spans []bool

func (s spans) add(text string, start, end int) spans {
	if s == nil {
		s = make(spans, len(text))
	}
	for i := start; i < end; i++ {
		s[i] = true
	}
	return s
}

// addCopy adds a match, if it is within its form's reach.
func (s spans) addCopy(text string, start, end int, r reach) spans {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// widen takes in the neighbours that are among these characters.
	widen := func(before, after string) (int, int) {
		return len(strings.TrimRight(text[:start], before)), len(text) - len(strings.TrimLeft(text[end:], after))
	}
	switch r {
	case alone:
		if start > 0 || end < len(text) {
			return s
		}
	case asWord:
		// A password "admin" has nothing to do with "cluster-admin".
		first, last := widen(alphanumeric+"-_", alphanumeric+"-_")
		if first < start || last > end {
			return s
		}
	case inBase64:
		start, end = widen(alphanumeric+"+/", alphanumeric+"+/=")
	case anywhere:
	}
	return s.add(text, start, end)
}

func (s spans) replace(text string, mark func(found string) string) string {
	if s == nil {
		return text
	}
	var out strings.Builder
	for start := 0; start < len(text); {
		end := start
		for end < len(text) && s[end] == s[start] {
			end++
		}
		if s[start] {
			out.WriteString(mark(text[start:end]))
		} else {
			out.WriteString(text[start:end])
		}
		start = end
	}
	return out.String()
}

// Variables strikes values that are known to be secret out of a message, in any case. A short one is struck only where it is quoted.
func Variables(text string, secrets []string) string {
	var found spans
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		forms := []string{quoted}
		if len(secret) >= object.ShortestHidden {
			forms = append(forms, secret, quoted[1:len(quoted)-1])
		}
		for _, form := range forms {
			for _, span := range regexp.MustCompile("(?i)"+regexp.QuoteMeta(form)).FindAllStringIndex(text, -1) {
				found = found.add(text, span[0], span[1])
			}
		}
	}
	return found.replace(text, hidden)
}
