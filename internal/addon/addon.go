// Package addon is the pipeline: from sources to a plan, and from a plan to a converged cluster.
package addon

import (
	"context"
	"io"
	"sync"

	"garboard.dev/garboard/internal/engine"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/source"
)

// Source is where one add-on's manifests are.
type Source struct {
	Name string
	// Path is a file or folder. If Stream is set, Path only names it in messages.
	Path   string
	Stream io.Reader
}

// Loaded is a run's input, and its order as far as that is known without a cluster.
type Loaded struct {
	Input *plan.Input
	Plan  *plan.Plan
}

// Load reads and checks every source. All errors come together.
func Load(ctx context.Context, sources []Source, namespace string, values facts.Values) (Loaded, object.Findings) {
	addons := make([]plan.Addon, len(sources))
	each := make([]object.Findings, len(sources))
	var wg sync.WaitGroup
	for i, s := range sources {
		wg.Go(func() {
			var objects []*object.Object
			objects, each[i] = s.read(ctx)
			addons[i] = plan.Addon{Name: s.Name, Namespace: namespace}
			for _, o := range objects {
				problems := values.Substitute(o)
				if each[i].Errors = append(each[i].Errors, problems...); len(problems) == 0 {
					addons[i].Objects = append(addons[i].Objects, o)
				}
			}
		})
	}
	wg.Wait()

	var findings object.Findings
	for _, f := range each {
		findings.Add(f)
	}
	input, prepared := plan.Prepare(addons)
	ordered, ordering := input.Order(plan.Offline)
	findings.Add(prepared)
	findings.Add(ordering)
	return Loaded{input, ordered}, findings
}

// read ends with ctx even if the source is a pipe that is never closed.
func (s Source) read(ctx context.Context) ([]*object.Object, object.Findings) {
	type result struct {
		objects  []*object.Object
		findings object.Findings
	}
	done := make(chan result, 1)
	go func() {
		var r result
		if s.Stream != nil {
			r.objects, r.findings = source.Read(s.Path, s.Stream)
		} else {
			r.objects, r.findings = source.Load(ctx, s.Path)
		}
		done <- r
	}()
	select {
	case r := <-done:
		return r.objects, r.findings
	case <-ctx.Done():
		var findings object.Findings
		findings.Fail(object.Position{File: s.Path}, "the run ended while this was being read", "Check what feeds it, or raise --timeout.")
		return nil, findings
	}
}

// Converge repeats passes until nothing is left to do or ctx ends.
func Converge(ctx context.Context, run *engine.Run, afterPass func(*engine.Result)) *engine.Result {
	for {
		result := run.Pass(ctx)
		if result.Done || ctx.Err() != nil {
			return result
		}
		afterPass(result)
		if run.Wait(ctx); ctx.Err() != nil {
			return result
		}
	}
}
