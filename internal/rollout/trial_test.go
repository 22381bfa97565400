package rollout_test

import (
	"strings"
	"testing"
	"time"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/rollout"
)

type (
	addons    = []v1alpha1.AddonStatus
	workloads = []v1alpha1.Workload
)

// judged returns the status of a cluster that was as in the first two, and is now as in the others.
func judged(addonsBefore addons, before v1alpha1.Census, addonsNow addons, now v1alpha1.Census) v1alpha1.AddonBindingStatus {
	b := &v1alpha1.AddonBinding{Spec: v1alpha1.AddonBindingSpec{Revision: 2, Turn: 1}, Status: v1alpha1.AddonBindingStatus{Revision: 1, Addons: addonsBefore}}
	rollout.Begin(b, before)
	rollout.Arrive(b.Spec, &b.Status, epoch)
	b.Status.Addons = addonsNow
	rollout.Terms{LastGood: 1, Timeout: time.Hour}.Judge(b.Spec, &b.Status, rollout.Observation{Census: now, At: epoch})
	return b.Status
}

func TestObjectsAreComparedWithTheBaseline(t *testing.T) {
	with := func(name string, ready, unready int32) v1alpha1.AddonStatus {
		return v1alpha1.AddonStatus{Name: name, Ready: ready, Unready: unready}
	}
	failing := func(object string) addons {
		return addons{{Name: "a", State: v1alpha1.StateFailed, Unready: 1, Causes: []v1alpha1.Cause{{Object: object}}}}
	}
	for name, c := range map[string]struct {
		before, now   addons
		failed, sound bool
	}{
		"a new object is not ready":      {addons{with("a", 5, 0)}, addons{with("a", 6, 1)}, false, false},
		"a new add-on is not ready":      {addons{with("a", 5, 0)}, addons{with("a", 5, 0), with("b", 0, 1)}, false, false},
		"objects were pruned":            {addons{with("a", 5, 0)}, addons{with("a", 2, 0)}, false, true},
		"no nodes, and one more":         {addons{with("a", 5, 2)}, addons{with("a", 5, 3)}, false, true},
		"one broke, and another is new":  {addons{with("a", 5, 2)}, addons{with("a", 4, 3), with("b", 1, 0)}, false, false},
		"the failure was there before":   {failing("x"), failing("x"), false, true},
		"something else has failed here": {failing("x"), failing("y"), true, false},
	} {
		if status := judged(c.before, v1alpha1.Census{}, c.now, v1alpha1.Census{}); status.Broken != c.failed || status.Sound != c.sound {
			t.Errorf("%s: broken is %t and sound is %t", name, status.Broken, status.Sound)
		}
	}
}

func TestPodsAreComparedWithTheBaseline(t *testing.T) {
	pods := func(name string, generation int64, ready, wanted int32) v1alpha1.Workload {
		_, addon, _ := strings.Cut(name, " ")
		return v1alpha1.Workload{Name: name, Addon: addon, Generation: generation, Ready: ready, Wanted: wanted}
	}
	const own, added, other = "DaemonSet cni", "Deployment cni", "Deployment dns"
	manual := pods(own, 2, 3, 3)
	manual.Manual = true
	for name, c := range map[string]struct {
		before, now    workloads
		harm, unproven string
	}{
		"a dead node, and no worse":   {workloads{pods(own, 1, 2, 3)}, workloads{pods(own, 2, 2, 3)}, "", ""},
		"a dead node, and worse":      {workloads{pods(own, 1, 2, 3)}, workloads{pods(own, 2, 0, 3)}, "0 of 3 pods ready, and had 2", "no pod"},
		"another set's pods":          {workloads{pods(own, 1, 3, 3), pods(other, 1, 2, 2)}, workloads{pods(other, 1, 0, 2)}, "Deployment dns", ""},
		"scaled down":                 {workloads{pods(added, 1, 5, 5)}, workloads{pods(added, 2, 2, 2)}, "", ""},
		"a selector that picks none":  {workloads{pods(own, 1, 3, 3)}, workloads{pods(own, 2, 0, 0)}, "0 of 0 pods", "no pod"},
		"new, short of the dead node": {workloads{pods(other, 1, 2, 3)}, workloads{pods(other, 1, 2, 3), pods(own, 1, 2, 3)}, "", ""},
		"new, and cannot start":       {workloads{pods(own, 1, 2, 3)}, workloads{pods(own, 1, 2, 3), pods(added, 1, 0, 1)}, "the new Deployment cni", "no pod"},
		"down before, and changed":    {workloads{pods(own, 1, 0, 3)}, workloads{pods(own, 2, 0, 3)}, "", "no pod of the present DaemonSet cni"},
		"down before, and untouched":  {workloads{pods(own, 1, 3, 3), pods(added, 1, 0, 1)}, workloads{pods(own, 2, 3, 3), pods(added, 1, 0, 1)}, "", ""},
		"replaced only by hand":       {workloads{pods(own, 1, 3, 3)}, workloads{manual}, "", "no pod of the present"},
	} {
		cni := addons{{Name: "cni"}}
		status := judged(cni, v1alpha1.Census{Workloads: c.before}, cni, v1alpha1.Census{Workloads: c.now})
		says := func(got, want string) bool { return strings.Contains(got, want) && (got == "") == (want == "") }
		if !says(status.Harm, c.harm) || !says(status.Unproven, c.unproven) {
			t.Errorf("%s: the harm is %q, and it %q", name, status.Harm, status.Unproven)
		}
	}
	if status := judged(nil, v1alpha1.Census{ReadyNodes: 3}, nil, v1alpha1.Census{ReadyNodes: 1, UnreadyNodes: 2}); status.Harm != "1 of 3 nodes are ready, and 3 were" {
		t.Errorf("the harm to nodes is %q", status.Harm)
	}
}
