package plan_test

import (
	"fmt"
	"testing"

	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/test/fixture"
)

// files makes an add-on of pairs of a file's name and its content.
func files(t *testing.T, pairs ...string) plan.Addon {
	addon := plan.Addon{Name: "app", Settings: plan.Settings{Namespace: "team"}}
	for i := 0; i < len(pairs); i += 2 {
		addon.Objects = append(addon.Objects, fixture.Objects(t, pairs[i], pairs[i+1])...)
	}
	return addon
}

func TestFileNames(t *testing.T) {
	a, b, c := doc(object.ConfigMap, "a"), doc(object.ConfigMap, "b"), doc(object.ConfigMap, "c")
	for _, example := range []struct {
		name        string
		files, want []string
	}{
		{"numbers, not text", []string{"10-c.yaml", c, "9_b.yaml", b, "01-a.yaml", a}, []string{"b after a: settled", "c after a: settled", "c after b: settled"}},
		{"no number, no order", []string{"1-a.yaml", a, "b.yaml", b, "2c.yaml", c}, nil},
		{"a folder's number", []string{"100%/20_app/b.yaml", b, "100%/10-a.yaml", a}, []string{"b after a: settled"}},
		{"each folder by itself", []string{"x/1-a.yaml", a, "y/2-b.yaml", b}, nil},
		{"content says otherwise", []string{"1-a.yaml", a, "2-ns.yaml", doc(object.Namespace, "team")}, []string{"a after team: present"}},
		{"run levels gate an upgrade only", []string{"0000_50_x_c.yaml", c, "0000_10_x_a.yaml", a, "0000_10_y_b.yaml", b},
			[]string{"c after a: ready on upgrade", "c after b: ready on upgrade"}},
	} {
		t.Run(example.name, func(t *testing.T) { wantEdges(t, fixture.Plan(t, files(t, example.files...)), example.want...) })
	}
}

func TestRunLevelsCanBeTurnedOff(t *testing.T) {
	addon := files(t, "0000_10_x_a.yaml", doc(object.ConfigMap, "a"), "0000_50_x_b.yaml", doc(object.ConfigMap, "b"))
	addon.SkipRunLevels = true
	wantEdges(t, fixture.Plan(t, addon))
}

// `garboard plan` shows these names.
func TestOnlyAwaitedBarriersAreKept(t *testing.T) {
	p := fixture.Plan(t, files(t,
		"100%/1-a.yaml", hook(object.Job, "pre", "pre-install", "3")+doc(object.ConfigMap, "a"), "100%/2-b.yaml", doc(object.ConfigMap, "b"),
		"0000_05_x_c.yaml", doc(object.ConfigMap, "c"), "0000_50_x_d.yaml", doc(object.ConfigMap, "d"),
	))
	const want = "[every pre hook of app every run level up to 05 everything numbered up to 1 in 100%]"
	if got := fmt.Sprint(p.Barriers); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
