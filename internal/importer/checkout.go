package importer

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/source"
)

// Checkout is the repository that is being imported, and the way to those that it names.
type Checkout struct {
	// Root is absolute. Remotes and Branch are known if it is a work tree of git.
	Root    string
	Remotes []string
	Branch  string
	// Remote is nil if no server may be asked.
	Remote fetch.Provider
}

// Folder is a source of the other tool's. It may be a file.
type Folder struct {
	Source v1alpha1.Source
	// Path is where it can be read, and Root where its repository can. Both are empty if Unseen says why not.
	Path, Root string
	Unseen     *diag.Problem

	fetched fetch.Fetched
}

func (f Folder) IsLocal() bool { return f.Source.Path != "" }

// Name is how positions name one of the folder's files.
func (f Folder) Name(file string) string {
	return (&source.Tree{Root: f.fetched.Root, Label: f.fetched.Label}).Name(file)
}

// Within joins as Flux and Argo CD do: no path leads above the root.
func Within(root, inner string) string {
	return filepath.Join(root, filepath.FromSlash(path.Clean("/"+inner)))
}

// Local returns a folder of the checkout.
func (c *Checkout) Local(inner string) Folder {
	at := Within(c.Root, inner)
	if _, err := os.Stat(at); err != nil {
		return Folder{Source: v1alpha1.Source{Path: at}, Unseen: &diag.Problem{Message: "the checkout has no " + inner, Hint: "If its root is not " + c.Root + ", pass --root."}}
	}
	return Folder{Source: v1alpha1.Source{Path: at}, Path: at, Root: c.Root}
}

// Fetch returns a remote source, with its files if they can be had.
func (c *Checkout) Fetch(ctx context.Context, s v1alpha1.Source) Folder {
	fetched, problem := c.provider().Fetch(ctx, s)
	return Folder{Source: s, Path: fetched.Path, Root: fetched.Root, Unseen: problem, fetched: fetched}
}

// Git returns a folder of a repository, which is the checkout's own if that is the repository.
func (c *Checkout) Git(ctx context.Context, address, ref, inner string) Folder {
	if c.Is(address, ref) {
		return c.Local(inner)
	}
	if ref == "HEAD" {
		ref = ""
	}
	return c.Fetch(ctx, v1alpha1.Source{Git: &v1alpha1.GitSource{URL: address, Ref: ref, Path: strings.TrimPrefix(path.Clean("/"+inner), "/")}})
}

// Is reports whether the checkout is that repository, on the branch that it follows.
func (c *Checkout) Is(address, ref string) bool {
	follows := slices.Contains([]string{"", "HEAD", "main", "master", c.Branch}, strings.TrimPrefix(ref, "refs/heads/"))
	return follows && slices.ContainsFunc(c.Remotes, func(remote string) bool { return sameRepository(remote, address) })
}

// Recognise takes an address for the checkout's if it has a path that the checkout has too.
// A copy, a fork and a mirror inside the cluster all have other addresses.
func (c *Checkout) Recognise(im *Import, pos diag.Position, address, inner string) {
	known := slices.ContainsFunc(c.Remotes, func(remote string) bool { return sameRepository(remote, address) })
	if known || address == "" || path.Clean("/"+inner) == "/" || c.Local(inner).Unseen != nil {
		return
	}
	// A well-known path such as deploy or charts/app may be in any repository.
	if len(c.Remotes) > 0 && !slices.ContainsFunc(c.Remotes, func(remote string) bool {
		return path.Base(repositoryName(remote)) == path.Base(repositoryName(address))
	}) {
		return
	}
	c.Remotes = append(c.Remotes, address)
	im.Drop(pos, "this repository is taken to be the checkout, which has its paths, so its add-ons read local files")
}

var repositoryNoise = regexp.MustCompile(`^(?:\w+://)?(?:[^@/]*@)?([^:/]*)(?::\d+/|[:/])/*(.*?)(?:\.git)?/*$`)

func repositoryName(address string) string {
	return strings.ToLower(repositoryNoise.ReplaceAllString(address, "$1/$2"))
}

func sameRepository(a, b string) bool { return repositoryName(a) == repositoryName(b) }

type offline struct{}

func (offline) Fetch(context.Context, v1alpha1.Source) (fetch.Fetched, *diag.Problem) {
	return fetch.Fetched{}, &diag.Problem{Message: "--offline is given", Hint: "Import again without it."}
}

func (c *Checkout) provider() fetch.Provider {
	if c.Remote == nil {
		return offline{}
	}
	return c.Remote
}

// Read returns one of the folder's files. A remote one must lie within its source.
func (f Folder) Read(ctx context.Context, file string) ([]byte, *diag.Problem) {
	if f.Unseen != nil {
		return nil, f.Unseen
	}
	data, err := (&source.Tree{Root: f.fetched.Root}).Read(ctx, file)
	if err != nil {
		return nil, new(source.Unreadable(file, err).Within(diag.Position{}, f.Name(file)+": "))
	}
	return data, nil
}

// AddFile adds a values file of a folder to a chart's values: in place if it is local, and else as a copy.
func (im *Import) AddFile(ctx context.Context, a *Addon, pos diag.Position, f Folder, file string, optional bool) {
	data, problem := f.Read(ctx, file)
	switch {
	case problem != nil && (!optional || problem.Code != diag.NoSuchFile) && f.IsLocal():
		// It stays in the list, so that the add-on is not applied without it.
		a.Layers = append(a.Layers, Layer{Path: file})
		im.Report(pos, "the values file ", *problem)
	case problem != nil && (!optional || problem.Code != diag.NoSuchFile):
		im.Disable(a, pos, "the values file is not carried over: %s", problem.Within(diag.Position{}, ""))
	case f.IsLocal():
		a.Layers = append(a.Layers, Layer{Path: file, Optional: optional})
		im.reportReferences(file, data)
	case len(data) > 0:
		a.Layers = append(a.Layers, Layer{Text: data})
		im.Drop(pos, "this values file is remote, so it is copied, and will not follow its source")
	}
}
