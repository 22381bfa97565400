package kustomize

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
)

var (
	// gitParts splits an address into its scheme, its user and host, and its path.
	gitParts = regexp.MustCompile(`(?i)^(?:git::)?(?:([a-z]+://)([^/]+)/|([^/:]+)[/:])(.+)$`)
	// repoEnd is where a path leaves the repository: Azure's marker, two slashes, or .git.
	repoEnds = []*regexp.Regexp{regexp.MustCompile(`^(.*?_git/[^/]*)(.*)$`), regexp.MustCompile(`^(.*?)/(/.*)$`), regexp.MustCompile(`^(.*?\.git)(/.*)?$`)}
	// twoSegments is the repository in a path that has no marker.
	twoSegments = regexp.MustCompile(`^([^/]+/[^/]+)(.*)$`)
)

// Sources returns what an entry of resources may mean, the likelier first. Kustomize asks the
// server whether an HTTPS address is a file or a repository, and most addresses tell by themselves.
func Sources(address string) []v1alpha1.Source {
	file := v1alpha1.Source{URL: address}
	bare, _, _ := strings.Cut(address, "?")
	repo, marked := repositoryAt(address)
	switch {
	case !remoteFile.MatchString(address) && repo != nil:
		return []v1alpha1.Source{{Git: repo}}
	case repo == nil || slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(bare)):
		return []v1alpha1.Source{file}
	case marked:
		return []v1alpha1.Source{{Git: repo}}
	}
	return []v1alpha1.Source{{Git: repo}, file}
}

// repositoryAt reads an address by Kustomize's rules. Marked says that it shows where the repository ends.
func repositoryAt(address string) (repo *v1alpha1.GitSource, marked bool) {
	address, rawQuery, _ := strings.Cut(address, "?")
	parts := gitParts.FindStringSubmatch(address)
	if parts == nil {
		return nil, false
	}
	host := strings.ToLower(parts[1]) + parts[2] + "/"
	switch bareHost := parts[3]; {
	case strings.Contains(bareHost, "@"):
		host = bareHost + ":"
	case strings.EqualFold(bareHost, "github.com"):
		host = "https://github.com/"
	case bareHost != "":
		return nil, false
	}
	query, _ := url.ParseQuery(rawQuery) // Kustomize passes over a malformed one too.
	for _, end := range append(slices.Clone(repoEnds), twoSegments) {
		if m := end.FindStringSubmatch(parts[4]); m != nil {
			return &v1alpha1.GitSource{URL: host + m[1], Ref: cmp.Or(query.Get("ref"), query.Get("version")), Path: strings.Trim(m[2], "/")}, end != twoSegments
		}
	}
	return nil, false
}
