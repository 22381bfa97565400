package inventory

import (
	"encoding/json"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/origin"
)

// CLI is the owner of what the command line applies.
const CLI = "cli"

// Writer is who writes an add-on's record, and from what.
type Writer struct {
	// Owner is CLI, or a controller's set.
	Owner string
	// Take makes another owner's record this one's.
	Take bool
	// Sourceless says that the writer has no source, as in a deletion or a rollback, and so leaves all that follows as it is.
	Sourceless bool

	// List names the add-ons of the garboard.yaml that it comes from, if it does.
	List []string
	// Disabled names the entries of that list that are switched off. It is not stored.
	Disabled []string
	// Environment is the list's, if it has any. SwitchEnvironment lets it replace another, and is not stored.
	Environment       string
	SwitchEnvironment bool
	DependsOn         []string
	Origin            origin.Origin
	// Files holds a digest of the name of each file of the source that has content. It is nil if that is not known.
	Files []string
	// HasBlankFile makes the first list of Files worth a write: without one, the blank file would pass for an emptied one.
	HasBlankFile bool
}

// over returns the Writer to store in place of an earlier one.
func (w Writer) over(earlier Writer) Writer {
	if w.Sourceless {
		earlier.Owner = w.Owner
		return earlier
	}
	return w
}

// outdates reports whether a record must be written for this alone. An unchanged run writes nothing,
// so another checkout and the first list of files wait for the next write.
func (w Writer) outdates(earlier Writer) bool {
	newFiles := (earlier.Files != nil || w.HasBlankFile) && joined(w.Files) != joined(earlier.Files)
	return w.Owner != earlier.Owner || w.Environment != earlier.Environment || joined(w.List) != joined(earlier.List) || joined(w.DependsOn) != joined(earlier.DependsOn) || newFiles
}

func joined(items []string) string { return strings.Join(slices.Sorted(slices.Values(items)), "\n") }

func (w Writer) encode() map[string]string {
	data := map[string]string{"owner": w.Owner}
	for key, items := range map[string][]string{"list": w.List, "dependsOn": w.DependsOn, "files": w.Files} {
		if len(items) > 0 {
			data[key] = joined(items)
		}
	}
	if w.Environment != "" {
		data["environment"] = w.Environment
	}
	if w.Origin.Place() != (origin.Location{}) {
		encoded, _ := json.Marshal(w.Origin) // It is plain data.
		data["origin"] = string(encoded)
	}
	return data
}

func decodeWriter(text func(key string) string) Writer {
	items := func(key string) []string {
		if text(key) == "" {
			return nil
		}
		return strings.Split(text(key), "\n")
	}
	w := Writer{Owner: text("owner"), Environment: text("environment"), List: items("list"), DependsOn: items("dependsOn"), Files: items("files")}
	_ = json.Unmarshal([]byte(text("origin")), &w.Origin) // Without it the origin is unknown, which is the most careful reading.
	return w
}
