package outcome

import (
	"cmp"
	"slices"

	"garboard.dev/garboard/internal/diag"
)

// Result is where a run stands after a pass.
type Result struct {
	Addons  []string
	Objects []Object
	// Held has an Object without an ID for each add-on that could not be loaded, or not yet.
	Held []Object
	// Blocked is set while the whole run waits, and Errors when it stopped before any write.
	Blocked  diag.Problem
	Errors   diag.Problems
	Warnings diag.Problems
	// Owners holds, by add-on, the owner that its inventory names. It is nil until the inventories have been read.
	Owners map[string]string
	// Releases holds, by add-on, the newest release that the cluster knows of.
	Releases map[string]Release
	// Done says that another pass would change nothing.
	Done bool
}

// Release is one numbered change to an add-on.
type Release struct {
	Number int
	// Version is a chart's version, or the tag or commit of a remote source. Local manifests have none.
	Version string
	// Action and Outcome are those of package inventory.
	Action, Outcome string
	// Current says that this run has made it, or has gone on with it. New says the first.
	Current, New bool
	// Fallback is the last release before it that was deployed and can be returned to, or 0.
	Fallback int
	// Notes is what its chart has to say, once this run has finished it.
	Notes string
}

// Refusal is the result of a run that ends before any write.
func Refusal(addons []string, errors ...diag.Problem) *Result {
	return &Result{Addons: addons, Errors: errors, Done: true}
}

// Crashed is the result of a run that a panic has ended.
func Crashed(crash error) *Result {
	return Refusal(nil, diag.Problem{Message: "Garboard crashed on this cluster: " + crash.Error(), Hint: "Report this as a bug."})
}

// State returns the worst state in the result.
func (r *Result) State() State {
	has := func(state State) bool {
		is := func(o Object) bool { return o.State == state && !o.Omitted }
		return slices.ContainsFunc(r.Objects, is) || slices.ContainsFunc(r.Held, is)
	}
	switch {
	case len(r.Errors) > 0 || has(Failed):
		return Failed
	case !r.Done || has(Waiting):
		return Waiting
	case has(Applied) || !has(Ready):
		return Applied
	default:
		return Ready
	}
}

// Of returns the part of the result that is about some add-ons.
func (r *Result) Of(addons ...string) *Result {
	own := func(all []Object) []Object {
		return slices.DeleteFunc(slices.Clone(all), func(o Object) bool { return !slices.Contains(addons, o.Addon) })
	}
	errors := slices.DeleteFunc(slices.Clone(r.Errors), func(problem diag.Problem) bool {
		return problem.Addon != "" && !slices.Contains(addons, problem.Addon)
	})
	return &Result{Addons: addons, Objects: own(r.Objects), Held: own(r.Held), Blocked: r.Blocked, Errors: errors, Releases: r.Releases, Done: r.Blocked.Code == ""}
}

// Address puts every remedy into words for an audience. Without it, they are those of a command line.
func (r *Result) Address(audience diag.Audience) {
	for _, objects := range [][]Object{r.Objects, r.Held} {
		for i, o := range objects {
			objects[i].Cause = o.Cause.For(audience)
			objects[i].Reason = o.Reason.For(audience)
		}
	}
	r.Errors = r.Errors.For(audience)
	r.Warnings = r.Warnings.For(audience)
	r.Blocked = r.Blocked.For(audience)
}

// Group is the objects that one cause holds up.
type Group struct {
	State   State
	Cause   diag.Problem
	Objects []Object
}

// ByCause groups what waits, and then what failed, so that the worst news is last.
func (r *Result) ByCause() []*Group {
	var groups []*Group
	index := map[diag.Problem]*Group{}
	for _, o := range slices.Concat(r.Held, r.Objects) {
		if o.State != Waiting && o.State != Failed {
			continue
		}
		if index[o.Cause] == nil {
			index[o.Cause] = &Group{State: o.State, Cause: o.Cause}
			groups = append(groups, index[o.Cause])
		}
		index[o.Cause].Objects = append(index[o.Cause].Objects, o)
	}
	if r.Blocked.Code != "" && index[r.Blocked] == nil {
		groups = append(groups, &Group{State: Waiting, Cause: r.Blocked})
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return cmp.Compare(b.State, a.State) })
	return groups
}
