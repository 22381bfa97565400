package lint

import (
	"math/rand/v2"
	"testing"
)

func TestPlainSearchesPassOverNothingThatThePatternsFind(t *testing.T) {
	pieces := []string{"_", "__", "A", "AB", "a", "<", ">", "your", "Insert", "REPLACE", "change", "-", " ", "\t", "\n", "{", "{{", "}", "}}", "$", "${", ".", ".a"}
	r := rand.New(rand.NewPCG(1, 2))
	var markers, templates int
	for range 200_000 {
		var text string
		for range 1 + r.IntN(7) {
			text += pieces[r.IntN(len(pieces))]
		}
		if markerPattern.MatchString(text) {
			markers++
			if !mayHoldMarker(text) {
				t.Fatalf("the marker in %q is missed", text)
			}
		}
		if want := templatePattern.FindString(text); want != "" {
			templates++
			if template(text) != want {
				t.Fatalf("the template in %q is missed", text)
			}
		}
	}
	if markers == 0 || templates == 0 {
		t.Errorf("the texts had %d markers and %d templates", markers, templates)
	}
}
