package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// history is a random walk of two add-ons and of the others who write to their cluster.
type history struct {
	*story
	random *rand.Rand
	// source holds the data of each stated ConfigMap, and owners the add-ons that state it.
	source map[string]map[string]string
	owners map[string][]string
	// foreign holds the objects that others made, and touched the UIDs of those that they added a key to.
	foreign map[string]bool
	touched map[string]bool
}

func TestRandomHistoriesConverge(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			h := &history{
				story: shared(t), random: rand.New(rand.NewPCG(seed, 0)),
				source: map[string]map[string]string{}, owners: map[string][]string{}, foreign: map[string]bool{}, touched: map[string]bool{},
			}
			h.as("admin", namespace)
			for range 14 {
				for range 3 {
					h.edit()
				}
				h.interfere()
				h.runAndMaybeKill()
			}
			h.converge()
		})
	}
}

func (h *history) pick(names []string) string { return names[h.random.IntN(len(names))] }

func (h *history) edit() {
	name := fmt.Sprint("c", h.random.IntN(8))
	owners := [][]string{{"a"}, {"b"}, {"a", "b"}}[h.random.IntN(3)]
	switch roll := h.random.IntN(4); {
	case h.source[name] != nil && roll == 0:
		delete(h.source, name)
	case h.source[name] != nil && roll == 1:
		h.owners[name] = owners
	default:
		if h.source[name] == nil || roll == 2 {
			h.owners[name] = owners
		}
		h.source[name] = map[string]string{"k": fmt.Sprint(h.random.IntN(3)), h.pick([]string{"x", "y", "z"}): "v"}
	}
}

func (h *history) live() map[string]unstructured.Unstructured {
	resource, _ := h.resource("configmaps/any")
	list, err := resource.List(h.t.Context(), metav1.ListOptions{})
	h.must(err)
	all := map[string]unstructured.Unstructured{}
	for _, item := range list.Items {
		all[item.GetName()] = item
	}
	return all
}

func (h *history) interfere() {
	live := h.live()
	ours := slices.DeleteFunc(slices.Sorted(maps.Keys(live)), func(name string) bool { return h.foreign[name] || name[0] != 'c' })
	roll := h.random.IntN(5)
	if roll == 0 || len(ours) == 0 {
		// It wears our label, and may have a name that the source will use.
		if name := fmt.Sprint("c", h.random.IntN(12)); live[name].Object == nil {
			h.as("other", configMap(name+", labels: {garboard.dev/managed: 'true'}", "foreign: v"))
			h.foreign[name] = true
		}
		return
	}
	name := h.pick(ours)
	switch object := live[name]; roll {
	case 1:
		h.patch("other", "configmaps/"+name, `{"data": {"foreign": "v"}}`)
		h.touched[string(object.GetUID())] = true
	case 2:
		h.patch("other", "configmaps/"+name, `{"data": {"k": "drifted"}}`)
	case 3:
		h.remove("configmaps/" + name)
	}
}

func (h *history) command(verb string, flags ...string) *run {
	args := append([]string{verb, "--allow-mass-prune"}, flags...)
	for _, addon := range []string{"a", "b"} {
		documents := []string{configMap("anchor-"+addon, "")}
		for _, name := range slices.Sorted(maps.Keys(h.source)) {
			if data, _ := json.Marshal(h.source[name]); slices.Contains(h.owners[name], addon) {
				documents = append(documents, configMap(name, strings.Trim(string(data), "{}")))
			}
		}
		args = append(args, h.write(addon+".yaml", documents...))
	}
	return h.garboard(args...)
}

// runAndMaybeKill applies, and most often kills the run right after one of its writes has landed.
func (h *history) runAndMaybeKill() {
	var left atomic.Int32
	left.Store(int32(1 + h.random.IntN(12)))
	var r *run
	var started, inFlight sync.WaitGroup
	started.Add(1)
	kubeconfig := h.Proxy(h.t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			inFlight.Add(1)
			defer inFlight.Done()
			if request.Method == http.MethodGet || left.Add(-1) != 0 {
				server.ServeHTTP(w, request)
				return
			}
			server.ServeHTTP(httptest.NewRecorder(), request)
			started.Wait()
			_ = r.cmd.Process.Kill()
			<-request.Context().Done()
		})
	})
	r = h.command("apply", "--kubeconfig", kubeconfig).start()
	started.Done()
	if err := r.cmd.Wait(); err != nil && left.Load() > 0 {
		h.t.Fatalf("a run that was not killed failed\n%s", r)
	}
	inFlight.Wait()
}

func (h *history) converge() {
	h.command("apply").exits(0)
	live := h.live()
	wanted := map[string]map[string]string{"anchor-a": nil, "anchor-b": nil}
	for name, data := range h.source {
		wanted[name] = maps.Clone(data)
	}
	got := map[string]map[string]string{}
	for name, object := range live {
		got[name], _, _ = unstructured.NestedStringMap(object.Object, "data")
		if h.touched[string(object.GetUID())] && wanted[name] != nil {
			wanted[name]["foreign"] = "v"
		}
	}
	for name := range h.foreign {
		// Of a foreign object, only this is promised: it lives, with its own field and the stated ones.
		maps.DeleteFunc(got[name], func(key, _ string) bool { return key != "foreign" && h.source[name][key] == "" })
		wanted[name] = map[string]string{"foreign": "v"}
		maps.Copy(wanted[name], h.source[name])
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		h.t.Fatalf("the cluster is not the source (-want +got):\n%s", diff)
	}
	h.command("diff").exits(0)
	h.command("diff", "--reapply").exits(0)
	h.writesNothing(h.command("apply"), 0)

	// Whatever is ours is recorded, so deleting the add-ons leaves exactly what is not.
	h.garboard("delete", "--yes", "a", "b").exits(0)
	want(h.t, "what is left", fmt.Sprint(slices.Sorted(maps.Keys(h.live()))), fmt.Sprint(slices.Sorted(maps.Keys(h.foreign))))
}

func TestConcurrentRunsLoseNoEntry(t *testing.T) {
	s := shared(t)
	s.as("admin", namespace)
	const runs = 4
	// No run may write until all have read the record, so each starts from one that lacks the others' entries.
	var arrived atomic.Int32
	allArrived := make(chan struct{})
	var started []*run
	for i := range runs {
		var once sync.Once
		kubeconfig := s.Proxy(t, func(server http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method != http.MethodGet {
					once.Do(func() {
						if arrived.Add(1) == runs {
							close(allArrived)
						}
					})
					<-allArrived
				}
				server.ServeHTTP(w, r)
			})
		})
		started = append(started, s.apply(docs(configMaps(5), configMap(fmt.Sprint("only-", i), "")), "--kubeconfig", kubeconfig).start())
	}
	for _, r := range started {
		r.exits(0)
	}
	want(t, "the releases", s.releases(), "1 install deployed, 2 upgrade deployed, 3 upgrade deployed, 4 upgrade deployed")
	s.garboard("delete", "--yes", s.name).exits(0).says("6 pruned\n")
	want(t, "what is left", s.kubectl("get", "configmaps", "-o", "name"), "")
}
