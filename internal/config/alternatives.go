package config

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"garboard.dev/garboard/api/v1alpha1"
)

const (
	// mostAlternatives is also in the CRD, which a preview does not pass through.
	mostAlternatives = 20
	alternativesHint = "List each source under the add-on's alternatives, as in `alternatives: [{kubernetesVersion: \"1.31\", source: …}, " +
		"{clusterSelector: {matchLabels: {cni: cilium}}, source: …}]`."
)

// sources checks an add-on's source and its alternatives. One with references is checked once they are filled in.
func (r *reader) sources(at path, addon v1alpha1.Addon) {
	if hasDefault(addon) && !hasReferences(addon.Source) && !r.anyUnread(at, "alternatives") {
		r.source(at.key("source"), addon.Source)
	}
	list := at.key("alternatives")
	if len(addon.Alternatives) > mostAlternatives {
		r.fail(list, fmt.Sprintf("%s has more than %d items", list, mostAlternatives), "Let one range cover several versions, or split the set.")
		return
	}
	for i, alternative := range addon.Alternatives {
		r.condition(list.index(i), alternative)
		if !hasReferences(alternative.Source) {
			r.source(list.index(i).key("source"), alternative.Source)
		}
	}
}

func hasDefault(addon v1alpha1.Addon) bool {
	return len(addon.Alternatives) == 0 || addon.Source != (v1alpha1.Source{})
}

func (r *reader) condition(at path, alternative v1alpha1.Alternative) {
	if alternative.KubernetesVersion == "" && alternative.ClusterSelector == nil {
		r.fail(at, at.String()+" has no condition", "Give it kubernetesVersion, clusterSelector or both. The add-on's own source is the default.")
	}
	if text, at := alternative.KubernetesVersion, at.key("kubernetesVersion"); text != "" {
		const hint = `Write a minor version such as "1.31", or a range such as ">=1.31 <1.34".`
		_, err := semver.NewConstraint(text)
		exact, _ := semver.NewVersion(text)
		switch {
		case err != nil || strings.TrimSpace(text) == "":
			r.fail(at, at.String()+" is not a version or a range", hint)
		case exact != nil && exact.Prerelease()+exact.Metadata() != "":
			r.fail(at, at.String()+" has a suffix, and versions are compared without theirs", hint)
		}
	}
	if stated, at := alternative.ClusterSelector, at.key("clusterSelector"); stated != nil {
		selector, err := metav1.LabelSelectorAsSelector(stated)
		switch {
		case err != nil:
			r.fail(at, fmt.Sprintf("%s is not valid: %v", at, err), "Correct it.")
		case selector.Empty():
			r.fail(at, at.String()+" is empty, and would pick every cluster", "Name labels under matchLabels, or remove it.")
		}
	}
}
