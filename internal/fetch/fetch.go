// Package fetch brings remote sources into a local cache.
package fetch

import (
	"context"

	"garboard.dev/garboard/api/v1alpha1"
)

// Fetcher fetches remote sources. Its zero value works.
type Fetcher struct {
	CacheDir string
}

// Fetched is a source on the local disk.
type Fetched struct{ Root, Path, Label, Digest string }

// Error is why a source could not be fetched.
type Error struct {
	Message, Hint string
	Transient     bool
}

func (e *Error) Error() string { return e.Message }

// Fetch fetches a source.
func (f *Fetcher) Fetch(context.Context, v1alpha1.Source) (Fetched, error) {
	return Fetched{}, &Error{Message: "remote sources are not supported"}
}
