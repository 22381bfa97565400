package remote

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Env returns the NAME=VALUE pairs with which Garboard trusts the server,
// and logs in to it with password: Password, a wrong one, or "" for
// no login. They hide the user's own logins behind a new HOME. The cache is
// the same in each call on one server.
func (s *Server) Env(password string) []string {
	s.t.Helper()
	home := s.t.TempDir()
	files := Tree{"ca.pem": string(s.CA())}
	if password != "" {
		files[".netrc"] = fmt.Sprintf("machine %s login %s password %s\n", s.Host, User, password)
		files[".docker/config.json"] = fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, s.Host, base64.StdEncoding.EncodeToString([]byte(User+":"+password)))
	}
	files.Write(s.t, home)
	return append(homeEnv(home, s.cache), "SSL_CERT_FILE="+filepath.Join(home, "ca.pem"))
}

func homeEnv(home, cache string) []string {
	env := []string{"HOME=" + home, "GARBOARD_CACHE=" + cache}
	for _, name := range []string{"NETRC", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "HELM_CONFIG_HOME", "HELM_REPOSITORY_CONFIG", "HELM_REGISTRY_CONFIG", "SSH_AUTH_SOCK"} {
		env = append(env, name+"=")
	}
	return env
}

// Setenv gives the test's own process an environment.
func Setenv(t testing.TB, env []string) {
	t.Helper()
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// Write puts the files into dir.
func (files Tree) Write(t testing.TB, dir string) {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(content), 0o600))
	}
}
