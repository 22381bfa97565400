package remote

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Env returns the NAME=VALUE pairs with which Garboard trusts the server and
// others, and logs in to them with password: Password, a wrong one, or "" for
// no login. They hide the user's own logins behind a new HOME. The cache is
// the same in each call on one server.
func (s *Server) Env(password string, others ...*Server) []string {
	s.t.Helper()
	home := s.t.TempDir()
	files := Tree{"ca.pem": string(s.CA())}
	if password != "" {
		var hosts []string
		for _, server := range append([]*Server{s}, others...) {
			hosts = append(hosts, server.Host)
			files[".netrc"] += fmt.Sprintf("machine %s login %s password %s\n", server.Host, User, password)
		}
		files[".docker/config.json"] = DockerConfig(password, hosts...)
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

// DockerConfig returns a config.json that logs User in to hosts.
func DockerConfig(password string, hosts ...string) string {
	auths := make([]string, len(hosts))
	for i, host := range hosts {
		auths[i] = fmt.Sprintf(`%q: {"auth": %q}`, host, base64.StdEncoding.EncodeToString([]byte(User+":"+password)))
	}
	return `{"auths": {` + strings.Join(auths, ", ") + `}}`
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
