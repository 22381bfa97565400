package fetch

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strings"
)

// GitHint is the next step for an address that is not a git repository's.
const GitHint = "Write https://HOST/REPO, ssh://USER@HOST/REPO or USER@HOST:REPO."

var (
	// A host of one letter is a Windows drive.
	scpForm = regexp.MustCompile(`^(?:([^@/:\s]+)@)?([^@/:\s]{2,}):([^@\s\\]+)$`)
	// userInfo is looser than a URL parser, which takes a password that holds a slash for a port and a path.
	// A password may hold any character, so it reaches to the last @, unless that starts a digest.
	userInfo  = regexp.MustCompile(`^(\w+://)?([^/:?\[]*:\d*[^\d/].*|[^/?]*)@`)
	urlInText = regexp.MustCompile(`\w+://[^\s"]+`)
)

// sshAddress is a git repository that is reached by SSH. Its host has a port.
type sshAddress struct{ user, host, repo string }

func parseSSH(address string) (a sshAddress, ok bool) {
	if u, err := url.Parse(address); err == nil && u.Scheme == "ssh" && u.Hostname() != "" {
		a = sshAddress{u.User.Username(), net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22")), u.Path}
		if strings.HasPrefix(a.repo, "/~") {
			a.repo = a.repo[1:]
		}
	} else if m := scpForm.FindStringSubmatch(address); m != nil && !strings.Contains(address, "://") {
		a = sshAddress{m[1], net.JoinHostPort(m[2], "22"), m[3]}
	}
	// The server would take a leading dash for an option.
	return a, a.repo != "" && a.repo[0] != '-'
}

// IsSSH reports whether an address is that of a git repository over SSH, in either form.
func IsSSH(address string) bool {
	_, ok := parseSSH(address)
	return ok
}

// HoldsPassword reports whether an address has a password in it. It takes one that does not parse, too.
func HoldsPassword(address string) bool {
	m := userInfo.FindStringSubmatch(address)
	if m == nil {
		return false
	}
	user, _, found := strings.Cut(m[2], ":")
	// In USER@HOST:REPO, what follows the colon is a path.
	return found && (m[1] != "" || !strings.Contains(user, "@"))
}

// label returns an address without credentials and query. It takes one that does not parse, too.
func label(address string) string {
	// An address that starts with @ is the name of a Helm repository.
	if !strings.HasPrefix(address, "@") || strings.Count(address, "@") > 1 {
		address = userInfo.ReplaceAllString(address, "$1")
	}
	if i := strings.IndexAny(address, "?#"); i >= 0 {
		return address[:i]
	}
	return address
}

// scrub cleans the addresses in a library's error: one from a redirect is often signed.
func scrub(text string) string { return urlInText.ReplaceAllStringFunc(text, label) }
