package manifest

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// These are the YAML 1.1 rules as kubectl's parser has them. The parser that
// makes our nodes follows YAML 1.2, so its own reading of a scalar is ignored.

// resolve reads an unquoted scalar as nil, bool, int64, uint64, float64 or string.
func resolve(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON":
		return true
	case "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	switch first := text[0]; {
	case first == '.':
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
	case first == '+' || first == '-' || '0' <= first && first <= '9':
		if n, ok := number(strings.ReplaceAll(text, "_", "")); ok {
			return n
		}
	}
	return text
}

func number(text string) (any, bool) {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return n, true
	}
	if n, err := strconv.ParseUint(text, 0, 64); err == nil {
		return n, true
	}
	// kubectl takes a sign after this prefix too.
	if bits, ok := strings.CutPrefix(text, "0b"); ok {
		n, err := strconv.ParseInt(bits, 2, 64)
		return n, err == nil
	}
	// ParseFloat alone would also take hexadecimal and "+infinity".
	if strings.Trim(text, "0123456789+-.eE") != "" {
		return nil, false
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil
}

// resolveTagged reads a scalar that has a standard tag, and reports whether it fits the tag.
func resolveTagged(tag, text string) (any, bool) {
	switch tag {
	case "!!str", "!!timestamp", "!!merge":
		return text, true
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(text)
		return string(data), err == nil && utf8.Valid(data)
	}
	switch value := resolve(text).(type) {
	case nil:
		return nil, tag == "!!null"
	case bool:
		return value, tag == "!!bool"
	case int64:
		if tag == "!!float" {
			return float64(value), true
		}
		return value, tag == "!!int"
	case uint64:
		return value, tag == "!!int"
	case float64:
		return value, tag == "!!float"
	default:
		return nil, false
	}
}

func isScalarTag(tag string) bool {
	switch tag {
	case "!!str", "!!timestamp", "!!merge", "!!binary", "!!null", "!!bool", "!!int", "!!float":
		return true
	}
	return false
}

// jsonNumber returns what f is after a trip through JSON, which is how kubectl
// reads YAML: a whole number comes back as an integer.
func jsonNumber(f float64) any {
	if f == math.Trunc(f) {
		if n, err := strconv.ParseInt(strconv.FormatFloat(f, 'f', -1, 64), 10, 64); err == nil {
			return n
		}
	}
	return f
}

// isRounded reports whether f lacks digits that were written.
func isRounded(written string, f float64) bool {
	switch n := resolve(written).(type) {
	case uint64:
		written = strconv.FormatUint(n, 10)
	case int64:
		written = strconv.FormatInt(n, 10)
	}
	return significant(written) != significant(strconv.FormatFloat(f, 'e', -1, 64))
}

func significant(decimal string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(decimal), "e")
	return strings.Trim(strings.ReplaceAll(strings.ReplaceAll(mantissa, ".", ""), "_", ""), "+-0")
}

// keyText returns the string that kubectl makes of a key. It has none for
// null, or for an integer beyond int64.
func keyText(key any) (string, bool) {
	switch key := key.(type) {
	case string:
		return key, true
	case bool:
		return strconv.FormatBool(key), true
	case int64:
		return strconv.FormatInt(key, 10), true
	case float64:
		text := strconv.FormatFloat(key, 'g', -1, 32)
		return text, !strings.HasSuffix(text, "Inf") && text != "NaN"
	default:
		return "", false
	}
}

// place is a line and column, as a node has them.
type place struct{ line, column int }

// bareTags returns where a lone "!" stands. Before a value it is a tag that
// makes the value a string, and nodes do not record it.
func bareTags(text string) map[place]bool {
	if !strings.Contains(text, "! ") && !strings.Contains(text, "!\n") {
		return nil
	}
	tags := map[place]bool{}
	at := place{1, 0}
	for i, r := range text {
		at.column++
		switch {
		case r == '\n':
			at = place{at.line + 1, 0}
		case r == '!' && (text[i+1] == ' ' || text[i+1] == '\n'):
			tags[at] = true
		}
	}
	return tags
}
