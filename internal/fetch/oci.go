package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"garboard.dev/garboard/api/v1alpha1"
)

const (
	chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	// unpackAnnotation marks a folder that `oras push` has packed.
	unpackAnnotation = "io.deis.oras.content.unpack"
	maxOCIManifest   = 4 << 20
)

func (a *attempt) oci(ctx context.Context, s v1alpha1.Source) (Fetched, error) {
	oci := *s.OCI
	repo, err := a.repository(ctx, oci.URL, false)
	if err != nil {
		return Fetched{}, err
	}
	e, err := a.artifact(ctx, repo)
	if err != nil {
		return Fetched{}, err
	}
	root := label(oci.URL)
	tagged, _, _ := strings.Cut(oci.URL, "@")
	oci.URL, s.OCI = tagged+"@"+e.digest, &oci
	return e.fetched(s, root, oci.Path)
}

// artifact returns the content at the repository's reference.
func (a *attempt) artifact(ctx context.Context, repo repository) (entry, error) {
	ref := repo.Reference
	address := "oci://" + ref.Registry + "/" + ref.Repository
	if e, ok := a.cache.lookup(key{address, ref.Reference}); ok {
		return e, nil
	}
	digest, layers, err := repo.manifest(ctx, ref.ReferenceOrDefault())
	if err != nil {
		return entry{}, repo.explain(err)
	}
	return a.cached(ctx, key{address, digest}, func(t *tree) error {
		// A chart's other layer is its signature.
		if i := slices.IndexFunc(layers, func(l ocispec.Descriptor) bool { return l.MediaType == chartLayer }); i >= 0 {
			return a.layer(ctx, repo, layers[i], t.unpackChart)
		}
		for _, layer := range layers {
			if err := a.layer(ctx, repo, layer, layerReader(t, layer, len(layers) == 1)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r repository) manifest(ctx context.Context, reference string) (digest string, layers []ocispec.Descriptor, err error) {
	described, body, err := r.FetchReference(ctx, reference)
	if err != nil {
		return "", nil, err
	}
	defer body.Close()
	if described.Size > maxOCIManifest {
		return "", nil, tooLarge("the artifact's manifest", maxOCIManifest)
	}
	data, err := content.ReadAll(body, described)
	if err != nil {
		return "", nil, fmt.Errorf("reading the artifact's manifest: %w", err)
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(data, &manifest) != nil || len(manifest.Layers) == 0 {
		return "", nil, &Error{Message: "this is an index, or an artifact without layers",
			Hint: "Name one artifact that `flux push artifact`, `oras push` or `helm push` made."}
	}
	return described.Digest.String(), manifest.Layers, nil
}

// layerReader decides between a file and an archive.
func layerReader(t *tree, layer ocispec.Descriptor, alone bool) func(io.Reader) error {
	title := layer.Annotations[ocispec.AnnotationTitle]
	packed := strings.HasSuffix(title, ".tgz") || strings.HasSuffix(title, ".tar.gz") || strings.HasSuffix(layer.MediaType, "gzip")
	switch {
	case layer.Annotations[unpackAnnotation] == "true", alone && packed, title == "" && strings.Contains(layer.MediaType, "tar"):
		return t.unpack
	case title == "" && !alone:
		return func(io.Reader) error {
			return &Error{Message: fmt.Sprintf("a layer of type %.100q is not an archive and has no title", layer.MediaType), Hint: reportHint}
		}
	default:
		return func(r io.Reader) error { return t.addFile(cmp.Or(title, "manifest.yaml"), r) }
	}
}

func (a *attempt) layer(ctx context.Context, repo repository, layer ocispec.Descriptor, use func(io.Reader) error) error {
	body, err := repo.Blobs().Fetch(ctx, layer)
	if err != nil {
		return repo.explain(err)
	}
	defer body.Close()
	d, err := a.save(body)
	if err != nil {
		return err
	}
	if d.digest != layer.Digest.String() {
		return wrongChecksum(d.digest, layer.Digest.String())
	}
	return d.read(use)
}
