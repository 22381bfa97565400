package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
)

// maxExpanded is far more than a source may hold.
const maxExpanded = 1 << 30

// Content is all that it takes to return to a release.
type Content struct {
	Version    int             `json:"version"`
	Settings   plan.Settings   `json:"settings"`
	Provenance plan.Provenance `json:"provenance"`
	Objects    []Object        `json:"objects"`
	// Generated is the data of the Secret with what the chart had generated.
	Generated map[string]any `json:"generated,omitempty"`
	Mask      *Mask          `json:"mask,omitempty"`
	// Runs is plan.Source's. No release needs it.
	Runs json.RawMessage `json:"runs,omitempty"`
}

// Object is a manifest or a hook.
type Object struct {
	Content        map[string]any `json:"content"`
	Pos            diag.Position  `json:"source"`
	FromCRDsFolder bool           `json:"fromCRDsFolder,omitempty"`
	// Public is plan.Manifest's, and nil if all of it is.
	Public []string `json:"public,omitempty"`
	// Once and Spent are as in an inventory.
	Once  string `json:"once,omitempty"`
	Spent bool   `json:"spent,omitempty"`
}

// Mask is redact.Mask, less what each Object has.
type Mask struct {
	Key        string   `json:"key,omitempty"`
	Values     []string `json:"values,omitempty"`
	SecretKeys []string `json:"secretKeys,omitempty"`
	// Derived lists, by "namespace/name" as stated, the keys of Secrets whose values came from other Secrets.
	Derived map[string][]string `json:"derived,omitempty"`
}

// ContentOf takes one add-on of an input. It shares that input's content.
func ContentOf(in *plan.Input, addon string) Content {
	source := in.Sources[addon]
	c := Content{Version: formatVersion, Settings: source.Settings, Provenance: source.Provenance, Runs: source.Runs}
	if mask := source.Mask; mask != nil {
		c.Mask = &Mask{Key: mask.Key, Values: mask.Values, SecretKeys: listed(mask.SecretKeys), Derived: mask.Derived}
	}
	for _, m := range in.Stated(addon) {
		c.Objects = append(c.Objects, Object{
			Content: m.Unmarked(), Pos: m.Source.Pos, FromCRDsFolder: m.Source.FromCRDsFolder, Public: listed(m.Public), Once: fields.List(m.Once.Fields), Spent: m.Once.Whole,
		})
	}
	for _, m := range in.Manifests {
		if m.Addon == addon && m.Role == plan.Memory {
			c.Generated = object.Map(m.Content(), "data")
		}
	}
	return c
}

func listed(words object.Words) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(words)), func(word string) bool { return !words[word] })
}

func wordsIn(list []string) object.Words {
	words := object.Words{}
	for _, word := range list {
		words[word] = true
	}
	return words
}

// Addon returns the release as one to be prepared, without a Memory.
func (c Content) Addon(name string) plan.Addon {
	a := plan.Addon{Name: name, Settings: c.Settings, Provenance: c.Provenance, Once: map[object.ID]plan.Once{}}
	if c.Mask != nil {
		a.Mask = &redact.Mask{Key: c.Mask.Key, Values: c.Mask.Values, SecretKeys: wordsIn(c.Mask.SecretKeys), Derived: c.Mask.Derived, Public: map[object.ID]object.Words{}}
	}
	for _, stored := range c.Objects {
		o := &object.Object{Pos: stored.Pos, FromCRDsFolder: stored.FromCRDsFolder}
		o.Object = runtime.DeepCopyJSON(stored.Content)
		a.Objects = append(a.Objects, o)
		if paths, _ := object.ParsePaths(stored.Once); len(paths) > 0 || stored.Spent { // We wrote them.
			a.Once[o.ID()] = plan.Once{Fields: paths, Whole: stored.Spent}
		}
		if a.Mask == nil {
			continue
		}
		public := wordsIn(stored.Public)
		if stored.Public == nil {
			public = object.WordsOf(stored.Content)
		}
		// A hook may have the name of another object.
		maps.Copy(public, a.Mask.Public[o.ID()])
		a.Mask.Public[o.ID()] = public
	}
	return a
}

func (c Content) encode() []byte {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // The level is valid.
	_ = json.NewEncoder(zipper).Encode(c)                     // The objects have been encoded before, and this goes to memory.
	_ = zipper.Close()
	return packed.Bytes()
}

func decode(packed []byte) (c Content, _ error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return c, err
	}
	data, err := io.ReadAll(http.MaxBytesReader(nil, unzipper, maxExpanded))
	if err != nil {
		return c, err
	}
	err = kjson.Unmarshal(data, &c)
	return c, err
}
