package kustomize

import (
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
)

// reference is one place where a kustomization names a file or a folder.
type reference struct {
	text *string
	// key is the KEY= before a generator's file.
	key          string
	file, folder bool
	// store writes the field that holds text back to the kustomization's content.
	store func(content map[string]any)
}

func (r reference) path() string { return strings.TrimPrefix(*r.text, r.key) }

func (r reference) replace(path string, content map[string]any) {
	*r.text = r.key + path
	r.store(content)
}

func (r reference) remoteForm() *regexp.Regexp {
	if r.folder {
		return remoteBase
	}
	return remoteFile
}

func (r reference) isRemote() bool { return r.remoteForm().MatchString(r.path()) }

// references lists those that may be folders in the order in which Kustomize enters them.
//
//nolint:staticcheck // Kustomize still reads its deprecated fields.
func references(k *types.Kustomization) []reference {
	var all []reference
	list := func(field string, entries []string, like reference) {
		like.store = storing(field, entries)
		for i := range entries {
			like.text = &entries[i]
			all = append(all, like)
		}
	}
	file := func(text *string, store func(map[string]any)) {
		all = append(all, reference{text: text, file: true, store: store})
	}
	either := reference{file: true, folder: true}
	list("resources", k.Resources, either)
	list("generators", k.Generators, either)
	list("components", k.Components, reference{folder: true})
	list("transformers", k.Transformers, either)
	list("validators", k.Validators, either)
	list("crds", k.Crds, reference{file: true})
	list("configurations", k.Configurations, reference{file: true})
	schema := k.OpenAPI["path"]
	file(&schema, func(content map[string]any) {
		drop(content, "openapi")
		k.OpenAPI["path"] = schema
		content["openapi"] = k.OpenAPI
	})
	for i := range k.PatchesStrategicMerge {
		file((*string)(&k.PatchesStrategicMerge[i]), storing("patchesStrategicMerge", k.PatchesStrategicMerge))
	}
	for i := range k.Patches {
		file(&k.Patches[i].Path, storing("patches", k.Patches))
	}
	for i := range k.PatchesJson6902 {
		file(&k.PatchesJson6902[i].Path, storing("patchesJson6902", k.PatchesJson6902))
	}
	for i := range k.Replacements {
		file(&k.Replacements[i].Path, storing("replacements", k.Replacements))
	}
	for _, g := range k.ConfigMapGenerator {
		all = append(all, generatorFiles(g.KvPairSources, storing("configMapGenerator", k.ConfigMapGenerator))...)
	}
	for _, g := range k.SecretGenerator {
		all = append(all, generatorFiles(g.KvPairSources, storing("secretGenerator", k.SecretGenerator))...)
	}
	return all
}

func storing[T any](field string, items []T) func(map[string]any) {
	return func(content map[string]any) { set(content, field, items) }
}

func generatorFiles(sources types.KvPairSources, store func(map[string]any)) []reference {
	var all []reference
	for i, entry := range sources.FileSources {
		ref := reference{text: &sources.FileSources[i], file: true, store: store}
		if key, _, found := strings.Cut(entry, "="); found && !strings.Contains(key, "://") {
			ref.key = key + "="
		}
		all = append(all, ref)
	}
	for i := range sources.EnvSources {
		all = append(all, reference{text: &sources.EnvSources[i], file: true, store: store})
	}
	return all
}

// Rebase returns a kustomization for another folder. Prefix leads from there to the folder that it was written for.
func Rebase(data []byte, prefix string) (*types.Kustomization, error) {
	k := &types.Kustomization{}
	if err := k.Unmarshal(data); err != nil {
		return nil, err
	}
	k.FixKustomization()
	for _, ref := range references(k) {
		// An inline patch or plugin has a colon and a space.
		if entry := ref.path(); entry != "" && !ref.isRemote() && !path.IsAbs(entry) && !strings.Contains(entry, ": ") {
			ref.replace(path.Join(prefix, entry), map[string]any{})
		}
	}
	return k, nil
}
