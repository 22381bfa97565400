package helm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
)

// Run is one run of a chart's templates: all that they were given, and all that they gave. Nothing changes it.
//
// Templates that have the same Key, and get the same answers, give the same. So whatever reaches a chart
// through its values needs no code here, and nor does anything that is done to its objects afterwards.
type Run struct {
	// Key is a digest of the program, the chart's files, the release's name, namespace and revision, the version of Kubernetes and the values.
	Key string `json:"key"`
	// Questions is in the order in which they were asked.
	Questions []question `json:"questions,omitempty"`
	// ReadsRelease is Chart's.
	ReadsRelease bool `json:"readsRelease,omitempty"`
	// Served lists the APIs that crds/ brings.
	Served   []string      `json:"served,omitempty"`
	Notes    string        `json:"notes,omitempty"`
	Warnings diag.Problems `json:"warnings,omitempty"`

	documents []*document
	// texts has what was parsed for it, and recalled says that it comes from a cluster.
	texts    map[textKey]parsed
	recalled bool
}

// topic is what a question is about.
type topic string

const (
	oneAPI   topic = "api"
	allAPIs  topic = "apis"
	lookedUp topic = "lookup"
	// lookedUpContent is lookedUp for a chart that ignores what is added to an object as it is applied.
	lookedUpContent topic = "lookup-content"
	generatedValue  topic = "generated"
)

type question struct {
	Topic      topic           `json:"topic"`
	APIVersion string          `json:"apiVersion,omitempty"`
	Lookup     object.Lookup   `json:"lookup,omitzero"`
	Call       *generated.Call `json:"call,omitempty"`
	// Answer is empty for an object that is absent.
	Answer string `json:"answer,omitempty"`
}

// program tells one build of Garboard, and of Helm within it, from another.
var program = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return digestOf(info)
})

func digestOf[T any](data T) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(data) // Callers pass plain data.
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (r *renderer) key(kubeVersion string) string {
	// A template can tell 1 from 1.0, and JSON cannot.
	typed := object.Rescalar(r.values, func(value any) any { return fmt.Sprintf("%T %#v", value, value) })
	// .Release is a plain mapping, so there is no telling what templates have read of it.
	revision := fmt.Sprint(max(r.Revision, 1), r.IsUpgrade)
	return digestOf([]string{program(), digestOf(r.digests), r.Name, r.Namespace, revision, kubeVersion, digestOf(typed)})
}

// answer says what templates would be told now. APIs is what the cluster would seem to serve.
func (r *renderer) answer(q question, apis []string) (_ string, known bool) {
	switch q.Topic {
	case oneAPI:
		return strconv.FormatBool(slices.Contains(apis, q.APIVersion)), true
	case allAPIs:
		return digestOf(apis), true
	case lookedUp, lookedUpContent:
		found, err := r.lookUp(q.Lookup)
		if q.Topic == lookedUpContent {
			found = asStated(found)
		}
		return lookupAnswer(found), err == nil
	case generatedValue:
		if r.Env.Generated == nil || q.Call == nil {
			return "", false
		}
		text, err := r.Env.Generated(*q.Call)
		return text, err == nil && !dueForRenewal(text)
	}
	return "", false
}

// repeats reports whether the templates would do now as they did in a run with their key.
// It stops at the first answer that differs, so it asks nothing that they would not.
func (r *renderer) repeats(run *Run) bool {
	apis := slices.Concat(r.clusterAPIs, run.Served, r.brought)
	return !slices.ContainsFunc(run.Questions, func(q question) bool {
		answer, known := r.answer(q, apis)
		return !known || answer != q.Answer
	})
}

func (run *Run) equals(other *Run) bool {
	return run.Key == other.Key && reflect.DeepEqual(run.Questions, other.Questions)
}

// public reports whether nothing was generated for it, and nothing found in a cluster.
func (run *Run) public() bool {
	return !run.recalled && !slices.ContainsFunc(run.Questions, func(q question) bool {
		return q.Topic == generatedValue || (q.Lookup != object.Lookup{} && q.Answer != "")
	})
}

// Lookups lists what some runs have looked up.
func Lookups(runs []*Run) (lookups []object.Lookup) {
	for _, run := range runs {
		for _, q := range run.Questions {
			if q.Lookup != (object.Lookup{}) && !slices.Contains(lookups, q.Lookup) {
				lookups = append(lookups, q.Lookup)
			}
		}
	}
	return lookups
}

func (run *Run) values() (values []generated.Value) {
	for _, q := range run.Questions {
		if q.Topic == generatedValue {
			values = append(values, generated.Value{Call: *q.Call, JSON: q.Answer})
		}
	}
	return values
}

// document is an object as a chart gave it. Its file is named from the chart's folder.
type document struct {
	Pos            diag.Position  `json:"source"`
	FromCRDsFolder bool           `json:"fromCRDsFolder,omitempty"`
	Content        map[string]any `json:"content"`

	locate func(path ...string) int
}

func (r *renderer) documentOf(o *object.Object) *document {
	return &document{Pos: diag.Position{File: r.Tree.Within(o.Pos), Line: o.Pos.Line}, FromCRDsFolder: o.FromCRDsFolder, Content: o.Object, locate: o.Locate}
}

// objectsOf returns copies.
func (r *renderer) objectsOf(documents []*document) []*object.Object {
	objects := make([]*object.Object, len(documents))
	for i, d := range documents {
		o := &object.Object{Pos: diag.Position{File: r.Tree.At(d.Pos.File).File, Line: d.Pos.Line}, FromCRDsFolder: d.FromCRDsFolder, Locate: d.locate}
		o.Object = d.Content
		if o.ID().Is(object.CRD) && r.Env.Memo != nil {
			o.Object = copyButSchemas(d.Content)
		} else {
			o.Object = runtime.DeepCopyJSON(d.Content)
		}
		objects[i] = o
	}
	return objects
}

// copyButSchemas shares what makes up nearly all of a chart's output.
func copyButSchemas(crd map[string]any) map[string]any {
	versions := object.List(crd, "spec", "versions")
	if versions == nil {
		return runtime.DeepCopyJSON(crd)
	}
	spec := maps.Clone(object.Map(crd, "spec"))
	delete(spec, "versions")
	crd = maps.Clone(crd)
	crd["spec"] = spec
	crd = runtime.DeepCopyJSON(crd)
	object.Map(crd, "spec")["versions"] = versions
	return crd
}
