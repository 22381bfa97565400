package object

import (
	"maps"
	"reflect"
	"slices"
)

// Differences lists the fields of content that other lacks, or has with another value.
// A list counts as one value, unless the server is known to merge its items by name.
func Differences(content, other map[string]any) []Path { return differences(nil, content, other) }

func differences(at Path, content, other map[string]any) (paths []Path) {
	for _, key := range slices.Sorted(maps.Keys(content)) {
		path := append(slices.Clone(at), Selector{Field: key})
		inner, isMapping := content[key].(map[string]any)
		switch {
		case reflect.DeepEqual(content[key], other[key]) || content[key] == nil:
		case isMapping:
			paths = append(paths, differences(path, inner, Map(other, key))...)
		case slices.Contains([]string{"webhooks", "containers", "initContainers", "env", "volumes"}, key) && allNamed(Maps(content, key)):
			paths = append(paths, itemDifferences(path, Maps(content, key), Maps(other, key))...)
		default:
			paths = append(paths, path)
		}
	}
	return paths
}

func allNamed(items []map[string]any) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item map[string]any) bool { return String(item, "name") == "" })
}

func itemDifferences(at Path, items, others []map[string]any) (paths []Path) {
	for _, item := range items {
		name := String(item, "name")
		path := append(slices.Clone(at), Selector{Keys: map[string]string{"name": name}})
		if i := slices.IndexFunc(others, func(other map[string]any) bool { return String(other, "name") == name }); i >= 0 {
			paths = append(paths, differences(path, item, others[i])...)
		} else {
			paths = append(paths, path)
		}
	}
	return paths
}
