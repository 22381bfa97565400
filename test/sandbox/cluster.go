// Package sandbox runs real Kubernetes control planes on loopback, for tests, the
// demo and the benchmark. A cluster has no nodes, so no pod ever runs.
//
// Tests call [Shared], [New] or [Unstarted]. Programs call [Prepare] and then
// [Cluster.Start].
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"sync"

	"k8s.io/client-go/kubernetes"
)

// Options describes a cluster. The zero value is the newest Kubernetes with no
// controllers and no audit log.
type Options struct {
	// Assets is a folder with etcd, kube-apiserver and kube-controller-manager.
	// The default is what [Assets] returns.
	Assets string
	// ServiceRange is one CIDR, or two with a comma for dual-stack. The default
	// is 10.96.0.0/16. Old servers refuse an IPv6 range wider than /108.
	ServiceRange string
	// NodePortRange defaults to 30000-32767.
	NodePortRange string
	// Controllers are names for kube-controller-manager's --controllers flag.
	// The short names ("namespace", "garbagecollector") work on every version.
	Controllers []string
	// Audit records requests for [Cluster.RequestsSince].
	Audit bool
}

// Cluster is one control plane. Its methods are safe for concurrent use.
type Cluster struct {
	opts        Options
	dir         *workDir
	kubectl     string
	port        int
	releasePort func()
	creds       *credentials
	client      kubernetes.Interface // the sandbox's own, which the audit log leaves out
	egress      *egress

	mu          sync.Mutex
	etcd        *process
	apiServer   *process
	controllers *process
	minor       int
	stopped     bool
}

// Prepare makes a cluster's address, certificates and kubeconfig, and starts no
// server: until [Cluster.Start], connections are refused. The caller must call
// [Cluster.Stop].
func Prepare(ctx context.Context, opts Options) (*Cluster, error) {
	opts.ServiceRange = cmp.Or(opts.ServiceRange, "10.96.0.0/16")
	opts.NodePortRange = cmp.Or(opts.NodePortRange, "30000-32767")
	c := &Cluster{opts: opts}
	if err := c.prepare(ctx); err != nil {
		c.Stop()
		return nil, fmt.Errorf("preparing the sandbox: %w", err)
	}
	return c, nil
}

func (c *Cluster) prepare(ctx context.Context) (err error) {
	if c.opts.Assets, c.kubectl, err = findPrograms(ctx, c.opts.Assets); err != nil {
		return err
	}
	if c.dir, err = newWorkDir(); err != nil {
		return err
	}
	if c.port, c.releasePort, err = reservePort(); err != nil {
		return fmt.Errorf("reserving a port: %w", err)
	}
	if c.creds, err = newCredentials(); err != nil {
		return err
	}
	if err = c.writeServerFiles(); err != nil {
		return err
	}
	if c.client, err = kubernetes.NewForConfig(c.restConfig(c.creds.systemToken)); err != nil {
		return err
	}
	c.egress, err = listenEgress(ctx, c.path(egressSocket), c.client)
	return err
}

// Stop kills every server and removes the cluster's files. A second call does nothing.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	c.stopped = true
	c.controllers.kill()
	c.apiServer.kill()
	c.etcd.kill()
	if c.egress != nil {
		c.egress.close()
	}
	if c.releasePort != nil {
		c.releasePort()
	}
	if c.dir != nil {
		c.dir.remove()
	}
}

// URL is the API server's address. It stays the same across restarts.
func (c *Cluster) URL() string {
	return "https://" + net.JoinHostPort(loopback, strconv.Itoa(c.port))
}

// Minor is the server's minor version, such as 24, or 0 before the first start.
func (c *Cluster) Minor() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.minor
}

const loopback = "127.0.0.1"

func (c *Cluster) path(name string) string {
	return filepath.Join(c.dir.path, name)
}
