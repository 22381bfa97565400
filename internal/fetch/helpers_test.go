//go:build unix

package fetch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/test/remote"
)

// installHelpers gives the user a credential helper for git and one for Docker. The result tells whether either has run.
func installHelpers(t *testing.T, server *remote.Server, password string) (ran func() bool) {
	remote.Setenv(t, append(server.Env(""), "GIT_CONFIG_NOSYSTEM=1"))
	home := os.Getenv("HOME")
	t.Setenv("PATH", home+string(filepath.ListSeparator)+os.Getenv("PATH"))
	remote.Tree{".gitconfig": "[credential]\nhelper = ours\n", ".docker/config.json": `{"credsStore": "ours"}`}.Write(t, home)
	for name, answer := range map[string]string{"git-credential-ours": "username=%s\npassword=%s", "docker-credential-ours": `{"Username": %q, "Secret": %q}`} {
		script := "#!/bin/sh\ncat >\"$HOME/ran\"\necho '" + fmt.Sprintf(answer, remote.User, password) + "'\n"
		if err := os.WriteFile(filepath.Join(home, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return func() bool { return os.Remove(filepath.Join(home, "ran")) == nil }
}

func TestOnlyTheUserRunsCredentialHelpers(t *testing.T) {
	repo, registry := remote.NewGit(t), remote.NewRegistry(t)
	repo.Commit(remote.Tree{"a.yaml": "1"})
	registry.Push("app", "stable", remote.Tree{"a.yaml": "1"})
	for server, s := range map[*remote.Server]v1alpha1.Source{repo.Server: git(repo.Repo, "main"), registry.Server: {OCI: &v1alpha1.OCISource{URL: registry.Repo + "/app:stable"}}} {
		ran := installHelpers(t, server, remote.Password)
		wantFile(t, &fetch.Fetcher{}, s, "a.yaml", "1")
		if ran() {
			t.Error("a helper ran for a public source")
		}

		server.RequireLogin()
		tenant := &fetch.Tenant{AllowedHosts: []string{server.Host}, Credentials: fetch.Credentials{CABundle: string(server.CA())}}
		wantError(t, &fetch.Fetcher{Tenant: tenant}, s, "access was refused")
		if ran() {
			t.Error("a helper ran for a tenant")
		}
		wantFile(t, &fetch.Fetcher{}, s, "a.yaml", "1")

		installHelpers(t, server, "wrong")
		wantError(t, &fetch.Fetcher{}, s, "credential helper")
	}
}

func TestAMissingHelperStopsNoPublicSource(t *testing.T) {
	registry := remote.NewRegistry(t)
	registry.Push("app", "stable", remote.Tree{"a.yaml": "1"})
	remote.Setenv(t, registry.Env(""))
	remote.Tree{".docker/config.json": `{"credsStore": "absent"}`}.Write(t, os.Getenv("HOME"))
	s := v1alpha1.Source{OCI: &v1alpha1.OCISource{URL: registry.Repo + "/app:stable"}}
	wantFile(t, &fetch.Fetcher{}, s, "a.yaml", "1")
	registry.RequireLogin()
	wantError(t, &fetch.Fetcher{}, s, "is missing from PATH, or failed")
}
