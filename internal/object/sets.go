package object

import (
	"cmp"

	"garboard.dev/garboard/api/v1alpha1"
)

// SetAndSources returns an AddonSet or a ClusterAddonSet with the ConfigMaps and Secrets that are its sources, and nil for any other object.
func SetAndSources(id ID, content map[string]any) []ID {
	if id.Group != v1alpha1.GroupVersion().Group || (id.Kind != v1alpha1.KindAddonSet && id.Kind != v1alpha1.KindClusterAddonSet) {
		return nil
	}
	all := []ID{id}
	namespace := cmp.Or(String(content, "spec", "sourceNamespace"), id.Namespace)
	for _, addon := range Maps(content, "spec", "addons") {
		for _, form := range append(Maps(addon, "alternatives"), addon) {
			for key, kind := range map[string]Kind{"configMap": ConfigMap, "secret": Secret} {
				if name := String(form, "source", key, "name"); name != "" {
					all = append(all, kind.ID(namespace, name))
				}
			}
		}
	}
	return all
}
