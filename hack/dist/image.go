package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/pem"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is the one that the Deployments run as. It is numeric, so that a kubelet can check runAsNonRoot.
const user = 65532

// image collects an OCI image layout with one manifest for each platform.
type image struct {
	version   string
	notices   []byte
	blobs     map[digest.Digest][]byte
	manifests []oci.Descriptor
}

func newImage(version string, notices []byte) *image {
	return &image{version: version, notices: notices, blobs: map[digest.Digest][]byte{}}
}

func (im *image) add(arch string, binary []byte) error {
	layer, err := archive(im.files(binary))
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err = zipper.Write(layer)
	if err := errors.Join(err, zipper.Close()); err != nil {
		return err
	}
	platform := oci.Platform{OS: "linux", Architecture: arch}
	config := oci.Image{
		Platform: platform,
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(layer)}},
		Config: oci.ImageConfig{
			User:       "65532:65532",
			Entrypoint: []string{"/usr/local/bin/garboard"},
			Env:        []string{"PATH=/usr/local/bin", "GARBOARD_CACHE=/cache"},
			Labels:     map[string]string{oci.AnnotationTitle: "garboard", oci.AnnotationVersion: im.version, oci.AnnotationLicenses: "Apache-2.0"},
		},
	}
	manifest := im.blob(oci.MediaTypeImageManifest, encode(oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: oci.MediaTypeImageManifest,
		Config:    im.blob(oci.MediaTypeImageConfig, encode(config)),
		Layers:    []oci.Descriptor{im.blob(oci.MediaTypeImageLayerGzip, packed.Bytes())},
	}))
	manifest.Platform = &platform
	im.manifests = append(im.manifests, manifest)
	return nil
}

func (im *image) files(binary []byte) []file {
	return []file{
		{name: noticesFile, mode: 0o644, data: im.notices},
		{name: "cache/", mode: 0o700, owner: user},
		{name: "etc/", mode: 0o755},
		// Without cgo, os/user finds the current user only here.
		{name: "etc/passwd", mode: 0o644, data: []byte("garboard:x:65532:65532::/nonexistent:/sbin/nologin\n")},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, data: authorities()},
		{name: "tmp/", mode: 0o1777},
		{name: "usr/", mode: 0o755},
		{name: "usr/local/", mode: 0o755},
		{name: "usr/local/bin/", mode: 0o755},
		{name: "usr/local/bin/garboard", mode: 0o755, data: binary},
	}
}

// authorities returns Mozilla's roots as go.mod pins them. The machine's own would
// make the image differ by machine, and could hold a company's private ones.
func authorities() (roots []byte) {
	for root := range bundle.Roots() {
		// PEM cannot say that a root is distrusted from some date on.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// layout returns the image as a tar file. Its index names one more index, so
// that a single tag stands for every platform.
func (im *image) layout() ([]byte, error) {
	all := im.blob(oci.MediaTypeImageIndex, index(im.manifests...))
	all.Annotations = map[string]string{
		oci.AnnotationRefName: im.version,
		// containerd imports it under this name.
		"io.containerd.image.name": "docker.io/library/garboard:" + im.version,
	}
	files := []file{
		{name: oci.ImageLayoutFile, mode: 0o644, data: encode(oci.ImageLayout{Version: oci.ImageLayoutVersion})},
		{name: oci.ImageIndexFile, mode: 0o644, data: index(all)},
		{name: "blobs/", mode: 0o755},
		{name: "blobs/sha256/", mode: 0o755},
	}
	for _, sum := range slices.Sorted(maps.Keys(im.blobs)) {
		files = append(files, file{name: "blobs/sha256/" + sum.Encoded(), mode: 0o644, data: im.blobs[sum]})
	}
	return archive(files)
}

func (im *image) blob(mediaType string, data []byte) oci.Descriptor {
	sum := digest.FromBytes(data)
	im.blobs[sum] = data
	return oci.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(data))}
}

func index(manifests ...oci.Descriptor) []byte {
	return encode(oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: manifests})
}

func encode(document any) []byte {
	data, _ := json.Marshal(document) // The specification's types hold only strings and numbers.
	return data
}

// file is a folder if its name ends in a slash.
type file struct {
	name  string
	mode  int64
	owner int
	data  []byte
}

// archive gives every file the same time, so that the same files give the same bytes.
func archive(files []file) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: f.mode, Uid: f.owner, Gid: f.owner, Size: int64(len(f.data)), ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(f.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
