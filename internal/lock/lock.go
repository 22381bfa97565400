package lock

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/source"
)

// Lock is what stands beside a list.
type Lock struct {
	Pins Pins
	// Dir is the list's folder.
	Dir string
	// Exists is false if the list has no lock file, and Vendored if it has no folder of copies.
	Exists, Vendored bool
}

func (l *Lock) File() string   { return filepath.Join(l.Dir, FileName) }
func (l *Lock) Vendor() string { return filepath.Join(l.Dir, VendorName) }

// Open reads the lock in a list's folder. With a problem, it has no pins.
func Open(ctx context.Context, dir string) (*Lock, diag.Problems) {
	l := &Lock{Dir: dir}
	l.Exists = isThere(l.File())
	l.Vendored = isThere(l.Vendor())
	if !l.Exists {
		return l, nil
	}
	data, problems := source.ReadFile(ctx, l.File())
	if len(problems) == 0 {
		l.Pins, problems = Parse(l.File(), data)
	}
	return l, problems
}

// isThere holds for a link to nothing too, and for what cannot be looked at: neither may pass for no lock.
func isThere(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// For returns the provider of an add-on's sources, which gives only what is pinned.
func (l *Lock) For(addon string, servers fetch.Provider) fetch.Provider {
	return locked{l, addon, servers}
}

type locked struct {
	lock    *Lock
	addon   string
	servers fetch.Provider
}

func (l locked) Fetch(ctx context.Context, s v1alpha1.Source) (fetch.Fetched, *diag.Problem) {
	request := fetch.RequestOf(s)
	pin, found := l.lock.Pins.Find(l.addon, request)
	switch {
	case !found:
		return fetch.Fetched{}, &diag.Problem{Message: FileName + " does not pin " + request.String() + " for add-on " + l.addon, Hint: "Run `garboard lock`."}
	case l.lock.Vendored:
		return l.lock.restore(ctx, s, pin)
	}
	return fetchPinned(ctx, l.servers, l.addon, s, pin)
}

func fetchPinned(ctx context.Context, servers fetch.Provider, addon string, s v1alpha1.Source, pin fetch.Pin) (fetch.Fetched, *diag.Problem) {
	fetched, problem := servers.Fetch(ctx, pin.Fix(s))
	if problem != nil && problem.Code == diag.WrongChecksum {
		problem.Message += ", which " + FileName + " states"
		problem.Hint = "Find out why the content differs. If you trust it, run `garboard lock --update " + addon + "`."
	}
	fetched.Pin.Request = pin.Request
	return fetched, problem
}
