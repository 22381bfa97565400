package helm

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
)

const (
	deployed    = "deployed"
	uninstalled = "uninstalled"
	searchers   = 8
)

// Import takes the revisions that are not superseded. Helm does not record where a chart came from, so it is looked for in places.
func Import(ctx context.Context, checkout *importer.Checkout, all []Stored, places Places) *importer.Import {
	im := &importer.Import{}
	releases := current(im, all)
	search := newSearch(ctx, checkout, places)
	found := make([]*v1alpha1.Source, len(releases))
	parallel.Each(releases, searchers, func(r *release) { found[slices.Index(releases, r)] = search.find(r.Chart) })
	for i, r := range releases {
		a := im.Add(&importer.Addon{Pos: r.pos(), IsChart: true})
		a.Name = r.Name
		a.ReleaseName = r.Name
		a.Namespace = r.Namespace
		a.AddValues(r.values())
		a.Secrets = r.secrets()
		if found[i] != nil {
			a.Source = *found[i]
		} else {
			r.copyChart(im, a)
		}
	}
	return im
}

func (r *release) pos() diag.Position { return diag.Position{File: r.place} }

// current returns each release's deployed revision, or else its last.
func current(im *importer.Import, all []Stored) []*release {
	histories := map[string][]*release{}
	for _, stored := range all {
		r, ok := decode(stored)
		if !ok {
			im.Hand(r.pos(), "this is not a release that Helm 3 or 4 wrote, or it is damaged. List its chart by hand.")
			continue
		}
		key := r.Namespace + "/" + r.Name
		histories[key] = append(histories[key], r)
	}
	var releases []*release
	for _, key := range slices.Sorted(maps.Keys(histories)) {
		history := slices.SortedFunc(slices.Values(histories[key]), func(a, b *release) int { return cmp.Compare(b.Revision, a.Revision) })
		last := history[0]
		if last.Info.Status == uninstalled {
			im.Drop(last.pos(), "this release is uninstalled")
			continue
		}
		chosen := history[max(0, slices.IndexFunc(history, func(r *release) bool { return r.Info.Status == deployed }))]
		if last.Info.Status != deployed {
			im.Hand(last.pos(), "the last revision of %s is %.20s, and revision %d is imported. The cluster may hold a mix, so read `garboard diff --adopt` with care.", key, last.Info.Status, chosen.Revision)
		}
		releases = append(releases, chosen)
	}
	return releases
}

// values restores what JSON has lost: a large number from --set was an integer, which shows in how it was printed.
func (r *release) values() map[string]any {
	return object.Rescalar(r.Config, func(value any) any {
		n, isWhole := value.(int64)
		if isWhole && max(n, -n) >= importer.FirstExponent && strings.Contains(r.Manifest, strconv.FormatInt(n, 10)) && !strings.Contains(r.Manifest, fmt.Sprint(float64(n))) {
			return importer.Integer(n)
		}
		return value
	})
}

var separator = regexp.MustCompile(`(?m)^---[ \t]*$`)

// documents returns the texts of the manifest's Secrets apart from the rest.
func (r *release) documents() (secrets []*object.Object, rest []string) {
	for _, document := range separator.Split(r.Manifest, -1) {
		var parsed map[string]any
		if strings.Contains(document, "Secret") {
			_ = yaml.Unmarshal([]byte(document), &parsed) // Helm has read it, with this library.
		}
		if o := (&object.Object{Unstructured: unstructured.Unstructured{Object: parsed}}); o.ID().Is(object.Secret) {
			secrets = append(secrets, o)
		} else if strings.TrimSpace(document) != "" {
			rest = append(rest, document)
		}
	}
	return secrets, rest
}

// secrets returns the values of the release's Secrets.
func (r *release) secrets() (all []string) {
	secrets, _ := r.documents()
	for _, secret := range secrets {
		for key := range object.Map(secret.Object, "data") {
			encoded := object.String(secret.Object, "data", key)
			decoded, _ := base64.StdEncoding.DecodeString(encoded) // The server has taken it.
			all = append(all, encoded, string(decoded))
		}
		for key := range object.Map(secret.Object, "stringData") {
			all = append(all, object.String(secret.Object, "stringData", key))
		}
	}
	return all
}
