package helm

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
)

// maxRelease is far more than Helm's 1 MiB expands to.
const maxRelease = 256 << 20

// Installed is a revision of a release, as Helm has stored it.
type Installed struct {
	Namespace string `json:"namespace"`
	Revision  int    `json:"version"`
	Info      struct {
		Status string `json:"status"`
	} `json:"info"`
	Chart struct {
		Metadata struct {
			Version string `json:"version"`
		} `json:"metadata"`
	} `json:"chart"`
	Values   map[string]any `json:"config"`
	Manifest string         `json:"manifest"`
	Hooks    []struct {
		Manifest string `json:"manifest"`
	} `json:"hooks"`
}

// ReadInstalled takes the content of one of Helm's Secrets.
func ReadInstalled(secret map[string]any) (installed Installed, _ error) {
	// Helm encodes it once more than the server does.
	var packed io.Reader = strings.NewReader(object.String(secret, "data", "release"))
	packed = base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, packed))
	unzipper, err := gzip.NewReader(packed)
	if err == nil {
		err = json.NewDecoder(http.MaxBytesReader(nil, unzipper, maxRelease)).Decode(&installed)
	}
	return installed, err
}

func valuesDigest(values map[string]any) string {
	if len(values) == 0 {
		return ""
	}
	return generated.Digest(values)
}

// Matches reports whether a rendering is of this revision's chart and values. If so, it lists the annotations of pod
// templates that differ all the same, as a checksum of a random password does.
func (i Installed) Matches(chart Chart, objects []*object.Object) (restarting map[object.ID][]object.Path, same bool) {
	if i.Info.Status != "deployed" || i.Chart.Metadata.Version != chart.Version {
		return nil, false
	}
	theirs := i.objects()
	sameValues := valuesDigest(i.Values) == chart.Given
	restarting = map[object.ID][]object.Path{}
	matched := 0
	for _, o := range objects {
		id := o.ID()
		candidates := theirs[id]
		isHook := len(object.HelmEvents(o.Object)) > 0
		switch {
		case o.FromCRDsFolder:
		case slices.ContainsFunc(candidates, func(other map[string]any) bool { return reflect.DeepEqual(other, o.Object) }):
			matched++
		case !sameValues && !id.Is(object.Namespace):
			return nil, false
		// These follow from what the chart finds in the cluster, which has changed since.
		case len(candidates) == 0 || isHook || id.Is(object.Secret) || id.Is(object.Namespace):
		default:
			restarting[id] = object.Differences(o.Object, candidates[0])
			if slices.ContainsFunc(slices.Concat(restarting[id], object.Differences(candidates[0], o.Object)), func(path object.Path) bool { return !isRestartMark(path) }) {
				return nil, false
			}
		}
	}
	return restarting, sameValues || matched >= len(theirs)
}

func isRestartMark(path object.Path) bool {
	return object.Fields("spec", "template", "metadata", "annotations").Covers(path)
}

func (i Installed) objects() map[object.ID][]map[string]any {
	documents := splitDocuments(i.Manifest)
	for _, hook := range i.Hooks {
		documents = append(documents, hook.Manifest)
	}
	all := map[object.ID][]map[string]any{}
	for _, document := range documents {
		objects, _ := parseDocument("", []byte(document), 0) // What cannot be read is left out, and so counts as a difference.
		for _, o := range objects {
			if metadata := object.Map(o.Object, "metadata"); metadata["namespace"] == "" {
				delete(metadata, "namespace")
			}
			all[o.ID()] = append(all[o.ID()], o.Object)
		}
	}
	return all
}
