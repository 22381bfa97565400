package generated

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
)

// Seed stores, for each call that has no value yet, the one that Helm's install left where it lands. It reports whether it found any.
func (s *Store) Seed(guess Rendering, chart Chart) (bool, error) {
	seeder := seeder{survey: newSurvey(guess, chart.Namespace), chart: chart}
	found := map[string]string{}
	for _, v := range guess.Values {
		if IsRandom(v.Key) && s.values[v.Key] == "" {
			if result := seeder.result(v.JSON); result != "" {
				found[v.Slot] = result
			}
		}
	}
	if len(found) == 0 || seeder.err != nil {
		return false, seeder.err
	}
	// A certificate's key follows its authority, so it takes another rendering to know it.
	again, _ := chart.Render(func(call Call) (string, error) { return cmp.Or(found[call.Slot], s.values[call.Key]), nil })
	for _, v := range again.Values {
		if found[v.Slot] == v.JSON {
			s.put(v.Key, v.JSON, placement{State: unused})
		}
	}
	return true, nil
}

type seeder struct {
	survey survey
	chart  Chart
	err    error
}

// result returns the live counterpart of a call's result, or "". An authority whose key is nowhere comes without it.
func (s *seeder) result(made string) string {
	texts := parts(made)
	for i, text := range texts {
		texts[i] = s.live(text)
	}
	var encoded []byte
	switch {
	case len(texts) == 0 || texts[0] == "":
	case len(texts) == 1:
		encoded, _ = json.Marshal(texts[0]) // Strings always have an encoding.
	default:
		encoded, _ = json.Marshal(certificate{texts[0], texts[1]})
	}
	return string(encoded)
}

// live returns what the cluster has where the rendering has a text, or "".
func (s *seeder) live(text string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(text))
	var places []Place
	for field, rendered := range s.survey.texts {
		if field.rank() != passing && (rendered == text || find(rendered, []string{text, strings.ToLower(text), encoded}) >= 0) {
			places = append(places, Place{Field: field})
		}
	}
	slices.SortFunc(places, Place.compare)
	for _, p := range places {
		content, err := s.chart.Live(p.Object)
		s.err = cmp.Or(s.err, err)
		rendered, live := s.survey.texts[p.Field], textsOf(p.Object, content)[p.Path]
		found := cmp.Or(counterpart(rendered, text, live), counterpart(rendered, strings.ToLower(text), live))
		if decoded, err := base64.StdEncoding.DecodeString(counterpart(rendered, encoded, live)); found == "" && err == nil {
			found = string(decoded)
		}
		if found != "" {
			return found
		}
	}
	return ""
}

// counterpart returns the part of live that stands where rendered has a text, or "".
func counterpart(rendered, text, live string) string {
	before, after, has := strings.Cut(rendered, text)
	if !has {
		return ""
	}
	// The rest may hold other random values, which have the same lengths.
	if len(live) == len(rendered) {
		return live[len(before):][:len(text)]
	}
	rest, starts := strings.CutPrefix(live, before)
	found, ends := strings.CutSuffix(rest, after)
	if !starts || !ends {
		return ""
	}
	return found
}

// ExpireKeyless has each seeded authority that cannot sign issued anew, with all that it has signed. It reports whether there is one.
func (s *Store) ExpireKeyless() (found bool) {
	for key, value := range s.values {
		if texts := parts(value); isCertificate(key) && len(texts) == 2 && texts[0] != "" && texts[1] == "" {
			s.values[key] = `{"Cert":""}`
			found = true
		}
	}
	return found
}
