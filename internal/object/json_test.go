package object_test

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"testing"

	"garboard.dev/garboard/internal/object"
)

func randomText(r *rand.Rand) (text string) {
	pieces := []string{"a", "B", "<", "&", "\"", "\\", "/", "\n", "\t", "\b", "\f", "\x00", "\x7f", "é", "\u2028", "\uffff", "\U0001f600"}
	for range r.IntN(5) {
		text += pieces[r.IntN(len(pieces))]
	}
	return text
}

func randomContent(r *rand.Rand, depth int) map[string]any {
	content := map[string]any{}
	for range r.IntN(6) {
		values := []any{
			nil, true, randomText(r), r.Int64(), int64(math.MinInt64), r.NormFloat64() * math.Pow10(r.IntN(60)-30), math.Copysign(0, -1),
			[]byte(randomText(r)), []any{}, []any(nil), map[string]any(nil),
		}
		value := values[r.IntN(len(values))]
		if depth > 0 && r.IntN(3) == 0 {
			value = []any{value, randomContent(r, depth-1)}
		}
		content[randomText(r)] = value
	}
	return content
}

func TestJSONIsThatOfEarlierDigests(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 5000 {
		content := randomContent(r, 3)
		if i%10 == 0 {
			content["binary"] = randomText(r) + "\xff"
		}
		want, _ := json.Marshal(content)
		if got, err := object.JSON(content); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %s and error %v, want %s", got, err, want)
		}
	}
	if _, err := object.JSON(map[string]any{"a": math.NaN()}); err == nil {
		t.Error("NaN has been encoded")
	}
}
