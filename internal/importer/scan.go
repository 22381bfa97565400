package importer

import (
	"bytes"
	"context"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// Walk returns the files below root that have one of the extensions. It passes over hidden ones.
// A folder that whole accepts is returned in place of its files.
func Walk(root string, extensions []string, whole func(folder string) bool) (found []string) {
	found = []string{}
	// What cannot be listed is reported by whoever reads the folder.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != root && strings.HasPrefix(filepath.Base(path), ".")
		switch {
		case err != nil:
		case entry.IsDir() && hidden:
			return fs.SkipDir
		case entry.IsDir() && path != root && whole(path):
			found = append(found, path)
			return fs.SkipDir
		case !entry.IsDir() && !hidden && (path == root || slices.Contains(extensions, filepath.Ext(path))):
			found = append(found, path)
		}
		return nil
	})
	return found
}

// ReadObjects returns the objects of a file that mentions a word, such as an API group. Any other file has none.
func ReadObjects(ctx context.Context, file, word string) ([]*object.Object, diag.Problems) {
	data, problems := source.ReadFile(ctx, file)
	text, undecodable := manifest.DecodeText(file, data)
	// UTF-16 without its mark hides the word, and is refused by name.
	if len(problems) > 0 || (!strings.Contains(text, word) && (len(undecodable) == 0 || !bytes.Contains(bytes.ReplaceAll(data, []byte{0}, nil), []byte(word)))) {
		return nil, problems
	}
	objects, findings := manifest.Parse(file, leaveEncrypted(data))
	return objects, findings.Errors
}

// encryptedKey takes the place of the key sops.
const encryptedKey = "encryptedWithSOPS"

var sopsKey = regexp.MustCompile(`(?m)^(\s{0,4}"|)sops("?:)`)

// leaveEncrypted lets a file of SOPS's be parsed as it is. An import needs no key, and so cannot write what one would decrypt.
func leaveEncrypted(data []byte) []byte {
	if !bytes.Contains(data, []byte("ENC[AES256_GCM,")) {
		return data
	}
	return sopsKey.ReplaceAll(data, []byte("${1}"+encryptedKey+"${2}"))
}

// IsEncrypted reports whether an object has values that cannot be read here.
func IsEncrypted(o *object.Object) bool { return object.Has(o.Object, encryptedKey) }
