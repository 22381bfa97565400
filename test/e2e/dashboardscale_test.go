package e2e_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/revision"
	"garboard.dev/garboard/test/sandbox"
)

// sampleFleet writes what a controller would for a rollout to 1,000 clusters that has halted in its second stage.
func (f *fleetStory) sampleFleet() []*v1alpha1.AddonBinding {
	needs := func(name, other string) string {
		return strings.TrimSuffix(app(name), "}") + ", dependsOn: [" + other + "]}"
	}
	f.put(addonSet("base", strings.Join([]string{app("cni"), needs("dns", "cni"), app("certs"), needs("ingress", "certs")}, ","),
		"rollout: {soak: 30m, stages: [{name: canary, clusterSelector: {matchLabels: {ring: canary}}}, {name: early, clusterSelector: {matchLabels: {ring: early}}}]}"))
	set := f.set("base")
	set.Status = v1alpha1.AddonSetStatus{Revision: 8, LastGoodRevision: 7, Rollout: v1alpha1.RolloutHalted, Stage: "early", Conditions: []metav1.Condition{{
		Type: "Ready", Status: "False", ObservedGeneration: set.Generation, LastTransitionTime: metav1.Now(),
		Reason: "Halted", Message: "revision 8 has halted: cluster eu-west-040 is less healthy than before, after 10m0s",
	}}}
	set.Status.Halt = &v1alpha1.Halt{Number: 1, Revision: 8, Clusters: []string{"eu-west-040"}}
	set.Status.NextStep = "Apply a fix, or go back to revision 7 with `garboard fleet rollback base`."
	// It lasts for the whole test.
	set.Status.Heartbeats = []v1alpha1.Heartbeat{{Shards: 1, Time: metav1.NewTime(time.Now().Add(time.Hour))}}
	f.must(f.api.Status().Update(f.t.Context(), set))

	all := make([]*v1alpha1.AddonBinding, 1000)
	var writes errgroup.Group
	writes.SetLimit(16)
	for i := range all {
		region := []string{"eu-west", "us-east", "ap-south", "us-west"}[i%4]
		name, status := fmt.Sprintf("%s-%03d", region, i), sampleStatus(i)
		labels := map[string]string{v1alpha1.LabelCluster: "true", "env": "prod", "region": region}
		if i < 10 {
			labels["ring"] = "canary"
		} else if i < 100 {
			labels["ring"] = "early"
		}
		all[i] = &v1alpha1.AddonBinding{
			ObjectMeta: revision.OwnerOf(addonset.Of(set)).Meta(name), Spec: v1alpha1.AddonBindingSpec{Set: "base", Cluster: name, Revision: status.Revision, Baseline: &v1alpha1.Baseline{}},
		}
		writes.Go(func() error {
			return f.api.Create(f.t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: name, Labels: labels}})
		})
		writes.Go(func() error {
			if err := f.api.Create(f.t.Context(), all[i]); err != nil {
				return err
			}
			all[i].Status = status
			return f.api.Status().Update(f.t.Context(), all[i])
		})
	}
	f.must(writes.Wait())
	return all
}

func sampleStatus(i int) v1alpha1.AddonBindingStatus {
	since := new(metav1.NewMicroTime(time.Now().Add(-time.Hour)))
	s := v1alpha1.AddonBindingStatus{ObservedGeneration: 1, Revision: 7, State: v1alpha1.StateReady, Sound: true, Passed: true, Since: since, SoundChangedAt: since}
	for _, name := range []string{"cni", "dns", "certs", "ingress"} {
		s.Addons = append(s.Addons, v1alpha1.AddonStatus{Name: name, State: v1alpha1.StateReady, Ready: 2})
	}
	s.Addons[0].Version = "3.29.1"
	if i < 44 {
		s.Revision = 8
		s.Addons[0].Version = "3.30.0"
	}
	fights := []v1alpha1.Cause{{Code: "fight", Addon: "dns", Message: `"autoscaler" keeps changing spec.replicas of Deployment kube-system/coredns`}}
	switch {
	case i == 38 || i == 39:
		s.SoundChangedAt, s.Passed = new(metav1.NowMicro()), false
	case i >= 40 && i < 44:
		why := fmt.Sprintf("0 of %d pods: container webhook is in CrashLoopBackOff", i-38)
		s.State, s.Sound, s.Passed, s.Broken = v1alpha1.StateWaiting, false, false, true
		s.Addons[2] = v1alpha1.AddonStatus{Name: "certs", State: v1alpha1.StateApplied, Ready: 1, Unready: 1, Causes: []v1alpha1.Cause{
			{Code: "not-ready", Object: "Deployment certs/webhook", Source: "configmap/certs/all:212", Message: why},
		}}
		s.Addons[3] = v1alpha1.AddonStatus{Name: "ingress", State: v1alpha1.StateWaiting, Unready: 6, Causes: []v1alpha1.Cause{
			{Code: "not-ready", Object: "Deployment ingress/controller", Others: 5, Message: "needs Deployment certs/webhook to be ready", BlockedBy: "certs"},
		}}
	case i == 517 || i == 802:
		s.State, s.Cause = v1alpha1.StateUnreachable, &v1alpha1.Cause{Code: "api-server", Message: fmt.Sprintf("needs the API server at https://api-%d.example.com", i)}
		s.Fights = fights // They are left from when it answered.
	case i == 263:
		s.Fights = fights
	}
	return s
}

func TestDashboardAtScale(t *testing.T) {
	f := inFleet(t)
	kubeconfig, down, _ := outage(t, f.Cluster)
	listsSince := func(mark sandbox.Mark) sandbox.Requests {
		all, err := f.RequestsSince(mark)
		f.must(err)
		return all.From("garboard/").Where(func(r sandbox.Request) bool {
			// The probe, which asks whether the server still answers, fetches nothing.
			return r.Verb == "list" && r.Namespace == f.name && !strings.Contains(r.URI, "metadata.name%3Dprobe")
		})
	}
	start := f.Mark()
	d := startDashboard(t, kubeconfig, "-n", f.name)
	want(t, "whether the lists at the start were found", len(listsSince(start)) > 0, true)
	bindings := f.sampleFleet()
	p := d.open()
	p.showsOnly("#chips", "all 1,000 harmed 1 unreachable 2 fight 1 waiting 4 applied 4 ready 993")
	p.shows("[data-set]", "canary 10 of 10 updated early 28 of 90 updated halted here · 2 soaking · 4 harmed the rest 0 of 900")
	p.showsOnly(".cause .line", "harmed eu-west-040 unreachable 2 clusters fight dns us-west-263 applied certs 4 clusters")
	few := func() {
		t.Helper()
		if n, _ := strconv.Atoi(p.eval(`document.querySelectorAll('*').length`)); n == 0 || n > 2000 {
			t.Fatalf("the page has %d elements for 1,000 clusters", n)
		}
	}
	few()
	p.click(cellOf("eu-west-040", "ingress"))
	p.shows(part("Blocking chain"), "CrashLoopBackOff")
	p.picture("fleet")
	p.click(`[role=columnheader][title="certs"]`)
	p.showsOnly("#chips", "all 1,000 harmed 1 applied 4 unknown 2 ready 994")
	// Words go by the add-on's state, as the chips do. A healthy add-on is found by its name.
	for _, filter := range [][2]string{{"applied", "all 4 harmed 1 applied 4"}, {"-ready", "all 6 harmed 1 applied 4 unknown 2"}, {"cni 263", "all 1 ready 1"}} {
		p.press("/", filter[0])
		p.showsOnly("#chips", filter[1])
		p.press(kb.Escape)
	}
	p.click(`.chip [data-state="applied"]`)
	p.showsOnly(rowNames, "eu-west-040 ap-south-042 us-east-041 us-west-043")
	p.click(`.cause [data-state="unreachable"]`)
	p.showsOnly(rowNames, "ap-south-802 us-east-517")
	p.shows("#detail", "region=ap-south", "needs the API server at https://api-802.example.com")
	want(t, "the fights on a cluster that does not answer", p.text(part("Fights")), "")
	p.click("#chips .tag")
	p.click(cellOf("eu-west-040", "ingress"))

	// From here on, there is no mouse.
	p.press(kb.ArrowDown, kb.ArrowDown, kb.ArrowDown, kb.ArrowDown, kb.ArrowLeft)
	p.shows("#detail", "certs on ap-south-042", "Holds up ingress")
	p.press(kb.Escape, "/", "region=eu-west -ring=canary -ready certs/web", kb.Enter)
	p.showsOnly(rowNames, "eu-west-040")
	p.showsOnly("#count", "1 of 1,000 clusters")
	p.press(kb.Escape)
	p.do(chromedp.KeyEvent(kb.End, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	p.press(kb.Enter)
	p.shows("#detail", "ingress on us-west-999")
	p.shows(rowNames, "us-west-999")
	few()
	eventually(t, "the address names the cell", func() bool { return strings.Contains(p.eval("location.hash"), "us-west-999") })
	p.do(chromedp.Reload())
	p.shows("#detail", "ingress on us-west-999")
	p.shows(rowNames, "us-west-999")

	heard, mark := d.overhear(), f.Mark()
	d.awaitHeard(heard, "us-west-999")
	whole, last := len(heard.String()), bindings[999]
	last.Status.State = v1alpha1.StateFailed
	last.Status.Addons[3] = v1alpha1.AddonStatus{Name: "ingress", State: v1alpha1.StateFailed, Causes: []v1alpha1.Cause{{Code: "denied", Message: markup + "\u202e\x1b[2J"}}}
	p.focus(`.cause:has([data-state="fight"])`)
	f.must(f.api.Status().Update(t.Context(), last))
	p.shows(part("Cause"), markup+`\u202e\u001b[2J`)
	p.shows(".cause:focus", "keeps changing spec.replicas")
	want(t, "the elements that the cluster made", p.eval(`document.querySelectorAll('#panes img, #panes b').length`), "0")
	d.awaitHeard(heard, "denied")
	want(t, "the bindings in the update", strings.Count(heard.String()[whole:], `"binding/`), 1)
	time.Sleep(quiet)
	want(t, "the lists for a new viewer and an update", fmt.Sprint(listsSince(mark)), "[]")
	t.Logf("the first message has %d bytes, and the update %d", whole, len(heard.String())-whole)

	// What changes during an outage shows after it.
	down.Store(true)
	p.shows("#stale", "The management cluster cannot be followed")
	p.showsOnly("#count", "1,000 clusters")
	p.picture("stale")
	f.must(f.api.Delete(t.Context(), last))
	down.Store(false)
	p.showsOnly("#count", "999 clusters")
	p.showsOnly("#stale", "")

	// The focus stays on an add-on that moves up its list.
	p.press(kb.Escape, "/", "us-west-263", kb.Enter, kb.Home, kb.Enter)
	p.focus(`#detail .entry:last-child button`)
	fighting := bindings[263]
	fighting.Status.State, fighting.Status.Addons[3].State = v1alpha1.StateFailed, v1alpha1.StateFailed
	f.must(f.api.Status().Update(t.Context(), fighting))
	p.showsOnly(`#detail .entry:first-of-type button:focus`, "ingress")

	// What waits for an add-on that has no cause to show is listed itself.
	fighting.Status.Addons[3].Causes = []v1alpha1.Cause{{Code: "denied", Message: "needs webhook certs", BlockedBy: "certs"}}
	f.must(f.api.Status().Update(t.Context(), fighting))
	p.shows(".cause", "failed ingress us-west-263 needs webhook certs")

	// The cursor stays on a column that shifts.
	p.press("/", kb.Enter, kb.End, kb.ArrowLeft)
	f.patch("admin", "addonsets.garboard.dev/base", `{"spec": {"rollout": {"stages": null}}}`)
	p.showsOnly(cellOf("us-west-263", "Stage"), "")
	want(t, "the cursor's column", p.eval(`document.querySelector('#rows [aria-selected=true]').dataset.column`), "certs")

	background := `getComputedStyle(document.body).backgroundColor`
	want(t, "the light background", p.eval("%s", background), "rgb(255, 255, 255)")
	p.prefer("dark")
	want(t, "the dark background", p.eval("%s", background), "rgb(20, 23, 28)")
}
