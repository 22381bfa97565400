package remote

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

// Tree is the content of files, by their paths.
type Tree map[string]string

// Archive returns the files as a .tar.gz, each name after prefix.
func (files Tree) Archive(t testing.TB, prefix string) []byte {
	t.Helper()
	var b bytes.Buffer
	compressed := gzip.NewWriter(&b)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(t, archive.WriteHeader(&tar.Header{Name: prefix + name, Mode: 0o644, Size: int64(len(files[name]))}))
		_, err := archive.Write([]byte(files[name]))
		must(t, err)
	}
	must(t, archive.Close())
	must(t, compressed.Close())
	return b.Bytes()
}

// Chart returns the files as a packaged chart. It adds Chart.yaml if they have none.
func (files Tree) Chart(t testing.TB, name, version string) []byte {
	t.Helper()
	all := Tree{"Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version)}
	maps.Copy(all, files)
	return all.Archive(t, name+"/")
}

// SHA256 returns a checksum as a source states it.
func SHA256(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Files serves files.
type Files struct {
	*Server
	dir string
}

// NewFiles starts a server that has no file yet.
func NewFiles(t testing.TB) *Files {
	t.Helper()
	dir := t.TempDir()
	return &Files{start(t, http.FileServer(http.Dir(dir)), askForBasic), dir}
}

// Put adds or replaces a file, and returns its address.
func (f *Files) Put(name string, content []byte) string {
	f.t.Helper()
	Tree{name: string(content)}.Write(f.t, f.dir)
	return f.URL + "/" + name
}

// Helm is a classic Helm repository at URL.
type Helm struct {
	*Files
	entries map[string][]release
}

type release struct {
	Name    string   `json:"name"`
	Version string   `json:"version"`
	Digest  string   `json:"digest,omitempty"`
	URLs    []string `json:"urls"`
}

// NewHelm starts a repository that has no chart yet.
func NewHelm(t testing.TB) *Helm {
	t.Helper()
	return &Helm{NewFiles(t), map[string][]release{}}
}

// PushChart publishes [Tree.Chart] as NAME-VERSION.tgz, and returns its digest as sha256:HEX.
func (h *Helm) PushChart(name, version string, files Tree) string {
	h.t.Helper()
	chart, file := files.Chart(h.t, name, version), name+"-"+version+".tgz"
	h.Put(file, chart)
	h.List(name, version, file, SHA256(chart))
	return "sha256:" + SHA256(chart)
}

// List adds or replaces a version in the index, with any address and checksum.
func (h *Helm) List(name, version, address, checksum string) {
	h.t.Helper()
	others := slices.DeleteFunc(h.entries[name], func(r release) bool { return r.Version == version })
	h.entries[name] = slices.Insert(others, 0, release{name, version, checksum, []string{address}})
	index, err := yaml.Marshal(struct {
		APIVersion string               `json:"apiVersion"`
		Entries    map[string][]release `json:"entries"`
	}{"v1", h.entries})
	must(h.t, err)
	h.Put("index.yaml", index)
}
