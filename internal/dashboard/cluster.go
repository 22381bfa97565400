package dashboard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/cluster"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/outcome"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/pipeline"
	"garboard.dev/garboard/internal/work"
)

const (
	// betweenReadings is the least pause. A cluster that is slow to read gets a longer one.
	betweenReadings = 3 * time.Second
	longestSilence  = 5 * time.Second
	// triesPerReading reaches the gate's long probe, so that a slow link is not called lost between readings.
	triesPerReading = 4
	// errorsRow holds the errors, which name no add-on. No add-on can have this name.
	errorsRow = "(records)"
)

// Cluster is one cluster's add-ons, as `garboard status` sees them. It is read only while a page is open.
type Cluster struct {
	Client             *cluster.Client
	InventoryNamespace string
}

func (c *Cluster) run(ctx context.Context, b *board) {
	var run *pipeline.Run
	h := head{View: "cluster", Namespace: c.InventoryNamespace}
	addons := entries{}
	// took is how long the last reading did.
	var took time.Duration
	for ctx.Err() == nil {
		if b.viewers.Load() == 0 {
			// The next page is sent these entries at once, however old they are by then.
			if run != nil {
				h.Stale = "The cluster was not read while no page was in sight. It is being read now."
				b.publish(h, maps.Clone(addons))
			}
			select {
			case <-b.arrived:
			case <-ctx.Done():
			}
			continue
		}
		// A run reads the inventories only once. Until it has, it counts its tries, and lengthens some.
		if run == nil || !run.Gated() {
			run = pipeline.New(c.Client, pipeline.Job{Options: work.Options{Mode: work.Status, InventoryNamespace: c.InventoryNamespace}})
		}
		began := time.Now()
		// What was read stops passing for live as soon as the next reading is overdue.
		late, old := h, maps.Clone(addons)
		late.Stale = cmp.Or(h.Stale, "The cluster is slow to answer.")
		told := make(chan struct{})
		overdue := time.AfterFunc(max(longestSilence, 2*took), func() {
			b.publish(late, old)
			close(told)
		})
		result := read(ctx, run)
		if !overdue.Stop() {
			<-told
		}
		if run.Gated() {
			why := strings.TrimSpace(result.Blocked.Detail + " " + result.Blocked.Hint)
			// Credentials that are refused for long become an error.
			if len(result.Errors) > 0 {
				why = "Last try: " + result.Errors[0].String()
			}
			h.Stale = "The cluster cannot be read. " + why
		} else {
			h = head{View: h.View, Namespace: h.Namespace, Read: began}
			addons = addonsOf(result)
			took = time.Since(began)
			for _, warning := range result.Warnings {
				h.Notes = append(h.Notes, warning.String())
			}
		}
		b.publish(h, maps.Clone(addons))
		parallel.Sleep(ctx, min(max(betweenReadings, 4*time.Since(began)), slowestRetry))
	}
}

func read(ctx context.Context, run *pipeline.Run) *outcome.Result {
	ctx, cancel := context.WithTimeout(ctx, slowestRead)
	defer cancel()
	for try := 1; ; try++ {
		result := run.Pass(ctx)
		if !run.Gated() || try == triesPerReading || ctx.Err() != nil {
			result.Address(diag.Watch)
			return result
		}
		run.Wait(ctx)
	}
}

func addonsOf(result *outcome.Result) entries {
	all := entries{}
	if len(result.Errors) > 0 {
		c := cell{Addon: errorsRow, State: state(outcome.Failed)}
		for _, problem := range result.Errors {
			c.Causes = append(c.Causes, v1alpha1.Cause{Code: "inventory", Message: problem.Message, Hint: problem.Hint})
		}
		put(all, "addon/"+errorsRow, c)
	}
	for _, name := range result.Addons {
		part := result.Of(name)
		part.Errors = nil // They have their own row.
		release := result.Releases[name]
		c := cell{Addon: name, State: state(part.State()), Version: release.Version, Release: int32(release.Number)}
		for _, o := range part.Objects {
			shown := item{Name: o.ID.String(), State: state(o.State), Reason: cmp.Or(o.Reason.Text, o.Cause.Message), Drifted: o.Drifted, Notes: o.Notes}
			if o.Drifted && o.State != outcome.Failed {
				shown.State = stateDrifted
			}
			if o.Drifted && c.State != state(outcome.Failed) && c.State != stateDrifted {
				c.Health, c.State = c.State, stateDrifted
			}
			c.Objects = append(c.Objects, shown)
		}
		for _, group := range slices.Backward(part.ByCause()) {
			// A deletion is told as drift.
			if held := group.Objects; len(held) > 0 && group.Cause.Code != diag.Deleted {
				c.Causes = append(c.Causes, v1alpha1.Cause{
					Code: string(group.Cause.Code), Message: group.Cause.Message, Detail: group.Cause.Detail, Hint: group.Cause.Hint,
					Object: held[0].ID.String(), Others: int32(len(held) - 1),
				})
			}
		}
		put(all, "addon/"+name, c)
	}
	return all
}
