package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/redact"
)

// Source is what loading an add-on found out besides its objects.
type Source struct {
	Provenance
	// Settings and Mask are those of the Addon, for a later rollback.
	Settings Settings
	Mask     *redact.Mask
	// Digest tells one release from another. It covers no value of a Secret, and SecretDigest does.
	Digest, SecretDigest string

	// Guards lists the fields that a chart gives newly generated values.
	Guards []generated.Guard
	Files  []File

	// Runs is for the history: what a chart's templates were given, and what they gave. It may hold secrets.
	Runs json.RawMessage
	// Lookups is what those templates have asked the cluster for.
	Lookups []object.Lookup
	// Recalled says that the history has stood in for the templates. That can show that nothing is to be done, but nothing is written from it.
	Recalled bool
}

// File is one of the files that an add-on was loaded from.
type File struct {
	// Key identifies it in every checkout, and Name in messages.
	Key, Name string
	// Blank says that it holds nothing, not even a comment.
	Blank bool
}

// Provenance says what an add-on's objects were made from. Releases store it.
type Provenance struct {
	// Label names the source, without credentials.
	Label string `json:"label,omitempty"`
	// Version is a chart's, or what a remote source was pinned to.
	Version string `json:"version,omitempty"`
	IsChart bool   `json:"isChart,omitempty"`
	// Rendering is set only for a chart that is known to depend on it, and Values is then a digest of its values.
	Rendering Rendering `json:"rendering,omitzero"`
	Values    string    `json:"values,omitempty"`
	// Credentials lists the secret values that came from outside the source.
	Credentials []Credential `json:"credentials,omitempty"`

	// Told is what a chart has been told of its release, whether or not it is known to depend on that.
	Told Rendering `json:"-"`
	// Notes is a chart's NOTES.txt, with secrets hidden.
	Notes string `json:"-"`
	// Helm is set if the chart is installed by Helm.
	Helm HelmRelease `json:"-"`
	// RollbackTo is the release whose objects these are, if they come from the history.
	RollbackTo int `json:"-"`
}

// Rendering is what a chart is told of its release.
type Rendering struct {
	Revision  int  `json:"revision"`
	IsUpgrade bool `json:"isUpgrade,omitempty"`
}

// HelmRelease is the last revision that Helm has made of an add-on.
type HelmRelease struct {
	Revision int
	// Same says that it was deployed, with the same objects.
	Same bool
}

// Credential is a secret value, and where it came from: a live object, or else the flag --var of a name.
type Credential struct {
	From  v1alpha1.VarFrom `json:"from,omitzero"`
	Flag  string           `json:"flag,omitempty"`
	Value string           `json:"value"`
}

// Once is what a chart states of an object only while it installs it. That is sent once, and is no drift.
type Once struct {
	Whole  bool
	Fields []object.Path
	// LookedUp marks an object that the chart leaves out as soon as it exists.
	LookedUp bool
}

// describe returns the Source of an add-on that has been prepared.
func (in *Input) describe(a Addon) Source {
	var public, secret []string
	for _, m := range in.Stated(a.Name) {
		id := m.Namesake()
		public = append(public, fmt.Sprint(id, m.Digest))
		if id.Is(object.Secret) {
			data, _ := json.Marshal(m.Content()["data"]) // It holds strings.
			secret = append(secret, fmt.Sprintf("%s %s", id, data))
		}
	}
	// Of a repository's commits, only those that change the add-on's objects are a release.
	if a.IsChart {
		public = append(public, fmt.Sprint(a.Version, a.Rendering))
	}
	var mask *redact.Mask
	if a.Mask != nil {
		mask = new(*a.Mask)
		mask.Public = nil // It is as large as the objects, and those that need it have their part.
	}
	return Source{
		Provenance: a.Provenance, Settings: a.Settings, Mask: mask,
		Digest: digestOf(public), SecretDigest: digestOf(append(secret, a.Values)),
	}
}

func digestOf(lines []string) string {
	slices.Sort(lines)
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", lines)))
}

// Stated lists all that makes up an add-on's release: its objects, its hooks, and what it asks to have deleted.
func (in *Input) Stated(addon string) []*Manifest {
	return slices.DeleteFunc(slices.Concat(in.Manifests, in.Hooks, in.tombstones), func(m *Manifest) bool {
		return m.Addon != addon || m.Role != Stated || m.Once.LookedUp
	})
}

// WithLeftOut adds the objects of an earlier rendering that the chart leaves out once it finds them.
func (in *Input) WithLeftOut(earlier *Input) *Input {
	rendered := map[object.ID]bool{}
	for _, m := range slices.Concat(in.Manifests, in.Hooks) {
		rendered[m.Namesake()] = true
	}
	all := Join(in)
	for _, m := range earlier.Manifests {
		if !rendered[m.Namesake()] {
			m.Once.LookedUp = true
			all.Manifests = append(all.Manifests, m)
		}
	}
	for _, m := range earlier.Hooks {
		if !rendered[m.Namesake()] {
			m.Once.LookedUp = true
			all.Hooks = append(all.Hooks, m)
		}
	}
	all.Hidden = append(all.Hidden, earlier.Hidden...)
	return all
}

// Unmarked returns the manifest as a source could state it.
func (m *Manifest) Unmarked() map[string]any {
	content := object.Without(m.Content(), []object.Path{
		object.Fields("metadata", "labels", object.LabelManaged),
		object.Fields("metadata", "annotations", object.AnnotationDigest),
		object.Fields("metadata", "annotations", object.AnnotationMasked),
	})
	if m.statedNamespace != "" {
		object.Map(content, "metadata")["namespace"] = m.statedNamespace
	}
	return content
}

// Placed returns the content with the namespace that it states. It shares all below its metadata.
func (m *Manifest) Placed() map[string]any {
	return (&Step{Manifest: m, ID: object.ID{Namespace: m.statedNamespace}}).Body()
}
