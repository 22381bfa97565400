// Package remote runs real servers for remote sources on 127.0.0.1: files, a
// Helm repository, git and an OCI registry. Each lasts until its test ends.
package remote

import (
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// The login that a server takes after RequireLogin. Token is a bearer token.
const (
	User     = "reader"
	Password = "right-password-4f9c"
	Token    = "right-token-7b1e"
)

// Server is what all the HTTPS servers share. They have one certificate.
type Server struct {
	// URL is https://HOST, and Host is 127.0.0.1:PORT.
	URL, Host string

	t      testing.TB
	server *httptest.Server
	cache  string

	mu       sync.Mutex
	private  bool
	cut      *string
	handlers map[string]http.HandlerFunc
	requests []Request
}

// Request is one that a server has received.
type Request struct {
	Path   string
	Header http.Header
}

// start serves content, and lets challenge answer a request that lacks the login.
func start(t testing.TB, content http.Handler, challenge http.HandlerFunc) *Server {
	t.Helper()
	s := &Server{t: t, cache: t.TempDir(), handlers: map[string]http.HandlerFunc{}}
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.URL.Path, r.Header.Clone()})
		private, cut, handler := s.private, s.cut, s.handlers[r.URL.Path]
		s.mu.Unlock()
		switch {
		case handler != nil:
			handler(w, r)
		case private && !loggedIn(r):
			challenge(w, r)
		case cut != nil && strings.Contains(r.URL.Path, *cut):
			sendHalf(w, r, content)
		default:
			content.ServeHTTP(w, r)
		}
	}))
	s.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.server.StartTLS()
	t.Cleanup(s.Close)
	s.URL, s.Host = s.server.URL, s.server.Listener.Addr().String()
	return s
}

func loggedIn(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return user == User && password == Password || password == Token || r.Header.Get("Authorization") == "Bearer "+Token
}

// askForBasic echoes what it was sent, as some servers do, so that a test
// notices a client that quotes the answer.
func askForBasic(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
	http.Error(w, "refused: "+password+" "+r.Header.Get("Authorization"), http.StatusUnauthorized)
}

func sendHalf(w http.ResponseWriter, r *http.Request, content http.Handler) {
	whole := httptest.NewRecorder()
	content.ServeHTTP(whole, r)
	maps.Copy(w.Header(), whole.Header())
	body := whole.Body.Bytes()
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(whole.Code)
	_, _ = w.Write(body[:len(body)/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// RequireLogin makes the server demand User and Password, or Token.
func (s *Server) RequireLogin() { s.locked(func() { s.private = true }) }

// Cut drops the connection halfway through each answer whose path holds part,
// or through all if that is "". The content itself is behind ".tgz" in a Helm
// repository, "git-upload-pack" in git and "/blobs/" in a registry.
func (s *Server) Cut(part string) { s.locked(func() { s.cut = &part }) }

// Mend undoes Cut.
func (s *Server) Mend() { s.locked(func() { s.cut = nil }) }

// Handle lets handler answer for one path, without a login.
func (s *Server) Handle(path string, handler http.HandlerFunc) {
	s.locked(func() { s.handlers[path] = handler })
}

// Redirect sends requests for one path to an address.
func (s *Server) Redirect(path, address string) {
	s.Handle(path, http.RedirectHandler(address, http.StatusFound).ServeHTTP)
}

// Requests returns all that the server has received.
func (s *Server) Requests() (all []Request) {
	s.locked(func() { all = slices.Clone(s.requests) })
	return all
}

// Close stops the server before its test ends.
func (s *Server) Close() { s.server.Close() }

// CA returns the certificate to trust, as PEM.
func (s *Server) CA() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
