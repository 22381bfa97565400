package generated

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// SecretType marks the Secret that holds a Store, and names its format.
const SecretType = "garboard.dev/generated.v1"

// Beside each call's result under the call's key, that Secret has these.
const (
	// A decoy is another result of the same call. It is kept too, so that what is masked never varies by chance.
	decoyPrefix = "decoy."
	saltKey     = "salt"
	placesKey   = "places"

	placesVersion = 1
)

var ErrNewer = errors.New("a newer Garboard wrote it")

// state is what has become of a value.
type state string

const (
	// inUse is a value that the last rendering put at its places.
	inUse state = "in-use"
	// idle is one whose places have gone. It returns when they do, because a volume may still need it.
	idle state = "idle"
	// replaced is one that is kept for people only.
	replaced state = "replaced"
	// unused is one that has never landed, and so may land anywhere.
	unused state = "unused"
)

// placement says where a stored value belongs.
type placement struct {
	State  state   `json:"state"`
	Args   string  `json:"args,omitempty"`
	Loop   Loop    `json:"loop,omitzero"`
	Places []Place `json:"places,omitempty"`
	// Whole says that the first place holds the value and nothing else.
	Whole bool `json:"whole,omitempty"`
}

type placesFile struct {
	Version int                  `json:"version"`
	Values  map[string]placement `json:"values"`
}

// Store is all that a chart has generated, now and before.
type Store struct {
	values map[string]string
	// placements lacks the values that were stored before places were.
	placements map[string]placement
	// scratch holds the results that are not stored, so that renderings differ only where they are meant to.
	scratch map[string]string
}

// Open reads the data of the Secret, which is empty at first.
func Open(data map[string]string) (*Store, error) {
	s := &Store{values: map[string]string{}, placements: map[string]placement{}, scratch: map[string]string{}}
	maps.Copy(s.values, data)
	delete(s.values, placesKey)
	if data[placesKey] == "" {
		return s, nil
	}
	var file placesFile
	err := json.Unmarshal([]byte(data[placesKey]), &file)
	switch {
	case file.Version > placesVersion:
		return nil, fmt.Errorf("%w, in format %d; this one reads up to %d", ErrNewer, file.Version, placesVersion)
	case err != nil || file.Version < 1:
		return nil, errors.New("its key " + placesKey + " is damaged")
	}
	for key, r := range file.Values {
		// Someone may have removed a value to have it made anew.
		if s.values[key] != "" {
			s.placements[key] = r
		}
	}
	return s, nil
}

// Data returns what to store. It is empty if the chart has never generated anything.
func (s *Store) Data() map[string]string {
	data := maps.Clone(s.values)
	if len(s.placements) > 0 {
		places, _ := json.Marshal(placesFile{placesVersion, s.placements}) // It is plain data.
		data[placesKey] = string(places)
	}
	return data
}

// Salt is known only to those who may read the values.
func (s *Store) Salt() string { return s.values[saltKey] }

// Recall gives each call the value under its key. That is right once Keep has been called, and before that a first guess.
func (s *Store) Recall(call Call) (string, error) { return s.values[call.Key], nil }

// Decoy is a Recall that gives every random call another result than its own.
func (s *Store) Decoy(call Call) (string, error) {
	if IsRandom(call.Key) {
		return s.values[decoyPrefix+call.Key], nil
	}
	if value, made := s.scratch[call.Key]; made {
		return value, nil
	}
	return s.values[call.Key], nil
}

// KeepDecoys takes the values of a rendering with Decoy.
func (s *Store) KeepDecoys(values []Value) {
	for _, v := range values {
		if IsRandom(v.Key) {
			s.values[decoyPrefix+v.Key] = v.JSON
		} else {
			s.scratch[v.Key] = v.JSON
		}
	}
}

// keys lists the stored random values that have a state. The empty state is that of a value without a placement.
func (s *Store) keys(of state) []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		if IsRandom(key) && s.placements[key].State == of {
			keys = append(keys, key)
		}
	}
	return keys
}

// put stores a value under the key of the call that now has it, and moves aside what was there.
func (s *Store) put(key, value string, r placement) {
	if old := s.values[key]; old != "" && old != value && IsRandom(key) {
		aside := functionOf(key) + "-earlier-" + Digest([]string{key, old})
		s.put(aside, old, s.placements[key])
	}
	s.values[key] = value
	delete(s.placements, key)
	if r.State != "" {
		s.placements[key] = r
	}
	s.EnsureSalt()
}

// EnsureSalt is Salt, and makes one if need be.
func (s *Store) EnsureSalt() string {
	if s.values[saltKey] == "" {
		s.values[saltKey] = rand.Text()
	}
	return s.Salt()
}

func (s *Store) remove(key string) {
	delete(s.values, key)
	delete(s.placements, key)
}
