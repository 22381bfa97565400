package revision

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/work"
)

// Opened is a revision on the local disk, and rendered as far as it is the same for every cluster.
type Opened struct {
	Sources  []addon.Source
	Policies map[string]work.Policy
	Reserved []netip.Addr
	// Partial is as in Snapshot.
	Partial bool
	// Restores is as in Snapshot.
	Restores   bool
	incomplete bool
}

// Whole is false if a source could not be fetched, so that it is worth opening again.
func (o *Opened) Whole() bool { return !o.incomplete }

// Settings returns what a set's add-ons share on every cluster.
func Settings(inventoryNamespace string) addon.Settings {
	return addon.Settings{Namespace: "default", InventoryNamespace: inventoryNamespace, RenderLimit: 30 * time.Second}
}

// Open makes a snapshot ready to apply. It puts files in dir, which must stay for as long as the result is in use.
func (s Sources) Open(ctx context.Context, set *addonset.Set, snapshot *Snapshot, dir string) (*Opened, diag.Problems) {
	// Whoever may write Secrets in the namespace may have written this one.
	sources, problems := snapshot.sources(set.Place())
	if len(problems) > 0 {
		return nil, problems
	}
	o := &Opened{Sources: sources, Policies: map[string]work.Policy{}, Reserved: addon.Addresses(snapshot.ReserveIPs), Partial: snapshot.Partial, Restores: snapshot.Restores}
	var mu sync.Mutex
	var wg parallel.Group
	for i, p := range snapshot.Addons {
		wg.Go(func() {
			source := &o.Sources[i]
			if source.Enabled == v1alpha1.Off {
				return
			}
			policy, problems := source.Policy()
			whole := true
			if len(problems) > 0 {
				source.Spoil(problems)
			} else {
				forms := source.Forms()
				for j, pinned := range p.forms() {
					opened := s.openForm(ctx, set, &forms[j], pinned, filepath.Join(dir, fmt.Sprint(i, "-", j)))
					whole = whole && opened
				}
				*source = source.WithForms(forms)
			}
			mu.Lock()
			defer mu.Unlock()
			o.Policies[p.Name] = policy
			o.incomplete = o.incomplete || !whole || ctx.Err() != nil
		})
	}
	wg.Wait()
	return o, nil
}

// openForm makes one source ready to load, and reports false if that is worth trying again. Each cluster's run reports its problems.
func (s Sources) openForm(ctx context.Context, set *addonset.Set, source *addon.Source, p Pinned, dir string) bool {
	if problems := s.bring(ctx, set, source, p, dir); len(problems) > 0 {
		source.Spoil(problems)
		return false
	}
	// A key may come, as a server may come back.
	faults := source.Prerender(ctx, Settings(set.Spec.InventoryNamespace))
	return !slices.ContainsFunc(faults, func(p diag.Problem) bool { return p.Code == diag.KeyMissing })
}

// sources checks the add-ons as if a set stated them.
func (s *Snapshot) sources(place string) ([]addon.Source, diag.Problems) {
	list := s.with()
	list.ReserveIPs = s.ReserveIPs
	for _, p := range s.Addons {
		if p.Shared != nil {
			p.Enabled = "" // It names its own variables, and is checked with them below.
		}
		list.Addons = append(list.Addons, p.Addon)
	}
	file, problems := config.OfSet(list, place, nil)
	sources := addon.Listed(file.Entries())
	for i, p := range s.Addons {
		if p.Shared != nil {
			p.DependsOn = nil
			alone, own := config.OfSet(p.Shared.with(p.Addon), place, nil)
			entry := alone.Entries()[0]
			sources[i].Shared, sources[i].Enabled = entry.Shared, entry.Enabled
			problems = append(problems, own...)
		}
	}
	return sources, problems
}
