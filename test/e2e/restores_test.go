package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/internal/object"
)

// backUp returns the function that restores objects as Velero does.
func (s *story) backUp(withManagers bool, refs ...string) (restore func()) {
	var steps []func()
	for _, ref := range refs {
		saved := s.get(ref)
		steps = append(steps, func() {
			if s.find(ref) != nil {
				s.remove(ref)
			}
			o := saved.DeepCopy()
			o.SetUID("")
			o.SetResourceVersion("")
			o.SetManagedFields(nil)
			labels := o.GetLabels()
			labels["velero.io/restore-name"] = "monday"
			o.SetLabels(labels)
			resource, _ := s.resource(ref)
			_, err := resource.Create(s.t.Context(), o, metav1.CreateOptions{FieldManager: "velero-server"})
			s.must(err)
			if withManagers {
				managers, _ := json.Marshal(object.List(saved.Object, "metadata", "managedFields"))
				s.patch("velero-server", ref, `{"metadata": {"managedFields": `+string(managers)+`}}`)
			}
		})
	}
	return func() {
		for _, step := range steps {
			step()
		}
	}
}

func restorable(version string, more ...string) string {
	return docs(append(more, namespace, configMap("main", "v: "+version), hookJob("init", "pre-install", deletedOnSuccess), hookJob("migrate", "pre-upgrade", deletedOnSuccess))...)
}

func TestReleaseRestoreDisowns(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	s.apply(restorable("one", configMap("old-access", "k: v"))).exits(0)
	objects := s.backUp(true, "configmaps/main", "configmaps/old-access")
	inventory := s.backUp(true, "configmaps/records-NS/garboard.NS")
	objects()
	inventory()
	s.garboard("status").exits(0)
	s.apply(restorable("one", configMap("old-access", "k: v"))).exits(0).neverSays("it was there before")
	s.apply(restorable("two")).exits(0).says("1 pruned")
	want(t, "the Jobs", jobs.take(), "init migrate")

	// The objects go back and the inventory does not, and then the reverse. The data may be of either time.
	objects()
	s.remove("configmaps/old-access")
	s.apply(restorable("two")).exits(0)
	inventory()
	s.apply(restorable("two")).exits(0)
	want(t, "the Jobs", jobs.take(), "migrate migrate")
	s.garboard("delete", "--yes", s.name).exits(0)
	s.lacks("configmaps/main")
}

func TestRestoreWithoutFieldManagersStops(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	s.apply(restorable("one")).exits(0)
	s.backUp(false, "configmaps/main")()
	s.writesNothing(s.apply(restorable("one")), 1).says("looks restored from a backup", "--adopt")
	s.writesNothing(s.garboard("delete", "--yes", s.name), 1).says("looks restored from a backup", "--orphan")
	s.apply(restorable("one"), "--adopt").exits(0)
	want(t, "the Jobs", jobs.take(), "init")
	s.garboard("delete", "--yes", s.name).exits(0)
	s.lacks("configmaps/main")

	s.apply(restorable("one")).exits(0)
	s.backUp(false, "configmaps/main")()
	s.garboard("delete", "--yes", "--orphan", s.name).exits(0)
	s.apply(restorable("two")).exits(0)
	want(t, "the Jobs", jobs.take(), "init migrate")
}

func TestLostRecordsRunNoInstallHookAndSkipNoMigration(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	const inventory = "configmaps/records-NS/garboard.NS"
	s.apply(restorable("one")).exits(0)
	s.remove(inventory)
	s.writesNothing(s.apply(restorable("two")), 1).says("its inventory is lost", "--adopt")
	s.apply(restorable("one"), "--adopt").exits(0)
	want(t, "the history", s.releases(), "1 install deployed")
	s.remove(inventory)
	s.apply(restorable("two"), "--adopt").exits(0)
	want(t, "the Jobs", jobs.take(), "init migrate")

	// With the history gone too, it looks as after `delete --orphan`.
	s.kubectl("-n", "records-"+s.name, "delete", "secrets,configmaps", "--all")
	s.apply(restorable("three")).exits(0).says("it was there before")
	want(t, "the Jobs", jobs.take(), "migrate")
}

// Each round kills all four commands at one of their writes, before or after the server gets it, and runs each again.
func TestFaultKilledReleaseRunsEachHookOnce(t *testing.T) {
	s := shared(t)
	jobs, k := s.endJobs(), s.killer()
	list := func(version string) string {
		return s.chart(configMap("main", "v: "+version), configMap("only-"+version, ""), manifest("v1", "Secret", "login", "stringData: {p: x{{ randAlphaNum 16 }}}"),
			manifest("v1", "ServiceAccount", `a-helper, annotations: {helm.sh/hook: "pre-install,post-upgrade"`+deletedOnSuccess+"}", ""),
			hookJob("before", "pre-install,pre-upgrade,pre-rollback,pre-delete", deletedOnSuccess), hookJob("closing", "post-install,post-upgrade,post-rollback,post-delete", ""))
	}
	stride := rounds(13, 1)
	for round, kills := stride/2, 1; kills > 0; round += stride {
		kills = 0
		twice := func(done func() bool, args ...string) {
			k.victim.Store(nil)
			k.left.Store(int32(1 + round/2))
			k.late.Store(round%2 == 1)
			if k.outlive(s.garboard(append(args, "--kubeconfig", k.kubeconfig)...).start()) {
				kills++
				if !done() {
					s.garboard(args...).exits(0).neverSays("its turn")
				}
			}
			want(t, fmt.Sprintf("the Jobs of %s, killed in round %d", args[0], round), jobs.take(), "before closing")
		}
		never := func() bool { return false }
		twice(never, "apply", "--wait=ready", list("one"))
		password, installed := s.field("secrets/login", "data"), strings.Count(s.releases(), ",")
		first := s.field("configmaps/records-NS/garboard.NS", "data release")
		twice(never, "apply", "--wait=ready", list("two"))
		s.lacks("configmaps/only-one", "serviceaccounts/a-helper", "jobs/before")
		var number struct{ Number int }
		s.must(json.Unmarshal([]byte(first), &number))
		twice(func() bool { return strings.HasSuffix(s.releases(), "rollback deployed") }, "rollback", "--wait=ready", s.name, fmt.Sprint(number.Number))
		s.wantField("configmaps/main", "data v", "one")
		s.wantField("secrets/login", "data", password)
		s.lacks("configmaps/only-two")
		want(t, "the releases after the install", strings.Count(s.releases(), ",")-installed, 2)
		twice(func() bool { return s.find("configmaps/records-NS/garboard.NS") == nil }, "delete", "--yes", s.name)
		want(t, "what is left", s.kubectl("get", "configmaps,secrets,serviceaccounts,jobs", "--field-selector", "metadata.name!=default", "-o", "name"), "")
		want(t, "the records", s.kubectl("-n", "records-"+s.name, "get", "configmaps,secrets", "-o", "name"), "secret/garboard."+s.name+".generated\n")
	}
}

func TestUpgradeThroughAFaultyLinkRunsEachHookOnce(t *testing.T) {
	s := shared(t)
	jobs := s.endJobs()
	var writes atomic.Int32
	// The server gets every write, and the answer to every third is lost.
	link := s.Proxy(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet || writes.Add(1)%3 != 0 {
				server.ServeHTTP(w, r)
				return
			}
			server.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "lost", http.StatusBadGateway)
		})
	})
	for _, version := range []string{"one", "two", "three"} {
		s.apply(restorable(version), "--kubeconfig", link).exits(0)
	}
	want(t, "the Jobs", jobs.take(), "init migrate migrate")
	want(t, "the history", s.releases(), "1 install deployed, 2 upgrade deployed, 3 upgrade deployed")
}
