package rotate_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/rotate"
	"garboard.dev/garboard/test/fixture"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// release has one object, of whose words only these are public. Every key of a Secret but "stated" came from a secret.
func release(t *testing.T, manifest string, public ...string) *plan.Addon {
	addon := fixture.Addon(t, "app", manifest)
	o := addon.Objects[0]
	words := object.Words{"v1": true, o.GetKind(): true, "a": true}
	for _, word := range public {
		words[word] = true
	}
	addon.Mask = &redact.Mask{Public: map[object.ID]object.Words{o.ID(): words}, Derived: map[string][]string{"a": {"k"}}, Values: []string{"in-the-source"}}
	return &addon
}

func changes(live string) rotate.Changes {
	return rotate.Changes{
		Masked:   []generated.Rotation{{Old: "old/pass", New: "new/pass"}, {Old: "5432", New: "6543"}, {Old: "steady-token", New: "steady-token"}},
		Unmasked: []generated.Rotation{{Old: "old-flag", New: "new-flag"}},
		Live: func(object.ID) (map[string]any, error) {
			if live == "" {
				return map[string]any{}, nil
			}
			return map[string]any{"data": map[string]any{"k": encode(live)}}, nil
		},
	}
}

func TestFieldsGetTheCredentialsOfToday(t *testing.T) {
	for value, want := range map[string]string{
		"db://u:old/pass@db":   "db://u:new/pass@db",
		"db://u:old%2Fpass@db": "db://u:new%2Fpass@db",
		encode("old/pass"):     encode("new/pass"),
		"5432":                 "6543",
		"steady-token:5432":    "steady-token:5432",
		"is in-the-source":     "is in-the-source",
		"public old-flag":      "public new-flag",
		"public old/pass":      "public old/pass",
		"a hash":               "refused",
	} {
		addon := release(t, fixture.YAML(object.ConfigMap, "a, annotations: {checksum: abc}", `data: {k: "`+value+`"}`), "public old-flag", "public old/pass")
		got := "refused"
		if rotate.Apply(addon, changes(""), &diag.Findings{}) == nil {
			got = object.String(addon.Objects[0].Object, "data", "k")
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", value, got, want)
		}
	}
}

func TestSecretKeysGetTheCredentialsOfToday(t *testing.T) {
	for _, c := range []struct {
		value, live, want string
		warnings          int
	}{
		{"password=old/pass", "anything", "password=new/pass", 0},
		{"hash of the old", "hash of the new", "hash of the new", 1},
		{"hash of another", "hash of another", "hash of another", 0},
		{"hash of the old", "", "refused", 0},
	} {
		addon := release(t, fixture.YAML(object.Secret, "a", "data: {k: "+encode(c.value)+", stated: "+encode("old/pass")+"}"))
		var findings diag.Findings
		err := rotate.Apply(addon, changes(c.live), &findings)
		data := object.Map(addon.Objects[0].Object, "data")
		switch {
		case err != nil && (c.want != "refused" || strings.Contains(err.Error(), "hash")):
			t.Errorf("%q: %v", c.value, err)
		case err == nil && (data["k"] != encode(c.want) || data["stated"] != encode("old/pass") || len(findings.Warnings) != c.warnings):
			t.Errorf("%q: got %v and %v, want %q", c.value, data, findings.Warnings, c.want)
		}
	}
}

func TestWithoutARotationNothingIsInTheWay(t *testing.T) {
	addon := release(t, fixture.YAML(object.ConfigMap, "a", "data: {k: a hash}"))
	if err := rotate.Apply(addon, rotate.Changes{Masked: []generated.Rotation{{Old: "steady-token", New: "steady-token"}}}, &diag.Findings{}); err != nil {
		t.Error(err)
	}
}
