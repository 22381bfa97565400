// Package config reads and validates garboard.yaml.
//
// No finding quotes a URL or anything in vars, values or replace, because any
// could be a secret.
package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
)

// FileName is the name of a file that lists add-ons.
const FileName = manifest.ListFile

// File is a valid garboard.yaml.
type File struct {
	v1alpha1.Addons
	// Environment is what a set picks its environment by.
	Environment string

	name  string
	line  func(path ...string) int
	inSet bool
}

// At returns the position of a field, or of its nearest ancestor that the file
// holds. A path element is a key or a decimal list index.
func (f *File) At(path ...string) diag.Position {
	if f.line == nil {
		return diag.Position{File: f.name}
	}
	return diag.Position{File: f.name, Line: f.line(path...)}
}

// OfSet validates the add-ons of an AddonSet, and fills in their sources. Name is where the set is; line, which may be nil, finds a field of its spec there.
// What dependsOn names in other sets is left to CheckOutside.
func OfSet(spec v1alpha1.AddonSetSpec, name string, line func(path ...string) int) (*File, diag.Problems) {
	addons := v1alpha1.Addons{
		APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.KindAddons,
		Vars: spec.Vars, VarsFrom: spec.VarsFrom, Environments: spec.Environments, ReserveIPs: spec.ReserveIPs, Addons: spec.Addons,
	}
	r := &reader{file: &File{Addons: addons, Environment: spec.Environment, name: name, line: line, inSet: true}}
	r.validate()
	if len(r.findings.Errors) == 0 {
		r.resolveSet()
	}
	return r.file, r.findings.Errors
}

const headerHint = "Start the file with `apiVersion: " + v1alpha1.APIVersion + "` and `kind: " + v1alpha1.KindAddons + "`."

// Parse reads the content of a garboard.yaml. It reports all errors together,
// in the order of their lines. The File is nil if there is any.
func Parse(file string, data []byte) (*File, diag.Findings) { return parse(file, data, false) }

func parse(file string, data []byte, included bool) (*File, diag.Findings) {
	settings, problems := manifest.ParseSettings(file, data)
	if len(problems) > 0 {
		return nil, diag.Findings{Errors: problems}
	}
	r := &reader{file: &File{name: file}, included: included, stated: map[string]bool{}, unread: map[string]bool{}}
	if settings == nil {
		r.fail(nil, "the file is empty", headerHint)
		return nil, r.findings
	}
	r.file.line = settings.Root.Line
	if r.isOurs(settings.Root) {
		r.decode(settings.Root, reflect.ValueOf(&r.file.Addons).Elem(), nil)
		r.validate()
	}
	r.findings.Add(settings.Findings())
	slices.SortStableFunc(r.findings.Errors, func(a, b diag.Problem) int { return cmp.Compare(a.Pos.Line, b.Pos.Line) })
	if len(r.findings.Errors) > 0 {
		return nil, r.findings
	}
	return r.file, r.findings
}

// isOurs refuses a file of another version or kind outright: to list its keys
// as unknown would hide the cause.
func (r *reader) isOurs(root manifest.Node) bool {
	fields, ok := root.Fields()
	if !ok {
		r.fail(nil, "the file is not a mapping", headerHint)
		return false
	}
	header := map[string]string{}
	for _, field := range fields {
		if field.Key == "apiVersion" || field.Key == "kind" {
			header[field.Key], _ = field.Value.Text()
		}
	}
	switch version, kind := header["apiVersion"], header["kind"]; {
	case version != v1alpha1.APIVersion && strings.HasPrefix(version, "garboard.dev/"):
		r.fail(path{"apiVersion"}, fmt.Sprintf("this release of Garboard reads apiVersion %s, not %.60q", v1alpha1.APIVersion, version),
			"Upgrade Garboard if the file is for a newer release, or correct the version.")
	case version != v1alpha1.APIVersion && version != "":
		r.fail(path{"apiVersion"}, fmt.Sprintf("apiVersion %.60q is not Garboard's", version), headerHint+" Give a manifest another file name.")
	case kind != v1alpha1.KindAddons && kind != "":
		r.fail(path{"kind"}, fmt.Sprintf("the kind is %.60q, not %s", kind, v1alpha1.KindAddons), headerHint)
	default:
		return true
	}
	return false
}

// maxErrors bounds the report on a file that is wrong throughout.
const maxErrors = 100

// path leads to a field, by keys and decimal indexes.
type path []string

func (p path) key(key string) path { return append(slices.Clip(p), key) }
func (p path) index(i int) path    { return p.key(strconv.Itoa(i)) }

// String reads "addons[2].source".
func (p path) String() string {
	var b strings.Builder
	for _, step := range p {
		if _, err := strconv.Atoi(step); err == nil {
			b.WriteString("[" + step + "]")
		} else {
			b.WriteString("." + step)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// reader is the state of one Parse.
type reader struct {
	file     *File
	findings diag.Findings
	// included says that the file is part of another list.
	included bool
	// stated holds the fields that the file has, even if they are empty.
	stated map[string]bool
	// unread holds the fields that are misspelt or of the wrong type. That they
	// then seem to be missing is only a symptom.
	unread map[string]bool
}

// fail reports an error about a field, unless its cause is already reported.
func (r *reader) fail(at path, message, hint string) {
	for i := range at {
		if r.unread[at[:i+1].String()] {
			return
		}
	}
	r.failAt(r.file.At(at...).Line, message, hint)
}

func (r *reader) failAt(line int, message, hint string) {
	switch count := len(r.findings.Errors); {
	case count > maxErrors:
		return
	case count == maxErrors:
		message = fmt.Sprintf("the file has more than %d errors", maxErrors)
		hint = "Fix those that are listed to see the rest."
	}
	r.findings.Fail(diag.Position{File: r.file.name, Line: line}, message, hint)
}

// require reports a field that is missing or blank, and returns whether it is there.
func (r *reader) require(at path, value, hint string) bool {
	if strings.TrimSpace(value) != "" {
		return true
	}
	r.fail(at, at.String()+" is missing or empty", hint)
	return false
}

func (r *reader) anyUnread(at path, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return r.unread[at.key(key).String()] })
}
