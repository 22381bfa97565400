// Package helm imports the releases that Helm has stored in a cluster.
package helm

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"slices"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/util/json"
)

// Stored is one revision of a release, as its Secret or ConfigMap holds it.
type Stored struct {
	// Place names that object in notes.
	Place string
	Data  []byte
}

// release is the part of Helm's record that matters here. Helm 3 and 4 write it alike.
type release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Revision  int    `json:"version"`
	Info      struct {
		Status string `json:"status"`
	} `json:"info"`
	// Chart has none of its subcharts.
	Chart    *chart.Chart   `json:"chart"`
	Config   map[string]any `json:"config"`
	Manifest string         `json:"manifest"`

	place string
}

const largestRelease = 100 << 20

// decode gives no cause, which could quote a value.
func decode(stored Stored) (*release, bool) {
	data, err := base64.StdEncoding.AppendDecode(nil, stored.Data)
	if unzipped, notZipped := gzip.NewReader(bytes.NewReader(data)); err == nil && notZipped == nil {
		data, err = io.ReadAll(http.MaxBytesReader(nil, unzipped, largestRelease))
	}
	r := &release{place: stored.Place}
	err = errors.Join(err, json.Unmarshal(data, r))
	return r, err == nil && r.Name != "" && r.Chart != nil && r.Chart.Metadata != nil && !slices.Contains(r.Chart.Templates, nil) && !slices.Contains(r.Chart.Files, nil)
}
