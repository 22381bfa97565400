package report

import (
	"io"
	"maps"
	"slices"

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

// Images returns those of a plan, sorted. It sees no more of the objects than render shows.
func Images(pl *plan.Plan, secrets *redact.Values) []Image {
	users := map[string][]string{}
	steps, bodies := rendered(pl, pl.Hooks, secrets)
	for i, step := range steps {
		for _, image := range images.Of(bodies[i]) {
			users[image] = append(users[image], step.Addon)
		}
	}
	all := []Image{}
	for _, image := range slices.Sorted(maps.Keys(users)) {
		slices.Sort(users[image])
		all = append(all, Image{image, slices.Compact(users[image])})
	}
	return all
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
