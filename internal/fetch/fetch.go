// Package fetch brings remote sources into a local cache: HTTPS, git, OCI
// artifacts and Helm repositories. The only programs that it runs are the user's credential helpers.
//
// What it returns is always whole, because a file that is missing from a
// source gets its objects pruned. No error holds a credential.
package fetch

import (
	"cmp"
	"context"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/parallel"
)

// Fetcher fetches remote sources. Its zero value works. It is safe for
// concurrent use, and processes may share a cache. That is GARBOARD_CACHE, or
// else garboard in the user's cache folder.
type Fetcher struct {
	// Tenant, if set, is the untrusted party to fetch for. Otherwise the
	// process's user is, with the logins in their environment and home folder.
	Tenant *Tenant
}

// Fetched is a source on the local disk. Others share its files: only read them.
type Fetched struct {
	// Root is the absolute path of the folder with all that was fetched. No
	// link leads out of it, and a kustomization may reach anywhere within it.
	Root string
	// Path is the absolute path of the file or folder to render: Root, or
	// something within it. A chart is an unpacked folder: see ArchiveOf.
	Path string
	// Label stands for Root in messages. It has no credentials and no query.
	Label string
	// Pinned is the source, fixed to what was fetched: to fetch it gives the same
	// files or an error. A chart's version reads VERSION@sha256:HEX. Unlike Label,
	// it keeps the address as it was given.
	Pinned v1alpha1.Source
	// Pin is the same for a file that is stored.
	Pin Pin
	// Lease must be kept for as long as the files may be read.
	Lease Lease

	tree descriptor
}

type limits struct {
	download, expanded int64
	files              int
}

func defaultLimits() limits { return limits{download: 256 << 20, expanded: 1 << 30, files: 100_000} }

const (
	retries    = 2
	retryPause = 200 * time.Millisecond
)

// Fetch returns a remote source. A pinned one (by checksum, commit or digest)
// comes from the cache if it is intact there. For any other, the server is
// always asked.
func (f *Fetcher) Fetch(ctx context.Context, s v1alpha1.Source) (Fetched, *diag.Problem) {
	for try := 0; ; try++ {
		fetched, err := f.try(ctx, s)
		if err == nil {
			return fetched, nil
		}
		failure := explain(ctx, err)
		if failure.Phase != diag.Transient || try == retries || ctx.Err() != nil {
			address, _ := remoteOf(s)
			subject := cmp.Or(label(address), "the source")
			if s.Helm != nil {
				subject = "chart " + s.Helm.Chart + " from " + subject
			}
			failure.Message = "fetching " + subject + ": " + failure.Message
			failure.Phase = diag.Failed
			return Fetched{}, failure
		}
		parallel.Sleep(ctx, retryPause<<try)
	}
}

// attempt is one try at one source.
type attempt struct {
	access access
	cache  cache
	web    *web
	limits limits
	// scratch is on the cache's file system, so that a tree can be renamed into place.
	scratch string
}

func (f *Fetcher) try(ctx context.Context, s v1alpha1.Source) (Fetched, error) {
	if err := ctx.Err(); err != nil {
		return Fetched{}, err
	}
	c, err := openCache()
	if err != nil {
		return Fetched{}, err
	}
	a := &attempt{access: user{}, cache: c, limits: defaultLimits()}
	_, get := remoteOf(s)
	if get == nil {
		return Fetched{}, &diag.Problem{Message: "it is not remote", Hint: "Give it one of url, git, oci and helm."}
	}
	if f.Tenant != nil {
		address, _ := remoteOf(*cmp.Or(f.Tenant.Owner, &s))
		a.access = tenantAccess{f.Tenant, address}
		a.cache.scope = f.Tenant.scope()
	}
	n, err := a.access.network()
	if err != nil {
		return Fetched{}, err
	}
	a.web = newWeb(n, a.limits.download)
	defer a.removeScratch()
	defer a.web.base.CloseIdleConnections()
	return get(a, ctx, s)
}

// remoteOf returns the address of the server that a source names, and the method that fetches it.
func remoteOf(s v1alpha1.Source) (string, func(*attempt, context.Context, v1alpha1.Source) (Fetched, error)) {
	switch {
	case s.URL != "":
		return s.URL, (*attempt).url
	case s.Git != nil:
		return s.Git.URL, (*attempt).git
	case s.OCI != nil:
		return s.OCI.URL, (*attempt).oci
	case s.Helm != nil:
		return s.Helm.Repo, (*attempt).helm
	}
	return "", nil
}
