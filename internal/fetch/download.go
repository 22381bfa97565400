package fetch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
)

// download is a whole response, on disk. Nothing is unpacked before its checksum is known.
type download struct {
	file, digest string
	head         []byte
}

// temp returns a new folder that lasts as long as the attempt.
func (a *attempt) temp() (dir string, err error) {
	if a.scratch == "" {
		a.scratch, err = a.cache.scratch()
		if err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(a.scratch, "")
}

// removeScratch leaves what it cannot remove to a later run's sweep.
func (a *attempt) removeScratch() { _ = os.RemoveAll(a.scratch) }

func (a *attempt) save(r io.Reader) (download, error) {
	dir, err := a.temp()
	if err != nil {
		return download{}, err
	}
	file, err := os.Create(filepath.Join(dir, "download"))
	if err != nil {
		return download{}, err
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, sum), r)
	head := make([]byte, tarBlock)
	n, _ := file.ReadAt(head, 0) // A short file is no error.
	return download{file.Name(), fmt.Sprintf("sha256:%x", sum.Sum(nil)), head[:n]}, errors.Join(err, file.Close())
}

func (d download) read(use func(io.Reader) error) error {
	file, err := os.Open(d.file)
	if err != nil {
		return err
	}
	defer file.Close()
	return use(file)
}

func readAs[T any](d download, parse func(io.Reader) (T, error)) (result T, err error) {
	err = d.read(func(r io.Reader) error {
		result, err = parse(r)
		return err
	})
	return result, err
}

// get downloads u, and checks it against want if that is not empty.
func (a *attempt) get(ctx context.Context, u *url.URL, want string, header http.Header) (download, error) {
	resp, err := a.web.do(ctx, http.MethodGet, u, nil, header)
	if err != nil {
		return download{}, err
	}
	defer resp.Body.Close()
	d, err := a.save(resp.Body)
	endsByClosing := resp.ProtoMajor == 1 && resp.ContentLength < 0 && len(resp.TransferEncoding) == 0
	switch {
	case err != nil:
		return d, err
	case len(d.head) == 0:
		return d, &diag.Problem{Message: "the server sent an empty file", Hint: reportHint}
	case want != "" && d.digest != want:
		return d, wrongChecksum(d.digest, want)
	case want == "" && endsByClosing && !isGzip(d.head):
		return d, &diag.Problem{Message: "the server does not mark the end of the file, so a cut connection would pass for all of it",
			Hint: "Give the source a sha256, or have the server send Content-Length."}
	}
	return d, nil
}

func wrongChecksum(got, want string) error {
	return &diag.Problem{
		Code: diag.WrongChecksum, Message: fmt.Sprintf("the checksum is %s, not %s", got, printable(want)),
		Hint: "Find out why the content differs before you trust it or change the checksum.",
	}
}

// asDigest returns a checksum in the form of download.digest, or "" for none.
func asDigest(checksum string) string {
	if checksum == "" {
		return ""
	}
	return "sha256:" + strings.TrimPrefix(strings.ToLower(checksum), "sha256:")
}

// url fetches a manifest or an archive.
func (a *attempt) url(ctx context.Context, s v1alpha1.Source) (Fetched, error) {
	u, err := parseHTTPS(s.URL)
	if err != nil {
		return Fetched{}, err
	}
	a.web.logins[hostOf(u)] = a.access.webLogin(u)
	name := fileName(u)
	e, err := a.file(ctx, u, asDigest(s.SHA256), nil, func(t *tree, d download) error {
		if bytes.HasPrefix(d.head, []byte("PK\x03\x04")) {
			return &diag.Problem{Message: "this is a zip archive", Hint: "Give the address of a .tar.gz archive."}
		}
		// For what is not a sound .tar.gz, unpacking tells why.
		if o, err := readAs(d, t.readLayout); err == nil && o.isChart() {
			return t.addChartFiles(d, o)
		}
		return d.read(func(r io.Reader) error { return t.unpackOrAdd(name, r) })
	})
	if err != nil {
		return Fetched{}, err
	}
	return e.answer(s, "")
}

// file returns the tree that fill makes of what is at u. The key holds the
// address, or a new address with the old checksum would yield the old content.
func (a *attempt) file(ctx context.Context, u *url.URL, want string, header http.Header, fill func(*tree, download) error) (entry, error) {
	if e, ok := a.cache.lookup(key{u.String(), want}); ok {
		return e, nil
	}
	d, err := a.get(ctx, u, want, header)
	if err != nil {
		return entry{digest: d.digest}, err // A caller may have better advice on a wrong checksum.
	}
	return a.cached(ctx, key{u.String(), d.digest}, func(t *tree) error { return fill(t, d) })
}

// fileName gives a lone manifest a name that is taken for a manifest's.
func fileName(u *url.URL) string {
	name := path.Base(u.Path)
	if hasManifestName(name) && filepath.IsLocal(name) && len(name) < 200 {
		return name
	}
	return "manifest.yaml"
}

func hasManifestName(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
}

func checksumOf(r io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, r)
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), err
}
