package sandbox

import (
	"bufio"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// Serve answers the API server's calls to a Service, on any of its ports, with
// handler until the test ends. It returns the caBundle for the webhook
// configuration or APIService, which is [Cluster.CA].
//
// The Service may be created before or after, but calls arrive only while it
// exists with a cluster IP. Calls to a Service that nobody serves are refused at once.
func (c *Cluster) Serve(t testing.TB, namespace, service string, handler http.Handler) (caBundle []byte) {
	t.Helper()
	pair, err := c.creds.server(service + "." + namespace + ".svc")
	if err != nil {
		t.Fatal(err)
	}
	name := types.NamespacedName{Namespace: namespace, Name: service}
	if !c.egress.add(name, serveTLS(t, pair.certificate(), handler).Listener.Addr().String()) {
		t.Fatalf("Service %s is already served", name)
	}
	t.Cleanup(func() { c.egress.remove(name) })
	return c.CA()
}

// egress is the HTTP CONNECT proxy through which the API server makes all its
// calls. Service addresses are not on this host, so it must never dial one itself.
type egress struct {
	client kubernetes.Interface
	cancel context.CancelFunc
	work   sync.WaitGroup

	mu     sync.Mutex
	routes map[types.NamespacedName]string // to a loopback host:port
}

func listenEgress(ctx context.Context, socket string, client kubernetes.Interface) (*egress, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	// The proxy lives as long as the cluster, not as long as the call that prepares it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	e := &egress{client: client, cancel: cancel, routes: map[types.NamespacedName]string{}}
	e.work.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			e.work.Go(func() { e.tunnel(ctx, conn) })
		}
	})
	return e, nil
}

func (e *egress) close() {
	e.cancel()
	e.work.Wait()
}

func (e *egress) add(service types.NamespacedName, backend string) (added bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, taken := e.routes[service]; taken {
		return false
	}
	e.routes[service] = backend
	return true
}

func (e *egress) remove(service types.NamespacedName) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.routes, service)
}

// The status text ends up in the API server's error, as on a real cluster.
const refusal = "HTTP/1.1 503 connection refused\r\nContent-Length: 0\r\n\r\n"

func (e *egress) tunnel(ctx context.Context, caller net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = caller.Close() })

	fromCaller := bufio.NewReader(caller)
	request, err := http.ReadRequest(fromCaller)
	if err != nil {
		return
	}
	address, ok := e.resolve(ctx, request.URL.Host)
	var backend net.Conn
	if ok {
		backend, err = new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if !ok || err != nil {
		_, _ = io.WriteString(caller, refusal)
		return
	}
	context.AfterFunc(ctx, func() { _ = backend.Close() })
	if _, err := io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	e.work.Go(func() {
		defer hangUp()
		_, _ = io.Copy(backend, fromCaller)
	})
	_, _ = io.Copy(caller, backend)
}

// resolve maps the host:port that the API server asks for to a loopback address.
func (e *egress) resolve(ctx context.Context, wanted string) (address string, ok bool) {
	host, port, err := net.SplitHostPort(wanted)
	switch {
	case err != nil:
		return "", false
	case host == "localhost":
		return net.JoinHostPort(loopback, port), true
	case net.ParseIP(host).IsLoopback():
		return wanted, true
	}
	e.mu.Lock()
	routes := maps.Clone(e.routes)
	e.mu.Unlock()
	// Ask each time: a Service's address is unknown until it is created, and
	// changes when it is created again.
	for name, backend := range routes {
		service, err := e.client.CoreV1().Services(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if err == nil && slices.Contains(service.Spec.ClusterIPs, host) {
			return backend, true
		}
	}
	return "", false
}
