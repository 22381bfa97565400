package fetch

import "testing"

// This only judges text. Nothing is dialled.
func TestPasswordsAreFoundAndLeftOutOfLabels(t *testing.T) {
	for address, want := range map[string]struct {
		label    string
		password bool
	}{
		"https://me:pw@example.com/a?token=b":      {"https://example.com/a", true},
		"https://me:123@example.com/a":             {"https://example.com/a", true},
		"https://me:p/w@example.com/a":             {"https://example.com/a", true},
		"https://me:p@s/w@example.com/a":           {"https://example.com/a", true},
		"https://me@example.org:p/w@example.com/a": {"https://example.com/a", true},
		"https://example.com:8443/a@b":             {"https://example.com:8443/a@b", false},
		"oci://example.com:5000/a:v1@sha256:00":    {"oci://example.com:5000/a:v1@sha256:00", false},
		"ssh://git@example.com:22/a":               {"ssh://example.com:22/a", false},
		"ssh://git@[::1]:22/a":                     {"ssh://[::1]:22/a", false},
		"git@example.com:org/a.git":                {"example.com:org/a.git", false},
	} {
		if got, password := label(address), HoldsPassword(address); got != want.label || password != want.password {
			t.Errorf("%s: got %s, %t; want %v", address, got, password, want)
		}
	}
}
