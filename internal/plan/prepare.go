package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/go-json-experiment/json/jsontext"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/parallel"
	"garboard.dev/garboard/internal/redact"
)

// Prepare normalises, checks and digests every object. It takes the objects
// over and changes them. Those with errors are left out of the Input.
func Prepare(a Addon) (*Input, diag.Findings) {
	all := a.manifests()
	each := make(map[*Manifest]*diag.Findings, len(all))
	for _, m := range all {
		each[m] = &diag.Findings{}
	}
	parallel.Each(all, runtime.GOMAXPROCS(0), func(m *Manifest) { m.prepare(a.Mask, each[m]) })

	in := &Input{Addons: []string{a.Name}, dependsOn: map[string][]string{a.Name: a.DependsOn}}
	if a.Mask != nil {
		in.Hidden = slices.AppendSeq(slices.Clone(a.Mask.Values), maps.Keys(a.Mask.SecretKeys))
	}
	var findings diag.Findings
	for _, m := range all {
		findings.Add(in.take(m, *each[m]))
	}
	in.joinNamesakes(func(m *Manifest, message, hint string) {
		findings.Fail(m.Source.Pos, m.Namesake().String()+" "+message, hint)
	})
	for _, skipped := range a.Skipped {
		in.Skipped = append(in.Skipped, Skipped{a.Name, skipped.ID(), skipped.GroupVersionKind().Version, skipped.Pos, skipped.Reason})
		if redact.IsSecret(skipped.Object.Object) {
			in.unapplied = append(in.unapplied, skipped.Object.Object)
		}
	}
	for _, secret := range a.LocalSecrets {
		in.unapplied = append(in.unapplied, secret.Object)
	}
	in.Sources = map[string]Source{a.Name: in.describe(a)}
	if len(findings.Errors)+len(findings.Warnings) > 0 {
		// A Secret that has an error is not in the input, and still has values.
		secrets := (&Input{Addons: in.Addons, Manifests: all, Hidden: in.Hidden, unapplied: in.unapplied}).Secrets()
		secrets.Problems(findings.Errors)
		secrets.Problems(findings.Warnings)
	}
	return in, findings
}

// take files a manifest, and returns those of its findings that matter.
func (in *Input) take(m *Manifest, findings diag.Findings) diag.Findings {
	hook := readHook(m.Content())
	// What no install or upgrade runs must not stand in the way of one.
	if hook.Is() && !hook.Applies() {
		findings.Warnings = nil
		if len(findings.Errors) > 0 {
			in.Skipped = append(in.Skipped, Skipped{m.Addon, m.Source.ID(), m.Source.GroupVersionKind().Version, m.Source.Pos, "it is a " + hook.Events[0].Name + " hook that is not valid"})
			in.unapplied = append(in.unapplied, m.Content())
			return diag.Findings{}
		}
	}
	switch {
	case len(findings.Errors) > 0:
	case m.Tombstone:
		in.tombstones = append(in.tombstones, m)
	case m.Hook.Is():
		in.Hooks = append(in.Hooks, m)
	default:
		in.Manifests = append(in.Manifests, m)
	}
	return findings
}

func (a Addon) manifests() []*Manifest {
	var all []*Manifest
	add := func(o *object.Object, role Role) {
		all = append(all, &Manifest{
			Addon: a.Name, Source: o, Role: role, defaultNamespace: a.Namespace,
			Once: a.Once[o.ID()], adopted: a.Adopted[o.ID()],
			Roving:          !a.EnsureNamespace && (a.Chart || o.GetNamespace() == ""),
			skipOwnWebhooks: a.SkipOwnWebhooks, skipRunLevels: a.SkipRunLevels, givesWay: a.CreateOnly && role == Stated,
		})
	}
	if a.EnsureNamespace && !object.IsSystemNamespace(a.Namespace) {
		namespace := &object.Object{}
		namespace.Object = map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": a.Namespace}}
		add(namespace, Implied)
	}
	if a.Memory != nil {
		add(a.Memory, Memory)
	}
	for _, o := range a.Objects {
		add(o, Stated)
	}
	return all
}

type checker struct {
	*object.Object
	kind     object.Kind
	findings *diag.Findings
}

func (c checker) fail(path []string, message, hint string) {
	c.findings.Fail(c.At(path...), c.ID().String()+": "+message, hint)
}

func (c checker) warn(path []string, message, hint string) {
	c.findings.Warn(c.At(path...), c.ID().String()+": "+message, hint)
}

func at(path ...string) []string { return path }

func below(path []string, more ...string) []string {
	return append(slices.Clip(path), more...)
}

func (m *Manifest) prepare(mask *redact.Mask, findings *diag.Findings) {
	c := checker{Object: m.Source, kind: m.Source.ID().Type(), findings: findings}
	c.checkMetadata()
	if len(findings.Errors) > 0 {
		return // What follows reads labels and annotations as strings.
	}
	var key string
	var hasSecretKey bool
	if m.Role == Stated {
		m.Public, key, hasSecretKey = c.readMask(mask)
	}
	c.stripExported()
	c.foldStringData()
	c.dropControllerFields()
	c.checkListKeys()
	c.checkAddresses()
	m.Policy = c.readPolicy()
	m.CreateOnly = m.CreateOnly || m.givesWay || m.Role == Implied || m.Once.Whole
	m.Ignore = append(m.Ignore, m.adopted...)
	m.Once.Fields = slices.Concat(m.Once.Fields, m.adopted)
	if hasSecretKey {
		m.Once.Fields = nil // Their paths would go into the inventory.
	}
	if m.Hook.Applies() && c.ID().HoldsData() {
		m.demote()
	}
	if len(findings.Errors) > 0 {
		return
	}

	content := m.Content()
	metadata := object.Map(content, "metadata")
	id := c.ID()
	m.statedNamespace = id.Namespace
	delete(metadata, "namespace")
	mark(metadata, "labels", object.LabelManaged, "true")

	if m.Public != nil {
		mark(metadata, "annotations", object.AnnotationMasked, "true")
	}
	if c.kind == object.Secret {
		content = object.HideValues(content)
	}
	encoded, err := object.JSON(content)
	if err != nil {
		c.fail(nil, "cannot be written as JSON", "Check its numbers.")
		return
	}
	c.checkTypes(id, encoded)
	m.setDigest(append(encoded, key...))
	if hasSecretKey {
		// After the digest, which must not change for a mark: that would make a release.
		mark(metadata, "annotations", object.AnnotationMasked, redact.MaskedKeys)
	}
}

func (m *Manifest) setDigest(of []byte) {
	sum := sha256.Sum256(of)
	m.Digest = hex.EncodeToString(sum[:16])
	mark(object.Map(m.Content(), "metadata"), "annotations", object.AnnotationDigest, m.Digest)
}

func mark(metadata map[string]any, field, key, value string) {
	if object.Map(metadata, field) == nil {
		metadata[field] = map[string]any{}
	}
	object.Map(metadata, field)[key] = value
}

// readMask returns nothing for an object that holds no value from a Secret.
func (c checker) readMask(mask *redact.Mask) (public object.Words, key string, hasSecretKey bool) {
	if mask == nil {
		return nil, "", false
	}
	if mask.HidesName(c.ID()) {
		c.findings.Errors = append(c.findings.Errors, redact.SecretName(c.Object))
	}
	public, hasSecretKey = mask.PublicWords(c.Object)
	if public == nil {
		return nil, "", false
	}
	return public, mask.Key, hasSecretKey
}

// checkTypes finds a value of the wrong type in a built-in kind, so that it
// gets a line and stops the run before any write. Unknown fields are left to
// the server, which may be newer than this program.
func (c checker) checkTypes(id object.ID, encoded []byte) {
	typed := object.Typed(c.GroupVersionKind())
	if typed == nil {
		return
	}
	if id.Is(object.Secret) {
		// Its values are checked already, and are hidden here.
		encoded = bytes.ReplaceAll(encoded, []byte(strconv.Quote(object.Hidden)), []byte(`""`))
	}
	mismatch, found := errors.AsType[*json.UnmarshalTypeError](kjson.Unmarshal(encoded, typed))
	if !found {
		return
	}
	path := pathAt(encoded, mismatch.Offset)
	field := strings.Join(path, ".")
	if len(mismatch.Field) > 0 && (len(path) == 0 || !strings.HasPrefix(mismatch.Field, path[0])) {
		// A type that decodes itself counts its offset from its own start.
		path = nil
		field = mismatch.Field
	}
	want, hint := describeType(mismatch.Type.Kind())
	c.findings.Fail(c.At(path...), id.String()+": "+field+" must be "+want, hint)
}

func describeType(kind reflect.Kind) (name, hint string) {
	switch kind {
	case reflect.String:
		return "a string", "Put the value in quotes."
	case reflect.Bool:
		return "true or false", "Write it without quotes."
	case reflect.Int32, reflect.Int64:
		return "a whole number in range", "Write it in digits, without quotes."
	case reflect.Slice:
		return "a list", `Start each item with "- ".`
	}
	return "a mapping", "Check its indentation."
}

// pathAt returns the path of the value that a decoder had reached at offset.
// The decoder's own error leaves out map keys and list indexes.
func pathAt(encoded []byte, offset int64) []string {
	decoder := jsontext.NewDecoder(bytes.NewReader(encoded))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil
		}
		closes := token.Kind() == '}' || token.Kind() == ']'
		if !closes && decoder.InputOffset() >= offset {
			return slices.Collect(decoder.StackPointer().Tokens())
		}
	}
}
