package kustomize

import (
	"strings"
	"testing"
)

func TestAddressesReadAsInKustomize(t *testing.T) {
	for address, want := range map[string]string{
		"https://example.com/org/repo//config/default?ref=v1&timeout=90": "https://example.com/org/repo v1 config/default",
		"https://example.com/a/b/c.git/base?version=main":                "https://example.com/a/b/c.git main base",
		"https://example.com/org/repo/base":                              "https://example.com/org/repo  base, file",
		"https://example.com/org/project/_git/repo/base":                 "https://example.com/org/project/_git/repo  base",
		"git::https://example.com/org/repo//base":                        "https://example.com/org/repo  base",
		"github.com/org/repo/base?ref=v1":                                "https://github.com/org/repo v1 base",
		"git@example.com:org/repo.git//base?ref=v1":                      "git@example.com:org/repo.git v1 base",
		"ssh://git@example.com:2222/org/repo.git":                        "ssh://git@example.com:2222/org/repo.git  ",
		"https://example.com/org/repo/releases/download/v1/all.yaml":     "file",
		"file:///srv/repo//base":                                         "file",
		"https://example.com/install":                                    "file",
	} {
		var got []string
		for _, s := range Sources(address) {
			if s.Git == nil {
				got = append(got, "file")
			} else {
				got = append(got, s.Git.URL+" "+s.Git.Ref+" "+s.Git.Path)
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: %q, want %q", address, got, want)
		}
	}
}
