package importer

import (
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"garboard.dev/garboard/api/v1alpha1"
)

// Patches converts inline ones.
func Patches(patches []types.Patch) (all []v1alpha1.Patch) {
	for _, p := range patches {
		patch := v1alpha1.Patch{Patch: p.Patch}
		if t := p.Target; t != nil {
			patch.Target = &v1alpha1.Target{
				Group: t.Group, Version: t.Version, Kind: t.Kind, Namespace: t.Namespace, Name: t.Name, LabelSelector: t.LabelSelector, AnnotationSelector: t.AnnotationSelector,
			}
		}
		all = append(all, patch)
	}
	return all
}

func Images(images []types.Image) (all []v1alpha1.Image) {
	for _, image := range images {
		all = append(all, v1alpha1.Image{Name: image.Name, NewName: image.NewName, NewTag: image.NewTag, Digest: image.Digest})
	}
	return all
}

// Everything selects all objects.
func Everything() *v1alpha1.Target { return &v1alpha1.Target{Name: ".*"} }

// YAML returns the text of a patch.
func YAML(value any) string {
	text, _ := yaml.Marshal(value) // It holds JSON values only.
	return string(text)
}

// AddMetadata patches labels or annotations onto the objects themselves, and not onto their pods.
func (a *Addon) AddMetadata(target *v1alpha1.Target, field string, entries map[string]string) {
	if len(entries) == 0 {
		return
	}
	patch := v1alpha1.Patch{Target: target, Patch: YAML(map[string]any{"metadata": map[string]any{field: entries}})}
	if !slices.ContainsFunc(a.Patches, func(p v1alpha1.Patch) bool { return p.Patch == patch.Patch && p.Target != nil && *p.Target == *target }) {
		a.Patches = append(a.Patches, patch)
	}
}

// CRDsFolder selects the objects of a chart's crds/.
func CRDsFolder() v1alpha1.Exclude { return v1alpha1.Exclude{File: "crds/*"} }
