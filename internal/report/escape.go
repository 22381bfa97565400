package report

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// steers reports whether a character acts on a terminal, in place of being shown.
func steers(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func inert(text string) string {
	var b strings.Builder
	for _, r := range text {
		if steers(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// inertJSON escapes what an encoder leaves raw although a terminal obeys it, or a YAML reader refuses it. No value changes.
func inertJSON(encoded []byte) []byte {
	var b bytes.Buffer
	for _, r := range string(encoded) {
		if (r > '~' && steers(r)) || r == '\ufffe' || r == '\uffff' {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.Bytes()
}

// JSONWriter keeps text in JSON from steering a terminal. Each Write must hold whole characters.
type JSONWriter struct{ Out io.Writer }

func (w JSONWriter) Write(encoded []byte) (int, error) {
	if _, err := w.Out.Write(inertJSON(encoded)); err != nil {
		return 0, err
	}
	return len(encoded), nil
}
