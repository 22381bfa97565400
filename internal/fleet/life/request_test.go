package life

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/outcome"
)

func TestWhatHoldsAnUpgrade(t *testing.T) {
	sourceError := []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonSourceError}}
	uses := func(addon, version string, action outcome.Action) func(*v1alpha1.AddonSet, *Binding) {
		return func(s *v1alpha1.AddonSet, b *Binding) {
			s.Spec.Lifecycle.HoldForRemovedAPIs = true
			b.Result.Objects = []outcome.Object{{Addon: addon, ID: object.ID{Group: "flowcontrol.apiserver.k8s.io", Kind: "FlowSchema"}, Version: version, Action: action}}
		}
	}
	for name, c := range map[string]struct {
		change func(*v1alpha1.AddonSet, *Binding)
		want   string
	}{
		"all is ready":        {func(*v1alpha1.AddonSet, *Binding) {}, ""},
		"another is unready":  {func(_ *v1alpha1.AddonSet, b *Binding) { b.Addons[1].State = v1alpha1.StateFailed }, ""},
		"it is unready":       {func(_ *v1alpha1.AddonSet, b *Binding) { b.Addons[0].State = v1alpha1.StateApplied }, "add-on ccm is not ready"},
		"there is no report":  {func(_ *v1alpha1.AddonSet, b *Binding) { b.Result = nil }, "yet to be checked"},
		"there is no answer":  {func(_ *v1alpha1.AddonSet, b *Binding) { b.Cause = &v1alpha1.Cause{Message: "down"} }, "cannot be checked: down"},
		"it awaits a turn":    {func(_ *v1alpha1.AddonSet, b *Binding) { b.Awaiting = []string{"ccm"} }, "waits for the cluster's turn"},
		"it soaks":            {func(_ *v1alpha1.AddonSet, b *Binding) { b.Object.Spec.Turn = 1 }, "yet to prove sound"},
		"the set has changed": {func(s *v1alpha1.AddonSet, _ *Binding) { s.Generation++ }, "not loaded"},
		"a revision is due":   {func(s *v1alpha1.AddonSet, _ *Binding) { s.Status.Revision++ }, "revision 2 has yet to reach"},
		"the cluster is pinned": {func(s *v1alpha1.AddonSet, _ *Binding) {
			s.Status.Revision++
			s.Annotations = map[string]string{v1alpha1.AnnotationPin: "east=1"}
		}, ""},
		"its source is broken": {func(s *v1alpha1.AddonSet, _ *Binding) {
			s.Status.Conditions, s.Status.Unloaded = sourceError, []string{"ccm"}
		}, "not loaded"},
		"another source is broken": {func(s *v1alpha1.AddonSet, _ *Binding) {
			s.Status.Conditions, s.Status.Unloaded = sourceError, []string{"dns"}
		}, ""},
		"a later step removes it":   {uses("dns", "v1beta3", outcome.Unchanged), "which Kubernetes 1.32 removes"},
		"it was removed earlier":    {uses("dns", "v1beta2", outcome.Unchanged), ""},
		"the API stays":             {uses("dns", "v1", outcome.Unchanged), ""},
		"its object has gone":       {uses("dns", "v1beta3", outcome.Pruned), ""},
		"another set's add-on uses": {uses("other", "v1beta3", outcome.Unchanged), ""},
		"what it uses is not known": {func(s *v1alpha1.AddonSet, b *Binding) {
			s.Spec.Lifecycle.HoldForRemovedAPIs = true
			b.Addons[1].State, b.Result.Held = v1alpha1.StateWaiting, []outcome.Object{{Addon: "dns"}}
		}, "add-on dns is not ready"},
	} {
		set := &v1alpha1.AddonSet{
			Spec:   v1alpha1.AddonSetSpec{Addons: []v1alpha1.Addon{{Name: "ccm", BeforeUpgrade: true}, {Name: "dns"}}},
			Status: v1alpha1.AddonSetStatus{Revision: 1, LastGoodRevision: 1},
		}
		b := &Binding{
			Object: &v1alpha1.AddonBinding{Spec: v1alpha1.AddonBindingSpec{Revision: 1}}, Result: &outcome.Result{},
			Addons: []v1alpha1.AddonStatus{{Name: "ccm", State: v1alpha1.StateReady}, {Name: "dns", State: v1alpha1.StateReady}},
		}
		c.change(set, b)
		b.Request = RequestOf(addonset.Of(set), "east")
		got := b.blockers(version.MustParse("v1.30.2"), version.MustParse("v1.33.0"))
		if (c.want == "") != (len(got) == 0) || (len(got) > 0 && !strings.Contains(got[0].why, c.want)) {
			t.Errorf("%s: got %v, want %q", name, got, c.want)
		}
	}
}

func TestSuspendedSetDeletesNoLoadBalancer(t *testing.T) {
	set := &v1alpha1.AddonSet{}
	set.Spec.Lifecycle.DeleteLoadBalancers = &v1alpha1.DeleteLoadBalancers{}
	active := RequestOf(addonset.Of(set), "east")
	set.Spec.Suspend = true
	if suspended := RequestOf(addonset.Of(set), "east"); active.LoadBalancers != defaultTimeout || suspended.Asks() {
		t.Errorf("got %v and %v", active, suspended)
	}
}

func TestGateIsReadFromFlags(t *testing.T) {
	for flags, want := range map[string]gateState{
		"":               gateUnknown,
		"--leader-elect": gateUnknown,
		"--feature-gates=A=false,RuntimeSDK=true":                          gateOn,
		"--feature-gates=RuntimeSDK=false,A=true":                          gateOff,
		"--feature-gates=RuntimeSDK=false --feature-gates=RuntimeSDK=true": gateOn,
		"--feature-gates=RuntimeSDK=false;--feature-gates=RuntimeSDK=true": gateUnknown,
	} {
		var deployments []unstructured.Unstructured
		for args := range strings.FieldsFuncSeq(flags, func(r rune) bool { return r == ';' }) {
			var d unstructured.Unstructured
			if err := yaml.Unmarshal([]byte(`spec: {template: {spec: {containers: [{args: ["`+args+`"]}]}}}`), &d.Object); err != nil {
				t.Fatal(err)
			}
			deployments = append(deployments, d)
		}
		if got := gateOf(deployments); got != want {
			t.Errorf("%q: got %d, want %d", flags, got, want)
		}
	}
}
