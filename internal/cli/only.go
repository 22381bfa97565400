package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/pipeline"
)

// spareMoved turns pruning off for an add-on whose objects may have moved to one that is not in the run: one that
// --only leaves out, or one that is disabled but installed. Those are fetched and rendered only if a dry run has something to prune.
// Gated is told of each try at which the server is not ready.
func (l *loading) spareMoved(ctx context.Context, client *cluster.Client, job pipeline.Job, gated func(*outcome.Result)) pipeline.Job {
	dormant, store := l.dormant(ctx, client)
	if len(l.leftOut)+len(dormant) == 0 {
		return job
	}
	preview := l.preview(ctx, client, job, gated)
	if store == nil {
		dormant, store = l.dormant(ctx, client) // The preview has waited for the server.
	}
	if len(l.leftOut)+len(dormant) == 0 {
		return job
	}
	spare := func(name string) {
		policy := job.Options.Policies[name]
		policy.NoPrune = true
		job.Options.Policies[name] = policy
	}
	for _, name := range job.Names {
		if preview.Blocked.Message != "" || len(preview.Of(name).Held) > 0 {
			spare(name) // What it would prune is not known.
		}
	}
	leaving := slices.DeleteFunc(slices.Clone(preview.Objects), func(o outcome.Object) bool {
		// What another add-on has in its inventory is not deleted.
		claimed := store != nil && slices.ContainsFunc(dormant, func(e disabledEntry) bool { return store.Claims(e.Name, o.ID) })
		return claimed || job.Options.Policies[o.Addon].NoPrune || (o.Action != outcome.Pruned && o.Action != outcome.Kept)
	})
	if len(leaving) == 0 {
		return job
	}
	wanted, unknown := l.objectsOfTheRest(ctx, client, dormant)
	for _, o := range leaving {
		why := o.ID.String() + " has moved to add-on " + wanted[o.ID]
		switch {
		case job.Options.Policies[o.Addon].NoPrune || (wanted[o.ID] == "" && unknown == ""):
			continue
		case wanted[o.ID] == "":
			why = o.ID.String() + " may have moved to add-on " + unknown + ", which cannot be loaded"
		}
		spare(o.Addon)
		l.Warn(diag.Position{}, "nothing of add-on "+o.Addon+" is pruned, because "+why, howToJoin(cmp.Or(wanted[o.ID], unknown), dormant))
	}
	return job
}

func howToJoin(name string, dormant []disabledEntry) string {
	if slices.ContainsFunc(dormant, func(e disabledEntry) bool { return e.Name == name }) {
		return "Add-on " + name + " is installed, but not enabled. Enable it, or run `garboard delete " + name + "`."
	}
	return "Apply them together."
}

// disabledEntry is an entry that is switched off in an environment.
type disabledEntry struct {
	config.Entry
	environment string
}

// dormant returns the disabled add-ons that are installed. If the server does not tell, it returns all, and no store.
func (l *loading) dormant(ctx context.Context, client *cluster.Client) ([]disabledEntry, *inventory.Store) {
	if len(l.disabled) == 0 {
		return nil, nil
	}
	// A booting server may never answer this request.
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	store, err := inventory.Load(ctx, client, l.settings.InventoryNamespace)
	if err != nil {
		return l.disabled, nil
	}
	return slices.DeleteFunc(slices.Clone(l.disabled), func(e disabledEntry) bool { return !store.Knows(e.Name) }), store
}

// preview makes one pass of a dry run, once the server answers.
func (l *loading) preview(ctx context.Context, client *cluster.Client, job pipeline.Job, gated func(*outcome.Result)) *outcome.Result {
	job.Loader, job.Linter = addon.NewLoader(l.sources, l.settings), nil
	job.Options.DryRun, job.Options.WaitReady = true, false
	run := pipeline.New(client, job)
	result := run.Pass(ctx)
	for run.Gated() && !result.Done && ctx.Err() == nil {
		gated(result)
		run.Wait(ctx)
		result = run.Pass(ctx)
	}
	return result
}

// objectsOfTheRest returns the add-on of each object that is left out, and one whose objects are not known, if there is any.
func (l *loading) objectsOfTheRest(ctx context.Context, client *cluster.Client, dormant []disabledEntry) (wanted map[object.ID]string, unknown string) {
	rest := slices.Clone(l.leftOut)
	for _, e := range dormant {
		if len(e.Enable()) > 0 {
			unknown = e.Name
			continue
		}
		s := addon.Listed([]config.Entry{e.Entry})[0]
		s.Environment, s.Keys = e.environment, l.keys
		rest = append(rest, s)
	}
	if len(rest) == 0 {
		return nil, unknown
	}
	kinds, err := client.Discover(ctx)
	if err != nil {
		return nil, rest[0].Name
	}
	for i, s := range rest {
		problems := rest[i].Fetch(ctx, l.provider(s))
		if len(problems) > 0 {
			rest[i].Spoil(problems)
		}
	}
	input := addon.NewLoader(rest, l.settings).Live(ctx, client, kinds, pipeline.Pasts(ctx, client, l.settings.InventoryNamespace))
	for _, name := range input.Addons {
		if !input.Loaded(name) {
			unknown = name
		}
	}
	wanted = map[object.ID]string{}
	ordered, _ := input.Order(kinds.Find)
	for _, step := range ordered.Steps {
		wanted[step.ID] = step.Addon
	}
	return wanted, unknown
}
