package report_test

import (
	"fmt"
	"testing"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/fleet/conditions"
	"garboard.dev/garboard/internal/report"
)

func TestGoodNewsLapsesWithANewAssignment(t *testing.T) {
	type status = v1alpha1.AddonBindingStatus
	with := func(b v1alpha1.State) []v1alpha1.AddonStatus {
		return []v1alpha1.AddonStatus{{Name: "a", State: "Ready"}, {Name: "b", State: b}}
	}
	// Each text is the binding's reason, and then the cells of a, b and an add-on that it does not list.
	const pending = "Pending [Pending Pending Pending]"
	for _, c := range []struct {
		status
		seen, reassigned string
	}{
		{status{}, pending, pending},
		{status{State: "Pending", Addons: with("Ready")}, pending, pending},
		{status{State: "Ready", Addons: with("Ready")}, "Ready [Ready Ready ]", pending},
		{status{State: "Failed", Addons: with("Failed")}, "Failed [Ready Failed ]", "Failed [Pending Failed Pending]"},
		{status{State: "Ready", Addons: with("Ready"), Fights: []v1alpha1.Cause{{}}}, "Fight [Ready Ready ]", "Fight [Pending Pending Pending]"},
		{status{State: "Suspended", Addons: with("Ready"), Cause: &v1alpha1.Cause{}}, "Suspended [Suspended Suspended Suspended]", pending},
	} {
		for generation, want := range []string{c.seen, c.reassigned} {
			b := &v1alpha1.AddonBinding{Status: c.status}
			b.Generation, b.Spec.Turn = int64(generation), int64(generation)
			if got := fmt.Sprintf("%s %v", conditions.ReasonOf(b), []v1alpha1.State{report.Cell(b, "a"), report.Cell(b, "b"), report.Cell(b, "c")}); got != want {
				t.Errorf("%+v at generation %d: got %q, want %q", c.status, generation, got, want)
			}
		}
	}
}
