package generated

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/object"
)

// IsTime reports whether a key is that of a reading of the clock.
func IsTime(key string) bool { return functionOf(key) == "now" || functionOf(key) == "ago" }

// restarts reports whether a field is there to make something run again, and holds nothing that must last.
func (f Field) restarts() bool {
	marks := strings.HasPrefix(f.Path, "metadata.annotations") || strings.Contains(f.Path, "template.metadata.")
	return marks || f.Object.Is(object.Job) || f.Object.Is(object.Pod)
}

func (s *Store) passes(key string) bool {
	r := s.placements[key]
	return r.State == inUse && !slices.ContainsFunc(r.Places, func(p Place) bool { return !p.restarts() })
}

// Passing lists the random values that only restart pods or name Jobs. Each release has its own.
func (s *Store) Passing() (values []string) {
	for _, key := range s.keys(inUse) {
		if s.passes(key) {
			values = append(values, s.values[key])
		}
	}
	return values
}

// Renew drops these values, so that their calls get new ones.
func (s *Store) Renew(values []string) {
	for key, value := range s.values {
		if slices.Contains(Functions(), functionOf(key)) && slices.Contains(values, value) {
			s.remove(key)
		}
	}
}

// ReturnTo takes over the times and the passing values of an earlier release, and what has been lost since.
func (s *Store) ReturnTo(earlier *Store) {
	if len(s.values) == 0 {
		*s = *earlier
	}
	for key, value := range earlier.values {
		if IsTime(key) || (earlier.passes(key) && (s.values[key] == "" || s.passes(key) || s.placements[key].State != inUse)) {
			s.remove(key)
			s.put(key, value, earlier.placements[key])
		}
	}
}

// Rotation is a secret text, and the one that has taken its place. The two may be equal.
type Rotation struct{ Old, New string }

// Since lists what has become of each password, key and certificate that an earlier store had in use.
func (s *Store) Since(earlier *Store) (rotations []Rotation) {
	successors := map[string]string{}
	newAuthority := false
	for _, key := range earlier.keys(inUse) {
		was := earlier.placements[key]
		i := slices.IndexFunc(s.keys(inUse), func(now string) bool {
			is := s.placements[now]
			return functionOf(now) == functionOf(key) && is.Loop.Digest == was.Loop.Digest && slices.Contains(is.Places, was.Places[0])
		})
		if i >= 0 && !earlier.passes(key) {
			successors[key] = s.keys(inUse)[i]
			newAuthority = newAuthority || (strings.HasPrefix(key, "genCA") && s.values[successors[key]] != earlier.values[key])
		}
	}
	for _, key := range earlier.keys(inUse) {
		successor := earlier.values[key]
		// A certificate for other names is part of the change that is undone, and no rotation.
		reissued := isCertificate(key) && !newAuthority && s.placements[successors[key]].Args != earlier.placements[key].Args
		if successors[key] != "" && !reissued {
			successor = s.values[successors[key]]
		}
		now := parts(successor)
		for i, text := range parts(earlier.values[key]) {
			if text != "" && i < len(now) {
				rotations = append(rotations, Rotation{text, now[i]})
			}
		}
	}
	return rotations
}

type certificate struct{ Cert, Key string }

// parts returns the text of a result, or a certificate and its key.
func parts(result string) []string {
	var plain string
	var pair certificate
	switch {
	case json.Unmarshal([]byte(result), &plain) == nil:
		return []string{plain}
	case json.Unmarshal([]byte(result), &pair) == nil:
		return []string{pair.Cert, pair.Key}
	}
	return nil
}

// Settles reports whether a chart that finds its own Secrets differs from one that does not only where it generates something.
// Decoys are the objects of the first rendering, with other values.
func Settles(first, second, decoys []*object.Object, namespace string) bool {
	texts := func(objects []*object.Object) map[Field]string {
		return newSurvey(Rendering{Objects: objects}, namespace).texts
	}
	before, after, other := texts(first), texts(second), texts(decoys)
	stays := map[object.ID]bool{}
	for field := range after {
		stays[field.Object] = true
	}
	fields := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	return !slices.ContainsFunc(fields, func(f Field) bool { return stays[f.Object] && before[f] != after[f] && before[f] == other[f] })
}
