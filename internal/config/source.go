package config

import (
	"cmp"
	"maps"
	"net/url"
	gopath "path"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fetch"
)

const sourceHint = "Give it one of path, url, git, oci and helm, as in `source: {path: manifests}`."

var checksum = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

func (r *reader) source(at path, s v1alpha1.Source) {
	stated := map[string]bool{
		"path": s.Path != "", "url": s.URL != "", "git": s.Git != nil, "oci": s.OCI != nil, "helm": s.Helm != nil,
		"configMap": s.ConfigMap != nil, "secret": s.Secret != nil,
	}
	kinds := slices.DeleteFunc(slices.Sorted(maps.Keys(stated)), func(kind string) bool { return !stated[kind] })
	switch {
	case r.file.inSet && (len(kinds) == 0 || s.Path != ""):
		r.fail(at, at.String()+" must not be a path, or empty", "Give it one of configMap, secret, url, git, oci and helm.")
	case len(kinds) == 0 && !r.anyUnread(at, "path", "url", "git", "oci", "helm"):
		r.fail(at, at.String()+" is missing or empty", sourceHint)
	case len(kinds) > 1:
		r.fail(at, at.String()+" has "+strings.Join(kinds, " and "), "Keep one. A folder within a repository or an artifact goes in git.path or oci.path.")
	}
	if strings.Contains(s.Path, "://") {
		r.fail(at.key("path"), at.key("path").String()+" is an address, not a local path", "Use url, git, oci or helm for a remote source.")
	}
	if s.URL != "" {
		r.address(at.key("url"), s.URL, "Write https://HOST/FILE, or use git, oci or helm for other sources.", "https")
	}
	// An empty checksum is refused too: it would silently check nothing.
	switch sum := at.key("sha256"); {
	case !r.stated[sum.String()] && s.SHA256 == "":
	case s.URL == "" && !r.anyUnread(at, "url"):
		r.fail(sum, "sha256 goes only with url", "Remove it. Pin git with a commit in ref, and OCI with a digest in url.")
	case !checksum.MatchString(s.SHA256):
		r.fail(sum, sum.String()+" is not 64 hexadecimal digits", "Give the first word that `sha256sum FILE` prints, without a prefix.")
	}
	r.repositories(at, s)
}

func (r *reader) repositories(at path, s v1alpha1.Source) {
	if git := s.Git; git != nil {
		at := at.key("git")
		if !fetch.IsSSH(git.URL) || fetch.HoldsPassword(git.URL) {
			r.address(at.key("url"), git.URL, fetch.GitHint, "https", "ssh")
		}
		r.innerPath(at.key("path"), git.Path)
	}
	if oci := s.OCI; oci != nil {
		at := at.key("oci")
		r.address(at.key("url"), oci.URL, "Write oci://HOST/NAME:TAG or oci://HOST/NAME@DIGEST.", "oci")
		r.innerPath(at.key("path"), oci.Path)
	}
	if helm := s.Helm; helm != nil {
		at := at.key("helm")
		r.address(at.key("repo"), helm.Repo, "Write https://HOST/PATH or oci://HOST/PATH. `helm repo list` shows the address behind a name.", "https", "oci")
		r.require(at.key("chart"), helm.Chart, "Name the chart.")
	}
}

func (r *reader) address(at path, text, hint string, schemes ...string) {
	if !r.require(at, text, hint) {
		return
	}
	u, err := url.Parse(text)
	switch {
	case fetch.HoldsPassword(text) && r.file.inSet:
		r.fail(at, at.String()+" holds a password", "Remove it, and name a Secret with the login in secretRef.")
	case fetch.HoldsPassword(text):
		scheme, _, _ := strings.Cut(text, "://")
		logins := map[string]string{"oci": "log in with `docker login` or `helm registry login`", "ssh": "add a key to the SSH agent"}
		instead := cmp.Or(logins[scheme], "put the login in ~/.netrc, git's credential store or Helm's repositories.yaml")
		r.fail(at, at.String()+" holds a password", "Remove it, and "+instead+".")
	case err != nil || u.Hostname() == "":
		r.fail(at, at.String()+" is not a valid address", hint)
	case !slices.Contains(schemes, u.Scheme):
		r.fail(at, at.String()+" must start with "+strings.Join(schemes, ":// or ")+"://", hint)
	case u.Scheme == "ssh" && !fetch.IsSSH(text):
		r.fail(at, at.String()+" names no repository", hint)
	}
}

func (r *reader) innerPath(at path, name string) {
	name = gopath.Clean(strings.TrimLeft(name, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		r.fail(at, at.String()+" leads out of the source", "Give a path from the source's root, without `..`.")
	}
}
