package fetch

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"garboard.dev/garboard/test/remote"
)

// archive takes entries such as "name", "name -> link target" and "name => hard link target".
func archive(t testing.TB, entries ...string) []byte {
	t.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Size: 1}
		for arrow, kind := range map[string]byte{" -> ": tar.TypeSymlink, " => ": tar.TypeLink} {
			if name, target, ok := strings.Cut(entry, arrow); ok {
				header = &tar.Header{Name: name, Linkname: target, Typeflag: kind}
			}
		}
		if err := w.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		_, _ = w.Write([]byte("x")[:header.Size])
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

// unpackBeside fails the test if anything is written beside the tree.
func unpackBeside(t *testing.T, data []byte) error {
	t.Helper()
	return fillBeside(t, func(t *tree) error { return t.unpack(bytes.NewReader(data)) })
}

func fillBeside(t *testing.T, fill func(*tree) error) error {
	t.Helper()
	parent := t.TempDir()
	dir := filepath.Join(parent, "tree")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := buildTree(t.Context(), dir, limits{expanded: 1 << 20, files: 5}, fill)
	if beside, _ := os.ReadDir(parent); len(beside) != 1 {
		t.Errorf("files outside the tree: %v", beside)
	}
	return err
}

func TestUnpackingIsConfinedAndBounded(t *testing.T) {
	whole := remote.Tree{"a": strings.Repeat("text ", 999)}.Archive(t, "")
	if err := unpackBeside(t, archive(t, "d/a", "b -> d/a", "c => d/a")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		data []byte
		want string
	}{
		{archive(t, "../a"), "leads out"},
		{archive(t, "/a"), "leads out"},
		{archive(t, "up -> ..", "up/a"), "leads out"},
		{archive(t, "a", "d/here -> ..", "out -> d/here/.."), "leads out"},
		{archive(t, "a => ../b"), "hard link"},
		{archive(t, "a", "a"), "twice"},
		{archive(t, "1", "2", "3", "4", "5", "6"), "more than the limit of 5"},
		{remote.Tree{"bomb": strings.Repeat("0", 2<<20)}.Archive(t, ""), "larger than the limit"},
		{whole[:len(whole)-4], "damaged"},
		{archive(t), "empty"},
	} {
		if err := unpackBeside(t, c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(archive(f, "d/a", "b -> d/a", "c => d/a"))
	f.Add(archive(f, "files/d/a", "files/b -> d/a", "source.json"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = unpackBeside(t, data)
		_ = fillBeside(t, func(t *tree) error { return t.addExported(bytes.NewReader(data)) })
	})
}

// These only judge text. Nothing is dialled.
func TestTenantGuardsJudgeHostsAndAddresses(t *testing.T) {
	tenant := Tenant{AllowedHosts: []string{"*.example.com", "git.example.org:8443"}}
	for address, allowed := range map[string]bool{
		"a.example.com:443": true, "A.Example.com.:22": true, "git.example.org:8443": true,
		"example.com:443": false, "badexample.com:443": false, "a.example.com:80": false, "git.example.org:443": false,
	} {
		if err := tenant.checkHost(address); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
	for address, allowed := range map[string]bool{"127.0.0.1:443": true, "169.254.0.1:443": false, "[::ffff:169.254.0.1]:443": false, "[fe80::1]:443": false} {
		if err := CheckAddress(address); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}
