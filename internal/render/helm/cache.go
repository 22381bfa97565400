package helm

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

// mostShared is how many runs a Cache keeps. A fleet has a few versions of Kubernetes, each with an install and an upgrade.
const mostShared = 8

// Cache holds what is the same wherever one source is rendered: its charts as they were first read, and the
// runs that a Memo has shared. It is safe for concurrent use, and the zero value is empty.
type Cache struct {
	charts        sync.Map
	templates     parallel.Memo[templateKey, *instrumented]
	schemas       parallel.Memo[string, compiledSchema]
	crds          parallel.Memo[string, parsed]
	namingRelease parallel.Memo[*common.File, bool]

	mu     sync.Mutex
	shared []*Run
	// lastSite numbers the calls in all templates.
	lastSite int
}

// templateKey has the engine's name, since each alias of a subchart has another for the same file.
type templateKey struct {
	name string
	file *common.File
}

type loadedChart struct {
	chart  *chart.Chart
	digest string
}

// load returns a chart that is the caller's to change, and the digest of its files.
func (c *Cache) load(path string) (*chart.Chart, string, error) {
	once, _ := c.charts.LoadOrStore(path, sync.OnceValues(func() (loadedChart, error) { return readChart(path) }))
	read, _ := once.(func() (loadedChart, error))
	loaded, err := read()
	if err != nil {
		c.charts.Delete(path)
		return nil, "", err
	}
	return cloneChart(loaded.chart), loaded.digest, nil
}

func readChart(path string) (loadedChart, error) {
	c, err := loader.Load(path)
	if err != nil {
		return loadedChart{}, err
	}
	// Raw has the files of the subcharts too.
	hash := sha256.New()
	for _, file := range c.Raw {
		fmt.Fprintf(hash, "%q %d\n", file.Name, len(file.Data))
		hash.Write(file.Data)
	}
	return loadedChart{c, fmt.Sprintf("%x", hash.Sum(nil))}, nil
}

// cloneChart copies all that Helm changes as it works out subcharts and values. Files are shared.
func cloneChart(c *chart.Chart) *chart.Chart {
	clone := *c
	clone.Metadata = new(*c.Metadata)
	clone.Metadata.Dependencies = slices.Clone(c.Metadata.Dependencies)
	for i, dependency := range clone.Metadata.Dependencies {
		if dependency != nil {
			clone.Metadata.Dependencies[i] = new(*dependency)
		}
	}
	clone.Templates = slices.Clone(c.Templates)
	if c.Values != nil {
		clone.Values = copyValues(c.Values)
	}
	clone.SetDependencies()
	for _, sub := range c.Dependencies() {
		clone.AddDependency(cloneChart(sub))
	}
	return &clone
}

func copyValues(values map[string]any) map[string]any {
	return object.Rescalar(values, func(value any) any { return value })
}

func (c *Cache) nextSite() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastSite++
	return c.lastSite
}

func (c *Cache) sharedRuns() []*Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.shared)
}

// share keeps the runs that were used last.
func (c *Cache) share(run *Run) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shared = append(slices.DeleteFunc(c.shared, run.equals), run)
	c.shared = slices.Delete(c.shared, 0, max(len(c.shared)-mostShared, 0))
}

// HasChart reports whether one has been read. A nil Cache has none.
func (c *Cache) HasChart() bool {
	if c != nil {
		for range c.charts.Range {
			return true
		}
	}
	return false
}
