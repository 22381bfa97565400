package fetch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// Provider gives remote sources. A Fetcher asks their servers, and a lock may stand between.
type Provider interface {
	Fetch(ctx context.Context, s v1alpha1.Source) (Fetched, *diag.Problem)
}

// Type is a kind of remote source, named by its key in garboard.yaml.
type Type string

const (
	TypeURL  Type = "url"
	TypeGit  Type = "git"
	TypeOCI  Type = "oci"
	TypeHelm Type = "helm"
)

// Request is what a source asks of a server. It holds no credential, so it can be stored and shown.
type Request struct {
	Type Type `json:"type" yaml:"type"`
	// Address has a hash in place of its query, which may be a token.
	Address string `json:"address" yaml:"address"`
	Chart   string `json:"chart,omitempty" yaml:"chart,omitempty"`
	// Wanted is the range, ref or checksum that the source states.
	Wanted string `json:"wanted,omitempty" yaml:"wanted,omitempty"`
}

// RequestOf leaves out the path within the source.
func RequestOf(s v1alpha1.Source) Request {
	address, _ := remoteOf(s)
	r := Request{Type: TypeURL, Address: label(address), Wanted: asDigest(s.SHA256)}
	if _, query, found := strings.Cut(address, "?"); found {
		r.Address += fmt.Sprintf("?%.4x", sha256.Sum256([]byte(query)))
	}
	switch {
	case s.Git != nil:
		r.Type = TypeGit
		r.Wanted = s.Git.Ref
	case s.OCI != nil:
		r.Type = TypeOCI
	case s.Helm != nil:
		r.Type = TypeHelm
		r.Address = strings.TrimRight(r.Address, "/")
		r.Chart = s.Helm.Chart
		r.Wanted = s.Helm.Version
	}
	return r
}

// String reads "chart coredns ^1.40 from https://example.com/charts", or "ADDRESS at main".
func (r Request) String() string {
	address := label(r.Address)
	switch {
	case r.Type == TypeHelm:
		return strings.TrimSpace("chart "+r.Chart+" "+r.Wanted) + " from " + address
	case r.Type == TypeGit && r.Wanted != "":
		return address + " at " + r.Wanted
	}
	return address
}

// Pin is the answer that a request got.
type Pin struct {
	Request `yaml:",inline"`
	// Version is a chart's.
	Version string `json:"version,omitempty" yaml:"version,omitempty"`
	// Digest is a commit's hash, or sha256:HEX of a download or an OCI manifest.
	Digest string `json:"digest" yaml:"digest"`
	// Files is the hash of the unpacked files, which vouches for an exported copy.
	Files string `json:"files,omitempty" yaml:"files"`
}

// Fix returns a source of the pin's request, fixed so that to fetch it gives the same files or an error.
func (p Pin) Fix(s v1alpha1.Source) v1alpha1.Source {
	s = *s.DeepCopy()
	switch {
	case s.Git != nil:
		s.Git.Ref = p.Digest
	case s.OCI != nil:
		tagged, _, _ := strings.Cut(s.OCI.URL, "@")
		s.OCI.URL = tagged + "@" + p.Digest
	case s.Helm != nil:
		s.Helm.Version = p.Version + "@" + p.Digest
	default:
		s.SHA256 = strings.TrimPrefix(p.Digest, "sha256:")
	}
	return s
}

// answer returns the entry as the answer to a source. Version is a chart's.
func (e entry) answer(s v1alpha1.Source, version string) (Fetched, error) {
	var root, inner string
	switch {
	case s.Git != nil:
		root = strings.TrimSuffix(label(s.Git.URL)+"@"+s.Git.Ref, "@")
		inner = s.Git.Path
	case s.OCI != nil:
		root = label(s.OCI.URL)
		inner = s.OCI.Path
	case s.Helm != nil:
		// The chart's folder has its name, so its files read as REPO/CHART/FILE.
		root = strings.TrimRight(label(s.Helm.Repo), "/")
	default:
		root = label(s.URL)
		if e.isLoneFile() {
			// Label and name then read as the address, if that ends in the name.
			root = strings.TrimSuffix(root, "/"+e.Start)
		}
	}
	fetched, err := e.find(cmp.Or(inner, e.Start))
	fetched.Label = root
	fetched.Pin = Pin{Request: RequestOf(s), Version: version, Digest: e.digest, Files: e.files()}
	fetched.Pinned = fetched.Pin.Fix(s)
	return fetched, err
}

func (e entry) isLoneFile() bool { return e.Start != "" && hasManifestName(e.Start) }

func (e entry) files() string {
	hash, _, _ := strings.Cut(e.Tree, "-")
	return "sha256:" + hash
}
