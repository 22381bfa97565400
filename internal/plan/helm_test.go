package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/test/fixture"
)

func hook(kind object.Kind, name, events, weight string) string {
	return doc(kind, fmt.Sprintf("%s, annotations: {helm.sh/hook: %q, helm.sh/hook-weight: %q}", name, events, weight))
}

func TestHooksGoByWeightNameAndKind(t *testing.T) {
	p := fixture.Plan(t, fixture.Addon(t, "app", hook(object.Job, "ten", "pre-install", "10")+hook(object.Job, "two", "test", " 2")+hook(object.Pod, "minus", "pre-install", "-5")+
		hook("Widget.x.io", "same", "pre-install", "")+hook(object.Job, "same", "pre-install", "heavy")+hook(object.ServiceAccount, "same", "pre-install", "0")+hook(object.Job, "a", "post-upgrade", "0")))
	const want = "[Pod team/minus Job team/a ServiceAccount team/same Job team/same Widget same Job team/two Job team/ten]"
	if got := fmt.Sprint(p.HooksOf("app")); got != want || len(p.Steps) > 0 || len(p.ApplyHooks()) != 6 {
		t.Errorf("got %s, the steps %s and %d for apply, want %s, none and 6", got, p.Steps, len(p.ApplyHooks()), want)
	}
}

func TestDeletePolicies(t *testing.T) {
	for annotation, want := range map[string][3]bool{
		"": {true, false, false},
		", helm.sh/hook-delete-policy: hook-succeeded":                      {false, true, false},
		", helm.sh/hook-delete-policy: 'Hook-Failed, before-hook-creation'": {true, false, true},
		", helm.sh/hook-delete-policy: never":                               {},
	} {
		step := fixture.Plan(t, fixture.Addon(t, "app", doc(object.Secret, "a, annotations: {helm.sh/hook: pre-install"+annotation+"}"))).Hooks[0]
		if got := [3]bool{step.Hook.DeleteFirst, step.Hook.DeleteOnSuccess, step.Hook.DeleteOnFailure}; got != want || step.Lasting() == want[1] {
			t.Errorf("%q: got %v, and it lasts: %t", annotation, got, step.Lasting())
		}
	}
}

func TestWhatWaitsForPreHooks(t *testing.T) {
	uses := workload(object.Job, annotated("pre", "helm.sh/hook", "pre-install"), "volumes: [{configMap: {name: used}}]")
	p := fixture.Plan(t, fixture.Addon(t, "app", uses+doc(object.ConfigMap, "main")+doc(object.ConfigMap, "used")+doc(object.Namespace, "other")+
		hook(object.ServiceAccount, "twin", "pre-install", "")+doc(object.ServiceAccount, "twin")+hook(object.Claim, "data", "pre-install", "")))
	var got []string
	for _, s := range p.Steps {
		for _, edge := range s.Needs {
			if edge.OnHooks {
				got = append(got, fmt.Sprint(s.ID.Name, " ", edge.OnUpdate))
			}
		}
	}
	if want := "main false, used true"; strings.Join(got, ", ") != want || len(p.Barriers[0].Needs) != 3 {
		t.Errorf("got %v, and %d objects before the hooks; want %s, and 3", got, len(p.Barriers[0].Needs), want)
	}
}

func TestObjectEndsAsThePostHookOfItsName(t *testing.T) {
	in := fixture.Input(t, fixture.Addon(t, "app", doc(object.ConfigMap, "a", "data: {k: ordinary}")+
		doc(object.ConfigMap, "a, annotations: {helm.sh/hook: post-install}", "data: {k: hook}")))
	for event, want := range map[object.HelmEvent]string{{}: "ordinary", object.HelmUpgrade.Post(): "ordinary", object.HelmInstall.Post(): "hook"} {
		m := in.AfterHooks(map[string]object.HelmEvent{"app": event}).Manifests[0]
		if got := object.String(m.Content(), "data", "k"); got != want || m.Hook.Is() {
			t.Errorf("after %q: got %s, want %s", event.Name, got, want)
		}
	}
	_, findings := plan.Prepare(fixture.Addon(t, "app", doc(object.Job, "a")+hook(object.Job, "a", "pre-install", "")))
	if len(findings.Errors) != 1 {
		t.Errorf("a Job that is both: got %v", findings.Errors)
	}
}

func TestInvalidTestHookStopsNoInstall(t *testing.T) {
	in := fixture.Input(t, fixture.Addon(t, "app", doc(object.Secret, "a, annotations: {helm.sh/hook: test}", "data: {k: 1}")))
	if len(in.Hooks) != 0 || len(in.Skipped) != 1 {
		t.Errorf("got %d hooks and %v skipped", len(in.Hooks), in.Skipped)
	}
}

func TestWhatMakesAnotherRelease(t *testing.T) {
	secret := func(value string) string { return doc(object.Secret, "s", "stringData: {k: "+value+"}") }
	source := func(text string, edit func(*plan.Addon)) plan.Source {
		addon := fixture.Addon(t, "app", text)
		if edit != nil {
			edit(&addon)
		}
		return fixture.Input(t, addon).Sources["app"]
	}
	a, b := doc(object.ConfigMap, "a"), secret("one")
	first := source(a+b, nil)
	for name, c := range map[string]struct {
		next           plan.Source
		public, secret bool
	}{
		"another order":        {source(b+a, nil), false, false},
		"a commit":             {source(a+b, func(a *plan.Addon) { a.Version = "abc" }), false, false},
		"a chart's version":    {source(a+b, func(a *plan.Addon) { a.IsChart, a.Version = true, "2" }), true, false},
		"a Secret's value":     {source(a+secret("two"), nil), false, true},
		"a hook":               {source(a+b+hook(object.Job, "j", "test", ""), nil), true, false},
		"another namespace":    {source(a+b, func(a *plan.Addon) { a.Namespace = "other" }), true, true},
		"a value for upgrades": {source(a+b, func(a *plan.Addon) { a.Values = "x" }), false, true},
	} {
		if public, secret := c.next.Digest != first.Digest, c.next.SecretDigest != first.SecretDigest; public != c.public || secret != c.secret {
			t.Errorf("%s: the digests change: %t, %t", name, public, secret)
		}
	}

	in := fixture.Input(t, fixture.Addon(t, "app", a)).WithLeftOut(fixture.Input(t, fixture.Addon(t, "app", a+b)))
	if len(in.Manifests) != 2 || len(in.Stated("app")) != 1 {
		t.Errorf("what a chart leaves out once it exists: got %d manifests, %d of them in the release", len(in.Manifests), len(in.Stated("app")))
	}
}
