package flux

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"sigs.k8s.io/kustomize/api/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/object"
	"garboard.dev/garboard/internal/source"
)

// unit is a Kustomization. It becomes one add-on for each HelmRelease that it applies, and one for all else.
type unit struct {
	// Object is nil for the cluster's folder, if no Kustomization there names that folder.
	*object.Object
	parent   *unit
	children []*unit
	releases []*release

	read, waits  bool
	destination  string
	built        importer.Built
	variables    *variables
	healthChecks []v1alpha1.HealthCheck
	needs        []need
	// manifests is nil if it applies nothing but Flux's own objects.
	manifests *importer.Addon
}

// members returns its add-ons, and with descendants those of the Kustomizations that it applies.
func (u *unit) members(descendants bool) (all []*importer.Addon) {
	if u.manifests != nil {
		all = append(all, u.manifests)
	}
	for _, rel := range u.releases {
		all = append(all, rel.members()...)
	}
	for _, child := range u.children {
		if descendants {
			all = append(all, child.members(true)...)
		}
	}
	return all
}

// inputs are the objects that must be known to read it.
func (u *unit) inputs() []ref {
	spec := importer.Read(u.Object).Get("spec")
	all := []ref{sourceRef(u.Object, spec.Get("sourceRef"))}
	for _, item := range spec.Items("postBuild", "substituteFrom") {
		all = append(all, ref{item.String("kind"), u.GetNamespace(), item.String("name")})
	}
	return all
}

// start reads the cluster's folder. If a Kustomization there names that same folder, it is the one that applies it.
func (r *reader) start(path string) diag.Problems {
	m := manifestsOf(importer.Folder{Source: v1alpha1.Source{Path: path}, Path: path, Root: r.checkout.Root})
	if m.Entries != nil {
		m.Entries = slices.DeleteFunc(m.Entries, r.isSettings)
	}
	root := &unit{read: true, built: r.checkout.Build(r.ctx, m)}
	if len(root.built.Problems) > 0 {
		return root.built.Problems
	}
	for _, o := range root.built.Objects {
		if !isFlux(o) || o.GetKind() != "Kustomization" || importer.Within(r.checkout.Root, object.String(o.Object, "spec", "path")) != path {
			continue
		}
		own := sourceRef(o, importer.Read(o).Get("spec", "sourceRef"))
		if own.name != ownName {
			continue
		}
		if i := slices.IndexFunc(root.built.Objects, func(o *object.Object) bool { return refOf(o) == own }); i >= 0 {
			r.objects[own] = found{Object: root.built.Objects[i]}
		}
		r.objects[refOf(o)] = found{Object: o}
		r.units = []*unit{{Object: o}}
		return nil
	}
	r.units = []*unit{root}
	r.collect(root)
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	r.addManifests(root, m, &importer.Addon{Addon: v1alpha1.Addon{Name: name}, Pos: diag.Position{File: path}})
	return nil
}

// isSettings reports whether a file is YAML of another kind than manifests, which a user may point the import at.
func (r *reader) isSettings(path string) bool {
	objects, problems := importer.ReadObjects(r.ctx, path, "apiVersion")
	return source.IsFile(path) && (filepath.Base(path) == manifest.ListFile || len(objects)+len(problems) == 0)
}

// manifestsOf lists a folder that has no kustomization, as Flux does.
func manifestsOf(folder importer.Folder) importer.Manifests {
	m := importer.Manifests{Folder: folder}
	if folder.Path != "" && source.KustomizationIn(folder.Path) == "" && !source.IsFile(folder.Path) {
		m.Entries = importer.Walk(folder.Path, []string{".yaml", ".yml"}, func(below string) bool { return source.KustomizationIn(below) != "" })
		ignored := ignoredIn(folder.Root)
		m.Entries = slices.DeleteFunc(m.Entries, func(path string) bool {
			return ignored.Match(strings.Split(source.Relative(folder.Root, path), "/"), !source.IsFile(path))
		})
	}
	return m
}

// ignoredIn reads the .sourceignore of a repository, whose files Flux never sees.
func ignoredIn(root string) gitignore.Matcher {
	data, _ := os.ReadFile(filepath.Join(root, ".sourceignore")) // Most have none.
	text, _ := manifest.DecodeText("", data)
	var patterns []gitignore.Pattern
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, nil))
		}
	}
	return gitignore.NewMatcher(patterns)
}

func (r *reader) convertUnit(u *unit) {
	u.read = true
	spec := importer.Read(u.Object).Get("spec")
	if u.parent != nil {
		u.destination = u.parent.destination
	}
	u.destination = destination(spec, u.destination)
	u.needs = needsOf(u.Object, spec)
	u.waits = spec.Bool("wait") || len(spec.Items("healthChecks")) > 0
	u.variables = r.variablesOf(u, spec.Get("postBuild"))
	u.healthChecks = r.healthChecks(spec)

	a := &importer.Addon{Pos: u.Pos, Destination: u.destination}
	a.Name = u.GetName()
	a.Namespace = spec.String("targetNamespace")
	if !spec.Bool("prune") {
		a.Prune = new(false)
	}
	r.addCommon(a, spec)
	overlay := overlayOf(spec)
	components, optional := spec.Strings("components"), spec.Bool("ignoreMissingComponents")
	folder, known := r.folder(sourceRef(u.Object, spec.Get("sourceRef")), spec.String("path"), spec.Pos("sourceRef"))
	r.Rest(spec, commonReasons().
		Because("Garboard decrypts with your own SOPS keys", "decryption").
		Because("Garboard replaces an object only if it has the annotation garboard.dev/recreate", "force").
		Because("`garboard delete` removes an add-on, and --orphan keeps its objects", "deletionPolicy").
		Because("Garboard always checks objects with the server", "validation"))
	if !known {
		return
	}
	m := manifestsOf(folder)
	m.Overlay = overlay
	for _, component := range components {
		path := filepath.Join(folder.Path, component)
		if !optional || folder.Path == "" || source.KustomizationIn(path) != "" {
			m.Overlay.Components = append(m.Overlay.Components, path)
		}
	}
	u.built = r.checkout.Build(r.ctx, m)
	r.reportUnbuilt(u, spec.Pos("path"))
	r.collect(u)
	r.addManifests(u, m, a)
}

func (r *reader) reportUnbuilt(u *unit, pos diag.Position) {
	context := "Kustomization " + u.GetName() + " cannot be built, so any HelmRelease in it is missing: "
	if u.built.Unreached {
		context = "Kustomization " + u.GetName() + " could not be searched for HelmReleases: "
	}
	r.Report(pos, context, u.built.Problems...)
}

func overlayOf(spec importer.Fields) types.Kustomization {
	k := types.Kustomization{Namespace: spec.String("targetNamespace"), NamePrefix: spec.String("namePrefix"), NameSuffix: spec.String("nameSuffix")}
	k.Patches = patchesOf(spec)
	k.Images = importer.Decode[[]types.Image](spec, "images")
	return k
}

// patchesOf also reads the two fields that the beta versions had.
func patchesOf(f importer.Fields) []types.Patch {
	patches := importer.Decode[[]types.Patch](f, "patches")
	for _, item := range f.Items("patchesStrategicMerge") {
		patches = append(patches, types.Patch{Patch: importer.YAML(item.Value())})
	}
	for _, item := range f.Items("patchesJson6902") {
		patches = append(patches, types.Patch{Patch: importer.YAML(item.Value("patch")), Target: importer.Decode[*types.Selector](item, "target")})
	}
	return patches
}

const markPrefix = "kustomize.toolkit.fluxcd.io/"

func hasMark(o *object.Object, name, value string) bool {
	return strings.EqualFold(cmp.Or(o.GetAnnotations()[markPrefix+name], o.GetLabels()[markPrefix+name]), value)
}

func isOwnManifest(o *object.Object) bool { return filepath.Base(o.Pos.File) == ownManifests }

func isKept(o *object.Object) bool {
	return !isFlux(o) && !isOwnManifest(o) && !hasMark(o, "ssa", "ignore") && !hasMark(o, "reconcile", "disabled")
}

// addManifests adds the add-on for the objects that are not Flux's, if there are any or may be.
func (r *reader) addManifests(u *unit, m importer.Manifests, a *importer.Addon) {
	built := u.built
	if i := slices.IndexFunc(built.Objects, isOwnManifest); i >= 0 {
		r.Drop(diag.Position{File: built.Objects[i].Pos.File}, "Flux itself is left out")
		a.Exclude = append(a.Exclude, v1alpha1.Exclude{File: ownManifests})
	}
	var kept []*object.Object
	for _, o := range built.Objects {
		if isKept(o) {
			kept = append(kept, o)
		} else if !isFlux(o) && !isOwnManifest(o) {
			r.Drop(o.Pos, "Flux is told to leave this object alone, so it is excluded")
		}
	}
	if len(kept) == 0 && (len(built.Problems) == 0 || m.IsLocal() && m.Unseen != nil) {
		return
	}
	var contents []any
	for _, o := range kept {
		contents = append(contents, o.Object)
		if importer.IsEncrypted(o) {
			contents = append(contents, unknownContent)
		}
		translateMarks(a, o)
	}
	if len(built.Problems) > 0 {
		contents = append(contents, unknownContent)
		// Whatever it holds of Flux's must not be applied.
		if !built.Unreached {
			a.Enabled = v1alpha1.Off
		}
	}
	r.addVariables(a, u.variables, contents)
	a.PublicVars = r.namingVariables(u.variables, kept)
	a.HealthChecks = u.healthChecks
	r.checkout.Place(r.ctx, r.Import, a, m, built, isKept)
	u.manifests = a
}

// translateMarks gives an object Garboard's annotation for each of Flux's.
func translateMarks(a *importer.Addon, o *object.Object) {
	for _, mark := range []struct{ name, value, key, ours string }{
		{"prune", "disabled", "garboard.dev/prune", "false"},
		{"ssa", "IfNotPresent", "garboard.dev/policy", "create-only"},
		{"force", "enabled", "garboard.dev/recreate", "true"},
	} {
		if !hasMark(o, mark.name, mark.value) {
			continue
		}
		key := markPrefix + mark.name
		target := &v1alpha1.Target{LabelSelector: key + "=" + o.GetLabels()[key]}
		if value := o.GetAnnotations()[key]; value != "" {
			target = &v1alpha1.Target{AnnotationSelector: key + "=" + value}
		}
		a.AddMetadata(target, "annotations", map[string]string{mark.key: mark.ours})
	}
}
