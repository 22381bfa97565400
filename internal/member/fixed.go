package member

import (
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"garboard.dev/garboard/internal/facts"
)

// IsFixed reports whether a fact follows from where a cluster's entry lies, whatever anyone states.
func IsFixed(name string) bool { return name == facts.Namespace || name == facts.UniqueName }

func fixedFacts(entry types.NamespacedName) map[string]string {
	return map[string]string{facts.Namespace: entry.Namespace, facts.UniqueName: uniqueName(entry)}
}

// uniqueName ends up in the names of cloud resources, so its format must never change. It is a valid label value.
// A namespace holds no dot, whereas a dash would make one name of a-b/c and a/b-c.
func uniqueName(entry types.NamespacedName) string {
	name := entry.Namespace + "." + entry.Name
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	// No name holds _, so this cannot meet one that was short enough.
	return fmt.Sprintf("%.42s_%.10x", name, sha256.Sum256([]byte(name)))
}
