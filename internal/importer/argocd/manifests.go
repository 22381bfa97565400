package argocd

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gobwas/glob"
	"sigs.k8s.io/kustomize/api/types"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/diag"
	"garboard.dev/garboard/internal/importer"
	"garboard.dev/garboard/internal/manifest"
	"garboard.dev/garboard/internal/source"
)

func (c *conversion) addManifests(a *importer.Addon, from importer.Fields, folder importer.Folder) {
	m := importer.Manifests{Folder: folder}
	if from.Has("kustomize") || folder.Path != "" && source.KustomizationIn(folder.Path) != "" && !from.Has("directory") {
		m.Overlay = c.overlayOf(from.Get("kustomize"), folder)
	} else if !c.chooseFiles(a, &m, from.Get("directory")) {
		return
	}
	built := c.checkout.Build(c.ctx, m)
	c.reportUnbuilt(a, from, folder, built)
	if c.addObjects(a, built.Objects) || len(built.Problems) > 0 {
		c.checkout.Place(c.ctx, c.Import, a, m, built, isKept)
		c.Add(a)
	} else if len(built.Objects) == 0 {
		c.Drop(from.Pos(), "this source has no objects, so it has no add-on")
	}
}

func (c *conversion) overlayOf(f importer.Fields, folder importer.Folder) types.Kustomization {
	k := types.Kustomization{NamePrefix: f.String("namePrefix"), NameSuffix: f.String("nameSuffix"), Namespace: f.String("namespace")}
	k.Patches = importer.Decode[[]types.Patch](f, "patches")
	for i, patch := range k.Patches {
		if patch.Path != "" {
			data, problem := folder.Read(c.ctx, filepath.Join(folder.Path, patch.Path))
			if problem != nil {
				c.Report(f.Pos("patches", strconv.Itoa(i)), "the patch is not carried over: ", problem.Within(diag.Position{}, ""))
			}
			k.Patches[i].Path = ""
			k.Patches[i].Patch = string(data)
		}
	}
	for _, text := range f.Strings("images") {
		k.Images = append(k.Images, parseImage(c.expand(text)))
	}
	for _, item := range f.Items("replicas") {
		count, err := strconv.ParseInt(item.String("count"), 10, 64)
		if err != nil {
			c.Hand(item.Pos(), "this count of replicas is not a number, and is not carried over.")
			continue
		}
		k.Replicas = append(k.Replicas, types.Replica{Name: item.String("name"), Count: count})
	}
	optional := f.Bool("ignoreMissingComponents")
	for _, component := range f.Strings("components") {
		if path := filepath.Join(folder.Path, component); !optional || folder.Path == "" || source.KustomizationIn(path) != "" {
			k.Components = append(k.Components, path)
		}
	}
	if labels := c.expandAll(f.Texts("commonLabels")); len(labels) > 0 {
		k.Labels = []types.Label{{Pairs: labels, IncludeSelectors: !f.Bool("labelWithoutSelector"), IncludeTemplates: f.Bool("labelIncludeTemplates")}}
	}
	if annotations := f.Texts("commonAnnotations"); len(annotations) > 0 {
		k.CommonAnnotations = annotations
		if f.Bool("commonAnnotationsEnvsubst") {
			k.CommonAnnotations = c.expandAll(annotations)
		}
	}
	f.Skip("forceCommonLabels", "forceCommonAnnotations")
	return k
}

func (c *conversion) expandAll(texts map[string]string) map[string]string {
	texts = maps.Clone(texts)
	for key, text := range texts {
		texts[key] = c.expand(text)
	}
	return texts
}

// parseImage reads an argument of `kustomize edit set image`.
func parseImage(text string) types.Image {
	old, replacement, renames := strings.Cut(text, "=")
	if !renames {
		replacement = text
	}
	var image types.Image
	name, digest, _ := strings.Cut(replacement, "@")
	image.Digest = digest
	if colon := strings.LastIndexByte(name, ':'); colon > strings.LastIndexByte(name, '/') {
		image.NewTag = strings.TrimSuffix(name[colon+1:], "*")
		name = name[:colon]
	}
	image.Name = name
	image.NewName = strings.TrimSuffix(name, "*")
	if renames {
		image.Name = old
	}
	return image
}

// chooseFiles takes the files that Argo CD takes of a folder, and reports whether they can be an add-on.
func (c *conversion) chooseFiles(a *importer.Addon, m *importer.Manifests, directory importer.Fields) bool {
	recurse := directory.Bool("recurse")
	if m.Path == "" {
		return true
	}
	selects, ok := c.selector(directory)
	var all, chosen, top []string
	for _, file := range importer.Walk(m.Path, []string{".yaml", ".yml", ".json", ".jsonnet"}, func(string) bool { return false }) {
		name := source.Relative(m.Path, file)
		wanted := selects(name) && (recurse || !strings.Contains(name, "/"))
		if filepath.Ext(name) == ".jsonnet" {
			if wanted {
				c.Hand(diag.Position{File: m.Name(file)}, "Jsonnet is not run, so %s is left out. Save its output, and make that an add-on.", c.app.GetName())
				directory.Skip("jsonnet")
				ok = false
			}
			continue
		}
		all = append(all, file)
		if !strings.Contains(name, "/") {
			top = append(top, file)
		}
		if wanted && c.holdsManifests(file) {
			chosen = append(chosen, file)
		}
	}
	switch {
	case slices.Equal(chosen, all):
	case slices.Equal(chosen, top):
		m.Exclude = []v1alpha1.Exclude{{File: "*/*"}}
		a.Exclude = append(a.Exclude, m.Exclude...)
	default:
		m.Entries = append([]string{}, chosen...)
	}
	return ok
}

// holdsManifests is false for the files that Argo CD passes over, such as a chart's values beside the manifests.
func (c *conversion) holdsManifests(file string) bool {
	data, problems := source.ReadFile(c.ctx, file)
	text, undecodable := manifest.DecodeText(file, data)
	isManifest := strings.Contains(text, "apiVersion") && strings.Contains(text, "kind") && !strings.Contains(text, "+argocd:skip-file-rendering")
	return len(problems)+len(undecodable) > 0 || isManifest && !source.StandsForFolder(filepath.Base(file))
}

func (c *conversion) selector(directory importer.Fields) (selects func(name string) bool, ok bool) {
	include, includeErr := glob.Compile(cmp.Or(directory.String("include"), "*"))
	exclude, excludeErr := glob.Compile(directory.String("exclude"))
	if includeErr != nil || excludeErr != nil {
		c.Hand(directory.Pos(), "include or exclude is malformed, so %s is left out. Correct it, and import again.", c.app.GetName())
		return func(string) bool { return false }, false
	}
	return func(name string) bool { return include.Match(name) && !exclude.Match(name) }, true
}
