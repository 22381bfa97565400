package release

import (
	"fmt"
	"strings"
	"testing"

	"garboard.dev/garboard/internal/inventory"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/test/fixture"
)

func hook(name, events string) string {
	return fixture.YAML(object.Job, fmt.Sprintf("%s, annotations: {helm.sh/hook: %q}", name, events))
}

func describeDecision(d Decision) string {
	r := d.Release
	return fmt.Sprintf("%s %s %d as %+v", []string{"keep", "amend", "open"}[d.Verb], r.Action, r.Number, r.Rendering)
}

func TestWhatARunDoesAboutTheRelease(t *testing.T) {
	input := func(edit func(*plan.Provenance)) *plan.Input {
		addon := fixture.Addon(t, "app", fixture.YAML(object.ConfigMap, "main"))
		addon.IsChart = true
		if edit != nil {
			edit(&addon.Provenance)
		}
		return fixture.Input(t, addon)
	}
	source := input(nil).Sources["app"]
	release := func(action inventory.Action, stage inventory.Stage, digest string) inventory.Release {
		return inventory.Release{Number: 3, Action: action, Stage: stage, Digest: digest, Target: 1, Rendering: plan.Rendering{Revision: 3}}
	}
	same, other := release(inventory.Install, inventory.Done, source.Digest), release(inventory.Install, inventory.Done, "other")
	helm := func(same bool) func(*plan.Provenance) {
		return func(p *plan.Provenance) { p.Helm = plan.HelmRelease{Revision: 5, Same: same} }
	}
	rollback := func(p *plan.Provenance) { p.RollbackTo, p.Rendering = 1, plan.Rendering{Revision: 1} }
	const (
		keep    = "keep install 3 as {Revision:3 IsUpgrade:false}"
		upgrade = "open upgrade 4 as {Revision:4 IsUpgrade:true}"
		install = "open install 4 as {Revision:4 IsUpgrade:false}"
	)
	for name, c := range map[string]struct {
		past Past
		edit func(*plan.Provenance)
		want string
	}{
		"nothing there":                   {Past{}, nil, "open install 1 as {Revision:1 IsUpgrade:false}"},
		"unchanged":                       {Past{Newest: same, SecretDigest: source.SecretDigest, Evidence: Evidence{Restated: true}}, nil, keep},
		"changed":                         {Past{Newest: other}, nil, upgrade},
		"a Secret's value":                {Past{Newest: same, SecretDigest: "other"}, nil, upgrade},
		"a Secret's value, no history":    {Past{Newest: same, Evidence: Evidence{Restated: true}}, nil, upgrade},
		"objects of an older backup":      {Past{Newest: same, Evidence: Evidence{Reverted: true}}, nil, upgrade},
		"an inventory of an older backup": {Past{Newest: same, Highest: 6}, nil, "open upgrade 7 as {Revision:7 IsUpgrade:true}"},
		"changed, and all deleted":        {Past{Newest: other, Evidence: Evidence{Absent: true}}, nil, upgrade},
		"its pre-install hooks failed":    {Past{Newest: release(inventory.Install, inventory.PreHooks, "other")}, nil, install},
		"an install that made something":  {Past{Newest: release(inventory.Install, inventory.Objects, "other")}, nil, upgrade},
		"an install that made nothing":    {Past{Newest: release(inventory.Install, inventory.Objects, "other"), Evidence: Evidence{Absent: true}}, nil, install},
		"a deletion that was given up":    {Past{Newest: release(inventory.Delete, inventory.PreHooks, source.Digest)}, nil, upgrade},
		"a history without its add-on":    {Past{Newest: same, Highest: 3, Lost: true, Evidence: Evidence{Absent: true}}, nil, install},
		"rendered anew within the run":    {Past{Newest: release(inventory.Install, inventory.Objects, "other"), Opened: true}, nil, "amend install 3 as {Revision:3 IsUpgrade:false}"},
		"and that after its hooks":        {Past{Newest: other, Opened: true}, nil, upgrade},
		"a rollback":                      {Past{Newest: same}, rollback, "open rollback 4 as {Revision:1 IsUpgrade:false}"},
		"a rollback that was cut short":   {Past{Newest: release(inventory.Rollback, inventory.Objects, "")}, rollback, "amend rollback 3 as {Revision:3 IsUpgrade:false}"},
		"Helm's, the same":                {Past{}, helm(true), "open adopt 5 as {Revision:5 IsUpgrade:true}"},
		"Helm's, changed":                 {Past{}, helm(false), "open upgrade 6 as {Revision:6 IsUpgrade:true}"},
		"ours, with no record":            {Past{Evidence: Evidence{Present: true}}, nil, "open adopt 1 as {Revision:1 IsUpgrade:false}"},
		"someone's, with no record":       {Past{Evidence: Evidence{Present: true, Differs: true}}, nil, "open upgrade 2 as {Revision:2 IsUpgrade:true}"},
	} {
		if got := describeDecision(c.past.Decide(input(c.edit), "app")); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}

	for rendering, fits := range map[plan.Rendering]bool{{}: true, {Revision: 3}: false, {Revision: 4, IsUpgrade: true}: true} {
		if got := (Past{Newest: other}).Fits(input(func(p *plan.Provenance) { p.Rendering = rendering }), "app"); got != fits {
			t.Errorf("a change that is rendered as %+v fits: %t", rendering, got)
		}
		told := input(func(p *plan.Provenance) { p.Told = rendering })
		if changed, kept := (Past{Newest: other}).Fits(told, "app"), (Past{Newest: same}).Fits(told, "app"); changed != fits || !kept {
			t.Errorf("a chart that is only told %+v fits: %t if it has changed, and %t if not", rendering, changed, kept)
		}
	}
}

func TestInventoryWithoutARelease(t *testing.T) {
	in := fixture.Input(t, fixture.Addon(t, "app", fixture.YAML(object.ConfigMap, "main")+hook("migrate", "pre-upgrade")+hook("probe", "test")))
	main := inventory.Entry{ID: object.ConfigMap.ID("team", "main"), UID: "1", Digest: in.Manifests[0].Digest}
	migrate := inventory.Entry{ID: object.Job.ID("team", "migrate"), Dormant: true, Digest: digestsIn([]*plan.Manifest{in.Manifests[0], in.Hooks[0]})[in.Hooks[0]]}
	with := func(e inventory.Entry, edit func(*inventory.Entry)) inventory.Entry {
		edit(&e)
		return e
	}
	for name, c := range map[string]struct {
		entries []inventory.Entry
		want    string
	}{
		"unchanged":              {[]inventory.Entry{main, migrate, {ID: object.Namespace.ID("", "team"), UID: "2"}}, "adopt 1"},
		"an object has changed":  {[]inventory.Entry{with(main, func(e *inventory.Entry) { e.Digest = "old" }), migrate}, "upgrade 2"},
		"a hook has changed":     {[]inventory.Entry{main, with(migrate, func(e *inventory.Entry) { e.Digest = "old" })}, "upgrade 2"},
		"a hook is new":          {[]inventory.Entry{main}, "upgrade 2"},
		"an object has left":     {[]inventory.Entry{main, migrate, {ID: object.Secret.ID("team", "old"), UID: "3"}}, "upgrade 2"},
		"an upgrade is underway": {[]inventory.Entry{main, with(migrate, func(e *inventory.Entry) { e.Upgrade = true })}, "upgrade 2"},
		"an install has begun":   {[]inventory.Entry{with(main, func(e *inventory.Entry) { e.Behind = true }), migrate}, "install 1objects"},
		"nothing was made":       {[]inventory.Entry{{ID: main.ID, Behind: true}, migrate}, "install 1"},
	} {
		r := Past{Entries: c.entries}.Decide(in, "app").Release
		if got := fmt.Sprint(r.Action, " ", r.Number) + string(r.Stage); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhichHooksAreDue(t *testing.T) {
	hooks := fixture.Plan(t, fixture.Addon(t, "app", hook("init", "pre-install")+hook("migrate", "post-install,pre-upgrade")+hook("notify", "post-upgrade")+
		hook("undo", "pre-rollback")+hook("wipe", "post-delete"))).Hooks
	for want, r := range map[string]inventory.Release{
		"init | migrate":    {Action: inventory.Install, OwesInstall: true},
		"migrate | notify":  {Action: inventory.Upgrade},
		" | migrate notify": {Action: inventory.Upgrade, OwesInstall: true},
		"undo | ":           {Action: inventory.Rollback},
		" | wipe":           {Action: inventory.Delete, HasDeleteHooks: true},
		" | notify":         {Action: inventory.Install, Mending: true},
		" | ":               {Action: inventory.Adopt},
	} {
		names := func(stage inventory.Stage) string {
			var all []string
			for _, s := range Due(r, stage, hooks) {
				all = append(all, s.ID.Name)
			}
			return strings.Join(all, " ")
		}
		if got := names(inventory.PreHooks) + " | " + names(inventory.PostHooks); got != want {
			t.Errorf("%+v: got %q, want %q", r, got, want)
		}
	}
}

func TestWhatNeedsHooksAgain(t *testing.T) {
	const calls = "webhooks: [{name: a, clientConfig: {service: {name: a}}}]"
	for text, want := range map[string]bool{
		fixture.YAML(object.ValidatingWebhooks, "a", calls):                                                     true,
		fixture.YAML(object.ValidatingWebhooks, "a, annotations: {cert-manager.io/inject-ca-from: a/b}", calls): false,
		fixture.YAML(object.APIService, "a", "spec: {service: {name: a}, insecureSkipTLSVerify: true}"):         false,
		fixture.YAML(object.Secret, "a"):                                                                        true,
		fixture.YAML(object.Secret, "a", `stringData: {a: b, c: ""}`):                                           true,
		fixture.YAML(object.Secret, "a", "stringData: {a: b}"):                                                  false,
		fixture.YAML(object.Deployment, "a"):                                                                    false,
	} {
		if got := NeedsHooksAgain(fixture.Step(t, text).Manifest); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}
