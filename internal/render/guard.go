package render

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/render/helm"
)

// Env is what rendering may ask about the cluster. A chart can ask the most.
type Env = helm.Env

// guard keeps a render that was abandoned from calling back into its caller.
type guard struct {
	ctx context.Context
	mu  sync.Mutex
	// facts and vars hold the answers so far, and inserted their size.
	facts    map[string]string
	vars     map[string]any
	inserted insertions
}

// insertions counts the bytes that are put into manifests. Without a limit, a small value named often would fill any memory.
type insertions int

const mostInserted = 64 << 20

func (n *insertions) add(value any) error {
	*n += insertions(facts.Size(value))
	if *n > mostInserted {
		return &diag.Problem{
			Message: fmt.Sprintf("the values that are put in add up to more than the limit of %d MiB", mostInserted>>20), Hint: "Use large values in fewer places.",
		}
	}
	return nil
}

func through[T any](g *guard, call func() (T, error)) (T, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.ctx.Err(); err != nil {
		var none T
		return none, err
	}
	return call()
}

// drain waits for the call in flight, once the context has ended.
func (g *guard) drain() {
	_, _ = through[any](g, nil)
}

func (g *guard) wrap(env Env) Env {
	g.facts, g.vars = map[string]string{}, map[string]any{}
	guarded := Env{Values: facts.Values{Fact: wrapLookup(g, env.Values.Fact, g.facts), Var: wrapLookup(g, env.Values.Var, g.vars)}}
	guarded.Decoys, guarded.Memo, guarded.TemplatesLater = env.Decoys, env.Memo, env.TemplatesLater
	guarded.LiveValues = func(from v1alpha1.ValuesFrom) (map[string]any, error) {
		return through(g, func() (map[string]any, error) { return env.LiveValues(from) })
	}
	if env.Decrypt != nil {
		guarded.Decrypt = func(name string, data []byte) ([]byte, error) {
			return through(g, func() ([]byte, error) { return env.Decrypt(name, data) })
		}
	}
	if env.Revision != nil {
		guarded.Revision = func() (revision int, isUpgrade bool) {
			g.mu.Lock()
			defer g.mu.Unlock()
			if g.ctx.Err() == nil {
				revision, isUpgrade = env.Revision()
			}
			return revision, isUpgrade
		}
	}
	if env.Cluster != nil {
		guarded.Cluster = func() (helm.Capabilities, error) { return through(g, env.Cluster) }
	}
	if env.Generated != nil {
		guarded.Generated = func(call generated.Call) (string, error) {
			return through(g, func() (string, error) { return env.Generated(call) })
		}
	}
	if env.Lookup != nil {
		guarded.Lookup = func(apiVersion, kind, namespace, name string) (map[string]any, error) {
			return through(g, func() (map[string]any, error) { return env.Lookup(apiVersion, kind, namespace, name) })
		}
	}
	return guarded
}

func wrapLookup[T any](g *guard, lookup func(string) (T, error), answers map[string]T) func(string) (T, error) {
	return func(name string) (T, error) {
		return through(g, func() (T, error) {
			value, err := lookup(name)
			if err != nil {
				return value, err
			}
			answers[name] = value
			return value, g.inserted.add(value)
		})
	}
}

func (g *guard) wrapReading(reading func(path string)) func(path string) {
	return func(path string) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if reading != nil && g.ctx.Err() == nil {
			reading(path)
		}
	}
}

// logRouter is the output of the standard logger, to which Helm and Kustomize write values.
// They take no logger and no context, so only the goroutine tells whose line it is.
type logRouter struct {
	others io.Writer
	// captures holds a *[]string for each goroutine that is rendering.
	captures sync.Map
}

var installedRouter = sync.OnceValue(func() *logRouter {
	router := &logRouter{others: log.Writer()}
	log.SetOutput(router)
	return router
})

// captureLog returns the lines that work logs, which then go nowhere else. Any number of calls can run at once.
func captureLog(work func()) (lines []string) {
	id := goroutineOf(debug.Stack())
	installedRouter().captures.Store(id, &lines)
	defer installedRouter().captures.Delete(id)
	work()
	return lines
}

// Write turns a library's log.Fatal, which would end the process, into a panic.
func (l *logRouter) Write(line []byte) (int, error) {
	stack := debug.Stack()
	found, _ := l.captures.Load(goroutineOf(stack))
	lines, rendering := found.(*[]string)
	if !rendering {
		return l.others.Write(line)
	}
	if bytes.Contains(stack, []byte("\nlog.Fatal")) {
		panic("a library gave up")
	}
	*lines = append(*lines, string(line))
	return len(line), nil
}

// goroutineOf reads the number in "goroutine 7 [running]:".
func goroutineOf(stack []byte) string { return string(bytes.SplitN(stack, []byte(" "), 3)[1]) }

var (
	loggedMismatch  = regexp.MustCompile(`(?:skipped value for|non table for|destination for) ([\w./-]+)`)
	loggedCondition = regexp.MustCompile(`returned non-bool value (?:path|tag)=(\S+)`)
	loggedVars      = regexp.MustCompile(`vars that were never replaced: (\S+)`)
)

// warnOfLogged picks names out of the lines that matter. The rest of a line can hold values.
func (r *renderer) warnOfLogged(line string) {
	warn := func(message, hint string) {
		r.Warnings.Note(diag.Problem{Pos: r.tree.Whole(), Message: message, Hint: hint})
	}
	if m := loggedMismatch.FindStringSubmatch(line); m != nil {
		warn("the value "+m[1]+" and the chart's default differ in type: only one is a mapping", "Compare it with the chart's values.yaml.")
	} else if m := loggedCondition.FindStringSubmatch(line); m != nil {
		warn("the condition or tag "+m[1]+" is not a boolean, and is ignored", "Write true or false without quotes, or ${vars.NAME:bool}.")
	} else if m := loggedVars.FindStringSubmatch(line); m != nil {
		warn("the kustomization never uses its vars "+m[1], "Check their spelling.")
	} else if strings.Contains(line, "ImportValues missing table") {
		warn("import-values names a mapping that the subchart does not have", "Check the dependencies in Chart.yaml.")
	}
}
