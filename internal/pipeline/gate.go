package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/phrase"
)

const (
	// credentialGrace lets a booting cluster get its certificates and role bindings in place.
	credentialGrace = 30 * time.Second
	probeInterval   = 100 * time.Millisecond
	refusedInterval = 3 * time.Second
	// Most probes are short, so that a hung one does not hide a server that has
	// come up. Some are long, so that a slow link passes at all.
	shortProbe, longProbe = 2 * time.Second, 8 * time.Second
	longestDetail         = 400
)

// gate holds a pass back until the server is ready.
type gate struct {
	client      *cluster.Client
	namespace   string
	admit       func(context.Context) error
	withHistory bool

	// store and histories are read when the gate first opens, and again if store is set to nil.
	store     *inventory.Store
	histories *history.Store
	// closed says that the last try failed, and interval how long to wait before the next.
	closed       bool
	interval     time.Duration
	failures     int
	refusedSince time.Time
	// forbidden says that the server knows the identity, but denies it something.
	forbidden bool
}

// open returns the server's kinds, or why it cannot be used.
func (g *gate) open(ctx context.Context) (*cluster.Kinds, *outcome.Blocker) {
	kinds, err := g.try(ctx)
	g.closed = err != nil
	g.forbidden = apierror.Is(err, apierror.Forbidden)
	if err == nil {
		g.failures = 0
		g.refusedSince = time.Time{}
		return kinds, nil
	}
	if refusal, ok := errors.AsType[*diag.Problem](err); ok {
		g.interval = refusedInterval
		return nil, outcome.Block(*refusal)
	}
	if ctx.Err() != nil {
		err = errors.New("it has not answered")
	}
	return nil, outcome.Block(g.judge(g.client.Host(), apierror.Classify(err), time.Now()))
}

func (g *gate) try(ctx context.Context) (*cluster.Kinds, error) {
	limit := shortProbe
	if g.failures%4 == 3 {
		limit = longProbe
	}
	if err := g.client.Probe(ctx, limit); err != nil {
		return nil, err
	}
	var requests parallel.Group
	var admitErr, loadErr, historyErr error
	store, histories := g.store, g.histories
	if store == nil {
		requests.Go(func() { store, loadErr = inventory.Load(ctx, g.client, g.namespace) })
		if g.withHistory {
			requests.Go(func() { histories, historyErr = history.Load(ctx, g.client, g.namespace) })
		}
		if g.admit != nil {
			requests.Go(func() { admitErr = g.admit(ctx) })
		}
	}
	kinds, err := g.client.Discover(ctx)
	requests.Wait()
	if err := cmp.Or(err, admitErr, loadErr, historyErr); err != nil {
		return nil, err
	}
	g.store = store
	g.histories = histories
	return kinds, nil
}

func (g *gate) judge(host string, fault apierror.Fault, now time.Time) diag.Problem {
	g.failures++
	// A server that is long in coming is asked less often, and a busy one is obeyed.
	g.interval = min(probeInterval+time.Duration(g.failures)*5*time.Millisecond, 3*probeInterval)
	if fault.Class == apierror.Busy {
		g.interval = 5 * probeInterval
	}
	problem := diag.Needs(diag.Transient, diag.APIServer, "the API server at "+host)
	problem.Detail = phrase.Sentence("last try: " + phrase.Shorten(fault.Message, longestDetail))
	switch fault.Class {
	case apierror.Credentials:
		problem.Hint = fault.CredentialsHint()
	case apierror.Forbidden:
		problem.Hint = "Garboard keeps its inventories in ConfigMaps."
		problem.Remedy = diag.Remedy{Kind: diag.MoveInventory, Or: "allow this identity to list, create and update them"}
	default:
		g.refusedSince = time.Time{}
		return problem.WithRemedy(diag.Remedy{Kind: diag.RaiseTimeout, Or: "check the address and that the server is starting"})
	}
	g.refusedSince = cmp.Or(g.refusedSince, now)
	if now.Sub(g.refusedSince) >= credentialGrace {
		message := fmt.Sprintf("no access to %s after %s: %s", host, credentialGrace, fault.Message)
		return diag.Problem{Code: fault.Class.Code(), Message: message, Hint: problem.Hint, Remedy: problem.Remedy}
	}
	problem.Detail += fmt.Sprintf(" That is an error only after %s, since the cluster may be booting.", credentialGrace)
	return problem
}
