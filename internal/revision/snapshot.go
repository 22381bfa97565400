// Package revision freezes an AddonSet's add-ons, so that every cluster gets
// the same files, and a rollback gets them after the sources have moved on.
package revision

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	strict "sigs.k8s.io/json"

	"garboard.dev/garboard/api/v1alpha1"
)

const (
	// formatVersion rises whenever an older release could misread a snapshot. A new field alone needs no rise.
	formatVersion = 1
	// A set's files have at most maxSources, and base64 adds a third.
	maxExpanded = 300 << 20
)

// Snapshot is the content of a revision.
type Snapshot struct {
	Version int `json:"version"`
	Variables
	ReserveIPs []string `json:"reserveIPs,omitempty"`
	Addons     []Pinned `json:"addons"`
	// Partial says that some add-on did not load. Nothing may be deleted then: it could be that add-on's, or have moved to it.
	Partial bool `json:"partial,omitempty"`
	// Restores says that a rollback made it.
	Restores bool `json:"restores,omitempty"`
	// Rejected holds the changes that the sources have, and a rollback keeps out.
	Rejected []Rejection `json:"rejected,omitempty"`
}

// Variables are those that a set's add-ons share.
type Variables struct {
	Vars         map[string]v1alpha1.Value       `json:"vars,omitempty"`
	VarsFrom     []v1alpha1.VarFrom              `json:"varsFrom,omitempty"`
	Environments map[string]v1alpha1.Environment `json:"environments,omitempty"`
	Environment  string                          `json:"environment,omitempty"`
}

// with returns the spec of a set that has these variables.
func (v Variables) with(addons ...v1alpha1.Addon) v1alpha1.AddonSetSpec {
	return v1alpha1.AddonSetSpec{Vars: v.Vars, VarsFrom: v.VarsFrom, Environments: v.Environments, Environment: v.Environment, Addons: addons}
}

// Pinned is an add-on whose remote source is fixed by a digest, or whose files are at hand.
type Pinned struct {
	// The tag keeps an add-on's later fields from meeting those below.
	v1alpha1.Addon `json:"addon"`

	// Content is that of its own source, and Others has that of each alternative.
	Content
	Others []Content `json:"alternatives,omitempty"`
	// Outside names what it depends on in other sets.
	Outside []string `json:"outside,omitempty"`
	// Shared is set for an add-on that stays as it was in an earlier snapshot, whose variables it keeps.
	Shared *Variables `json:"shared,omitempty"`
}

// find returns an add-on with Shared set, so that it means the same outside s.
func (s *Snapshot) find(name string) (Pinned, bool) {
	if s != nil {
		if i := slices.IndexFunc(s.Addons, func(p Pinned) bool { return p.Name == name }); i >= 0 {
			return s.whole(s.Addons[i]), true
		}
	}
	return Pinned{}, false
}

func (s *Snapshot) whole(p Pinned) Pinned {
	p.Shared = cmp.Or(p.Shared, &s.Variables)
	return p
}

// same compares as stored, where nil and empty are one. A Secret that has been moved or restored has another UID, which is no change.
func same(a, b Pinned) bool {
	return bytes.Equal(a.comparable(), b.comparable())
}

func (p Pinned) comparable() []byte {
	p.SecretUID = ""
	p.Others = slices.Clone(p.Others)
	for i := range p.Others {
		p.Others[i].SecretUID = ""
	}
	text, _ := json.Marshal(p) // It holds nothing that could fail.
	return text
}

// Changed names the add-ons that s has added, changed or dropped since earlier, which may be nil.
// A change to what all of them share counts for each.
func (s *Snapshot) Changed(earlier *Snapshot) (names []string) {
	for _, p := range s.Addons {
		if before, had := earlier.find(p.Name); !had || !same(before, s.whole(p)) || !slices.Equal(s.ReserveIPs, earlier.ReserveIPs) {
			names = append(names, p.Name)
		}
	}
	if earlier != nil {
		for _, p := range earlier.Addons {
			if _, has := s.find(p.Name); !has {
				names = append(names, p.Name)
			}
		}
	}
	return names
}

// Supersedes reports whether s, which may be nil, is worth a revision after earlier.
func (s *Snapshot) Supersedes(earlier *Snapshot) bool {
	return s != nil && (len(s.Changed(earlier)) > 0 || (earlier.Partial && !s.Partial) || !slices.Equal(s.RolledBack(), earlier.RolledBack()))
}

func (s *Snapshot) encode() ([]byte, error) {
	s.Version = formatVersion
	text, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	if len(text) > maxExpanded {
		return nil, fmt.Errorf("the revision would have more than %d MiB, with the add-ons that it keeps from earlier ones; split the set", maxExpanded>>20)
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err = zipper.Write(text)
	err = errors.Join(err, zipper.Close())
	return packed.Bytes(), err
}

// Why a revision cannot be read, if waiting will not help.
var (
	ErrNewer = errors.New("a newer Garboard wrote it")
	ErrLost  = errors.New("its Secret is missing or damaged")
)

func decode(packed []byte) (*Snapshot, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, ErrLost
	}
	text, err := io.ReadAll(http.MaxBytesReader(nil, unzipper, maxExpanded))
	if err != nil {
		return nil, ErrLost
	}
	s := &Snapshot{}
	// The decoder goes on after a field of the wrong type, so the version is known even then. Its error could quote a file.
	unknown, err := strict.UnmarshalStrict(text, s, strict.DisallowUnknownFields)
	switch {
	case s.Version > formatVersion:
		return nil, fmt.Errorf("%w, in format %d; this one reads up to %d", ErrNewer, s.Version, formatVersion)
	case err != nil || s.Version < 1:
		return nil, ErrLost
	case len(unknown) > 0:
		// Without that field, the add-on would not be what the set states.
		return nil, fmt.Errorf("%w, with a field that this one does not know", ErrNewer)
	}
	return s, nil
}

// Unreadable reports whether an error is one of those.
func Unreadable(err error) bool { return errors.Is(err, ErrLost) || errors.Is(err, ErrNewer) }
