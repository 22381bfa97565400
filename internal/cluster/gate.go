package cluster

import (
	"context"
	"errors"
	"net/http/httptrace"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Probe asks once whether the server is ready. A server that listens but is
// not ready gives wrong answers: missing kinds, and refusals from an
// authoriser that has not loaded its roles.
func (c *Client) Probe(ctx context.Context, limit time.Duration) error {
	return c.bounded(ctx, limit, func(ctx context.Context) error {
		err := c.rest.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
		switch {
		case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
			return nil // Some proxies and roles hide the path. Discovery comes next, and decides.
		case apierrors.IsInternalError(err) && strings.Contains(err.Error(), "[-]etcd"):
			return errors.New("it is up, but cannot reach etcd")
		case apierrors.IsInternalError(err) && strings.Contains(err.Error(), "[+]"):
			return errors.New("it is up, but not ready yet")
		}
		return err
	})
}

// Ready asks as Probe does, and waits as long as for any other answer: a slow server is not a restarting one.
func (c *Client) Ready(ctx context.Context) bool { return c.Probe(ctx, c.timeout) == nil }

// Warm opens the connection, so that the handshake can overlap with other work. It sends nothing over
// HTTP/2; over HTTP/1.1 a probe may get out, and the connection is not kept.
// With a credential plugin it does nothing, because that may ask the user something.
func (c *Client) Warm(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, plugin := c.rest.Client.Transport.(cancelable); !plugin {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { cancel() }})
		c.rest.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx)
	}
}
