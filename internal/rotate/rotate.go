// Package rotate puts the credentials of today into the objects of an earlier release.
package rotate

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
)

// Changes lists every credential of a release, rotated or not.
type Changes struct {
	// Masked ones are looked for only where the mask says that a secret went, and Unmasked ones everywhere.
	Masked, Unmasked []generated.Rotation
	// Live returns a Secret of the cluster, or nothing.
	Live func(object.ID) (map[string]any, error)
}

// forms is credentials in each of the spellings that a template commonly gives them. The longest comes first, since one may hold another.
type forms []generated.Rotation

func formsOf(rotations []generated.Rotation) (all forms) {
	for _, r := range rotations {
		for _, spell := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
			func(text string) string { return strings.Trim(strconv.Quote(text), `"`) },
			url.QueryEscape, strings.TrimSpace, strings.ToLower,
		} {
			if form := spell(r.Old); form != "" {
				all = append(all, generated.Rotation{Old: form, New: spell(r.New)})
			}
		}
	}
	// Of two that were equal, one that has been rotated must win.
	unchanged := func(r generated.Rotation) int {
		if r.Old == r.New {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(all, func(a, b generated.Rotation) int { return cmp.Or(len(b.Old)-len(a.Old), unchanged(a)-unchanged(b)) })
	return all
}

// replace also reports whether the text holds any of them. A short one counts only as the whole text.
func (f forms) replace(text string) (_ string, found bool) {
	var pairs []string
	for _, r := range f {
		if r.Old == text || (len(r.Old) >= object.ShortestHidden && strings.Contains(text, r.Old)) {
			pairs = append(pairs, r.Old, r.New)
		}
	}
	return strings.NewReplacer(pairs...).Replace(text), len(pairs) > 0
}

type rotator struct {
	Changes
	addon         *plan.Addon
	findings      *diag.Findings
	all, unmasked forms
	// maskedChanged says that a value which cannot be traced may follow from a rotated one.
	maskedChanged bool
}

// Apply changes the add-on's objects. It fails rather than leave a rotated credential in them.
func Apply(addon *plan.Addon, changes Changes, findings *diag.Findings) error {
	rotated := func(r generated.Rotation) bool { return r.Old != r.New }
	all := slices.Concat(changes.Masked, changes.Unmasked)
	if !slices.ContainsFunc(all, rotated) {
		return nil
	}
	if addon.Mask != nil {
		// What the source itself holds, encrypted, goes back with it.
		for _, value := range addon.Mask.Values {
			all = append(all, generated.Rotation{Old: value, New: value})
		}
	}
	r := rotator{Changes: changes, addon: addon, findings: findings, all: formsOf(all), unmasked: formsOf(changes.Unmasked), maskedChanged: slices.ContainsFunc(changes.Masked, rotated)}
	for _, o := range addon.Objects {
		rotate := r.other
		if o.ID().Is(object.Secret) {
			rotate = r.secret
		}
		if err := rotate(o); err != nil {
			return err
		}
	}
	if addon.Mask != nil {
		for _, rotation := range all {
			addon.Mask.Values = append(slices.Clip(addon.Mask.Values), rotation.New)
		}
	}
	return nil
}

// text returns a value with today's credentials. It is opaque if it follows from a secret in a way that cannot be repeated, as a hash does.
func (r rotator) text(value string, masked bool) (_ string, opaque bool) {
	if !masked {
		value, _ = r.unmasked.replace(value)
		return value, false
	}
	value, found := r.all.replace(value)
	return value, !found && r.maskedChanged
}

func (r rotator) secret(o *object.Object) error {
	id, data := o.ID(), object.Map(o.Object, "data")
	var derived []string
	if r.addon.Mask != nil {
		derived = r.addon.Mask.Derived[id.Ref()]
	}
	id.Namespace = cmp.Or(id.Namespace, r.addon.Namespace, "default")
	for _, key := range slices.Sorted(maps.Keys(data)) {
		plain, _ := base64.StdEncoding.DecodeString(object.String(data, key)) // Planning encoded it.
		value, opaque := r.text(string(plain), slices.Contains(derived, key))
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
		if !opaque {
			continue
		}
		live, err := r.Live(id)
		if err != nil {
			return err
		}
		if !object.Has(live, "data", key) {
			return r.untraceable(o, "a key")
		}
		if now := object.String(live, "data", key); now != data[key] {
			data[key] = now
			r.findings.Warn(o.Pos, id.String()+" keeps a value that it has now, which may follow from a credential that has been rotated", "")
		}
	}
	return nil
}

func (r rotator) other(o *object.Object) (err error) {
	var public object.Words
	if r.addon.Mask != nil {
		public = r.addon.Mask.Public[o.ID()]
	}
	object.EachString(o.Object, func(at object.Trail, text string) any {
		path := at.Path()
		masked := public != nil && slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return line != "" && !public[line] })
		value, opaque := r.text(text, masked)
		// A checksum, a name or a label opens no door.
		isMetadata := slices.Contains(path, "metadata")
		if opaque && !isMetadata {
			err = r.untraceable(o, "a field")
		}
		if value == text || (isMetadata && !slices.Contains(path, "annotations")) {
			return nil
		}
		return value
	})
	return err
}

func (r rotator) untraceable(o *object.Object, what string) error {
	return &diag.Problem{
		Pos:     o.Pos,
		Message: fmt.Sprintf("a credential has been rotated since release %d, and %s of %s may follow from the old one", r.addon.RollbackTo, what, o.ID()),
		Hint:    "Apply the source of that release, which is rendered with the new one.",
	}
}
