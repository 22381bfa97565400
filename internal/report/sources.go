package report

import (
	"io"
	"maps"
	"slices"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/images"
	"garboard.dev/garboard/internal/lock"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
)

// Image is one to mirror, and who needs it.
type Image struct {
	Image  string   `json:"image"`
	Addons []string `json:"addons"`
}

// Images returns those of a plan, sorted. It sees no more of the objects than render shows,
// and warns of each object that has an image which it may not show.
func Images(pl *plan.Plan, secrets *redact.Values) (_ []Image, warnings diag.Problems) {
	users := map[string][]string{}
	steps, bodies := rendered(pl, pl.Hooks, secrets)
	for i, step := range steps {
		shown := images.Of(bodies[i])
		for _, image := range shown {
			users[image] = append(users[image], step.Addon)
		}
		if slices.ContainsFunc(images.Of(step.Body()), func(image string) bool { return !slices.Contains(shown, image) }) {
			warnings.Note(diag.Problem{
				Message: "an image of " + step.ID.String() + " in add-on " + step.Addon + " holds a secret value, and is not listed",
				Hint:    "Mirror it by hand, or move the value to a file that is not secret.",
			})
		}
	}
	all := []Image{}
	for _, image := range slices.Sorted(maps.Keys(users)) {
		slices.Sort(users[image])
		all = append(all, Image{image, slices.Compact(users[image])})
	}
	return all, warnings
}

func ImagesJSON(w io.Writer, all []Image) error {
	return WriteJSON(w, struct {
		jsonHeader
		Images []Image `json:"images"`
	}{jsonHeader{jsonVersion, "Images"}, all})
}

func LockJSON(w io.Writer, changes []lock.Change) error {
	return WriteJSON(w, struct {
		jsonHeader
		Changes []lock.Change `json:"changes"`
	}{jsonHeader{jsonVersion, "Lock"}, append([]lock.Change{}, changes...)})
}
