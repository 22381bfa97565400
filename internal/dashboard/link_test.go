package dashboard

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
)

// link stands in for the way to an API server, so that a test's minutes pass on synctest's clock.
// What a real server answers is for test/e2e.
type link func(*http.Request) (status int, body io.Reader)

func (l link) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body := l(r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body), Request: r}, nil
}

func (l link) config() *rest.Config {
	return &rest.Config{Host: "http://cluster.invalid", WrapTransport: func(http.RoundTripper) http.RoundTripper { return l }}
}

// background runs do until the test ends.
func background(t *testing.T, do func(context.Context)) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { do(t.Context()) })
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func entry[T any](t *testing.T, all entries, key string) (value T) {
	t.Helper()
	if err := json.Unmarshal(all[key], &value); err != nil {
		t.Fatalf("reading entry %s: %v", key, err)
	}
	return value
}

// wantText wants a text that holds the part, or none if the part is empty.
func wantText(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) || (part == "" && got != "") {
		t.Fatalf("%s is %q, want %q", what, got, part)
	}
}
