package fetch

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// checkout downloads a pack and writes one commit's files into t.
func (a *attempt) checkout(ctx context.Context, remote gitRemote, request *packp.UploadPackRequest, hash plumbing.Hash, t *tree) error {
	encoded, err := encodeRequest(request)
	if err != nil {
		return err
	}
	d, err := remote.pack(ctx, encoded)
	if err != nil {
		return err
	}
	dir, err := a.temp()
	if err != nil {
		return err
	}
	store := filesystem.NewStorageWithOptions(osfs.New(dir), gitcache.NewObjectLRU(32*gitcache.MiByte), filesystem.Options{KeepDescriptors: true})
	defer store.Close()
	if err := d.read(func(r io.Reader) error { return storePack(store, request, t.bounded(r, new(int64))) }); err != nil {
		return err
	}
	commit, err := gitobject.GetCommit(store, hash)
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return &Error{Message: fmt.Sprintf("the repository has no commit %s", hash), Hint: "Check the hash, and that a branch or a tag leads to it."}
	} else if err != nil {
		return err
	}
	return addGitTree(t, store, ".", commit.TreeHash)
}

func storePack(store *filesystem.Storage, request *packp.UploadPackRequest, r io.Reader) error {
	response := packp.NewUploadPackResponse(request)
	if err := response.Decode(io.NopCloser(bufio.NewReader(r))); err != nil {
		return gitProtocolError(err)
	}
	var pack io.Reader = response
	if request.Capabilities.Supports(capability.Sideband64k) || request.Capabilities.Supports(capability.Sideband) {
		pack = sideband.NewDemuxer(sideband.Sideband64k, response)
	}
	return damaged(packfile.UpdateObjectStorage(store, pack))
}

// addGitTree does not use go-git's walker, which skips objects that are missing.
func addGitTree(t *tree, store *filesystem.Storage, dir string, hash plumbing.Hash) error {
	if _, err := t.claim(dir, true); err != nil {
		return err
	}
	folder, err := gitobject.GetTree(store, hash)
	if err != nil {
		return fmt.Errorf("reading the folder %q: %w", dir, err)
	}
	for _, e := range folder.Entries {
		name := path.Join(dir, e.Name)
		switch {
		case path.Base(name) != e.Name || e.Name == ".":
			err = refused(e.Name, "is not a valid name")
		case e.Mode == filemode.Dir:
			err = addGitTree(t, store, name, e.Hash)
		case e.Mode == filemode.Submodule:
			_, err = t.claim(name, false)
			t.Submodules = append(t.Submodules, name)
		default:
			err = addGitBlob(t, store, name, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addGitBlob(t *tree, store *filesystem.Storage, name string, e gitobject.TreeEntry) error {
	blob, err := gitobject.GetBlob(store, e.Hash)
	if err != nil {
		return fmt.Errorf("reading the file %q: %w", name, err)
	}
	content, err := blob.Reader()
	if err != nil {
		return err
	}
	defer content.Close()
	if e.Mode != filemode.Symlink {
		return t.addFile(name, content)
	}
	target, err := io.ReadAll(io.LimitReader(content, maxLink+1))
	if err != nil {
		return err
	}
	return t.addLink(name, string(target))
}
