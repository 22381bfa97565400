// Package cluster does all I/O with a target cluster, and says what its errors mean.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"garboard.dev/garboard/internal/object"
)

const (
	// InFlight bounds the requests under way. It replaces client-go's rate
	// limit; an overloaded server says so itself, with 429.
	InFlight = 64
	// requestTimeout is just above the server's own limit for a write, so that
	// a slow webhook is reported by the server, which knows its name.
	requestTimeout = 36 * time.Second
)

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	host      string
	rest      *rest.RESTClient
	discovery *discovery.DiscoveryClient
	dialer    *connrotation.Dialer
	slots     chan struct{}
	timeout   time.Duration

	// unaggregated says that the server was last seen to lack aggregated discovery, as those before 1.30 may.
	unaggregated atomic.Bool
	// version is the last answer of Version, or nil.
	version atomic.Pointer[string]
}

// New makes a client. It sends nothing, so the server need not exist yet.
func New(config *rest.Config) (*Client, error) {
	return newClient(config, rest.TransportFor)
}

// NewLasting makes a client that takes up renewed credentials, and returns its transport too.
func NewLasting(config *rest.Config, reread Reread) (*Client, *Renewing, error) {
	var renewing *Renewing
	c, err := newClient(config, func(config *rest.Config) (_ http.RoundTripper, err error) {
		renewing, err = newRenewing(config, reread)
		return renewing, err
	})
	return c, renewing, err
}

func newClient(config *rest.Config, transportFor func(*rest.Config) (http.RoundTripper, error)) (*Client, error) {
	c := &Client{host: config.Host, slots: make(chan struct{}, InFlight), timeout: cmp.Or(config.Timeout, requestTimeout)}
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Timeout = 0
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	c.dialer = connrotation.NewDialer(config.Dial)
	config.Dial = c.dialer.DialContext

	transport, err := transportFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the credentials for %s: %w", c.host, err)
	}
	transport = noRetryUncached{transport}
	if config.ExecProvider != nil {
		transport = cancelable{transport}
	}
	c.rest, err = rest.UnversionedRESTClientForConfigAndClient(config, &http.Client{Transport: transport})
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", c.host, err)
	}
	c.discovery = discovery.NewDiscoveryClient(c.rest)
	return c, nil
}

// Host returns the server's address.
func (c *Client) Host() string { return c.host }

// Close ends every connection.
func (c *Client) Close() { c.dialer.CloseAll() }

// bounded runs one exchange under the in-flight limit and a time limit.
func (c *Client) bounded(ctx context.Context, limit time.Duration, exchange func(context.Context) error) error {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := exchange(limited)
	if err != nil && ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
		// HTTP/2 would go on using a connection whose other end is gone.
		c.dialer.CloseAll()
		return fmt.Errorf("no answer within %s", limit)
	}
	return err
}

// answer is a successful response.
type answer struct {
	body     []byte
	status   int
	warnings []string
}

func (c *Client) do(ctx context.Context, request *rest.Request) (answer, error) {
	var a answer
	err := c.bounded(ctx, c.timeout, func(ctx context.Context) error {
		result := request.Do(ctx).StatusCode(&a.status)
		for _, warning := range result.Warnings() {
			a.warnings = append(a.warnings, warning.Text)
		}
		a.body, _ = result.Raw()
		return result.Error()
	})
	return a, err
}

func (c *Client) request(verb string, resource object.Resource, namespace, name string) *rest.Request {
	path := []string{"/apis", resource.Group, resource.Version}
	if resource.Group == "" {
		path = []string{"/api", resource.Version}
	}
	if namespace != "" {
		path = append(path, "namespaces", namespace)
	}
	return c.rest.Verb(verb).AbsPath(append(path, resource.Plural, name)...)
}

// cancelable returns when a request's context ends even if the transport does
// not: client-go runs a credential plugin with no regard for it.
type cancelable struct{ next http.RoundTripper }

func (a cancelable) RoundTrip(request *http.Request) (*http.Response, error) {
	type result struct {
		response *http.Response
		err      error
	}
	done := make(chan result, 1)
	go func() {
		response, err := a.next.RoundTrip(request) //nolint:bodyclose // The caller closes it, or the ended context does.
		done <- result{response, err}
	}()
	select {
	case r := <-done:
		return r.response, r.err
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}
