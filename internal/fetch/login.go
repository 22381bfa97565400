package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"helm.sh/helm/v4/pkg/helmpath"
	"oras.land/oras-go/v2/registry/remote/auth"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
)

// access is all that depends on whom a fetch is for: the user or a tenant.
// Only the user's reads logins from the environment and the home folder.
type access interface {
	network() (network, error)
	webLogin(u *url.URL) login
	gitLogin(u *url.URL) login
	helmRepository(repo *url.URL) helmSettings
	// helmAliases returns the addresses of Helm repositories, by their names.
	helmAliases() map[string]string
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
		n.roots, _ = withAuthorities(nil, readPEM(file))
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
		if key, err := ssh.ParsePrivateKey(readPEM(inHome(".ssh", name))); err == nil {
			l.keys = append(l.keys, key)
		}
	}
	return l, nil
}

// login is what is known about access to one host.
type login struct {
	user, password, token string
	// from is where it was found. It is empty if there is no login.
	from string
	// advice says where a login would go.
	advice string
	// helper says which credential helper failed, if any.
	helper string
	// ask, if set, gets a login from a credential helper. It is for a server that has asked for one.
	ask func(ctx context.Context) (login, bool)
	// unreadable says which file of logins is not text, if any.
	unreadable string
}

func (l login) refusedHint() string {
	hint := cmp.Or(l.advice, "The request was redirected to another host, which gets no credentials. Use the final address.")
	if l.from != "" {
		hint = "Check the login in " + l.from + ", and that it may read this."
	}
	return strings.TrimSpace(hint + " " + cmp.Or(l.unreadable, l.helper))
}

// inHome returns a path in the home folder, or "" if there is none.
func inHome(elem ...string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(append([]string{home}, elem...)...)
}

// inConfig returns a path in the folder that a variable names, or else in a folder of the home folder.
func inConfig(variable, otherwise, name string) string {
	if dir := os.Getenv(variable); dir != "" {
		return filepath.Join(dir, name)
	}
	return inHome(otherwise, name)
}

// read returns the text of a file of logins. One that is missing or is not text
// reads as empty, because a public source needs none. A refusal then names the fault.
func (l *login) read(file string) string {
	data, _ := os.ReadFile(file)
	text, problems := manifest.DecodeText(file, data)
	if len(problems) > 0 {
		l.unreadable = problems.Error()
		return ""
	}
	return text
}

// readPEM leaves faults to the parser, which skips what stands between blocks and refuses a damaged block.
func readPEM(file string) []byte {
	data, _ := os.ReadFile(file)
	text, _ := manifest.DecodeText(file, data)
	return []byte(text)
}

// webLogin looks in .netrc. A user name in the address chooses among its entries.
func (user) webLogin(u *url.URL) login {
	file := cmp.Or(os.Getenv("NETRC"), inHome(".netrc"))
	l := login{advice: fmt.Sprintf("Add `machine %s login USER password TOKEN` to %s.", u.Hostname(), cmp.Or(file, "the file that NETRC names"))}
	for _, m := range parseNetrc(l.read(file)) {
		named := strings.EqualFold(m.host, u.Hostname()) || strings.EqualFold(m.host, u.Host)
		if named && (u.User == nil || u.User.Username() == m.user) {
			return login{user: m.user, password: m.password, from: file}
		}
	}
	return l
}

type machine struct{ host, user, password string }

var (
	netrcSkipped = regexp.MustCompile(`(?m)^[ \t]*(?:#.*|macdef\s.*(?:\n.*\S.*)*)`)
	netrcToken   = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"|\S+`)
	netrcEscape  = regexp.MustCompile(`\\(.)`)
)

// parseNetrc gives the default entry no host: it would send a password to any server that a source names.
func parseNetrc(text string) []machine {
	var words []string
	for _, token := range netrcToken.FindAllStringSubmatch(netrcSkipped.ReplaceAllString(text, ""), -1) {
		words = append(words, cmp.Or(netrcEscape.ReplaceAllString(token[1], "$1"), token[0]))
	}
	machines := []machine{{}}
	for i := 0; i+1 < len(words); i++ {
		switch last := &machines[len(machines)-1]; words[i] {
		case "default":
			machines = append(machines, machine{})
		case "machine":
			i++
			machines = append(machines, machine{host: words[i]})
		case "login":
			i++
			last.user = words[i]
		case "password":
			i++
			last.password = words[i]
		}
	}
	return machines
}

// gitLogin looks in .netrc and then in the credential store, which needs no git. Other helpers come last.
func (owner user) gitLogin(u *url.URL) login {
	l := owner.webLogin(u)
	stores := l.gitStores()
	for _, file := range append(stores, inHome(".git-credentials"), inConfig("XDG_CONFIG_HOME", ".config", "git/credentials")) {
		for line := range strings.Lines(l.read(file)) {
			if stored, err := url.Parse(strings.TrimSpace(line)); l.from == "" && err == nil && covers(stored, u) {
				l.password, _ = stored.User.Password()
				l.user = stored.User.Username()
				l.from = file
			}
		}
	}
	l.ask = func(ctx context.Context) (login, bool) { return askGit(ctx, u) }
	return l
}

// covers reports whether a line of git's credential store is for u.
func covers(stored, u *url.URL) bool {
	repo := func(u *url.URL) string { return strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git") }
	return stored.Scheme == u.Scheme && hostOf(stored) == hostOf(u) && stored.User != nil &&
		(u.User == nil || u.User.Username() == stored.User.Username()) &&
		(repo(stored) == "" || repo(stored) == repo(u))
}

// gitStores returns the files that `store --file` names in the user's git configuration.
func (l *login) gitStores() (stores []string) {
	for _, file := range []string{inHome(".gitconfig"), inConfig("XDG_CONFIG_HOME", ".config", "git/config")} {
		config := gitconfig.New()
		_ = gitconfig.NewDecoder(strings.NewReader(l.read(file))).Decode(config) // What was read before an error still serves.
		section := config.Section("credential")
		helpers := section.OptionAll("helper")
		for _, sub := range section.Subsections {
			helpers = append(helpers, sub.OptionAll("helper")...)
		}
		for _, helper := range helpers {
			name, arguments, _ := strings.Cut(helper, " ")
			store := strings.TrimLeft(strings.TrimPrefix(arguments, "--file"), "= ")
			if rest, ok := strings.CutPrefix(store, "~/"); ok {
				store = inHome(rest)
			}
			if name == "store" {
				stores = append(stores, store)
			}
		}
	}
	return stores
}

// helmSettings is a repository in Helm's repositories.yaml.
type helmSettings struct {
	Name               string `yaml:"name"`
	URL                string `yaml:"url"`
	Username           string `yaml:"username"`
	Password           string `yaml:"password"`
	CAFile             string `yaml:"caFile"`
	CertFile           string `yaml:"certFile"`
	KeyFile            string `yaml:"keyFile"`
	PassCredentialsAll bool   `yaml:"pass_credentials_all"`

	login login
}

func helmRepositories() (file string, all []helmSettings, err error) {
	file = cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmpath.ConfigPath("repositories.yaml"))
	var config struct {
		Repositories []helmSettings `yaml:"repositories"`
	}
	data, _ := os.ReadFile(file) // A public repository needs none.
	err = yaml.Unmarshal(data, &config)
	return file, config.Repositories, err
}

// HelmRepositories returns the addresses that the user has given to `helm repo add`, by their names.
func HelmRepositories() map[string]string {
	_, repositories, _ := helmRepositories() // A refusal names a file that cannot be read.
	addresses := map[string]string{}
	for _, s := range repositories {
		addresses[s.Name] = s.URL
	}
	return addresses
}

func (user) helmAliases() map[string]string { return HelmRepositories() }

// helmRepository returns what `helm repo add` has stored for repo. Without a login there, .netrc's serves.
func (owner user) helmRepository(repo *url.URL) (found helmSettings) {
	file, repositories, err := helmRepositories()
	advice := "Log in with `helm repo add NAME URL --username USER`, or add the host to ~/.netrc."
	if err != nil {
		advice = "Correct " + file + ", which cannot be read."
	}
	for _, s := range repositories {
		u, err := url.Parse(s.URL)
		if err == nil && found.Username == "" && hostOf(u) == hostOf(repo) && strings.Trim(u.Path, "/") == strings.Trim(repo.Path, "/") {
			found = s
		}
	}
	found.login = login{user: found.Username, password: found.Password, from: file}
	if found.Username == "" {
		found.login = owner.webLogin(repo)
	}
	found.login.advice = advice
	return found
}

// configureTLS adds the repository's authority to the others, because its charts may be on a public host.
func (s helmSettings) configureTLS(config *tls.Config) error {
	const hint = "Correct the repository's entry in Helm's repositories.yaml."
	if s.CAFile != "" {
		var ok bool
		config.RootCAs, ok = withAuthorities(config.RootCAs, readPEM(s.CAFile))
		if !ok {
			return &diag.Problem{Message: s.CAFile + " is missing or holds no certificate", Hint: hint}
		}
	}
	if s.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return &diag.Problem{Message: "loading the client certificate: " + err.Error(), Hint: hint}
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}
