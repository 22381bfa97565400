package hub

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/revision"
)

const (
	// How many sets, and how many clusters, are worked on at once.
	SetWorkers, ClusterWorkers = 4, 16
	// WritesAtOnce bounds the writes to one set's bindings.
	WritesAtOnce = 16
	// SourceTimeout bounds the fetching and rendering of one revision.
	SourceTimeout = 3 * time.Minute
)

// ErrBehind says that the cache does not know enough yet.
var ErrBehind = errors.New("the cache is behind")

// Reconciler returns when to come again, or 0.
type Reconciler func(context.Context, types.NamespacedName) (time.Duration, error)

// Reconcile implements reconcile.Reconciler. A stale cache and a stop of the controller put no error in the log.
func (r Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	after, err := r(quietOnceEnded(ctx), request.NamespacedName)
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil
	case errors.Is(err, ErrBehind) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: after}, nil
}

func (h *Hub) Controller(name string, workers int) *builder.Builder {
	return builder.ControllerManagedBy(h.Manager).Named(name).WithOptions(controller.Options{MaxConcurrentReconciles: workers})
}

// WatchSources follows the metadata of ConfigMaps and Secrets.
func WatchSources(b *builder.Builder, requests func(context.Context, revision.Reference, client.Object) []reconcile.Request) {
	for _, kind := range []string{"ConfigMap", "Secret"} {
		b.Watches(partial(kind), handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) []reconcile.Request {
			return requests(ctx, revision.Reference{Kind: kind, Name: o.GetName()}, o)
		}))
	}
}

func Request(namespace, name string) []reconcile.Request {
	return []reconcile.Request{{NamespacedName: types.NamespacedName{Namespace: namespace, Name: name}}}
}

// Itself requests what has the name of a changed object.
func Itself(_ context.Context, o client.Object) []reconcile.Request {
	return Request(o.GetNamespace(), o.GetName())
}

// States holds what is kept between reconciles. A value belongs to the reconcile of its key.
type States[T any] struct{ values sync.Map }

// Get makes a zero value if there is none.
func (s *States[T]) Get(key types.NamespacedName) *T {
	value, _ := s.values.LoadOrStore(key, new(T))
	return value.(*T)
}

func (s *States[T]) Drop(key types.NamespacedName) { s.values.Delete(key) }

// Tasks owns the goroutines that outlive a reconcile. The Lease is given up only when they have ended.
type Tasks struct {
	ctx     context.Context
	stop    context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

func (t *Tasks) Start(ctx context.Context) error {
	<-ctx.Done()
	t.mu.Lock()
	t.stop()
	t.mu.Unlock()
	t.running.Wait()
	return nil
}

// Go starts do, unless the controller is stopping, and returns what stops it.
func (t *Tasks) Go(do func(context.Context)) context.CancelFunc {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, cancel := context.WithCancel(t.ctx)
	if ctx.Err() == nil {
		t.running.Go(func() {
			defer cancel()
			do(quietOnceEnded(ctx))
		})
	}
	return cancel
}

// ReadSources runs read within SourceTimeout, and makes an error of a panic.
func ReadSources[T any](ctx context.Context, read func(context.Context) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, SourceTimeout)
	defer cancel()
	crash := parallel.Catch(func() { result, err = read(ctx) })
	if crash != nil {
		err = fmt.Errorf("reading the sources crashed: %w", crash)
	}
	return result, err
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Waker is a source through which a task asks for a reconcile.
type Waker struct{ queue queue }

// Start implements source.Source. It is called before the first reconcile, and so before any task.
func (w *Waker) Start(_ context.Context, q queue) error {
	w.queue = q
	return nil
}

func (w *Waker) Wake(key types.NamespacedName) { w.queue.Add(reconcile.Request{NamespacedName: key}) }

// debug is the verbosity that --log-level=debug shows.
const debug = 4

// quietSink logs an error as a debug message while errors are expected. client-go logs
// each response that is cut short, although its caller gets the error too.
type quietSink struct {
	logr.LogSink
	expected func() bool
}

func (q quietSink) Error(err error, message string, values ...any) {
	if !q.expected() {
		q.LogSink.Error(err, message, values...)
	} else if q.Enabled(debug) {
		q.Info(debug, message, append([]any{"err", err}, values...)...)
	}
}

func (q quietSink) WithValues(values ...any) logr.LogSink {
	return quietSink{q.LogSink.WithValues(values...), q.expected}
}

func (q quietSink) WithName(name string) logr.LogSink {
	return quietSink{q.LogSink.WithName(name), q.expected}
}

// Quiet returns a context whose logger takes errors for debug messages while they are expected.
func Quiet(ctx context.Context, expected func() bool) context.Context {
	logger := log.FromContext(ctx)
	if sink := logger.GetSink(); sink != nil {
		logger = logger.WithSink(quietSink{sink, expected})
	}
	return log.IntoContext(ctx, logger)
}

func quietOnceEnded(ctx context.Context) context.Context {
	return Quiet(ctx, func() bool { return ctx.Err() != nil })
}

// Beat writes a heartbeat. One that fails is soon tried again, however long the management cluster has been away.
func (h *Hub) Beat(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, conditions.BeatInterval)
	defer cancel()
	err := write(ctx)
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		log.FromContext(ctx).Error(err, "renewing a heartbeat")
		return nil
	}
	return err
}
