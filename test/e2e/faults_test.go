package e2e_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"garboard.dev/garboard/test/sandbox"
	"garboard.dev/garboard/test/simulated"
	"garboard.dev/garboard/test/testenv"
)

// rounds is how often a fault is tried: a few times, or all that `make test-faults` asks for.
func rounds(quick, full int) int {
	if os.Getenv("GARBOARD_ALL_FAULTS") != "" {
		return full
	}
	return quick
}

// edition is an add-on that differs from round to round: some objects come, some go, and all change.
// The Namespace and the ConfigMap theirs were there before it.
type edition struct {
	round int
	names []string
}

func nextEdition(random *rand.Rand, round int) edition {
	e := edition{round: round, names: []string{"configmap/base"}}
	for _, name := range []string{"configmap/a", "configmap/b", "configmap/theirs", "secret/c", "serviceaccount/d"} {
		if random.IntN(2) == 0 {
			e.names = append(e.names, name)
		}
	}
	return e
}

func (e edition) String() string {
	kinds := map[string]string{"configmap": "ConfigMap", "secret": "Secret", "serviceaccount": "ServiceAccount"}
	all := []string{namespace}
	for _, ref := range e.names {
		kind, name, _ := strings.Cut(ref, "/")
		all = append(all, manifest("v1", kinds[kind], fmt.Sprintf(`%s, labels: {round: "%d"}`, name, e.round), ""))
	}
	return docs(all...)
}

func (s *story) withForeignObjects() {
	s.as("admin", docs(namespace, configMap("theirs", "k: theirs"), configMap("bystander", "k: theirs")))
}

// holds wants just the edition's objects, and all that is foreign.
func (s *story) holds(e edition) {
	s.t.Helper()
	for _, ref := range []string{"configmap/base", "configmap/a", "configmap/b", "secret/c", "serviceaccount/d"} {
		if slices.Contains(e.names, ref) {
			s.wantField(ref, "metadata labels round", strconv.Itoa(e.round))
		} else {
			s.lacks(ref)
		}
	}
	s.wantField("configmap/theirs", "data k", "theirs")
	s.wantField("configmap/bystander", "data k", "theirs")
}

// killer stands before a server, and kills a run at one of its writes: before the server gets that, or before the run gets the answer.
type killer struct {
	kubeconfig string
	// underWay is held by each write, so that the next run can wait for what a dead one sent.
	underWay sync.RWMutex
	victim   atomic.Pointer[run]
	left     atomic.Int32
	late     atomic.Bool
}

func (s *story) killer() *killer {
	k := &killer{}
	k.kubeconfig = s.Proxy(s.t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				k.underWay.RLock()
				defer k.underWay.RUnlock()
			}
			if r.Method == http.MethodGet || k.left.Add(-1) != 0 {
				server.ServeHTTP(w, r)
				return
			}
			if k.late.Load() {
				server.ServeHTTP(httptest.NewRecorder(), r)
			}
			soon(func() bool { return k.victim.Load() != nil })
			_ = k.victim.Swap(nil).cmd.Process.Kill()
		})
	})
	return k
}

// arm picks one of the first writes. Every run makes at least three: its record, an object, and its record again.
func (k *killer) arm(random *rand.Rand, most int) {
	k.victim.Store(nil)
	k.left.Store(int32(1 + random.IntN(most)))
	k.late.Store(random.IntN(2) == 0)
}

// outlive waits for a run to end, and reports whether it was killed.
func (k *killer) outlive(r *run) bool {
	k.victim.Store(r)
	_ = r.cmd.Wait()
	k.underWay.Lock()
	defer k.underWay.Unlock()
	k.left.Store(0)
	return r.cmd.ProcessState.ExitCode() == -1
}

// The run after a kill has other objects, so whatever the dead one made must be found and pruned.
func TestFaultKilledCommandLeavesNoOrphan(t *testing.T) {
	s := shared(t)
	s.withForeignObjects()
	k, random := s.killer(), rand.New(rand.NewPCG(1, 2))
	for round, kills := 0, 0; kills < rounds(8, 100); round += 2 {
		k.arm(random, 8)
		if k.outlive(s.apply(nextEdition(random, round).String(), "--kubeconfig", k.kubeconfig).start()) {
			kills++
		}
		next := nextEdition(random, round+1)
		s.apply(next.String()).exits(0)
		s.holds(next)
		if random.IntN(3) == 0 {
			// Its last write removes the record, after which there would be nothing to run again.
			k.arm(random, 1)
			k.outlive(s.garboard("delete", "--yes", s.name, "--kubeconfig", k.kubeconfig).start())
			s.garboard("delete", "--yes", s.name).exits(0)
			s.holds(edition{})
		}
	}
}

func TestFaultKilledControllerLeavesNoOrphan(t *testing.T) {
	f := inFleet(t)
	f.a.withForeignObjects()
	k, random := f.a.killer(), rand.New(rand.NewPCG(3, 4))
	f.put(f.entry("a", k.kubeconfig, ""), addonSet("base", app("app"), "deletionPolicy: Delete"))
	for round := range rounds(4, 100) {
		doomed := nextEdition(random, 2*round)
		k.arm(random, 2+len(doomed.names))
		f.put(sourceOf("app", doomed.String()))
		want(t, "the controller was killed", k.outlive(f.controller()), true)

		next := nextEdition(random, 2*round+1)
		f.put(sourceOf("app", next.String()))
		controller := f.controller()
		f.awaitSet("base", "Ready", fmt.Sprint("revision ", 2*round+2))
		f.a.holds(next)
		controller.interrupt().exits(0)
	}
}

// fault is a way in which a link spoils a request.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

func faults() []fault {
	answer := func(code int) fault {
		return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(code) }
	}
	return []fault{
		answer(http.StatusTooManyRequests), answer(http.StatusInternalServerError), answer(http.StatusGone),
		func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			http.Error(w, "<html>", http.StatusBadGateway)
		},
		func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		},
		func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			server.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
		},
		func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) },
		func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() },
		func(_ http.ResponseWriter, r *http.Request, server http.Handler) {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		},
		func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			whole := httptest.NewRecorder()
			server.ServeHTTP(whole, r)
			maps.Copy(w.Header(), whole.Header())
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		},
	}
}

// faultyLink spoils one request in five, with each fault in turn. It returns a kubeconfig, and how many it has spoilt.
func (s *story) faultyLink() (kubeconfig string, spoilt *atomic.Int32) {
	var mu sync.Mutex
	dice, all := rand.New(rand.NewPCG(5, 6)), faults()
	spoilt = &atomic.Int32{}
	return s.Proxy(s.t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			roll := dice.IntN(5)
			mu.Unlock()
			if roll == 0 {
				all[int(spoilt.Add(1))%len(all)](w, r, server)
			} else {
				server.ServeHTTP(w, r)
			}
		})
	}), spoilt
}

func TestFaultyLinkChangesNoOutcome(t *testing.T) {
	s := shared(t)
	s.withForeignObjects()
	kubeconfig, spoilt := s.faultyLink()
	random := rand.New(rand.NewPCG(7, 8))
	for round := 0; round < rounds(3, 40) || int(spoilt.Load()) < len(faults()); round++ {
		e := nextEdition(random, round)
		s.apply(e.String(), "--kubeconfig", kubeconfig, "--request-timeout=1s").exits(0)
		s.holds(e)
	}
	s.garboard("delete", "--yes", s.name, "--kubeconfig", kubeconfig, "--request-timeout=1s").exits(0)
	s.holds(edition{})
}

func TestFaultOfTheServerWithWritesUnderWay(t *testing.T) {
	if rounds(0, 1) == 0 {
		t.Skip("it is left to `make test-faults`")
	}
	s := private(t, "crash", sandbox.Options{})
	source := []string{namespace}
	for i := range 500 {
		source = append(source, configMap(fmt.Sprint("c", i), "k: v"))
	}
	r := s.apply(docs(source...)).start().untilCreated(2)
	s.StopAPIServer()
	want(t, "the run had not ended", r.stdout.String(), "")
	s.must(s.StartAPIServer(t.Context()))
	r.exits(0).says("501 created")
	s.garboard("delete", "--yes", s.name).exits(0).says("500 pruned")
	want(t, "what is left", s.kubectl("get", "configmaps", "-o", "name"), "")
}

// The clusters are simulated, because so many real ones do not fit.
func TestFaultClustersComeAndGoAndLeaveNothingBehind(t *testing.T) {
	f, metrics := inFleet(t), freeAddress(t)
	clusters, err := simulated.Start(sandbox.Shared(t).Config())
	if err != nil {
		t.Fatal(err)
	}
	defer clusters.Stop()
	f.put(sourceOf("app", simulated.Manifests("NS", 20, "1")), addonSet("base", app("app"), ""))
	f.controller("--metrics-bind-address", metrics, "--log-level=error")
	wave := func(first, n int) {
		for i := range n {
			name := fmt.Sprint("c", first+i)
			f.put(f.entry(name, f.write("kubeconfig", string(clusters.Kubeconfig(name))), ""))
		}
		ready := fmt.Sprintf("all %d clusters are ready", n)
		if n == 1 {
			ready = "1 cluster is ready"
		}
		f.awaitSet("base", "Ready", ready)
		f.kubectl("delete", "--raw", "/api/v1/namespaces/"+f.name+"/secrets?labelSelector=env")
		f.awaitSet("base", "NoClusters")
	}
	// A scrape makes garbage, so scraping again and again brings a collection, which the live heap needs.
	held := func() (goroutines, mib float64) {
		const cycles = "go_gc_cycles_total_gc_cycles_total"
		var first, last map[string]float64
		for first == nil || last[cycles] < first[cycles]+3 {
			if last, err = testenv.Metrics(t.Context(), metrics); err != nil || last[cycles] == 0 {
				t.Fatalf("no count of collections: %v", err)
			} else if first == nil {
				first = last
			}
		}
		return last["go_goroutines"], last["go_gc_heap_live_bytes"] / (1 << 20)
	}
	wave(0, 1)
	time.Sleep(quiet)
	base, baseMiB := held()
	for i := range rounds(1, 10) {
		wave(1+20*i, 20)
	}
	// Each cluster had a dozen watches and some hundred kB, so one goroutine or a tenth of the memory left for each of 200 would show.
	var goroutines, mib float64
	if !soon(func() bool {
		goroutines, mib = held()
		return goroutines < base+10 && mib < baseMiB+3
	}) || baseMiB == 0 {
		t.Errorf("there are %g goroutines and %.1f MiB, and there were %g and %.1f", goroutines, mib, base, baseMiB)
	}
	t.Logf("goroutines: %g, then %g; MiB: %.1f, then %.1f", base, goroutines, baseMiB, mib)
}
