package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// gitRemote carries git's protocol. go-git's own transports put responses into
// errors, hide why a request failed, and dial SSH without a context.
type gitRemote interface {
	// refs returns the server's advertisement. A connection lasts until its ctx ends.
	refs(ctx context.Context) (io.Reader, error)
	// pack sends a request and saves the whole answer.
	pack(ctx context.Context, request []byte) (download, error)
}

func (a *attempt) git(ctx context.Context, s v1alpha1.Source) (Fetched, error) {
	e, err := a.commit(ctx, s.Git.URL, cmp.Or(s.Git.Ref, "HEAD"))
	if err != nil {
		return Fetched{}, err
	}
	return e.answer(s, "")
}

// commit returns the files of the commit that ref names.
func (a *attempt) commit(ctx context.Context, address, ref string) (entry, error) {
	if plumbing.IsHash(ref) {
		if e, ok := a.cache.lookup(key{address, strings.ToLower(ref)}); ok {
			return e, nil
		}
	}
	remote, err := a.gitRemote(address)
	if err != nil {
		return entry{}, err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	advertisement, err := remote.refs(ctx)
	if err != nil {
		return entry{}, err
	}
	refs := packp.NewAdvRefs()
	err = refs.Decode(advertisement)
	if errors.Is(err, packp.ErrEmptyAdvRefs) || err == nil && refs.IsEmpty() {
		return entry{}, &diag.Problem{Message: "the repository is empty", Hint: "Check the address, or push a commit."}
	} else if err != nil {
		return entry{}, gitProtocolError(err)
	}
	commit, want, err := resolveRef(refs, ref)
	if err != nil {
		return entry{}, err
	}
	return a.cached(ctx, key{address, commit.String()}, func(t *tree) error {
		return a.checkout(ctx, remote, packRequest(refs, want), commit, t)
	})
}

func (a *attempt) gitRemote(address string) (gitRemote, error) {
	if scheme, _, ok := strings.Cut(address, "://"); !ok || strings.EqualFold(scheme, "ssh") {
		parsed, ok := parseSSH(address)
		if !ok {
			return nil, &diag.Problem{Message: "this is not the address of a git repository", Hint: GitHint}
		}
		return &sshRemote{sshAddress: parsed, attempt: a}, nil
	}
	u, err := parseHTTPS(address)
	if err != nil {
		return nil, err
	}
	a.web.logins[hostOf(u)] = a.access.gitLogin(u)
	return &httpsRemote{a, u}, nil
}

func gitProtocolError(err error) error {
	if line, ok := errors.AsType[*pktline.ErrorLine](err); ok {
		return gitRefusal(line.Text)
	}
	return &diag.Problem{Message: "the answer is not that of a git server, or is damaged", Hint: "Give the address that `git clone` takes. The repository must use SHA-1."}
}

func gitRefusal(text string) *diag.Problem {
	return &diag.Problem{Message: fmt.Sprintf("the git server says %.300q", scrub(strings.TrimSpace(text))), Hint: "Check the address, the ref and your access."}
}

// resolveRef returns the commit that ref names, or the tag object if ref is its hash, and the object
// to ask for. That is zero if the server gives out the commit only as part of a history.
func resolveRef(refs *packp.AdvRefs, ref string) (commit, want plumbing.Hash, err error) {
	if ref == "HEAD" && refs.Head != nil {
		return *refs.Head, *refs.Head, nil
	}
	if plumbing.IsHash(ref) {
		commit = plumbing.NewHash(ref)
		return commit, wantFor(refs, commit), nil
	}
	var found string
	for _, name := range []string{ref, "refs/" + ref, "refs/tags/" + ref, "refs/heads/" + ref} {
		tip, ok := refs.References[name]
		if !ok {
			continue
		}
		peeled := cmp.Or(refs.Peeled[name], tip)
		// `git clone --branch` would take the branch, and `git fetch` the tag.
		if found != "" && commit != peeled {
			return commit, want, &diag.Problem{Message: fmt.Sprintf("%q is both a tag and a branch", ref), Hint: fmt.Sprintf("Write %s or %s.", found, name)}
		}
		found = name
		commit = peeled
		want = tip
	}
	if found != "" {
		return commit, want, nil
	}
	var names []string
	for _, name := range branchesAndTags(refs) {
		names = append(names, plumbing.ReferenceName(name).Short())
	}
	return commit, want, &diag.Problem{Message: fmt.Sprintf("the repository has no branch or tag %q", ref),
		Hint: "It has " + listing(names) + ". A commit needs its full hash."}
}

func branchesAndTags(refs *packp.AdvRefs) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(refs.References)), func(name string) bool {
		return !plumbing.ReferenceName(name).IsBranch() && !plumbing.ReferenceName(name).IsTag()
	})
}

// wantFor returns an object that the server gives out and that brings hash along, or zero.
func wantFor(refs *packp.AdvRefs, hash plumbing.Hash) plumbing.Hash {
	for name, tip := range refs.References {
		if tip == hash || refs.Peeled[name] == hash {
			return tip
		}
	}
	if refs.Head != nil && *refs.Head == hash || refs.Capabilities.Supports(capability.AllowReachableSHA1InWant) {
		return hash
	}
	return plumbing.ZeroHash
}

// packRequest asks for want without its history, or if that is zero, for all branches and tags.
func packRequest(refs *packp.AdvRefs, want plumbing.Hash) *packp.UploadPackRequest {
	request := packp.NewUploadPackRequestFromCapabilities(refs.Capabilities)
	request.Capabilities.Delete(capability.ThinPack)
	// Azure DevOps serves only a client that asks for multi_ack. With no commits at hand, there is nothing to negotiate.
	if refs.Capabilities.Supports(capability.MultiACK) {
		_ = request.Capabilities.Set(capability.MultiACK) // Only an argument could be wrong.
	}
	if want.IsZero() {
		for _, name := range branchesAndTags(refs) {
			request.Wants = append(request.Wants, refs.References[name])
		}
		return request
	}
	request.Wants = []plumbing.Hash{want}
	if refs.Capabilities.Supports(capability.Shallow) {
		request.Depth = packp.DepthCommits(1)
		_ = request.Capabilities.Set(capability.Shallow)
	}
	return request
}
