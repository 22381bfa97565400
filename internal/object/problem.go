package object

import (
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a source file. Line counts from 1; 0 means the whole file.
type Position struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

// String reads "file:line".
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Problem is an error or a warning about the input. Its text never quotes a
// value that could be a Secret's.
type Problem struct {
	Pos     Position `json:"source,omitzero"`
	Message string   `json:"message"`
	// Hint is the next step, as a sentence.
	Hint string `json:"hint,omitempty"`
}

// String reads "file:line: message. Hint."
func (p Problem) String() string {
	text := p.Message
	if p.Pos.File != "" {
		text = p.Pos.String() + ": " + text
	}
	if p.Hint != "" {
		text += ". " + p.Hint
	}
	return text
}

// Problems is every error that was found, so that one run shows them all.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Note appends each problem that is not there yet.
func (ps *Problems) Note(problems ...Problem) {
	for _, p := range problems {
		if !slices.Contains(*ps, p) {
			*ps = append(*ps, p)
		}
	}
}

// Findings collects what is wrong with the input. An error stops the run
// before its first write; a warning does not.
type Findings struct {
	Errors   Problems
	Warnings Problems
}

// Fail adds an error.
func (f *Findings) Fail(pos Position, message, hint string) {
	f.Errors = append(f.Errors, Problem{Pos: pos, Message: message, Hint: hint})
}

// Warn adds a warning.
func (f *Findings) Warn(pos Position, message, hint string) {
	f.Warnings = append(f.Warnings, Problem{Pos: pos, Message: message, Hint: hint})
}

// Add appends other's errors and warnings.
func (f *Findings) Add(other Findings) {
	f.Errors = append(f.Errors, other.Errors...)
	f.Warnings = append(f.Warnings, other.Warnings...)
}
