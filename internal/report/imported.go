package report

import (
	"io"

	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/phrase"
)

// Imported lists the add-ons of an import.
func (p Printer) Imported(out importer.Output) {
	var rows [][]string
	for _, a := range out.Addons {
		rows = append(rows, []string{a.Name, a.Namespace, importer.Describe(a)})
	}
	if len(rows) > 0 {
		p.table("", append([][]string{{"ADD-ON", "NAMESPACE", "SOURCE"}}, rows...))
	}
}

// ImportNotes lists each message once, with its places. With brief, what is only dropped gets one place each.
func (p Printer) ImportNotes(notes []importer.Note, brief bool) {
	headings := map[importer.Level]string{importer.Hand: "Needs a hand", importer.Secret: "Written in the clear", importer.Dropped: "Not carried over, and not needed to apply"}
	styles := map[importer.Level]style{importer.Hand: red, importer.Secret: yellow, importer.Dropped: bold}
	for start, end := 0, 0; start < len(notes); start = end {
		first := notes[start]
		for end < len(notes) && notes[end].Level == first.Level && notes[end].Message == first.Message {
			end++
		}
		if start == 0 || notes[start-1].Level != first.Level {
			p.Line("")
			p.line(styles[first.Level], "%s:", headings[first.Level])
		}
		p.Line("  %s", first.Message)
		if brief && first.Level == importer.Dropped && end-start > 1 {
			p.Line("    %s, and %s", first.Pos, phrase.Count(end-start-1, "more place"))
			continue
		}
		for _, note := range notes[start:end] {
			p.Line("    %s", note.Pos)
		}
	}
}

func ImportJSON(w io.Writer, out importer.Output) error {
	addons, files := []string{}, []string{}
	for _, a := range out.Addons {
		addons = append(addons, a.Name)
	}
	for _, file := range out.Files {
		files = append(files, file.Name)
	}
	return WriteJSON(w, struct {
		jsonHeader
		Addons []string        `json:"addons"`
		Files  []string        `json:"files"`
		Notes  []importer.Note `json:"notes"`
	}{jsonHeader{jsonVersion, "Import"}, addons, files, append([]importer.Note{}, out.Notes...)})
}
