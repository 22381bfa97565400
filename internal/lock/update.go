package lock

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
)

// Update makes the next lock out of what the add-ons ask for. It is safe for concurrent use.
type Update struct {
	// From is the lock as it was.
	From    *Lock
	Servers fetch.Provider
	// Moves reports whether an add-on's pins are looked up anew. Any other keeps those that it has.
	Moves func(addon string) bool

	mu   sync.Mutex
	pins Pins
	// fetched is by the name in the vendor folder.
	fetched map[string]fetch.Fetched
}

// For returns the provider of an add-on's sources, which pins all that it gives.
func (u *Update) For(addon string) fetch.Provider { return pinning{u, addon} }

type pinning struct {
	*Update
	addon string
}

func (p pinning) Fetch(ctx context.Context, s v1alpha1.Source) (fetch.Fetched, *diag.Problem) {
	fetched, problem := p.resolve(ctx, s)
	if problem != nil {
		return fetched, problem
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pins == nil {
		p.pins = Pins{}
		p.fetched = map[string]fetch.Fetched{}
	}
	if _, found := p.pins.Find(p.addon, fetched.Pin.Request); !found {
		p.pins[p.addon] = append(p.pins[p.addon], fetched.Pin)
		p.fetched[archiveName(fetched.Pin)] = fetched
	}
	return fetched, nil
}

func (p pinning) resolve(ctx context.Context, s v1alpha1.Source) (fetch.Fetched, *diag.Problem) {
	request := fetch.RequestOf(s)
	p.mu.Lock()
	pin, found := p.pins.Find(p.addon, request)
	p.mu.Unlock()
	if !found && !p.Moves(p.addon) {
		pin, found = p.From.Pins.Find(p.addon, request)
	}
	if !found {
		return p.Servers.Fetch(ctx, s)
	}
	// A copy that is missing or damaged is made again.
	if fetched, problem := p.From.restore(ctx, s, pin); problem == nil {
		return fetched, nil
	}
	return fetchPinned(ctx, p.Servers, p.addon, s, pin)
}

// Pins returns what has been pinned. Call it, and the methods that write, once no fetch is running.
func (u *Update) Pins() Pins { return u.pins }

// Save writes the lock, and with vendor or where there are some, the copies. After a crash, the lock's copies are all there.
func (u *Update) Save(ctx context.Context, vendor bool) error {
	vendor = vendor || u.From.Vendored
	if vendor {
		if err := u.addCopies(ctx); err != nil {
			return err
		}
	}
	text := u.pins.Encode()
	if !u.From.Exists || !bytes.Equal(text, u.From.Pins.Encode()) {
		err := replaceFile(u.From.File(), func(w io.Writer) error {
			_, err := w.Write(text)
			return err
		})
		if err != nil {
			return err
		}
	}
	if vendor {
		return u.removeUnusedCopies()
	}
	return nil
}

// replaceFile writes by a rename, so that no one sees a part of the file.
func replaceFile(name string, write func(io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		name = target
	}
	draft, err := os.CreateTemp(filepath.Dir(name), ".garboard-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := errors.Join(write(draft), draft.Chmod(0o644), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), name)
}

// Change is a pin that is new, gone or moved.
type Change struct {
	Addon string     `json:"addon"`
	From  *fetch.Pin `json:"from,omitempty"`
	To    *fetch.Pin `json:"to,omitempty"`
}

// Changes compares two locks. An edited range or tag counts as a move, and not as one pin gone and another new.
func Changes(before, after Pins) []Change {
	addons := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(addons)
	var changes []Change
	for _, addon := range slices.Compact(addons) {
		gone := only(before[addon], after[addon])
		for _, pin := range only(after[addon], before[addon]) {
			change := Change{Addon: addon, To: &pin}
			i := slices.IndexFunc(gone, func(old fetch.Pin) bool { return old.Request == pin.Request })
			if i < 0 {
				i = slices.IndexFunc(gone, func(old fetch.Pin) bool {
					_, stays := after.Find(addon, old.Request)
					return !stays && subject(old) == subject(pin)
				})
			}
			if i >= 0 {
				change.From = new(gone[i])
				gone = slices.Delete(gone, i, i+1)
			}
			changes = append(changes, change)
		}
		for _, pin := range gone {
			changes = append(changes, Change{Addon: addon, From: &pin})
		}
	}
	return changes
}

// only returns, in order, the pins that others lacks.
func only(pins, others []fetch.Pin) []fetch.Pin {
	sorted := slices.SortedFunc(slices.Values(pins), fetch.Pin.Compare)
	return slices.DeleteFunc(sorted, func(pin fetch.Pin) bool { return slices.Contains(others, pin) })
}

// subject is what a pin is of, whatever the version.
func subject(pin fetch.Pin) string {
	if pin.Type != fetch.TypeOCI {
		return pin.Address + " " + pin.Chart
	}
	tagged, _, _ := strings.Cut(pin.Address, "@")
	if colon := strings.LastIndexByte(tagged, ':'); colon > strings.LastIndexByte(tagged, '/') {
		return tagged[:colon]
	}
	return tagged
}

// String reads "coredns: chart coredns ^1.40 from https://example.com/charts: 1.44.3 -> 1.46.2".
func (c Change) String() string {
	switch {
	case c.From == nil:
		return c.Addon + ": " + c.To.String() + ": pinned at " + short(*c.To, true)
	case c.To == nil:
		return c.Addon + ": " + c.From.String() + ": no longer used"
	}
	sameVersion := c.From.Version == c.To.Version
	return c.Addon + ": " + c.To.String() + ": " + short(*c.From, sameVersion) + " -> " + short(*c.To, sameVersion)
}

func short(pin fetch.Pin, withDigest bool) string {
	digest := pin.Digest[:min(len(pin.Digest), strings.IndexByte(pin.Digest, ':')+1+shortHash)]
	switch {
	case pin.Version == "":
		return digest
	case withDigest:
		return pin.Version + " (" + digest + ")"
	}
	return pin.Version
}
