package source

import (
	"context"
	"path/filepath"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
)

// Fetch returns the tree of a remote source that this one names. It is confined to its own files.
func (t *Tree) Fetch(ctx context.Context, s v1alpha1.Source) (*Tree, *diag.Problem) {
	remote := t.Remote
	if remote == nil {
		remote = fetch.Nested{}
	}
	fetched, problem := remote.Fetch(ctx, s)
	if problem != nil {
		return nil, problem
	}
	nested := &Tree{Path: fetched.Path, Root: fetched.Root, Label: fetched.Label, Remote: t.Remote}
	if err := nested.Open(); err != nil {
		return nil, new(Unreadable(nested.Name(nested.Path), err))
	}
	return nested, nil
}

// Sub returns the tree of another file or folder within the same bounds.
func (t *Tree) Sub(path string) (*Tree, error) {
	sub := *t
	sub.Path = path
	return &sub, sub.Open()
}

// Holds reports whether a path that has no links is within Root.
func (t *Tree) Holds(path string) bool {
	return t.Root != "" && strings.HasPrefix(path+string(filepath.Separator), join(t.Root, ""))
}
