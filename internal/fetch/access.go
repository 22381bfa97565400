package fetch

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"oras.land/oras-go/v2/registry/remote/auth"
)

// access is all that depends on whom a fetch is for: the user or a tenant.
// Only the user's reads logins from the environment and the home folder.
type access interface {
	network() (network, error)
	webLogin(u *url.URL) login
	gitLogin(u *url.URL) login
	helmRepository(repo *url.URL) helmSettings
	registryLogin(ctx context.Context, host string, chart bool) (auth.Credential, login)
	// sshLogin returns keys that work until ctx ends. It can make a file with save.
	sshLogin(ctx context.Context, save func(io.Reader) (download, error)) (sshLogin, error)
}

type sshLogin struct {
	user string
	keys []ssh.Signer
	// knownHosts are files, which hostsName stands for in messages.
	knownHosts []string
	hostsName  string
	// advice says where a key would go.
	advice string
}

// user has the logins that curl, git, ssh, Docker and Helm have stored.
type user struct{}

func (user) network() (network, error) {
	n := network{proxy: http.ProxyFromEnvironment, authorityAdvice: "set SSL_CERT_FILE to a bundle that holds it"}
	// Go itself ignores the variable on macOS.
	if file := os.Getenv("SSL_CERT_FILE"); file != "" {
		n.roots, _ = withAuthorities(nil, readOptional(file))
	}
	return n, nil
}

func (user) sshLogin(ctx context.Context, _ func(io.Reader) (download, error)) (sshLogin, error) {
	l := sshLogin{user: os.Getenv("USER"), hostsName: "~/.ssh/known_hosts",
		advice: "add the key with `ssh-add`. Without an agent, only ~/.ssh/id_ed25519, id_ecdsa and id_rsa are tried, and only if they have no passphrase."}
	for _, file := range []string{inHome(".ssh", "known_hosts"), "/etc/ssh/ssh_known_hosts"} {
		if _, err := os.Stat(file); err == nil {
			l.knownHosts = append(l.knownHosts, file)
		}
	}
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" {
		if conn, err := (network{}).dial(ctx, "unix", socket); err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			l.keys, _ = agent.NewClient(conn).Signers() // Without the agent, the files may do.
		}
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if key, err := ssh.ParsePrivateKey([]byte(readOptional(inHome(".ssh", name)))); err == nil {
			l.keys = append(l.keys, key)
		}
	}
	return l, nil
}
