package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/facts"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/render"
	"garboard.dev/garboard/internal/render/kustomize"
	"garboard.dev/garboard/internal/source"
)

// Manifests is a folder of manifests or a kustomization, with what the other tool lays over it.
type Manifests struct {
	Folder
	// Entries, unless it is nil, lists the files and kustomizations to take of a folder that has no kustomization.
	Entries []string
	// Exclude leaves files out of a folder that is read whole.
	Exclude []v1alpha1.Exclude
	// Overlay names components by their absolute paths.
	Overlay types.Kustomization
}

// Built is what a source gives.
type Built struct {
	Objects []*object.Object
	// Files are those that a kustomization read.
	Files    []manifest.File
	Problems diag.Problems
	// Unreached says that the problems are those of fetching what the source names.
	Unreached bool
}

// Render returns the objects of a folder as it is, with a chart's values, if it is one.
func (c *Checkout) Render(ctx context.Context, f Folder, a v1alpha1.Addon, values map[string]any) Built {
	spec := render.Spec{Addon: a, Path: f.Path, Root: f.fetched.Root, Label: f.fetched.Label, Raw: true}
	spec.Substitute = new(false)
	if len(values) > 0 {
		spec.Values, _ = json.Marshal(values) // It holds JSON values only.
	}
	var problems diag.Problems
	spec.Nested, problems = render.Gather(ctx, spec, c.provider())
	if len(problems) > 0 {
		return Built{Problems: problems, Unreached: true}
	}
	out, findings := render.Render(ctx, spec, render.Env{
		Values:  facts.Values{Fact: facts.Map[string](nil), Var: facts.Map[any](nil)},
		Decrypt: func(_ string, data []byte) ([]byte, error) { return leaveEncrypted(data), nil },
	})
	return Built{Objects: out.Objects, Files: out.Files, Problems: findings.Errors}
}

func (m Manifests) isBare() bool { return m.Entries == nil && reflect.ValueOf(m.Overlay).IsZero() }

// Build returns the objects as the other tool would apply them.
func (c *Checkout) Build(ctx context.Context, m Manifests) Built {
	if m.Unseen != nil {
		return Built{Problems: diag.Problems{*m.Unseen}, Unreached: !m.IsLocal()}
	}
	if m.isBare() {
		return c.Render(ctx, m.Folder, v1alpha1.Addon{Exclude: m.Exclude}, nil)
	}
	if m.Entries != nil && len(m.Entries) == 0 {
		return Built{}
	}
	// Kustomize builds only what is on a disk.
	scratch, err := os.MkdirTemp("", "garboard-import-")
	if err == nil {
		defer func() { _ = os.RemoveAll(scratch) }()
		scratch, err = filepath.EvalSymlinks(scratch)
	}
	own := filepath.Join(scratch, konfig.DefaultKustomizationFileName())
	if err == nil {
		err = os.WriteFile(own, m.kustomization(scratch), 0o600)
	}
	if err != nil {
		return Built{Problems: diag.Problems{{Message: err.Error(), Hint: "Set TMPDIR to a folder that can be written."}}}
	}
	built := c.Render(ctx, Folder{Path: scratch}, v1alpha1.Addon{}, nil)
	if len(built.Problems) > 0 {
		built.Problems = m.causes(ctx, built.Problems)
	}
	rename := func(pos *diag.Position) {
		if strings.HasPrefix(pos.File, scratch) {
			*pos = diag.Position{File: cmp.Or(source.KustomizationIn(m.Path), m.Path)}
		}
		pos.File = m.Name(pos.File)
	}
	for _, o := range built.Objects {
		rename(&o.Pos)
	}
	for i := range built.Problems {
		rename(&built.Problems[i].Pos)
	}
	return built
}

// causes prefers the faults of the files themselves, which have lines, to Kustomize's account of them.
func (m Manifests) causes(ctx context.Context, problems diag.Problems) (causes diag.Problems) {
	for _, entry := range m.Entries {
		if source.IsFile(entry) {
			_, faults := ReadObjects(ctx, entry, "")
			causes = append(causes, faults...)
		}
	}
	if len(causes) == 0 {
		return problems
	}
	return causes
}

// kustomization returns the text of one in another folder, which gives the manifests with their overlay.
func (m Manifests) kustomization(folder string) []byte {
	relative := func(paths []string) (all []string) {
		for _, path := range paths {
			if filepath.IsAbs(path) {
				path = source.Relative(folder, path)
			}
			all = append(all, path)
		}
		return all
	}
	k := m.Overlay
	k.Components = relative(k.Components)
	k.Resources = relative(m.resources())
	if own := m.rebased(folder); own != nil {
		k = layOver(*own, k)
	}
	k.APIVersion = types.KustomizationVersion
	k.Kind = types.KustomizationKind
	text, _ := yaml.Marshal(k) // It holds JSON values only.
	return text
}

func (m Manifests) resources() []string {
	if m.Entries != nil {
		return m.Entries
	}
	return []string{m.Path}
}

// rebased returns the folder's own kustomization, if the overlay must go into it and cannot go over it.
// Flux and Argo CD edit that file, so their components come before its patches, and their prefix replaces its own.
func (m Manifests) rebased(folder string) *types.Kustomization {
	if m.Entries != nil {
		return nil
	}
	data, err := os.ReadFile(source.KustomizationIn(m.Path))
	if err != nil {
		return nil
	}
	own, err := kustomize.Rebase(data, source.Relative(folder, m.Path))
	if err != nil || len(own.HelmCharts) > 0 {
		return nil
	}
	onlyLists := reflect.DeepEqual(*own, types.Kustomization{
		TypeMeta: own.TypeMeta, Resources: own.Resources, Components: own.Components,
		ConfigMapGenerator: own.ConfigMapGenerator, SecretGenerator: own.SecretGenerator, GeneratorOptions: own.GeneratorOptions,
	})
	both := func(a, b string) bool { return a != "" && b != "" }
	if len(m.Overlay.Components) > 0 && !onlyLists || both(own.NamePrefix, m.Overlay.NamePrefix) || both(own.NameSuffix, m.Overlay.NameSuffix) || sharesImage(own.Images, m.Overlay.Images) {
		return own
	}
	return nil
}

func sharesImage(own, over []types.Image) bool {
	return slices.ContainsFunc(own, func(image types.Image) bool {
		return slices.ContainsFunc(over, func(other types.Image) bool { return other.Name == image.Name })
	})
}

func layOver(k, over types.Kustomization) types.Kustomization {
	k.Namespace = cmp.Or(over.Namespace, k.Namespace)
	k.NamePrefix = cmp.Or(over.NamePrefix, k.NamePrefix)
	k.NameSuffix = cmp.Or(over.NameSuffix, k.NameSuffix)
	k.Components = append(k.Components, over.Components...)
	k.Patches = append(k.Patches, over.Patches...)
	k.Labels = append(k.Labels, over.Labels...)
	k.Replicas = append(k.Replicas, over.Replicas...)
	for _, image := range over.Images {
		i := slices.IndexFunc(k.Images, func(own types.Image) bool { return own.Name == image.Name })
		if i < 0 {
			k.Images = append(k.Images, image)
			continue
		}
		image.NewName = cmp.Or(image.NewName, k.Images[i].NewName)
		if image.NewTag == "" && image.Digest == "" {
			image.NewTag, image.Digest = k.Images[i].NewTag, k.Images[i].Digest
		}
		k.Images[i] = image
	}
	if k.CommonAnnotations == nil {
		k.CommonAnnotations = map[string]string{}
	}
	maps.Copy(k.CommonAnnotations, over.CommonAnnotations)
	return k
}

// Place gives an add-on the source that yields the kept objects of built. That is the folder itself,
// unless the overlay changes one of them: then it is a new kustomization over the folder.
func (c *Checkout) Place(ctx context.Context, im *Import, a *Addon, m Manifests, built Built, keep func(*object.Object) bool) {
	a.Source = m.Source
	kept := func(b Built) []*object.Object {
		return slices.DeleteFunc(slices.Clone(b.Objects), func(o *object.Object) bool { return !keep(o) })
	}
	if !m.isBare() && len(built.Problems) == 0 {
		bare := c.Build(ctx, Manifests{Folder: m.Folder})
		if len(bare.Problems) == 0 && sameObjects(kept(bare), kept(built), m.Overlay.Namespace) {
			built = bare
			m = Manifests{Folder: m.Folder}
		}
	}
	switch {
	case m.isBare():
	case m.IsLocal():
		a.Generate = generator(m)
	default:
		im.placeRemote(a, m, built)
	}
	inExcludedFile := func(o *object.Object) bool {
		return slices.Contains(a.Exclude, v1alpha1.Exclude{File: filepath.Base(o.Pos.File)})
	}
	a.Exclude = append(a.Exclude, Excludes(slices.DeleteFunc(slices.Clone(built.Objects), inExcludedFile), keep)...)
	for _, o := range kept(built) {
		object.EachString(o.Object, func(_ object.Trail, text string) any {
			if EscapeReferences(text) != text && !a.Envsubst {
				a.Substitute = new(false)
			}
			return nil
		})
	}
}

func generator(m Manifests) func(string) map[string][]byte {
	return func(folder string) map[string][]byte {
		return map[string][]byte{konfig.DefaultKustomizationFileName(): m.kustomization(folder)}
	}
}

// placeRemote uses the add-on's own keys where they say the same as the overlay, and else a remote base.
func (im *Import) placeRemote(a *Addon, m Manifests, built Built) {
	over := m.Overlay
	fitsKeys := reflect.DeepEqual(over, types.Kustomization{Namespace: over.Namespace, Patches: over.Patches, Images: over.Images})
	isKustomization := m.Path != "" && source.KustomizationIn(m.Path) != ""
	if git := m.Source.Git; git != nil && len(over.Components) == 0 && (isKustomization || m.Path == "" && !fitsKeys) {
		base := git.URL + "//" + git.Path
		if git.Ref != "" {
			base += "?ref=" + url.QueryEscape(git.Ref)
		}
		a.Generate = generator(Manifests{Entries: []string{base}, Overlay: over})
		return
	}
	a.Patches = slices.Insert(a.Patches, 0, Patches(over.Patches)...)
	a.Images = Images(over.Images)
	if over.Namespace != "" && len(built.Objects) > 0 {
		a.Patches = append(a.Patches, v1alpha1.Patch{Target: Everything(), Patch: `[{op: add, path: /metadata/namespace, value: "` + over.Namespace + `"}]`})
	}
	if !fitsKeys || m.Entries != nil {
		im.Hand(a.Pos, "only patches, images and the namespace can be laid over this remote source. Compare `garboard diff --adopt`, and add patches or excludes.")
	}
}

// sameObjects takes an object without a namespace to be in the one that the overlay states.
func sameObjects(bare, built []*object.Object, namespace string) bool {
	texts := func(objects []*object.Object) (all []string) {
		for _, o := range objects {
			o = o.Copy()
			if o.GetNamespace() == namespace {
				o.SetNamespace("")
			}
			text, _ := json.Marshal(o.Object) // It holds JSON values only.
			all = append(all, string(text))
		}
		slices.Sort(all)
		return all
	}
	return slices.Equal(texts(bare), texts(built))
}

// Excludes leaves out what is not kept: by its kind, unless a kept object has a kind of that name.
func Excludes(objects []*object.Object, keep func(*object.Object) bool) (all []v1alpha1.Exclude) {
	for _, o := range objects {
		if keep(o) {
			continue
		}
		exclude := v1alpha1.Exclude{Kind: o.GetKind()}
		if slices.ContainsFunc(objects, func(other *object.Object) bool { return other.GetKind() == o.GetKind() && keep(other) }) {
			exclude.Name = o.GetName()
			exclude.Namespace = o.GetNamespace()
		}
		if !slices.Contains(all, exclude) {
			all = append(all, exclude)
		}
	}
	return all
}
