package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/test/sandbox"
)

func TestDashboardFollowsAFleet(t *testing.T) {
	f := inFleet(t)
	f.register("a", f.a, ", case: lower")
	f.register("b", f.b, ", case: UPPER")
	f.controller()
	mark := f.Mark()
	d := startDashboard(t, f.ownKubeconfig(), "-n", f.name)
	heard, p := d.overhear(), d.open()
	p.shows("#empty", "There are no AddonSets in namespace "+f.name)

	login := manifest("v1", "Secret", "login", "stringData: {password: hunter2-value}")
	// Late states that it needs app. That last needs late follows only from a Namespace.
	f.put(version("1", login, deployment("1")), sourceOf("late", strings.Replace(namespace, "NS", "NS-late", 1)),
		sourceOf("last", configMap("last", "k: v"), strings.Replace(configMap("lodger", "k: v"), "NS", "NS-late", 1)),
		addonSet("base", app("app")+", {name: late, source: {configMap: {name: late}}, dependsOn: [app]}, "+app("last"),
			"rollout: {stages: [{name: canary, clusterSelector: {matchLabels: {id: b}}}]}"))
	p.showsOnly("#rows", "a waiting the rest 1 applied waiting waiting b waiting canary 1 applied waiting waiting")
	p.click(cellOf("a", "last"))
	p.shows(part("Cause"), "needs Deployment "+f.name+"/app to be ready")
	p.shows(part("Blocking chain"), "last waiting needs late late waiting needs app app applied Deployment "+f.name+"/app")
	// Six cells are not ready, for one cause.
	p.showsOnly(".cause .line", "applied app 2 clusters")
	p.picture("chain")

	f.a.rollOut("app")
	f.b.rollOut("app")
	p.showsOnly("#rows", "a ready the rest 1 ready ready ready b ready canary 1 ready ready ready")
	p.shows("[data-set]", "all 2 clusters are ready")
	f.a.patch("kubectl-edit", "configmap/last", `{"data": {"k": "edited"}}`)
	p.shows(part("Drift"), "ConfigMap "+f.name+`/last: "kubectl-edit" had changed data.k`)
	stop := f.a.rival("operator", "secret/login", `{"stringData": {"password": "rival-value"}}`)
	p.showsOnly(rowOf("a"), "a fight the rest 1 fight ready ready")
	want(t, "whether last shows what happened to app", strings.Contains(p.text("#detail"), "operator"), false)
	p.click(`.cause [data-state="fight"]`)
	p.shows("#detail h2", "app on a")
	p.shows(part("Fights"), `"operator" keeps changing data.password`, "garboard.dev/ignore-fields")
	p.shows(part("Drift"), "Secret "+f.name+"/login")
	want(t, "whether app shows what happened to last", strings.Contains(p.text("#detail"), "kubectl-edit"), false)
	p.picture("fight")
	p.click("#chips .tag")
	p.click(cellOf("a", "last"))
	stop()

	f.put(version("2", login, deployment("1"), picky()))
	p.shows("[data-set]", "halted", "canary 0 of 1 updated halted here · 1 harmed the rest 0 of 1")
	p.press("n")
	p.shows("#detail", "app on b", "failed", "picky-UPPER")
	p.click("[data-set] [aria-current]")
	p.showsOnly(rowNames, "b")
	p.shows(".history", "2 Halted", "Changed app", "1 Complete")
	p.picture("halted")
	f.remove("secret/b")
	p.shows("#empty", "Nothing matches")

	d.awaitHeard(heard, "Secret "+f.name+"/login", "data.password", `"id":"a"`, `"drop":["binding/`)
	d.interrupt().exits(0)
	d.neverSent(heard, "hunter2-value", "aHVudGVyMi12YWx1ZQ", "rival-value", "cml2YWwtdmFsdWU", f.encoded(f.a.ownKubeconfig())[:40], "certificate-authority")
	all, err := f.RequestsSince(mark)
	f.must(err)
	own := all.Where(func(r sandbox.Request) bool { return r.User == f.name })
	want(t, "whether the dashboard's requests were found", len(own) > 0, true)
	want(t, "its writes", fmt.Sprint(own.Writes()), "[]")
}

// outage puts a proxy before a cluster. While it is down, it refuses requests and drops the watches.
func outage(t *testing.T, c *sandbox.Cluster) (kubeconfig string, down *atomic.Bool, requests *atomic.Int32) {
	down, requests = &atomic.Bool{}, &atomic.Int32{}
	return c.Proxy(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1); down.Load() {
				http.Error(w, "cut off", http.StatusBadGateway)
				return
			}
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			go func() {
				for ctx.Err() == nil && !down.Load() {
					time.Sleep(25 * time.Millisecond)
				}
				cancel()
			}()
			server.ServeHTTP(w, r.WithContext(ctx))
		})
	}), down, requests
}

const markup = `<img src=x onerror="document.title='run'"><b>bold</b>`

func TestDashboardShowsOneCluster(t *testing.T) {
	s := shared(t)
	s.apply(docs(namespace, configMap("settings", "k: v"), manifest("v1", "Secret", "login", "stringData: {password: hunter2-value}"), job("app", "app:1", ""))).exits(0)
	s.garboard("apply", "--name", "plain", s.path(configMap("plain", "k: v"))).exits(0)
	kubeconfig, down, requests := outage(t, s.Cluster)
	d := startDashboard(t, kubeconfig, "--inventory-namespace", "records-"+s.name)
	d.says("this cluster's add-ons")
	before := requests.Load()
	time.Sleep(quiet)
	want(t, "the requests while no page is open", requests.Load()-before, 0)

	heard, p := d.overhear(), d.open()
	p.shows(rowOf(s.name), "waiting 4 3 0 Job "+s.name+"/app")
	p.showsOnly(rowOf("plain"), "plain ready 1 1 0")
	s.patch("kubectl-edit", "secret/login", `{"stringData": {"other": "x"}, "data": {"password": "b3RoZXItdmFsdWU="}}`)
	s.remove("configmap/settings")
	s.patch("kube-controller-manager", "jobs/app", fmt.Sprintf(`{"status": {"failed": 1, "startTime": %q, "conditions": [
		{"type": "FailureTarget", "status": "True", "reason": "BackoffLimitExceeded", "message": %q}]}}`, longAgo, markup), "status")
	s.remove("configmap/plain")
	p.press("/", "settings", kb.Enter, kb.Enter)
	p.showsOnly(rowNames, s.name)
	p.shows(part("Drift"), "ConfigMap "+s.name+"/settings it has been deleted", "Secret "+s.name+"/login applied fields have changed", "kubectl-edit")
	p.shows(part("Cause"), markup)
	want(t, "the elements that the cluster made", p.eval(`document.querySelectorAll('#panes img, #panes b').length`), "0")
	p.picture("cluster")
	p.press(kb.Escape, kb.Escape)
	p.showsOnly(`#rows [data-column="State"]`, "failed drifted")

	down.Store(true)
	p.shows("#stale", "may be out of date", "The cluster cannot be read")
	p.showsOnly(rowNames, s.name+" plain")
	d.awaitHeard(heard, "Secret "+s.name+"/login", "applied fields have changed", "The cluster cannot be read")
	d.neverSent(heard, "hunter2-value", "aHVudGVyMi12YWx1ZQ", "other-value", "b3RoZXItdmFsdWU")

	// The page outlasts its server, and forgets what the next one does not have.
	d.interrupt().exits(0)
	p.shows("#stale", "The dashboard does not answer")
	s.garboard("delete", "plain", "--yes").exits(0)
	address, _ := url.Parse(d.url)
	startDashboard(t, s.Kubeconfig(), "--inventory-namespace", "records-"+s.name, "--listen", address.Host)
	p.showsOnly(rowNames, s.name)
	p.showsOnly("#stale", "")
	p.do(chromedp.EmulateViewport(420, 800))
	want(t, "whether a narrow page overflows", p.eval(`document.documentElement.scrollWidth > innerWidth`), "false")
	p.picture("narrow")

	// A record that cannot be read is a failure here too.
	p.do(chromedp.EmulateViewport(1440, 800))
	s.patch("newer", "configmap/records-NS/"+inventory.Name(s.name), `{"data": {"version": "99"}}`)
	s.garboard("status").exits(1).says("cannot read the inventory")
	p.showsOnly("#chips", "all 1 failed 1")
	p.showsOnly(".cause .line", "failed (records)")
	p.press("n")
	p.shows(part("Cause"), "cannot read the inventory in ConfigMap records-"+s.name, "Upgrade Garboard.")
	p.picture("unreadable")
}

func TestDashboardDoesWithWhatItMayRead(t *testing.T) {
	f := inClusterAPI(t)
	// All stories' ClusterResourceSets have their records in kube-system, where a workload with no pod would leave the stage unproven.
	const stages = "rollout: {stages: [{name: canary, optional: true, clusterSelector: {matchLabels: {env: prod}}}]}"
	f.put(version("1"), resourceSet("NS"+takenOver, "Reconcile", "app"), sourceOf("other", namespace), addonSet("base", app("other"), stages))
	f.controller()
	d := startDashboard(t, f.ownKubeconfig())
	d.says("the fleet in every namespace")
	d.awaitHeard(d.overhear(), `{"addon":"`+f.name+`/app","state":"applied"}`, `"name":"`+f.name+`","reason":"Ready"`,
		`"addons":["other"],"stages":[{"name":"canary","clusters":2`)
	d.interrupt().exits(0)

	user := f.name + "-reader"
	reader := f.KubeconfigFor(t, user)
	command(t, "dashboard", "--kubeconfig", reader).exits(1).says("forbidden", "with -n", "--view=cluster")
	f.kubectl("create", "role", user, "--verb=list,watch", "--resource=addonsets,addonbindings")
	f.kubectl("create", "rolebinding", user, "--role", user, "--user", user)
	f.must(f.KubectlCommand(t.Context(), "config", "set-context", "--current", "--namespace", f.name, "--kubeconfig", reader).Run())
	eventually(t, "the role is in force", func() bool {
		_, err := f.tryKubectl("auth", "can-i", "list", "addonsets", "--as", user)
		return err == nil
	})
	d = startDashboard(t, reader)
	d.says("the fleet in namespace " + f.name)
	d.awaitHeard(d.overhear(), "You may not list and watch Secrets", "You may not list and watch Clusters", `"name":"stage unknown","clusters":2`)
}

func TestDashboardAnswersOnlyReadsByItsOwnName(t *testing.T) {
	s := shared(t)
	d := startDashboard(t, s.Kubeconfig())
	address, _ := url.Parse(d.url)
	for _, c := range []struct {
		method, path, host string
		status             int
	}{
		{http.MethodGet, "", address.Host, http.StatusOK},
		{http.MethodGet, "app.js", "localhost:9000", http.StatusOK},
		{http.MethodHead, "events", "[::1]:9000", http.StatusOK},
		{http.MethodGet, "", "example.com:" + address.Port(), http.StatusForbidden},
		{http.MethodGet, "events", "localhost.example.com", http.StatusForbidden},
		{http.MethodGet, "events", "127.0.0.1.example.com", http.StatusForbidden},
		{http.MethodPost, "", address.Host, http.StatusMethodNotAllowed},
		{http.MethodDelete, "events", address.Host, http.StatusMethodNotAllowed},
		{http.MethodGet, "server.go", address.Host, http.StatusNotFound},
	} {
		// Each goes to the dashboard's own socket, whatever its Host header says.
		request, _ := http.NewRequestWithContext(t.Context(), c.method, d.url+c.path, nil)
		request.Host = c.host
		response, err := http.DefaultClient.Do(request)
		s.must(err)
		s.must(response.Body.Close())
		want(t, fmt.Sprint("the status of ", c), response.StatusCode, c.status)
		want(t, fmt.Sprint("the policy of ", c), strings.HasPrefix(response.Header.Get("Content-Security-Policy"), "default-src 'none';"), true)
	}

	start := func(flags ...string) *run {
		return command(t, append([]string{"dashboard", "--kubeconfig", s.Kubeconfig()}, flags...)...)
	}
	start("--help").exits(0).says(`default "127.0.0.1:7380"`, "Examples:")
	start("--listen", "7380").exits(2).says("HOST:PORT")
	start("--listen", address.Host).exits(1).says("address already in use", "--listen")
	start("--listen", ":0").until("http://127.0.0.1:").interrupt().exits(0)
	start("--view", "fleet").exits(1).says("garboard install")
	command(t, "dashboard").exits(1).says("no cluster is configured", "--kubeconfig")
	kubeconfig, down, _ := outage(t, s.Cluster)
	down.Store(true)
	start("--kubeconfig", kubeconfig).exits(1).says("cut off", "--context")
}
