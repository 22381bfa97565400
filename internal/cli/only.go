package cli

import (
	"context"
	"slices"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/pipeline"
)

// spareMoved turns pruning off for an add-on of --only whose objects may have moved to one that is left out.
// Those are fetched and rendered only if a dry run has something to prune.
func (l *loading) spareMoved(ctx context.Context, client *cluster.Client, job pipeline.Job) pipeline.Job {
	if len(l.leftOut) == 0 {
		return job
	}
	preview := l.preview(ctx, client, job)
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
		return job.Options.Policies[o.Addon].NoPrune || (o.Action != outcome.Pruned && o.Action != outcome.Kept)
	})
	if len(leaving) == 0 {
		return job
	}
	wanted, unknown := l.objectsOfTheRest(ctx, client)
	for _, o := range leaving {
		why := o.ID.String() + " has moved to add-on " + wanted[o.ID]
		switch {
		case job.Options.Policies[o.Addon].NoPrune || (wanted[o.ID] == "" && unknown == ""):
			continue
		case wanted[o.ID] == "":
			why = o.ID.String() + " may have moved to add-on " + unknown + ", which cannot be loaded"
		}
		spare(o.Addon)
		l.Warn(diag.Position{}, "nothing of add-on "+o.Addon+" is pruned, because "+why, "Apply them together.")
	}
	return job
}

// preview makes one pass of a dry run, once the server answers.
func (l *loading) preview(ctx context.Context, client *cluster.Client, job pipeline.Job) *outcome.Result {
	job.Loader, job.Linter = addon.NewLoader(l.sources, l.settings), nil
	job.Options.DryRun, job.Options.WaitReady = true, false
	run := pipeline.New(client, job)
	result := run.Pass(ctx)
	for run.Gated() && !result.Done && ctx.Err() == nil {
		run.Wait(ctx)
		result = run.Pass(ctx)
	}
	return result
}

// objectsOfTheRest returns the add-on of each object that is left out, and one whose objects are not known, if there is any.
func (l *loading) objectsOfTheRest(ctx context.Context, client *cluster.Client) (wanted map[object.ID]string, unknown string) {
	kinds, err := client.Discover(ctx)
	if err != nil {
		return nil, l.leftOut[0].Name
	}
	rest := slices.Clone(l.leftOut)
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
