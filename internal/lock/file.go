// Package lock pins the remote sources of a list in garboard.lock, and keeps copies of them in garboard.vendor.
package lock

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/fetch"
	"garboard.dev/garboard/internal/manifest"
)

// The names beside garboard.yaml.
const (
	FileName   = "garboard.lock"
	VendorName = "garboard.vendor"
)

const (
	formatVersion = 1
	heading       = "# Written by `garboard lock`. Commit it. `garboard lock --update [ADDON]` moves it.\n"
	repairHint    = "Restore the file from version control, or delete it and run `garboard lock`."
)

// Pins holds, by add-on, the answers to its requests. An add-on has several if its
// source names others, or differs between environments.
type Pins map[string][]fetch.Pin

// Find returns an add-on's pin for a request.
func (p Pins) Find(addon string, r fetch.Request) (fetch.Pin, bool) {
	i := slices.IndexFunc(p[addon], func(pin fetch.Pin) bool { return pin.Request == r })
	if i < 0 {
		return fetch.Pin{}, false
	}
	return p[addon][i], true
}

// Encode returns the text of a lock file. Equal pins give equal text.
func (p Pins) Encode() []byte {
	sorted := Pins{}
	for addon, pins := range p {
		sorted[addon] = slices.SortedFunc(slices.Values(pins), fetch.Pin.Compare)
	}
	text := bytes.NewBufferString(heading)
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	// It holds only strings, and a buffer takes every write.
	_ = encoder.Encode(struct {
		Addons  Pins `yaml:"addons"`
		Version int  `yaml:"version"`
	}{sorted, formatVersion}) // The version comes last, so that a file that is cut short lacks it.
	_ = encoder.Close()
	return text.Bytes()
}

var conflictMark = regexp.MustCompile(`(?m)^<<<<<<< `)

// Parse reads a lock file. The pins are nil if there is any problem.
func Parse(file string, data []byte) (Pins, diag.Problems) {
	r := &reader{file: file}
	if at := conflictMark.FindIndex(data); at != nil {
		r.Fail(diag.Position{File: file, Line: 1 + bytes.Count(data[:at[0]], []byte("\n"))}, "the file has a merge conflict", "Take either side, and run `garboard lock`.")
		return nil, r.Errors
	}
	settings, problems := manifest.ParseSettings(file, data)
	if len(problems) > 0 {
		return nil, problems
	}
	if settings == nil {
		r.fail(0, "the file is empty")
		return nil, r.Errors
	}
	pins := r.root(settings.Root)
	r.Add(settings.Findings())
	if len(r.Errors) > 0 {
		return nil, r.Errors
	}
	return pins, nil
}

type reader struct {
	diag.Findings
	file string
}

// mostErrors bounds the report on a file that is wrong throughout.
const mostErrors = 10

func (r *reader) fail(line int, message string) {
	if len(r.Errors) < mostErrors {
		r.Fail(diag.Position{File: r.file, Line: line}, message, repairHint)
	}
}

// fields returns the entries of a mapping, which may have only the keys that are known.
func (r *reader) fields(n manifest.Node, known ...string) map[string]manifest.Node {
	all, ok := n.Fields()
	if !ok {
		r.fail(n.Line(), "this is not a mapping")
	}
	found := map[string]manifest.Node{}
	for _, field := range all {
		if !slices.Contains(known, field.Key) {
			r.fail(field.Line, fmt.Sprintf("the key %.60q is not known", field.Key))
		}
		found[field.Key] = field.Value
	}
	return found
}

func (r *reader) root(root manifest.Node) Pins {
	fields := r.fields(root, "version", "addons")
	version := 0
	if node, stated := fields["version"]; stated {
		text, _ := node.Text()
		version, _ = strconv.Atoi(text)
	}
	addons, listed := fields["addons"]
	switch {
	case version > formatVersion:
		// The keys that it does not know would hide the cause.
		r.Errors = nil
		r.Fail(diag.Position{File: r.file, Line: root.Line("version")},
			fmt.Sprintf("a newer Garboard wrote this lock, in format %d; this one reads up to %d", version, formatVersion), "Upgrade Garboard.")
		return nil
	case version < 1 || !listed:
		r.fail(0, "the lock lacks its version or its add-ons, so it may be cut short")
		return nil
	}
	entries, ok := addons.Fields()
	if !ok {
		r.fail(addons.Line(), "this is not a mapping")
	}
	pins := Pins{}
	for _, entry := range entries {
		pins[entry.Key] = r.pins(entry)
	}
	return pins
}

func (r *reader) pins(addon manifest.Field) []fetch.Pin {
	items, ok := addon.Value.Items()
	if !ok {
		r.fail(addon.Line, "this is not a list")
	}
	var pins []fetch.Pin
	seen := map[fetch.Request]bool{}
	for _, item := range items {
		pin := r.pin(item)
		if seen[pin.Request] {
			r.fail(item.Line(), "this source is pinned twice")
		}
		seen[pin.Request] = true
		pins = append(pins, pin)
	}
	return pins
}

func (r *reader) pin(n manifest.Node) fetch.Pin {
	fields := r.fields(n, "type", "address", "chart", "wanted", "version", "digest", "files")
	text := func(key string) string {
		node, stated := fields[key]
		if !stated {
			return ""
		}
		value, ok := node.Text()
		if !ok {
			r.fail(n.Line(key), key+" is not a string")
		}
		return value
	}
	pin := fetch.Pin{
		Request: fetch.Request{Type: fetch.Type(text("type")), Address: text("address"), Chart: text("chart"), Wanted: text("wanted")},
		Version: text("version"), Digest: text("digest"), Files: text("files"),
	}
	if key, fault := check(pin); fault != "" {
		r.fail(n.Line(key), key+" "+fault)
	}
	return pin
}

var (
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
	checksum   = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	// ociDigest allows for the other algorithms of a registry.
	ociDigest = regexp.MustCompile(`^sha\d+:[0-9a-f]{64,}$`)
)

// check returns the key of a pin that is wrong, and what is wrong with it.
func check(pin fetch.Pin) (key, fault string) {
	forms := map[fetch.Type]*regexp.Regexp{fetch.TypeURL: checksum, fetch.TypeGit: commitHash, fetch.TypeOCI: ociDigest, fetch.TypeHelm: ociDigest}
	form, known := forms[pin.Type]
	switch {
	case !known:
		return "type", "is none of url, git, oci and helm"
	case pin.Address == "":
		return "address", "is missing"
	case !form.MatchString(pin.Digest):
		return "digest", "is missing or malformed"
	case !checksum.MatchString(pin.Files):
		return "files", "is missing or malformed"
	case contradicts(pin):
		return "digest", "is not the one that the source states"
	case outOfRange(pin):
		return "version", "is not in the range that the source states"
	}
	return "", ""
}

// contradicts reports whether the pin would override a source that pins itself.
func contradicts(pin fetch.Pin) bool {
	stated := strings.ToLower(pin.Wanted)
	if pin.Type == fetch.TypeOCI {
		stated = pin.Address
	}
	if at := strings.Index(stated, "sha256:"); at >= 0 {
		return stated[at:] != pin.Digest
	}
	return pin.Type == fetch.TypeGit && commitHash.MatchString(stated) && stated != pin.Digest
}

func outOfRange(pin fetch.Pin) bool {
	wanted, notRange := semver.NewConstraint(pin.Wanted)
	version, notVersion := semver.NewVersion(pin.Version)
	return notRange == nil && notVersion == nil && !wanted.Check(version)
}
