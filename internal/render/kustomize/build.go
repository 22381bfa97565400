// Package kustomize builds a kustomization as `kustomize build` does, but from files that are at hand, and applies patches.
package kustomize

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/redact"
	"garboard.dev/garboard/internal/source"
)

// managedByKustomize names the release whose output ours is tested against. The library
// would put Garboard's own version there, which need not be valid in a label.
const managedByKustomize = "kustomize-v5.8.1"

// schemaLock guards the OpenAPI schema in kyaml's openapi package, of which a process has one.
// Every build sets it, a kustomization may bring its own, and patches load it lazily into maps
// that others read unguarded. So builds and patches take turns. Nothing under the lock may wait for a cluster.
var schemaLock sync.Mutex

// Output is what a kustomization gave, and what from.
type Output struct {
	Objects []*object.Object
	// LocalSecrets are those that Kustomize drops as local-config. Objects may hold copies of their values.
	LocalSecrets []*object.Object
	// Files are those that were read, in the order of their paths.
	Files []manifest.File
}

// builder is the state of one call of Build. To Kustomize it is the disk.
type builder struct {
	filesys.FileSystem
	*diag.Findings
	ctx  context.Context
	tree *source.Tree
	top  string // the real path of the folder that is built
	outside

	// These are keyed by real path.
	named     map[string]string // the path by which it was last asked for, which may be a link
	patches   map[string]bool   // files that hold a patch
	plugins   map[string]bool   // files and folders that configure built-in plugins
	resources map[string]int    // how often kustomizations list it as a resource
	built     map[string]int    // how many objects of the output come from it
	read      map[string][]byte
	// parsed is keyed by the name in positions, because links can give one file several.
	parsed map[string][]*object.Object

	failures []diag.Problem // Kustomize probes for files, so not all are errors
	lastRead string
	// extra is the buildMetadata and the transformers that the running build adds to the top kustomization.
	extra     types.Kustomization
	metadata  []string
	ownSchema bool
}

func (b *builder) failed() bool { return len(b.Errors) > 0 }

// Build returns the output of `kustomize build`. Excluded tells the objects that would not be applied anyway.
func Build(ctx context.Context, tree *source.Tree, inflate Inflate, excluded func(*object.Object) bool, findings *diag.Findings) (out Output) {
	top, err := source.RealPath(tree.Folder)
	if err != nil {
		findings.Errors.Note(source.Unreadable(tree.Folder, err))
		return out
	}
	b := &builder{
		FileSystem: filesys.MakeFsOnDisk(), Findings: findings, ctx: ctx, tree: tree, top: top,
		named: map[string]string{}, patches: map[string]bool{}, plugins: map[string]bool{}, resources: map[string]int{}, built: map[string]int{},
		read: map[string][]byte{}, parsed: map[string][]*object.Object{},
	}
	b.prepare(inflate)
	if b.failed() {
		return out
	}
	schemaLock.Lock()
	defer schemaLock.Unlock()
	defer b.resetSchema()
	out.Objects, err = b.objects(excluded)
	if err == nil && !b.failed() {
		out.LocalSecrets, err = b.localSecrets()
	}
	// A file that was refused says more than err does.
	if err != nil && !b.failed() {
		b.Errors.Note(b.explain(err))
	}
	for _, path := range slices.Sorted(maps.Keys(b.read)) {
		out.Files = append(out.Files, manifest.File{Name: b.position(path).File, Data: b.read[path]})
	}
	return out
}

// resetSchema keeps a kustomization's own schema from the next render.
func (b *builder) resetSchema() {
	if b.ownSchema {
		openapi.ResetOpenAPI()
	}
}

func (b *builder) objects(excluded func(*object.Object) bool) (objects []*object.Object, err error) {
	resources, err := b.build(types.Kustomization{BuildMetadata: []string{types.OriginAnnotations}})
	if b.failed() {
		return nil, err
	}
	var origins []*object.Object
	for _, res := range resources {
		origins = append(origins, b.originOf(res))
	}
	b.checkNoneDropped(excluded)
	// Kustomize tells origins in annotations, which the kustomization may have copied.
	if err == nil && !slices.Contains(b.metadata, types.OriginAnnotations) && !dropOrigins(resources) {
		resources, err = b.build(types.Kustomization{})
	}
	if err == nil && len(resources) != len(origins) {
		err = errors.New("the two builds differ")
	}
	if err != nil {
		return nil, err
	}
	for i, res := range resources {
		objects = append(objects, b.fromResource(res, origins[i])...)
	}
	if slices.Contains(b.metadata, types.ManagedByLabelOption) {
		for _, o := range objects {
			// It fails only on labels that are no mapping, which a later check reports.
			_ = unstructured.SetNestedField(o.Object, managedByKustomize, "metadata", "labels", konfig.ManagedbyLabelKey)
		}
	}
	return objects, nil
}

// keepLocalSecrets is a transformer that runs last. It has Kustomize keep the Secrets that it would drop.
const keepLocalSecrets = `apiVersion: builtin
kind: PatchTransformer
metadata: {name: garboard-local-secrets}
target: {kind: Secret, annotationSelector: ` + konfig.IgnoredByKustomizeAnnotation + `}
patch: '{kind: Secret, metadata: {name: any, annotations: {` + konfig.IgnoredByKustomizeAnnotation + `: "false"}}}'
`

// localSecrets builds once more, because such a Secret can come from a generator and be patched like any other.
func (b *builder) localSecrets() (secrets []*object.Object, err error) {
	mentionsLocal := func(data []byte) bool { return bytes.Contains(data, []byte("local-config")) }
	if !slices.ContainsFunc(slices.Collect(maps.Values(b.read)), mentionsLocal) {
		return nil, nil
	}
	resources, err := b.build(types.Kustomization{Transformers: []string{keepLocalSecrets}})
	for _, res := range resources {
		if res.GetKind() == string(object.Secret) && res.GetAnnotations()[konfig.IgnoredByKustomizeAnnotation] != "" {
			content, contentErr := contentOf(res)
			err = cmp.Or(err, contentErr)
			secrets = append(secrets, &object.Object{Unstructured: unstructured.Unstructured{Object: content}})
		}
	}
	return secrets, err
}

func (b *builder) build(extra types.Kustomization) ([]*resource.Resource, error) {
	b.extra = extra
	b.visits = map[string]int{}
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified // as the command has it
	built, err := krusty.MakeKustomizer(options).Run(b, b.top)
	if err != nil {
		return nil, err
	}
	return built.Resources(), nil
}

const originAnnotation = "config.kubernetes.io/origin"

// dropOrigins takes out Kustomize's annotation, and reports whether that left no trace of it.
func dropOrigins(resources []*resource.Resource) bool {
	for _, res := range resources {
		if res.SetOrigin(nil) != nil || mentions(res.YNode(), originAnnotation) {
			return false
		}
	}
	return true
}

func mentions(node *kyaml.Node, text string) bool {
	return node.Value == text || slices.ContainsFunc(node.Content, func(below *kyaml.Node) bool { return mentions(below, text) })
}

func (b *builder) fromResource(res *resource.Resource, origin *object.Object) []*object.Object {
	data, err := res.MarshalJSON()
	if err != nil {
		b.Fail(origin.Pos, redact.WithCause("the object cannot be written as JSON", err, redact.YAML), "Check for keys that are repeated or are not strings.")
		return nil
	}
	objects, findings := manifest.Parse(origin.Pos.File, data)
	for _, problems := range []diag.Problems{findings.Errors, findings.Warnings} {
		for i := range problems {
			problems[i].Pos = origin.Pos
		}
	}
	b.Add(findings)
	for _, o := range objects {
		o.Pos, o.Locate = origin.Pos, origin.Locate
	}
	return objects
}

// objectsIn returns what a file holds by Garboard's own reading.
func (b *builder) objectsIn(resolved, name string) []*object.Object {
	if _, done := b.parsed[name]; !done {
		b.parsed[name], _ = manifest.Parse(name, b.read[resolved])
	}
	return b.parsed[name]
}

// originOf returns the object that a resource was written as. Only its position is of use.
func (b *builder) originOf(res *resource.Resource) *object.Object {
	origin, err := res.GetOrigin()
	if err != nil || origin == nil {
		return &object.Object{Pos: b.position(source.KustomizationIn(b.top))}
	}
	if origin.Path == "" {
		return &object.Object{Pos: b.position(filepath.Join(b.top, origin.ConfiguredIn))}
	}
	path := b.actual(filepath.Join(b.top, origin.Path))
	best := &object.Object{Pos: b.position(path)}
	resolved, _ := source.RealPath(path)
	b.built[resolved]++
	// Kustomize adds prefixes and suffixes, and does not tell the old name.
	kind, name, namespace := res.GetKind(), res.GetName(), res.GetNamespace()
	bestScore := -1
	candidates := b.inflated[path].objects
	if candidates == nil {
		candidates = b.objectsIn(resolved, best.Pos.File)
	}
	for _, o := range candidates {
		if o.GetKind() != kind {
			continue
		}
		score := 0
		if strings.Contains(name, o.GetName()) {
			score = 2 * len(o.GetName())
		}
		if o.GetNamespace() == namespace {
			score++
		}
		if score > bestScore {
			best, bestScore = o, score
		}
	}
	return best
}

// checkNoneDropped refuses the objects that Kustomize passes over in silence as it reads a file.
// To apply them would not be what `kustomize build` gives, and to go without them could prune them.
func (b *builder) checkNoneDropped(excluded func(*object.Object) bool) {
	for _, path := range slices.Sorted(maps.Keys(b.resources)) {
		written := b.objectsIn(path, b.position(path).File)
		// Most files give all their objects, which spares them a second reading.
		if len(written)*b.resources[path] == b.built[path] && !slices.ContainsFunc(written, passesForList) {
			continue
		}
		read, err := provider.NewDepProvider().GetResourceFactory().SliceFromBytes(b.read[path])
		for _, o := range written {
			same := func(res *resource.Resource) bool {
				return res.GetKind() == o.GetKind() && res.GetName() == o.GetName() && res.GetNamespace() == o.GetNamespace()
			}
			switch {
			case slices.ContainsFunc(read, same) || excluded(o):
			case passesForList(o):
				b.Fail(o.Pos, "Kustomize takes "+o.ID().String()+" for a list, and would drop it",
					"Move it to an add-on of plain manifests, or leave out items if it is empty.")
			case err == nil:
				b.Fail(o.Pos, "Kustomize does not read as far as "+o.ID().String()+", and would drop it",
					"Put a line of --- between objects, and save the file as UTF-8 with LF line endings.")
			}
		}
	}
}

func passesForList(o *object.Object) bool {
	_, hasItems := o.Object["items"]
	return hasItems && strings.HasSuffix(o.GetKind(), "List")
}

var outsideFolder = regexp.MustCompile(`security; file '([^']+)' is not in or below`)

func (b *builder) explain(err error) diag.Problem {
	text := err.Error()
	if m := outsideFolder.FindStringSubmatch(text); m != nil {
		return diag.Problem{Pos: b.position(m[1]), Message: "this file is outside the folder of the kustomization that names it",
			Hint: "Move it there, or name a folder that has a kustomization of its own."}
	}
	if len(b.failures) > 0 && (strings.Contains(text, "no such file") || strings.Contains(text, "permission denied")) {
		return b.failures[len(b.failures)-1]
	}
	if redact.YAML.Cause(err) != "" && strings.Contains(text, "MalformedYAMLError") {
		return source.InvalidYAML(b.position(b.lastRead).File, "the file", nil, err)
	}
	return diag.Problem{
		Pos:     b.position(source.KustomizationIn(b.top)),
		Message: redact.WithCause("the kustomization cannot be built", err, redact.Kustomize, redact.YAML),
		Hint:    "`kustomize build` shows the whole error, which may quote secrets.",
	}
}
