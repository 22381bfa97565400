package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"garboard.dev/garboard/internal/diag"
)

// web is the HTTPS client of one attempt. Its rules are in the transport, so
// that they hold for redirects and for a registry's token service too.
type web struct {
	network
	base *http.Transport
	// logins are by host and port. No other host gets them.
	logins map[string]login
	// received counts all bodies against limit.
	received, limit int64
}

func newWeb(n network, limit int64) *web {
	return &web{network: n, limit: limit, logins: map[string]login{}, base: &http.Transport{
		Proxy:             n.proxy,
		DialContext:       n.dial,
		TLSClientConfig:   &tls.Config{RootCAs: n.roots},
		ForceAttemptHTTP2: true,
		// Some servers call an archive gzip-encoded, and decoding would change its checksum.
		DisableCompression: true,
	}}
}

func (w *web) client() *http.Client {
	return &http.Client{Transport: w, CheckRedirect: func(req *http.Request, via []*http.Request) error {
		if len(via) >= maxRedirects {
			return &diag.Problem{Message: "the server redirects without end", Hint: reportHint}
		}
		// net/http would pass on the query as Referer, and credentials to a subdomain or another port.
		req.Header.Del("Referer")
		if hostOf(req.URL) != hostOf(via[0].URL) {
			req.Header.Del("Authorization")
		}
		return nil
	}}
}

func (w *web) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != "https" {
		return nil, &diag.Problem{Message: "the server points to " + label(req.URL.String()) + ", which is not HTTPS", Hint: reportHint}
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", strings.TrimSpace(req.UserAgent()+" garboard"))
	switch l := w.logins[hostOf(req.URL)]; {
	case req.Header.Get("Authorization") != "":
		// A registry's token stays, though a Helm repository on its host has a login.
	case l.token != "":
		req.Header.Set("Authorization", "Bearer "+l.token)
	case l.from != "":
		req.SetBasicAuth(l.user, l.password)
	}
	resp, err := w.base.RoundTrip(req)
	if err != nil {
		return nil, w.unreachable(err)
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{w.meter(resp.Body), resp.Body}
	return resp, nil
}

// do returns a response with status 200.
func (w *web) do(ctx context.Context, method string, u *url.URL, body io.Reader, header http.Header) (*http.Response, error) {
	bare := *u
	bare.User = nil
	req, err := http.NewRequestWithContext(ctx, method, bare.String(), body)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, header)
	resp, err := w.client().Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp, nil
	}
	_ = resp.Body.Close()
	host := hostOf(resp.Request.URL)
	if ask := w.logins[host].ask; ask != nil && resp.StatusCode == http.StatusUnauthorized && body == nil {
		if l, found := ask(ctx); found {
			w.logins[host] = l
			return w.do(ctx, method, u, nil, header)
		}
	}
	return nil, badStatus(resp.StatusCode, w.logins[host])
}

// meter counts what is read from the network, and takes any error for a cut connection.
func (w *web) meter(r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		w.received += int64(n)
		if w.received > w.limit {
			return 0, tooLarge("the download", w.limit)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return n, cutShort(err)
		}
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// hostOf returns the host with its port, unless that is the default.
func hostOf(u *url.URL) string { return strings.TrimSuffix(strings.ToLower(u.Host), ":443") }

// parseHTTPS never quotes the address, which url.Parse's error does.
func parseHTTPS(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return nil, &diag.Problem{Message: "this is not a valid https:// address", Hint: "Correct it. Plain HTTP is not supported."}
	}
	if _, set := u.User.Password(); set {
		return nil, &diag.Problem{Message: "the address holds a password", Hint: "Remove it, and give the login as credentials: on the command line, in ~/.netrc."}
	}
	return u, nil
}

const (
	maxRedirects = 10
	dialTimeout  = 30 * time.Second
	stallTimeout = time.Minute
)

// network is how servers are reached. Every connection comes from its dial, so
// its checks hold wherever a redirect, a token realm or an index points.
type network struct {
	proxy func(*http.Request) (*url.URL, error)
	// roots is nil for the system's.
	roots           *x509.CertPool
	authorityAdvice string
	// checkName and checkAddress, if set, judge HOST:PORT before and after it is resolved.
	checkName, checkAddress func(string) error
}

// dial returns a connection that fails when it stalls. A deadline for the
// whole download would fail a large one on a slow line.
func (n network) dial(ctx context.Context, protocol, address string) (net.Conn, error) {
	if n.checkName != nil {
		if err := n.checkName(address); err != nil {
			return nil, err
		}
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	if n.checkAddress != nil {
		// A lookup of our own could get another answer than the dialer's.
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error { return n.checkAddress(resolved) }
	}
	conn, err := dialer.DialContext(ctx, protocol, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout)) // If it is closed, Read says so.
	return c.Conn.Read(p)
}

// withAuthorities adds a PEM bundle to pool, or to the system's if that is nil.
// It reports whether the bundle holds a certificate.
func withAuthorities(pool *x509.CertPool, bundle []byte) (*x509.CertPool, bool) {
	if pool == nil {
		system, _ := x509.SystemCertPool()
		pool = cmp.Or(system, x509.NewCertPool())
	}
	return pool, pool.AppendCertsFromPEM(bundle)
}
