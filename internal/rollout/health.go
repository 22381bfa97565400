package rollout

import (
	"slices"

	"garboard.dev/garboard/api/v1alpha1"
)

// BaselineOf keeps what Compare needs of a status.
func BaselineOf(status *v1alpha1.AddonBindingStatus) *v1alpha1.Baseline {
	baseline := &v1alpha1.Baseline{ClusterUID: status.ClusterUID}
	for _, a := range status.Addons {
		baseline.Addons = append(baseline.Addons, v1alpha1.AddonBaseline{Name: a.Name, Ready: a.Ready, Unready: a.Unready, Failure: failure(a)})
	}
	return baseline
}

// Compare reports whether an add-on has failed, or is less healthy, than in a baseline, which may be nil.
// Trouble that was there before is no fault of the change.
func Compare(now *v1alpha1.AddonBindingStatus, baseline *v1alpha1.Baseline) (failed, worse bool) {
	if baseline == nil || baseline.ClusterUID != now.ClusterUID {
		return now.State == v1alpha1.StateFailed, false
	}
	whole := !slices.ContainsFunc(baseline.Addons, func(a v1alpha1.AddonBaseline) bool { return a.Unready > 0 })
	for _, a := range now.Addons {
		var before v1alpha1.AddonBaseline
		if i := slices.IndexFunc(baseline.Addons, func(b v1alpha1.AddonBaseline) bool { return b.Name == a.Name }); i >= 0 {
			before = baseline.Addons[i]
		}
		failed = failed || (a.State == v1alpha1.StateFailed && (a.Unready > before.Unready || failure(a) != before.Failure))
		// A cluster that was not whole, such as one with no nodes, may gain objects that are not ready either.
		worse = worse || (a.Unready > before.Unready && (whole || a.Ready < before.Ready))
	}
	return failed, worse
}

// failure is what has failed, and in what way. The message is left out, because it may count restarts.
func failure(a v1alpha1.AddonStatus) string {
	if a.State != v1alpha1.StateFailed || len(a.Causes) == 0 {
		return ""
	}
	return a.Causes[0].Code + " " + a.Causes[0].Object
}
