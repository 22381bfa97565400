package fetch

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// An exported source is a .tar.gz of its descriptor and its files. An archive
// outlasts what git does to a folder: line endings, ignored files and empty folders.
const (
	exportFormat     = 1
	exportDescriptor = "source.json"
	exportFolder     = "files"
	maxDescriptor    = 1 << 20
)

type exported struct {
	Version    int      `json:"version"`
	Start      string   `json:"start,omitempty"`
	Submodules []string `json:"submodules,omitempty"`
	Escapes    []string `json:"escapes,omitempty"`
}

// Export writes all that was fetched, for Restore. The same files give the same bytes.
func (f Fetched) Export(w io.Writer) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	data, _ := json.Marshal(exported{exportFormat, f.tree.Start, f.tree.Submodules, f.tree.Escapes}) // It holds only strings.
	if err := writeEntry(archive, &tar.Header{Name: exportDescriptor, Mode: 0o644, Size: int64(len(data))}, bytes.NewReader(data)); err != nil {
		return err
	}
	files := os.DirFS(f.Root)
	err := fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return exportEntry(archive, files, name, d)
	})
	return errors.Join(err, archive.Close(), compressed.Close())
}

func exportEntry(archive *tar.Writer, files fs.FS, name string, d fs.DirEntry) error {
	header := &tar.Header{Name: path.Join(exportFolder, name), Mode: 0o755}
	switch {
	case d.IsDir():
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case d.Type() == fs.ModeSymlink:
		target, err := fs.ReadLink(files, name)
		header.Typeflag = tar.TypeSymlink
		header.Linkname = target
		return errors.Join(err, archive.WriteHeader(header))
	}
	info, err := d.Info()
	if err != nil {
		return err
	}
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Mode = 0o644
	header.Size = info.Size()
	return writeEntry(archive, header, file)
}

func writeEntry(archive *tar.Writer, header *tar.Header, content io.Reader) error {
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

// Restore returns a source from the file that Export wrote, which must hold the files of the pin. It asks no server.
// It reads the file even if the cache has the files, so that a damaged copy shows before it is carried anywhere.
func Restore(ctx context.Context, s v1alpha1.Source, p Pin, file string) (Fetched, *diag.Problem) {
	fetched, err := restore(ctx, s, p, file)
	if err != nil {
		return Fetched{}, explain(ctx, err)
	}
	return fetched, nil
}

func restore(ctx context.Context, s v1alpha1.Source, p Pin, file string) (Fetched, error) {
	c, err := openCache()
	if err != nil {
		return Fetched{}, err
	}
	a := &attempt{cache: c, limits: defaultLimits()}
	defer a.removeScratch()
	archive, err := readAs(download{file: file}, checksumOf)
	if err != nil {
		return Fetched{}, err
	}
	// The key is the archive's own checksum. Under the source's, a forged copy would serve every other list.
	e, err := a.cached(ctx, key{"exported", archive}, func(t *tree) error { return download{file: file}.read(t.addExported) })
	if fault, ok := errors.AsType[*diag.Problem](err); ok && fault.Hint == reportHint {
		fault.Code = diag.WrongChecksum // No publisher is to blame.
	}
	if err != nil {
		return Fetched{}, err
	}
	if e.files() != p.Files {
		return Fetched{}, &diag.Problem{Code: diag.WrongChecksum, Message: "it holds other files than those that were pinned"}
	}
	e.digest = p.Digest
	fetched, err := e.answer(p.Fix(s), p.Version)
	fetched.Pin = p
	return fetched, err
}

func (t *tree) addExported(r io.Reader) error {
	r, err := inflate(r)
	if err != nil {
		return damaged(err)
	}
	return damaged(t.untar(r, &t.inflated, func(header *tar.Header, content io.Reader) error {
		name, inFolder := strings.CutPrefix(header.Name, exportFolder+"/")
		switch {
		case header.Name == exportDescriptor:
			return t.readExported(content)
		case !inFolder:
			return nil
		case header.Typeflag == tar.TypeDir:
			_, err := t.reserve(name, true)
			return err
		case header.Typeflag == tar.TypeSymlink:
			return t.addLink(name, header.Linkname)
		}
		return t.addFile(name, content)
	}))
}

func (t *tree) readExported(r io.Reader) error {
	var d exported
	err := json.NewDecoder(io.LimitReader(r, maxDescriptor)).Decode(&d)
	if d.Version > exportFormat {
		return &diag.Problem{Message: "a newer Garboard wrote it", Hint: "Upgrade Garboard."}
	}
	t.Start = d.Start
	t.Submodules = d.Submodules
	t.Escapes = d.Escapes
	return err
}
