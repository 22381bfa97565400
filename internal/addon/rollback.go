package addon

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/generated"
	"garboard.dev/garboard/internal/history"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/plan"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/rotate"
)

// stored is an earlier release, in place of files.
type stored struct {
	number  int
	content history.Content
	// current lists the credentials of the newest release, which alone knows what its flags gave.
	current []plan.Credential
}

// Rollback is the Source that returns an add-on to one of its releases.
func Rollback(name string, number int, content, newest history.Content) Source {
	s := Source{stored: &stored{number, content, newest.Provenance.Credentials}}
	settings := content.Settings
	s.Addon = v1alpha1.Addon{Name: name, Prune: settings.Prune, OnConflict: settings.OnConflict, HealthChecks: settings.HealthChecks, PostHooksWait: settings.PostHooksWait}
	s.RestartOnChange = settings.RestartOnChange
	s.Path = fmt.Sprintf("release %d", number)
	return s
}

// loadStored gives the release the credentials of today.
func (a *attempt) loadStored() load {
	var findings diag.Findings
	addon := a.stored.content.Addon(a.Name)
	addon.RollbackTo = a.stored.number
	if err := a.renewCredentials(&addon, &findings); err != nil {
		findings.Errors.Note(diag.From(err))
	}
	return a.prepare(addon, findings, nil, nil)
}

func (a *attempt) renewCredentials(addon *plan.Addon, findings *diag.Findings) error {
	if err := a.answer(nil); err != nil {
		return err
	}
	rotations, err := a.generatedSince()
	if err != nil {
		return err
	}
	key := a.restartKey(addon.Objects, addon.Mask != nil, findings)
	addon.Memory = a.storeSecret()
	addon.Credentials = slices.Clone(addon.Credentials)
	var flagged []generated.Rotation
	for i, c := range addon.Credentials {
		now, err := a.presentValue(c, *addon)
		if err != nil {
			return err
		}
		addon.Credentials[i].Value = now
		if c.Flag != "" && now != c.Value {
			findings.Warn(diag.Position{}, "--var "+c.Flag+" keeps its newest value, since it went into a Secret and may be a rotated credential", "To get the earlier one, apply the source with it.")
		}
		if c.Flag != "" {
			flagged = append(flagged, generated.Rotation{Old: c.Value, New: now})
		} else {
			rotations = append(rotations, rotationsWithin(c.Value, now)...)
		}
	}
	live := func(id object.ID) (map[string]any, error) {
		found, err := a.reader.Lookup(a.ctx, "v1", id.Kind, id.Namespace, id.Name)
		return found, a.answer(err)
	}
	err = rotate.Apply(addon, rotate.Changes{Masked: rotations, Unmasked: flagged, Live: live}, findings)
	if a.RestartOnChange {
		markRestarts(*addon, key)
	}
	return err
}

func (a *attempt) generatedSince() ([]generated.Rotation, error) {
	then, err := generated.Open(decoded(a.stored.content.Generated))
	if err != nil {
		return nil, &diag.Problem{Message: fmt.Sprintf("cannot read what release %d had generated: %v", a.stored.number, err)}
	}
	// As for a chart, it is read even if it is not needed, or it would look dropped.
	if err := a.openStore(); err != nil {
		return nil, err
	}
	rotations := a.store.Since(then)
	a.store.ReturnTo(then)
	return rotations, nil
}

func (a *attempt) presentValue(c plan.Credential, addon plan.Addon) (string, error) {
	if c.Flag != "" {
		if i := slices.IndexFunc(a.stored.current, func(now plan.Credential) bool { return now.Flag == c.Flag }); i >= 0 {
			return a.stored.current[i].Value, nil
		}
		return c.Value, nil
	}
	from := c.From
	from.Optional = true
	value, err := a.reader.Var(a.ctx, from)
	if err := a.answer(err); err != nil || !value.Absent {
		return value.Text, err
	}
	// A Secret of the release itself may have been pruned since.
	own := func(o *object.Object) bool {
		return o.ID().Is(object.Secret) && strings.HasSuffix(from.Object, "/"+o.GetName())
	}
	if slices.ContainsFunc(addon.Objects, own) {
		return c.Value, nil
	}
	return "", &diag.Problem{
		Message: fmt.Sprintf("release %d has a credential from %s of %s %s, which is gone, and may have been revoked", a.stored.number, from.Field, from.Kind, from.Object),
		Hint:    "Put a valid one there, or apply the earlier source.",
	}
}

// rotationsWithin also pairs the values of two YAML documents, as valuesFrom reads them.
func rotationsWithin(then, now string) []generated.Rotation {
	rotations := []generated.Rotation{{Old: then, New: now}}
	var before, after map[string]any
	if yaml.Unmarshal([]byte(then), &before) != nil || yaml.Unmarshal([]byte(now), &after) != nil {
		return rotations
	}
	later := map[string]string{}
	object.EachString(after, func(at object.Trail, text string) any {
		later[fmt.Sprint(at.Path())] = text
		return nil
	})
	object.EachString(before, func(at object.Trail, text string) any {
		if successor, has := later[fmt.Sprint(at.Path())]; has {
			rotations = append(rotations, generated.Rotation{Old: text, New: successor})
		}
		return nil
	})
	return rotations
}

// noteCredential remembers where a secret value came from, so that a rollback can ask there again.
func (a *attempt) noteCredential(from v1alpha1.VarFrom, value string) {
	c := plan.Credential{From: from, Value: value}
	if value != "" && utf8.ValidString(value) && !slices.Contains(a.credentials, c) {
		a.credentials = append(a.credentials, c)
	}
}

// dropRestated forgets the keys of a chart's own Secret that it finds with lookup, but states anew. Decoys were rendered with stand-ins for what it finds.
func (a *attempt) dropRestated(decoys []*object.Object) {
	// Equal values have equal stand-ins, so a copy of another Secret's would look kept.
	copied := map[string]bool{}
	for _, id := range a.consulted {
		own := slices.ContainsFunc(decoys, func(o *object.Object) bool { return o.ID().Is(object.Secret) && o.GetName() == id.Name })
		for _, c := range a.credentials {
			copied[c.Value] = copied[c.Value] || (!own && c.From.Object == id.Ref())
		}
	}
	for _, o := range decoys {
		if !o.ID().Is(object.Secret) {
			continue
		}
		ref := cmp.Or(o.GetNamespace(), a.namespace()) + "/" + o.GetName()
		stated := decoded(object.Map(o.Object, "data"))
		for key := range object.Map(o.Object, "stringData") {
			stated[key] = object.String(o.Object, "stringData", key)
		}
		for key, value := range stated {
			from := v1alpha1.VarFrom{Kind: o.GetKind(), Object: ref, Field: object.Fields("data", key).String()}
			a.credentials = slices.DeleteFunc(a.credentials, func(c plan.Credential) bool {
				return c.From == from && (value != redact.StandIn(c.Value) || copied[c.Value])
			})
		}
	}
}

// credentialsIn adds the flags whose values have gone into a Secret.
func (a *attempt) credentialsIn(objects []*object.Object) []plan.Credential {
	all := slices.Clone(a.credentials)
	for _, name := range slices.Sorted(maps.Keys(a.settings.Vars)) {
		value := a.settings.Vars[name]
		holds := func(o *object.Object) bool {
			if !o.ID().Is(object.Secret) {
				return false
			}
			texts := fmt.Sprint(decoded(object.Map(o.Object, "data")), o.Object["stringData"], o.Object["data"])
			return strings.Contains(texts, value)
		}
		if len(value) >= object.ShortestHidden && slices.ContainsFunc(objects, holds) {
			all = append(all, plan.Credential{Flag: name, Value: value})
		}
	}
	return all
}

// decoded takes a Secret's data. What is not base64 is for planning to report.
func decoded(data map[string]any) map[string]string {
	texts := map[string]string{}
	for key := range data {
		value, _ := base64.StdEncoding.DecodeString(object.String(data, key))
		texts[key] = string(value)
	}
	return texts
}
