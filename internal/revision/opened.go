package revision

import (
	"context"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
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

// Optional reports whether a cluster's entry may decide that some add-on is left out.
func (o *Opened) Optional() bool {
	return slices.ContainsFunc(o.Sources, func(s addon.Source) bool { return len(s.Enabled) > 0 })
}

// Enabled names the add-ons of a cluster whose entry has these facts.
func (o *Opened) Enabled(facts map[string]string) (names []string) {
	for _, source := range addon.EnabledOn(o.Sources, facts) {
		names = append(names, source.Name)
	}
	return names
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
			var missing diag.Problems
			if len(problems) == 0 {
				missing = s.bring(ctx, set, source, p, filepath.Join(dir, strconv.Itoa(i)))
			}
			problems = append(problems, missing...)
			if len(problems) > 0 {
				source.Spoil(problems)
			} else {
				// Each cluster's run reports the problems. A key may come, as a server may come back.
				faults := source.Prerender(ctx, Settings(set.Spec.InventoryNamespace))
				missing = slices.DeleteFunc(slices.Clone(faults), func(p diag.Problem) bool { return p.Code != diag.KeyMissing })
			}
			mu.Lock()
			defer mu.Unlock()
			o.Policies[p.Name] = policy
			o.incomplete = o.incomplete || len(missing) > 0 || ctx.Err() != nil
		})
	}
	wg.Wait()
	return o, nil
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
