// Package worker keeps a cluster at what its sets assign to it. It knows no kind of set.
package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/keeper"
	"garboard.dev/garboard/internal/management"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/pipeline"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/internal/work"
)

// Identity is what assignments must share to be in one run: whom to act as, and where the inventories are.
type Identity struct {
	// User is empty for the kubeconfig's own. Groups has one to a line.
	User, Groups       string
	InventoryNamespace string
}

// Assignment is what one set wants of one cluster. Nothing changes it once it is assigned.
type Assignment struct {
	revision.Opened
	// Owner names the set in inventories.
	Owner    string
	Identity Identity
	// Wide says that the set is a ClusterAddonSet, whose add-ons those of other kinds must leave alone.
	Wide bool
	// Key changes whenever the rest does.
	Key string
	// CacheKey names the cached revision that holds its files.
	CacheKey string
	// Take takes add-ons from other owners.
	Take bool
	// Retire, if set, is for the owner's add-ons that Sources lacks.
	Retire *work.Retirement
	// Inputs, if set, keeps changed facts and variables from the add-ons.
	Inputs *Inputs
	// OnlyAdds is work.Policy's. It is no part of Key, so that its end need not disturb a worker.
	OnlyAdds bool
	// Deferred names further add-ons that have OnlyAdds.
	Deferred []string
	// Earlier, if set, is the revision that the cluster had before this one.
	Earlier *Assignment
}

func (a *Assignment) screen() addon.Screen {
	if a.Inputs == nil {
		return nil
	}
	return a.Inputs
}

// settle gives each add-on's name to one assignment: one that takes it, or else the one that has it, or else the first.
func settle(assignments []*Assignment, owners map[string]string, n Neighbours) map[string]*Assignment {
	rank := func(a *Assignment, name string) (points int) {
		if n.takes(a, name) {
			points = 2
		}
		if owners[name] == a.Owner {
			points++
		}
		return points
	}
	winners := map[string]*Assignment{}
	for _, a := range assignments {
		for _, source := range a.Sources {
			if first := winners[source.Name]; first == nil || rank(a, source.Name) > rank(first, source.Name) {
				winners[source.Name] = a
			}
		}
	}
	return winners
}

// newWorker makes one job of the assignments of one Identity. Its key changes whenever the job does.
func newWorker(c *Cluster, m member.Member, assignments []*Assignment) *worker {
	winners := c.Winners
	protected := c.protected()
	settings := revision.Settings(assignments[0].Identity.InventoryNamespace)
	settings.Overrides = discover.Overrides{Facts: m.Facts, Management: c.management}
	options := work.Options{
		WaitReady: true, Isolate: true, InventoryNamespace: settings.InventoryNamespace, DNSIP: settings.Overrides.DNSIP(), Policies: map[string]work.Policy{},
	}
	var sources []addon.Source
	var keys []string
	for _, a := range assignments {
		keys = append(keys, a.Key, fmt.Sprint(a.Deferred))
		for _, source := range a.Sources {
			if winners[source.Name] != a {
				continue
			}
			source.Screen = a.screen()
			policy := a.Policies[source.Name]
			policy.OnlyAdds = a.OnlyAdds || slices.Contains(a.Deferred, source.Name)
			if !a.Wide {
				policy.Protected = protected
			}
			if problem := c.hindrance(a, source); problem != nil {
				source.Spoil(diag.Problems{*problem})
				keys = append(keys, problem.Message, problem.Hint)
			}
			sources = append(sources, source)
			options.Policies[source.Name] = policy
			keys = append(keys, source.Name, source.Choice(), fmt.Sprint(policy.Protected))
		}
		if a.Retire != nil {
			options.Retire = append(options.Retire, *a.Retire)
			keys = append(keys, fmt.Sprint(a.Retire.Spared))
		}
		options.ReserveIPs = append(options.ReserveIPs, a.Reserved...)
	}
	return &worker{
		key: fmt.Sprintf("%q %s %q", keys, m.UID, m.Facts), job: pipeline.Job{Loader: addon.NewLoader(sources, settings), Options: options},
		sources: sources, settings: settings, winners: winners, keeper: &keeper.Keeper{Audience: diag.Set}, done: make(chan struct{}),
	}
}

// Access is how clusters are reached.
type Access struct {
	UserAgent string
	Plugins   []member.Plugin
}

// restConfig returns how to reach a member, or why that cannot be. A Secret that does not exist has no name.
func restConfig(m member.Member, secret *corev1.Secret, access Access) (*rest.Config, *diag.Problem) {
	name := "Secret " + m.Namespace + "/" + m.Secret
	if secret.Name == "" {
		return nil, &diag.Problem{Code: "kubeconfig-missing", Message: "needs " + name + ", which does not exist yet"}
	}
	if err := (discover.Overrides{Facts: m.Facts}).Check(); err != nil {
		return nil, &diag.Problem{Code: "facts", Message: err.Error(), Hint: "Correct the cluster, or its " + v1alpha1.AnnotationFact + " annotations."}
	}
	config, err := member.Config(secret.Data, m.NamespacedName, access.Plugins)
	if err != nil {
		hint := "Give it a token or a client certificate, inline: `kubectl config view --raw --minify --flatten` prints that form."
		if errors.Is(err, member.ErrPlugin) {
			hint = "The controller's operator allows a plugin with that flag, and `fleet diff` takes it too. Or give the kubeconfig a token."
		}
		return nil, &diag.Problem{Code: "kubeconfig", Message: name + " " + err.Error(), Hint: hint}
	}
	config.UserAgent = access.UserAgent
	return config, nil
}

func (id Identity) connect(config *rest.Config) (*cluster.Client, error) {
	if id.User != "" {
		config = rest.CopyConfig(config)
		config.Impersonate = rest.ImpersonationConfig{UserName: id.User, Groups: strings.FieldsFunc(id.Groups, func(r rune) bool { return r == '\n' })}
	}
	return cluster.New(config)
}

// DryRun says what an assignment would do to a cluster. Reader is the management cluster.
func DryRun(ctx context.Context, reader client.Reader, access Access, m member.Member, a *Assignment) *outcome.Result {
	secret, err := m.ReadSecret(ctx, reader)
	if err != nil {
		return outcome.Refusal(nil, diag.From(err).WithHint("A preview asks each cluster itself, so it needs their kubeconfigs."))
	}
	config, unusable := restConfig(m, secret, access)
	if unusable != nil {
		return outcome.Refusal(nil, *unusable)
	}
	target, err := a.Identity.connect(config)
	if err != nil {
		return outcome.Refusal(nil, diag.From(err))
	}
	defer target.Close()
	alone := []*Assignment{a}
	c := &Cluster{management: management.NewReader(reader, m), Winners: settle(alone, nil, Neighbours{}), Neighbours: Neighbours{Ready: map[string]bool{}}}
	// It shows what follows once the add-ons of other sets are there.
	for _, source := range a.Sources {
		for _, name := range source.DependsOn {
			c.Neighbours.Ready[name] = true
		}
	}
	c.Neighbours.ReadyWide = c.Neighbours.Ready
	job := newWorker(c, m, alone).job
	job.Options.DryRun = true
	job.Options.WaitReady = false
	// One pass says all that a dry run can, and one cluster that is down must not hold up the answer.
	return pipeline.New(target, job).Pass(ctx)
}
