package dashboard

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// quietServer has no Events. It ends each watch when it was asked to, unless it hangs.
type quietServer struct {
	hangs atomic.Bool
	// headers says that it still starts to answer a watch while it hangs.
	headers bool
	lists   atomic.Int32
	// from is the version at which the last watch began. Each moves it on by one.
	from atomic.Int64
}

func (s *quietServer) answer(r *http.Request) (int, io.Reader) {
	ctx, query := r.Context(), r.URL.Query()
	if s.hangs.Load() && (!s.headers || !query.Has("watch")) {
		<-ctx.Done()
	}
	if !query.Has("watch") {
		s.lists.Add(1)
		return http.StatusOK, strings.NewReader(`{"apiVersion": "v1", "kind": "EventList", "metadata": {"resourceVersion": "1"}}`)
	}
	from, _ := strconv.ParseInt(query.Get("resourceVersion"), 10, 64)
	s.from.Store(from)
	body, stream := io.Pipe()
	context.AfterFunc(ctx, func() { stream.CloseWithError(ctx.Err()) })
	if span, err := time.ParseDuration(query.Get("timeoutSeconds") + "s"); err == nil && !s.hangs.Load() {
		time.AfterFunc(span, func() {
			fmt.Fprintf(stream, `{"type": "BOOKMARK", "object": {"apiVersion": "v1", "kind": "Event", "metadata": {"resourceVersion": "%d"}}}`, from+1)
			stream.CloseWithError(io.EOF)
		})
	}
	return http.StatusOK, body
}

func TestAServerThatHangsIsNoticed(t *testing.T) {
	for name, headers := range map[string]bool{"before its headers": false, "after its headers": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, mapper := &quietServer{headers: headers}, meta.NewDefaultRESTMapper(nil)
				mapper.Add(corev1.SchemeGroupVersion.WithKind("Event"), meta.RESTScopeNamespace)
				api, err := client.NewWithWatch(link(server.answer).config(), client.Options{Mapper: mapper})
				if err != nil {
					t.Fatal(err)
				}
				f := &feed[*corev1.Event]{lists: []client.ObjectList{&corev1.EventList{}}}
				background(t, func(ctx context.Context) { f.follow(ctx, api, make(signal, 1)) })
				wantError := func(when, text string) {
					t.Helper()
					_, _, err := f.read()
					wantText(t, "the error "+when, fmt.Sprint(err), text)
				}

				pass(10*watchSpan - time.Second)
				wantError("while all is quiet", "<nil>")
				if lists, from := server.lists.Load(), server.from.Load(); lists != 1 || from != 10 {
					t.Fatalf("there were %d lists and the last watch began at %d, want 1 and 10", lists, from)
				}
				server.hangs.Store(true)
				pass(time.Second + watchDeadline)
				wantError("while it hangs", "no answer within 40s")
				server.hangs.Store(false)
				pass(slowestRetry)
				wantError("once it answers", "<nil>")
			})
		})
	}
}
