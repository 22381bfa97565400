package generated

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"garboard.dev/garboard/internal/object"
)

// Field is a field of an object. The items of a list are told apart by their names, and without names are one field.
type Field struct {
	Object object.ID `json:"object"`
	Path   string    `json:"path"`
}

// Name is the key of a Secret or a ConfigMap, and otherwise the path.
func (f Field) Name() string {
	paths, _ := object.ParsePaths(f.Path)
	if len(paths) == 1 && len(paths[0]) == 2 && paths[0][0].Field == "data" {
		return paths[0][1].Field
	}
	return f.Path
}

// Place is where a value landed.
type Place struct {
	Field
	// Label is the word before the value, as in "password = …". A field may hold a whole file.
	Label string `json:"label,omitempty"`
	// Nth counts the values before it that nothing else tells apart.
	Nth int `json:"nth,omitempty"`
}

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.rank(), other.rank()), p.Object.Compare(other.Object), cmp.Compare(p.Path, other.Path), cmp.Compare(p.Label, other.Label))
}

// rank orders fields by how surely they are what a value was made for.
type rank int

const (
	inSecret rank = iota
	inConfigMap
	inSpec
	// passing is for a name, a checksum or a mark that restarts pods. Nothing is lost if it changes.
	passing
)

func (f Field) rank() rank {
	switch {
	case strings.HasPrefix(f.Path, "metadata.") || strings.Contains(f.Path, ".metadata.") || f.Object.Is(object.Job) || f.Object.Is(object.Pod):
		return passing
	case f.Object.Is(object.Secret):
		return inSecret
	case f.Object.Is(object.ConfigMap):
		return inConfigMap
	}
	return inSpec
}

// textsOf returns the text of each field of an object, by path. A Secret's values are decoded, and all under data.
func textsOf(id object.ID, content map[string]any) map[string]string {
	texts := map[string]string{}
	for key, value := range content {
		if !id.Is(object.Secret) || (key != "data" && key != "stringData") {
			collect(texts, object.Fields(key), value)
		}
	}
	if !id.Is(object.Secret) {
		return texts
	}
	for key, value := range object.Map(content, "data") {
		text, _ := scalar(value)
		plain, _ := base64.StdEncoding.DecodeString(text) // Planning reports what is not base64.
		texts[object.Fields("data", key).String()] = string(plain)
	}
	for key, value := range object.Map(content, "stringData") {
		texts[object.Fields("data", key).String()], _ = scalar(value)
	}
	return texts
}

func collect(texts map[string]string, path object.Path, value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range value {
			collect(texts, append(path, object.Selector{Field: key}), child)
		}
	case []any:
		for _, item := range value {
			var selector object.Selector
			fields, _ := item.(map[string]any)
			if name := object.String(fields, "name"); name != "" {
				selector.Keys = map[string]string{"name": name}
			}
			collect(texts, append(path, selector), item)
		}
	default:
		name := path.String()
		if _, repeated := texts[name]; repeated {
			texts[name] += "\n"
		}
		texts[name] += fmt.Sprint(value)
	}
}

func isWordRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.@-", r)
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isWordRune(r) })
}

// labelAfter returns the last whole word on the last line of the text before a value.
func labelAfter(before string) string {
	line := before[strings.LastIndexByte(before, '\n')+1:]
	all := words(strings.TrimRightFunc(line, isWordRune))
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

const (
	// shortestSearched is the shortest value that does not turn up in a chart by chance.
	shortestSearched = 10
	// shortestInName is the same for one name.
	shortestInName = 4
)

// landing is where the result of one call goes.
type landing struct {
	Call
	// places is sorted by rank.
	places []Place
	// verbatim says that they hold the result as it is.
	verbatim bool
	// whole says that the first holds nothing else.
	whole bool
}

// forms returns the texts that a result has in manifests, unless a template does more to it.
func forms(result string) []string {
	texts := parts(result)
	if len(texts) == 1 {
		texts = append(texts, strings.ToLower(texts[0]), strings.ToUpper(texts[0]))
	}
	var all []string
	for _, text := range slices.Compact(texts) {
		all = append(all, text, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	return all
}

// find returns where a text first holds one of the forms, or -1.
func find(text string, forms []string) int {
	for _, form := range forms {
		if i := strings.Index(text, form); i >= 0 && len(form) >= shortestSearched {
			return i
		}
	}
	return -1
}

// survey is a rendering as the texts of its fields.
type survey struct {
	texts map[Field]string
	// blank takes generated values out of names and labels, which must be the same whatever the values.
	blank *strings.Replacer
}

func newSurvey(r Rendering, namespace string) survey {
	var pairs []string
	for _, v := range r.Values {
		for _, form := range forms(v.JSON) {
			if IsRandom(v.Key) && len(form) >= shortestInName {
				pairs = append(pairs, form, "*")
			}
		}
	}
	s := survey{texts: map[Field]string{}, blank: strings.NewReplacer(pairs...)}
	for _, o := range r.Objects {
		id := o.ID()
		if id.Is(object.CRD) {
			continue
		}
		id.Namespace = cmp.Or(id.Namespace, namespace)
		id.Name = s.blank.Replace(id.Name)
		for path, text := range textsOf(id, o.Object) {
			s.texts[Field{id, path}] = text
		}
	}
	return s
}

func (s survey) place(field Field, offset int) Place {
	before := s.texts[field][:offset]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return Place{Field: field, Label: labelAfter(s.blank.Replace(line))}
}

// search returns the places that hold a result as it is.
func (s survey) search(result string) []Place {
	var places []Place
	wanted := forms(result)
	for field, text := range s.texts {
		if offset := find(text, wanted); offset >= 0 {
			places = append(places, s.place(field, offset))
		}
	}
	return places
}

func (s survey) isWhole(p Place, result string) bool {
	var plain string
	return json.Unmarshal([]byte(result), &plain) == nil && plain == s.texts[p.Field]
}

// differences returns the places at which another rendering differs.
func (s survey) differences(other survey) []Place {
	var places []Place
	for field, text := range s.texts {
		changed := other.texts[field]
		if changed == text {
			continue
		}
		offset := 0
		for offset < min(len(text), len(changed)) && text[offset] == changed[offset] {
			offset++
		}
		places = append(places, s.place(field, offset))
	}
	return places
}

// locate finds where each random value of a rendering lands. A value that a template has cut or
// hashed cannot be searched for, so probe renders again with other results for some calls.
func locate(r Rendering, s survey, probe func(slots []string) survey) []*landing {
	var all, hidden []*landing
	var slots []string
	for _, v := range r.Values {
		if !IsRandom(v.Key) {
			continue
		}
		l := &landing{Call: v.Call, places: s.search(v.JSON)}
		l.verbatim = len(l.places) > 0
		l.whole = l.verbatim && s.isWhole(slices.MinFunc(l.places, Place.compare), v.JSON)
		all = append(all, l)
		if !l.verbatim {
			hidden = append(hidden, l)
			slots = append(slots, v.Slot)
		}
	}
	// Most such values are unused defaults, which one rendering shows for all of them.
	if len(hidden) == 1 || (len(hidden) > 1 && len(s.differences(probe(slots))) > 0) {
		for _, l := range hidden {
			l.places = s.differences(probe([]string{l.Slot}))
		}
	}
	all = slices.DeleteFunc(all, func(l *landing) bool { return len(l.places) == 0 })
	seen := map[group]int{}
	for _, l := range all {
		l.tidy()
		for i, p := range l.places {
			g := byLabelAndItem(l.Key, l.Loop, p)
			l.places[i].Nth = seen[g]
			seen[g]++
		}
	}
	return all
}

func (l *landing) tidy() {
	slices.SortFunc(l.places, Place.compare)
	// A checksum follows all the values of a Secret, so it says nothing about one.
	if l.places[0].rank() != passing {
		l.places = slices.DeleteFunc(l.places, func(p Place) bool { return p.rank() == passing })
	}
	// In a line such as "alice:PASSWORD", the label is the only sign of the item.
	if label := l.places[0].Label; l.Opaque && label != "" {
		l.Loop = Loop{Names: append(slices.Clone(l.Loop.Names), Digest(label)), Digest: Digest([]string{l.Loop.Digest, label})}
	}
}

// namesItem reports whether the name, key or label of the place says which list item it is for. Of an item that is not known, they are all that can.
func (l *landing) namesItem() bool {
	p := l.places[0]
	place := strings.ToLower(p.Object.Ref() + " " + p.Path + " " + p.Label)
	mentions := func(word string) bool {
		return word != "" && regexp.MustCompile(`(^|[^a-z0-9])`+regexp.QuoteMeta(strings.ToLower(word))+`($|[^a-z0-9])`).MatchString(place)
	}
	return len(l.Words) == 0 || slices.ContainsFunc(l.Words, mentions)
}

// homes returns the places that a value was made for. Any others only follow them.
func homes(places []Place) []Place {
	return slices.DeleteFunc(slices.Clone(places), func(p Place) bool { return p.rank() != places[0].rank() })
}
