package revision

import (
	"context"
	"os"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/source"
)

// mayNameOthers reports whether the files at hand are a chart or a kustomization.
func (p Pinned) mayNameOthers() bool {
	_, found := p.chart()
	for name := range p.Files {
		found = found || source.StandsForFolder(name)
	}
	return found
}

// pinNested pins the sources that the files of a ConfigMap or a Secret name.
func (s Sources) pinNested(ctx context.Context, set *addonset.Set, from addon.Source, p Pinned) ([]fetch.Pin, diag.Problems) {
	dir, err := os.MkdirTemp("", "garboard-revision-")
	if err != nil {
		return nil, unusable(from, err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	problems := s.bring(ctx, set, &from, p, dir)
	return from.Nested.Pins(), problems
}
