package fetch

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
)

// login is what is known about access to one host.
type login struct {
	user, password, token string
	// from is where it was found. It is empty if there is no login.
	from string
	// advice says where a login would go.
	advice string
	// helper says which credential helper was passed over, if any.
	helper string
}

func (l login) refusedHint() string {
	hint := cmp.Or(l.advice, "The request was redirected to another host, which gets no credentials. Use the final address.")
	if l.from != "" {
		hint = "Check the login in " + l.from + ", and that it may read this."
	}
	return strings.TrimSpace(hint + " " + l.helper)
}

func helperNote(file, helper string) string {
	return fmt.Sprintf("%s names the credential helper %q, but Garboard runs no other program.", file, helper)
}

// inHome returns a path in the home folder, or "" if there is none.
func inHome(elem ...string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(append([]string{home}, elem...)...)
}

// inConfig returns a path in the folder that XDG_CONFIG_HOME names.
func inConfig(elem ...string) string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		return filepath.Join(dir, filepath.Join(elem...))
	}
	return inHome(".config", filepath.Join(elem...))
}

// readOptional takes a file that cannot be read for an empty one: a public source needs none.
func readOptional(file string) string {
	data, _ := os.ReadFile(file)
	return strings.TrimPrefix(string(data), "\ufeff")
}

// webLogin looks in .netrc. A user name in the address chooses among its entries.
func (user) webLogin(u *url.URL) login {
	file := cmp.Or(os.Getenv("NETRC"), inHome(".netrc"))
	for _, m := range parseNetrc(readOptional(file)) {
		named := strings.EqualFold(m.host, u.Hostname()) || strings.EqualFold(m.host, u.Host)
		if named && (u.User == nil || u.User.Username() == m.user) {
			return login{user: m.user, password: m.password, from: file}
		}
	}
	return login{advice: fmt.Sprintf("Add `machine %s login USER password TOKEN` to %s.", u.Hostname(), cmp.Or(file, "the file that NETRC names"))}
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

// gitLogin looks in .netrc and then in the credential store, as git does.
func (me user) gitLogin(u *url.URL) login {
	l := me.webLogin(u)
	stores, note := gitHelpers()
	l.helper = note
	for _, file := range append(stores, inHome(".git-credentials"), inConfig("git", "credentials")) {
		for line := range strings.Lines(readOptional(file)) {
			if stored, err := url.Parse(strings.TrimSpace(line)); l.from == "" && err == nil && covers(stored, u) {
				l.password, _ = stored.User.Password()
				l.user, l.from = stored.User.Username(), file
			}
		}
	}
	return l
}

// covers reports whether a line of git's credential store is for u.
func covers(stored, u *url.URL) bool {
	repo := func(u *url.URL) string { return strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git") }
	return stored.Scheme == u.Scheme && hostOf(stored) == hostOf(u) && stored.User != nil &&
		(u.User == nil || u.User.Username() == stored.User.Username()) &&
		(repo(stored) == "" || repo(stored) == repo(u))
}

// gitHelpers returns the files that `store --file` names in the user's git
// configuration, and a note about any other helper.
func gitHelpers() (stores []string, note string) {
	for _, file := range []string{inHome(".gitconfig"), inConfig("git", "config")} {
		config := gitconfig.New()
		_ = gitconfig.NewDecoder(strings.NewReader(readOptional(file))).Decode(config) // What was read before an error still serves.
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
			switch {
			case name == "store":
				stores = append(stores, store)
			case strings.HasPrefix(name, "!"):
				note = helperNote(file, "!…") // A shell command may hold the password itself.
			case name != "":
				note = helperNote(file, name)
			}
		}
	}
	return stores, note
}
