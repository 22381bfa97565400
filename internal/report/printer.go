// Package report turns plans and results into text, JSON and diffs.
package report

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"garboard.dev/garboard/internal/diag"
)

// Printer writes lines for people. Text from files and clusters stays text: it
// cannot move the cursor, change colours or start a line of its own.
type Printer struct {
	Out    io.Writer
	Colour bool
}

// style is an SGR parameter.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (p Printer) line(s style, format string, args ...any) {
	text := escapeText(fmt.Sprintf(format, args...))
	if p.Colour && s != plain && text != "" {
		text = "\x1b[" + string(s) + "m" + text + "\x1b[0m"
	}
	_, _ = io.WriteString(p.Out, text+"\n") // There is nowhere to say that output failed.
}

func (p Printer) Line(format string, args ...any) { p.line(plain, format, args...) }

func (p Printer) table(indent string, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&line, "%-*s  ", widths[i], cell)
		}
		p.Line("%s%s", indent, strings.TrimRight(line.String(), " "))
	}
}

func (p Printer) Errors(problems diag.Problems) {
	for _, problem := range problems {
		p.line(red, "Error: %s", problem)
	}
}

func (p Printer) Warnings(problems diag.Problems) {
	for _, problem := range problems {
		p.line(yellow, "Warning: %s", problem)
	}
}

// isControl reports whether a character acts on a terminal, in place of being shown.
func isControl(r rune) bool {
	return unicode.IsControl(r) || (r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp))
}

func escape(text string, match func(rune) bool, replacement func(rune) string) string {
	var b strings.Builder
	for _, r := range text {
		if match(r) {
			b.WriteString(replacement(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func escapeText(text string) string {
	return escape(text, isControl, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// escapeJSON escapes what encoding/json leaves raw although a terminal obeys it, or a YAML reader refuses it. No value changes.
func escapeJSON(encoded []byte) []byte {
	match := func(r rune) bool { return (r > '~' && isControl(r)) || r == '\ufffe' || r == '\uffff' }
	return []byte(escape(string(encoded), match, func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
}

// JSONWriter escapes terminal control characters in JSON. Each Write must hold whole characters.
type JSONWriter struct{ Out io.Writer }

func (w JSONWriter) Write(encoded []byte) (int, error) {
	if _, err := w.Out.Write(escapeJSON(encoded)); err != nil {
		return 0, err
	}
	return len(encoded), nil
}
