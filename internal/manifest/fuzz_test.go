package manifest_test

import (
	"encoding/json"
	"testing"
)

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		header + "a: &a {on: 010, b: [1.5, ~]}\nc: {<<: *a}\n...\n%YAML 1.2\n--- " + namedJSON("b"),
		"kind: RoleList\napiVersion: v1\nitems:\n- metadata: {name: a}\n  k: !!binary aGk=\n  l: |+\n    x\n",
		"[" + namedJSON("a") + `]{"a": "\ud83d\ude00\/"}`,
		"\xff\xfea\x00:\x00",
		"{{- if .x }}\r? [a]\r: ! b",
		aliasTower(2),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, _ := parse(t, text)
		for _, o := range objects {
			// Copy panics on anything but JSON values, and Marshal refuses infinities.
			if _, err := json.Marshal(o.Copy().Object); err != nil {
				t.Error(err)
			}
			if o.GetAPIVersion() == "" || o.GetKind() == "" || o.GetName() == "" {
				t.Errorf("no identity: %v", o.Object)
			}
			if o.Pos.Line < 1 || o.Locate("metadata", "name") < 1 {
				t.Errorf("no line: %v", o.Object)
			}
		}
	})
}
