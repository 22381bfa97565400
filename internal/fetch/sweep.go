package fetch

import (
	"os"
	"path/filepath"
	"time"
)

const (
	// A killed process leaves its scratch folder behind.
	keepScratch = 24 * time.Hour
	keepUnused  = 7 * 24 * time.Hour
)

// Lease keeps a tree from being swept, by any process, for as long as the Lease
// or a copy is reachable. It has no Close, because the add-on that holds it is
// copied to every cluster and has no last owner: the garbage collector closes the file.
type Lease struct{ locked *os.File }

// lease fails for a tree that is missing, or is being swept.
func lease(root string) (Lease, bool) {
	dir, ok := lockFolder(root, false)
	return Lease{dir}, ok
}

// sweep removes the trees that no one has asked for lately and that no one holds, and then their
// records. What it cannot remove waits for the next time. A record that is lost in a race costs a download.
func (c cache) sweep() {
	for _, left := range c.list("tmp") {
		if olderThan(left, keepScratch) {
			_ = os.RemoveAll(left)
		}
	}
	wanted, stale := map[string]bool{}, map[string]string{}
	for _, file := range c.list("records") {
		r, _ := readRecord(file) // A damaged one leads to no tree.
		if olderThan(file, keepUnused) {
			stale[file] = r.Tree
		} else {
			wanted[r.Tree] = true
		}
	}
	kept := map[string]bool{}
	for _, root := range c.list("trees") {
		name := filepath.Base(root)
		// A new tree has no record yet.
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
	doomed := filepath.Join(c.dir, "tmp", filepath.Base(root))
	if os.Rename(root, doomed) != nil {
		return false
	}
	_ = os.RemoveAll(doomed)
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
