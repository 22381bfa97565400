package engine

import (
	"context"
	"fmt"
	"slices"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/fields"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

func replicas() object.Path { return object.Fields("spec", "replicas") }

// ceded lists the fields that are left to others once the object exists. A
// new object is not looked up in the cluster: the first update will do that.
func (p *pass) ceded(ctx context.Context, it *item, isNew bool) ([]object.Path, *hold) {
	ceded := it.step.Ignore
	for _, path := range ceded {
		if whole, atomic := it.live.Managed().Atomic(path); atomic && path.In(it.step.Content()) {
			return nil, newHold(failed, "invalid", fmt.Sprintf("cannot ignore %s: the server treats %s as one value", path, whole),
				fmt.Sprintf("Ignore all of %s.", whole))
		}
	}
	if it.foreign && !p.adopts(it) {
		for _, path := range p.inherited(it) {
			if !path.In(it.step.Content()) {
				ceded = append(slices.Clone(ceded), path)
			}
		}
	}
	if !replicas().In(it.step.Content()) && !it.live.Managed().Owns(it.manager(), replicas()) {
		return ceded, nil
	}
	scaled := slices.ContainsFunc(p.plan.Steps, func(s *plan.Step) bool {
		return s.ID.Is(object.Autoscaler) && s.ID.Namespace == it.ID.Namespace && scales(s.Content(), it.ID)
	})
	if !scaled && !isNew {
		var err error
		if scaled, err = p.autoscaled(ctx, it.ID); err != nil {
			return nil, p.explain(ctx, &task{}, err)
		}
	}
	if scaled {
		ceded = append(slices.Clone(ceded), replicas())
	}
	return ceded, nil
}

// inherited lists the fields of a foreign object that we overwrote. Owning them
// alone now, we would remove them by no longer stating them.
func (p *pass) inherited(it *item) []object.Path {
	entry, _ := p.store.Get(it.Addon, it.ID)
	paths, _ := object.ParsePaths(entry.Inherited) // We wrote them.
	return paths
}

// inherit records such fields before they are taken.
func (p *pass) inherit(ctx context.Context, it *item, taken []object.Path) error {
	paths := p.inherited(it)
	for _, path := range taken {
		if !slices.ContainsFunc(paths, func(known object.Path) bool { return known.Covers(path) }) {
			paths = append(paths, path)
		}
	}
	entry := p.entryOf(it)
	entry.Inherited = fields.List(paths)
	if p.store.Put(it.Addon, entry); p.opts.DryRun {
		return nil
	}
	return p.store.Flush(ctx, it.Addon)
}

// autoscaled reports whether an autoscaler in the cluster, and not about to be pruned, targets an object.
func (p *pass) autoscaled(ctx context.Context, id object.ID) (bool, error) {
	if _, served := p.kinds.Find(object.Autoscaler.GroupKind()); !served || id.Namespace == "" {
		return false, nil
	}
	autoscalers, err := p.list(ctx, object.Autoscaler, id.Namespace, "")
	if err != nil && cluster.Classify(err).Class == cluster.Forbidden {
		p.warn(object.Position{}, "this identity may not list autoscalers, so stated replicas are applied as they are", "")
		return false, nil
	}
	return slices.ContainsFunc(autoscalers, func(hpa *cluster.Live) bool {
		return scales(hpa.Content, id) && !p.doomed(object.Autoscaler.ID(hpa.Namespace, hpa.Name))
	}), err
}

func scales(autoscaler map[string]any, id object.ID) bool {
	target := object.Map(autoscaler, "spec", "scaleTargetRef")
	return object.String(target, "kind") == id.Kind && object.String(target, "name") == id.Name
}

// release gives fields up, so that no longer stating them does not remove them.
func (p *pass) release(ctx context.Context, it *item, ceded []object.Path) *hold {
	if len(ceded) == 0 {
		return nil
	}
	if managed, held := it.live.Managed().Release(it.manager(), ceded); held {
		if err := p.setManaged(ctx, it, managed); err != nil {
			return p.explainWrite(ctx, it, err)
		}
	}
	return nil
}
