package fetch

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"garboard.dev/garboard/internal/diag"
)

// cache is a folder of trees, each named after the hash of its content, and of
// descriptors that lead from a source to its tree. Both appear by a rename and are
// checked on every use, so it needs no fsync, and locks only against the sweep.
type cache struct {
	dir string
	// scope separates the descriptors of tenants. A pinned source asks no server, so
	// one tenant could otherwise read what another's login has fetched.
	scope string
}

// descriptorFolder is part of the stored format.
const descriptorFolder = "records"

// key is a source at one version.
type key struct{ address, digest string }

// treeFormat rises when the same source gives another tree. Format 0 kept no
// chart's archive, and did not obey .gitattributes.
const treeFormat = 1

// descriptor describes a tree. The hash in Tree covers the fields below it too.
type descriptor struct {
	// Format is that of the release that made the tree.
	Format int `json:"format,omitempty"`
	// Tree is the folder's name: the hash, a dash and a number.
	Tree string `json:"tree"`
	// Start is what to render if the source names no path.
	Start string `json:"start,omitempty"`
	// Submodules and Escapes, which are links that lead out, are not in the tree.
	Submodules []string `json:"submodules,omitempty"`
	Escapes    []string `json:"escapes,omitempty"`
}

// entry is a tree that has just been found whole.
type entry struct {
	descriptor
	root, digest string
	lease        Lease
}

func openCache() (cache, error) {
	dir := os.Getenv("GARBOARD_CACHE")
	if dir == "" {
		base, err := os.UserCacheDir()
		if err != nil {
			return cache{}, &diag.Problem{Message: "there is no cache folder: " + err.Error(), Hint: "Set GARBOARD_CACHE to a folder that can be written."}
		}
		dir = filepath.Join(base, "garboard")
	}
	dir, err := filepath.Abs(filepath.Join(dir, "sources", "v1"))
	return cache{dir: dir}, err
}

// scratch makes a folder to work in, after making room.
func (c cache) scratch() (string, error) {
	for _, name := range []string{"tmp", "trees", descriptorFolder} {
		// Private sources hold secrets.
		if err := os.MkdirAll(filepath.Join(c.dir, name), 0o700); err != nil {
			return "", err
		}
	}
	c.sweep()
	return os.MkdirTemp(filepath.Join(c.dir, "tmp"), "")
}

func (c cache) descriptorFile(k key) string {
	return filepath.Join(c.dir, descriptorFolder, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.scope, k.address, k.digest))))
}

func (c cache) lookup(k key) (entry, bool) {
	file := c.descriptorFile(k)
	r, ok := readDescriptor(file)
	if !ok || c.outdated(r) {
		return entry{}, false
	}
	// The descriptor's time tells the sweep of this use. A new time on the tree would look like an edit to --watch.
	_ = os.Chtimes(file, time.Time{}, time.Now())
	return c.verify(k, r)
}

// outdated reports whether this release could make another tree of the same source.
// Other trees stay in use, so that pinned sources need no server after an upgrade.
func (c cache) outdated(r descriptor) bool {
	if r.Format >= treeFormat {
		return false
	}
	found := false
	// A tree that cannot be read fails its check later.
	_ = filepath.WalkDir(filepath.Join(c.dir, "trees", r.Tree), func(name string, _ fs.DirEntry, _ error) error {
		base := filepath.Base(name)
		found = found || base == chartFile || base == attributesFile
		return nil
	})
	return found
}

func readDescriptor(file string) (r descriptor, ok bool) {
	data, err := os.ReadFile(file)
	ok = err == nil && json.Unmarshal(data, &r) == nil
	return r, ok
}

func (c cache) verify(k key, r descriptor) (entry, bool) {
	want, _, _ := strings.Cut(r.Tree, "-")
	if len(want) != 2*sha256.Size {
		return entry{}, false
	}
	root := filepath.Join(c.dir, "trees", r.Tree)
	held, ok := lockFolder(root, false) // It fails for a tree that is missing, or is being swept.
	if !ok {
		return entry{}, false
	}
	got, err := hashTree(root, r)
	return entry{r, root, k.digest, Lease{held}}, err == nil && got == want
}

// cached returns the entry for k, which fill makes if it is missing or damaged.
func (a *attempt) cached(ctx context.Context, k key, fill func(*tree) error) (entry, error) {
	if e, ok := a.cache.lookup(k); ok {
		return e, nil
	}
	dir, err := a.temp()
	if err != nil {
		return entry{}, err
	}
	r, err := buildTree(ctx, dir, a.limits, fill)
	if err != nil {
		return entry{}, err
	}
	e, err := a.cache.place(k, dir, r)
	if err != nil {
		return entry{}, err
	}
	return e, a.remember(k, e)
}

// remember makes k lead to e.
func (a *attempt) remember(k key, e entry) error {
	data, _ := json.Marshal(e.descriptor) // It holds only strings.
	draft, err := a.save(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return os.Rename(draft.file, a.cache.descriptorFile(k))
}

// place moves a tree into the cache. It goes beside a damaged copy, not in its
// place: another process may have just repaired that one and be reading it.
func (c cache) place(k key, dir string, r descriptor) (entry, error) {
	sum, err := hashTree(dir, r)
	if err != nil {
		return entry{}, err
	}
	held, ok := lockFolder(dir, false) // The lock moves with the folder.
	if !ok {
		return entry{}, &fs.PathError{Op: "lock", Path: dir, Err: fs.ErrInvalid}
	}
	for n := 0; ; n++ {
		r.Tree = fmt.Sprintf("%s-%d", sum, n)
		root := filepath.Join(c.dir, "trees", r.Tree)
		err := os.Rename(dir, root)
		if err == nil {
			return entry{r, root, k.digest, Lease{held}}, nil
		}
		if _, missing := os.Lstat(root); missing != nil && !errors.Is(err, fs.ErrExist) {
			return entry{}, err
		}
		if e, ok := c.verify(k, r); ok {
			return e, nil
		}
	}
}

// hashTree covers every name, link and byte, so that it notices an added file too.
func hashTree(dir string, r descriptor) (string, error) {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q\n", r.Start, r.Submodules, r.Escapes)
	buffer := make([]byte, 64<<10)
	err := filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		var content string
		switch {
		case err != nil:
			return err
		case d.Type().IsRegular():
			content, err = hashFile(name, buffer)
		case d.Type() == fs.ModeSymlink:
			content, err = os.Readlink(name)
			content = filepath.ToSlash(content)
		}
		fmt.Fprintf(sum, "%s %q %q\n", d.Type(), filepath.ToSlash(name[len(dir):]), content)
		return err
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

func hashFile(name string, buffer []byte) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	// A bare File would bypass the buffer and allocate its own.
	_, err = io.CopyBuffer(sum, readerFunc(file.Read), buffer)
	return string(sum.Sum(nil)), errors.Join(err, file.Close())
}

const (
	// A killed process leaves its scratch folder behind.
	keepScratch = 24 * time.Hour
	keepUnused  = 7 * 24 * time.Hour
)

// Lease keeps a tree from being swept, by any process, for as long as the Lease
// or a copy is reachable. It has no Close, because the add-on that holds it is
// copied to every cluster and has no last owner: the garbage collector closes the file.
type Lease struct{ locked *os.File }

// sweep removes the trees that no one has asked for lately and that no one holds, and then their
// descriptors. What it cannot remove waits for the next time. A descriptor that is lost in a race costs a download.
func (c cache) sweep() {
	for _, left := range c.list("tmp") {
		if olderThan(left, keepScratch) {
			_ = os.RemoveAll(left)
		}
	}
	wanted := map[string]bool{}
	stale := map[string]string{}
	for _, file := range c.list(descriptorFolder) {
		r, _ := readDescriptor(file) // A damaged one leads to no tree.
		if olderThan(file, keepUnused) {
			stale[file] = r.Tree
		} else {
			wanted[r.Tree] = true
		}
	}
	kept := map[string]bool{}
	for _, root := range c.list("trees") {
		name := filepath.Base(root)
		// A new tree has no descriptor yet.
		kept[name] = wanted[name] || !olderThan(root, keepUnused) || !c.discard(root)
	}
	for file, tree := range stale {
		if !kept[tree] {
			_ = os.Remove(file)
		}
	}
}

// discard removes a tree unless it is leased. It goes by a rename, so that no one sees a part of it.
func (c cache) discard(root string) bool {
	dir, ok := lockFolder(root, true)
	if !ok {
		return false
	}
	defer dir.Close()
	trash := filepath.Join(c.dir, "tmp", filepath.Base(root))
	if os.Rename(root, trash) != nil {
		return false
	}
	_ = os.RemoveAll(trash)
	return true
}

func (c cache) list(folder string) []string {
	entries, _ := os.ReadDir(filepath.Join(c.dir, folder))
	paths := make([]string, len(entries))
	for i, e := range entries {
		paths[i] = filepath.Join(c.dir, folder, e.Name())
	}
	return paths
}

func olderThan(path string, age time.Duration) bool {
	info, err := os.Lstat(path)
	return err == nil && time.Since(info.ModTime()) > age
}
