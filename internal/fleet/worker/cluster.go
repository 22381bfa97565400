package worker

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fleet/hub"
	"garboard.dev/garboard/internal/keeper"
	"garboard.dev/garboard/internal/management"
	"garboard.dev/garboard/internal/member"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
)

// Pool starts the workers of all clusters.
type Pool struct {
	hub    *hub.Hub
	wake   func(types.NamespacedName)
	senior func(context.Context, member.Member, string) string
	starts startLimiter
}

// NewPool takes what asks for a reconcile of a cluster, and what names the member that keeps the cluster with a UID, if that is not m.
func NewPool(h *hub.Hub, wake func(types.NamespacedName), senior func(ctx context.Context, m member.Member, uid string) string) *Pool {
	return &Pool{hub: h, wake: wake, senior: senior, starts: startLimiter{semaphore.NewWeighted(int64(startsPerCore * runtime.GOMAXPROCS(0))), parallel.Busy}}
}

// Cluster is what runs for one cluster. Its workers do all that may be slow, so that a dead cluster delays no other.
type Cluster struct {
	// Unusable is set if the cluster's kubeconfig or facts are.
	Unusable *diag.Problem
	// Winners says whose each add-on is.
	Winners map[string]*Assignment
	// Neighbours must be set before each Assign.
	Neighbours Neighbours
	// FirstBound is when it was first seen with a binding.
	FirstBound time.Time

	// version is that of the Secret and the facts that gave config.
	version string
	config  *rest.Config
	// registered is when the cluster could first be asked.
	registered time.Time

	// management reads for the entry whose UID is managementOf.
	management   *management.Reader
	managementOf types.UID

	assignments []*Assignment
	// owners is what the cluster's inventories last said.
	owners   map[string]string
	workers  map[Identity]*worker
	stopping []*worker
	uid      atomic.Value
	counter  counter
}

// UID is that of kube-system. It is empty until the cluster has answered.
func (c *Cluster) UID() string {
	uid, _ := c.uid.Load().(string)
	return uid
}

func (c *Cluster) Idle() bool { return len(c.workers) == 0 }

// Current returns an owner's assignment, or nil.
func (c *Cluster) Current(owner string) *Assignment {
	if i := slices.IndexFunc(c.assignments, func(a *Assignment) bool { return a.Owner == owner }); i >= 0 {
		return c.assignments[i]
	}
	return nil
}

// OwnerOf names the owner of an add-on that is assigned, or has been deleted.
func (c *Cluster) OwnerOf(addon string) string {
	if winner := c.Winners[addon]; winner != nil {
		return winner.Owner
	}
	// One that a single pass has deleted was in no report's inventories.
	for _, a := range c.assignments {
		if a.Retire != nil && !a.Retire.Orphan && (c.owners[addon] == a.Owner || c.owners[addon] == "") {
			return a.Owner
		}
	}
	return c.owners[addon]
}

// ReportedAt is when the last report on an assignment came. There must be one.
func (c *Cluster) ReportedAt(a *Assignment) time.Time {
	w := c.workers[a.Identity]
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastAt
}

// Progress returns the last report on an assignment, and whether its worker has reached the cluster.
// The report is nil if there is none yet, or if the assignment is not being worked on.
func (c *Cluster) Progress(a *Assignment) (_ *keeper.Report, connected bool) {
	if !slices.Contains(c.assignments, a) {
		return nil, false
	}
	w := c.workers[a.Identity]
	return w.last.Load(), w.connected.Load()
}

// TakeNews returns the objects that were repaired or pruned since the last call.
func (c *Cluster) TakeNews() (news []outcome.Object) {
	for _, w := range slices.AppendSeq(slices.Clone(c.stopping), maps.Values(c.workers)) {
		w.mu.Lock()
		news = append(news, w.news...)
		w.news = nil
		w.mu.Unlock()
	}
	return news
}

// ReadKubeconfig follows a cluster's Secret, and asks the server for it only when it has changed.
func (p *Pool) ReadKubeconfig(ctx context.Context, c *Cluster, m member.Member) error {
	cached, err := p.hub.Metadata(ctx, "Secret", m.Namespace, m.Secret)
	version := fmt.Sprint(m.Secret, "@", cached.ResourceVersion, m.Facts)
	if err != nil || version == c.version {
		return err
	}
	secret, err := m.ReadSecret(ctx, p.hub.Live)
	if err != nil {
		return err
	}
	c.registered = m.Created
	if secret.CreationTimestamp.After(m.Created) {
		c.registered = secret.CreationTimestamp.Time
	}
	c.version = version
	c.config, c.Unusable = restConfig(m, secret, Access{UserAgent: p.hub.UserAgent, Plugins: p.hub.Plugins})
	return nil
}

// Connect returns a client with the kubeconfig's own identity, for a cluster that has no workers. The caller closes it.
func (p *Pool) Connect(ctx context.Context, m member.Member) (*cluster.Client, error) {
	m.Facts = nil // Nothing is rendered, so a faulty one does not matter.
	c := &Cluster{}
	if err := p.ReadKubeconfig(ctx, c, m); err != nil {
		return nil, err
	}
	if c.Unusable != nil {
		return nil, c.Unusable
	}
	return cluster.New(c.config)
}

// Assign makes a cluster's workers match the assignments. One whose job is the same goes on undisturbed.
func (p *Pool) Assign(ctx context.Context, c *Cluster, m member.Member, assignments []*Assignment) {
	if c.workers == nil {
		c.workers = map[Identity]*worker{}
		c.owners = map[string]string{}
	}
	for _, w := range c.workers {
		if r := w.last.Load(); r != nil {
			maps.Copy(c.owners, r.Owners)
		}
	}
	assignments = wideFirst(assignments)
	c.assignments = assignments
	c.Winners = settle(assignments, c.owners, c.Neighbours)
	byIdentity := map[Identity][]*Assignment{}
	for _, a := range assignments {
		byIdentity[a.Identity] = append(byIdentity[a.Identity], a)
	}
	edition := p.followManagement(ctx, c, m)
	wanted := map[Identity]*worker{}
	for id, group := range byIdentity {
		wanted[id] = newWorker(c, m, group)
		wanted[id].key += fmt.Sprint(c.version, p.senior(ctx, m, c.UID()), " ", edition)
	}
	c.stopping = slices.DeleteFunc(c.stopping, (*worker).ended)
	for id, old := range c.workers {
		next := wanted[id]
		if next != nil && next.key == old.key && !old.waitsNeedlessly(next) {
			delete(wanted, id)
			continue
		}
		old.stop()
		c.stopping = append(c.stopping, old)
		delete(c.workers, id)
		if next != nil {
			next.keeper = old.keeper
		}
	}
	for id, w := range wanted {
		c.workers[id] = w
		p.start(c, m, id, w)
	}
}
