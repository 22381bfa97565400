package lock

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
)

const shortHash = 12

var (
	notInName = regexp.MustCompile(`[^a-z0-9.]+`)
	// ourArchive matches the names that archiveName gives.
	ourArchive = regexp.MustCompile(`^[a-z0-9.-]*_[0-9a-f]{12}\.tar\.gz$`)
)

// archiveName is part of the stored format. Add-ons with the same source share a copy.
func archiveName(pin fetch.Pin) string {
	address, _, _ := strings.Cut(pin.Address, "?")
	base, _, _ := strings.Cut(path.Base(address), "@")
	words := notInName.ReplaceAllString(strings.ToLower(cmp.Or(pin.Chart, base)+" "+pin.Version), "-")
	return strings.Trim(words[:min(len(words), 80)], "-.") + "_" + strings.TrimPrefix(pin.Files, "sha256:")[:shortHash] + ".tar.gz"
}

func (l *Lock) restore(ctx context.Context, s v1alpha1.Source, pin fetch.Pin) (fetch.Fetched, *diag.Problem) {
	const hint = "Run `garboard vendor` where the source's server can be reached."
	file := filepath.Join(l.Vendor(), archiveName(pin))
	if !isThere(file) {
		return fetch.Fetched{}, &diag.Problem{Message: VendorName + " has no copy of " + pin.String(), Hint: hint}
	}
	fetched, problem := fetch.Restore(ctx, s, pin, file)
	if problem != nil {
		problem.Message = "reading " + file + ": " + problem.Message
		if problem.Code == diag.WrongChecksum {
			problem.Hint = hint
		}
	}
	return fetched, problem
}

// addCopies leaves a sound copy as it is, so that another release's compressor changes no file in git.
func (u *Update) addCopies(ctx context.Context) error {
	for name, fetched := range u.fetched {
		if _, problem := u.From.restore(ctx, fetched.Pinned, fetched.Pin); problem == nil {
			continue
		}
		if err := os.MkdirAll(u.From.Vendor(), 0o755); err != nil {
			return err
		}
		if err := replaceFile(filepath.Join(u.From.Vendor(), name), fetched.Export); err != nil {
			return err
		}
	}
	return nil
}

func (u *Update) removeUnusedCopies() error {
	entries, _ := os.ReadDir(u.From.Vendor()) // A list without remote sources has no folder.
	for _, entry := range entries {
		if _, used := u.fetched[entry.Name()]; used || !ourArchive.MatchString(entry.Name()) {
			continue
		}
		if err := os.Remove(filepath.Join(u.From.Vendor(), entry.Name())); err != nil {
			return err
		}
	}
	return nil
}
