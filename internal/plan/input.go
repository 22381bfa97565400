package plan

import (
	"maps"
	"reflect"
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/redact"
)

// Input is the prepared manifests of a run, in source order. Runs may share one.
type Input struct {
	Addons    []string
	Manifests []*Manifest
	Hooks     []*Manifest
	Skipped   []Skipped
	// Unloaded holds the add-ons whose manifests are not known, which is not the same as having none.
	// Each has its errors, or else the one thing that it waits for.
	Unloaded map[string]diag.Problems
	// Hidden lists the values of the variables that come from Secrets.
	Hidden []string
	// unapplied holds the Secrets that are left out, which may have been copied from.
	unapplied []map[string]any
	// Sources holds, by add-on, what must be checked besides its objects.
	Sources map[string]Source
	// Editions has the add-ons that a write may make render differently, and how often one has.
	Editions map[string]int

	tombstones []*Manifest
	dependsOn  map[string][]string
}

// Skipped is an object of a source that is left out on purpose.
type Skipped struct {
	Addon   string
	ID      object.ID
	Version string
	Pos     diag.Position
	Reason  string
}

// NotReached is the problem of whatever a run has not come to.
func NotReached() diag.Problem {
	return diag.Problem{Code: diag.NotReached, Phase: diag.Transient, Message: "the run ended before reaching it", Remedy: diag.Remedy{Kind: diag.RunAgain}}
}

// Unloaded is the Input of an add-on that could not be loaded, or not yet. It needs at least one problem.
func Unloaded(addon string, why ...diag.Problem) *Input {
	return &Input{Addons: []string{addon}, Unloaded: map[string]diag.Problems{addon: why}}
}

// Errors returns what is wrong with an add-on. It is empty for one that is loaded, or still may be.
func (in *Input) Errors(addon string) diag.Problems {
	if why := in.Unloaded[addon]; len(why) > 0 && why[0].Phase == diag.Failed {
		return why
	}
	return nil
}

func Join(inputs ...*Input) *Input {
	all := &Input{
		Unloaded: map[string]diag.Problems{}, Sources: map[string]Source{},
		Editions: map[string]int{}, dependsOn: map[string][]string{},
	}
	for _, in := range inputs {
		all.Addons = append(all.Addons, in.Addons...)
		all.Manifests = append(all.Manifests, in.Manifests...)
		all.Hooks = append(all.Hooks, in.Hooks...)
		all.Skipped = append(all.Skipped, in.Skipped...)
		all.Hidden = append(all.Hidden, in.Hidden...)
		all.unapplied = append(all.unapplied, in.unapplied...)
		all.tombstones = append(all.tombstones, in.tombstones...)
		maps.Copy(all.Unloaded, in.Unloaded)
		maps.Copy(all.Sources, in.Sources)
		maps.Copy(all.Editions, in.Editions)
		maps.Copy(all.dependsOn, in.dependsOn)
	}
	return all
}

// Without returns the input with some add-ons unloaded.
func (in *Input) Without(addons map[string]diag.Problems) *Input {
	if len(addons) == 0 {
		return in
	}
	rest := Join(in)
	maps.Copy(rest.Unloaded, addons)
	unloaded := func(m *Manifest) bool { return !rest.Loaded(m.Addon) }
	rest.Manifests = slices.DeleteFunc(rest.Manifests, unloaded)
	rest.Hooks = slices.DeleteFunc(rest.Hooks, unloaded)
	rest.tombstones = slices.DeleteFunc(rest.tombstones, unloaded)
	return rest
}

// Same reports whether two inputs would apply the same objects.
func (in *Input) Same(other *Input) bool {
	same := func(a, b *Manifest) bool {
		return a.Addon == b.Addon && a.statedNamespace == b.statedNamespace && a.Digest == b.Digest && reflect.DeepEqual(a.Content()["data"], b.Content()["data"])
	}
	return slices.EqualFunc(in.Manifests, other.Manifests, same) && slices.EqualFunc(in.Hooks, other.Hooks, same) && slices.EqualFunc(in.tombstones, other.tombstones, same)
}

// Loaded reports whether an add-on's manifests are known.
func (in *Input) Loaded(addon string) bool {
	_, unloaded := in.Unloaded[addon]
	return !unloaded
}

// Empty reports whether an add-on's source holds no object at all.
func (in *Input) Empty(addon string) bool {
	return len(in.Stated(addon)) == 0 && !slices.ContainsFunc(in.Skipped, func(s Skipped) bool { return s.Addon == addon })
}

// Secrets returns the values of the input's Secrets and variables, and those of some live Secrets.
func (in *Input) Secrets(live ...map[string]any) *redact.Values {
	objects := slices.Concat(live, in.unapplied)
	names := slices.Clone(in.Addons)
	for _, m := range slices.Concat(in.Manifests, in.Hooks) {
		names = append(names, m.Source.GetName(), m.statedNamespace, m.defaultNamespace)
		// A generated value is secret only if it reaches a Secret of the chart.
		if m.Role != Memory {
			objects = append(objects, m.Content())
		}
	}
	return redact.Find(objects, in.Hidden, names)
}

// HeldFirst returns the input with the manifests in front whose objects their add-ons hold already.
func (in *Input) HeldFirst(holds func(addon string, id object.ID) bool) *Input {
	sorted := Join(in)
	var held, others []*Manifest
	for _, m := range in.Manifests {
		if holds(m.Addon, m.NamespacedID()) || holds(m.Addon, m.Source.ID()) {
			held = append(held, m)
		} else {
			others = append(others, m)
		}
	}
	sorted.Manifests = slices.Concat(held, others)
	return sorted
}
