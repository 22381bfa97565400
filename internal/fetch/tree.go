package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/diag"
)

const (
	maxDepth = 100
	maxPath  = 1024
	maxName  = 255
	maxLink  = 4096
)

// tree writes untrusted files into a folder, within limits. Modes, owners and
// times are dropped: nothing in a source is ever run.
type tree struct {
	descriptor
	ctx    context.Context
	root   *os.Root
	limits limits
	// written counts the files' bytes, and inflated those of all archives.
	written, inflated int64
	// isDir holds every name so far.
	isDir map[string]bool
	// links are made last, so that nothing is written through one.
	links []link
}

type link struct{ name, target string }

func buildTree(ctx context.Context, dir string, l limits, fill func(*tree) error) (descriptor, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return descriptor{}, err
	}
	defer root.Close()
	t := &tree{descriptor: descriptor{Format: treeFormat}, ctx: ctx, root: root, limits: l, isDir: map[string]bool{".": true}}
	if err := fill(t); err != nil {
		return descriptor{}, err
	}
	if t.written == 0 && len(t.Submodules)+len(t.Escapes) == 0 {
		return descriptor{}, &diag.Problem{Message: "it is empty", Hint: reportHint}
	}
	return t.descriptor, t.makeLinks()
}

func refused(name, why string) *diag.Problem {
	return &diag.Problem{Message: fmt.Sprintf("the entry %.200q %s", name, why), Hint: "Have it removed from the source, or keep a local copy without it."}
}

// reserve checks and counts a name, makes the folders above it, and returns it clean.
func (t *tree) reserve(name string, dir bool) (string, error) {
	clean := path.Clean(name)
	wasDir, taken := t.isDir[clean]
	switch {
	case t.ctx.Err() != nil:
		return "", t.ctx.Err()
	case !filepath.IsLocal(clean):
		return "", refused(name, "leads out of the source")
	case strings.Count(clean, "/") >= maxDepth:
		return "", refused(name, fmt.Sprintf("is more than %d folders deep", maxDepth))
	case len(clean) > maxPath || len(path.Base(clean)) > maxName || strings.Contains(clean, "\x00"):
		return "", refused(name, "has a name that is too long or not valid")
	case taken && wasDir && dir:
		return clean, nil
	case taken:
		return "", refused(name, "is there twice")
	}
	if _, err := t.reserve(path.Dir(clean), true); err != nil {
		return "", err
	}
	t.isDir[clean] = dir
	if len(t.isDir)-1 > t.limits.files {
		return "", tooMany("files and folders", t.limits.files)
	}
	if dir {
		return clean, explainCollision(name, t.root.Mkdir(clean, 0o700))
	}
	return clean, nil
}

func explainCollision(name string, err error) error {
	if errors.Is(err, fs.ErrExist) {
		return refused(name, "differs from another only in ways that this file system ignores")
	}
	return err
}

func (t *tree) addFile(name string, content io.Reader) error {
	name, err := t.reserve(name, false)
	if err != nil {
		return err
	}
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return explainCollision(name, err)
	}
	_, err = io.Copy(file, t.bounded(content, &t.written))
	return errors.Join(err, file.Close())
}

// bounded adds what is read to count, and fails once that passes the limit.
func (t *tree) bounded(r io.Reader, count *int64) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := t.ctx.Err(); err != nil {
			return 0, err
		}
		n, err := r.Read(p)
		*count += int64(n)
		if *count > t.limits.expanded {
			return 0, tooLarge("the unpacked content", t.limits.expanded)
		}
		return n, err
	})
}

func (t *tree) addLink(name, target string) error {
	name, err := t.reserve(name, false)
	if err != nil {
		return err
	}
	if escapes(name, target) {
		return refused(name, "is a link that leads out of the source")
	}
	t.links = append(t.links, link{name, target})
	return nil
}

// escapes reports whether a link, taken alone, fails to stay in the tree.
func escapes(name, target string) bool {
	return target == "" || len(target) > maxLink || strings.Contains(target, "\x00") ||
		path.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target))
}

func (t *tree) makeLinks() error {
	for _, l := range t.links {
		if err := t.root.Symlink(l.target, l.name); err != nil {
			return explainCollision(l.name, err)
		}
	}
	// Links that each look harmless can lead out together, which only following them shows.
	for _, l := range t.links {
		if _, err := t.root.Stat(l.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return refused(l.name, "is a link that leads out of the source, or cannot be followed")
		}
	}
	return nil
}

// enterTopFolder starts in the only entry of the root, if that is a folder.
func (t *tree) enterTopFolder() {
	var top []string
	for name := range t.isDir {
		if name != "." && !strings.Contains(name, "/") {
			top = append(top, name)
		}
	}
	if len(top) == 1 && t.isDir[top[0]] {
		t.Start = top[0]
	}
}

// find finds a source's path in the entry.
func (e entry) find(name string) (Fetched, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(name) {
		return Fetched{}, &diag.Problem{Message: fmt.Sprintf("the path %q leads out of the source", name), Hint: "Give a path from the source's root, without `..`."}
	}
	root, err := filepath.EvalSymlinks(e.root)
	if err != nil {
		return Fetched{}, err
	}
	if err := e.checkNotOmitted(name); err != nil {
		return Fetched{}, err
	}
	// No link in a tree leaves it, so the result is within root.
	target, err := filepath.EvalSymlinks(filepath.Join(root, name))
	if err != nil {
		return Fetched{}, missingPath(root, name)
	}
	if len(e.Submodules)+len(e.Escapes) > 0 {
		if err := e.checkComplete(root, target, map[string]bool{}); err != nil {
			return Fetched{}, err
		}
	}
	return Fetched{Root: root, Path: target, Lease: e.lease, tree: e.descriptor}, nil
}

// checkComplete checks that nothing is missing below target, or below where its links lead.
func (e entry) checkComplete(root, target string, seen map[string]bool) error {
	relative := func(name string) string { return path.Join(".", filepath.ToSlash(name[len(root):])) }
	if err := e.checkNotOmitted(relative(target)); err != nil {
		return err
	}
	return filepath.WalkDir(target, func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case seen[name] && d.IsDir():
			return fs.SkipDir
		case d.IsDir():
			seen[name] = true
		case d.Type() == fs.ModeSymlink:
			next, err := filepath.EvalSymlinks(name)
			if err != nil {
				return refused(relative(name), "is a link into a submodule, or to nothing in the source")
			}
			return e.checkComplete(root, next, seen)
		}
		return nil
	})
}

// checkNotOmitted refuses a path that holds, or is within, what was left out of the tree.
func (e entry) checkNotOmitted(name string) error {
	within := func(inner, outer string) bool { return outer == "." || strings.HasPrefix(inner+"/", outer+"/") }
	overlaps := func(gap string) bool { return within(name, gap) || within(gap, name) }
	if i := slices.IndexFunc(e.Submodules, overlaps); i >= 0 {
		return &diag.Problem{Message: fmt.Sprintf("the path %q needs the submodule %q, and submodules are not supported", name, e.Submodules[i]),
			Hint: "Give a path that holds no submodule, and make the submodule's repository a source of its own."}
	}
	if i := slices.IndexFunc(e.Escapes, overlaps); i >= 0 {
		return refused(e.Escapes[i], "is a link that leads out of the source")
	}
	return nil
}

// missingPath lists the nearest folder that exists.
func missingPath(root, name string) *diag.Problem {
	dir := path.Dir(name)
	entries, err := os.ReadDir(filepath.Join(root, dir))
	for err != nil && dir != "." {
		dir = path.Dir(dir)
		entries, err = os.ReadDir(filepath.Join(root, dir))
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
		if e.IsDir() {
			names[i] += "/"
		}
	}
	where := "Its root"
	if dir != "." {
		where = "The folder " + printable(dir)
	}
	return &diag.Problem{Message: fmt.Sprintf("the source has no path %q", name), Hint: where + " holds " + listing(names) + "."}
}
