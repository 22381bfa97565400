package revision

import (
	"bytes"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
)

// Rejection is a change to one add-on that has been rolled back. It stays out of later revisions until the add-on changes again.
type Rejection struct {
	Name string `json:"name"`
	// Was is the add-on as the change had it, or nil if the change dropped it.
	Was *Pinned `json:"was,omitempty"`
	// Lost says that it is not known what the clusters have in its place.
	Lost bool `json:"lost,omitempty"`
}

// RolledBack names the add-ons that s, which may be nil, keeps behind their sources.
func (s *Snapshot) RolledBack() (names []string) {
	if s != nil {
		for _, r := range s.Rejected {
			names = append(names, r.Name)
		}
	}
	return names
}

func (s *Snapshot) lookUp(name string) *Pinned {
	if p, has := s.find(name); has {
		return &p
	}
	return nil
}

// put replaces an add-on, or takes it out if p is nil.
func (s *Snapshot) put(name string, p *Pinned) {
	s.Addons = slices.Clone(s.Addons)
	switch i := slices.IndexFunc(s.Addons, func(other Pinned) bool { return other.Name == name }); {
	case p == nil && i >= 0:
		s.Addons = slices.Delete(s.Addons, i, i+1)
	case p != nil && i >= 0:
		s.Addons[i] = *p
	case p != nil:
		s.Addons = append(s.Addons, *p)
	}
}

// Back returns s with its changes since an earlier snapshot undone. The Secrets among an add-on's manifests keep
// their present values, since the earlier ones may have been revoked, unless nothing else has changed.
func (s *Snapshot) Back(earlier *Snapshot) *Snapshot {
	back := *s
	back.Partial = s.Partial && earlier.Partial
	changed := slices.DeleteFunc(s.Changed(earlier), func(name string) bool { return equal(s.lookUp(name), earlier.lookUp(name)) })
	onlyRotated := !slices.ContainsFunc(changed, func(name string) bool { return !equalButSecrets(earlier.lookUp(name), s.lookUp(name)) })
	for _, name := range changed {
		now, then := s.lookUp(name), earlier.lookUp(name)
		if !onlyRotated {
			then = withSecrets(then, now)
		}
		if equal(then, now) {
			continue
		}
		back.put(name, then)
		// What an earlier rollback has kept out is still what the source holds.
		if !slices.Contains(back.RolledBack(), name) {
			back.Rejected = append(slices.Clone(back.Rejected), Rejection{Name: name, Was: now})
		}
	}
	back.Rejected = slices.DeleteFunc(slices.Clone(back.Rejected), func(r Rejection) bool { return equal(r.Was, back.lookUp(r.Name)) })
	back.dropDanglingDependencies()
	return &back
}

// Without returns s with some add-ons rejected, of which no earlier form is known.
func (s *Snapshot) Without(names []string) *Snapshot {
	rest := *s
	for _, name := range names {
		if p := s.lookUp(name); p != nil {
			rest.put(name, nil)
			rest.Rejected = append(rest.Rejected, Rejection{Name: name, Was: p, Lost: true})
			rest.Partial = true
		}
	}
	rest.dropDanglingDependencies()
	return &rest
}

// withholding returns s without the changes that base, which may be nil, has rejected.
func (s *Snapshot) withholding(base *Snapshot, failing map[string]bool) *Snapshot {
	if base == nil {
		return s
	}
	next := *s
	for _, r := range base.Rejected {
		stated, kept := s.lookUp(r.Name), base.lookUp(r.Name)
		switch {
		case stated == nil && !failing[r.Name] && s.renames(base, kept, failing):
			continue
		case failing[r.Name] || equal(r.Was, stated):
			next.put(r.Name, kept)
		case equalButSecrets(r.Was, stated) && !equalButSecrets(kept, stated):
			next.put(r.Name, withSecrets(kept, stated))
			r.Was = stated
		default:
			continue
		}
		next.Rejected = append(next.Rejected, r)
		next.Partial = next.Partial || r.Lost
	}
	return &next
}

// renames reports whether an add-on that a rollback has kept goes on under a new name, whose source has been corrected since.
func (s *Snapshot) renames(base *Snapshot, kept *Pinned, failing map[string]bool) bool {
	return kept != nil && slices.ContainsFunc(base.Rejected, func(r Rejection) bool {
		added := r.Was != nil && !r.Lost && base.lookUp(r.Name) == nil
		stated := s.lookUp(r.Name)
		return added && stated != nil && !failing[r.Name] && !equalButSecrets(r.Was, stated) && reflect.DeepEqual(r.Was.Sources(), kept.Sources())
	})
}

func (s *Snapshot) dropDanglingDependencies() {
	s.Addons = slices.Clone(s.Addons)
	for i, p := range s.Addons {
		s.Addons[i].DependsOn = slices.DeleteFunc(slices.Clone(p.DependsOn), func(name string) bool { return s.lookUp(name) == nil && !slices.Contains(p.Outside, name) })
	}
}

func equal(a, b *Pinned) bool {
	if a == nil || b == nil {
		return a == b
	}
	return same(*a, *b)
}

func equalButSecrets(a, b *Pinned) bool { return equal(withSecrets(a, b), b) }

var documentStart = regexp.MustCompile(`(?m)^---[ \t]*\r?\n`)

// withSecrets returns p with each Secret among its manifests as another form of the add-on has it. Both may be nil.
func withSecrets(p, other *Pinned) *Pinned {
	if p == nil || other == nil {
		return p
	}
	forms := p.forms()
	for i, form := range forms {
		forms[i].Files = filesWithSecrets(form.Files, p.counterpart(i, *other))
	}
	return new(p.withForms(forms))
}

func filesWithSecrets(files, other map[string][]byte) map[string][]byte {
	secrets := map[object.ID][]byte{}
	for _, data := range other {
		for _, document := range documents(data) {
			if id, is := secretIn(document); is {
				secrets[id] = document
			}
		}
	}
	mixed := maps.Clone(files)
	for name, data := range files {
		all := documents(data)
		for i, document := range all {
			if id, is := secretIn(document); is && secrets[id] != nil {
				all[i] = replacement(document, secrets[id], i == len(all)-1)
			}
		}
		mixed[name] = bytes.Join(all, nil)
	}
	return mixed
}

// documents cuts a file before each marker.
func documents(data []byte) (all [][]byte) {
	start := 0
	for _, marker := range documentStart.FindAllIndex(data, -1) {
		all = append(all, data[start:marker[0]])
		start = marker[0]
	}
	return append(all, data[start:])
}

// replacement gives a document the marker of the one whose place it takes, and a line end unless it is last.
func replacement(old, next []byte, last bool) []byte {
	text := slices.Concat(documentStart.Find(old), documentStart.ReplaceAll(next, nil))
	if !last && !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	return text
}

func secretIn(document []byte) (object.ID, bool) {
	if !bytes.Contains(document, []byte(object.Secret)) {
		return object.ID{}, false
	}
	objects, _ := manifest.Parse("", document)
	if len(objects) != 1 {
		return object.ID{}, false
	}
	return objects[0].ID(), objects[0].ID().Is(object.Secret)
}
