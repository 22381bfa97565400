package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// Start starts a prepared cluster. When it returns, the API server is ready and
// the system namespaces and the Service default/kubernetes exist.
func (c *Cluster) Start(ctx context.Context) error {
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	if len(c.opts.Controllers) == 0 {
		return nil
	}
	return c.StartControllers(ctx, c.opts.Controllers...)
}

// StartAPIServer starts the API server, on the same address and data as before
// any [Cluster.StopAPIServer], and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.apiServer.running() {
		return errors.New("the API server is already running")
	}
	// Only a new cluster is sure to get default/kubernetes: before a restart,
	// a test may have let another Service take its address.
	ready := c.serving
	if c.minor == 0 {
		ready = c.bootstrapped
	}
	if c.etcd == nil {
		if c.etcd, err = c.launch(ctx, "etcd", etcdFlags(), c.etcdListening); err != nil {
			return err
		}
	}
	c.apiServer, err = c.launch(ctx, "kube-apiserver", c.apiServerFlags(), ready)
	return err
}

// StopAPIServer kills the API server alone, as a crash would.
func (c *Cluster) StopAPIServer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apiServer.kill()
}

// StopEtcd ends etcd for good, and leaves the API server running.
func (c *Cluster) StopEtcd() { c.etcd.kill() }

// StartControllers starts kube-controller-manager with the named controllers, in
// place of any that run. If "serviceaccount" is among them, it waits for the
// ServiceAccount default/default; the others give no sign of having started.
func (c *Cluster) StartControllers(ctx context.Context, names ...string) (err error) {
	if len(names) == 0 {
		return errors.New("starting controllers: none is named")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.controllers.kill()
	c.controllers, err = c.launch(ctx, "kube-controller-manager", controllerFlags(names), func(ctx context.Context) error {
		if !slices.Contains(names, "serviceaccount") {
			return nil
		}
		_, err := c.client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	return err
}

// launch starts a server and waits for ready to return nil. The caller holds c.mu.
func (c *Cluster) launch(ctx context.Context, name string, flags []string, ready func(context.Context) error) (*process, error) {
	if c.stopped {
		return nil, fmt.Errorf("starting %s: the sandbox has been stopped", name)
	}
	p, err := startProcess(c.opts.Assets, name, c.dir.path, flags)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	if err := p.await(ctx, ready); err != nil {
		p.kill()
		return nil, fmt.Errorf("starting %s: %w; its log ends:\n%s", name, err, p.logTail())
	}
	return p, nil
}

func (c *Cluster) etcdListening(context.Context) error {
	_, err := os.Stat(c.path(etcdSocket))
	return err
}

func (c *Cluster) serving(ctx context.Context) error {
	// Without MaxRetries, client-go would obey a starting server's Retry-After of seconds.
	return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

func (c *Cluster) bootstrapped(ctx context.Context) error {
	if err := c.serving(ctx); err != nil {
		return err
	}
	core := c.client.CoreV1()
	if _, err := core.Services("default").Get(ctx, "kubernetes", metav1.GetOptions{}); err != nil {
		return err
	}
	for _, name := range []string{"kube-system", "kube-public", "kube-node-lease"} {
		if _, err := core.Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	info, err := c.client.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	v, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return err
	}
	c.minor = int(v.Minor())
	return nil
}

// etcd listens on Unix sockets in its working directory, so it competes for no
// port. Old versions insist that even a socket's name looks like host:port.
const (
	etcdSocket     = "etcd:1"
	etcdPeerSocket = "etcd:2"
)

func etcdFlags() []string {
	return []string{
		"--data-dir=etcd-data",
		"--listen-client-urls=unix://" + etcdSocket,
		"--advertise-client-urls=unix://" + etcdSocket,
		"--listen-peer-urls=unix://" + etcdPeerSocket,
		"--initial-advertise-peer-urls=unix://" + etcdPeerSocket,
		"--initial-cluster=default=unix://" + etcdPeerSocket,
		"--enable-grpc-gateway=false",
		"--unsafe-no-fsync",
		// A lone member still waits out an election before it serves.
		"--heartbeat-interval=20",
		"--election-timeout=100",
	}
}

func (c *Cluster) apiServerFlags() []string {
	flags := []string{
		"--etcd-servers=unix://" + etcdSocket,
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + strconv.Itoa(c.port),
		// Any other reconciler refuses to publish a loopback address.
		"--endpoint-reconciler-type=none",
		"--egress-selector-config-file=" + egressFile,
		"--service-cluster-ip-range=" + c.opts.ServiceRange,
		"--service-node-port-range=" + c.opts.NodePortRange,
		"--tls-cert-file=" + servingCertFile,
		"--tls-private-key-file=" + servingKeyFile,
		"--client-ca-file=" + caFile,
		"--token-auth-file=" + tokenFile,
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + accountKeyFile,
		"--service-account-signing-key-file=" + accountKeyFile,
		"--allow-privileged=true",
	}
	if c.opts.Audit {
		// To standard output, because a log file would be rotated under the reader.
		flags = append(flags, "--audit-policy-file="+auditPolicyFile, "--audit-log-path=-", "--audit-log-mode=blocking")
	}
	return flags
}

func controllerFlags(names []string) []string {
	return []string{
		"--controllers=" + strings.Join(names, ","),
		"--kubeconfig=" + systemKubeconfigFile,
		"--root-ca-file=" + caFile,
		"--service-account-private-key-file=" + accountKeyFile,
		"--leader-elect=false",
		"--secure-port=0",
		// Deleting one namespace takes a request or two for every kind.
		"--kube-api-qps=200",
		"--kube-api-burst=400",
	}
}
