package preview

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"garboard.dev/garboard/api/v1alpha1"
	"garboard.dev/garboard/internal/addonset"
)

var factReference = regexp.MustCompile(`\$\{.*\}`)

// holdsValues reports whether the files hold an object that a set may take values from.
func (d *Draft) holdsValues(set *addonset.Set) bool {
	return slices.ContainsFunc(managementEntries(set), func(from v1alpha1.VarFrom) bool {
		// Which name the facts give is known only once a cluster is rendered.
		parts := factReference.Split(from.Object, 2)
		mayBe := func(key client.ObjectKey) bool {
			named := key.Name == from.Object || (len(parts) == 2 && strings.HasPrefix(key.Name, parts[0]) && strings.HasSuffix(key.Name, parts[1]))
			return named && (set.Wide() || key.Namespace == set.Namespace)
		}
		if from.Kind == "Secret" {
			return slices.ContainsFunc(slices.Collect(maps.Keys(d.secrets)), mayBe)
		}
		return slices.ContainsFunc(slices.Collect(maps.Keys(d.configMaps)), mayBe)
	})
}

func managementEntries(set *addonset.Set) []v1alpha1.VarFrom {
	spec := set.Spec
	entries := slices.Clone(spec.VarsFrom)
	for _, environment := range spec.Environments {
		entries = append(entries, environment.VarsFrom...)
	}
	for _, a := range spec.Addons {
		entries = append(entries, a.VarsFrom...)
		for _, from := range a.ValuesFrom {
			entries = append(entries, v1alpha1.VarFrom{From: from.From, Kind: from.Kind, Object: from.Object})
		}
	}
	return slices.DeleteFunc(entries, func(from v1alpha1.VarFrom) bool { return from.From != v1alpha1.FromManagement })
}
