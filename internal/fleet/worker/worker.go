package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"garboard.dev/garboard/internal/addon"
	"garboard.dev/garboard/internal/apierror"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/keeper"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/pipeline"
)

const (
	// A transient state gets into a status only once it has lasted for minTransient.
	minTransient = time.Second
	// downInterval is how often the status follows the last error of a cluster that is down.
	downInterval = time.Minute
)

// worker is one keeper at one job.
type worker struct {
	key string
	job pipeline.Job
	// The job is made of these.
	sources  []addon.Source
	settings addon.Settings
	winners  map[string]*Assignment

	keeper *keeper.Keeper
	stop   context.CancelFunc
	done   chan struct{}
	// connected is set before the first write.
	connected atomic.Bool
	last      atomic.Pointer[keeper.Report]

	mu                     sync.Mutex
	lastAt, transientSince time.Time
	// news holds the objects that were repaired or pruned, and pruned those of the latter that the last report had.
	news   []outcome.Object
	pruned map[object.ID]bool
	// awaiting has the add-on of each object that waits for the cluster's turn. No inventory may know of it yet.
	awaiting map[object.ID]string
}

// waitsNeedlessly reports whether an add-on waits only because of OnlyAdds, which the next worker would not have.
func (w *worker) waitsNeedlessly(next *worker) bool {
	last := w.last.Load()
	return last != nil && slices.ContainsFunc(last.Held, func(o outcome.Object) bool {
		return o.Cause.Code == diag.Turn && w.job.Options.Policies[o.Addon].OnlyAdds && !next.job.Options.Policies[o.Addon].OnlyAdds
	})
}

func (p *Pool) start(c *Cluster, m member.Member, id Identity, w *worker) {
	earlier := slices.Clone(c.stopping)
	config := c.config
	eagerUntil := c.registered.Add(keeper.Eagerness)
	w.stop = p.hub.Tasks.Go(func(ctx context.Context) {
		defer close(w.done)
		for _, old := range earlier {
			<-old.done // It may still be writing its inventories.
		}
		slot := p.starts.acquire(ctx, weightOf(w.sources))
		if slot == nil {
			return
		}
		defer slot.release()
		report := func(r keeper.Report) {
			slot.passed(r.Gated)
			news := w.note(r)
			if news {
				p.wake(m.NamespacedName)
			}
		}
		own, err := cluster.New(config)
		acting := own
		if err == nil && id.User != "" {
			acting, err = id.connect(config)
		}
		if err != nil {
			report(keeper.Report{Gated: true, Result: outcome.Refusal(nil, diag.From(err))})
			return
		}
		defer own.Close()
		defer acting.Close()
		w.job.Admit = func(ctx context.Context) error { return p.admit(ctx, c, m, own) }
		w.job.Connected = sync.OnceFunc(func() {
			w.connected.Store(true)
			slot.connected()
			p.wake(m.NamespacedName)
		})
		w.keeper.Client = acting
		w.keeper.EagerUntil = eagerUntil
		w.keeper.Backstop = p.hub.Backstop
		// What goes wrong with a cluster is told in its bindings.
		w.keep(hub.Quiet(ctx, func() bool { return true }), report)
	})
}

// admit keeps two entries for one cluster from undoing each other's work. It asks with the kubeconfig's own identity.
func (p *Pool) admit(ctx context.Context, c *Cluster, m member.Member, own *cluster.Client) error {
	namespaces := object.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, Plural: "namespaces"}
	system, err := own.Get(ctx, namespaces, object.Namespace.ID("", "kube-system"), cluster.Metadata)
	switch {
	case apierror.Is(err, apierror.Forbidden):
		return nil // With so few rights, this cluster cannot be told from another.
	case err != nil:
		return err
	case system == nil:
		return errors.New("it has no kube-system yet")
	}
	c.uid.Store(string(system.UID))
	if senior := p.senior(ctx, m, string(system.UID)); senior != "" {
		return &diag.Problem{
			Code:    diag.Refused,
			Message: fmt.Sprintf("it is the same cluster as %s, which is older and keeps it", senior), Hint: "Remove one of the two entries.",
		}
	}
	return nil
}

// note takes a report, and says whether it is news.
func (w *worker) note(r keeper.Report) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.news = append(w.news, r.Repairs...)
	pruned := map[object.ID]bool{}
	for _, o := range r.Objects {
		if o.Action == outcome.Pruned {
			pruned[o.ID] = true
			if !w.pruned[o.ID] {
				w.news = append(w.news, o)
			}
		}
	}
	w.pruned = pruned
	w.noteAwaiting(r)
	now := time.Now()
	if !r.Transient || r.Done {
		w.transientSince = time.Time{}
	} else if w.transientSince.IsZero() {
		w.transientSince = now
	}
	last := w.last.Load()
	stillDown := r.Gated && last != nil && last.Gated && last.Done == r.Done && last.Forbidden == r.Forbidden && now.Sub(w.lastAt) < downInterval
	if stillDown || now.Sub(w.transientSince) < minTransient {
		return len(w.news) > 0
	}
	r.Result = new(*r.Result)
	w.last.Store(&r)
	w.lastAt = now
	return true
}

// noteAwaiting runs on the keeper's goroutine, as all use of the Loader must.
func (w *worker) noteAwaiting(r keeper.Report) {
	w.awaiting = nil
	for _, held := range r.Held {
		if held.Cause.Code != diag.Turn {
			continue
		}
		if w.awaiting == nil {
			w.awaiting = map[object.ID]string{}
		}
		for _, m := range w.job.Loader.Known().Manifests {
			if m.Addon == held.Addon {
				w.awaiting[m.NamespacedID()] = m.Addon
			}
		}
	}
}

func (w *worker) ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}
