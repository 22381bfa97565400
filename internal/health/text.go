package health

import (
	"strings"
	"unicode"
)

// maxQuote keeps a controller that reports a stack trace from flooding a report.
const maxQuote = 240

// because joins a symptom to its cause, if there is one.
func because(symptom, cause string) string {
	if cause == "" {
		return symptom
	}
	return symptom + ": " + cause
}

// quote fits a message from the cluster into a Reason. Control characters go,
// because the Reason ends up on a terminal.
func quote(message string) string {
	words := strings.FieldsFunc(message, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	if len(words) == 0 {
		return ""
	}
	// A second capital marks a name, such as CNI or ReplicaSet.
	if first := []rune(words[0]); !strings.ContainsFunc(string(first[1:]), unicode.IsUpper) {
		words[0] = strings.ToLower(words[0])
	}
	line := []rune(strings.TrimRight(strings.Join(words, " "), ". "))
	if len(line) > maxQuote {
		return string(line[:maxQuote]) + "…"
	}
	return string(line)
}
