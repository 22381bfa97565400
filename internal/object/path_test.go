package object_test

import (
	"encoding/json"
	"testing"

	"garboard.dev/garboard/internal/object"
)

func TestPathRemovesWhatItSelectsFromACopy(t *testing.T) {
	const original = `{"data":{"a.conf":"1","b":"2"},"ports":[{"name":"a","port":1},{"name":"b","port":2}]}`
	for text, want := range map[string]string{
		`data["a.conf"]`:     `{"data":{"b":"2"},"ports":[{"name":"a","port":1},{"name":"b","port":2}]}`,
		`ports[name=b].port`: `{"data":{"a.conf":"1","b":"2"},"ports":[{"name":"a","port":1},{"name":"b"}]}`,
		`ports[*].port`:      `{"data":{"a.conf":"1","b":"2"},"ports":[{"name":"a"},{"name":"b"}]}`,
		`ports[port=1]`:      `{"data":{"a.conf":"1","b":"2"},"ports":[{"name":"b","port":2}]}`,
		`data.none`:          original,
	} {
		var content map[string]any
		paths, err := object.ParsePaths(text)
		if err != nil || json.Unmarshal([]byte(original), &content) != nil || paths[0].String() != text {
			t.Fatalf("%s: %v, %v", text, paths, err)
		}
		got, _ := json.Marshal(paths[0].Without(content))
		after, _ := json.Marshal(content)
		if string(got) != want || string(after) != original {
			t.Errorf("%s: got %s, leaving %s", text, got, after)
		}
	}
	for _, text := range []string{"/spec/replicas", "ports[0]", "data[", "a..b"} {
		if paths, err := object.ParsePaths(text); err == nil {
			t.Errorf("%s was read as %v", text, paths)
		}
	}
}

func TestPathValues(t *testing.T) {
	var content map[string]any
	if err := json.Unmarshal([]byte(`{"none":null,"set":["a","b"],"ports":[{"name":"a","port":1},{"name":"b","port":2,"protocol":"UDP"}]}`), &content); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"ports[name=b].port": "[2]", "ports[protocol=TCP].port": "[1]", "ports[*].name": `["a","b"]`, "set[value=b]": `["b"]`,
		"ports.name": "null", "none": "null", "set[*].deeper": "null",
	} {
		paths, err := object.ParsePaths(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(paths[0].Values(content)); string(got) != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
