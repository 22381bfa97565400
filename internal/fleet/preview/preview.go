// Package preview says what a set would do to each cluster, with the caller's own access. It writes nothing.
package preview

import (
	"cmp"
	"context"
	"os"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/config"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/fleet/sets"
	"garboard.dev/garboard/internal/fleet/worker"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/revision"
)

type Previewer struct {
	// Reader is the management cluster.
	Reader    client.Reader
	UserAgent string
	Plugins   []member.Plugin
}

// AddonSet returns a dry run for each cluster that the set matches, or would be cleared from, by name.
func (p Previewer) AddonSet(ctx context.Context, set *addonset.Set, file *config.File) (map[string]*outcome.Result, error) {
	selector, err := set.Selector()
	if err != nil {
		return nil, err
	}
	all, bound, err := p.neighbours(ctx, set, file)
	if err != nil {
		return nil, err
	}
	namespaces, err := namespaceLabels(ctx, p.Reader, set.Wide())
	if err != nil {
		return nil, err
	}
	sources := revision.Sources{Reader: p.Reader, AllowedHosts: []string{"*"}}
	taken := sources.Take(ctx, set, file, nil)
	if len(taken.Problems) > 0 {
		return nil, taken.Problems.For(diag.Preview)
	}
	dir, err := os.MkdirTemp("", "garboard-revision-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	opened, problems := sources.Open(ctx, set, taken.Over(nil), dir)
	if len(problems) > 0 {
		return nil, problems.For(diag.Preview)
	}
	return p.Run(ctx, set.Namespace, func(m member.Member) (*worker.Assignment, bool) {
		m.NamespaceLabels = namespaces[m.Namespace]
		if selector.Matches(m) {
			return sets.Assignment(set, opened, set.Spec.AllowMassPrune, m, nil, all), true
		}
		return sets.Assignment(set, nil, false, m, nil, all), isBound(set, bound, m)
	})
}

// neighbours returns the sets that may provide what a set depends on or take over what it deletes, and its bindings.
func (p Previewer) neighbours(ctx context.Context, set *addonset.Set, file *config.File) ([]*addonset.Set, []v1alpha1.AddonBinding, error) {
	if !sets.Prunes(set) && len(config.Outside(set.Spec.Addons)) == 0 {
		return nil, nil, nil
	}
	here := client.InNamespace(set.Namespace)
	all, err := addonset.List(ctx, p.Reader, here)
	var bound v1alpha1.AddonBindingList
	if err = cmp.Or(err, p.Reader.List(ctx, &bound, here, hub.OfSet(set.Name))); err != nil && !meta.IsNoMatchError(err) {
		return nil, nil, err
	}
	wide, err := addonset.ListWide(ctx, p.Reader)
	if err != nil && !addonset.Unavailable(err) {
		return nil, nil, err
	}
	all = append(all, wide...)
	// Who may not read ClusterAddonSets cannot know what they provide.
	if problems := file.CheckOutside(sets.Provided(set, all)); len(problems) > 0 && !apierrors.IsForbidden(err) {
		return nil, nil, problems.For(diag.Preview)
	}
	return all, bound.Items, nil
}

// Run returns a dry run for each of a namespace's clusters that is concerned. For the empty namespace, which is all, names include theirs.
// With a nil assignment, there is nothing to do there.
func (p Previewer) Run(ctx context.Context, namespace string, assign func(member.Member) (_ *worker.Assignment, concerned bool)) (map[string]*outcome.Result, error) {
	managed, _, err := member.List(ctx, p.Reader, member.ClusterKind(), namespace)
	if err != nil {
		return nil, err
	}
	members, err := member.In(ctx, p.Reader, namespace, managed)
	results := map[string]*outcome.Result{}
	assignments := map[string]*worker.Assignment{}
	name := func(m member.Member) string { return strings.TrimPrefix(m.String(), namespace+"/") }
	for _, m := range members {
		if a, concerned := assign(m); concerned {
			results[name(m)] = &outcome.Result{Done: true}
			assignments[name(m)] = a
		}
	}
	parallel.Each(members, hub.ClusterWorkers, func(m member.Member) {
		if a, result := assignments[name(m)], results[name(m)]; a != nil {
			crash := parallel.Catch(func() {
				*result = *worker.DryRun(ctx, p.Reader, worker.Access{UserAgent: p.UserAgent, Plugins: p.Plugins}, m, a)
			})
			if crash != nil {
				*result = *outcome.Crashed(crash)
			}
			result.Address(diag.Preview)
		}
	})
	return results, err
}
