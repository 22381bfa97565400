package fleet

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestStopIsNoError(t *testing.T) {
	var out strings.Builder
	logger := logr.FromSlogHandler(slog.NewTextHandler(&out, &slog.HandlerOptions{Level: slog.LevelDebug}))
	ctx, stop := context.WithCancel(log.IntoContext(t.Context(), logger))
	defer stop()
	failing := stoppable(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		err := errors.New("cut short")
		log.FromContext(ctx).WithName("client").Error(err, "reading")
		return reconcile.Result{}, err
	}))
	if _, err := failing(ctx, reconcile.Request{}); err == nil || !strings.Contains(out.String(), "level=ERROR") {
		t.Errorf("while running: got %v, and the log %q", err, out.String())
	}
	out.Reset()
	stop()
	if _, err := failing(ctx, reconcile.Request{}); err != nil || !strings.Contains(out.String(), "level=DEBUG") {
		t.Errorf("after a stop: got %v, and the log %q", err, out.String())
	}
}
