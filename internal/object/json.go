package object

import (
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// JSON gives the bytes that encoding/json does, in half the time. Stored digests are made of them, so they must never change.
func JSON(content map[string]any) ([]byte, error) {
	encoded, err := jsonv2.Marshal(content, jsonv1.DefaultOptionsV1(), jsontext.AllowInvalidUTF8(false))
	if err != nil {
		return json.Marshal(content) // The two write invalid UTF-8 differently.
	}
	return encoded, nil
}
