package pipeline

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/discover"
	"garboard.dev/garboard/internal/lint"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
)

// Linter runs Check beside a pass, so that its requests cost no time. It may serve one run after another. A nil one finds nothing.
type Linter struct {
	Overrides discover.Overrides

	running parallel.Group
	checked *plan.Input
	found   diag.Problems
}

// start checks each whole input that differs from the last.
func (l *Linter) start(ctx context.Context, input *plan.Input, client *cluster.Client, kinds *cluster.Kinds) {
	if l == nil || len(input.Unloaded) > 0 || (l.checked != nil && input.Same(l.checked)) {
		return
	}
	l.running.Wait()
	l.checked = input
	l.found = nil
	l.running.Go(func() {
		for _, finding := range Check(ctx, input, client, kinds, l.Overrides) {
			l.found = append(l.found, finding.Problem)
		}
	})
}

// findings waits for the check that is under way.
func (l *Linter) findings() diag.Problems {
	if l == nil {
		return nil
	}
	l.running.Wait()
	return l.found
}

// Check finds what would apply cleanly but is wrong. With a nil client it is
// offline. What the cluster does not answer is left unjudged.
func Check(ctx context.Context, in *plan.Input, client *cluster.Client, kinds *cluster.Kinds, overrides discover.Overrides) []lint.Finding {
	served, known := plan.Served(plan.Offline), lint.Cluster{}
	if client != nil {
		served, known = kinds.Find, ask(ctx, client, kinds)
	}
	p, _ := in.Order(served)
	if slices.ContainsFunc(p.Steps, func(s *plan.Step) bool { return len(s.Addresses().IPs) > 0 }) {
		if ranges, err := discover.New(client, kinds, overrides).ServiceRanges(ctx); err == nil {
			known.ServiceCIDRs = ranges
		}
	}
	findings := lint.Check(p, known)
	secrets := sync.OnceValue(func() *redact.Values { return in.Secrets() })
	for i, f := range findings {
		findings[i].Problem = f.Redacted(secrets().Text)
		if p.Redactor(f.ID).Public != nil {
			findings[i].Message = f.ID.String() + " breaks the rule " + f.Rule + " (the details are not shown, because they may quote a Secret)"
			findings[i].Hint = "See `garboard check --help` for the rule."
		}
	}
	return findings
}

func ask(ctx context.Context, client *cluster.Client, kinds *cluster.Kinds) lint.Cluster {
	services := sync.OnceValue(func() []*cluster.Live {
		all, _ := client.List(ctx, cluster.Query{Resource: kinds.Of(object.Service), View: cluster.Full})
		return all
	})
	return lint.Cluster{
		Served: func(gvk schema.GroupVersionKind) (served, known bool) {
			resource, found := kinds.Nearest(gvk)
			_, down := kinds.Unknown(gvk.Group)
			return found && resource.Version == gvk.Version, !down
		},
		Exists: func(id object.ID) (exists, known bool) {
			live, err := client.Get(ctx, kinds.Of(id.Type()), id, cluster.Metadata)
			return live != nil, err == nil
		},
		Holder: func(ip netip.Addr) (object.ID, bool) {
			for _, live := range services() {
				if slices.Contains(plan.AddressesOf(live.Content).IPs, ip) {
					return object.Service.ID(live.Namespace, live.Name), true
				}
			}
			return object.ID{}, false
		},
	}
}
