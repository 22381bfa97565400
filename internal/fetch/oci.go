package fetch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// unpackAnnotation marks a folder that `oras push` has packed.
const unpackAnnotation = "io.deis.oras.content.unpack"

func (a *attempt) oci(ctx context.Context, s v1alpha1.Source) (Fetched, error) {
	repo, err := a.repository(ctx, s.OCI.URL, false)
	if err != nil {
		return Fetched{}, err
	}
	e, err := a.artifact(ctx, repo)
	if err != nil {
		return Fetched{}, err
	}
	return e.answer(s, "")
}

func (a *attempt) artifact(ctx context.Context, repo repository) (entry, error) {
	ref := repo.Reference
	address := "oci://" + ref.Registry + "/" + ref.Repository
	if e, ok := a.cache.lookup(key{address, ref.Reference}); ok {
		return e, nil
	}
	digest, manifest, err := repo.manifest(ctx, ref.ReferenceOrDefault())
	if err != nil {
		return entry{}, repo.explain(err)
	}
	return a.cached(ctx, key{address, digest}, func(t *tree) error {
		manifest, err := repo.follow(ctx, manifest)
		if err != nil {
			return repo.explain(err)
		}
		// A chart's other layer is its signature.
		if layer, ok := manifest.chartLayer(); ok {
			return a.layer(ctx, repo, layer, t.addChart)
		}
		for _, layer := range manifest.Layers {
			err := a.layer(ctx, repo, layer, func(d download) error { return t.addLayer(d, layer, len(manifest.Layers) == 1) })
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// addLayer decides between a file, an archive and a packaged chart.
func (t *tree) addLayer(d download, layer ocispec.Descriptor, alone bool) error {
	title := layer.Annotations[ocispec.AnnotationTitle]
	packed := strings.HasSuffix(title, ".tgz") || strings.HasSuffix(title, ".tar.gz") || strings.HasSuffix(layer.MediaType, "gzip")
	switch {
	case layer.Annotations[unpackAnnotation] == "true":
		return d.read(t.unpack)
	case alone && packed:
		// A folder that Flux has packed has entries for folders, and its .helmignore is still to be applied.
		if o, err := readAs(d, t.readLayout); err == nil && o.isChart() && !o.hasFolders {
			return t.addChartFiles(d, o)
		}
		return d.read(t.unpack)
	case title == "" && strings.Contains(layer.MediaType, "tar"):
		return d.read(t.unpack)
	case title == "" && !alone:
		return &diag.Problem{Message: fmt.Sprintf("a layer of type %.100q is not an archive and has no title", layer.MediaType), Hint: reportHint}
	default:
		return d.read(func(r io.Reader) error { return t.addFile(cmp.Or(title, "manifest.yaml"), r) })
	}
}

func (a *attempt) layer(ctx context.Context, repo repository, layer ocispec.Descriptor, use func(download) error) error {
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
	return use(d)
}

const (
	maxOCIManifest = 4 << 20
	// maxIndexed bounds the manifests below one index.
	maxIndexed   = 64
	artifactHint = "Name one artifact that `flux push artifact`, `oras push` or `helm push` made."
)

// ociManifest is an artifact, which has layers, or an index, which has manifests.
type ociManifest struct {
	Config    ocispec.Descriptor   `json:"config"`
	Layers    []ocispec.Descriptor `json:"layers"`
	Manifests []ocispec.Descriptor `json:"manifests"`
}

func (m ociManifest) chartLayer() (ocispec.Descriptor, bool) {
	for _, layer := range slices.Backward(m.Layers) {
		// The legacy type says only that this is an archive.
		legacy := layer.MediaType == registry.LegacyChartLayerMediaType && m.Config.MediaType == registry.ConfigMediaType
		if legacy || layer.MediaType == registry.ChartLayerMediaType {
			return layer, true
		}
	}
	return ocispec.Descriptor{}, false
}

func (r repository) manifest(ctx context.Context, reference string) (digest string, m ociManifest, err error) {
	described, body, err := r.FetchReference(ctx, reference)
	if err != nil {
		return "", m, err
	}
	defer body.Close()
	if described.Size > maxOCIManifest {
		return "", m, tooLarge("the artifact's manifest", maxOCIManifest)
	}
	data, err := content.ReadAll(body, described)
	if err != nil {
		return "", m, fmt.Errorf("reading the artifact's manifest: %w", err)
	}
	if json.Unmarshal(data, &m) != nil {
		return "", m, &diag.Problem{Message: "the artifact's manifest is not valid", Hint: artifactHint}
	}
	return described.Digest.String(), m, nil
}

// follow returns m, or if that is an index, the one chart or the one artifact below it.
func (r repository) follow(ctx context.Context, m ociManifest) (ociManifest, error) {
	var artifacts, charts []ociManifest
	seen := map[string]bool{}
	for all, i := []ociManifest{m}, 0; i < len(all); i++ {
		if len(all)+len(all[i].Manifests) > maxIndexed {
			return m, tooMany("manifests", maxIndexed)
		}
		for _, below := range all[i].Manifests {
			_, next, err := r.manifest(ctx, below.Digest.String())
			if err != nil {
				return m, err
			}
			all = append(all, next)
		}
		// One chart may be listed for several platforms.
		if layer, ok := all[i].chartLayer(); ok && !seen[layer.Digest.String()] {
			seen[layer.Digest.String()] = true
			charts = append(charts, all[i])
		}
		if len(all[i].Layers) > 0 {
			artifacts = append(artifacts, all[i])
		}
	}
	switch {
	case len(charts) == 1:
		return charts[0], nil
	case len(artifacts) == 1:
		return artifacts[0], nil
	case len(artifacts) == 0:
		return m, &diag.Problem{Message: "the artifact has no layers", Hint: artifactHint}
	default:
		return m, &diag.Problem{Message: "this is an index of several artifacts", Hint: "Name one of them by its digest."}
	}
}

// repository is one name in an OCI registry.
type repository struct {
	*remote.Repository
	// login is known once the registry has asked for one.
	login *login
}

func (a *attempt) repository(ctx context.Context, address string, chart bool) (repository, error) {
	name, ok := strings.CutPrefix(address, "oci://")
	repo, err := remote.NewRepository(name)
	if !ok || err != nil {
		return repository{}, &diag.Problem{Message: "this is not a valid OCI address", Hint: "Write oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:DIGEST, with NAME in lower case."}
	}
	host := repo.Reference.Registry
	l := &login{}
	// A credential helper may be slow or ask the user, so it runs only when the registry wants a login.
	find := sync.OnceValue(func() (credential auth.Credential) {
		credential, *l = a.access.registryLogin(ctx, host, chart)
		return credential
	})
	repo.Client = &auth.Client{Client: a.web.client(), Cache: auth.NewCache(), Credential: func(ctx context.Context, asking string) (auth.Credential, error) {
		return auth.StaticCredential(host, find())(ctx, asking)
	}}
	return repository{repo, l}, nil
}

func (r repository) explain(err error) error {
	switch response, answered := errors.AsType[*errcode.ErrorResponse](err); {
	case answered:
		return badStatus(response.StatusCode, *r.login)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return badStatus(http.StatusUnauthorized, *r.login)
	case errors.Is(err, errdef.ErrNotFound):
		return badStatus(http.StatusNotFound, *r.login)
	}
	return err
}
