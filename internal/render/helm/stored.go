package helm

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"garboard.dev/garboard/internal/object"
)

// storedRuns is runs as a release keeps them. It needs no version: a run's key fits only the build that made it.
type storedRuns struct {
	Program   string           `json:"program"`
	Runs      []storedRun      `json:"runs"`
	Documents []storedDocument `json:"documents"`
}

type storedRun struct {
	*Run
	// Documents holds indexes.
	Documents []int `json:"documents"`
}

type storedDocument struct {
	document
	// Partial says that all but its identity and metadata is as in the release's object.
	Partial bool `json:"partial,omitempty"`
}

// byIdentity leaves out the objects that have namesakes.
func byIdentity(contents []map[string]any) map[object.ID]map[string]any {
	found := map[object.ID]map[string]any{}
	for _, content := range contents {
		id := idOf(content)
		if _, repeated := found[id]; repeated {
			content = nil
		}
		found[id] = content
	}
	return found
}

func idOf(content map[string]any) object.ID {
	var o object.Object
	o.Object = content
	return o.ID()
}

// withMetadata returns a shallow copy of content.
func withMetadata(content, from map[string]any) map[string]any {
	content = maps.Clone(content)
	content["metadata"] = from["metadata"]
	return content
}

// Pack encodes runs, for a release that has these objects. What those hold is not repeated.
func Pack(runs []*Run, objects []map[string]any) json.RawMessage {
	stored, inRelease := storedRuns{Program: program()}, byIdentity(objects)
	indexes := map[*document]int{}
	for i, run := range runs {
		if slices.Contains(runs[:i], run) {
			continue
		}
		kept := storedRun{Run: run}
		for _, d := range run.documents {
			if _, listed := indexes[d]; !listed {
				indexes[d] = len(stored.Documents)
				stored.Documents = append(stored.Documents, d.storedBeside(inRelease[idOf(d.Content)]))
			}
			kept.Documents = append(kept.Documents, indexes[d])
		}
		stored.Runs = append(stored.Runs, kept)
	}
	packed, _ := json.Marshal(stored) // It is plain data.
	return packed
}

func (d *document) storedBeside(twin map[string]any) storedDocument {
	stored := storedDocument{document: *d}
	if twin != nil && reflect.DeepEqual(withMetadata(twin, d.Content), d.Content) {
		stored.Partial = true
		stored.Content = map[string]any{"apiVersion": d.Content["apiVersion"], "kind": d.Content["kind"], "metadata": d.Content["metadata"]}
	}
	return stored
}

// Unpack is the inverse of Pack. What another build has packed, or is damaged, holds no runs.
func Unpack(packed json.RawMessage, objects []map[string]any) (runs []*Run) {
	var stored storedRuns
	if kjson.Unmarshal(packed, &stored) != nil || stored.Program != program() {
		return nil
	}
	inRelease := byIdentity(objects)
	for i, d := range stored.Documents {
		twin := inRelease[idOf(d.Content)]
		switch {
		case d.Content == nil || (d.Partial && twin == nil):
			return nil
		case d.Partial:
			stored.Documents[i].Content = withMetadata(twin, d.Content)
		}
	}
	for _, kept := range stored.Runs {
		if kept.Run == nil || slices.ContainsFunc(kept.Documents, func(i int) bool { return i < 0 || i >= len(stored.Documents) }) {
			return nil
		}
		for _, i := range kept.Documents {
			kept.documents = append(kept.documents, &stored.Documents[i].document)
		}
		kept.recalled = true
		runs = append(runs, kept.Run)
	}
	return runs
}
