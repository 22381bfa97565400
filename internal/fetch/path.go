package fetch

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// fetched finds a source's path in the entry.
func (e entry) fetched(label, name string) (Fetched, error) {
	name = path.Clean(strings.TrimLeft(cmp.Or(name, e.Start), "/"))
	if !filepath.IsLocal(name) {
		return Fetched{}, &Error{Message: fmt.Sprintf("the path %q leads out of the source", name), Hint: "Give a path from the source's root, without `..`."}
	}
	root, err := filepath.EvalSymlinks(e.root)
	if err != nil {
		return Fetched{}, err
	}
	if err := e.needsSubmodule(name); err != nil {
		return Fetched{}, err
	}
	// No link in a tree leaves it, so the result is within root.
	target, err := filepath.EvalSymlinks(filepath.Join(root, name))
	if err != nil {
		return Fetched{}, missingPath(root, name)
	}
	if err := e.needsSubmodule(path.Join(".", filepath.ToSlash(target[len(root):]))); err != nil {
		return Fetched{}, err
	}
	return Fetched{Root: root, Path: target, Label: label, Digest: e.digest}, nil
}

func (e entry) needsSubmodule(name string) error {
	within := func(inner, outer string) bool { return outer == "." || strings.HasPrefix(inner+"/", outer+"/") }
	for _, submodule := range e.Submodules {
		if within(name, submodule) || within(submodule, name) {
			return &Error{Message: fmt.Sprintf("the path %q needs the submodule %q, and submodules are not supported", name, submodule),
				Hint: "Give a path that holds no submodule, and make the submodule's repository a source of its own."}
		}
	}
	return nil
}

// missingPath lists the nearest folder that exists.
func missingPath(root, name string) *Error {
	dir := path.Dir(name)
	entries, err := os.ReadDir(filepath.Join(root, dir))
	for err != nil && dir != "." {
		dir = path.Dir(dir)
		entries, err = os.ReadDir(filepath.Join(root, dir))
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		if names[i] = e.Name(); e.IsDir() {
			names[i] += "/"
		}
	}
	where := "Its root"
	if dir != "." {
		where = "The folder " + dir
	}
	return &Error{Message: fmt.Sprintf("the source has no path %q", name), Hint: where + " holds " + listing(names) + "."}
}
