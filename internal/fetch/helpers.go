package fetch

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/helmpath"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
)

// Credential helpers are programs of the user's. Only a user's access runs them, and never a tenant's.

// askGit has git ask the helpers that it is configured with. It never prompts, as many sources are fetched at once.
func askGit(ctx context.Context, repo *url.URL) (login, bool) {
	cmd := exec.CommandContext(ctx, "git", "-c", "core.askPass=", "credential", "fill")
	cmd.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=")
	cmd.Stdin = strings.NewReader("url=" + repo.String() + "\n\n")
	cmd.WaitDelay = time.Second // A helper may leave a daemon behind that holds the pipe.
	out, _ := cmd.Output()      // git prints no password if it has none.
	l := login{from: "git's credential helper"}
	for line := range strings.Lines(string(out)) {
		switch key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), "="); key {
		case "username":
			l.user = value
		case "password":
			l.password = value
		}
	}
	return l, l.password != ""
}

// registryLogin prefers Helm's configuration for a chart, and Docker's for anything else.
// A login that cannot be had stops nothing, as the artifact may be public.
func (user) registryLogin(ctx context.Context, host string, chart bool) (auth.Credential, login) {
	configs := []string{
		inConfig("DOCKER_CONFIG", ".docker", "config.json"), cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json")),
	}
	if chart {
		slices.Reverse(configs)
	}
	l := login{advice: "Log in with `docker login " + host + "` or `helm registry login " + host + "`."}
	for _, file := range configs {
		if credential := l.readDockerConfig(ctx, file, credentials.ServerAddressFromRegistry(host)); credential != auth.EmptyCredential {
			return credential, l
		}
	}
	return auth.EmptyCredential, l
}

// readDockerConfig asks the helper that a config.json names, and then the file itself. Their errors can quote a password.
func (l *login) readDockerConfig(ctx context.Context, file, server string) auth.Credential {
	l.read(file)
	var written auth.Credential
	plain, err := credentials.NewFileStore(file)
	if err == nil {
		written, err = plain.Get(ctx, server)
	}
	if err != nil {
		l.advice = "Correct " + file + ", which cannot be read."
		return auth.EmptyCredential
	}
	var helped auth.Credential
	store, err := credentials.NewStore(file, credentials.StoreOptions{})
	if err == nil {
		helped, err = store.Get(ctx, server)
	}
	if err != nil {
		l.helper = "The credential helper that " + file + " names is missing from PATH, or failed."
	}
	switch {
	case helped != written && helped != auth.EmptyCredential:
		l.from = "the credential helper that " + file + " names"
	case written != auth.EmptyCredential:
		l.from = file
	}
	return cmp.Or(helped, written)
}
