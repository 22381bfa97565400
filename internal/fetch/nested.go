package fetch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// mostNested ends a chain of remote bases that a server makes up as it goes.
const mostNested = 200

// Nested holds the sources that a source names itself: remote bases, inflated charts and dependencies.
// They are fetched before it is rendered, so that rendering asks no server.
type Nested map[nestedKey]Fetched

type nestedKey struct {
	Request
	path string
}

func keyOf(s v1alpha1.Source) nestedKey {
	k := nestedKey{Request: RequestOf(s)}
	if s.Git != nil {
		k.path = s.Git.Path
	}
	return k
}

// Fetch gives only what is there.
func (n Nested) Fetch(_ context.Context, s v1alpha1.Source) (Fetched, *diag.Problem) {
	fetched, found := n[keyOf(s)]
	if !found {
		return fetched, &diag.Problem{Message: RequestOf(s).String() + " was not named when the run began", Hint: "Run the command again."}
	}
	return fetched, nil
}

// Filling returns a provider that adds what it gives to n. It is for one goroutine.
func (n Nested) Filling(from Provider) Provider { return filling{n, from} }

type filling struct {
	nested Nested
	from   Provider
}

func (f filling) Fetch(ctx context.Context, s v1alpha1.Source) (Fetched, *diag.Problem) {
	if fetched, found := f.nested[keyOf(s)]; found {
		return fetched, nil
	}
	if len(f.nested) >= mostNested {
		return Fetched{}, &diag.Problem{Message: fmt.Sprintf("the add-on names more than the limit of %d remote sources", mostNested), Hint: "Split it."}
	}
	fetched, problem := f.fetch(ctx, s)
	if problem == nil {
		f.nested[keyOf(s)] = fetched
	}
	return fetched, problem
}

// fetch takes a second folder of a branch from the commit that gave the first.
func (f filling) fetch(ctx context.Context, s v1alpha1.Source) (Fetched, *diag.Problem) {
	wanted := keyOf(s)
	for k, sibling := range f.nested {
		if k.Request != wanted.Request {
			continue
		}
		found, err := entry{descriptor: sibling.tree, root: sibling.Root}.find(wanted.path)
		if err != nil {
			return Fetched{}, explain(ctx, err)
		}
		sibling.Path = found.Path
		return sibling, nil
	}
	return f.from.Fetch(ctx, s)
}

// Pins returns each request's answer once, in order. They leave out the hash of the files, which may differ between releases.
func (n Nested) Pins() []Pin {
	var pins []Pin
	for fetched := range maps.Values(n) {
		fetched.Pin.Files = ""
		pins = append(pins, fetched.Pin)
	}
	slices.SortFunc(pins, Pin.Compare)
	return slices.Compact(pins)
}

// Compare orders pins by their requests.
func (p Pin) Compare(other Pin) int {
	return cmp.Or(cmp.Compare(p.Address, other.Address), cmp.Compare(p.Chart, other.Chart), cmp.Compare(p.Wanted, other.Wanted), cmp.Compare(p.Type, other.Type))
}

// Holding is a provider that keeps to its pins, and passes any other request on as it is.
type Holding struct {
	Pins []Pin
	From Provider
}

func (h Holding) Fetch(ctx context.Context, s v1alpha1.Source) (Fetched, *diag.Problem) {
	request := RequestOf(s)
	if i := slices.IndexFunc(h.Pins, func(p Pin) bool { return p.Request == request }); i >= 0 {
		s = h.Pins[i].Fix(s)
	}
	fetched, problem := h.From.Fetch(ctx, s)
	fetched.Pin.Request = request
	return fetched, problem
}
