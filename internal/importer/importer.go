// Package importer has what the importers of other tools' files share: a draft of each add-on, the notes on what
// did not come over, and the files that both become. The importers read files, and change neither them nor a cluster.
package importer

import (
	"cmp"
	"fmt"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// Level says what a note asks of the user. Its values are public contract.
type Level string

const (
	// Hand is something that is missing or would differ, until a person sees to it.
	Hand Level = "hand"
	// Secret is a value that looks secret, and has been written in the clear.
	Secret Level = "secret"
	// Dropped is a setting of the other tool that the add-ons work without.
	Dropped Level = "dropped"
)

// Note is one thing that did not come over as it was. It never quotes a value.
type Note struct {
	Level   Level         `json:"level"`
	Pos     diag.Position `json:"source"`
	Message string        `json:"message"`
}

// Import is what an importer has found.
type Import struct {
	Addons []*Addon
	Notes  []Note
	// ByContext says that each Destination is the name of a kubeconfig context.
	ByContext bool
}

// Addon is a draft. Its name is only a wish, and its local paths are absolute.
type Addon struct {
	v1alpha1.Addon
	Pos diag.Position
	// Destination names the cluster. It is empty for the one in which the other tool runs.
	Destination string
	// IsChart gives it the first claim on its name. Its ReleaseName is always stated.
	IsChart bool
	Needs   []*Addon
	// Layers are a chart's values, of which the last wins.
	Layers []Layer
	// Generate, if set, returns the files of the add-on's source, which will be in that folder.
	Generate func(folder string) map[string][]byte
	// SecretVars are variables that go into a file of their own, which can be encrypted.
	SecretVars map[string]string
	// Secrets holds texts that are known to be secret, wherever they stand.
	Secrets []string
}

func (im *Import) Add(a *Addon) *Addon {
	im.Addons = append(im.Addons, a)
	return a
}

// Hand adds a note of that level. Its message says what is wrong, and what to do.
func (im *Import) Hand(pos diag.Position, format string, args ...any) {
	im.Notes = append(im.Notes, Note{Hand, pos, fmt.Sprintf(format, args...)})
}

// Disable is Hand for an add-on that lacks some of its values, and so must not be applied yet.
func (im *Import) Disable(a *Addon, pos diag.Position, format string, args ...any) {
	a.Enabled = v1alpha1.Off
	im.Hand(pos, format+" Then remove `enabled: false`.", args...)
}

// Unignored is Hand for a rule that keeps the other tool from resetting some fields.
func (im *Import) Unignored(pos diag.Position, rule string) {
	im.Hand(pos, "%s is not carried over, so apply resets these fields if the manifests state them. Patch in the annotation garboard.dev/ignore-fields.", rule)
}

// Drop adds a note of the level Dropped.
func (im *Import) Drop(pos diag.Position, format string, args ...any) {
	im.Notes = append(im.Notes, Note{Dropped, pos, fmt.Sprintf(format, args...)})
}

// Report adds each problem as something that needs a hand. One that has no place of its own is at pos.
func (im *Import) Report(pos diag.Position, context string, problems ...diag.Problem) {
	for _, problem := range problems {
		at := pos
		if problem.Pos.File != "" {
			at = problem.Pos
		}
		im.Hand(at, "%s", problem.Within(diag.Position{}, context).String())
	}
}

// Need makes each of some add-ons wait for each of the others.
func Need(addons, needed []*Addon) {
	for _, a := range addons {
		for _, other := range needed {
			if !slices.Contains(addons, other) && !slices.Contains(a.Needs, other) {
				a.Needs = append(a.Needs, other)
			}
		}
	}
}

func sortNotes(notes []Note) []Note {
	rank := func(n Note) int { return slices.Index([]Level{Hand, Secret, Dropped}, n.Level) }
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line))
	})
	return slices.Compact(notes)
}
