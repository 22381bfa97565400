package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/test/sandbox"
)

// finds wants a filter to leave these rows, and clears it.
func (p tab) finds(filter, rows string) {
	p.t.Helper()
	p.press("/", filter)
	p.showsOnly(rowNames, rows)
	p.press(kb.Escape)
}

func TestDashboardShowsHaltsDriftAndAStoppedController(t *testing.T) {
	f := inCase(t, "pause-resumes-bad-rollout", 3)
	p := startDashboard(t, f.ownKubeconfig(), "-n", f.name).open()
	controller := f.controller()

	// A source error is a cause before there is any cluster to show it on.
	f.documents = f.load("set.yaml")
	f.put(f.documents[1])
	p.shows(".causes", "set base", "ConfigMap "+f.name+"/cni does not exist")
	p.press("n")
	p.shows("#detail", "ConfigMap "+f.name+"/cni does not exist")
	f.edit(`agent:v1"}]`, `agent:v1"}]`+"\n    ---\n    {apiVersion: v1, kind: ConfigMap, metadata: {name: rules, namespace: NS}, data: {a: x, b: x}}")
	f.awaitGood(1)
	p.shows("#detail", "This cause is over.")
	p.press(kb.Escape)

	// Each edit is credited to its own manager, and leaves a mark.
	for _, edit := range [][2]string{{"first-editor", "a"}, {"second-editor", "b"}} {
		f.b.patch(edit[0], "configmap/rules", `{"data": {"`+edit[1]+`": "edited"}}`)
		f.awaitEvent(fmt.Sprintf("%q had changed data.%s", edit[0], edit[1]))
	}
	p.click(cellOf("prod1", "cni") + ` .mark[aria-label="drift was repaired"]`)
	p.shows(part("Drift"), `"first-editor" had changed data.a`, `"second-editor" had changed data.b`)
	want(t, "whether an edit counts twice", strings.Contains(p.text(part("Drift")), "times"), false)
	want(t, "the marks", p.eval(`document.querySelectorAll('#rows .mark').length`), "1")
	p.press(kb.Escape)

	f.edit("{name: canary, ", "{name: canary, approval: true, ")
	f.edit("agent:v1", "agent:bad")
	p.shows("[data-set]", "awaits approval", "garboard fleet approve base")
	f.fleet("approve", "base").exits(0)
	f.fleet("pin", "base", "prod2").exits(0)
	f.hurry("canary", "0 of 3 pods")
	f.fleet("hold", "base", "--reason", "incident").exits(0)
	p.shows("[data-set]", "On hold: incident", "Approved for revision 2: canary", "Pinned: prod2 at 1", "garboard fleet rollback base", "--lift-halt")
	p.showsOnly("#rows", "canary harmed canary 2 harmed prod1 ready the rest 1 ready prod2 ready the rest 1 pinned ready")
	p.click(cellOf("canary", "cni"))
	p.shows(part("Halt"), "0 of 3 pods ready, and had 3", "go back to revision 1 with garboard fleet rollback base")
	p.picture("harmed")
	p.press(kb.Escape)
	p.finds("halted", "canary")
	p.finds("base -harmed", "prod1 prod2")

	f.fleet("rollback", "base").exits(0)
	f.put(configMap("cni", `a.yaml: "kind: [oops"`))
	p.showsOnly(".cause .line", "unloaded cni 3 clusters")
	p.showsOnly(`#rows [data-column="cni"]`, "unloaded unloaded unloaded")
	p.press("n")
	p.shows(part("Source"), "configmap/cni/a.yaml")

	controller.interrupt().exits(0)
	f.ageHeartbeats("base")
	p.showsOnly("#live", "not live")
	p.shows("#stale", "No controller serves these sets")
	p.showsOnly(`#rows [data-column="State"]`, "stale stale stale")
	p.shows(".causes", "no controller serves the cluster")
}

// report writes what a controller would of one cluster.
func (f *fleetStory) report(set *v1alpha1.AddonSet, cluster string, fights []v1alpha1.Cause, addons ...v1alpha1.AddonStatus) {
	b := f.binding(set.Name, cluster)
	if b.Name == "" {
		b = *revision.OwnerOf(addonset.Of(set)).NewBinding(types.NamespacedName{Namespace: set.Namespace, Name: cluster})
		b.Spec.Revision = set.Status.Revision
		f.must(f.api.Create(f.t.Context(), &b))
	}
	b.Status = v1alpha1.AddonBindingStatus{ObservedGeneration: b.Generation, Revision: b.Spec.Revision, State: addons[0].State, Addons: addons, Fights: fights}
	f.must(f.api.Status().Update(f.t.Context(), &b))
}

func TestDashboardFiltersAndSmallWindows(t *testing.T) {
	t.Parallel()
	// It has no Cluster API.
	management := sandbox.New(t, sandbox.Options{})
	command(t, "install", "--crds-only", "--kubeconfig", management.Kubeconfig()).exits(0)
	f := managedBy(t, management)
	long := strings.Repeat("very-long-", 6)[:58]
	f.put(addonSet(long, app("net")+","+app(long), ""))
	set := f.set(long)
	set.Status = v1alpha1.AddonSetStatus{Revision: 1234, Heartbeats: []v1alpha1.Heartbeat{{Shards: 1, Time: metav1.NewTime(time.Now().Add(time.Hour))}}}
	f.must(f.api.Status().Update(t.Context(), set))
	addon := func(name string, state v1alpha1.State, object, message string) v1alpha1.AddonStatus {
		a := v1alpha1.AddonStatus{Name: name, State: state, Version: "1.2.3"}
		if object != "" {
			a.Causes = []v1alpha1.Cause{{Code: "not-ready", Object: object, Message: message}}
		}
		return a
	}
	fight := []v1alpha1.Cause{{Code: "fight", Addon: long, Message: `"operator" keeps changing data.k`}}
	f.report(set, "a", fight, addon("net", "Failed", "Service a/ipv4", "it needs --mode=dual"), addon(long, "Ready", "", ""))
	f.report(set, "b", nil, addon("net", "Failed", "Service a/ipv6", "it needs --mode=dual"), addon(long, "Ready", "", ""))
	pulling := func(state v1alpha1.State, message string) {
		for _, cluster := range []string{"c", "d"} {
			f.report(set, cluster, nil, addon(long, state, "Deployment a/app", message), addon("net", "Ready", "", ""))
		}
	}
	pulling("Applied", "0 of 1 pods: container main is in ImagePullBackOff")
	kubeconfig, down, _ := outage(t, f.Cluster)
	d := startDashboard(t, kubeconfig)
	p := d.open()

	p.showsOnly(cellOf("a", "net"), "failed 1.2.3")
	p.shows(".causes", "Service a/ipv4", "Service a/ipv6")
	p.shows(`[role=columnheader][title^="very"] small`, "2 not ready, 1 in a fight")
	p.finds("fight", "a")
	p.finds("mode=dual", "a b")
	p.finds(long[:14]+"x", "")
	p.click(`.chip [data-state="fight"]`)
	p.showsOnly(rowNames, "a")
	p.press(kb.Escape)
	const cut = `[...document.querySelectorAll('#side .whole')].filter((e) => e.scrollWidth > e.clientWidth || e.getBoundingClientRect().right > side.getBoundingClientRect().right).length`
	p.showsOnly("#side .whole", "revision 1234 2 clusters")
	want(t, "how many of those are cut", p.eval(cut), "0")

	p.do(chromedp.EmulateViewport(1200, 800))
	p.focus(`.cause:has([data-state="applied"])`)
	p.press(kb.Enter)
	p.showsOnly(rowNames, "c d")
	want(t, "what has the focus", p.eval("document.activeElement.id"), "detail")
	pulling("Failed", "0 of 1 pods, past the progress deadline: container main is in ErrImagePull")
	p.shows("#detail", "past the progress deadline")
	p.showsOnly(rowNames, "c d")
	for _, cluster := range []string{"c", "d"} {
		f.report(set, cluster, nil, addon(long, "Ready", "", ""), addon("net", "Ready", "", ""))
	}
	p.shows("#empty", "This cause is over")

	p.eval(`location.hash = 'addon=removed'`)
	p.shows("#empty", "The add-on removed is gone")
	want(t, "the choice of add-on", p.eval(`addon.selectedOptions[0].text`), "removed (gone)")
	p.eval(`location.hash = ''`)
	p.do(chromedp.EmulateViewport(390, 800))
	eventually(t, "an add-on's column is in view", func() bool {
		return p.eval(`document.querySelector(%q)?.getBoundingClientRect().right <= innerWidth`, cellOf("a", "net")) == "true"
	})
	p.picture("phone")

	heard := d.overhear()
	down.Store(true)
	p.shows("#stale", "The management cluster cannot be followed")
	down.Store(false)
	p.showsOnly("#stale", "")
	d.awaitHeard(heard, "The management cluster cannot be followed")
	d.neverSent(heard, "Clusters cannot be followed")

	// A page that was out of sight is not live until it has heard from its server.
	const hide = `(Object.defineProperty(document, 'hidden', {value: %t, configurable: true}), document.dispatchEvent(new Event('visibilitychange')), live.innerText)`
	want(t, "the badge of a hidden page", p.eval(hide, true), "not live")
	want(t, "the badge on its return", p.eval(hide, false), "not live")
	p.showsOnly("#live", "live")
}

func TestDashboardOfOneClusterShowsOwnCausesAndAFreeze(t *testing.T) {
	s := shared(t)
	s.apply(docs(namespace, configMap("settings", "k: v"), deployment("1"))).exits(0)
	s.remove("configmap/settings")
	var frozen atomic.Bool
	d := startDashboard(t, s.hanging(func(*http.Request) bool { return frozen.Load() }), "--inventory-namespace", "records-"+s.name)
	heard, p := d.overhear(), d.open()
	p.showsOnly(cellOf(s.name, "State"), "drifted")
	p.showsOnly(cellOf(s.name, "Cause"), "ConfigMap "+s.name+"/settings: it has been deleted")
	p.finds("waiting", s.name)
	p.finds("failed", "")

	// The page is told long before the reading gives up.
	frozen.Store(true)
	p.shows("#live", "not live")
	d.awaitHeard(heard, "The cluster is slow to answer.")
}
